"""Adding, replacing and removing one statement in a Python source, leaving the other lines as they are."""

import ast
import copy
import re
from itertools import takewhile

from .splice import needs, replace_function
from .statements import MAIN_GUARD, Definition, Function, Import, Statement, is_preamble, span, statements


def add(source: str, new: Statement, owner: str, offered: list[Statement]) -> str:
    """Add `new` to the class `owner` or the top level, with what it needs from `offered`."""
    members = [old for old in statements(source) if owner and old.owner == owner]
    if members and (header := members[0].indent.rstrip()):  # a class on one line
        source = source.replace(members[0].indent, f"{header}\n    ", 1)
    return _insert(_add_needs(source, new, owner, offered), new, owner)


def add_step(source: str, new: Statement, later: list[Statement], offered: list[Statement]) -> str:
    """Add a loose statement: after others of its kind, or above those that are `later` in its block."""
    source = _add_needs(source, new, "", offered)
    body = [old for old in statements(source) if not old.owner]
    alike = [i + 1 for i, old in enumerate(body) if old.is_loose and old.subject == new.subject]
    names = {MAIN_GUARD, *(other.name for other in later if other.name and not other.owner)}
    below = [i for i, old in enumerate(body) if old.name in names or any(map(old.is_same, later))]
    index = [*alike[-1:], *below, len(body)][0]
    return _insert(source, new, "", max(index, _after_needs(body, new)))


def replace(old: Statement, new: Statement, offered: list[Statement]) -> str:
    """Return the source of `old` with `new` in its place. Of a class, only the header is replaced."""
    if isinstance(old.node, Function) and isinstance(new.node, Function):
        return _move_needs_up(replace_function(old, new, offered), old)
    if isinstance(old.node, ast.ClassDef) and isinstance(new.node, ast.ClassDef) and not old.owner:
        source = _replace_header(old.lines, old.node, new.node)
    else:
        source = _replace_lines(old, new.text(old.indent))
    source = _add_needs(source, new, old.owner, [other for other in offered if not other.owner])
    return _move_needs_up(source, old)


def remove(old: Statement) -> str:
    """Return the source of `old` without it, and without the blank lines that set it apart."""
    rows = span(old.node)
    before, after = old.lines[: rows.start], "\n".join(old.lines[rows.stop :])
    if not after.strip():
        return "\n".join(before).rstrip("\n") + "\n"
    return "\n".join([*before, after.lstrip("\n")])


def without_import(source: str, name: str) -> str:
    """Return the source without its top-level import of that name."""
    for old in statements(source):
        if isinstance(old.node, Import) and name in (alias.asname or alias.name for alias in old.node.names):
            rest = copy.copy(old.node)
            rest.names = [alias for alias in rest.names if name != (alias.asname or alias.name)]
            return _replace_lines(old, [old.indent + ast.unparse(rest)] if rest.names else [])
    return source


def _add_needs(source: str, new: Statement, owner: str, offered: list[Statement]) -> str:
    for needed in needs(new, offered, statements(source), owner):
        is_member = needed.owner or needed.takes_self
        if needed.name != new.name or not needed.name:
            source = _insert(source, needed, owner if is_member else "")
    return source


def _move_needs_up(source: str, old: Statement) -> str:
    """Move above the replacement of `old` whatever it now needs on import, if that is defined only later."""
    body = [statement for statement in statements(source) if not statement.owner]
    name = old.owner or old.name
    earlier = _needed_on_import(old.top)
    for user in body:
        if user.name == name:
            for later in body[body.index(user) + 1 :]:
                if later.name != name and later.name in _needed_on_import(user.node) - earlier:
                    lines = remove(later).split("\n")
                    row = _above_comments(user.lines, span(user.node).start)
                    lines[row:row] = later.text("") + _gap(later.node, user.node, "")
                    return _move_needs_up("\n".join(lines), old)
        earlier |= user.binds
    return source


