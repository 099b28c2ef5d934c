"""Recording which of its own constants and functions a genome reads, so that no edit goes to the others."""

import ast
from collections.abc import Iterable
from types import CodeType
from typing import Any

from .editing.statements import statements

RECORDER = "__record_read__"  # the global that compiled code calls with each name


def compile_watched(source: str, label: str, all_sources: Iterable[str]) -> CodeType:
    """Compile a module, with each read of the sources' own names turned into `record(...) or NAME`."""
    names = {statement.name for text in all_sources for statement in statements(text) if not statement.owner}
    try:
        tree = _Watcher(names).visit(ast.parse(source, label))
        return compile(ast.fix_missing_locations(tree), label, "exec")
    except RecursionError:
        return compile(source, label, "exec")


class _Watcher(ast.NodeTransformer):
    def __init__(self, names: set[str]) -> None:
        self.names = names

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.pattern():  # where only plain names are allowed
                return node
            case ast.Name(id=name, ctx=ast.Load()) | ast.Attribute(attr=name, ctx=ast.Load()) if (
                name in self.names
            ):
                record = ast.Call(ast.Name(RECORDER, ast.Load()), [ast.Constant(name)], [])
                return ast.copy_location(ast.BoolOp(ast.Or(), [record, node]), node)
        return self.generic_visit(node)
