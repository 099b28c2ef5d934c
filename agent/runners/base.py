"""What every test runner's adapter has."""

import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .. import shell
from ..types import Check

RESULTS = '"$RESULTS"'  # in a command, the file that it writes its results to


class Result(NamedTuple):
    test: str  # FILE::NAME, or only FILE if that could not be loaded
    outcome: str
    message: str = ""


class TimedOut(Exception):
    """The check's time ran out. The text is what the runner had printed."""


class Runner(ABC):
    """One run of a check's tests."""

    def __init__(self, check: Check, stop_early: bool = True, decoy: str = "") -> None:
        self.check, self.stop_early, self.decoy = check, stop_early, decoy
        self.files = files_of(check.tests)
        self.output, self.failed = "", False  # of the commands so far, apart from their results
        self._deadline = time.monotonic() + check.timeout

    @abstractmethod
    def command(self) -> str:
        """Return the shell command with which a person would run the tests."""

    @abstractmethod
    def results(self) -> Iterator[Result]:
        """Run the tests, and yield their results."""

    @staticmethod
    @abstractmethod
    def decoy_test(source: str, name: str, left: int, right: int) -> str:
        """Return a test to add at the end of a file. It asserts that two different numbers are equal."""

    def execute(self, command: str) -> str:
        """Run a shell command, and return what it wrote to `RESULTS`."""
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder, "results")
            seconds = max(1, round(self._deadline - time.monotonic()))
            ran = shell.run_program(["env", f"RESULTS={results}", "bash", "-c", command], seconds)
            if ran.code is None:
                raise TimedOut(ran.output)
            self.output += ran.output
            self.failed |= ran.code != 0
            return read(results)

    def names(self, files: Iterable[str]) -> list[str]:
        """Return the names of the tests wanted from these files, or none if a whole file is wanted."""
        chosen = {*files}
        names = [name for file, _, name in (t.partition("::") for t in self.check.tests) if file in chosen]
        return names if all(names) else []


def files_of(tests: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(test.partition("::")[0] for test in tests))


def read(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
