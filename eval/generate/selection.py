"""Reading a run of a project's tests, and choosing a varied few of them."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import zip_longest
from typing import TypeVar

from ...agent.types import Report
from ..grading import plain_name

Item = TypeVar("Item")
_ERROR_LINE = re.compile(r"(?m)^(?:E +)?((?:[\w.]*Error\b|error\[|\S+\.go:\d).*)")
_MISSING = re.compile(
    r"No module named '?[\w.]+'?|fixture '\w+' not found|unrecognized arguments: .*|No package metadata.*"
)


def file_of(test: str) -> str:
    return test.partition("::")[0]


def interleave(groups: Iterable[Iterable[Item]]) -> list[Item]:
    """Return the first of each group, then the second of each, and so on."""
    return [item for row in zip_longest(*groups) for item in row if item is not None]


def varied(tests: Iterable[str], most: int) -> list[str]:
    """Pick up to `most` tests, taking different functions before more cases of the same ones."""
    groups: dict[str, list[str]] = {}
    for test in tests:
        groups.setdefault(plain_name(test), []).append(test)
    return interleave(groups.values())[:most]


def busiest_files(tests: Iterable[str], most: int) -> list[str]:
    return [file for file, _ in Counter(map(file_of, tests)).most_common(most)]


def with_outcome(report: Report, outcome: str) -> list[str]:
    return [test for test, seen in report.outcomes.items() if seen == outcome]


def last_line(report: Report) -> str:
    """Return the last line that states an error, or else the last of all."""
    said = (next(iter(report.messages.values()), "") or report.output).strip()
    errors: list[str] = _ERROR_LINE.findall(said)
    return (errors[-1] if errors else said.rpartition("\n")[2])[:200]


def missing_dependencies(report: Report) -> list[str]:
    return list(dict.fromkeys(_MISSING.findall("\n".join([*report.messages.values(), report.output]))))
