"""Describing a project's tests to a model: the one that fails, and how to run them."""

import shlex

from ..types import Check, Report, is_test
from .excerpts import around, excerpt_of, frames
from .statements import statements
from .textfiles import is_private, is_python, read_text

MAX_TEST_FILES = 5  # that a command lists


def check_command(check: Check, report: Report) -> str:
    """Return a shell command that runs the report's failing test, or else all of the check."""
    if check.command or check.runner:
        return check.command or report.command
    files = list(dict.fromkeys(test.partition("::")[0] for test in check.tests))
    tests = list(report.messages)[:1] or (files if len(files) <= MAX_TEST_FILES else [])
    return shlex.join(
        [check.python or "python", "-m", "pytest", "-q", "--tb=short", *check.arguments, *tests]
    )


def failing_test(report: Report, lines: int) -> str:
    """Show the source of the report's failing test, cut to so many lines, or nothing if it is not found."""
    test, message = next(iter(report.messages.items()), ("", report.output))
    places = [(path, line) for path, line in frames(message) if is_test(path) and not is_private(path)]
    if places:
        return around(*places[0], lines).show()
    # A long traceback has lost its start.
    path, *names = test.partition("[")[0].split("::")
    for statement in statements(read_text(path)) if is_python(path) else []:
        if names in ([statement.name], [statement.owner, statement.name]):
            return around(path, excerpt_of(path, statement).first, lines).show()
    return ""
