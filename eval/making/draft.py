"""A task before it is written down, and what a maker hands to the workshop."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...utils.files import lay_out
from ..task import OWN_PARTS

Contents = Mapping[str, Path | bytes]  # by path within the project


class Dropped(Exception):
    """A candidate makes no sound task. Candidates are counted by `reason`, so it holds no particulars."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True)
class Draft:
    issue: str
    files: Contents
    hidden: Contents = field(default_factory=dict)
    solution: Contents = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)  # task.toml; empty values are left out

    def write(self, folder: Path) -> None:
        for name in self.files:
            if name.partition("/")[0].lower() in OWN_PARTS:
                raise Dropped("a file has a name that tasks reserve", name)
        for name in [*self.files, *self.hidden, *self.solution]:
            if not is_inside(name):
                raise Dropped("a file lies outside its project", name)
        settings = "".join(f"{key} = {_toml(value)}\n" for key, value in self.options.items() if value)
        parts = {"issue.md": self.issue.strip() + "\n", "task.toml": settings}
        lay_out(folder, {name: text.encode(errors="replace") for name, text in parts.items()})
        lay_out(folder, self.files)
        lay_out(folder, {f"hidden/{name}": data for name, data in self.hidden.items()})
        lay_out(folder, {f"solution/{name}": data for name, data in self.solution.items()})


class Candidate(NamedTuple):
    name: str  # of the task's folder: see `slug`
    build: Callable[[], Draft]  # runs on a worker thread, and may raise Dropped


def slug(*words: object) -> str:
    """A folder name that is safe whatever the words hold."""
    return re.sub(r"[\W_]+", "-", " ".join(map(str, words)).lower(), flags=re.ASCII).strip("-")[:120]


def is_inside(name: str) -> bool:
    return "\0" not in name and {"", ".", ".."}.isdisjoint(name.split("/"))


def _toml(value: object) -> str:
    """JSON's strings, numbers and lists are TOML's too."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    several = isinstance(value, list) and len(value) > 3
    return json.dumps(value, ensure_ascii=False, indent=4 if several else None).replace("\x7f", r"\u007f")
