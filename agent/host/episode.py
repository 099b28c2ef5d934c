"""The host's half of the agent loop. It serves one guest, and checks all that the guest sends."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

from ...config import Limits
from .. import toolcalls
from ..attempts import WIND_UP_SECONDS
from ..models.errors import BadRequestError, ContextWindowExceeded
from ..protocol import EpisodeRequest, GuestOp, LoadRequest, Mode
from ..rpc import ProtocolError
from ..sandbox.manager import Sandbox, SandboxManager
from ..types import Check, Job, Message, Report, ToolCall, ToolSchema
from .conversation import Conversation, Entry, LimitsExceeded
from .model_client import CostLimitExceeded, RetriesExhausted

GenomeFiles = dict[str, str]  # the text of context.py and tools.py
ExitStatus = Literal["finished", "out of budget", "crashed", "overflowed", "hung", "broke a limit"]
MAX_TRAFFIC = 64 * 2**20  # from one guest in all, which bounds its transcript
INTERACTIVE_TRAFFIC = 16  # times as much, since every request repeats a long conversation
MAX_ACTIONS = 2000
MAX_NOTES, NOTE_CHARS = 500, 1000
LOAD_SECONDS = 30


class Action(NamedTuple):
    """A tool call that an interactive turn made."""

    step: int  # the number of the model call that led to it
    call: ToolCall
    result: str
    ended_ns: int


@dataclass(frozen=True)
class EditMode:
    """An agent editing a genome, with extra tools that the host runs."""

    name: ClassVar[Mode] = "edit"
    prompt: str | None = None  # replaces context.py, leaving only the genome's tools
    host_tools: Mapping[str, Callable[..., str]] = field(default_factory=dict)
    attached: Sequence[str] = ()  # workspace files whose text each host tool gets, as `attached`


@dataclass
class Interaction:
    """A turn in the user's own folder, and its state so far, which survives an interrupt."""

    name: ClassVar[Mode] = "interactive"
    may_run: Callable[[str], bool]  # asked before any program starts
    run_check: Callable[[], Report]  # runs the user's check, in a sandbox of its own
    messages: list[Message] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    current_call: ToolCall | None = None


@dataclass(frozen=True)
class EpisodeConfig:
    """Which agent runs, on what job, and in which mode."""

    genome: GenomeFiles
    text: str
    check: Check | None = None
    mode: Literal["trial", "dry run"] | EditMode | Interaction = "trial"  # a dry run checks the contract
    history: Sequence[Message] = ()  # earlier turns, which an edit or an interaction hands back, extended


@dataclass(frozen=True)
class EpisodeResult:
    """How an episode ended."""

    ending: ExitStatus
    detail: str = ""
    history: Sequence[Message] = ()


@dataclass(frozen=True)
class LoadResult:
    """Whether a genome loads, and its system prompt if it does."""

    problem: str  # why the genome does not load, or nothing
    prompt: str = ""


def run_agent(sandbox: Sandbox, conversation: Conversation, config: EpisodeConfig) -> EpisodeResult:
    """Run one episode, and stop the sandbox. Faults that are not the agent's are raised."""
    try:
        episode = _Episode(sandbox, conversation, config).serve()
    except LimitsExceeded as reason:
        episode = EpisodeResult("out of budget", str(reason))
    except TimeoutError:
        episode = EpisodeResult("hung", f"used all {conversation.limits.trial_seconds:g} s of its own time")
    except ProtocolError as reason:
        episode = EpisodeResult("crashed", f"it sent the host {reason}")
    except BadRequestError as reason:
        episode = EpisodeResult("crashed", f"the model's server refused its request: {reason}")
    except (EOFError, ConnectionError):
        episode = EpisodeResult("crashed", sandbox.output() or "its process ended without a word")
    if exceeded_limit := sandbox.stop():
        episode = EpisodeResult("broke a limit", exceeded_limit)
    _open_with_request(conversation.trajectory.transcript)
    if episode.ending != "finished":
        conversation.trajectory.note(f"The agent stopped early ({episode.ending}): {episode.detail}")
    return episode


def _open_with_request(transcript: list[Entry]) -> None:
    """Put the system prompt and the first message before the notes of the hooks that prepared them."""
    first = next((index for index, entry in enumerate(transcript) if entry["role"] != "note"), 0)
    transcript[: first + 2] = transcript[first : first + 2] + transcript[:first]


def load_genome(sandboxes: SandboxManager, limits: Limits, genome: GenomeFiles) -> LoadResult:
    """Load a genome in a sandbox, since even its prompt may be computed. No model is called."""
    with sandboxes.folder() as folder, sandboxes.open(folder, limits) as sandbox:
        try:
            sandbox.channel.send(LoadRequest(op="load", genome=genome))
            answer = sandbox.channel.receive(LOAD_SECONDS)
            return LoadResult(_field(answer, "problem", str), _field(answer, "prompt", str))
        except (EOFError, ConnectionError, TimeoutError, ProtocolError):
            return LoadResult(sandbox.stop() or sandbox.output() or "it did not finish loading")


