"""Calls each of a genome's hooks on a toy job, to find what would break a trial."""

import builtins
import copy
import dis
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

from . import rpc, toolcalls
from .genome import PACKAGE, Genome, GenomeError
from .kit import action
from .loop import AgentRun
from .types import Check, Job, Message, ToolCall

_PROJECT = {
    "halve.py": "def halve(number):\n    return number * 2\n",
    "test_halve.py": "from halve import halve\n\n\ndef test_halve():\n    assert halve(8) == 4\n",
}
_FIX = "```python\ndef halve(number):\n    return number / 2\n```"
_WRONG_REPLIES = 4  # enough for the seed to fail one attempt
_READ: ToolCall = {"id": "1", "name": "read", "arguments": {"path": "halve.py"}}
_CALLS = [
    _READ,
    action("bash", command="true"),
    action("edit", path="halve.py", old="* 2", new="* 3"),
    action("write", path="notes.txt", content="notes"),
]


def check_contract(genome: Genome, job: Job) -> None:
    """Raise GenomeError, or the genome's own error, if it does not keep the contract."""
    _check_names()
    _write_project()
    # In place, since `run_tests` reads this very job.
    job.text = "halve(8) should be 4."
    job.check = Check(tests=["test_halve.py"])
    job.temperature = genome.temperature
    run = AgentRun(genome, job, [])
    offered = genome.choose_tools(list(genome.tools), job)
    are_tools = isinstance(offered, list | tuple | set) and {*offered} <= {*genome.tools}
    _require(are_tools, "choose_tools", "a list of tool names")
    first = genome.first_message(job)
    _require(isinstance(first, str) and job.text in first, "first_message", "a string with job.text in it")
    opening: Message = {"role": "user", "content": first}
    with_tools: list[Message] = [
        opening,
        {"role": "assistant", "content": "", "calls": [_READ]},
        {"role": "tool", "call_id": "1", "content": _PROJECT["halve.py"]},
    ]
    with_code: list[Message] = [opening, {"role": "assistant", "content": _FIX}]
    genome.is_stuck(with_tools, job)
    actions = genome.read_actions(with_code, job)
    _require(_all_have(actions, "id", "name", "arguments"), "read_actions", "a list of action(...) values")
    for call in actions:
        if call["name"] != toolcalls.REJECTION and not _fits_a_tool(genome, call):
            raise GenomeError(f"read_actions calls `{call['name']}`, but no such tool takes its arguments")
    _check_shaping(genome, [opening], job)
    _check_shaping(genome, with_tools, job)
    note = genome.review(with_code, job)
    _require(isinstance(note, str | None), "review", "a string or None")
    _check_shaping(genome, [*with_code, {"role": "user", "content": note or "Try again."}], job)
    for call in _CALLS:  # a tool that still takes the seed's arguments must not raise on an easy call
        if _fits_a_tool(genome, call):
            toolcalls.call(genome.tools, genome.schemas, call, catch=GenomeError)
    if genome.rate_work is not Genome.rate_work:
        rating = genome.rate_work(job)
        _require(isinstance(rating, tuple) and len(rating) == 2, "rate_work", "a Rating")
    if genome.run_job is not Genome.run_job:
        _write_project()
        rpc.current().canned = [_FIX.replace("/", "+")] * _WRONG_REPLIES + [_FIX]
        with suppress(rpc.OutOfBudget):
            run.run()


def _write_project() -> None:
    for name, text in _PROJECT.items():
        Path(name).write_text(text)


def _check_shaping(genome: Genome, messages: list[Message], job: Job) -> None:
    shaped = genome.shape_history(copy.deepcopy(messages), job)
    _require(_are_messages(shaped), "shape_history", "a list of user, assistant and tool messages")


def _fits_a_tool(genome: Genome, call: ToolCall) -> bool:
    arguments: Any = call["arguments"]
    try:
        inspect.signature(genome.tools[call["name"]]).bind(**arguments)
    except (KeyError, TypeError):
        return False
    return True


def _check_names() -> None:
    """Look for undefined names. A forgotten import would otherwise show only when its line runs."""
    for label, module in list(sys.modules.items()):
        if not label.startswith(f"{PACKAGE}."):
            continue
        own = [value for value in vars(module).values() if getattr(value, "__module__", "") == label]
        steps = [
            step for value in own if hasattr(value, "__code__") for step in _instructions(value.__code__)
        ]
        known = {*vars(module), *vars(builtins), *(s.argval for s in steps if s.opname == "STORE_GLOBAL")}
        for step in steps:
            if step.opname == "LOAD_GLOBAL" and step.argval not in known:
                raise GenomeError(f"{label.partition('.')[2]}.py uses `{step.argval}`, which is not defined")


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    if code.co_filename.startswith(PACKAGE):
        yield from dis.get_instructions(code)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from _instructions(constant)


def _are_messages(items: list[Message]) -> bool:
    if not (_all_have(items, "role", "content") and items):
        return False
    return all(m["role"] in ("user", "assistant", "tool") and isinstance(m["content"], str) for m in items)


def _all_have(items: Any, *keys: str) -> bool:
    is_sequence = isinstance(items, list | tuple)
    return is_sequence and all(isinstance(item, dict) and {*keys} <= {*item} for item in items)


def _require(condition: bool, hook: str, returns: str) -> None:
    if not condition:
        raise GenomeError(f"{hook} must return {returns}")
