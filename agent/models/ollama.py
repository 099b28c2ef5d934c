"""Ollama's own chat API, the only one of its APIs that can set the window."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import httpx
import ollama

from ..types import ToolCall
from . import address, base, endpoint
from .base import Json, Model, ModelSpec, ProgressCallback, Reply, Request, Usage
from .errors import ContextWindowExceeded, ErrorClassifier, FatalModelError, ServerError, UnparsableCall
from .repetition import REPEATING
from .thinking import continues_thought

_DEFAULT_WINDOW = 16_384  # Ollama allocates the whole window up front
_THINKING_WINDOW = 32_768  # whatever the effort, since a change of window reloads the model
# Each family of models has a parser of its own, whose errors are passed on as they are.
_PARSER_ERROR = re.compile(
    r"pars(e|ing)|\b(tool|function|argument|XML|JSON|ATEM)\b|invalid (format|character)|expected (element|')"
    r"|unterminated|arg_key|^(unexpected )?EOF$"
)
_REPETITION = re.compile(r"(.{1,24}?)\1{20,}\Z", re.DOTALL)


class _ErrorClassifier(ErrorClassifier):
    def classify(self, status: int, body: str, headers: Any) -> Exception:
        error = super().classify(status, body, headers)
        said = self.quote(body)
        return UnparsableCall(said) if type(error) is ServerError and _PARSER_ERROR.search(said) else error


def connect(provider: str, model_id: str, spec: ModelSpec, progress: ProgressCallback) -> Model:
    name = f"{provider}/{model_id}"
    key = endpoint.key_from("OLLAMA_API_KEY")
    url = address.checked(_sdk_address(spec.base_url))
    server = endpoint.Endpoint(
        url,
        endpoint.Transport.plain(httpx, url, key),  # `Client.chat` cannot turn truncation off
        _ErrorClassifier(name, "OLLAMA_API_KEY", key, if_unknown=f"Run `ollama pull {model_id}`."),
        spec.stall_seconds or base.LOCAL_STALL_SECONDS,
        if_unreachable="Start it with `ollama serve`, or give its address with --base-url.",
    )
    return _open(server, model_id, spec)


def _sdk_address(base_url: str | None) -> str:
    """Return the server's address as the SDK resolves it, which it shows only in a request. None is sent."""
    urls = []

    def record(request: httpx.Request) -> httpx.Response:
        urls.append(str(request.url))
        return httpx.Response(200, json={"models": []})

    host = (base_url or "").rstrip("/").removesuffix("/v1")
    try:
        ollama.Client(host, transport=httpx.MockTransport(record)).list()
    except (ValueError, httpx.InvalidURL):
        raise FatalModelError("Ollama's address is not valid. Check --base-url and OLLAMA_HOST.") from None
    return urls[0].removesuffix("/api/tags")


def take_over(server: endpoint.Endpoint, model_id: str, spec: ModelSpec) -> Model:
    """Use this API for a model that was named with another provider, keeping its name, key and price."""
    classifier = _ErrorClassifier(**vars(server.classifier))
    server = replace(
        server, classifier=classifier, stall_seconds=spec.stall_seconds or base.LOCAL_STALL_SECONDS
    )
    return replace(_open(server, model_id, spec), local=False)


def _open(server: endpoint.Endpoint, model_id: str, spec: ModelSpec) -> "Ollama":
    name = server.classifier.model
    facts = server.look_up("/api/show", {"model": model_id})
    abilities = facts.get("capabilities")
    if not isinstance(abilities, list):
        abilities = ["tools"]  # until the server refuses them
    if "embedding" in abilities and "completion" not in abilities:
        raise FatalModelError(f"{name} makes embeddings and cannot chat. Choose another --model.")
    can_think = "thinking" in abilities
    thinks = can_think and spec.thinks(by_default=True)
    think: str | bool | None = None  # the server refuses `true` for a model that cannot think
    if spec.effort == "none":
        think = False
    elif spec.effort and can_think:
        think = base.nearest_effort(spec.effort)
    window = _window(spec.window or (_THINKING_WINDOW if can_think else _DEFAULT_WINDOW), facts)
    return Ollama(name, window, model_id, server, "tools" in abilities, think, thinks)


