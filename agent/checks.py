"""Running a project's tests inside a sandbox. The agent and the grader both come through here."""

import functools
import json
import os
import sys
import tempfile
import traceback
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from . import lent, repeatable, shell
from .types import Check, Report

_RUNNER_SOURCE = Path(__file__).with_name("pytest_runner.py").read_text("utf-8")  # before confinement


def run(check: Check, explain: bool = True, stop_early: bool = True, last: str = "") -> Report:
    """Run a check. `explain` spends time on readable failures. The test file `last` runs after the rest."""
    if check.command:
        return Report(*shell.run(check.command, check.timeout))
    with tempfile.TemporaryFile() as results:
        request = {**vars(check), "explain": explain, "stop_early": stop_early, "last": last}
        request["descriptor"] = results.fileno()
        ran = _run_in_interpreter(check.python, request) if check.python else _run_in_fork(request)
        results.seek(0)
        try:
            report = Report(output=ran.output, **json.load(results))
        except (ValueError, TypeError):
            return Report(None, f"{ran.output}\n[the tests did not run to the end]")
    messages = {test: repeatable.clean(message) for test, message in report.messages.items()}
    return replace(report, messages=messages)


def warm_up(folder: Path) -> None:
    """Run pytest once, so that forks find its lazy imports and caches ready."""
    from . import pytest_runner  # not sooner, since the Python mounted in a container has no pytest

    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    path = list(sys.path)
    with tempfile.TemporaryDirectory(dir=folder) as project, chdir(project):
        Path("test_warm_up.py").write_text("import unittest\ndef test():\n    assert [1] == [2]\n")
        pytest_runner.run({**vars(Check()), "explain": True, "stop_early": True, "last": ""})
    sys.path[:] = path
    del sys.modules["test_warm_up"]
    _original_functions()


@functools.cache
def _original_functions() -> dict[tuple[str, ...], object]:
    from . import pytest_runner

    return pytest_runner.original_functions()


def _run_in_interpreter(python: str, request: dict[str, Any]) -> shell.Ran:
    # This is isolated as by `-I`, which would also ignore the hash seed.
    command = [python, "-s", "-B", "-c", "import sys; del sys.path[0]; exec(sys.argv.pop())", _RUNNER_SOURCE]
    env = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON") or k == "PYTHONHASHSEED"}
    env["PYTHONPATH"] = os.environ.get(lent.VARIABLE, "")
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
