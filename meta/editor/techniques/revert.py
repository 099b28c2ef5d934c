"""Undo a round of edits after which fewer tests pass, and tell the model so."""

from collections.abc import Callable

from cladewright.agent import kit
from cladewright.agent.kit import Job, Message

# What the model is told when its edits have been undone.
REVERTED = "Your last edits made more tests fail, so they were undone."


@kit.wrap("first_message")
def _keep_the_start(inner: Callable[[Job], str], job: Job) -> str:
    kit.keep_best()
    return inner(job)


@kit.wrap("review")
def _revert_if_worse(inner: Callable[..., str | None], messages: list[Message], job: Job) -> str | None:
    rating = kit.keep_best()
    note = inner(messages, job)
    best = kit.restore_best()
    return f"{note}\n\n{REVERTED}" if note and best and best > rating else note
