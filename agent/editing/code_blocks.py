"""Finding the fenced code blocks in a model's reply."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from .statements import Statement, snippet_statements

_OPENING = re.compile(r"(?P<before>[^`]*?)(?P<fence>`{3,}|^[ \t]*~{3,})(?P<info>[^`]*)")
_BARE_DEFINITION = re.compile(r"(?m)^(?:@.*\n)*(?:(?:async )?def \w+\(|class \w+[(:]).*\n(?:[ \t)].*\n|\n)*")
_PYTHON = ("", "py", "py3", "python", "python3")


@dataclass(frozen=True)
class Block:
    code: str
    language: str = ""
    info: str = ""  # all that follows the opening fence
    caption: str = ""  # the last line of text before the block
    closed: bool = True  # False if the reply ends inside the block

    @property
    def may_be_python(self) -> bool:
        return self.language in _PYTHON

    @cached_property
    def statements(self) -> list[Statement]:
        """Its Python statements, or none if it is not Python."""
        return snippet_statements(self.code) if self.may_be_python else []


def code_blocks(reply: str) -> list[Block]:
    """Return the reply's fenced blocks, in order."""
    lines = iter(re.split(r"\r\n?|\n", reply))
    blocks = []
    caption = ""
    for line in lines:
        opening = _OPENING.fullmatch(line)
        if not opening:
            caption = line.strip() or caption
            continue
        info = opening["info"].strip()
        language = re.split(r"[\s:{]", info)[0].rpartition(".")[2].lower()
        body, closed = _read_body(lines, opening["fence"].strip(), nests=language in ("md", "markdown"))
        indent = line[: len(line) - len(line.lstrip())]  # as in a list item
        if all(code.startswith(indent) for code in body if code.strip()):
            body = [code.removeprefix(indent) for code in body]
        code = "".join(f"{code}\n" for code in body)
        blocks.append(Block(code, language, info, opening["before"].strip() or caption, closed))
        caption = ""
    return blocks


def bare_definitions(reply: str) -> list[Block]:
    """Return the functions and classes that stand in a reply's prose, or on one line with their fences."""
    text = re.sub(r"\r\n?|```(?:python)? *", "\n", reply)
    return [Block(code) for code in _BARE_DEFINITION.findall(f"{text}\n")]


def _read_body(lines: Iterator[str], fence: str, nests: bool) -> tuple[list[str], bool]:
    """Take the lines up to the closing fence, and return them and whether there was one."""
    body: list[str] = []
    depth = 0
    for line in lines:
        if line.rstrip().endswith(fence):
            if not depth:
                last = line.rstrip().rstrip(fence[0])
                return [*body, last] if last.strip() else body, True
            depth -= 1
        elif nests and line.lstrip().startswith(fence):
            depth += 1
        body.append(line)
    return body, False
