"""Shortening a conversation without losing anything that it shows."""

import itertools
import re

from ..types import Message

MIN_REPEATED = 5  # lines; a note in place of fewer saves too little
_NUMBERED = re.compile(r"\d+(?=│)")


def without_repeated_lines(messages: list[Message]) -> list[Message]:
    """Where consecutive `read` calls overlap, replace the lines that are shown again with a note.

    No message depends on a later one, so each request still extends the last, as a provider's cache needs.
    """
    paths: dict[str, str] = {}  # that the last reply reads, by call
    shown: dict[str, set[str]] = {}  # the numbered lines of each path
    result = []
    for message in messages:
        if message["role"] == "assistant":
            paths = {
                call["id"]: str(call["arguments"].get("path"))
                for call in message.get("calls", ())
                if call["name"] == "read" and isinstance(call["arguments"], dict)
            }
            result.append(message)
        elif path := paths.get(message.get("call_id", "")):
            lines, earlier = message["content"].split("\n"), shown.setdefault(path, set())
            result.append({**message, "content": _shortened(lines, earlier)})
            earlier.update(filter(_NUMBERED.match, lines))
        else:  # files may have changed, and a model that reads again after other work wants a fresh look
            shown.clear()
            result.append(message)
    return result


def _shortened(lines: list[str], earlier: set[str]) -> str:
    kept = []
    for is_repeated, group in itertools.groupby(lines, earlier.__contains__):
        run = list(group)
        if is_repeated and len(run) >= MIN_REPEATED:
            first, last = (line.partition("│")[0] for line in (run[0], run[-1]))
            run = [f"[lines {first}-{last} are shown above]"]
        kept += run
    return "\n".join(kept)
