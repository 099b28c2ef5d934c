"""Python source as a list of statements that know their text, and the names that they bind and use."""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom
MAIN_GUARD = "__main__"  # the name given to `if __name__ == "__main__":`
_TEST_NAME = re.compile(r"test(_|s?$)|Test[A-Z_]|\w+Test(s|Case)?$|run_tests?$")
_DEMO_NAME = re.compile(r"(?i)_*main_*$|(run_)?(example|demo|usage)(s?$|_|\d)")
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Statement:
    """A statement at the top level of a module, or directly in a class there."""

    node: ast.stmt
    top: ast.stmt  # its class, or itself
    lines: list[str]  # of the whole text that it is in

    @property
    def owner(self) -> str:
        """The name of its class, if it is in one."""
        return self.top.name if self.top is not self.node and isinstance(self.top, ast.ClassDef) else ""

    @property
    def name(self) -> str:
        """The function, class or variable that it defines, if it defines one."""
        match self.node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                return name
            case ast.AnnAssign(target=ast.Name(id=name)):
                return name
            case ast.Assign():
                return ", ".join(sorted(bound_names(ast.Tuple(self.node.targets))))
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
                return MAIN_GUARD
        return ""

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, Definition)

    @property
    def binds(self) -> set[str]:
        return bound_names(self.node)

    @property
    def uses(self) -> set[str]:
        """The names that it takes from outside itself, and the members of `self`."""
        nodes = list(ast.walk(self.node))
        own = {n.arg for n in nodes if isinstance(n, ast.arg)}
        own.update(*(bound_names(n) for n in nodes if isinstance(n, ast.Name | ast.alias | Function)))
        members = {n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) == "self"}
        return {n.id for n in nodes if isinstance(n, ast.Name)} - own | members

    @property
    def parameters(self) -> list[str]:
        return [parameter.arg for parameter in self.node.args.args] if isinstance(self.node, Function) else []

    @property
    def takes_self(self) -> bool:
        return self.parameters[:1] in (["self"], ["cls"])

    @property
    def is_stub(self) -> bool:
        """Whether it is a function with nothing in its body but a docstring, `pass` or `...`."""
        node = self.node
        return isinstance(node, Function) and all(isinstance(s, ast.Pass) or is_literal(s) for s in node.body)

    @property
    def is_test(self) -> bool:
        return bool(_TEST_NAME.match(self.name))

    @property
    def is_example(self) -> bool:
        return is_example_name(self.name)

    @property
    def is_loose(self) -> bool:
        """Whether it is run for its effect, like a call or a loop, and defines nothing."""
        is_inert = isinstance(self.node, Import | ast.Pass) or is_literal(self.node)
        return self.name in ("", MAIN_GUARD) and not self.owner and not is_inert

    @property
    def subject(self) -> str:
        """What a loose statement is about: the function that it calls, its target, or its first line."""
        match self.node:
            case ast.Expr(value=ast.Call(func=part)) | ast.Assign(targets=[part]):
                return ast.unparse(part)
            case ast.Assert():
                return "assert"
        return ast.unparse(self.node).partition("\n")[0]

    def is_same(self, other: "Statement") -> bool:
        """Whether the two differ in layout and comments at most."""
        return ast.dump(self.node) == ast.dump(other.node)

    @property
    def indent(self) -> str:
        return self.lines[self.node.lineno - 1][: self.node.col_offset]

    def text(self, indent: str) -> list[str]:
        """Return its lines at that indentation. The inside of a string is data, and does not move."""
        docstrings = [docstring(node) for node in ast.walk(self.node)]
        strings = [n for n in ast.walk(self.node) if isinstance(n, ast.Constant | ast.JoinedStr)]
        fixed = {i for node in strings if node not in docstrings for i in span(node)[1:]}
        lines = ((i, self.lines[i]) for i in span(self.node))
        return [
            line if i in fixed or not line else indent + line.removeprefix(self.indent) for i, line in lines
        ]


def statements(source: str) -> list[Statement]:
    """Return the statements of a module, or none if it is not valid Python."""
    try:
        return _with_members(_parse(source).body, source)
    except _UNPARSABLE:
        return []


def snippet_statements(code: str) -> list[Statement]:
    """Return the statements of code from a reply, where a method may come indented, without its class."""
    if found := statements(code):
        return found
    wrapped = f"if 1:\n{code}"
    try:
        wrapper, *rest = _parse(wrapped).body
    except _UNPARSABLE:
        return []
    assert isinstance(wrapper, ast.If)
    return _with_members([*wrapper.body, *rest], wrapped)


def syntax_error(source: str) -> str:
    """Return why the source is not valid Python, or nothing if it is."""
    try:
        _parse(source)
    except SyntaxError as error:
        return f"{error.msg}, in line {error.lineno}: {(error.text or '').strip()}"
    except _UNPARSABLE as error:
        return str(error) or "it is nested too deeply"
    return ""


@lru_cache(8)  # one message may quote several parts of a long file
def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source.encode(errors="replace").decode())


def _with_members(body: list[ast.stmt], source: str) -> list[Statement]:
    lines = source.split("\n")
    found = []
    for top in body:
        members = top.body if isinstance(top, ast.ClassDef) else []
        found += [Statement(node, top, lines) for node in [top, *members]]
    return found


def bound_names(node: ast.AST) -> set[str]:
    """Return the names that a statement gives to its own scope."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.alias(name=name, asname=alias):
            return {alias or name.partition(".")[0]}
        case ast.Name(id=name, ctx=ast.Store()):
            return {name}
    return {name for child in ast.iter_child_nodes(node) for name in bound_names(child)}


def docstring(node: ast.AST) -> ast.expr | None:
    first = node.body[0] if isinstance(node, Definition) and ast.get_docstring(node) else None
    return first.value if isinstance(first, ast.Expr) else None


def span(node: ast.stmt | ast.expr) -> range:
    """Return the indices of a node's lines, with its decorators."""
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return range(first - 1, node.end_lineno or node.lineno)


def is_literal(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_preamble(node: ast.stmt) -> bool:
    """Whether a statement must come before any import."""
    return is_literal(node) or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


def is_example_name(name: str) -> bool:
    """Whether this is what models call the code that shows off or tests their answer."""
    return bool(_TEST_NAME.match(name) or _DEMO_NAME.match(name))
