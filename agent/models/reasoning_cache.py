"""Finding each assistant turn's raw payload again, in a history that a genome may have changed."""

import json
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256

from ..types import Message, ToolSchema
from .base import ProviderPayload, Reply, Request, estimate_thinking


class ReasoningCache:
    """The raw payloads of one conversation. A turn that was itself edited has none: the edit must stand."""

    def __init__(self) -> None:
        self._payloads: dict[bytes, dict[bytes, ProviderPayload]] = {}  # by turn, then by all before it

    def remember(self, request: Request, reply: Reply) -> None:
        if reply.raw is not None:
            *_, (turn, before) = _digests(request.system, [*request.messages, reply.message], request.tools)
            self._payloads.setdefault(turn, {})[before] = ProviderPayload(
                reply.raw, True, estimate_thinking(reply)
            )

    def make_room(self, request: Request, tokens: int) -> Request:
        """Return the request with the thinking of earlier turns, forgetting the oldest beyond `tokens`."""
        raw = self.raw_for(request.system, request.messages, request.tools)
        thoughts = [raw[position] for position in sorted(raw) if raw[position].tokens]
        excess = sum(thought.tokens for thought in thoughts) - tokens
        if not thoughts or excess <= 0:
            return replace(request, raw=raw)
        forgotten = set()
        for thought in thoughts:
            # Half of the room is cleared at a time, so that the provider's cache still hits in between.
            if excess > (0 if thought is thoughts[-1] else -tokens // 2):
                forgotten.add(id(thought.payload))
                excess -= thought.tokens
        for turn, payloads in self._payloads.items():
            self._payloads[turn] = {
                before: replace(kept, intact=False)
                for before, kept in payloads.items()
                if id(kept.payload) not in forgotten
            }
        return replace(request, raw=self.raw_for(request.system, request.messages, request.tools))

    def raw_for(
        self, system: str, messages: Sequence[Message], tools: Sequence[ToolSchema]
    ) -> dict[int, ProviderPayload]:
        """Return the payloads of the assistant turns in this history, by position."""
        if not self._payloads:
            return {}
        digests = _digests(system, messages, tools)
        # Each payload is handed out once, since providers reject a repeated item.
        unused = {
            turn: dict(self._payloads[turn]) for turn in {t for t, _ in digests} & self._payloads.keys()
        }
        found = {}
        for position, (turn, before) in enumerate(digests):
            if before in unused.get(turn, ()):
                found[position] = unused[turn].pop(before)
        # Of identical turns, trimming keeps the latest.
        for position, (turn, _) in reversed(list(enumerate(digests))):
            if position not in found and unused.get(turn):
                found[position] = replace(unused[turn].popitem()[1], intact=False)
        return found


def _digests(
    system: str, messages: Sequence[Message], tools: Sequence[ToolSchema]
) -> list[tuple[bytes, bytes]]:
    """Return, for each message, a digest of it and one of everything before it."""
    before = _digest([system, list(tools)])
    digests = []
    for message in messages:
        turn = _digest(
            [message["role"], message["content"], message.get("calls") or [], message.get("call_id")]
        )
        digests.append((turn, before))
        before = sha256(before + turn).digest()
    return digests


_encode = json.JSONEncoder(sort_keys=True).encode


def _digest(value: object) -> bytes:
    return sha256(_encode(value).encode()).digest()
