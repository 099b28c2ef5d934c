"""The interface that every model back end has, and helpers to build and measure its messages."""

import json
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

from ..types import Message, ToolCall, ToolSchema

Json = dict[str, Any]
ProgressCallback = Callable[[str, int, int], None]  # label, done, total (0 if unknown)
# `unusable` is a reply that the server could not parse, or that never left its thinking.
Stop = Literal["done", "length", "refusal", "unusable"]

LOCAL_STALL_SECONDS = 1800.0  # a CPU can take many minutes to read a long prompt
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}  # asks Anthropic's models to cache up to here
BLANK = "(empty)"  # for providers that reject a turn with no text
PLAIN_REPLY_TOKENS = 8192  # the default limit on a reply, for a model that does not think
_CHARS_PER_TOKEN = 4


@dataclass(frozen=True)
class ModelSpec:
    """How to reach a model. It holds no key, so it can be stored and sent to other machines."""

    name: str
    base_url: str | None = None
    window: int | None = None
    price: tuple[float, float] | None = None  # dollars per million input and output tokens
    stall_seconds: float | None = None  # silence after which a request is given up and retried
    effort: str | None = None  # None leaves it to the provider

    def thinks(self, by_default: bool = False) -> bool:
        """Return whether the model is asked to think."""
        return by_default if self.effort is None else self.effort != "none"


@dataclass(frozen=True)
class Usage:
    """The tokens that one call used."""

    input: int = 0  # cached tokens included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output


@dataclass(frozen=True)
class ProviderPayload:
    """An earlier assistant turn as the provider sent it."""

    payload: Any
    intact: bool  # False once anything before it has been rewritten
    tokens: int = 0  # of the thinking in it


@dataclass(frozen=True)
class Request:
    """What one call sends."""

    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSchema]
    max_tokens: int
    temperature: float = 0.0  # only local models are sent it
    raw: Mapping[int, ProviderPayload] = field(default_factory=dict)  # by position in `messages`


@dataclass(frozen=True)
class Reply:
    """What one call returns."""

    message: Message
    usage: Usage
    stop: Stop = "done"
    raw: Any = None  # the turn in the provider's own form, to be sent back with later requests
    thinking: str | None = None  # None if there was none, and empty if the provider hides it
    loosely_parsed: bool = False  # whether the server may have left a tool call in the text


class Model(Protocol):
    """A model that can be called."""

    name: str  # canonical, as in `anthropic/NAME`
    window: int
    native_tools: bool
    thinks: bool  # as far as is known; its replies then need more room
    local: bool  # runs on the user's own hardware: free, and best given one request at a time

    def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        """Make one attempt, from any thread. An exception raised by `on_text` abandons it."""


def assistant(content: str, calls: list[ToolCall]) -> Message:
    message: Message = {"role": "assistant", "content": content}
    if calls:
        message["calls"] = calls
    return message


def tool_call(call_id: str | None, name: str, arguments: object) -> ToolCall:
    """Return a call made from what a model sent, which may lack an id and may not be JSON."""
    return {"id": call_id or f"call_{secrets.token_hex(6)}", "name": name, "arguments": _parsed(arguments)}


def _parsed(arguments: object) -> Json | str:
    if isinstance(arguments, dict):
        return arguments
    if not arguments:
        return {}
    if not isinstance(arguments, str):
        return json.dumps(arguments)
    parsed = json_object(arguments)
    return arguments if parsed is None else parsed


def json_object(text: str | bytes) -> Json | None:
    try:
        # Models often put real line breaks inside strings.
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def arguments_of(call: ToolCall) -> Json:
    """Return the arguments as an object, since servers reject a history that holds broken JSON."""
    arguments = call["arguments"]
    return arguments if isinstance(arguments, dict) else {"invalid_json": arguments}


def or_blank(text: str) -> str:
    return text if text.strip() else BLANK


def nearest_effort(effort: str) -> str:
    """Return the nearest of low, medium and high, for providers that have only those."""
    return {"minimal": "low", "xhigh": "high", "max": "high"}.get(effort, effort)


def estimate_input(request: Request) -> int:
    """Return roughly how many tokens the request takes up."""
    tools = len(json.dumps(request.tools)) if request.tools else 0
    return (len(request.system) + tools + _length(request.messages)) // _CHARS_PER_TOKEN + 1


def filled_in(usage: Usage, request: Request, reply: Message, reasoning: str = "") -> Usage:
    """Return the reported usage, with an estimate for each count that the server left out."""
    return replace(
        usage,
        input=usage.input or estimate_input(request),
        output=usage.output or (_length([reply]) + len(reasoning)) // _CHARS_PER_TOKEN + 1,
    )


def unparsed_reply(request: Request, written: str, reason: str) -> Reply:
    """Return a reply that tells the model why the server could not parse its tool call."""
    message = assistant("", [])
    message["problem"] = f"Your last tool call could not be parsed, and was not run: {reason}. Send it again."
    return Reply(message, filled_in(Usage(), request, message, written or reason), "unusable")


def estimate_thinking(reply: Reply) -> int:
    """Return roughly how many tokens the reply's thinking takes up when it is sent back."""
    if reply.thinking is None:
        return 0
    unseen = reply.usage.output - _length([reply.message]) // _CHARS_PER_TOKEN
    return max(unseen, len(reply.thinking) // _CHARS_PER_TOKEN)


def _length(messages: Iterable[Message]) -> int:
    return sum(len(m["content"]) + (len(json.dumps(m["calls"])) if m.get("calls") else 0) for m in messages)
