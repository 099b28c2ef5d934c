"""A genome's components (its prompts, constants and functions), and which of them a trial used.

No trial can judge a change to an unused one. It would waste budget, and the winner could inherit it.
"""

import ast
import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from ...agent.genome import HOOKS
from ...agent.host.conversation import Entry
from ...agent.host.episode import GenomeFiles
from ...config import Limits
from ...utils.syntax import parse

Kind = Literal["prompt", "constant", "function"]
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class Component(NamedTuple):
    """A top-level function or literal assignment, which a focused edit can replace."""

    name: str
    file: str
    kind: Kind
    source: str
    purpose: str  # the comment above it
    value: object  # of a prompt or a constant
    wraps: str = ""  # the hook that a function wraps


def components_of(genome: GenomeFiles) -> dict[str, Component]:
    found = {}
    for file, text in genome.items():
        lines = text.split("\n")
        body = parse(text).body
        shared_lines = {b.lineno for a, b in pairwise(body) if b.lineno == a.end_lineno}
        for node in body:
            if node.lineno in shared_lines or node.end_lineno in shared_lines:
                continue
            source = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            above = lines[node.lineno - 2] if node.lineno > 1 else ""
            purpose = above.removeprefix("#").strip() if above.startswith("#") else ""
            match node:
                case ast.FunctionDef(name=name):
                    decorators = "\n".join(map(ast.unparse, node.decorator_list))
                    hook = "".join(re.findall(r"\bwrap\('(\w+)'\)", decorators))
                    found[name] = Component(name, file, "function", source, purpose, None, hook)
                case ast.Assign(
                    targets=[ast.Name(id=name)], value=ast.Constant(value=str() | int() | float() as value)
                ):
                    kind: Kind = "prompt" if isinstance(value, str) else "constant"
                    found[name] = Component(name, file, kind, source, purpose, value)
    return found


def swap(genome: GenomeFiles, component: Component, source: str) -> GenomeFiles:
    """Return the genome with the component's source replaced."""
    place = re.compile(f"^{re.escape(component.source)}$", re.MULTILINE)
    return genome | {component.file: place.sub(lambda _: source, genome[component.file], count=1)}


def assignment(component: Component, value: object) -> str:
    return f"{component.name} = {json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value}"


def components_used(
    components: dict[str, Component], entries: Sequence[Entry], limits: Limits, local: bool
) -> list[Component]:
    """Return what the hooks and tools that ran can reach, less what was never read or shown."""
    replies = [entry for entry in entries if entry["role"] == "assistant"]
    ran = {
        "is_stuck": any(reply.get("calls") for reply in replies),
        "read_actions": not all(reply.get("calls") for reply in replies),
        "review": limits.max_rounds > 0,
    }
    tools = [call["name"] for entry in entries for call in entry.get("calls", [])]
    roots = [name for name in ("SYSTEM_PROMPT", "TEMPERATURE", *HOOKS) if ran.get(name, True)]
    roots += [component.name for component in components.values() if component.wraps in roots]
    roots += [name for name in tools if name in components and components[name].file == "tools.py"]
    reached = _reachable(components, list(roots))
    if reads := [entry["reads"] for entry in entries if "reads" in entry]:  # older transcripts have none
        reached &= set(roots).union(*reads)
    if not local:
        reached = {name for name in reached if not name.endswith("TEMPERATURE")}
    shown = "\n".join(entry["content"] for entry in entries if entry["role"] not in ("assistant", "note"))
    return [
        component
        for component in components.values()
        if component.name in reached and (component.kind != "prompt" or _fixed_prefix(component) in shown)
    ]


def _reachable(components: dict[str, Component], roots: list[str]) -> set[str]:
    reached: set[str] = set()
    while roots:
        name = roots.pop()
        if name in components and name not in reached:
            reached.add(name)
            for node in ast.walk(parse(components[name].source)):
                match node:
                    case ast.Name(id=used) | ast.Attribute(value=ast.Name(id="context" | "tools"), attr=used):
                        roots.append(used)
    return reached


def _fixed_prefix(prompt: Component) -> str:
    """Return the prompt's text, up to its first field if it is a template."""
    return str(prompt.value).partition("{")[0].strip()
