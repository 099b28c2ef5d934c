"""One job's model calls, which the host counts, limits and records."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...config import Limits
from ..models.base import PLAIN_REPLY_TOKENS, Reply, Request
from ..models.errors import ContextWindowExceeded
from ..models.reasoning_cache import ReasoningCache
from ..types import Message, ToolSchema
from .callbacks import AgentCallbacks
from .model_client import FRAMING_TOKENS, Completion, ModelClient
from .replay import Replay

BYTES_PER_TOKEN = 4  # on the high side, for a guess at whether a request still fits the budget
THINKING_REPLY_TOKENS = 32_000
SMALL_WINDOW = 8192  # a model with no more than this seldom says anything useful in a long reply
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
    # The parts of the above that were replayed, and so not paid for.
    replayed_steps: int = 0
    replayed_tokens: int = 0
    replayed_dollars: float = 0
    replayed_seconds: float = 0

    def note(self, text: str) -> None:
        self.transcript.append({"role": "note", "content": text})

    def absorb(self, other: "Trajectory") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


class Conversation:
    """Calls the model within a job's limits, and keeps its trajectory."""

    def __init__(
        self, client: ModelClient, limits: Limits, callbacks: AgentCallbacks, replay: Replay | None = None
    ) -> None:
        self.client, self.limits, self.callbacks = client, limits, callbacks
        self._replay = replay
        self.trajectory = Trajectory()
        self._reasoning_cache = ReasoningCache()
        self._system: str | None = None
        self.notes: list[str] = []  # paragraphs to add to every system prompt
        self.stops: list[str] = []  # why each reply ended

    @property
    def reply_tokens(self) -> int:
        """The most tokens that a reply may have, if its request leaves that much of the window."""
        model = self.client.model
        if self.limits.max_reply_tokens:
            return self.limits.max_reply_tokens
        if model.thinks:
            return THINKING_REPLY_TOKENS
        return PLAIN_REPLY_TOKENS if model.window > SMALL_WINDOW else model.window // 8

    @property
    def window(self) -> int:
        """The tokens that a request may take up and still leave room for the reply."""
        model = self.client.model
        return model.window - min(self.reply_tokens, model.window // (4 if model.thinks else 8))

    def ask(
        self,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSchema] = (),
        temperature: float = 0,
        max_tokens: int = 0,
    ) -> Message:
        trajectory = self.trajectory
        system = "\n\n".join([system, *self.notes])
        guess = min(self.client.model.window, len(json.dumps([system, messages, tools])) // BYTES_PER_TOKEN)
        room = self.limits.max_tokens - trajectory.tokens - guess
        if trajectory.steps >= self.limits.max_steps:
            raise LimitsExceeded(f"used all {self.limits.max_steps} steps")
        if room <= 0:
            raise LimitsExceeded(f"used all {self.limits.max_tokens} tokens")
        if max_tokens and not self.client.model.thinks:  # thinking would use it all
            room = min(room, max_tokens)
        trajectory.steps += 1
        self._record(system, messages)
        self.callbacks.on_status(f"step {trajectory.steps}: asking the model")
        request = Request(system, messages, tools, min(self.reply_tokens, max(room, 16)), temperature)
        reply = self._answer(request, guess)
        self._reasoning_cache.remember(request, reply)
        self.stops.append(reply.stop)
        if reply.stop == "length":
            trajectory.note("The reply was cut off at its length limit.")
        elif reply.stop == "refusal":
            trajectory.note("Refused.")
        return reply.message

    def _answer(self, request: Request, input_tokens: int) -> Reply:
        """Get a reply from the stream or from the model, and add it to the trajectory."""
        trajectory, replay = self.trajectory, self._replay
        # A replayed call makes room too, so that the same thinking is kept when the model is next called.
        call = partial(self._complete, request, self._fitted(request, input_tokens))
        # The usual room for a reply is no part of the key, since it grows once the model is seen to think.
        keyed = replace(request, max_tokens=0) if request.max_tokens == self.reply_tokens else request
        key = replay.key(keyed) if replay else ""
        mark = {}
        if replay and replay.has(key):
            trajectory.replayed_steps += 1
            reply, paid, seconds = replay.recall(key, request)
            trajectory.replayed_tokens += reply.usage.total
            trajectory.replayed_seconds += seconds
            mark["replayed"] = True
        else:
            reply, paid, seconds = replay.record(key, request, call) if replay else call()
        dollars = self.client.dollars(reply.usage)
        trajectory.replayed_dollars += dollars - paid
        entry = {**reply.message, "tokens": [reply.usage.input, reply.usage.output], **mark}
        trajectory.absorb(Trajectory(0, reply.usage.total, dollars, seconds, [entry]))
        return reply

    def _fitted(self, request: Request, input_tokens: int) -> Request:
        """Share what the messages leave of the window between earlier thinking and the reply."""
        window = self.client.model.window
        free = window - FRAMING_TOKENS - input_tokens * 4 // 3  # code is denser than the guess allows for
        sent = self._reasoning_cache.make_room(request, free - min(request.max_tokens, window // 2))
        free -= sum(turn.tokens for turn in sent.raw.values())
        return replace(sent, max_tokens=min(request.max_tokens, max(window - self.window, free)))

    def _complete(self, request: Request, sent: Request) -> Completion:
        try:
            return self.client.ask(sent, self.callbacks)
        except ContextWindowExceeded:
            # The sizes were guesses. The genome is told only if its own messages do not fit.
            least = min(request.max_tokens, self.client.model.window - self.window)
            smallest = replace(self._reasoning_cache.make_room(request, 0), max_tokens=least)
            if smallest == sent:
                raise
            return self.client.ask(smallest, self.callbacks)

    def _record(self, system: str, messages: Sequence[Message]) -> None:
        """Add to the transcript what is new since the model's last reply."""
        if system != self._system:
            self._system = system
            self.trajectory.transcript.append({"role": "system", "content": system})
        spoke = max((i for i, message in enumerate(messages) if message["role"] == "assistant"), default=-1)
        self.trajectory.transcript += [dict(message) for message in messages[spoke + 1 :]]
