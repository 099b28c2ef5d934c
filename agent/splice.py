"""Putting the functions of a model's reply into Python sources, in place of their namesakes."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher

_BLOCK = re.compile(r"```[\w+-]*[ \t]*\n(.*?)(?:```[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_Def = ast.FunctionDef | ast.AsyncFunctionDef
_Import = ast.Import | ast.ImportFrom


@dataclass(frozen=True)
class _Statement:
    node: ast.stmt
    top: ast.stmt  # its class, or itself
    lines: list[str]  # of the whole text that it is in

    @property
    def owner(self) -> str:
        return self.top.name if self.top is not self.node and isinstance(self.top, ast.ClassDef) else ""

    @property
    def indent(self) -> str:
        return self.lines[self.node.lineno - 1][: self.node.col_offset]

    def text(self, indent: str) -> list[str]:
        """Its lines at that indentation. The inside of a string is data, and does not move."""
        docstrings = [_docstring(node) for node in ast.walk(self.node)]
        strings = [n for n in ast.walk(self.node) if isinstance(n, ast.Constant | ast.JoinedStr)]
        fixed = {i for node in strings if node not in docstrings for i in _span(node)[1:]}
        lines = ((i, self.lines[i]) for i in _span(self.node))
        return [
            line if i in fixed or not line else indent + line.removeprefix(self.indent) for i, line in lines
        ]


def function_names(source: str) -> list[str]:
    """Of its functions and methods, or none if it is not valid Python."""
    return [s.node.name for s in _statements(source) if isinstance(s.node, _Def)]


def splice(reply: str, sources: Mapping[str, str]) -> dict[str, str]:
    """The new text of each source that the reply changes.

    A function comes with the imports, constants and helpers in the reply that it needs and the source lacks.
    """
    reply = re.sub(r"\r\n?", "\n", reply)
    offered = [statement for block in _BLOCK.findall(reply) or [reply] for statement in _block(block)]
    texts = dict(sources)
    for new in offered:
        is_change = isinstance(new.node, _Def) and not _is_stub(new.node) and not _is_quotation(new, sources)
        if is_change and (places := list(_namesakes(new, texts))):
            path, old = max(places, key=lambda place: _likeness(place[1], new))
            texts[path] = _replace(old, new, offered)
    return {path: text for path, text in texts.items() if text != sources[path]}


def _block(code: str) -> list[_Statement]:
    """A method may come indented, without its class."""
    return _statements(code) or _statements(f"if 1:\n{code}", inside=True)


def _statements(source: str, inside: bool = False) -> list[_Statement]:
    try:
        body = ast.parse(source.encode(errors="replace").decode()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    if inside and isinstance(wrapper := body[0], ast.If):
        body = [*wrapper.body, *body[1:]]
    lines = source.split("\n")
    members = (
        (node, top) for top in body for node in [top, *(top.body if isinstance(top, ast.ClassDef) else [])]
    )
    return [_Statement(node, top, lines) for node, top in members]


def _namesakes(new: _Statement, sources: Mapping[str, str]) -> Iterator[tuple[str, _Statement]]:
    (name,) = _binds(new.node)
    for path, source in sources.items():
        for old in _statements(source) if f"def {name}" in source else ():
            if isinstance(old.node, _Def) and old.node.name == name and new.owner in ("", old.owner):
                yield path, old


def _is_stub(function: _Def) -> bool:
    return all(isinstance(statement, ast.Pass) or _is_literal(statement) for statement in function.body)


def _is_quotation(new: _Statement, sources: Mapping[str, str]) -> bool:
    return any(ast.dump(old.node) == ast.dump(new.node) for _, old in _namesakes(new, sources))


def _likeness(old: _Statement, new: _Statement) -> tuple[bool, float]:
    """The parameters come first, since they tell a getter from its setter and a method from a function."""
    before, after = (re.findall(r"\w+", "\n".join(statement.text(""))) for statement in (old, new))
    return _parameters(old.node) == _parameters(new.node), SequenceMatcher(None, before, after).ratio()


def _replace(old: _Statement, new: _Statement, offered: list[_Statement]) -> str:
    assert isinstance(old.node, _Def) and isinstance(new.node, _Def)
    code = _with_docstring(old, new)
    start = _span(old.node).start if new.node.decorator_list else old.node.lineno - 1
    present = _statements("\n".join(old.lines))
    imports, before = [], []
    for needed in _needs(new, offered, present, old.owner):
        if isinstance(needed.node, _Import):
            imports += needed.text("")
        elif old.owner and (needed.owner or _parameters(needed.node)[:1] == ["self"]):
            code += ["", *needed.text(old.indent)]
        else:
            before += [*needed.text(""), "", ""]
    head = next(s.top for s in present if not _is_preamble(s.top))
    lines, first, top = list(old.lines), _span(head).start, _span(old.top).start
    lines[start : _span(old.node).stop] = code
    lines[top:top] = before
    lines[first:first] = imports + ["", ""] * bool(imports and not isinstance(head, _Import))
    return "\n".join(lines)


def _with_docstring(old: _Statement, new: _Statement) -> list[str]:
    """The new function in the old one's place. Models often leave the docstring out, and it is kept."""
    assert isinstance(new.node, _Def)
    code, doc, first = new.text(old.indent), _docstring(old.node), new.node.body[0]
    if doc and not _docstring(new.node) and _has_own_line(doc, old.lines) and _has_own_line(first, new.lines):
        at = _span(first).start - _span(new.node).start
        indent = code[at][: -len(code[at].lstrip())]
        while code[at - 1].lstrip().startswith("#"):
            at -= 1
        opening, *rest = (old.lines[i] for i in _span(doc))
        code[at:at] = [indent + opening.lstrip(), *rest]
    return code


