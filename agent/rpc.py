"""The only way in or out of a sandbox: lines of JSON over a socket, and the guest's client for them."""

import json
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .protocol import GuestOp, Mode
from .types import Job, Message, ToolSchema

MAX_BYTES = 16 * 2**20
GUEST_FD = 3  # the guest's end of the channel


class ProtocolError(Exception):
    """The other end sent something that is not a JSON object within the size limit."""


def masked(data: bytes, secrets: Sequence[str]) -> bytes:
    for secret in secrets:
        data = data.replace(secret.encode(errors="surrogateescape"), b"[hidden]")
    return data


class Channel:
    """One end of a socket that carries a JSON object a line."""

    def __init__(self, connection: socket.socket, trusted: bool = False) -> None:
        """Messages from a `trusted` peer may have any size, and file names in them that are not UTF-8."""
        self.connection, self._trusted = connection, trusted
        self.received = 0
        self.secrets: Sequence[str] = ()  # masked in what is received
        self._buffer = bytearray()

    def clock(self) -> float:
        """Return the time by which deadlines are measured."""
        return time.monotonic()

    def send(self, message: Mapping[str, Any], seconds: float | None = None) -> None:
        self.connection.settimeout(seconds)
        self.connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self, seconds: float | None = None) -> dict[str, Any]:
        """Return the next message. Raises EOFError once the other end has gone, or TimeoutError."""
        deadline = None if seconds is None else self.clock() + seconds
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            if searched > MAX_BYTES and not self._trusted:
                raise ProtocolError(f"a message of over {MAX_BYTES // 2**20} MB")
            self._buffer += self._read(deadline)
        line = self._buffer[:end]
        del self._buffer[: end + 1]
        self.received += end
        if self._trusted:
            return dict(json.loads(line))
        try:
            # A lone surrogate or a NaN is legal to Python's parser, but to no SDK or database after it.
            tidy = json.dumps(json.loads(line), ensure_ascii=False, allow_nan=False).encode(errors="replace")
            message = json.loads(
                masked(tidy, [json.dumps(s, ensure_ascii=False)[1:-1] for s in self.secrets])
            )
        except (ValueError, RecursionError):
            raise ProtocolError("a message that is not JSON") from None
        if not isinstance(message, dict):
            raise ProtocolError("a message that is not a JSON object")
        return message

    def _read(self, deadline: float | None) -> bytes:
        left = None if deadline is None else deadline - self.clock()
        if left is not None and left <= 0:
            raise TimeoutError
        self.connection.settimeout(left)
        try:
            chunk = self.connection.recv(2**16)
        except ConnectionResetError:
            chunk = b""
        if not chunk:
            raise EOFError
        return chunk


class ContextOverflow(Exception):
    """The request did not fit the model's window."""


class OutOfBudget(BaseException):
    """The job must end now. It is no `Exception`, so that a tool's error handling lets it through."""


@dataclass
class HostClient:
    """The guest's connection to the host during an episode."""

    channel: Channel
    mode: Mode
    job: Job
    # The present attempt's. In a turn, additions go with each request, so that an interrupt loses none.
    messages: list[Message] = field(default_factory=list)
    sent: int = 0  # how many of those the host has
    attempt: Callable[[Job], list[Message]] = field(init=False)  # runs the agent loop once
    before_request: list[Callable[[], None]] = field(default_factory=list)
    reads: set[str] = field(default_factory=set)  # the genome's own names that its code has read
    tool_depth: int = 0  # how many tool calls are under way
    canned: list[str] | None = None  # the only replies left, in a dry run or once the host says stop


_clients: list[HostClient] = []  # tools are plain functions, so they find the client here
_lock = threading.Lock()


def attach(channel: Channel, mode: Mode, job: Job) -> None:
    _clients[:] = [HostClient(channel, mode, job)]


def is_busy() -> bool:
    """Whether a request is waiting for its answer."""
    return _lock.locked()


def current() -> HostClient:
    return _clients[0]


def request(op: GuestOp, **fields: object) -> dict[str, Any]:
    """Send the host a request, and return its answer."""
    with _lock:
        client = current()
        for callback in client.before_request:
            callback()
        new_messages = client.messages[client.sent :] if client.mode == "interactive" else []
        client.sent = len(client.messages)
        client.channel.send({"op": op, "new_messages": new_messages, "reads": sorted(client.reads), **fields})
        answer = client.channel.receive()
    if "stop" in answer:
        client.canned = []  # the host would not wait for the best work to be restored after another call
        raise OutOfBudget
    return answer


def note(text: str) -> None:
    """Add a line to the transcript. The model does not see it."""
    request("note", text=str(text))


def note_from_hook(text: str) -> None:
    """Note what a hook did. What a tool does shows in its result instead."""
    if _clients and not current().tool_depth:
        note(text)


def complete(
    system: str, messages: list[Message], tools: list[ToolSchema], temperature: float = 0, max_tokens: int = 0
) -> Message:
    """Return the model's reply, through the host."""
    if (canned := current().canned) is not None:
        if not canned:
            raise OutOfBudget
        return {"role": "assistant", "content": canned.pop(0)}
    options = {"temperature": temperature, "max_tokens": max_tokens}
    answer = request("ask", system=system, messages=messages, tools=tools, **options)
    if "message" not in answer:
        raise ContextOverflow
    message: Message = answer["message"]
    return message
