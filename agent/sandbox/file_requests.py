"""The host's side of `file_monitor`: what it is to watch, and answering its requests."""

import select
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..rpc import Channel


class FileRequest(NamedTuple):
    """A call that waits for the host's answer.

    `read` and `overwrite` concern a private file. `moved` says that the one at `source` gets another name.
    `copy` comes before a change to a file that undo has no copy of. `new` asks whether a file that has
    appeared since the turn began is public.
    """

    op: Literal["read", "overwrite", "moved", "copy", "new"]
    path: str
    source: str = ""


@dataclass(frozen=True)
class FileRules:
    """What the file monitor is to watch, and who answers its requests."""

    journal: Path
    private: list[str] | None  # real paths; None if the sandbox may read every file
    uncopied: list[str]
    decide: Callable[[FileRequest], bool]
    root: Path  # the workspace, or the readable repository around it


class MonitoredChannel(Channel):
    """A guest's channel that answers file requests while it waits. That time counts to no deadline."""

    def __init__(
        self, connection: socket.socket, supervisor: Channel, decide: Callable[[FileRequest], bool]
    ) -> None:
        super().__init__(connection)
        self.supervisor_pid = 0
        self.supervisor_said: dict[str, Any] = {}  # its latest message
        self._supervisor, self._decide = supervisor, decide
        self._deciding_seconds = 0.0

    def clock(self) -> float:
        return time.monotonic() - self._deciding_seconds

    def _read(self, deadline: float | None) -> bytes:
        self.supervisor_pid = self.supervisor_pid or self._supervisor.receive()["pid"]
        poller = select.poll()
        for connection in (self.connection, self._supervisor.connection):
            poller.register(connection, select.POLLIN)
        while "exceeded_limit" not in self.supervisor_said:
            wait = None if deadline is None else max(0, deadline - self.clock()) * 1000
            if self._supervisor.connection.fileno() not in dict(poller.poll(wait)):
                break
            self.supervisor_said = self._supervisor.receive()
            if "op" in self.supervisor_said:
                started = time.monotonic()
                self._supervisor.send({"allowed": self._decide(FileRequest(**self.supervisor_said))})
                self._deciding_seconds += time.monotonic() - started
        return super()._read(deadline)
