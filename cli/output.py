"""Printing. Text from tasks and models is only ever text: no escape code or markup in it takes effect."""

import json
import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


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


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    if 0 < dollars < 0.0001:
        return "under $0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def cost(dollars: float | None) -> str:
    """Word an amount for a place where no label says that it is money."""
    return "an unknown cost" if dollars is None else money(dollars)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def print_diff(diff: str) -> None:
    from rich.text import Text

    text = Text(printable(diff))
    for pattern, style in ((r"(?m)^\+.*", "green"), (r"(?m)^-.*", "red"), (r"(?m)^@@.*", "cyan")):
        text.highlight_regex(pattern, style)
    console().print(text, soft_wrap=True)
