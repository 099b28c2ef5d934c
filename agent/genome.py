"""The genome contract, version 1: how `context.py` and `tools.py` become an agent."""

import functools
import importlib
import importlib.abc
import importlib.util
import inspect
import linecache
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, fields
from importlib.machinery import ModuleSpec
from typing import Any, TypeVar

from . import rpc
from .attempts import rate_by_tests
from .reads import RECORDER, compile_watched
from .toolcalls import Tool, schema
from .types import Job, Message, Rating, ToolCall, ToolSchema

PACKAGE = "_genome"
Wrapper = TypeVar("Wrapper", bound=Callable[..., Any])
# An agent that version 0.1.0 stored may import these modules by the names that they had then.
FORMER_NAMES = {
    "job": "types",
    "messages": "types",
    "link": "rpc",
    "pipe": "rpc",
    "toolbox": "toolcalls",
    "splice": "editing.splice",
}


class GenomeError(Exception):
    """The genome breaks the contract."""


@dataclass
class Genome:
    """A loaded genome. The defaults stand in for hooks that it leaves out, and make a plain tool loop."""

    prompt: str
    tools: dict[str, Tool]
    schemas: dict[str, ToolSchema]
    temperature: float = 0
    first_message: Callable[[Job], str] = lambda job: job.text
    choose_tools: Callable[[list[str], Job], list[str]] = lambda names, job: names
    shape_history: Callable[[list[Message], Job], list[Message]] = lambda messages, job: messages
    is_stuck: Callable[[list[Message], Job], bool] = lambda messages, job: False
    read_actions: Callable[[list[Message], Job], list[ToolCall]] = lambda messages, job: []
    review: Callable[[list[Message], Job], str | None] = lambda messages, job: None
    rate_work: Callable[[Job], Rating] = rate_by_tests
    run_job: Callable[[Job], object] = lambda job: rpc.current().attempt(job)


# Each hook's name, and its parameters.
HOOKS = {f.name: inspect.getfullargspec(f.default).args for f in fields(Genome) if callable(f.default)}


def load(files: dict[str, str], prompt: str | None = None, reads: set[str] | None = None) -> Genome:
    """Import a genome from the text of its files. With `prompt`, only its tools are used.

    `reads` collects the genome's own top-level names as its code reads them.
    """
    for former, present in FORMER_NAMES.items():
        alias = sys.modules[f"{__package__}.{former}"] = sys.modules[f"{__package__}.{present}"]
        setattr(sys.modules[__package__], former, alias)
    sys.meta_path.insert(0, _Importer(files, reads))
    module = importlib.import_module(f"{PACKAGE}.tools")
    tools: dict[str, Tool] = {
        name: value
        for name, value in vars(module).items()
        if inspect.isroutine(inspect.unwrap(value)) and value.__module__ == module.__name__ and name[0] != "_"
    }
    if not tools:
        raise GenomeError("tools.py must define at least one function")
    schemas = {name: schema(name, tool) for name, tool in tools.items()}
    if prompt is not None:
        return Genome(prompt, tools, schemas)
    context = vars(importlib.import_module(f"{PACKAGE}.context"))
    if not isinstance(context.get("SYSTEM_PROMPT"), str):
        raise GenomeError("context.py must set SYSTEM_PROMPT to a string")
    temperature = context.get("TEMPERATURE", 0)
    if not isinstance(temperature, int | float) or not 0 <= temperature <= 2:
        raise GenomeError("TEMPERATURE must be a number from 0 to 2")
    hooks = {name: _checked(name, context[name]) for name in HOOKS if name in context}
    for wrapper in [value for value in context.values() if inspect.isfunction(value)]:
        if name := getattr(wrapper, "wraps_hook", ""):
            inner = hooks.get(name, getattr(Genome, name))
            hooks[name] = _checked(name, functools.partial(wrapper, inner), wrapper.__name__)
    prompt, notes = context["SYSTEM_PROMPT"], context.get("NOTES")
    if isinstance(notes, str) and notes.strip():  # an older genome may use the name for something else
        prompt += f"\n\nNotes on this project:\n{notes.strip()}"
    return Genome(prompt, tools, schemas, temperature, **hooks)


def wrap(hook: str) -> Callable[[Wrapper], Wrapper]:
    """Have a function of context.py called in place of a hook, with that hook as its first argument."""
    if hook not in HOOKS:
        raise GenomeError(f"wrap({hook!r}) names no hook. The hooks are: {', '.join(HOOKS)}")

    def mark(wrapper: Wrapper) -> Wrapper:
        vars(wrapper)["wraps_hook"] = hook
        return wrapper

    return mark


def _checked(name: str, hook: Any, wrapper: str = "") -> Any:
    try:
        inspect.signature(hook).bind(*HOOKS[name])
    except TypeError:
        parameters = ", ".join(["inner", *HOOKS[name]] if wrapper else HOOKS[name])
        raise GenomeError(f"{wrapper or name} must be a function of ({parameters})") from None
    return hook


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Serves the two files from memory, so that neither the project's files nor ours can stand in."""

    def __init__(self, files: dict[str, str], reads: set[str] | None) -> None:
        self.reads = reads
        self.sources = {f"{PACKAGE}.{name.removesuffix('.py')}": text for name, text in files.items()}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name == PACKAGE or name in self.sources:
            return importlib.util.spec_from_loader(name, self, is_package=name == PACKAGE)
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        source = self.sources.get(module.__name__, "")
        label = module.__name__.replace(".", "/") + ".py"
        linecache.cache[label] = (len(source), None, source.splitlines(True), label)
        if self.reads is None:
            exec(compile(source, label, "exec"), vars(module))
        else:
            vars(module)[RECORDER] = self.reads.add
            exec(compile_watched(source, label, self.sources.values()), vars(module))