def _needed_on_import(node: ast.AST) -> set[str]:
    """Return the names that a statement looks up at once. A function's body waits until it is called."""
    if isinstance(node, ast.Name):
        return {node.id}
    parts = [node.args, *node.decorator_list] if isinstance(node, Function) else ast.iter_child_nodes(node)
    return {name for part in parts for name in _needed_on_import(part)}


def _replace_header(lines: list[str], old: ast.ClassDef, new: ast.ClassDef) -> str:
    """Replace a class's bases and decorators. Models often leave them out, and then they are kept."""
    before, after = copy.copy(old), copy.copy(old)
    before.body = after.body = [ast.Pass()]
    for field in ("bases", "keywords", "decorator_list"):
        setattr(after, field, getattr(new, field) or getattr(old, field))
    if ast.dump(before) == ast.dump(after):
        return "\n".join(lines)
    header = ast.unparse(after).split("\n")[:-1]
    body_start = _above_comments(lines, span(old.body[0]).start)
    return "\n".join([*lines[: span(old).start], *header, *lines[body_start:]])


def _replace_lines(old: Statement, code: list[str]) -> str:
    """Put the code in place of a statement, and keep the comment or statement that follows on its line."""
    rows = span(old.node)
    rest = old.lines[rows[-1]].encode(errors="surrogateescape")[old.node.end_col_offset :]
    if code and "#" not in code[-1]:
        code[-1] += rest.decode(errors="surrogateescape")
    return "\n".join([*old.lines[: rows.start], *code, *old.lines[rows.stop :]])


def _insert(source: str, new: Statement, owner: str, index: int | None = None) -> str:
    siblings = [old for old in statements(source) if old.owner == owner]
    lines = source.rstrip("\n").split("\n") if source.strip() else []
    code = new.text(siblings[0].indent if owner else "")
    if index is None:
        index = _position(siblings, new)
    row = len(lines)
    if index:
        row = span(siblings[index - 1].node).stop
        code = _gap(siblings[index - 1].node, new.node, owner) + code
    elif siblings:
        row = span(siblings[0].node).start
        if siblings[0].is_definition:
            row = _above_comments(lines, row)
    if index < len(siblings):
        blank = len(list(takewhile(lambda line: not line.strip(), lines[row:])))
        code += _gap(new.node, siblings[index].node, owner)[blank:]
    return "\n".join([*lines[:row], *code, *lines[row:], ""])


def _position(body: list[Statement], new: Statement) -> int:
    """Return where a statement goes: in the usual place for its kind, and after all that it depends on."""
    if isinstance(new.node, Import):
        ahead = takewhile(lambda old: is_preamble(old.node) or isinstance(old.node, Import), body)
        return sum(is_preamble(old.node) or not is_preamble(new.node) for old in ahead)
    if new.name == MAIN_GUARD:
        return len(body)
    definitions = [i for i, old in enumerate(body) if old.is_definition]
    loose = [i for i, old in enumerate(body) if old.is_loose]
    users = [i for i, old in enumerate(body) if new.name in _needed_on_import(old.node)]
    if new.is_definition:  # set-up calls above the first definition stay on top
        successors = [i for i in loose if i >= min(definitions, default=0)]
    else:
        successors = definitions + loose
    return max(min([*successors, *users, len(body)]), _after_needs(body, new))


def _after_needs(body: list[Statement], new: Statement) -> int:
    """Return the first position at which all that a statement looks up at once is defined."""
    used = _needed_on_import(new.node)
    needed = [i for i, old in enumerate(body) if old.binds & used and old.name != MAIN_GUARD]
    return max(needed, default=-1) + 1


def _above_comments(lines: list[str], row: int) -> int:
    """Return the row where the comments just above a row start, apart from a shebang or an encoding."""
    while row and re.match(r"\s*#(?!!|.*coding[:=])", lines[row - 1]):
        row -= 1
    return row


def _gap(first: ast.stmt, second: ast.stmt, owner: str) -> list[str]:
    """Return the blank lines that go between two statements."""
    if isinstance(first, Definition) or isinstance(second, Definition):
        return [""] if owner else ["", ""]
    return [""] if isinstance(first, Import) != isinstance(second, Import) or is_preamble(first) else []
