"""A genome's prompts, constants and functions, as text that can be swapped. Nothing here runs it."""

import ast
import json
import re
from itertools import pairwise
from typing import Literal, NamedTuple

from ...agent.host.episode import GenomeFiles
from ...utils.syntax import parse

Kind = Literal["prompt", "constant", "function"]
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class Part(NamedTuple):
    name: str
    file: str
    kind: Kind
    source: str
    purpose: str  # the comment above it
    value: object  # of a prompt or a constant


def parts_of(genome: GenomeFiles) -> dict[str, Part]:
    found = {}
    for file, text in genome.items():
        lines = text.split("\n")
        body = parse(text).body
        shared = {line for a, b in pairwise(body) if (line := b.lineno) == a.end_lineno}
        for node in (node for node in body if shared.isdisjoint([node.lineno, node.end_lineno])):
            source = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            above = lines[node.lineno - 2] if node.lineno > 1 else ""
            purpose = above.removeprefix("#").strip() if above.startswith("#") else ""
            match node:
                case ast.FunctionDef(name=name):
                    found[name] = Part(name, file, "function", source, purpose, None)
                case ast.Assign(
                    targets=[ast.Name(id=name)], value=ast.Constant(value=str() | int() | float() as value)
                ):
                    kind: Kind = "prompt" if isinstance(value, str) else "constant"
                    found[name] = Part(name, file, kind, source, purpose, value)
    return found


def swap(genome: GenomeFiles, part: Part, source: str) -> GenomeFiles:
    place = re.compile(f"^{re.escape(part.source)}$", re.MULTILINE)
    return genome | {part.file: place.sub(lambda _: source, genome[part.file], count=1)}


def assignment(part: Part, value: object) -> str:
    return f"{part.name} = {json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value}"