class _Episode:
    """Answers one guest's requests until it is done."""

    def __init__(self, sandbox: Sandbox, conversation: Conversation, config: EpisodeConfig) -> None:
        self.channel, self.conversation, self.config = sandbox.channel, conversation, config
        self.trajectory, self.warm_runner = conversation.trajectory, sandbox.warm_runner
        self.interaction = config.mode if isinstance(config.mode, Interaction) else None
        self.edit = config.mode if isinstance(config.mode, EditMode) else EditMode()
        self.host_schemas = {
            name: toolcalls.schema(name, tool) for name, tool in self.edit.host_tools.items()
        }
        for schema in self.host_schemas.values():  # the guest supplies it, and the model never sees it
            del schema["parameters"]["properties"]["attached"]
            schema["parameters"]["required"].remove("attached")
        self.seconds_left = conversation.limits.trial_seconds
        self.actions = self.notes = 0
        self.has_kept_work = False
        self.stopped_by: Exception | None = None  # raised once the guest has restored its best work

    def serve(self) -> EpisodeResult:
        handlers: dict[GuestOp, Callable[[dict[str, Any]], dict[str, Any]]] = {
            "ask": self._ask,
            "tool_start": self._tool_start,
            "tool_end": self._tool_end,
            "host_tool": self._host_tool,
            "approve": self._approve,
            "check": self._check,
            "tests": self._tests,
            "note": self._note,
            "budget": self._budget,
            "keep": self._keep,
        }
        message = self._exchange(self._request())
        while (op := _field(message, "op", str)) != "done":
            if op not in handlers:
                raise ProtocolError(f"an unknown request, {op[:40]!r}")
            if self.interaction:
                self.interaction.messages += map(_message, _field(message, "new_messages", list))
            try:
                answer = handlers[op](message)
            except (LimitsExceeded, CostLimitExceeded, RetriesExhausted) as reason:
                if self.stopped_by or not self.has_kept_work:
                    raise
                self.stopped_by, answer = reason, {"stop": True}
            message = self._exchange(answer)
        if self.stopped_by:
            raise self.stopped_by
        if message.get("ending") == "stopped":  # by the guest's own clock
            raise TimeoutError
        if message.get("ending") == "finished":
            return EpisodeResult("finished", history=[_message(m) for m in _field(message, "history", list)])
        ending: ExitStatus = "overflowed" if message.get("ending") == "overflowed" else "crashed"
        return EpisodeResult(ending, _field(message, "detail", str)[-2000:])

    def _request(self) -> EpisodeRequest:
        config, conversation = self.config, self.conversation
        native = conversation.client.model.native_tools
        job = Job(config.text, config.check, conversation.window, native, conversation.limits.max_rounds)
        return EpisodeRequest(
            op="episode",
            mode=config.mode if isinstance(config.mode, str) else config.mode.name,
            genome=config.genome,
            job=asdict(job),
            history=list(config.history),
            warm_runner=bool(self.warm_runner),
            prompt=self.edit.prompt,
            host_tools=list(self.host_schemas.values()),
            attached=list(self.edit.attached),
        )

    def _exchange(self, answer: Mapping[str, Any]) -> dict[str, Any]:
        """Answer the guest, and return its next request. The agent's clock runs only here."""
        if self.seconds_left <= 0:
            raise TimeoutError
        started = self.channel.clock()
        try:
            self.channel.send(answer, self.seconds_left)
            message = self.channel.receive(self.seconds_left)
        finally:
            spent = self.channel.clock() - started
            self.seconds_left -= spent
            self.trajectory.seconds += spent
        if self.channel.received > MAX_TRAFFIC * (INTERACTIVE_TRAFFIC if self.interaction else 1):
            raise ProtocolError(f"over {MAX_TRAFFIC // 2**20} MB in all")
        if self.config.mode == "trial" and self.trajectory.transcript:  # for the choice of what to edit
            self.trajectory.transcript[0]["reads"] = [*map(str, _field(message, "reads", list))]
        return message

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        messages = [_message(message) for message in _field(request, "messages", list)]
        tools = [_schema(tool) for tool in _field(request, "tools", list)]
        system = _field(request, "system", str)
        temperature = min(2, max(0, _field(request, "temperature", int | float)))
        max_tokens = max(0, _field(request, "max_tokens", int))
        if self.stopped_by:
            raise self.stopped_by
        if not messages:
            raise ProtocolError("an empty conversation")
        try:
            return {"message": self.conversation.ask(system, messages, tools, temperature, max_tokens)}
        except ContextWindowExceeded:
            self.trajectory.note("That request did not fit the model's window.")
            return {}

    def _note(self, request: dict[str, Any]) -> dict[str, Any]:
        self.notes += 1
        text = _field(request, "text", str)[:NOTE_CHARS]
        if self.notes <= MAX_NOTES:
            self.trajectory.note(text)
        if self.interaction and request.get("for_user"):
            self.conversation.callbacks.on_notice(text)
        return {}

    def _budget(self, request: dict[str, Any]) -> dict[str, Any]:
        limits, used = self.conversation.limits, self.trajectory
        tokens = max(0, limits.max_tokens - used.tokens)
        return {"steps": limits.max_steps - used.steps, "tokens": tokens, "seconds": self.seconds_left}

    def _keep(self, request: dict[str, Any]) -> dict[str, Any]:
        self.has_kept_work = True
        return {}

    def _tool_start(self, request: dict[str, Any]) -> dict[str, Any]:
        call = self._counted_call(request)
        if self.interaction:
            self.interaction.current_call = call
        self.conversation.callbacks.on_tool_start(call)
        return {}

    def _tool_end(self, request: dict[str, Any]) -> dict[str, Any]:
        call, result = self._counted_call(request), _field(request, "result", str)
        if not call["id"]:  # read out of a reply, so it will be in no request
            self.trajectory.transcript.append({"role": "action", "calls": [call], "content": result})
        if self.interaction:
            self.interaction.current_call = None
            self.interaction.actions.append(
                Action(self.trajectory.steps, call, result[:2000], time.time_ns())
            )
        self.conversation.callbacks.on_tool_end(call, result)
        return {}

    def _approve(self, request: dict[str, Any]) -> dict[str, Any]:
        command = _field(request, "command", str)
        return {"allowed": bool(self.interaction and self.interaction.may_run(command))}

    def _check(self, request: dict[str, Any]) -> dict[str, Any]:
        if not (self.interaction and self.config.check):
            raise ProtocolError("a request for a check that the job does not have")
        started = time.monotonic()
        report = self.interaction.run_check()
        self.seconds_left -= time.monotonic() - started
        return {"code": report.code, "output": report.output}

    def _tests(self, request: dict[str, Any]) -> dict[str, Any]:
        if not (self.warm_runner and self.config.check):
            raise ProtocolError("a request for tests that the host does not run")
        left = self.seconds_left - WIND_UP_SECONDS * self.has_kept_work
        check = replace(
            self.config.check, timeout=max(0.1, min(left, _field(request, "timeout", int | float)))
        )
        started = time.monotonic()
        report = self.warm_runner(check, **{key: bool(request.get(key)) for key in ("explain", "stop_early")})
        spent = time.monotonic() - started
        self.seconds_left -= spent
        self.trajectory.seconds += spent
        return vars(report)

    def _host_tool(self, request: dict[str, Any]) -> dict[str, Any]:
        attached = {name: _field(request.get("attached"), name, str) for name in self.edit.attached}
        tools = {name: partial(tool, attached=attached) for name, tool in self.edit.host_tools.items()}
        call = self._counted_call(request)
        if isinstance(call["arguments"], dict):
            call["arguments"].pop("attached", None)
        return {"result": toolcalls.call(tools, self.host_schemas, call, catch=TypeError)}

    def _counted_call(self, request: dict[str, Any]) -> ToolCall:
        self.actions += 1
        if self.actions > 2 * MAX_ACTIONS:  # each is announced, and then reported
            raise LimitsExceeded(f"made {MAX_ACTIONS} tool calls")
        return _call(_field(request, "call", dict))


