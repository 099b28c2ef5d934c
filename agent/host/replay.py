"""Replay: a request that a stream has already answered gets the recorded reply, and no model call."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from hashlib import sha256

from ..models.base import Reply, Request, Usage
from ..models.errors import BadRequestError, ContextWindowExceeded
from .model_client import Completion

# What the agent's own request causes is as much an answer as a reply is.
_REFUSALS = {kind.__name__: kind for kind in (ContextWindowExceeded, BadRequestError)}


@dataclass
class Stream:
    """The model's answers for one repeat of one task, as JSON by the request's key. Agents share it."""

    answers: dict[str, str] = field(default_factory=dict)
    added: dict[str, str] = field(default_factory=dict)  # those of them that are not yet stored


class Replay:
    """One trial's use of a stream. Its nth identical request is an entry of its own, so a fresh draw."""

    def __init__(self, stream: Stream, model: object) -> None:
        """`model` is all that identifies the model and its effort, as JSON data."""
        self._stream, self._model = stream, model
        self._asked: Counter[str] = Counter()
        self._recalled: tuple[Request, Usage] | None = None  # the last call, if it was replayed

    def key(self, request: Request) -> str:
        """Count a request, and return the key of its answer."""
        text = json.dumps([self._model, vars(request)], default=vars)
        digest = sha256(text.encode()).hexdigest()[:32]
        self._asked[digest] += 1
        return f"{digest}-{self._asked[digest]}"

    def has(self, key: str) -> bool:
        return key in self._stream.answers

    def recall(self, key: str, request: Request) -> Completion:
        """Return the recorded reply, which costs nothing now, or raise the recorded refusal."""
        answer = json.loads(self._stream.answers[key])
        if "refusal" in answer:
            raise _REFUSALS[answer["refusal"]](answer["reason"])
        usage = Usage(**answer["reply"]["usage"])
        self._recalled = request, usage
        return Completion(Reply(**answer["reply"] | {"usage": usage}), 0, answer["seconds"])

    def record(self, key: str, request: Request, call: Callable[[], Completion]) -> Completion:
        """Call the model, and add its answer to the stream. The dollars are those that were paid."""
        try:
            completion = call()
        except (ContextWindowExceeded, BadRequestError) as refusal:
            name = next(name for name, kind in _REFUSALS.items() if isinstance(refusal, kind))
            self._add(key, refusal=name, reason=str(refusal))
            raise
        reply = replace(completion.reply, usage=self._as_if_cached(request, completion.reply.usage))
        self._recalled = None
        self._add(key, reply=reply, seconds=completion.seconds)
        return completion._replace(reply=reply)

    def _as_if_cached(self, request: Request, usage: Usage) -> Usage:
        """Return a call's usage, had the replayed call before it been sent and so cached by the provider.

        Otherwise an agent that leaves its stream late would measure as dearer than it is.
        """
        if not self._recalled:
            return usage
        earlier, used = self._recalled
        start = request.system, request.tools, request.messages[: len(earlier.messages)]
        continues = start == (earlier.system, earlier.tools, earlier.messages)
        missed = min(used.input, usage.input) - usage.cache_read
        if not (continues and missed > 0 and used.cache_read + used.cache_write):
            return usage
        written = max(0, usage.cache_write - missed)
        return replace(usage, cache_read=usage.cache_read + missed, cache_write=written)

    def _add(self, key: str, **answer: object) -> None:
        self._stream.answers[key] = self._stream.added[key] = json.dumps(answer, default=vars)
