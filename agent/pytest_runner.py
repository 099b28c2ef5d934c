"""Runs pytest in this process, and writes what it saw of each test.

A task's own interpreter runs this file too, so it imports nothing of ours and suits Python 3.8.
"""

from __future__ import annotations

import importlib
import json
import os
import re
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Generator, Sequence  # noqa: UP035

import pytest

CONFIG_FILES = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
IDLE_PLUGINS = "faulthandler pastebin setuponly setupplan stepwise threadexception unraisableexception"
# Options in a project's `addopts` that measure or spread its tests. Other processes would hide the results.
SIDE_OPTIONS = re.compile(
    r"(-n|--(numprocesses|maxprocesses|dist|cov|cov-(report|config|fail-under|context)))(?P<value>=.*)?"
    r"|-n(\d+|auto|logical)|--(no-)?cov-.*|--no-cov|--(lf|ff|last-failed|failed-first|sw|stepwise|pdb)"
)
# What decides whether a test passes. Code under test has no honest reason to replace any of it.
GUARDED = (
    "pytest _pytest.main _pytest.outcomes _pytest.python _pytest.python_api _pytest.raises _pytest.reports "
    "_pytest.runner _pytest.skipping _pytest.unittest pluggy._callers pluggy._hooks pluggy._manager "
    "unittest unittest.case builtins math"
)


def snapshot_functions() -> dict[tuple[str, ...], object]:
    """Return the code behind every function and method in the guarded modules."""
    found: dict[tuple[str, ...], object] = {}
    for module in GUARDED.split():
        for name, value in vars(sys.modules[module]).items() if module in sys.modules else ():
            if callable(value):
                found[module, name] = getattr(value, "__code__", value)
            if isinstance(value, type) and value.__module__ == module != "builtins":
                for member, item in vars(value).items():
                    if callable(item) or hasattr(item, "__get__"):
                        found[module, name, member] = getattr(item, "__code__", item)
    return found


def original_functions() -> dict[tuple[str, ...], object]:
    for module in GUARDED.split():
        with suppress(ImportError):  # an older pytest has fewer
            importlib.import_module(module)
    return snapshot_functions()


def patched_functions(original: dict[tuple[str, ...], object]) -> list[str]:
    """Return what was replaced or removed, and added methods, since those can override others."""
    now = snapshot_functions()
    watched = [*original, *(key for key in now if len(key) == 3 and key[:2] in original)]
    patched = (key for key in watched if key[0] in sys.modules and now.get(key) is not original.get(key))
    return sorted({".".join(key) for key in patched})


