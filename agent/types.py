"""The types that the host and the sandboxed agent share: jobs, checks and messages."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

_TEST_PATH = re.compile(
    r"(^|/)(tests?/|__tests__/|(test_[^/]*|[^/]*([_.]test|\.spec)|tests?|conftest)\.\w+$|[^/]*_spec\.rb$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Check:
    """A shell command or, without one, a test runner."""

    command: str = ""
    scored: bool = False  # the command prints a score, and there is no passing
    tests: list[str] = field(default_factory=list)  # files or test ids; empty for all that pytest finds
    arguments: list[str] = field(default_factory=list)
    python: str = ""
    pythonpath: list[str] = field(default_factory=list)
    timeout: float = 30
    test_timeout: float = 3
    runner: str = ""  # one of `runners.RUNNERS`; empty for pytest


@dataclass(frozen=True)
class Report:
    """The result of running a check."""

    code: int | None  # None if the check did not run to the end
    output: str
    outcomes: dict[str, str] = field(default_factory=dict)  # test id: passed, failed or skipped
    messages: dict[str, str] = field(default_factory=dict)  # test id: why it failed
    altered: list[str] = field(default_factory=list)  # parts of pytest that the run replaced
    command: str = ""  # that runs the same test files by hand, if the runner is not pytest

    @property
    def passed(self) -> bool:
        return self.code == 0


def read_score(report: Report) -> float | None:
    """Return the number from 0 to 1 that a successful command printed last, if there is one."""
    with suppress(ValueError, IndexError):
        if report.code == 0 and 0 <= (score := float(report.output.split()[-1])) <= 1:
            return score
    return None


class Rating(NamedTuple):
    """How good the work in the workspace is. Of two ratings, the greater is the better."""

    done: bool  # no further attempt is needed
    score: float


@dataclass
class Job:
    """What an agent is asked to do, and the room that it has."""

    text: str
    check: Check | None  # None when there are no visible tests
    window: int  # tokens that a request may take up
    native_tools: bool
    rounds: int  # how many more times the agent may be sent back
    start: int = 0  # where this job's messages begin, in a conversation that has had earlier ones
    restart: int = 0  # the genome's own note of the message at which the model started afresh
    temperature: float = 0  # of the loop's next model call


def is_test(path: str | PurePath) -> bool:
    """Whether a path in a project is a test, or lies in a folder of tests."""
    return bool(_TEST_PATH.search(str(path)))


class ToolCall(TypedDict):
    id: str
    name: str
    arguments: dict[str, Any] | str  # a string is what the model sent when it was not a JSON object


class Message(TypedDict):
    """One message of a conversation, in a form that no provider owns."""

    role: Literal["user", "assistant", "tool"]
    content: str
    calls: NotRequired[list[ToolCall]]  # assistant only
    cut_off: NotRequired[bool]  # assistant only: the reply was stopped before its end
    problem: NotRequired[str]  # assistant only: why the reply is incomplete, in words for the model
    call_id: NotRequired[str]  # tool only: the call that this answers


class ToolSchema(TypedDict):
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema
