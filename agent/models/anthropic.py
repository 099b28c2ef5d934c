"""Anthropic's Messages API."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import getitem
from typing import Any
from urllib.parse import quote

import anthropic
import httpx2

from ..types import Message
from . import address, base, endpoint
from .base import Json, Model, ModelSpec, ProgressCallback, ProviderPayload, Reply, Request, Stop, Usage
from .errors import BadRequestError, ErrorClassifier
from .prices import known_window
from .text_protocol import as_text

_DEFAULT_WINDOW = 200_000
_CUT_SHORT = ("max_tokens", "model_context_window_exceeded", "pause_turn", "schema_enforcement_failed")
_LEAST_BUDGET = 1024
_BUDGETS = {"low": 2048, "medium": 8192, "high": 24_000}  # of thinking, for models that take no effort level
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


def connect(provider: str, model_id: str, spec: ModelSpec, progress: ProgressCallback) -> Model:
    name = f"{provider}/{model_id}"
    by_token = not endpoint.key_from("ANTHROPIC_API_KEY") and endpoint.key_from("ANTHROPIC_AUTH_TOKEN")
    variable = "ANTHROPIC_AUTH_TOKEN" if by_token else "ANTHROPIC_API_KEY"
    key = endpoint.key_from(variable, needed_by=name)
    url = address.checked(
        spec.base_url or os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
    )
    url = address.without_v1(url)
    client = anthropic.Anthropic(
        api_key=None if by_token else key,
        auth_token=key if by_token else None,
        base_url=url,
        max_retries=0,
        http_client=address.http_client(url, httpx2),
    )
    server = endpoint.Endpoint(
        url,
        endpoint.Transport.of(anthropic, client, httpx2),
        ErrorClassifier(name, variable, key),
        spec.stall_seconds or endpoint.HOSTED_STALL_SECONDS,
    )
    facts = server.look_up(f"/v1/models/{quote(model_id, safe='')}")
    window = spec.window or endpoint.positive(facts.get("max_input_tokens")) or known_window(name, url)
    output_limit = endpoint.positive(facts.get("max_tokens"))
    thinking = _thinking_options(spec.effort, facts.get("capabilities"))
    return Anthropic(name, window or _DEFAULT_WINDOW, model_id, server, output_limit, thinking, spec.thinks())


def _thinking_options(effort: str | None, capabilities: Any) -> list[Json]:
    """Return the ways to ask for this effort, best first. Which one works depends on the model."""

    def lacks(*path: str) -> bool:
        try:
            return not reduce(getitem, path, capabilities)["supported"]
        except (LookupError, TypeError):
            return False

    if effort is None:
        return [{}]
    options: list[Json] = [{"thinking": {"type": "disabled"}}, {"thinking": {"type": "between_tools"}}]
    if effort != "none":
        nearest = base.nearest_effort(effort)
        level = nearest if effort == "minimal" or lacks("effort", effort) else effort
        options = [
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}},
            {"thinking": {"type": "enabled", "budget_tokens": _BUDGETS[nearest]}},
        ]
    return [way for way in options if not lacks("thinking", "types", way["thinking"]["type"])] or options


@dataclass
class Anthropic:
    """A model behind the Messages API."""

    name: str
    window: int
    model_id: str
    server: endpoint.Endpoint
    output_limit: int | None
    thinking_options: list[Json]
    thinks: bool
    native_tools: bool = True
    local: bool = False

    def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        options = self.thinking_options
        try:
            body = self._body(request, options[0])
            return self.server.stream("/v1/messages", body, partial(_read, request), on_text)
        except BadRequestError as error:
            if request.raw and "thinking" in str(error):
                request = replace(request, raw={})  # a replayed block was refused: no fault of the genome's
            elif len(options) > 1 and re.search("thinking|effort", str(error)):
                self.thinking_options = options[1:]
            else:
                raise
        return self.complete(request, on_text)

    def _body(self, request: Request, thinking: Json) -> Json:
        if not request.tools and any(message.get("calls") for message in request.messages):
            request = as_text(request)  # tool blocks need their tools defined
        body: Json = {
            "model": self.model_id,
            "max_tokens": min(request.max_tokens, self.output_limit or request.max_tokens),
            "stream": True,
            "messages": _messages(request),
        }
        if budget := thinking.get("thinking", {}).get("budget_tokens"):
            budget = min(budget, body["max_tokens"] * 3 // 4)  # the answer needs room too
            if budget >= _LEAST_BUDGET:
                body["thinking"] = {"type": "enabled", "budget_tokens": budget}
        else:
            body |= thinking
        if request.system.strip():
            body["system"] = [{"type": "text", "text": request.system, **base.CACHE_MARK}]
        if request.tools:
            body["tools"] = [
                {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
                for tool in request.tools
            ]
        return body


def _messages(request: Request) -> list[Json]:
    messages: list[Json] = []
    for position, message in enumerate(request.messages):
        role = "assistant" if message["role"] == "assistant" else "user"
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += _blocks(message, request.raw.get(position))
    for turn in messages:
        turn["content"].sort(key=lambda block: block["type"] != "tool_result")  # results must come first
    if messages and messages[-1]["role"] == "user":
        messages[-1]["content"][-1] |= base.CACHE_MARK
    return messages


def _blocks(message: Message, raw: ProviderPayload | None) -> list[Json]:
    if raw and raw.intact:  # thinking is signed together with all that came before it
        return list(raw.payload)
    text = base.or_blank(message["content"])
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": _safe_id(message.get("call_id", "")), "content": text}]
    uses: list[Json] = [
        {
            "type": "tool_use",
            "id": _safe_id(call["id"]),
            "name": call["name"],
            "input": base.arguments_of(call),
        }
        for call in message.get("calls") or ()
    ]
    if uses and not message["content"].strip():
        return uses
    return [{"type": "text", "text": text}, *uses]


def _safe_id(call_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def _read(request: Request, events: Iterator[Json]) -> endpoint.Reading:
    blocks: dict[int, Json] = {}
    counts: Json = {}
    reason = None
    for event in events:
        match event.get("type"):
            case "content_block_delta":
                block, delta = blocks[event["index"]], event["delta"]
                for field in _DELTA_FIELDS:
                    if field in delta:
                        block[field] = (block.get(field) or "") + delta[field]
                yield delta.get("text", "")
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
                yield event["content_block"].get("text", "")
            case "message_start":
                counts = event["message"].get("usage") or {}
            case "message_delta":
                reason = event["delta"].get("stop_reason") or reason
                counts |= {kind: count for kind, count in (event.get("usage") or {}).items() if count}
            case "message":  # the server did not stream
                blocks, counts = dict(enumerate(event["content"])), event.get("usage") or {}
                reason = event.get("stop_reason") or "end_turn"
                yield "".join(block.get("text", "") for block in blocks.values())
    if reason is None:
        raise endpoint.ended_early()
    return _reply(request, list(blocks.values()), counts, reason)


def _reply(request: Request, blocks: list[Json], counts: Json, reason: str) -> Reply:
    calls = []
    for block in blocks:
        if block["type"] == "tool_use":
            arguments = block.pop("partial_json", None) or block.get("input")
            calls.append(base.tool_call(block["id"], block["name"], arguments))
            block["input"] = base.arguments_of(calls[-1])
    message = base.assistant("".join(block.get("text", "") for block in blocks), calls)
    read = counts.get("cache_read_input_tokens") or 0
    written = counts.get("cache_creation_input_tokens") or 0
    usage = Usage(
        (counts.get("input_tokens") or 0) + read + written, counts.get("output_tokens") or 0, read, written
    )
    stop: Stop = "length" if reason in _CUT_SHORT else "done"
    if reason == "refusal":
        stop = "refusal"
    raw = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    replayable = raw and raw[-1]["type"] in ("text", "tool_use")  # a turn may not end in thinking
    thinking = "" if any("thinking" in block["type"] for block in blocks) else None
    return Reply(
        message, base.filled_in(usage, request, message), stop, raw if replayable else None, thinking
    )
