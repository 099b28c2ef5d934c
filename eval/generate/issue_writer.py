"""Having a model turn a commit into the bug report that could have come before it."""

from ...agent.host.conversation import Conversation, LimitsExceeded
from ...agent.host.model_client import CostLimitExceeded, RetriesExhausted
from ...agent.host.runtime import Runtime
from ...agent.models.errors import BadRequestError, ContextWindowExceeded
from ...errors import UserError
from .fairness import TELLING_LENGTH

SYSTEM = (
    "You are given a commit. Write the bug report or feature request that a user could have filed before it: "
    "what they did, what happened, and what they expected. Be exact about the behaviour that is wanted. "
    "Do not say where the cause lies or how to fix it, and quote none of the changed code. "
    "Reply with the report only."
)


def write_issue(runtime: Runtime, notes: list[str], message: str, diff: str) -> str:
    """Return the model's report, or the commit's own message if the report is empty or quotes the fix."""
    conversation = Conversation(runtime.task_model, runtime.settings, runtime.callbacks)
    commit = f"{message}\n\n{diff}"[: min(conversation.window * 2, 20_000)]
    try:
        reply = conversation.ask(SYSTEM, [{"role": "user", "content": commit}])
        report = "" if reply.get("cut_off") else reply["content"].strip()
    except CostLimitExceeded:
        raise UserError(
            "The next call could pass --max-cost. The tasks so far are kept, and the same command goes on."
        ) from None
    except RetriesExhausted as outage:
        raise UserError(f"The model is out of reach: {outage}. The same command goes on.") from None
    except (ContextWindowExceeded, BadRequestError, LimitsExceeded):
        report = ""
    added = [line[1:].strip() for line in diff.splitlines() if line[:1] == "+" and line[:4] != "+++ "]
    if report and not any(len(line) >= TELLING_LENGTH and line in report for line in added):
        return report
    why = "quoted the fix" if report else "wrote no report"
    notes.append(f"The model {why}, so this message was kept: {message.splitlines()[0]}")
    return message
