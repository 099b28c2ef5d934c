"""The functions of a module. Tasks about one function are one family, whether mined or mutated."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ...utils.syntax import parse
from .builder import slug


class Function(NamedTuple):
    name: str  # with its classes, as in `Cache.get`
    lines: range  # with its decorators
    node: ast.FunctionDef | ast.AsyncFunctionDef


def functions(source: bytes) -> list[Function]:
    """Return a module's functions and methods, but not nested ones. Source that does not parse has none."""
    try:
        return list(_within(parse(source), ""))
    except (SyntaxError, ValueError, RecursionError):
        return []


def family(project: str, file: str, function: str) -> str:
    return slug(project, file.removeprefix("src/").removeprefix(f"{project}/").removesuffix(".py"), function)


def _within(scope: ast.AST, prefix: str) -> Iterator[Function]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = min(part.lineno for part in [node, *node.decorator_list])
            yield Function(prefix + node.name, range(first, (node.end_lineno or first) + 1), node)
        elif not isinstance(node, ast.expr):
            yield from _within(node, f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix)
