"""Merging a block's steps: top-level statements that run for their effect, such as a call or a loop."""

import ast
import builtins
import sys

from . import merge
from .code_blocks import Block
from .placement import Project, Unusable, refers_to, top_level
from .statements import Statement, statements


def is_step(project: Project, new: Statement, block: Block) -> bool:
    """Whether a statement is a step for the top level, and no quotation or part of a function's body."""
    if not new.is_loose or new.name or new.indent or project.job.restart:
        return False
    if isinstance(new.node, ast.Raise | ast.Break | ast.Continue | ast.Global):
        return False
    if any(isinstance(node, ast.Return | ast.Yield | ast.Await) for node in ast.walk(new.node)):
        return False
    has_definition = any(other.is_definition for other in block.statements)
    missing = _undefined(project, new, project.after)  # as in a fragment of a function
    if project.is_repair:
        # Beside a fix, a block of steps alone is more likely quoted from a test or a traceback.
        return not missing and (has_definition or not any(other.is_definition for other in project.offered))
    return has_definition or missing <= sys.stdlib_module_names


def merge_step(project: Project, new: Statement, block: Block, path: str, is_whole_file: bool) -> None:
    """Add a step to its file, or put it in place of its old version."""
    path = path or project.file_for(new, block.statements)
    present = [old for old in statements(project.open(path)) if old.is_loose]
    if refers_to(block, path) or any(map(new.is_same, present)):
        return
    source = project.open_python(path)
    if missing := _undefined(project, new, {path: source}):
        raise Unusable(f"`{min(missing)}` is used, but {path} neither imports nor defines it.")
    for old in present:
        is_quoted = any(map(old.is_same, project.offered))
        if old.subject == new.subject and not is_quoted and (is_whole_file or _revises(project, old, new)):
            project.after[path] = merge.replace(old, new, project.offered)
            return
    later = block.statements[block.statements.index(new) + 1 :]
    project.after[path] = merge.add_step(source, new, later, project.offered)


def _undefined(project: Project, new: Statement, texts: dict[str, str]) -> set[str]:
    """Return the names that a statement needs, and that neither the reply nor the sources define."""
    needed = new.uses - {*vars(builtins), "__file__"}
    if isinstance(new.node, ast.AugAssign):
        needed |= new.binds
    others = [*top_level(texts, needed), *(s for s in project.offered if s is not new and not s.owner)]
    return needed - {name for other in others for name in other.binds}


def _revises(project: Project, old: Statement, new: Statement) -> bool:
    """Whether `new` is meant in place of a step with the same subject, and not as one more."""
    match old.node, new.node:
        case ast.Expr(value=ast.Call() as before), ast.Expr(value=ast.Call() as after):
            has_same_arguments = [*map(ast.dump, before.args)] == [*map(ast.dump, after.args)]
            adds_keywords = {*map(ast.dump, before.keywords)} < {*map(ast.dump, after.keywords)}
            return has_same_arguments and (adds_keywords or not project.adds_code)
        case ast.Assign(), ast.Assign():
            return True
    return not project.adds_code and old.binds == new.binds
