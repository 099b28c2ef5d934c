"""Where a trial's tokens went, worked out from its transcript."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable

from ...agent.host.conversation import BYTES_PER_TOKEN, Entry

PARTS = PROMPT, FIRST, OUTPUT, REPLIES, RETRIES = (
    "prompt and tools",
    "first message",
    "tool output",
    "replies",
    "retries",
)


def token_use(entries: Iterable[Entry]) -> dict[str, float]:
    """Return a transcript's tokens by part. A part counts each time that it is sent, and they add up.

    Only each call's totals are known, so its input is shared out by the parts' lengths. A call that follows
    a second user message under the same system prompt counts wholly as a retry.
    """
    used = dict.fromkeys(PARTS, 0.0)
    conversations: dict[str, Counter[str]] = defaultdict(Counter)  # characters, by system prompt and part
    sizes = conversations[""]
    for entry in entries:
        role, size = entry["role"], len(entry["content"]) + 1
        if role == "system":
            sizes = conversations[entry["content"]]
            sizes[PROMPT] = max(sizes[PROMPT], size)
        elif role == "user":
            sizes[RETRIES if sizes[REPLIES] else FIRST] += size
        elif role == "tool":
            sizes[OUTPUT] += size
        elif role == "assistant":
            sent, received = entry.get("tokens", (0, 0))
            if not sizes[REPLIES]:  # no transcript has the tools' schemas, so they are what is left over
                sizes[PROMPT] += max(1, sent * BYTES_PER_TOKEN - sizes.total())
            if sizes[RETRIES]:
                used[RETRIES] += sent + received
            else:
                for part, share in sizes.items():
                    used[part] += sent * share / sizes.total()
                used[REPLIES] += received
            sizes[REPLIES] += size + len(json.dumps(entry.get("calls", "")))
    return used


def token_shares(transcripts: Iterable[Iterable[Entry]]) -> dict[str, float]:
    """Return each part's share of all the transcripts' tokens, or nothing if they used none."""
    uses = [token_use(entries) for entries in transcripts]
    total = sum(sum(use.values()) for use in uses)
    return {part: sum(use[part] for use in uses) / total for part in PARTS} if total else {}
