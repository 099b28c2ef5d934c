"""Whether a turn that the agent calls finished has done its job."""

import os
import re

from ..editing.splice import proposes_code
from ..host.conversation import Conversation
from ..host.episode import Action
from .snapshots import Snapshots, is_bulk
from .turn import TurnResult

INCOMPLETE = ("cut off", "not applied", "empty reply")
_CHANGES_FILES = re.compile("edit|write|patch|replace|apply|create|insert|splice")
_QUESTION = re.compile(r"(?i)(how|what|why|when|where|which)\b(?! about)([^.?!\n]|\.\w)*\?")


def shortfall(
    turn: TurnResult,
    request: str,
    conversation: Conversation,
    actions: list[Action],
    snapshots: Snapshots,
    read_only: bool,
) -> tuple[str, str] | None:
    """Return an ending from `INCOMPLETE` and its explanation, or None if nothing is amiss."""
    stops = conversation.stops
    check_passed = bool(turn.check and turn.check.passed)
    vouched_for = check_passed or bool(turn.changed)
    for stop in stops[-1:] if vouched_for else stops:
        if stop == "length":
            return "cut off", "the model's reply was cut off at its length limit. Ask for less at a time"
        if stop == "refusal":
            return "cut off", "the model refused to answer"
    if "unusable" in stops[-1:]:
        return "empty reply", "the model's last reply was only thinking, or a call that could not be parsed"
    attempts = [action for action in actions if _changes_files(action) and not read_only]
    for action in attempts:
        is_latest = action.step == (turn.steps if check_passed else attempts[-1].step)
        if is_latest and action.result.startswith("Error") and not _was_redone(action, actions, snapshots):
            return "not applied", f"its last change failed. {action.result.splitlines()[0][:300]}"
    # An agent's own code may drop a code block without a word.
    may_be_dropped = not turn.changed or not (conversation.client.model.native_tools or check_passed)
    may_be_dropped &= not (read_only or _QUESTION.fullmatch(request.strip()))  # an answer may show code
    if (
        may_be_dropped
        and proposes_code(turn.reply, {})
        and proposes_code(turn.reply, _python_sources(snapshots))
    ):
        return "not applied", "the code in the reply is not in any file"
    if not vouched_for and not turn.reply.strip() and not actions:
        return "empty reply", "the model said nothing and did nothing"
    return None


def is_solved(turn: TurnResult) -> bool:
    """With no check there is only the agent's word, which counts for little if it was kept from its work."""
    if turn.ending in INCOMPLETE or (turn.ending == "failed" and not turn.changed):
        return False
    if turn.check:
        return turn.check.passed
    return turn.ending == "finished" and bool(turn.changed or not (turn.refused or turn.restored))


def _was_redone(failed: Action, actions: list[Action], snapshots: Snapshots) -> bool:
    """Whether a later step changed the file in another way, as with a shell command."""
    arguments = failed.call["arguments"]
    path = str(arguments.get("path", "")) if isinstance(arguments, dict) else ""
    modified_ns = snapshots.modified_ns(os.path.relpath(snapshots.folder / path, snapshots.folder))
    return modified_ns > max(action.ended_ns for action in actions if action.step == failed.step)


def _python_sources(snapshots: Snapshots) -> dict[str, str]:
    names = (name for name in snapshots.files if name.endswith(".py") and not is_bulk(name))
    return {name: snapshots.content(snapshots.files[name]).decode("utf-8-sig", "replace") for name in names}


def _changes_files(action: Action) -> bool:
    is_from_code_block = not action.call["id"]
    return is_from_code_block or bool(_CHANGES_FILES.search(action.call["name"]))
