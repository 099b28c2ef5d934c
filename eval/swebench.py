"""SWE-bench's formats: test logs under its names for tests, and its predictions file."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import UserError
from ..utils.files import write_atomically
from .task import Task

START = ">>>>> Start Test Output"
_OUTCOMES = {
    **dict.fromkeys(["PASSED", "XFAIL", "ok", "OK"], "passed"),
    **dict.fromkeys(["SKIPPED", "skipped"], "skipped"),
    **dict.fromkeys(["FAILED", "FAIL", "ERROR", "F", "E"], "failed"),
}
_PYTEST = "PASSED|XFAIL|SKIPPED|FAILED|ERROR"
_LINES = [
    re.compile(rf"(?P<word>{_PYTEST}) +(?P<test>\S.*)"),
    re.compile(rf"(?P<test>\S+::.*) (?P<word>{_PYTEST})( +\[ *\d+%\])?"),
    re.compile(r"(?P<test>.*) \.\.\. +(?P<word>ok|OK|FAIL|ERROR|skipped)( .*)?"),
    re.compile(r"(?P<test>test_\w+) (.* )?(?P<word>ok|F|E)( +\[(OK|FAIL)\])?"),
]
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
MAX_LINE = 2000


def outcomes(log: str, fail_to_pass: Sequence[str], pass_to_pass: Sequence[str]) -> dict[str, str]:
    """Read these tests' outcomes from a log. A missing one has failed, and no later line undoes a failure."""
    seen: dict[str, str] = {}
    for test, word in _results(_COLOUR.sub("", log.partition(START)[2] or log)):
        for name in _spellings(test):
            if seen.get(name) != "failed":
                seen[name] = _OUTCOMES[word]
    found = {test: seen.get(test, "failed") for test in [*fail_to_pass, *pass_to_pass]}
    return found | {test: "failed" for test in fail_to_pass if found[test] == "skipped"}


def _results(log: str) -> Iterator[tuple[str, str]]:
    unfinished = ""  # a unittest test whose own output has pushed its result down
    for line in (line.strip()[:MAX_LINE] for line in log.split("\n")):
        if match := next(filter(None, (pattern.fullmatch(line) for pattern in _LINES)), None):
            yield match["test"], match["word"]
            unfinished = ""
        elif unfinished and line in ("ok", "FAIL", "ERROR"):
            yield unfinished, line
            unfinished = ""
        elif " ... " in f"{line} ":
            unfinished = f"{line} ".partition(" ... ")[0]


def _spellings(test: str) -> set[str]:
    """Return a test's possible names. The data sets cut one at its first space, and shorten parameters."""
    if "::" not in test:
        return {test}
    numbered = test.replace("MouseButton.LEFT", "1").replace("MouseButton.RIGHT", "3")
    word = test.split()[0]
    without_folders = re.sub(r"\[/(?!/)[^*]*/([^/*]*)\]$", r"[/\1]", word)
    return {test, test.partition(" - ")[0], word, numbered.split()[0], without_folders}


class Predictions:
    """The file that SWE-bench's harness grades. It is checked at once, and complete after every trial."""

    def __init__(self, file: Path, author: str, tasks: Sequence[Task]) -> None:
        self._file = file = file.expanduser()
        self._author = re.sub(r"[^\w.-]+", "-", author)[:200]  # the harness names a folder after it
        self._ids = {task.name: task.options.instance_id or task.name for task in tasks}
        self._rows: dict[str, str] = {}
        if file.suffix not in (".json", ".jsonl") or file.is_dir():
            raise UserError(f"The harness cannot read {file}. Name a file that ends in .jsonl or .json.")
        if not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
            raise UserError(f"Cannot write in {file.parent}. Give --predictions a file in a folder of yours.")
        for instance, count in Counter(self._ids.values()).items():
            if count > 1:
                raise UserError(f"{count} tasks have the instance_id {instance}. Leave all but one out.")

    def add(self, task: str, patch: str) -> None:
        row = {"instance_id": self._ids[task], "model_name_or_path": self._author, "model_patch": patch}
        self._rows[task] = json.dumps(row)
        rows = [self._rows[name] for name in sorted(self._rows)]
        text = "\n".join(rows) if self._file.suffix == ".jsonl" else "[" + ",\n".join(rows) + "]"
        write_atomically(self._file, text + "\n")