def _field(container: object, key: str, kind: Any) -> Any:
    if not isinstance(container, dict) or not isinstance(container.get(key), kind):
        raise ProtocolError(f"something whose `{key}` is missing or of the wrong type")
    return container[key]


def _call(raw: object) -> ToolCall:
    arguments = _field(raw, "arguments", dict | str)
    return {"id": _field(raw, "id", str), "name": _field(raw, "name", str), "arguments": arguments}


def _schema(raw: object) -> ToolSchema:
    name, description = _field(raw, "name", str), _field(raw, "description", str)
    parameters = _field(raw, "parameters", dict)
    properties = _field(parameters, "properties", dict)
    for parameter in properties:
        _field(properties[parameter], "type", str)
    if not all(isinstance(needed, str) for needed in _field(parameters, "required", list)):
        raise ProtocolError("a tool schema with a malformed `required`")
    return {"name": name, "description": description, "parameters": parameters}


def _message(raw: Any) -> Message:
    message: Message = {"role": _field(raw, "role", str), "content": _field(raw, "content", str)}
    if message["role"] == "tool":
        message["call_id"] = _field(raw, "call_id", str)
    elif message["role"] not in ("user", "assistant"):
        raise ProtocolError("a message whose role is not user, assistant or tool")
    if message["role"] == "assistant" and "calls" in raw:
        message["calls"] = [_call(call) for call in _field(raw, "calls", list)]
    return message