def _window(wanted: int, facts: Json) -> int:
    info = facts.get("model_info")
    if not isinstance(info, dict):
        return wanted
    # The server silently lowers `num_ctx` to what the model was trained for.
    sizes = (
        endpoint.positive(size) for key, size in info.items() if key.partition(".")[2] == "context_length"
    )
    return min([wanted, *filter(None, sizes)])


@dataclass
class Ollama:
    """A model on an Ollama server."""

    name: str
    window: int
    model_id: str
    server: endpoint.Endpoint
    native_tools: bool
    think: str | bool | None
    thinks: bool
    local: bool = True

    def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        # Older servers ignore `truncate` and drop the oldest messages, so the size is checked here too.
        self._check_fit(base.estimate_input(request))
        body: Json = {
            "model": self.model_id,
            "messages": _messages(request),
            "stream": True,
            "truncate": False,
            "shift": False,
            "options": {
                "num_ctx": self.window,
                "num_predict": request.max_tokens,
                "temperature": request.temperature,
            },
        }
        if self.think is not None:
            body["think"] = self.think
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        reply = self.server.stream("/api/chat", body, partial(_read, request), on_text)
        self._check_fit(reply.usage.input)
        return reply

    def _check_fit(self, tokens: int) -> None:
        if tokens >= self.window:
            raise ContextWindowExceeded(f"about {tokens} tokens do not fit a window of {self.window}")


def _messages(request: Request) -> list[Json]:
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    names: dict[str, str] = {}
    for position, message in enumerate(request.messages):
        turn: Json = {"role": message["role"], "content": message["content"]}
        if calls := message.get("calls"):
            names.update((call["id"], call["name"]) for call in calls)
            turn["tool_calls"] = [
                {"id": call["id"], "function": {"name": call["name"], "arguments": base.arguments_of(call)}}
                for call in calls
            ]
        if call_id := message.get("call_id"):
            turn |= {"tool_call_id": call_id, "tool_name": names.get(call_id, "")}
        messages.append(turn | request.raw[position].payload if position in request.raw else turn)
    return messages


def _read(request: Request, events: Iterator[Json]) -> endpoint.Reading:
    text = thinking = ""
    calls: list[ToolCall] = []
    last: Json = {}
    try:
        for last in events:
            delta = last.get("message") or {}
            piece = delta.get("content") or ""
            if calls and piece and continues_thought(text, piece):
                calls.clear()  # the server parsed them out of a thought
            for call in delta.get("tool_calls") or ():
                calls.append(
                    base.tool_call(
                        call.get("id"), call["function"]["name"], call["function"].get("arguments")
                    )
                )
            thinking += delta.get("thinking") or ""
            text += piece
            yield piece
    except UnparsableCall as error:
        return base.unparsed_reply(request, thinking + text, str(error))
    except ServerError as error:
        if "token repeat limit" not in str(error):
            raise
    else:
        # Older servers stop a model that repeats itself by ending the stream, with no error.
        if not last.get("done") and not _REPETITION.search((thinking + text)[-1000:]):
            raise endpoint.ended_early()
    message = base.assistant(text, calls)
    if not last.get("done"):
        message["problem"] = REPEATING
    usage = Usage(last.get("prompt_eval_count") or 0, last.get("eval_count") or 0)
    return Reply(
        message,
        base.filled_in(usage, request, message, thinking),
        "done" if last.get("done") and last.get("done_reason") != "length" else "length",
        {"thinking": thinking} if thinking else None,
        thinking or None,
        loosely_parsed=True,
    )
