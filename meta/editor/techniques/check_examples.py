"""When the visible tests pass, also run the examples in the issue and the docstring, and fix what fails."""

import ast
import re
import shlex
from collections.abc import Callable
from contextlib import suppress

from cladewright.agent import kit
from cladewright.agent.kit import Job, Message, Rating

# Seconds before the examples are stopped.
EXAMPLE_SECONDS = 5
# What the model is told when an example fails.
EXAMPLE_FAILS = "The tests pass, but this example fails. Correct the function."
_EXAMPLE_RUNNER = """import runpy, sys
names = runpy.run_path(sys.argv[1])
for call, wanted in zip(sys.argv[2::2], sys.argv[3::2]):
    got = eval(call, names)
    if got != eval(wanted):
        sys.exit(f"Example: {call} should be {wanted}, but is {got!r}")
"""


@kit.wrap("first_message")
def _find_examples(inner: Callable[[Job], str], job: Job) -> str:
    """Read the examples before any edit, since a new docstring may have the model's own."""
    for excerpt in kit.named_code(job.text) if job.check else []:
        path, name = excerpt.path, re.escape(excerpt.name)
        if name and kit.is_python(path):
            says = r"\s*(?:=+>?|->|➞|(?:should )?returns?|\n)\s*"
            found = re.findall(rf"\b({name}\(.*\)){says}(.+)", f"{job.text}\n{kit.read_text(path)}")
            _examples.setdefault((path, name), [part for pair in found if _are_data(*pair) for part in pair])
    return inner(job)


_examples: dict[tuple[str, str], list[str]] = {}  # calls and their results in turn, by file and function


def _are_data(call: str, result: str) -> bool:
    """Return whether a call's arguments and its result are literals, which are safe to evaluate."""
    with suppress(SyntaxError, ValueError, TypeError):
        ast.literal_eval(f"[{call.partition('(')[2][:-1]}]")
        ast.literal_eval(result)
        return True
    return False


def _failing_example(job: Job) -> str:
    python = job.check.python if job.check and job.check.python else "python"
    for (path, _), parts in _examples.items():
        command = shlex.join([python, "-c", _EXAMPLE_RUNNER, path, *parts])
        output = kit.run(command, EXAMPLE_SECONDS).output if parts else ""
        if failure := re.search(r"(?m)^Example: (.*)", output):
            return failure[1]
    return ""


@kit.wrap("rate_work")
def _rate_with_examples(inner: Callable[[Job], Rating], job: Job) -> Rating:
    rating = inner(job)
    return Rating(rating.done and not _failing_example(job), rating.score)


@kit.wrap("review")
def _review_examples(inner: Callable[..., str | None], messages: list[Message], job: Job) -> str | None:
    note = inner(messages, job)
    if note or not (failure := _failing_example(job)):
        return note
    kit.keep_best()  # the example may be wrong, and the next edit worse
    return f"{EXAMPLE_FAILS}\n{failure}"
