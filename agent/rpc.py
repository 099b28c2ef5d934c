"""The only way in or out of a sandbox: lines of JSON over a socket, and the guest's client for them."""

import json
import socket
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .protocol import GuestOp
from .types import Job, Message, ToolSchema

MAX_BYTES = 16 * 2**20
GUEST_FD = 3  # the guest's end of the channel


class ProtocolError(Exception):
    """The other end sent something that is not a JSON object within the size limit."""


class Channel:
    """One end of a socket that carries a JSON object a line."""

    def __init__(self, connection: socket.socket, trusted: bool = False) -> None:
        """Messages from a `trusted` peer may have any size, and file names in them that are not UTF-8."""
        self.connection, self._trusted = connection, trusted
        self.received = 0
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
            message = json.loads(tidy)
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


@dataclass
class HostClient:
    """The guest's connection to the host during an episode."""

    channel: Channel
    job: Job
    messages: list[Message]  # additions go with each request, so that an interrupt loses none of them
    sent: int  # how many of those the host has


_clients: list[HostClient] = []  # tools are plain functions, so they find the client here
_lock = threading.Lock()


def attach(channel: Channel, job: Job, messages: list[Message]) -> None:
    _clients[:] = [HostClient(channel, job, messages, len(messages))]


def current() -> HostClient:
    return _clients[0]


def request(op: GuestOp, **fields: object) -> dict[str, Any]:
    """Send the host a request, and return its answer."""
    with _lock:
        client = current()
        new_messages = client.messages[client.sent :]
        client.sent = len(client.messages)
        client.channel.send({"op": op, "new_messages": new_messages, **fields})
        return client.channel.receive()


def complete(
    system: str, messages: list[Message], tools: list[ToolSchema], temperature: float = 0
) -> Message:
    """Return the model's reply, through the host."""
    answer = request("ask", system=system, messages=messages, tools=tools, temperature=temperature)
    if "message" not in answer:
        raise ContextOverflow
    message: Message = answer["message"]
    return message
