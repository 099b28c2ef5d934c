"""Leave the output of old tool calls out of each request, even while the window has room."""

from collections.abc import Callable

from cladewright.agent import kit
from cladewright.agent.kit import Job, Message

# The fewest recent tool results to send in full.
RECENT_RESULTS = 4


@kit.wrap("shape_history")
def _mask_output(inner: Callable[..., list[Message]], messages: list[Message], job: Job) -> list[Message]:
    """Mask several results at a time, so that the provider's cache still hits in between."""
    results = [message for message in messages if message["role"] == "tool"]
    batch = max(1, RECENT_RESULTS)
    for message in results[: max(0, len(results) // batch - 1) * batch]:
        if len(message["content"]) > 300:
            message["content"] = message["content"][:200] + "\n[... old output left out]"
    return inner(messages, job)
