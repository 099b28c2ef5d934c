"""Any server that speaks Chat Completions, with presets for some hosted ones."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import httpx

from ..types import Message
from . import address, base, endpoint
from .base import Json, Model, ModelSpec, ProgressCallback, Reply, Request, Stop, Usage
from .errors import BadRequestError, ErrorClassifier, FatalModelError
from .prices import known_window
from .thinking import continues_thought

_PATH = "/chat/completions"
_STOPS: dict[str, Stop] = {"length": "length", "content_filter": "refusal"}


def _any_server_effort(effort: str) -> Json:
    # llama.cpp and vLLM switch thinking in the chat template. LM Studio reads only the first of these.
    switch = {"enable_thinking": effort != "none"}
    return {"reasoning_effort": base.nearest_effort(effort), "chat_template_kwargs": switch}


def _deepseek_effort(effort: str) -> Json:
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    return {"thinking": {"type": "enabled"}, "reasoning_effort": effort}


@dataclass(frozen=True)
class Preset:
    """What differs between providers."""

    key_variable: str
    effort_options: Callable[[str], Json]
    url: str | None = None
    window: int = 128_000
    key_check: str | None = None  # a path that needs the key, where the list of models does not
    # Stand-ins for what the provider demands back, in turns that a genome has rewritten or made up.
    turn_defaults: Json = field(default_factory=dict)
    call_defaults: Json = field(default_factory=dict)


PRESETS = {
    "compat": Preset("CLADEWRIGHT_API_KEY", _any_server_effort, window=32_768),
    "gemini": Preset(
        "GEMINI_API_KEY",
        lambda effort: {"reasoning_effort": base.nearest_effort(effort)},
        "https://generativelanguage.googleapis.com/v1beta/openai",
        call_defaults={
            "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
        },
    ),
    "deepseek": Preset(
        "DEEPSEEK_API_KEY",
        _deepseek_effort,
        "https://api.deepseek.com",
        turn_defaults={"reasoning_content": ""},
    ),
    "openrouter": Preset(
        "OPENROUTER_API_KEY",
        lambda effort: {"reasoning": {"effort": effort}},
        "https://openrouter.ai/api/v1",
        key_check="/key",
    ),
}


def connect(provider: str, model_id: str, spec: ModelSpec, progress: ProgressCallback) -> Model:
    name, preset = f"{provider}/{model_id}", PRESETS[provider]
    if not (url := spec.base_url or preset.url):
        raise FatalModelError(
            f"{name} needs the server's address. Add --base-url, such as http://localhost:8000/v1."
        )
    url = address.checked(url)
    key = endpoint.key_from(preset.key_variable, needed_by=name if preset.url else None)
    server = endpoint.Endpoint(
        url,
        endpoint.Transport.plain(httpx, url, key),  # OpenAI's SDK would add OpenAI's credentials
        ErrorClassifier(name, preset.key_variable, key),
        spec.stall_seconds or (endpoint.HOSTED_STALL_SECONDS if preset.url else base.LOCAL_STALL_SECONDS),
    )
    if preset.key_check:
        server.look_up(preset.key_check)
    reported = _window_in(_listed(server, model_id))
    window = spec.window or reported or known_window(name, url) or preset.window
    options: Json = {"stream_options": {"include_usage": True}}
    if spec.effort:
        options |= preset.effort_options(spec.effort)
    is_openrouter = provider == "openrouter" or address.origin(url) == "https://openrouter.ai"
    marks_cache = is_openrouter and "anthropic/" in model_id  # the others cache without being asked
    return Compat(name, window, model_id, server, preset, options, spec.thinks(), marks_cache)


def _listed(server: endpoint.Endpoint, model_id: str) -> Json:
    """Return the model's entry in the server's list of models, or {}."""
    listing = server.look_up("/models").get("data")
    entries = [entry for entry in listing if isinstance(entry, dict)] if isinstance(listing, list) else []
    for entry in entries:
        if entry.get("id") in (model_id, f"models/{model_id}", f"{model_id}:latest"):
            return entry
    if entries:
        # Many servers answer to names that they do not list. An empty chat settles it, and costs nothing.
        server.look_up(_PATH, {"model": model_id, "messages": [], "max_tokens": 1})
    return entries[0] if len(entries) == 1 else {}


def _window_in(entry: Json) -> int | None:
    facts = entry | entry["meta"] if isinstance(entry.get("meta"), dict) else entry  # llama.cpp nests them
    names = ("max_model_len", "context_length", "context_window", "n_ctx")
    return next(filter(None, (endpoint.positive(facts.get(name)) for name in names)), None)


@dataclass
class Compat:
    """A model behind the Chat Completions API."""

    name: str
    window: int
    model_id: str
    server: endpoint.Endpoint
    preset: Preset
    options: Json  # sent with every request, unless the server refuses them
    thinks: bool
    marks_cache: bool
    native_tools: bool = True
    local: bool = False  # even on this machine, it may be a proxy for a paid model
    limit_name: str = "max_tokens"

    def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        body = self._body(request)
        try:
            return self.server.stream(_PATH, body, partial(_read, request), on_text)
        except BadRequestError as error:
            optional = ["stream_options"]
            if "chat_template_kwargs" in body and "reasoning_effort" in body:  # either will do
                optional += ["chat_template_kwargs", "reasoning_effort"]
            if refused := next((name for name in optional if name in body and name in str(error)), None):
                self.options = {name: value for name, value in self.options.items() if name != refused}
            elif "max_tokens" in body and "max_completion_tokens" in str(error):
                self.limit_name = "max_completion_tokens"
            elif request.raw and re.search("thinking|reasoning|signature", str(error)):
                request = replace(request, raw={})  # replayed thinking was refused: no fault of the genome's
            else:
                raise
        return self.complete(request, on_text)

    def _body(self, request: Request) -> Json:
        messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
        for position, message in enumerate(request.messages):
            if message["role"] == "user" and messages and messages[-1]["role"] == "user":
                messages[-1]["content"] += f"\n\n{message['content']}"  # some chat templates insist on turns
                continue
            messages.append(turn := _turn(message, self.preset))
            if position in request.raw:
                extras, call_extras = request.raw[position].payload
                turn |= extras
                for call, signature in zip(turn.get("tool_calls", ()), call_extras, strict=False):
                    call |= signature
        if self.marks_cache:
            for turn in messages[:1] + messages[1:][-1:]:
                if turn["content"]:
                    turn["content"] = [{"type": "text", "text": turn["content"], **base.CACHE_MARK}]
        body: Json = {"model": self.model_id, "messages": messages, "stream": True, **self.options}
        body[self.limit_name] = request.max_tokens
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        return body


def _turn(message: Message, preset: Preset) -> Json:
    turn: Json = {"role": message["role"], "content": base.or_blank(message["content"])}
    if message["role"] == "tool":
        turn["tool_call_id"] = message.get("call_id", "")
    elif message["role"] == "assistant":
        turn |= preset.turn_defaults
    if calls := message.get("calls"):
        turn["content"] = message["content"] or None
        turn["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": json.dumps(base.arguments_of(call))},
                **preset.call_defaults,
            }
            for call in calls
        ]
    return turn


def _read(request: Request, events: Iterator[Json]) -> endpoint.Reading:
    text: list[str] = []
    calls: list[Json] = []
    extras: Json = {}  # reasoning and signatures, which the provider wants back
    counts: Json = {}
    reason = None
    for event in events:
        counts = event.get("usage") or counts
        if event.get("type") == "done" and (text or calls):
            reason = reason or "stop"
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or choice.get("message") or {}
            reason = choice.get("finish_reason") or reason or ("stop" if "message" in choice else None)
            for extra in ("reasoning_content", "reasoning"):
                if part := delta.get(extra):
                    extras[extra] = extras.get(extra, "") + part
            for detail in delta.get("reasoning_details") or ():
                _add_detail(extras.setdefault("reasoning_details", []), detail)
            if delta.get("extra_content"):
                extras["extra_content"] = delta["extra_content"]
            if piece := _text(delta.get("content") or delta.get("refusal")):
                if calls and continues_thought("".join(text), piece):
                    calls.clear()  # the server parsed them out of a thought
                text.append(piece)
                yield piece
            for fragment in delta.get("tool_calls") or ():
                _add_fragment(calls, fragment)
    if reason in (None, "error", "insufficient_system_resource"):
        raise endpoint.ended_early()
    parsed = [base.tool_call(call["id"], call["name"], call["arguments"]) for call in calls]
    message = base.assistant("".join(text), parsed)
    thinking = str(extras.get("reasoning_content") or extras.get("reasoning") or "")
    usage = base.filled_in(_usage(counts), request, message, thinking)
    has_thought = extras or (counts.get("completion_tokens_details") or {}).get("reasoning_tokens")
    raw = (extras, [call["extras"] for call in calls])
    stop = _STOPS.get(str(reason), "done")
    return Reply(message, usage, stop, raw, thinking if has_thought else None, loosely_parsed=True)


def _text(content: str | list[Json] | None) -> str:
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


def _add_detail(details: list[Json], piece: Json) -> None:
    """Add a piece of OpenRouter's streamed reasoning. A signature is valid only for the whole text."""
    last = details[-1] if details else {}
    if last.get("type") == piece.get("type") == "reasoning.text" and not last.get("signature"):
        details[-1] = last | piece | {"text": (last.get("text") or "") + (piece.get("text") or "")}
    else:
        details.append(piece)


def _add_fragment(calls: list[Json], fragment: Json) -> None:
    """Add a piece of a streamed call. A new id starts a new call, since not all servers send an index."""
    index, call_id, function = fragment.get("index"), fragment.get("id"), fragment.get("function") or {}
    call = next((call for call in reversed(calls) if index in (None, call["index"])), None)
    if call is None or (function.get("name") and (call_id != call["id"] if call_id else index is None)):
        call = {"index": index, "id": call_id, "name": "", "arguments": "", "extras": {}}
        calls.append(call)
    call["name"] = call["name"] or function.get("name") or ""
    arguments = function.get("arguments") or ""
    call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
    if fragment.get("extra_content"):
        call["extras"]["extra_content"] = fragment["extra_content"]


def _usage(counts: Json) -> Usage:
    prompt = counts.get("prompt_tokens") or 0
    cache = counts.get("prompt_tokens_details") or {}
    # Gemini bills thinking, but shows it only in the total.
    rest = (counts.get("total_tokens") or 0) - prompt if prompt else 0
    return Usage(
        prompt,
        max(counts.get("completion_tokens") or 0, rest),
        cache.get("cached_tokens") or counts.get("prompt_cache_hit_tokens") or 0,
        cache.get("cache_write_tokens") or 0,
    )
