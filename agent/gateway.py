"""Every model call goes through here: it is paid for, and faults that pass are waited out."""

import itertools
import json
import random
import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from .messages import ToolCall
from .models.base import Fatal, Malformed, Model, Overflow, Reply, Request, Transient, Usage
from .models.prices import Price
from .purse import Purse

LONGEST_WAIT = 60
FRAMING_TOKENS = 1000  # what a provider may add to a request


class Stopped(Exception):
    """The whole job has been called off."""


class Outage(Exception):
    """The model stayed out of reach for longer than the patience allows."""


class Watcher:
    """Hears what an agent is doing as it happens."""

    def status(self, doing: str) -> None: ...

    def waiting(self, reason: str, seconds: float) -> None: ...

    def text(self, piece: str) -> None: ...

    def acting(self, call: ToolCall) -> None: ...

    def acted(self, call: ToolCall, result: str) -> None: ...


class Answer(NamedTuple):
    reply: Reply
    dollars: float
    seconds: float  # of the attempt that worked


@dataclass(frozen=True)
class Gateway:
    model: Model
    price: Price | None
    purse: Purse
    backoff_seconds: float
    patience_seconds: float
    stop: threading.Event = field(default_factory=threading.Event)

    def ask(self, request: Request, watcher: Watcher) -> Answer:
        deadline = time.monotonic() + self.patience_seconds
        for attempt in itertools.count():
            try:
                return self._attempt(request, watcher)
            except Transient as fault:
                wait = min(LONGEST_WAIT, self.backoff_seconds * 2 ** min(attempt, 20)) * random.uniform(
                    0.75, 1
                )
                wait = max(wait, min(fault.retry_after or 0, self.patience_seconds))
                if time.monotonic() > deadline:
                    raise Outage(str(fault)) from None
                watcher.waiting(str(fault), wait)
                self.stop.wait(wait)
        raise AssertionError("unreachable")

    def _attempt(self, request: Request, watcher: Watcher) -> Answer:
        streamed: list[str] = []

        def hear(piece: str) -> None:
            self._check_stop()
            streamed.append(piece)
            watcher.text(piece)

        self._check_stop()
        size = _size(request)  # no token is shorter than a byte
        ceiling = self.price.ceiling(size + FRAMING_TOKENS, request.max_tokens) if self.price else 0
        with self.purse.hold(ceiling) as settle:
            started = time.monotonic()
            try:
                self._check_stop()
                reply = self.model.complete(request, hear)
            except (Transient, Fatal, Overflow, Malformed, Stopped) as fault:
                # A refused request is free. One that broke off is billed, and reports no usage.
                billed = streamed or (isinstance(fault, Transient) and fault.billed)
                settle(self._dollars(Usage(size // 3, len("".join(streamed)) // 3)) if billed else 0)
                raise
            settle(dollars := self._dollars(reply.usage))
        return Answer(reply, dollars, time.monotonic() - started)

    def _dollars(self, usage: Usage) -> float:
        return self.price.of(usage) if self.price else 0

    def _check_stop(self) -> None:
        if self.stop.is_set():
            raise Stopped


def _size(request: Request) -> int:
    raw = [turn.payload for turn in request.raw.values()]
    whole = [request.system, request.messages, request.tools, raw]
    return len(json.dumps(whole, ensure_ascii=False, default=repr).encode(errors="replace"))
