"""Keeping a conversation well formed and inside the model's window, whatever the genome makes of it."""

import json
import math
from collections.abc import Sequence
from functools import partial

from ...config import Limits
from ..host.callbacks import AgentCallbacks
from ..host.conversation import Conversation
from ..host.model_client import ModelClient
from ..models.errors import ContextWindowExceeded
from ..types import Message, ToolSchema
from .redaction import Secrets, map_text

BYTES_PER_TOKEN = 3  # on the low side, as for code
SHRINK, MAX_SHRINKS = 0.7, 6
SHORTEST_CLIP = 100
DROPPED = "[Earlier messages are left out.]"
NO_RESULT = "[This call was stopped before it gave a result.]"
WITHHELD = (
    "\n\nThe user has not shared these files, so your programs read a placeholder or get an error. "
    "The files themselves are sound. Do not repair or replace them: {}"
)
MAX_WITHHELD = 10


class FittedConversation(Conversation):
    """Hides the secrets in every request, and cuts it down to size."""

    def __init__(
        self, client: ModelClient, limits: Limits, callbacks: AgentCallbacks, secrets: Secrets, request: str
    ) -> None:
        """`request` is the user's words in this turn, which are never dropped."""
        super().__init__(client, limits, callbacks)
        self.secrets = secrets
        self.withheld: list[str] = []  # private files that the agent has tried to read
        self._request = secrets.hide(request)
        self._share = 1.0  # of the window, which shrinks whenever the provider says that it is smaller

    def ask(
        self,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSchema] = (),
        temperature: float = 0,
        max_tokens: int = 0,
    ) -> Message:
        if self.withheld:  # or "file is not a database" would look like a fault to fix
            system += WITHHELD.format(", ".join(self.withheld[:MAX_WITHHELD]))
        system, self.notes = self.secrets.hide(system), self.secrets.hide(self.notes)
        whole = repair_tool_calls(self.secrets.hide(list(messages), from_agent=True))
        for _ in range(MAX_SHRINKS):
            room = int(self.window * BYTES_PER_TOKEN * self._share) - size([system, self.notes, tools])
            fitted = fit(whole, room, self._request)
            try:
                return self.secrets.unhide(super().ask(system, fitted, tools, temperature, max_tokens))
            except ContextWindowExceeded:
                sent = size([system, self.notes, tools, fitted])
                self._share = SHRINK * sent / (self.window * BYTES_PER_TOKEN)
        raise ContextWindowExceeded


def repair_tool_calls(messages: Sequence[Message]) -> list[Message]:
    """Give each call one result, and drop results with no call. Providers reject anything else."""
    repaired: list[Message] = []
    waiting: list[str] = []

    def close_calls() -> None:
        repaired.extend({"role": "tool", "call_id": call, "content": NO_RESULT} for call in waiting)

    for message in messages:
        if message["role"] != "tool":
            close_calls()
            waiting = [call["id"] for call in message.get("calls", ())]
        elif message["call_id"] in waiting:
            waiting.remove(message["call_id"])
        else:
            continue
        repaired.append(message)
    close_calls()
    return repaired


def fit(messages: Sequence[Message], room: int, request: str = "") -> list[Message]:
    """Drop the oldest exchanges, and then shorten what is left, until it takes at most `room` bytes."""
    groups: list[list[Message]] = []  # a call stays with its results
    for message in messages:
        if message["role"] != "tool":
            groups.append([])
        groups[-1].append(message)
    sizes = [size(group) for group in groups]
    asking = [
        i for i, (first, *_) in enumerate(groups) if first["role"] == "user" and request in first["content"]
    ]
    # A third of the room goes at a time, so that the provider's cache still hits in between.
    block = max(1, room // 3)
    excess = math.ceil((sum(sizes) - room) / block) * block
    kept: list[Message] = []
    for index, group in enumerate(groups):
        if excess > 0 and index not in (*asking[-1:], len(groups) - 1):
            excess -= sizes[index]
        else:
            kept += group
    if not kept or kept[0]["role"] != "user":
        kept.insert(0, {"role": "user", "content": DROPPED})
    longest = room
    while size(kept) > room and longest > SHORTEST_CLIP:
        longest = longest * 3 // 4
        kept = map_text(kept, partial(clipped, longest))
    return kept


def size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def clipped(longest: int, text: str) -> str:
    return f"{text[: longest // 2]}\n[... cut ...]\n{text[-longest // 2 :]}" if len(text) > longest else text
