"""Calling a model: retries, billing and the dollar limit."""

import itertools
import json
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from ..models import errors
from ..models.base import PLAIN_REPLY_TOKENS, Model, Reply, Request, Usage
from ..models.errors import BadRequestError, ContextWindowExceeded, FatalModelError, RetryableError
from ..models.prices import Price
from ..types import ToolSchema
from .callbacks import AgentCallbacks

LONGEST_WAIT = 60
SHORTEST_REPLY_TOKENS = 1024  # near the cost cap, a call may be made with as little room as this
FRAMING_TOKENS = 1000  # what a provider may add to a request
# An error that has come this often in a row, and for this long, is not expected to pass by itself.
LASTING_ATTEMPTS = 4
LASTING_SECONDS = 20
MAX_LIKE_PROBE = 3  # no more than the loop's MAX_UNUSABLE, so that no trial is scored first
_PROBE_TOOL: ToolSchema = {
    "name": "read",
    "description": "Read a file.",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}
# A tiny request with all the parts of a real one.
PROBE = Request("This is a connection test.", [{"role": "user", "content": "Say OK."}], [_PROBE_TOOL], 16)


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
        self.room_for_a_call = 0.0  # the dollars without which one of the calls so far could not be made
        self._held: list[float] = []
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, ceiling: float, least: float) -> Iterator[Callable[[float], None]]:
        """Reserve dollars for a call, waiting for room, and yield a function that takes its real cost.

        `least` is the ceiling that the same call would have with the shortest reply.
        """
        with self._changed:
            while ceiling and self.spent + sum(self._held) + ceiling > self.cap:
                if not self._held:
                    raise CostLimitExceeded
                self._changed.wait()
            self.room_for_a_call = max(self.room_for_a_call, least)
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
    """No reply could be had, through no fault of the agent's. Its work is not scored."""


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
    _least_room: int = field(default=SHORTEST_REPLY_TOKENS, init=False)  # raised by each longer reply
    _answered: set[tuple[bool, bool]] = field(default_factory=set, init=False)  # kinds of request
    _has_worked: bool = field(default=False, init=False)
    _probe_problem: str | None = field(default=None, init=False)  # why the tiny request's reply was unusable
    _like_probe: int = field(default=0, init=False)  # replies in a row with that same problem

    def ask(self, request: Request, callbacks: AgentCallbacks) -> Completion:
        """Return the model's reply. `BadRequestError` is raised only for what the agent has caused."""
        kind = bool(request.tools), any(message["role"] != "user" for message in request.messages)
        try:
            completion = self._with_room(request, callbacks)
        except BadRequestError as error:
            if _is_malformed(request):
                raise
            self.probe(callbacks)
            if kind in self._answered:
                raise
            raise RetriesExhausted(str(error)) from None  # the server may refuse all of this kind
        self._answered.add(kind)
        problem = completion.reply.message.get("problem")
        self._like_probe = self._like_probe + 1 if problem and problem == self._probe_problem else 0
        if self._like_probe >= MAX_LIKE_PROBE:
            raise RetriesExhausted(f'even a tiny request ends in "{problem}"')
        return completion

    def probe(self, callbacks: AgentCallbacks, patience: float | None = None) -> None:
        """Make one tiny request. It is billed, and a refusal is fatal, since no agent has caused it."""
        try:
            reply = self._retry(PROBE, callbacks, patience).reply
        except (BadRequestError, ContextWindowExceeded) as error:
            raise FatalModelError(
                f"{self.model.name} refuses even a tiny request ({error}). "
                "Check the account and the server, and --model and --effort."
            ) from None
        self._probe_problem = reply.message.get("problem") if reply.stop == "unusable" else None

    def _with_room(self, request: Request, callbacks: AgentCallbacks) -> Completion:
        """Ask, with less room for the reply if the provider or the cost cap requires that."""
        request = replace(request, max_tokens=min(request.max_tokens, self._output_limit))
        try:
            return self._retry(request, callbacks)
        except CostLimitExceeded:
            shorter = max(request.max_tokens // 2, self._least_room)
            if shorter >= request.max_tokens:
                raise
            completion = self._with_room(replace(request, max_tokens=shorter), callbacks)
            if completion.reply.stop == "length":
                raise  # the cap cut it off, and not the agent
            return completion
        except BadRequestError as error:
            shorter = max(request.max_tokens // 2, PLAIN_REPLY_TOKENS)
            if shorter >= request.max_tokens or "tokens" not in str(error).lower():
                raise
            self._output_limit = shorter
            return self._with_room(request, callbacks)

    def _retry(
        self, request: Request, callbacks: AgentCallbacks, patience: float | None = None
    ) -> Completion:
        patience = min(self.patience_seconds, self.patience_seconds if patience is None else patience)
        deadline = time.monotonic() + patience
        alike: list[float] = []  # when each of the latest errors of one class came
        last_class: type | None = None
        server_works = False
        for attempt in itertools.count():
            try:
                return self._attempt(request, callbacks)
            except RetryableError as fault:
                now = time.monotonic()
                alike = [*alike, now] if type(fault) is last_class else [now]
                last_class = type(fault)
                lasts = len(alike) >= LASTING_ATTEMPTS and now - alike[0] >= LASTING_SECONDS
                if lasts and isinstance(fault, errors.ModelCrashed):
                    message = f"{self.model.name} keeps failing ({fault}). {errors.TRY_SMALLER}"
                    raise FatalModelError(message) from None
                is_suspect = lasts and isinstance(fault, errors.ServerError)
                if now > deadline or (is_suspect and server_works):
                    raise RetriesExhausted(str(fault)) from None
                server_works = is_suspect and request is not PROBE and self._answers()
                if is_suspect and not self._has_worked:
                    message = f"{self.model.name} fails at every request ({fault}). Check its server."
                    raise FatalModelError(message) from None
                backoff = min(LONGEST_WAIT, self.backoff_seconds * 2 ** min(attempt, 20))
                wait = max(backoff * random.uniform(0.75, 1), min(fault.retry_after or 0, patience))
                callbacks.on_retry(str(fault), wait)
                self.stop.wait(wait)
        raise AssertionError("unreachable")

    def _answers(self) -> bool:
        try:
            self.probe(AgentCallbacks(), patience=0)
        except RetriesExhausted:
            return False
        return True

    def _attempt(self, request: Request, callbacks: AgentCallbacks) -> Completion:
        streamed: list[str] = []

        def on_text(piece: str) -> None:
            self._check_stop()
            streamed.append(piece)
            if request is not PROBE:
                callbacks.on_text(piece)

        self._check_stop()
        size = _size(request)  # no token is shorter than a byte
        ceiling = self._ceiling(size, request.max_tokens)
        least = self._ceiling(size, min(request.max_tokens, self._least_room))
        with self.limiter.reserve(ceiling, least) as settle:
            started = time.monotonic()
            try:
                self._check_stop()
                reply = self.model.complete(request, on_text)
            except _UNFINISHED as fault:
                # A refused request is free. One that broke off is billed, and reports no usage.
                billed = streamed or (isinstance(fault, RetryableError) and fault.billed)
                settle(self.dollars(Usage(size // 3, len("".join(streamed)) // 3)) if billed else 0)
                raise
            dollars = self.dollars(reply.usage)
            settle(dollars)
        self._least_room = max(self._least_room, reply.usage.output)
        self._has_worked = True
        return Completion(reply, dollars, time.monotonic() - started)

    def _ceiling(self, request_bytes: int, reply_tokens: int) -> float:
        return self.price.ceiling(request_bytes + FRAMING_TOKENS, reply_tokens) if self.price else 0

    def dollars(self, usage: Usage) -> float:
        return self.price.of(usage) if self.price else 0

    def _check_stop(self) -> None:
        if self.stop.is_set():
            raise Cancelled


def _is_malformed(request: Request) -> bool:
    """Return whether a request breaks a rule that providers have in common."""
    names = [tool["name"] for tool in request.tools]
    if len(set(names)) < len(names) or not all(
        re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in names
    ):
        return True
    unanswered: list[str] = []
    for message in request.messages:
        if message["role"] != "tool" and not unanswered:
            unanswered = [call["id"] for call in message.get("calls", ())]
        elif message.get("call_id") in unanswered:
            unanswered.remove(message["call_id"])
        else:
            return True
    return (
        request.messages[0]["role"] != "user"
        or request.messages[-1]["role"] == "assistant"
        or bool(unanswered)
    )


def _size(request: Request) -> int:
    raw = [turn.payload for turn in request.raw.values()]
    whole = [request.system, request.messages, request.tools, raw]
    return len(json.dumps(whole, ensure_ascii=False, default=repr).encode(errors="replace"))
