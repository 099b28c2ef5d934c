"""Asking the user before a genome starts a program, whichever tool it uses and however it starts it.

This is consent, not confinement: the hook lives in the guest, and only the sandbox holds against malice.
"""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from . import rpc
from .types import Check

REFUSED = "The user did not allow this command. Do not try it in another way."
_SHELLS = {"sh", "bash", "dash", "zsh"}
_C_STARTERS = ("system", "popen", "exec", "fexec", "posix_spawn")


class CommandRefused(PermissionError):
    """The user did not allow a program to start."""


_users_check: list[str] = []


def is_users_check(command: str) -> bool:
    return command.strip() in _users_check


def require(check: Check | None) -> None:
    """From now on, ask before each program starts."""
    if check:
        _users_check.append(check.command)
    sys.addaudithook(_audit)
    _audit_fork_exec()


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    match event:
        case "subprocess.Popen":
            _ask(_describe(*arguments[:2]))
        case "os.system":
            _ask(os.fsdecode(arguments[0]))
        case "os.posix_spawn" if sys._getframe(1).f_globals["__name__"] != "subprocess":
            _ask(_describe(*arguments[:2]))
        case "os.exec" if isinstance(arguments[0], int) or os.access(arguments[0], os.X_OK):
            _ask(_describe(*arguments[:2]))  # `execvp` first tries many places where there is no program
        case "ctypes.dlsym" if str(arguments[1]).startswith(_C_STARTERS):
            raise CommandRefused("Start programs with `subprocess`, so that the user can be asked.")


def _audit_fork_exec() -> None:
    """Wrap the call that `multiprocessing` starts programs with, which raises no audit event."""
    module: Any = sys.modules["_posixsubprocess"]
    start: Callable[..., int] = module.fork_exec

    def fork_exec(words: list[Any], programs: list[Any], *others: object) -> int:
        _ask(_describe(programs[0], words))
        return start(words, programs, *others)

    module.fork_exec = fork_exec


def _describe(program: Any, given: list[Any]) -> str:
    """Return the command to show the user. The program that really runs need not be the first word."""
    name = f"/dev/fd/{program}" if isinstance(program, int) else os.fsdecode(program)
    words = [os.fsdecode(word) for word in given[1:]]
    is_shell = PurePath(name).name in _SHELLS and str(PurePath(name).parent) in (".", "/bin", "/usr/bin")
    if is_shell and not name.startswith(".") and len(words) == 2 and words[0] == "-c":
        return words[1]
    return shlex.join([name, *words])


def _ask(command: str) -> None:
    if not rpc.request("approve", command=command).get("allowed"):
        raise CommandRefused(REFUSED)
