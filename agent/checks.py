"""Running a project's tests inside a sandbox. The agent and the grader both come through here."""

import functools
import json
import os
import sys
import tempfile
import traceback
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from . import lent, repeatable, rpc, runners, shell
from .types import Check, Report

_RUNNER_SOURCE = Path(__file__).with_name("pytest_runner.py").read_text("utf-8")  # before confinement
_for_host: list[object] = []  # the check that the host offers to run, and the conditions that it assumes


def run(check: Check, explain: bool = True, stop_early: bool = True, last: str = "") -> Report:
    """Run a check. `explain` spends time on readable failures. The test file `last` runs after the rest."""
    if check.command:
        return Report(*shell.run(check.command, check.timeout))
    if check.runner:
        return runners.run(check, stop_early, decoy=last)
    if _for_host and _for_host == _conditions(check) and not last:
        report = Report(**rpc.request("tests", timeout=check.timeout, explain=explain, stop_early=stop_early))
        report = replace(report, output=repeatable.clean(report.output))
    else:
        report = _run_here(check, explain=explain, stop_early=stop_early, last=last)
    messages = {test: repeatable.clean(message) for test, message in report.messages.items()}
    return replace(report, messages=messages)


def leave_to_host(check: Check) -> None:
    """Have the host's warm runner run this check, while this process's folder and variables stay the same."""
    _for_host[:] = _conditions(check)


def become_warm_runner(python: str, tmp: str, libraries: list[str]) -> None:
    os.environ |= {"HOME": tmp, "TMPDIR": tmp}
    request = json.dumps({"environment": dict(os.environ), "libraries": libraries})
    os.set_inheritable(rpc.GUEST_FD, True)
    os.set_blocking(rpc.GUEST_FD, True)
    server = f"{os.environ[lent.VARIABLE]}/{lent.SERVER}"
    os.execve(python, [python, "-s", "-B", server, request], _isolated_environment())


def _conditions(check: Check) -> list[object]:
    return [replace(check, timeout=0), os.getpid(), Path.cwd(), dict(os.environ)]


def _isolated_environment() -> dict[str, str]:
    """Return variables that isolate an interpreter as `-I` does, which would also ignore the hash seed."""
    env = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON") or k == "PYTHONHASHSEED"}
    return env | {"PYTHONPATH": os.environ.get(lent.VARIABLE, "")}


def _run_here(check: Check, **options: object) -> Report:
    with tempfile.TemporaryFile() as results:
        request = {**vars(check), **options}
        request["descriptor"] = results.fileno()
        ran = _run_in_interpreter(check.python, request) if check.python else _run_in_fork(request)
        results.seek(0)
        try:
            return Report(output=ran.output, **json.load(results))
        except (ValueError, TypeError):
            return Report(None, f"{ran.output}\n[the tests did not run to the end]")


def warm_up(folder: Path) -> None:
    """Get our own pytest ready to be forked."""
    from . import pytest_runner  # not sooner, since the Python mounted in a container has no pytest

    pytest_runner.warm_up(folder)
    _original_functions()


@functools.cache
def _original_functions() -> dict[tuple[str, ...], object]:
    from . import pytest_runner

    return pytest_runner.original_functions()


def _run_in_interpreter(python: str, request: dict[str, Any]) -> shell.Ran:
    command = [python, "-s", "-B", "-c", "import sys; del sys.path[0]; exec(sys.argv.pop())", _RUNNER_SOURCE]
    env = _isolated_environment()
    with tempfile.TemporaryFile("w+") as given:
        json.dump(request | {"environment": dict(os.environ)}, given)
        given.seek(0)
        descriptors = [request["descriptor"]]
        return shell.run_program(command, request["timeout"], stdin=given, pass_fds=descriptors, env=env)


def _run_in_fork(request: dict[str, Any]) -> shell.Ran:
    with tempfile.TemporaryFile() as output:
        sys.stdout.flush()
        if (pid := os.fork()) == 0:
            _become_pytest(request, output)
        return shell.finish(pid, request["timeout"], output)


def _become_pytest(request: dict[str, Any], output: IO[bytes]) -> None:
    try:
        from . import pytest_runner

        os.setpgid(0, 0)
        for descriptor in (1, 2, 3):  # the third is the channel to the host, which tests must not hold
            os.dup2(output.fileno(), descriptor)
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        pytest_runner.report_and_exit(
            pytest_runner.run(request, _original_functions()), request["descriptor"]
        )
    except BaseException:  # nothing may return into the parent's code
        traceback.print_exc()
    finally:
        os._exit(1)