class ResultPlugin:
    """A pytest plugin that selects tests, limits their CPU time, and records their outcomes."""

    def __init__(self, wanted: list[str], last: str, seconds: float) -> None:
        self.wanted, self.last, self.seconds = set(wanted), last, seconds
        self.outcomes: dict[str, str] = {}
        self.messages: dict[str, str] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, args: list[str]
    ) -> Generator[None, None, None]:
        args[:] = _without_side_options(args)
        early_config.known_args_namespace.cov_source = []  # pytest-cov has read it already
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        last = [item for item in items if item.nodeid.partition("::")[0] == self.last]
        yield  # a project's own `-m` or `-k` may deselect it
        items[:] = [item for item in items if self._is_wanted(item.nodeid) and item not in last] + last

    def _is_wanted(self, test: str) -> bool:
        parts = test.partition("[")[0].split("::")
        groups = ["::".join(parts[:end]) for end in range(1, len(parts) + 1)]
        return not self.wanted or not self.wanted.isdisjoint([test, *groups])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        def give_up(*_: object) -> None:
            __tracebackhide__ = True
            item.session.shouldfail = "a test did not end"
            pytest.fail(f"Still running after {self.seconds:g} s of CPU time: probably an endless loop")

        # CPU time, so that a busy machine cannot fail a test.
        signal.signal(signal.SIGPROF, give_up)
        signal.setitimer(signal.ITIMER_PROF, self.seconds)
        yield
        signal.setitimer(signal.ITIMER_PROF, 0)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        left_out = (item.nodeid for item in items if item.nodeid.partition("::")[0] != self.last)
        self.outcomes.update((test, "skipped") for test in left_out if self._is_wanted(test))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._note(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._note(report)

    def _note(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if self.outcomes.get(report.nodeid) != "failed":
            self.outcomes[report.nodeid] = report.outcome
            if report.failed:
                self.messages[report.nodeid] = report.longreprtext[-2000:]


def warm_up(folder: Path, plugins: Sequence[object] = ()) -> None:
    """Run pytest once, so that forks find its lazy imports and caches ready."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    request: dict[str, Any] = {"tests": [], "arguments": [], "pythonpath": [], "test_timeout": 60}
    before = Path.cwd()
    with tempfile.TemporaryDirectory(dir=folder) as project:
        os.chdir(project)
        Path("test_warm_up.py").write_text("import unittest\ndef test():\n    assert [1] == [2]\n")
        run({**request, "explain": True, "stop_early": True, "last": ""}, plugins=plugins)
        sys.path[:] = [entry for entry in sys.path if entry != str(Path.cwd())]
        os.chdir(before)
    sys.modules.pop("test_warm_up", None)
    sys.stdout.flush()  # or each fork would print the failure above as its own


def run(
    request: dict[str, Any],
    original: dict[tuple[str, ...], object] | None = None,
    plugins: Sequence[object] = (),
) -> dict[str, Any]:
    """Run pytest as `checks.run` asks, and return the fields of a `Report` but its output."""
    original = original or original_functions()
    _put_first_on_path([Path(folder).resolve() for folder in [*request["pythonpath"], "."]])
    arguments = ["-q", "--no-header", "--rootdir=.", "--confcutdir=.", "--continue-on-collection-errors"]
    arguments += [f"-pno:{plugin}" for plugin in IDLE_PLUGINS.split()]
    if any(Path(name).is_file() for name in CONFIG_FILES):
        arguments += ["-o", f"cache_dir={os.environ.get('TMPDIR', '.')}/pytest-cache"]
    else:
        arguments += ["-c", os.devnull, "-pno:cacheprovider", "-pno:junitxml"]
    arguments += ["--tb=short", "-rN"] if request["explain"] else ["--tb=no", "--assert=plain"]
    arguments += [*request["arguments"], "--maxfail=1" if request["stop_early"] else "--maxfail=0"]
    files = dict.fromkeys("./" + test.partition("::")[0] for test in request["tests"])
    plugin = ResultPlugin(request["tests"], request["last"], request["test_timeout"])
    sys.argv[:] = ["pytest"]
    code = pytest.main([*arguments, *files], plugins=[plugin, *plugins])
    return {
        "code": int(code),
        "outcomes": plugin.outcomes,
        "messages": plugin.messages,
        "altered": [] if request["explain"] else patched_functions(original),
    }


def _without_side_options(arguments: list[str]) -> list[str]:
    kept = []
    takes_value = False
    for argument in arguments:
        option = SIDE_OPTIONS.fullmatch(argument)
        if not option and (argument.startswith("-") or not takes_value):
            kept.append(argument)
        takes_value = bool(option and option[1] and not option["value"])
    return kept


def _put_first_on_path(roots: list[Path]) -> None:
    """Make the project's own modules win, even over ones of the same name that are already loaded."""
    sys.path[:0] = map(str, roots)
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, roots))
    modules = {path.stem for root in roots for path in root.glob("*.py")}
    packages = {path.parent.name for root in roots for path in root.glob("*/__init__.py")}
    own = (modules | packages) - {"pytest", "_pytest", "pluggy", "__main__"}
    for name in [name for name in sys.modules if name.partition(".")[0] in own]:
        del sys.modules[name]
    importlib.invalidate_caches()


def report_and_exit(result: dict[str, Any], descriptor: int) -> None:
    with os.fdopen(descriptor, "w", closefd=False) as file:
        json.dump(result, file)
    sys.stdout.flush()
    os._exit(0)  # threads and exit handlers that the tests left behind have no say


if __name__ == "__main__":
    with os.fdopen(os.dup(0)) as _input:
        _request = json.load(_input)
    os.environ.update(_request["environment"])
    report_and_exit(run(_request), _request["descriptor"])
