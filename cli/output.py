"""Printing. Text from tasks and models is only ever text: no escape code or markup in it takes effect."""

import json
import sys
from typing import TYPE_CHECKING

from ..utils.formatting import printable

if TYPE_CHECKING:
    from rich.console import Console


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    return Console(
        file=stream, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 200
    )


def say(text: str = "", style: str | None = None, stderr: bool = False) -> None:
    console(stderr).print(printable(text), style=style, soft_wrap=True)


def print_json(document: object) -> None:
    print(json.dumps(document, default=str))


def print_diff(diff: str) -> None:
    from rich.text import Text

    text = Text(printable(diff))
    for pattern, style in ((r"(?m)^\+.*", "green"), (r"(?m)^-.*", "red"), (r"(?m)^@@.*", "cyan")):
        text.highlight_regex(pattern, style)
    console().print(text, soft_wrap=True)
