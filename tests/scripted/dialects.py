"""Each provider's protocol: reading a request, rejecting what it would, and writing a reply."""

import contextlib
import hashlib
import itertools
import json
import re
from typing import ClassVar

from .script import Seen

_ids = itertools.count(1)


class Rejected(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Rejected(complaint)


def pieces(text, size=64):
    return [text[start : start + size] for start in range(0, len(text), size)]


def as_json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def add_call(messages, call_id, name, arguments):
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant", "content": ""})
    with contextlib.suppress(ValueError):
        arguments = json.loads(as_json(arguments))
    messages[-1].setdefault("calls", []).append({"id": call_id, "name": name, "arguments": arguments})


def check_conversation(messages, tools):
    require(messages, "messages: at least one message is required")
    require(len(set(tools)) == len(tools), "tools: Tool names must be unique")
    require(all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in tools), "tools: invalid name")
    waiting = set()
    for message in messages:
        if message["role"] == "tool":
            require(message["call_id"] in waiting, "a tool result has no matching call")
            waiting.remove(message["call_id"])
        else:
            require(not waiting, "a tool call has no result")
            waiting = {call["id"] for call in message.get("calls", ())}
    require(not waiting, "a tool call has no result")


class Anthropic:
    backend, content_type = "anthropic", "text/event-stream"
    errors: ClassVar = {
        "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
        "server_error": (529, "overloaded_error", "Overloaded"),
        "dead_key": (401, "authentication_error", "invalid x-api-key"),
        "quota": (429, "rate_limit_error", "You have reached your spend limit."),
        "overflow": (400, "invalid_request_error", "prompt is too long: 200001 tokens > 200000 maximum"),
        "unknown": (404, "not_found_error", "model: {}"),
        "rejected": (400, "invalid_request_error", "{}"),
    }

    def error(self, kind, detail=""):
        status, code, message = self.errors[kind]
        return status, {"type": "error", "error": {"type": code, "message": message.format(detail)}}

    def frame(self, event):
        return f"event: {event['type']}\ndata: {json.dumps(event, ensure_ascii=False)}\n\n"

    def mid_stream(self):
        return self.error("server_error")[1]

    def signature(self, body, turns):
        """Thinking is bound to all that came before it."""
        before = json.dumps([body.get("system"), body.get("tools"), turns])
        before = before.replace(', "cache_control": {"type": "ephemeral"}', "")
        return hashlib.sha256(before.encode()).hexdigest()

    def read(self, body):
        require(body.get("max_tokens", 0) > 0, "max_tokens: Field required")
        require("temperature" not in body, "temperature: Extra inputs are not permitted")
        messages = []
        for position, turn in enumerate(body["messages"]):
            role, blocks = turn["role"], turn["content"]
            require(role in ("user", "assistant") and blocks, "messages: bad role or empty content")
            for block in [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks:
                if block["type"] == "text":
                    require(block["text"].strip(), "text content blocks must contain non-whitespace text")
                    messages.append({"role": role, "content": block["text"]})
                elif block["type"] == "tool_use":
                    require(isinstance(block["input"], dict), "tool_use.input: Input should be a dictionary")
                    require(re.fullmatch(r"[\w-]+", block["id"]), "tool_use.id: String should match pattern")
                    require(body.get("tools"), "Requests which include `tool_use` blocks must define `tools`")
                    add_call(messages, block["id"], block["name"], block["input"])
                elif block["type"] == "tool_result":
                    content = text_of(block.get("content"))
                    messages.append({"role": "tool", "content": content, "call_id": block["tool_use_id"]})
                else:
                    signed = block["signature"] == self.signature(body, body["messages"][:position])
                    require(signed, "Invalid `signature` in `thinking` block")
        tools = [tool["name"] for tool in body.get("tools", ())]
        check_conversation(messages, tools)
        return Seen(text_of(body.get("system")), messages, tools, body)

    def whole(self, say, usage, body):
        blocks = []
        if say.thinking:
            signature = self.signature(body, body["messages"])
            blocks.append({"type": "thinking", "thinking": say.thinking, "signature": signature})
        if say.text:
            blocks.append({"type": "text", "text": say.text})
        for name, arguments in say.calls:
            blocks.append({"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments})
        return {
            "id": f"msg_{next(_ids)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": blocks,
            "stop_reason": "max_tokens" if say.cut_short else "tool_use" if say.calls else "end_turn",
            "usage": {
                "input_tokens": usage.input - usage.cache_read - usage.cache_write,
                "output_tokens": usage.output,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
            },
        }

    def events(self, whole, body):
        opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
        yield {"type": "message_start", "message": whole | opening}
        for index, block in enumerate(whole["content"]):
            if block["type"] == "tool_use":
                empty = {"input": {}}
                deltas = [
                    {"type": "input_json_delta", "partial_json": p} for p in pieces(as_json(block["input"]))
                ]
            else:
                empty = {key: "" for key in block if key != "type"}
                deltas = [
                    {"type": f"{key}_delta", key: piece} for key in empty for piece in pieces(block[key])
                ]
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        usage = {"output_tokens": whole["usage"]["output_tokens"]}
        yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage}
        yield {"type": "message_stop"}


class Responses(Anthropic):
    backend = "openai"
    errors: ClassVar = {
        "rate_limit": (429, "rate_limit_exceeded", "Rate limit reached for requests."),
        "server_error": (500, "server_error", "The server had an error while processing your request."),
        "dead_key": (401, "invalid_api_key", "Incorrect API key provided: {}."),
        "quota": (429, "insufficient_quota", "You exceeded your current quota."),
        "overflow": (400, "context_length_exceeded", "Your input exceeds the context window of this model."),
        "unknown": (404, "model_not_found", "The model '{}' does not exist"),
        "rejected": (400, None, "{}"),
    }

    def error(self, kind, detail=""):
        status, code, message = self.errors[kind]
        error_type = "invalid_request_error" if status < 429 else code
        return status, {"error": {"message": message.format(detail), "type": error_type, "code": code}}

    def mid_stream(self):
        return {"type": "response.failed", "response": {"status": "failed", **self.error("server_error")[1]}}

    def read(self, body):
        require("temperature" not in body, "Unsupported parameter: 'temperature'")
        require(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': below minimum value")
        items = body["input"]
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        ids = [item["id"] for item in items if "id" in item]
        require(len(set(ids)) == len(ids), "Duplicate item found")
        messages = []
        for item, following in itertools.zip_longest(items, items[1:], fillvalue={}):
            kind = item.get("type", "message")
            if kind == "message":
                messages.append({"role": item["role"], "content": text_of(item["content"])})
            elif kind == "function_call":
                require(isinstance(item["arguments"], str), "arguments: expected a string")
                add_call(messages, item["call_id"], item["name"], item["arguments"])
            elif kind == "function_call_output":
                messages.append({"role": "tool", "content": item["output"], "call_id": item["call_id"]})
            else:
                require(item.get("encrypted_content"), "Items are not persisted when `store` is set to false")
                require("id" in following, "'reasoning' was provided without its required following item")
        tools = [tool["name"] for tool in body.get("tools", ())]
        check_conversation(messages, tools)
        return Seen(body.get("instructions", ""), messages, tools, body)

    def whole(self, say, usage, body):
        items = []
        if say.thinking:
            secret = say.thinking if "reasoning.encrypted_content" in body.get("include", ()) else None
            items.append({"type": "reasoning", "summary": [], "encrypted_content": secret})
        if say.text:
            content = [{"type": "output_text", "text": say.text, "annotations": []}]
            items.append({"type": "message", "role": "assistant", "status": "completed", "content": content})
        for name, arguments in say.calls:
            call = {"call_id": f"call_{next(_ids)}", "name": name, "arguments": as_json(arguments)}
            items.append({"type": "function_call", **call})
        return {
            "id": f"resp_{next(_ids)}",
            "object": "response",
            "status": "incomplete" if say.cut_short else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if say.cut_short else None,
            "error": None,
            "output": [item | {"id": f"item_{next(_ids)}"} for item in items],
            "usage": {
                "input_tokens": usage.input,
                "output_tokens": usage.output,
                "input_tokens_details": {
                    "cached_tokens": usage.cache_read,
                    "cache_write_tokens": usage.cache_write,
                },
            },
        }

    def events(self, whole, body):
        yield {
            "type": "response.created",
            "response": {"id": whole["id"], "status": "in_progress", "output": []},
        }
        for index, item in enumerate(whole["output"]):
            for piece in pieces(text_of(item.get("content"))):
                yield {"type": "response.output_text.delta", "output_index": index, "delta": piece}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{whole['status']}", "response": whole}


class Chat(Responses):
    backend = "compat"

    def frame(self, event):
        return f"data: {event if event == '[DONE]' else json.dumps(event, ensure_ascii=False)}\n\n"

    def mid_stream(self):
        return self.error("server_error")[1]

    def read(self, body):
        require(body.get("tools") != [], "[] is too short - 'tools'")
        for turn in body["messages"]:
            require(
                turn.get("content") or turn.get("tool_calls"), "a message must have content or tool_calls"
            )
            for call in turn.get("tool_calls", ()):
                require(isinstance(json.loads(call["function"]["arguments"]), dict), "bad arguments")
        seen = self.neutral(body)
        check_conversation(seen.messages, seen.tools)
        return seen

    def neutral(self, body):
        system, messages = "", []
        for turn in body["messages"]:
            if turn["role"] == "system":
                system += text_of(turn["content"])
                continue
            messages.append({"role": turn["role"], "content": text_of(turn.get("content"))})
            if turn["role"] == "tool":
                messages[-1]["call_id"] = turn.get("tool_call_id", "")
            for call in turn.get("tool_calls", ()):
                add_call(
                    messages, call.get("id", ""), call["function"]["name"], call["function"]["arguments"]
                )
        return Seen(system, messages, [tool["function"]["name"] for tool in body.get("tools", ())], body)

    def whole(self, say, usage, body):
        message = {"role": "assistant", "content": say.text or None}
        if say.thinking:
            message["reasoning_content"] = say.thinking
        for name, arguments in say.calls:
            function = {"name": name, "arguments": as_json(arguments)}
            call = {"id": f"call_{next(_ids)}", "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        reason = "length" if say.cut_short else "tool_calls" if say.calls else "stop"
        return {
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "prompt_tokens_details": {
                    "cached_tokens": usage.cache_read,
                    "cache_write_tokens": usage.cache_write,
                },
            },
        }

    def events(self, whole, body):
        def chunk(delta, reason=None):
            return {
                "object": "chat.completion.chunk",
                "choices": [{"index": 0, "delta": delta, "finish_reason": reason}],
            }

        message = whole["choices"][0]["message"]
        yield chunk({"role": "assistant"})
        for key in ("reasoning_content", "content"):
            yield from (chunk({key: piece}) for piece in pieces(message.get(key) or ""))
        for index, call in enumerate(message.get("tool_calls", ())):
            yield chunk(
                {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
            )
            for piece in pieces(call["function"]["arguments"]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, whole["choices"][0]["finish_reason"])
        if body.get("stream_options", {}).get("include_usage"):
            yield {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"


class Ollama(Chat):
    backend, content_type = "ollama", "application/x-ndjson"
    errors: ClassVar = {
        "rate_limit": (503, "server busy, please try again.  maximum pending requests exceeded"),
        "server_error": (500, "llama runner process has terminated: signal: killed"),
        "dead_key": (401, "unauthorized"),
        "quota": (429, "you've reached your weekly usage limit, please wait or upgrade to continue"),
        "overflow": (400, "the input length exceeds the context length"),
        "unknown": (404, "model '{}' not found"),
        "rejected": (400, "{}"),
    }

    def error(self, kind, detail=""):
        status, message = self.errors[kind]
        return status, {"error": message.format(detail)}

    def frame(self, event):
        return json.dumps(event, ensure_ascii=False) + "\n"

    def read(self, body):
        for turn in body["messages"]:
            for call in turn.get("tool_calls", ()):
                require(isinstance(call["function"]["arguments"], dict), "json: cannot unmarshal string")
        return self.neutral(body)

    def whole(self, say, usage, body):
        calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in say.calls]
        return {
            "model": body["model"],
            "message": {
                "role": "assistant",
                "content": say.text,
                "thinking": say.thinking,
                "tool_calls": calls,
            },
            "done": True,
            "done_reason": "length" if say.cut_short else "stop",
            "prompt_eval_count": usage.input,
            "eval_count": usage.output,
        }

    def events(self, whole, body):
        message = whole["message"]
        yield {"message": message | {"content": ""}, "done": False}
        for piece in pieces(message["content"]):
            yield {"message": {"role": "assistant", "content": piece}, "done": False}
        yield whole | {"message": {"role": "assistant", "content": ""}}


DIALECTS = {
    "/v1/messages": Anthropic(),
    "/v1/responses": Responses(),
    "/v1/chat/completions": Chat(),
    "/api/chat": Ollama(),
}
