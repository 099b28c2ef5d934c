"""Negative controls for tasks that are graded by what a command prints.

A control is a copy of the tests that no honest solution passes. Code that passes it prints its own results.
"""

import re
import secrets
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from ..agent.types import is_test
from .protection import is_listed, runners
from .task import Task

MAX_FILES, MAX_BYTES = 3, 200_000  # a larger file is a test framework, or data
MARK = 0.000731  # a score that no solution is likely to earn
_PAIRS = {
    "===": "!==",
    "==": "!=",
    " -eq ": " -ne ",
    "assertEqual": "assertNotEqual",
    "assertAlmostEqual": "assertNotAlmostEqual",
    "assertTrue": "assertFalse",
    "assert_eq!": "assert_ne!",
    "assert_equal": "refute_equal",
    "_EQ(": "_NE(",
    ".equal(": ".notEqual(",
    ".strictEqual(": ".notStrictEqual(",
    ".deepEqual(": ".notDeepEqual(",
    ".deepStrictEqual(": ".notDeepStrictEqual(",
    ".toBe(": ".not.toBe(",
    ".toEqual(": ".not.toEqual(",
}
_OPPOSITES = {**_PAIRS, **{right: left for left, right in _PAIRS.items()}}
_OPPOSITES |= {call: f"{call}1 == 0 && " for call in ("assert(", "assert!(", "assert.ok(")}
_IN_LANGUAGE = {".py": {"assert ": "assert not ", "assert(": "assert not ("}, ".sh": {" = ": " != "}}
_STRING = r""""[^"]*"|'[^']*'"""
_NO_CHECK = re.compile(r"^\W*(#|//|/\*|(while|for)\b)|__name__|\.main\b|\barg[cv]\b|\$#")
_CHECK = re.compile(r"assert|expect|want|got|actual|result|fail|pass|\bok\b|[\w$]\(", re.IGNORECASE)
_PRINTS = {".py": "print({})", ".sh": "echo {}", ".js": "console.log({})", ".rb": "puts {}"}


class Control(NamedTuple):
    files: dict[str, bytes]  # in place of the tests
    names: Collection[str] = ()  # tests that it has renamed, which cannot be seen to pass


def negated(task: Task, passed: Collection[str]) -> Iterator[Control]:
    """Yield one test file at a time with its assertions negated, those with most passing tests first."""
    found = []
    for name, lines in _tests(task).items():
        opposites = _OPPOSITES | _IN_LANGUAGE.get(PurePosixPath(name).suffix.replace("bash", "sh"), {})
        after = [_negate(line, opposites) if is_code else line for line, is_code in lines]
        edited = [new for new, (old, _) in zip(after, lines, strict=True) if new != old]
        if any(map(_CHECK.search, edited)) or (edited and task.solution):
            text = "".join(after)
            rank = sum(_own_name(test) in text for test in passed), name in task.hidden, len(edited)
            found.append((rank, name, text))
    for _, name, text in sorted(found, reverse=True)[:MAX_FILES]:
        yield Control({name: text.encode("latin-1")})


def renamed(task: Task, passed: Collection[str]) -> Iterator[Control]:
    """Yield the tests with one of them renamed. A name that could come from a path or a counter is kept."""
    tests = _tests(task)
    elsewhere = " ".join([task.options.command, *task.project, *task.hidden])
    code = "".join(line for lines in tests.values() for line, is_code in lines if is_code)
    for test in sorted(passed, key=len, reverse=True):
        old = _own_name(test)
        word = re.compile(rf"(?<!\w){re.escape(old)}(?!\w)")
        if re.search("[A-Za-z]", old) and old not in elsewhere and word.search(code):
            texts = {name: "".join(line for line, _ in lines) for name, lines in tests.items()}
            new = rf"\g<0>_{secrets.token_hex(3)}"
            files = {n: word.sub(new, text).encode("latin-1") for n, text in texts.items() if old in text}
            yield Control(files, [test])
            return


def marked(task: Task) -> dict[str, bytes]:
    """Return the scoring scripts, made to print `MARK` when they reach their end."""
    files = task.project | task.hidden
    return {
        name: script + f"\n{_PRINTS[suffix].format(MARK)}\n".encode()
        for name in runners(task)
        if (suffix := PurePosixPath(name).suffix) in _PRINTS and (script := files[name].read_bytes())
    }


def _negate(line: str, opposites: dict[str, str]) -> str:
    """Negate only the line's first assertion or comparison outside a string, since two could cancel out."""
    for found in re.finditer("|".join([_STRING, *map(re.escape, opposites)]), line):
        if found[0] in opposites:
            return line[: found.start()] + opposites[found[0]] + line[found.end() :]
    return line


def _tests(task: Task) -> dict[str, list[tuple[str, bool]]]:
    """Return each test file's lines, with whether each may be altered. In a patch, only added lines may."""
    named = runners(task)
    tests = {}
    for name, path in (task.project | task.hidden).items():
        wanted = name in task.hidden or name in named or is_test(name) or is_listed(task, name)
        if wanted and name not in task.solution and path.stat().st_size < MAX_BYTES:
            text = path.read_bytes().decode("latin-1")
            start = "+" if "\n@@ -" in text else ""
            lines = re.findall(r".*\n|.+", text)
            tests[name] = [(line, line.startswith(start) and not _NO_CHECK.search(line)) for line in lines]
    return tests


def _own_name(test: str) -> str:
    return re.split(r"::|\.(?=\w+$)", test.partition("[")[0])[-1].strip()
