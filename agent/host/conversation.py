"""One job's model calls, which the host counts, limits and records."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...config import Limits
from ..models.base import Request
from ..models.reasoning_cache import ReasoningCache
from ..types import Message, ToolSchema
from .callbacks import AgentCallbacks
from .model_client import ModelClient

BYTES_PER_TOKEN = 4  # on the high side, for a guess at whether a request still fits the budget
Entry = dict[str, Any]  # a message, or an entry whose role is `system`, `action` or `note`


class LimitsExceeded(Exception):
    """The job has used its steps or its tokens."""


@dataclass
class Trajectory:
    """What a job used, and what was said."""

    steps: int = 0
    tokens: int = 0
    dollars: float = 0
    seconds: float = 0
    transcript: list[Entry] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.transcript.append({"role": "note", "content": text})

    def absorb(self, other: "Trajectory") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


class Conversation:
    """Calls the model within a job's limits, and keeps its trajectory."""

    def __init__(self, client: ModelClient, limits: Limits, callbacks: AgentCallbacks) -> None:
        self.client, self.limits, self.callbacks = client, limits, callbacks
        self.trajectory = Trajectory()
        self.reply_tokens = min(limits.max_reply_tokens, client.model.window // 8)
        self._reasoning_cache = ReasoningCache()
        self._system: str | None = None
        self.stops: list[str] = []  # why each reply ended

    @property
    def window(self) -> int:
        """The tokens that a request may take up and still leave room for the reply."""
        return self.client.model.window - self.reply_tokens

    def ask(
        self,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSchema] = (),
        temperature: float = 0,
    ) -> Message:
        trajectory = self.trajectory
        guess = min(self.client.model.window, len(json.dumps([system, messages, tools])) // BYTES_PER_TOKEN)
        room = self.limits.max_tokens - trajectory.tokens - guess
        if trajectory.steps >= self.limits.max_steps:
            raise LimitsExceeded(f"used all {self.limits.max_steps} steps")
        if room <= 0:
            raise LimitsExceeded(f"used all {self.limits.max_tokens} tokens")
        trajectory.steps += 1
        self._record(system, messages)
        self.callbacks.on_status(f"step {trajectory.steps}: asking the model")
        raw = self._reasoning_cache.raw_for(system, messages, tools)
        request = Request(system, messages, tools, min(self.reply_tokens, max(room, 16)), temperature, raw)
        reply, dollars, seconds = self.client.ask(request, self.callbacks)
        self._reasoning_cache.remember(request, reply)
        trajectory.absorb(Trajectory(tokens=reply.usage.total, dollars=dollars, seconds=seconds))
        trajectory.transcript.append({**reply.message, "tokens": [reply.usage.input, reply.usage.output]})
        self.stops.append(reply.stop)
        if reply.stop != "done":
            trajectory.note(
                "The reply was cut off at its length limit." if reply.stop == "length" else "Refused."
            )
        return reply.message

    def _record(self, system: str, messages: Sequence[Message]) -> None:
        """Add to the transcript what is new since the model's last reply."""
        if system != self._system:
            self._system = system
            self.trajectory.transcript.append({"role": "system", "content": system})
        spoke = max((i for i, message in enumerate(messages) if message["role"] == "assistant"), default=-1)
        self.trajectory.transcript += [dict(message) for message in messages[spoke + 1 :]]
