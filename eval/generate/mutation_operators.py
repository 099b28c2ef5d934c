"""Mutations that resemble a programmer's mistakes. Each is a splice of the text, so formatting stays."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

import libcst as cst
import libcst.matchers as m
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider, WhitespaceInclusivePositionProvider

Variant = tuple[str, cst.CSTNode]  # the kind of mutation, and what takes the node's place

_OPERATOR_PAIRS: dict[str, list[tuple[type[cst.CSTNode], type[cst.CSTNode]]]] = {
    "condition": [(cst.Equal, cst.NotEqual), (cst.Is, cst.IsNot), (cst.In, cst.NotIn), (cst.And, cst.Or)],
    "bound": [(cst.LessThan, cst.LessThanEqual), (cst.GreaterThan, cst.GreaterThanEqual)],
    "operand": [
        (cst.Add, cst.Subtract),
        (cst.AddAssign, cst.SubtractAssign),
        (cst.Multiply, cst.Divide),
        (cst.FloorDivide, cst.Modulo),
        (cst.BitAnd, cst.BitOr),
    ],
}
OPERATORS = {
    old: (kind, new)
    for kind, pairs in _OPERATOR_PAIRS.items()
    for pair in pairs
    for old, new in (pair, pair[::-1])
}
_NAME_PAIRS = (
    "True:False min:max any:all startswith:endswith lstrip:rstrip upper:lower keys:values append:extend "
    "split:rsplit find:rfind partition:rpartition floor:ceil ljust:rjust"
)
LOOKALIKES = {old: new for p in _NAME_PAIRS.split() for old, new in (p.split(":"), p.split(":")[::-1])}
_NEVER_MUTATED = cst.Annotation | cst.Decorator | cst.Raise | cst.Assert | cst.Import | cst.ImportFrom
_ORDER_MATTERS = cst.Subtract | cst.Divide | cst.FloorDivide | cst.Power
_SIDE_EFFECT = m.SimpleStatementLine(
    [m.Expr(m.Call()) | m.AugAssign() | m.Del() | m.Assign([m.AssignTarget(m.Attribute() | m.Subscript())])]
)


class Mutation(NamedTuple):
    """Puts `text` in place of the characters from `start` to `end`."""

    kind: str
    line: int
    start: int
    end: int
    text: str


class Source:
    """A parsed module, which lists its possible mutations and applies them."""

    def __init__(self, data: bytes) -> None:
        self.module = cst.parse_module(data)
        self.text = data.decode(self.module.encoding)
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|.+", self.text)
        self.offsets = [0, 0, *accumulate(map(len, lines))]  # where each line starts, counting from 1

    def mutations(self) -> list[Mutation]:
        finder = _Finder(self)
        MetadataWrapper(self.module, unsafe_skip_copy=True).visit(finder)
        return [found for found in finder.mutations if self.text[found.start : found.end] != found.text]

    def with_mutations(self, mutations: Iterable[Mutation]) -> bytes:
        text = self.text
        for mutation in sorted(mutations, key=lambda mutation: -mutation.start):
            text = text[: mutation.start] + mutation.text + text[mutation.end :]
        return text.encode(self.module.encoding)


class _Finder(cst.CSTVisitor):
    METADATA_DEPENDENCIES = (PositionProvider, WhitespaceInclusivePositionProvider)

    def __init__(self, source: Source) -> None:
        self.source = source
        self.mutations: list[Mutation] = []
        self.variables: list[str] = []  # of the function being read, the latest last
        self.attributes: list[str] = []  # of `self`, likewise

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, _NEVER_MUTATED):
            return False
        match node:
            case cst.FunctionDef():
                self.variables, self.attributes = [], []
            case cst.Param(name=cst.Name(value=name)) | cst.AssignTarget(target=cst.Name(value=name)):
                if name not in ("self", "cls", "_"):
                    self.variables.append(name)
            case cst.IndentedBlock(body=[_, _, *_]):
                self._drop_statements(node)
        variants = list(self._wrong_names(node))
        with suppress(cst.CSTValidationError):  # as when the halves of `a if b else[c]` change places
            variants += _variants(node)
        for kind, new in variants:
            place = self.get_metadata(WhitespaceInclusivePositionProvider, node)
            assert isinstance(place, CodeRange)
            if (line := place.start.line) == place.end.line:
                start, end = (self.source.offsets[line] + at.column for at in (place.start, place.end))
                self.mutations.append(Mutation(kind, line, start, end, self.source.module.code_for_node(new)))
        return True

    def _drop_statements(self, block: cst.IndentedBlock) -> None:
        for statement in block.body:
            guard = isinstance(statement, cst.If) and not statement.orelse and len(statement.body.body) == 1
            if guard or m.matches(statement, _SIDE_EFFECT):
                place = self.get_metadata(PositionProvider, statement)
                assert isinstance(place, CodeRange)
                start, end = self.source.offsets[place.start.line], self.source.offsets[place.end.line + 1]
                self.mutations.append(Mutation("dropped statement", place.start.line, start, end, ""))

    def _wrong_names(self, node: cst.CSTNode) -> Iterator[Variant]:
        """Yield the node with a neighbouring variable or attribute in place of the right one."""
        if isinstance(node, cst.Attribute) and m.matches(node.value, m.Name("self")):
            for other in _latest_other(self.attributes, node.attr.value):
                yield "wrong name", node.with_changes(attr=cst.Name(other))
            self.attributes.append(node.attr.value)
        for field in _READ_FIELDS.get(type(node), ()):
            if isinstance(name := getattr(node, field), cst.Name) and name.value in self.variables:
                for other in _latest_other(self.variables, name.value):
                    yield "wrong name", node.with_changes(**{field: name.with_changes(value=other)})


_READ_FIELDS: dict[type[cst.CSTNode], tuple[str, ...]] = {
    cst.Arg: ("value",),
    cst.Return: ("value",),
    cst.Index: ("value",),
    cst.Comparison: ("left",),
    cst.ComparisonTarget: ("comparator",),
    cst.BinaryOperation: ("left", "right"),
}


def _latest_other(names: list[str], name: str) -> list[str]:
    return [other for other in names if other != name][-1:]


def _variants(node: cst.CSTNode) -> Iterator[Variant]:
    if type(node) in OPERATORS:
        kind, other = OPERATORS[type(node)]
        yield kind, other(**{side: getattr(node, side) for side in ("whitespace_before", "whitespace_after")})
    match node:
        case cst.Name(value=name) if name in LOOKALIKES:
            kind = "condition" if name in ("True", "False") else "wrong name"
            yield kind, node.with_changes(value=LOOKALIKES[name])
        case cst.Integer(value=digits) if digits.isdecimal():
            for number in {int(digits) + 1, abs(int(digits) - 1)}:
                yield "bound", node.with_changes(value=str(number))
        case cst.UnaryOperation(operator=cst.Not(), lpar=[]):
            yield "condition", node.expression
        case cst.BooleanOperation(lpar=[]):
            yield from (("condition", side) for side in (node.left, node.right))
        case cst.IfExp():
            yield "condition", node.with_changes(body=node.orelse, orelse=node.body)
        case cst.Break():
            yield "condition", cst.Continue()
        case cst.Continue():
            yield "condition", cst.Break()
        case cst.BinaryOperation(operator=cst.Add() | cst.Subtract(), right=cst.Integer(value="1"), lpar=[]):
            yield "bound", node.left
        case cst.BinaryOperation() if isinstance(node.operator, _ORDER_MATTERS):
            yield "operand", node.with_changes(left=node.right, right=node.left)
        case cst.Call(args=[first, second, *rest]):
            yield from _wrong_arguments(node, first, second, rest)


def _wrong_arguments(
    call: cst.Call, first: cst.Arg, second: cst.Arg, rest: list[cst.Arg]
) -> Iterator[Variant]:
    if all(not arg.keyword and not arg.star and isinstance(arg.value, cst.Name) for arg in (first, second)):
        swapped = [first.with_changes(value=second.value), second.with_changes(value=first.value)]
        if not m.matches(call.func, m.Name("isinstance") | m.Name("getattr") | m.Name("super")):
            yield "operand", call.with_changes(args=[*swapped, *rest])
    *kept, before, last = call.args
    if last.keyword:
        yield "operand", call.with_changes(args=[*kept, before.with_changes(comma=last.comma)])
