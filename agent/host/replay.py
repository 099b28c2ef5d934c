"""Replay: a request that a stream has already answered gets the recorded reply, and no model call."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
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

    def key(self, request: Request) -> str:
        """Count a request, and return the key of its answer."""
        text = json.dumps([self._model, vars(request)], default=vars)
        digest = sha256(text.encode()).hexdigest()[:32]
        self._asked[digest] += 1
        return f"{digest}-{self._asked[digest]}"

    def has(self, key: str) -> bool:
        return key in self._stream.answers

    def recall(self, key: str) -> tuple[Reply, float]:
        """Return the recorded reply and the seconds that it took, or raise the recorded refusal."""
        answer = json.loads(self._stream.answers[key])
        if "refusal" in answer:
            raise _REFUSALS[answer["refusal"]](answer["reason"])
        reply = answer["reply"]
        return Reply(**reply | {"usage": Usage(**reply["usage"])}), answer["seconds"]

    def record(self, key: str, call: Callable[[], Completion]) -> Completion:
        """Call the model, and add its answer to the stream."""
        try:
            completion = call()
        except (ContextWindowExceeded, BadRequestError) as refusal:
            name = next(name for name, kind in _REFUSALS.items() if isinstance(refusal, kind))
            self._add(key, refusal=name, reason=str(refusal))
            raise
        self._add(key, reply=completion.reply, seconds=completion.seconds)
        return completion

    def _add(self, key: str, **answer: object) -> None:
        self._stream.answers[key] = self._stream.added[key] = json.dumps(answer, default=vars)
