"""A pytest plugin that prepares Django as the project's own test command would, unless pytest already has."""

from __future__ import annotations

import os
import runpy
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

VARIABLE = "DJANGO_SETTINGS_MODULE"
SCRIPTS = ("runtests.py", "run_tests.py", "manage.py")
SETTINGS = ("test_settings.py", "settings_test.py", "settings/test*.py", "settings.py")
_runners: list[Any] = []  # Django's test runner, if the databases are ours to make


class _Ready(BaseException):
    """The project's script has come as far as running its tests."""


def pytest_sessionstart(session: pytest.Session) -> None:
    if "django.apps" in sys.modules and sys.modules["django.apps"].apps.ready:
        return
    try:
        runner = _find_runner()
        if runner and not session.config.pluginmanager.has_plugin("django"):
            runner.verbosity, runner.interactive, runner.parallel = 0, False, 0
            runner.setup_test_environment()
            _runners.append(runner)
    except Exception:
        pytest.exit(f"Django could not be set up.\n{traceback.format_exc(limit=-3)}", returncode=1)


def pytest_collection_finish(session: pytest.Session) -> None:
    classes = (getattr(item, "cls", None) for item in session.items)
    if _runners and any(getattr(owner, "databases", None) for owner in classes):
        try:
            _runners[0].setup_databases()
        except Exception:  # the tests that need none can still pass
            traceback.print_exc(limit=-1)


def _find_runner() -> Any:
    """Set Django up, and return its test runner. Return None if this is no Django project."""
    if VARIABLE not in os.environ:
        for script in _files(SCRIPTS, ("", "test*/", "src/")):
            text = script.read_bytes()
            if b"django" in text and b"pytest" not in text and (runner := _runner_of(script)):
                return runner
    if VARIABLE not in os.environ:
        found = _files(SETTINGS, ("test*/", "", "*/test*/"))
        module = next((path for path in found if b"INSTALLED_APPS" in path.read_bytes()), None)
        if not module:
            return None
        os.environ[VARIABLE] = ".".join(module.with_suffix("").parts)
    import_module("django").setup()
    return import_module("django.test.utils").get_runner(import_module("django.conf").settings)()


def _files(names: tuple[str, ...], folders: tuple[str, ...]) -> list[Path]:
    return [path for name in names for folder in folders for path in sorted(Path().glob(folder + name))]


def _runner_of(script: Path) -> Any:
    """Run a script up to where it would start the tests, since it may make its settings in any way."""

    def stop(runner: object, *_: object, **__: object) -> None:
        raise _Ready(runner)

    arguments = [str(script), *(["test"] if script.name == "manage.py" else [])]
    sys.path.insert(0, str(script.parent.resolve()))
    folder = Path.cwd()
    try:
        with mock.patch("django.test.runner.DiscoverRunner.run_tests", stop):  # noqa: SIM117
            with mock.patch.object(sys, "argv", arguments):
                runpy.run_path(str(script.resolve()), run_name="__main__")
    except _Ready as ready:
        return ready.args[0]
    except SystemExit:
        pass
    finally:
        os.chdir(folder)
    return None
