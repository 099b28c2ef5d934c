"""Reading a reply's text, and tool calls as plain text for models that have no native ones."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..types import Message, ToolCall, ToolSchema
from .base import Model, Reply, Request, assistant, json_object, tool_call, unparsed_reply
from .errors import ToolsRefused, UnparsableCall
from .repetition import complete_unless_looping
from .thinking import split_thinking

_CUT_OFF = (
    "Your last reply was cut off at its length limit, so the unfinished part was not used. "
    "Think less, and do less in one reply."
)
_ONLY_THINKING = (
    "Your last reply ended inside your thinking, and nothing there is run. "
    "End your thinking first. Then make the call, or give your answer."
)

# Not <tool_call> tags: Ollama's own parser trips on those. They are still understood in replies.
_CALL = "```tool\n{}\n```"
# Every fence is matched, so that nothing inside a code block is taken for a call.
_BLOCK = re.compile(
    r"(?:^[ \t]*|(?=```tool\s))(?P<fence>`{3,}+)(?P<language>[\w+-]*+)"
    r"(?P<fenced>.*?)(?:(?P=fence)[ \t\r]*$|\Z)"
    r"|<tool_call>(?P<tagged>.*?)(?:</tool_call>|\Z)",
    re.DOTALL | re.MULTILINE,
)
_NAME = re.compile(r"""["']name["']\s*:\s*["']([\w-]+)|<function=([\w-]+)""")


class TextProtocol:
    """Wraps a model. It takes thinking out of replies, and writes tools as text where that is needed."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.name, self.window, self.local = model.name, model.window, model.local
        self.native_tools = model.native_tools
        self.thinks = model.thinks

    def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        try:
            return self._complete(request, on_text)
        except UnparsableCall as error:
            return unparsed_reply(request, "", str(error))

    def _complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        if self.native_tools:
            try:
                reply = complete_unless_looping(self._model, request, on_text)
                return self._read(reply, request.tools if reply.loosely_parsed else ())
            except ToolsRefused:
                self.native_tools = False
        reply = complete_unless_looping(self._model, as_text(request), on_text)
        return self._read(replace(reply, raw=None), request.tools)

    def _read(self, reply: Reply, tools: Sequence[ToolSchema]) -> Reply:
        """Return the reply without its thinking, and with any calls to `tools` that its text holds."""
        inline, answer, unclosed = split_thinking(reply.message["content"])
        has_thought = reply.thinking is not None or bool(inline and inline.strip())
        cut_off = reply.stop == "length"
        sent_calls = calls = reply.message.get("calls", [])
        # The template may have opened a thought that the model never closed.
        may_be_thought = cut_off and reply.loosely_parsed and reply.thinking is None and inline is None
        if may_be_thought and self.thinks:
            answer = ""
        # Only a local back end knows in advance that its model does not think.
        if unclosed or (may_be_thought and (self.thinks or not self.local)):
            calls, tools = [], ()  # a server may parse calls out of a thought
        elif reply.stop != "done":
            calls = calls[:-1]  # a server may close a half-written call, which then looks whole
        message = assistant(answer, calls) if calls else read_calls(answer, tools)
        is_empty = not message["content"].strip() and "calls" not in message
        if has_thought or (cut_off and is_empty):
            self.thinks = True
        stop = reply.stop
        if stop == "done" and (unclosed or (is_empty and has_thought)):
            stop = "unusable"
        if stop in ("length", "unusable"):
            message["problem"] = reply.message.get("problem", _CUT_OFF if cut_off else _ONLY_THINKING)
        if cut_off:
            message["cut_off"] = True
        is_replayable = calls == sent_calls and not (is_empty or unclosed)
        return replace(reply, message=message, stop=stop, raw=reply.raw if is_replayable else None)


def as_text(request: Request) -> Request:
    """Return the same request with no tools, and with user and assistant turns only, which alternate."""
    system = request.system
    if request.tools:
        system = f"{system}\n\n{_instructions(request.tools)}".lstrip()
    return replace(request, system=system, messages=_plain_turns(request.messages), tools=(), raw={})


def _instructions(tools: Sequence[ToolSchema]) -> str:
    # A real tool makes the example, since small models copy it.
    arguments = dict.fromkeys(tools[0]["parameters"].get("required", ()), "...")
    example = _written({"id": "", "name": tools[0]["name"], "arguments": arguments})
    return "\n".join(["Tools:", *map(_signature, tools), "To use one, reply in this form:", example])


def _signature(tool: ToolSchema) -> str:
    required = tool["parameters"].get("required", ())
    names = (name if name in required else f"{name}?" for name in tool["parameters"].get("properties", ()))
    summary = " ".join(tool["description"].split("\n\n")[0].split())
    return f"{tool['name']}({', '.join(names)}): {summary}"


def _plain_turns(messages: Sequence[Message]) -> list[Message]:
    turns: list[Message] = []
    names: dict[str, str] = {}
    for message in messages:
        calls = message.get("calls") or []
        names.update((call["id"], call["name"]) for call in calls)
        text = "\n".join(filter(None, [message["content"], *map(_written, calls)]))
        if message["role"] == "tool":
            text = f"Result of {names.get(message.get('call_id', ''), 'the tool')}:\n{text}"
        turn: Message = {"role": "assistant" if message["role"] == "assistant" else "user", "content": text}
        if turns and turns[-1]["role"] == turn["role"]:
            turns[-1]["content"] += f"\n\n{text}"
        else:
            turns.append(turn)
    return turns


def _written(call: ToolCall) -> str:
    written = json.dumps({"name": call["name"], "arguments": call["arguments"]}, ensure_ascii=False)
    return _CALL.format(written)


def read_calls(text: str, tools: Sequence[ToolSchema]) -> Message:
    """Split a reply into its calls and the rest."""
    if not tools:
        return assistant(text, [])
    names = {tool["name"] for tool in tools}
    if (bare := _call_in(text)) and bare["name"] in names:
        return assistant("", [bare])
    calls: list[ToolCall] = []

    def take(block: re.Match[str]) -> str:
        body = (block["fenced"] or block["tagged"] or "").strip()
        if block["language"] in (None, "tool", "tool_call"):
            calls.append(_call_in(body) or _broken_call(body))
        elif block["language"] in ("", "json") and (call := _call_in(body)) and call["name"] in names:
            calls.append(call)
        else:
            return block[0]
        return ""

    rest = _BLOCK.sub(take, text)
    return assistant(rest.strip() if calls else text, calls)


def _call_in(text: str) -> ToolCall | None:
    fields = json_object(text)
    if not fields or not isinstance(name := fields.pop("name", None), str):
        return None
    return tool_call(None, name, fields.get("arguments", fields.get("parameters", fields)))


def _broken_call(text: str) -> ToolCall:
    """Return a malformed call. Its text is kept, so that the loop can tell the model what went wrong."""
    name = _NAME.search(text)
    return {**tool_call(None, (name[1] or name[2]) if name else "unknown", None), "arguments": text}
