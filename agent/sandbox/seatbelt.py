"""The macOS back end, through `sandbox-exec`. It has not been tried on a Mac."""

import os
import shutil
import sys
from pathlib import Path

from ..bootstrap import PACKAGE, call_main
from ..rpc import GUEST_FD
from .spec import Enter, SandboxSpec

_BASE = """(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata)
(allow ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os") (sysctl-name "kern.hostname")
  (sysctl-name "kern.version") (sysctl-name "kern.argmax") (sysctl-name "kern.usrstack64"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero")
  (subpath "/System/Library") (subpath "/System/Cryptexes") (subpath "/System/Volumes/Preboot/Cryptexes")
  (subpath "/Library/Frameworks") (subpath "/Library/Developer") (subpath "/private/var/db/timezone")
  (subpath "/opt/homebrew/Cellar") (subpath "/opt/homebrew/opt") (subpath "/opt/homebrew/lib")
  (subpath "/opt/homebrew/bin") (subpath "/opt/homebrew/share"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"""
_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
"""


def prepare(spec: SandboxSpec) -> Enter:
    """Return the step that runs `sandbox-exec`. It starts a new Python, on a copy of `agent/`."""
    package = Path(spec.tmp, ".guest", "cladewright")
    shutil.copytree(PACKAGE / "agent", package / "agent")
    program = shutil.which("sandbox-exec")
    if not program:
        raise OSError("sandbox-exec is not installed")
    python = [sys.executable, "-I", "-B", *call_main("agent.guest", package=package)]
    command = [program, *options(spec), *python]

    def enter() -> int | None:
        os.closerange(GUEST_FD + 1, 1024)  # or the guest would inherit the supervisor's socket
        os.set_inheritable(GUEST_FD, True)
        os.execv(program, command)

    return enter


def options(spec: SandboxSpec) -> list[str]:
    """Return the options for `sandbox-exec`. Paths go in as parameters, so none is read as a rule."""
    rules = dict.fromkeys(spec.readable, "allow file-read*")
    rules |= dict.fromkeys(spec.hidden, "deny file-read*")
    rules |= dict.fromkeys(spec.writable, "allow file-read* file-write*")
    # There is no file monitor here to ask the user, so what it would ask about is refused.
    rules |= dict.fromkeys([*spec.read_only, *spec.uncopied], "deny file-write*")
    rules |= dict.fromkeys(spec.private or (), "deny file-read-data file-write*")
    if spec.workspace not in spec.writable:
        rules[spec.workspace] = "allow file-read*"
    profile = _BASE + (_NETWORK if spec.network else "")
    parameters = []
    for index, path in enumerate(sorted(rules, key=Path)):  # a later rule beats an earlier one
        profile += f'({rules[path]} (subpath (param "P{index}")))\n'
        parameters += ["-D", f"P{index}={path}"]
    return [*parameters, "-p", profile]
