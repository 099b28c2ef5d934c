"""Calling a model: retries, billing and the dollar limit."""

import itertools
import json
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from ..models.base import PLAIN_REPLY_TOKENS, Model, Reply, Request, Usage
from ..models.errors import BadRequestError, ContextWindowExceeded, FatalModelError, RetryableError
from ..models.prices import Price
from .callbacks import AgentCallbacks

LONGEST_WAIT = 60
FRAMING_TOKENS = 1000  # what a provider may add to a request


class CostLimitExceeded(Exception):
    """The next call could take spending past the cap."""


class CallLog(Protocol):
    """Where a cost limiter records its calls, so that a crash loses none."""

    def open_call(self, ceiling: float) -> int: ...

    def close_call(self, call: int, dollars: float) -> None: ...


class CostLimiter:
    """Keeps spending under a cap, however many calls are in flight."""

    def __init__(self, cap: float, spent: float = 0, call_log: CallLog | None = None) -> None:
        self.cap, self.spent, self._call_log = cap, spent, call_log
        self.largest_reservation = 0.0
        self._held: list[float] = []
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, ceiling: float) -> Iterator[Callable[[float], None]]:
        """Reserve dollars for a call, waiting for room, and yield a function that takes its real cost."""
        with self._changed:
            while ceiling and self.spent + sum(self._held) + ceiling > self.cap:
                if not self._held:
                    raise CostLimitExceeded
                self._changed.wait()
            self.largest_reservation = max(self.largest_reservation, ceiling)
            call = self._call_log.open_call(ceiling) if self._call_log and ceiling else None
            self._held.append(ceiling)
        bills = [ceiling]  # a call that is cut off may have been billed in full
        try:
            yield bills.append
        finally:
            with self._changed:
                self._held.remove(ceiling)
                self.spent += bills[-1]
                self._changed.notify_all()
            if self._call_log and call is not None and len(bills) > 1:
                self._call_log.close_call(call, bills[-1])


class Cancelled(Exception):
    """The whole job has been cancelled."""


class RetriesExhausted(Exception):
    """The model stayed out of reach for longer than the patience allows."""


_UNFINISHED = (RetryableError, FatalModelError, ContextWindowExceeded, BadRequestError, Cancelled)


class Completion(NamedTuple):
    reply: Reply
    dollars: float
    seconds: float  # of the attempt that worked


@dataclass
class ModelClient:
    """A model, with retries and billing."""

    model: Model
    price: Price | None
    limiter: CostLimiter
    backoff_seconds: float
    patience_seconds: float
    stop: threading.Event = field(default_factory=threading.Event)
    _output_limit: int = field(default=10**9, init=False)  # lowered when the provider refuses a long reply

    def ask(self, request: Request, callbacks: AgentCallbacks) -> Completion:
        """Return the model's reply, with less room for it if the provider or the cost cap requires that."""
        request = replace(request, max_tokens=min(request.max_tokens, self._output_limit))
        shorter = max(request.max_tokens // 2, PLAIN_REPLY_TOKENS)
        try:
            return self._retry(request, callbacks)
        except CostLimitExceeded:
            if shorter >= request.max_tokens:
                raise
            completion = self.ask(replace(request, max_tokens=shorter), callbacks)
            if completion.reply.stop == "length":
                raise  # the cap cut it off, and not the agent
            return completion
        except BadRequestError as error:
            if shorter >= request.max_tokens or "tokens" not in str(error).lower():
                raise
            self._output_limit = shorter
            return self.ask(request, callbacks)

    def _retry(self, request: Request, callbacks: AgentCallbacks) -> Completion:
        deadline = time.monotonic() + self.patience_seconds
        for attempt in itertools.count():
            try:
                return self._attempt(request, callbacks)
            except RetryableError as fault:
                backoff = min(LONGEST_WAIT, self.backoff_seconds * 2 ** min(attempt, 20))
                wait = max(
                    backoff * random.uniform(0.75, 1), min(fault.retry_after or 0, self.patience_seconds)
                )
                if time.monotonic() > deadline:
                    raise RetriesExhausted(str(fault)) from None
                callbacks.on_retry(str(fault), wait)
                self.stop.wait(wait)
        raise AssertionError("unreachable")

    def _attempt(self, request: Request, callbacks: AgentCallbacks) -> Completion:
        streamed: list[str] = []

        def on_text(piece: str) -> None:
            self._check_stop()
            streamed.append(piece)
            callbacks.on_text(piece)

        self._check_stop()
        size = _size(request)  # no token is shorter than a byte
        ceiling = self.price.ceiling(size + FRAMING_TOKENS, request.max_tokens) if self.price else 0
        with self.limiter.reserve(ceiling) as settle:
            started = time.monotonic()
            try:
                self._check_stop()
                reply = self.model.complete(request, on_text)
            except _UNFINISHED as fault:
                # A refused request is free. One that broke off is billed, and reports no usage.
                billed = streamed or (isinstance(fault, RetryableError) and fault.billed)
                settle(self._dollars(Usage(size // 3, len("".join(streamed)) // 3)) if billed else 0)
                raise
            dollars = self._dollars(reply.usage)
            settle(dollars)
        return Completion(reply, dollars, time.monotonic() - started)

    def _dollars(self, usage: Usage) -> float:
        return self.price.of(usage) if self.price else 0

    def _check_stop(self) -> None:
        if self.stop.is_set():
            raise Cancelled


def _size(request: Request) -> int:
    raw = [turn.payload for turn in request.raw.values()]
    whole = [request.system, request.messages, request.tools, raw]
    return len(json.dumps(whole, ensure_ascii=False, default=repr).encode(errors="replace"))
