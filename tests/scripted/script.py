"""What a script is shown, and what it may answer."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cladewright.agent.models.base import Usage


@dataclass
class Seen:
    system: str
    messages: list
    tools: list
    body: dict
    headers: dict = field(default_factory=dict)
    target: str = ""  # the path and query

    @cached_property
    def text(self):
        parts = [self.system]
        for message in self.messages:
            parts += [message["content"], *(json.dumps(call) for call in message.get("calls", ()))]
        return "\n".join(parts)


@dataclass
class Say:
    text: str = ""
    calls: Sequence = ()  # (name, arguments); a string is sent as it is
    usage: Usage | tuple | None = None  # or (input, output); by default, four characters make a token
    delay: float = 0
    thinking: str = ""
    cut_short: bool = False  # by the limit on output


@dataclass
class Fault:
    kind: str  # reset, stall, mid_stream, cut_off, or one of a dialect's `errors`
    retry_after: float = 0


@dataclass
class Verbatim:
    """An exact response, for the quirks of one server."""

    body: str | dict | list  # a list is sent as server-sent events
    status: int = 200
    headers: dict = field(default_factory=dict)