def _needs(
    new: _Statement, offered: list[_Statement], present: list[_Statement], owner: str
) -> list[_Statement]:
    """What it uses, directly or not, that only the reply defines. They keep the reply's order."""
    known = {name for s in present if s.owner in ("", owner) for name in _binds(s.node)}
    wanted = [new]
    for statement in wanted:
        for name in _uses(statement.node) - known:
            known.add(name)
            wanted += [s for s in offered if name in _binds(s.node) and s.owner in ("", new.owner)][-1:]
    return [statement for statement in offered if statement in wanted[1:]]


def _binds(node: ast.AST) -> set[str]:
    """The names that a statement gives to its own scope."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.alias(name=name, asname=alias):
            return {alias or name.partition(".")[0]}
        case ast.Name(id=name, ctx=ast.Store()):
            return {name}
    return {name for child in ast.iter_child_nodes(node) for name in _binds(child)}


def _uses(statement: ast.stmt) -> set[str]:
    nodes = list(ast.walk(statement))
    own = {n.arg for n in nodes if isinstance(n, ast.arg)}
    own |= {name for n in nodes if isinstance(n, ast.Name | ast.alias | _Def) for name in _binds(n)}
    members = {n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) == "self"}
    return {n.id for n in nodes if isinstance(n, ast.Name)} - own | members


def _parameters(node: ast.stmt) -> list[str]:
    return [parameter.arg for parameter in node.args.args] if isinstance(node, _Def) else []


def _docstring(node: ast.AST) -> ast.expr | None:
    first = node.body[0] if isinstance(node, _Def | ast.ClassDef) and ast.get_docstring(node) else None
    return first.value if isinstance(first, ast.Expr) else None


def _is_preamble(node: ast.stmt) -> bool:
    """What must come before any import."""
    return _is_literal(node) or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


def _is_literal(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _has_own_line(node: ast.stmt | ast.expr, lines: list[str]) -> bool:
    return not lines[node.lineno - 1][: node.col_offset].strip()


def _span(node: ast.stmt | ast.expr) -> range:
    """The indices of its lines, with its decorators."""
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return range(first - 1, node.end_lineno or node.lineno)
