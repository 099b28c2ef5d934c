"""Putting the functions of a model's reply into Python sources, in place of their namesakes."""

import ast
import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher

from .code_blocks import Block, code_blocks
from .statements import Function, Import, Statement, docstring, is_example_name, is_preamble, span, statements

_BLOCK = re.compile(r"```[\w+-]*[ \t]*\n(.*?)(?:```[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)


def function_names(source: str) -> list[str]:
    """Return the names of the functions and methods in a source, or none if it is not valid Python."""
    return [s.node.name for s in statements(source) if isinstance(s.node, Function)]


def splice(reply: str, sources: Mapping[str, str]) -> dict[str, str]:
    """Return the new text of each source that the reply changes.

    A function comes with the imports, constants and helpers in the reply that it needs and the source lacks.
    """
    reply = re.sub(r"\r\n?", "\n", reply)
    offered = [new for block in _BLOCK.findall(reply) or [reply] for new in Block(block).statements]
    texts = dict(sources)
    for new in offered:
        if not isinstance(new.node, Function) or new.is_stub:
            continue
        is_quotation = any(old.is_same(new) for _, old in _namesakes(new, sources))
        if not is_quotation and (places := list(_namesakes(new, texts))):
            path, old = max(places, key=lambda place: likeness(place[1], new))
            texts[path] = replace_function(old, new, offered)
    return {path: text for path, text in texts.items() if text != sources[path]}


def proposes_code(reply: str, sources: Mapping[str, str]) -> bool:
    """Return whether the reply holds a function, class, method or constant that is not in the sources.

    Stubs, tests and usage examples do not count. Nothing is run, so the host may call this.
    """
    versions: dict[tuple[str, str], list[Statement]] = {}
    for block in code_blocks(reply) or [Block(reply)]:
        for new in block.statements:
            if is_example_name(new.owner or new.name) or new.is_stub:
                continue
            if isinstance(new.node, Function | ast.ClassDef):
                # A reply may show a function both as it was and as it now is.
                versions.setdefault((new.owner, new.name), []).append(new)
            elif new.name.isupper():
                versions[new.owner, new.name] = [new]
    return not all(any(_is_present(new, sources) for new in group) for group in versions.values())


def _is_present(new: Statement, sources: Mapping[str, str]) -> bool:
    word = new.name.partition(",")[0]
    present = (old for source in sources.values() if word in source for old in statements(source))
    return any(
        old.name == new.name and new.owner in ("", old.owner) and _behaviour(old.node) == _behaviour(new.node)
        for old in present
    )


def _behaviour(node: ast.stmt) -> list[str]:
    """Return what a definition does, without the docstring and decorators, which `splice` may keep."""
    if isinstance(node, ast.ClassDef):
        return []  # its members are compared one by one
    if isinstance(node, Function):
        body = node.body[1:] if docstring(node) else node.body
        return [ast.dump(part) for part in [node.args, *body]]
    return [ast.dump(node)]


def _namesakes(new: Statement, sources: Mapping[str, str]) -> Iterator[tuple[str, Statement]]:
    for path, source in sources.items():
        for old in statements(source) if f"def {new.name}" in source else ():
            if isinstance(old.node, Function) and old.name == new.name and new.owner in ("", old.owner):
                yield path, old


def likeness(old: Statement, new: Statement) -> tuple[bool, float]:
    """Return how alike two statements are. The same parameters count for more than the same words."""
    before, after = (re.findall(r"\w+", "\n".join(statement.text(""))) for statement in (old, new))
    return old.parameters == new.parameters, SequenceMatcher(None, before, after).ratio()


def replace_function(old: Statement, new: Statement, offered: list[Statement]) -> str:
    """Return the source of `old` with `new` in its place, and with what `new` needs from `offered`."""
    assert isinstance(old.node, Function) and isinstance(new.node, Function)
    code = _with_docstring(old, new)
    start = span(old.node).start if new.node.decorator_list else old.node.lineno - 1
    present = statements("\n".join(old.lines))
    imports, before = [], []
    for needed in needs(new, offered, present, old.owner):
        if isinstance(needed.node, Import):
            imports += needed.text("")
        elif old.owner and (needed.owner or needed.takes_self):
            code += ["", *needed.text(old.indent)]
        else:
            before += [*needed.text(""), "", ""]
    head = next(s.top for s in present if not is_preamble(s.top))
    if imports and not isinstance(head, Import):
        imports += ["", ""]
    lines = list(old.lines)
    first, top = span(head).start, span(old.top).start
    lines[start : span(old.node).stop] = code
    lines[top:top] = before
    lines[first:first] = imports
    return "\n".join(lines)


def _with_docstring(old: Statement, new: Statement) -> list[str]:
    """Return the lines of the new function, with the old one's docstring if the model left it out."""
    assert isinstance(new.node, Function)
    code = new.text(old.indent)
    doc, first = docstring(old.node), new.node.body[0]
    if doc and not docstring(new.node) and _has_own_line(doc, old.lines) and _has_own_line(first, new.lines):
        at = span(first).start - span(new.node).start
        indent = code[at][: -len(code[at].lstrip())]
        while code[at - 1].lstrip().startswith("#"):
            at -= 1
        opening, *rest = (old.lines[i] for i in span(doc))
        code[at:at] = [indent + opening.lstrip(), *rest]
    return code


def needs(new: Statement, offered: list[Statement], present: list[Statement], owner: str) -> list[Statement]:
    """Return what `new` uses, directly or not, that only the reply defines, in the reply's order."""
    known = {name for s in present if s.owner in ("", owner) for name in s.binds}
    wanted = [new]
    for statement in wanted:
        for name in statement.uses - known:
            known.add(name)
            wanted += [s for s in offered if name in s.binds and s.owner in ("", new.owner)][-1:]
    return [statement for statement in offered if statement in wanted[1:]]


def _has_own_line(node: ast.stmt | ast.expr, lines: list[str]) -> bool:
    return not lines[node.lineno - 1][: node.col_offset].strip()
