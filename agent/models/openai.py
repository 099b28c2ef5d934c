"""OpenAI's Responses API. Chat Completions refuses tools together with reasoning on current models."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

import httpx2
import openai

from ..types import Message
from . import address, base, endpoint
from .base import Json, Model, ModelSpec, ProgressCallback, Reply, Request, Stop, Usage
from .errors import ErrorClassifier
from .prices import LEAST_OUTPUT_LIMIT, known_window

_DEFAULT_WINDOW = 128_000


def connect(provider: str, model_id: str, spec: ModelSpec, progress: ProgressCallback) -> Model:
    name = f"{provider}/{model_id}"
    key = endpoint.key_from("OPENAI_API_KEY", needed_by=name)
    url = address.checked(spec.base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1")
    azure = address.azure_headers(url, key)
    http_client = address.http_client(url, httpx2)
    client = openai.OpenAI(
        api_key=key, base_url=url, max_retries=0, default_headers=azure, http_client=http_client
    )
    server = endpoint.Endpoint(
        url,
        endpoint.Transport.of(openai, client, httpx2),
        ErrorClassifier(name, "OPENAI_API_KEY", key),
        spec.stall_seconds or endpoint.HOSTED_STALL_SECONDS,
    )
    if not azure:  # where the name is that of a deployment, and not of a model
        server.look_up(f"/models/{quote(model_id, safe=':')}")
    window = spec.window or known_window(name, url) or _DEFAULT_WINDOW
    if model_id.startswith(("gpt-3", "gpt-4")):  # these do not reason
        return OpenAI(name, window, model_id, server, {}, thinks=False)
    reasoning: Json = {"include": ["reasoning.encrypted_content"]}
    if spec.effort:
        reasoning["reasoning"] = {"effort": spec.effort}
    return OpenAI(name, window, model_id, server, reasoning, spec.thinks(by_default=True))


@dataclass
class OpenAI:
    """A model behind the Responses API."""

    name: str
    window: int
    model_id: str
    server: endpoint.Endpoint
    reasoning_options: Json
    thinks: bool
    native_tools: bool = True
    local: bool = False

    def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        items: list[Json] = []
        for position, message in enumerate(request.messages):
            # Even after a rewrite: the server itself sets aside reasoning that no longer applies.
            items += request.raw[position].payload if position in request.raw else _items(message)
        body: Json = {
            "model": self.model_id,
            "input": items,
            "max_output_tokens": max(request.max_tokens, LEAST_OUTPUT_LIMIT),
            "store": False,
            "stream": True,
            **self.reasoning_options,
        }
        if request.system:
            body["instructions"] = request.system
        if request.tools:
            # Strict mode would make every optional parameter required.
            body["tools"] = [{"type": "function", **tool, "strict": False} for tool in request.tools]
        return self.server.stream("/responses", body, partial(_read, request), on_text)


def _items(message: Message) -> list[Json]:
    text = message["content"]
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message.get("call_id", ""), "output": text}]
    calls: list[Json] = [
        {
            "type": "function_call",
            "call_id": call["id"],
            "name": call["name"],
            "arguments": json.dumps(base.arguments_of(call)),
        }
        for call in message.get("calls") or ()
    ]
    return calls if calls and not text else [{"role": message["role"], "content": text}, *calls]


def _read(request: Request, events: Iterator[Json]) -> endpoint.Reading:
    response = None
    items = []
    streamed = False
    for event in events:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                streamed = True
                yield event["delta"]
            case "response.output_item.done":
                items.append(event["item"])
            case "response.completed" | "response.incomplete":
                response = event["response"]
            case None if "output" in event:  # the server did not stream
                response = event
    if response is None:
        raise endpoint.ended_early()
    reply = _reply(request, response, response.get("output") or items)
    if not streamed:
        yield reply.message["content"]
    return reply


def _reply(request: Request, response: Json, items: list[Json]) -> Reply:
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    calls = [
        base.tool_call(item.get("call_id"), item["name"], item.get("arguments"))
        for item in items
        if item["type"] == "function_call"
    ]
    message = base.assistant("".join(part.get("text") or part.get("refusal") or "" for part in parts), calls)
    counts = response.get("usage") or {}
    cache = counts.get("input_tokens_details") or {}
    usage = Usage(
        counts.get("input_tokens") or 0,
        counts.get("output_tokens") or 0,
        cache.get("cached_tokens") or 0,
        cache.get("cache_write_tokens") or 0,
    )
    cut_short_by = (response.get("incomplete_details") or {}).get("reason")
    stop: Stop = "length" if cut_short_by else "done"
    if cut_short_by == "content_filter" or any(part.get("refusal") for part in parts):
        stop = "refusal"
    replayable = items and items[-1]["type"] != "reasoning"  # reasoning must be followed by what it led to
    thoughts = [item.get("content") or () for item in items if item["type"] == "reasoning"]
    thinking = "".join(part.get("text", "") for thought in thoughts for part in thought) if thoughts else None
    return Reply(
        message, base.filled_in(usage, request, message), stop, items if replayable else None, thinking
    )
