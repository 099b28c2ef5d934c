"""Parsers that each read a component's new source from a model's reply, or raise Unusable."""

import ast
import re
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...utils.syntax import parse
from ..proposal import one_line
from .components import UNPARSABLE, Component, assignment

Parser = Callable[[Component, str], str]
LARGEST_STEP = 10  # a number further off than this factor is more likely a list marker or a typo


class Unusable(Exception):
    """The reply held no new value."""


def read_rule(component: Component, reply: str) -> str:
    """Append the reply's "Always ..." sentence to the prompt."""
    if not (rule := re.search(r'(?i)\balways( [^".!?\n]+)', reply)):
        raise Unusable("the reply held no rule")
    return assignment(component, f"{component.value} Always{rule[1].rstrip()}.".strip())


def read_direction(component: Component, reply: str) -> str:
    """Double or halve the constant, as the reply says."""
    assert isinstance(component.value, int | float)
    if not (word := re.search(r"(?i)\b(?:(high|increas|rais)|low|decreas|reduc)", reply)):
        raise Unusable("the reply said neither higher nor lower")
    doubled = component.value * 2 or 1
    return _number(component, doubled if word[1] else component.value / 2)


def read_prompt(component: Component, reply: str) -> str:
    quoted = re.match(r'(?:[^"]{0,200}[:\n]\s*)?"+(.+?)"+(\n\n|[^"]*\Z)', reply.strip(), re.DOTALL)
    text = (quoted[1] if quoted else reply).strip()
    if text.count('"') == 1:  # the other of the pair was forgotten or cut off
        text = text.strip('"')
    if _words(text) in ([], _words(str(component.value))):
        raise Unusable("the reply held no instruction in other words")
    return assignment(component, text)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def read_constant(component: Component, reply: str) -> str:
    assert isinstance(component.value, int | float)
    if isinstance(component.value, bool):
        if re.search(rf"(?i)\b{not component.value}\b", reply):
            return assignment(component, not component.value)
    else:
        present = assignment(component, component.value)
        digits = re.sub(r"(?<=\d),(?=\d{3})|^\d+\. ", "", reply, flags=re.MULTILINE)
        # The last, since a model tends to repeat the question before it answers.
        for value in map(float, re.findall(r"(?<![\w.])\d{1,9}(?:\.\d+)?", digits)[::-1]):
            if _is_plausible(component, value) and _number(component, value) != present:
                return _number(component, value)
    raise Unusable(f"the reply held no likely value other than {component.value}")


def _is_plausible(component: Component, value: float) -> bool:
    assert isinstance(component.value, int | float)
    if component.name.endswith("TEMPERATURE"):
        return value <= 2
    return not component.value or 1 / LARGEST_STEP <= value / component.value <= LARGEST_STEP


def _number(component: Component, value: float) -> str:
    is_count = isinstance(component.value, int) and not component.name.endswith("TEMPERATURE")
    return assignment(component, round(value) if is_count else value)


def read_function(component: Component, reply: str) -> str:
    """Extract the named function and its helpers. The kit's `splice` is not thread-safe, so is not used."""
    for block in re.findall(r"^ *```\w*\n(.*?)(?:^ *```|\Z)", reply, re.DOTALL | re.MULTILINE) or [reply]:
        with suppress(*UNPARSABLE):
            code = textwrap.dedent(block)
            body, lines = parse(code).body, code.split("\n")
            if any(isinstance(node, ast.FunctionDef) and node.name == component.name for node in body):
                kept = [node for node in body if _belongs(node, component.name)]
                return "\n\n\n".join("\n".join(lines[node.lineno - 1 : node.end_lineno]) for node in kept)
    raise Unusable(f"the reply held no valid Python function called {component.name}")


def _belongs(node: ast.stmt, name: str) -> bool:
    """Tell whether a statement is the function, a helper or an import, and not an example of its use."""
    if isinstance(node, ast.FunctionDef):
        return node.name == name or node.name.startswith("_")
    return isinstance(node, ast.Import | ast.ImportFrom)


def read_choice(menu: Sequence[str], reply: str) -> str:
    """Return the item that the reply names or numbers first. A reply that repeats the menu chooses none."""
    pattern = "|".join(name.replace("_", "[ _-]") for name in menu)
    if len(re.findall(rf"(?im)^\W*\d\W+(?:{pattern}):", reply)) < 2:
        for number, name in re.findall(rf"(?i)\b(?:(?<!\d\.)(\d)(?!\.\d)|({pattern}))\b", reply):
            if name:
                return re.sub("[ -]", "_", name.lower())
            if 1 <= int(number) <= len(menu):
                return menu[int(number) - 1]
    raise Unusable("the reply chose no technique")


def read_note(reply: str) -> str:
    """Return the reply's first paragraph, without a lead-in, a code fence, a bullet or quotes around it."""
    text = re.sub(r"(?m)^```\w*$|\A.*:[ \t]*\n", "", reply.strip())
    note = re.sub(r"^([-*]|\d\.) ", "", first_paragraph(text))
    return note[1:-1] if re.fullmatch(r'"[^"]*"', note) else note


def first_paragraph(text: str) -> str:
    return one_line(text.strip().partition("\n\n")[0].partition("```")[0])


PARSERS: dict[str, Parser] = {"prompt": read_prompt, "constant": read_constant, "function": read_function}
