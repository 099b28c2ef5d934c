"""Which parts of a genome had a hand in some trials.

No trial can judge a change to any other part. It would waste budget, and could ride along to the winner.
"""

import ast
from collections.abc import Sequence

from ...agent.host.conversation import Entry
from ...config import Limits
from ...utils.syntax import parse
from .parts import Part

ALWAYS = ("SYSTEM_PROMPT", "first_message", "choose_tools", "shape_history")


def parts_in_play(
    parts: dict[str, Part], entries: Sequence[Entry], limits: Limits, local: bool
) -> list[Part]:
    """What the hooks and tools that ran can reach, less the prompts that the model was never shown."""
    replies = [entry for entry in entries if entry["role"] == "assistant"]
    ran = {
        "TEMPERATURE": local,
        "is_stuck": any(reply.get("calls") for reply in replies),
        "read_actions": not all(reply.get("calls") for reply in replies),
        "review": limits.max_rounds > 0,
    }
    tools = [call["name"] for entry in entries for call in entry.get("calls", [])]
    roots = [*ALWAYS, *(name for name in ran if ran[name])]
    roots += [name for name in tools if name in parts and parts[name].file == "tools.py"]
    reached = _reach(parts, roots)
    shown = "\n".join(entry["content"] for entry in entries if entry["role"] != "assistant")
    return [
        part
        for part in parts.values()
        if part.name in reached and (part.kind != "prompt" or _opening(part) in shown)
    ]


def _reach(parts: dict[str, Part], roots: list[str]) -> set[str]:
    reached: set[str] = set()
    while roots:
        if (name := roots.pop()) in parts and name not in reached:
            reached.add(name)
            nodes = list(ast.walk(parse(parts[name].source)))
            roots += [node.id for node in nodes if isinstance(node, ast.Name)]
            roots += [
                node.attr for node in nodes if isinstance(node, ast.Attribute) and _is_module(node.value)
            ]
    return reached


def _is_module(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id in ("context", "tools")


def _opening(prompt: Part) -> str:
    """As far as the first field, if it is a template."""
    return str(prompt.value).partition("{")[0].strip()
