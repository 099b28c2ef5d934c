"""End the job as soon as the tests that failed at the start pass, without waiting for the model."""

from collections.abc import Callable

from cladewright.agent import kit
from cladewright.agent.kit import Job, Message

_failed_at_start: list[bool] = []


@kit.wrap("first_message")
def _note_failure(inner: Callable[[Job], str], job: Job) -> str:
    _failed_at_start[:] = [not kit.run_tests().passed]
    return inner(job)


def _has_just_fixed(messages: list[Message]) -> bool:
    reply = next(message for message in reversed(messages) if message["role"] == "assistant")
    has_edited = any(call["name"] in ("edit", "write") for call in reply.get("calls", []))
    return any(_failed_at_start) and has_edited and kit.run_tests().passed


@kit.wrap("is_stuck")
def _leave_on_pass(inner: Callable[..., bool], messages: list[Message], job: Job) -> bool:
    return inner(messages, job) or _has_just_fixed(messages)


@kit.wrap("review")
def _finish_on_pass(inner: Callable[..., str | None], messages: list[Message], job: Job) -> str | None:
    return None if _has_just_fixed(messages) else inner(messages, job)
