"""The files that go to the model along with a request: those named with `@`, and the project's notes."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ...errors import UserError
from ..host.project_notes import CUT, preferred
from .project import up_to

MAX_PATH_WORDS = 8


def mentioned(folder: Path, root: Path, text: str, notice: Callable[[str], object]) -> dict[str, str]:
    """Map each `@` mention that names a file to that file's path from the folder."""
    found = {mention: _find(folder, root, mention, notice) for mention in dict.fromkeys(_mentions(text))}
    return {mention: name for mention, name in found.items() if name}


def project_notes(folder: Path, root: Path, notice: Callable[[str], object]) -> list[str]:
    """Return the AGENTS.md, or else the CLAUDE.md, of each folder from the root down, in any letter case."""
    found = []
    for place in reversed(up_to(root, folder)):
        if best := preferred(path.name for path in place.glob("*.[mM][dD]")):
            found.append(_find(folder, root, os.path.relpath(place / best, folder), notice))
    return list(dict.fromkeys(filter(None, found)))


def read_start(path: Path, most: int) -> str:
    """Read a text file, and mark the place if it is cut short."""
    with path.open("rb") as file:
        data, goes_on = file.read(most), bool(file.read(1))
    text = require_text(data, str(path))
    return text + CUT if goes_on else text


def require_text(data: bytes, source: str) -> str:
    if b"\0" in data:
        raise UserError(f"{source} is not UTF-8 text: it is binary, or saved as UTF-16. Save it as UTF-8.")
    return data.decode("utf-8-sig", "replace")


def _mentions(text: str) -> Iterator[str]:
    """Yield all that each `@` might name, since a path can have spaces in it."""
    for rest in re.findall(r"(?<!\S)@(?=(\S.{0,999}))", text):
        for word in [*re.finditer(r"\S+", rest)][:MAX_PATH_WORDS]:
            yield rest[: word.end()].rstrip(".,;:!?)")


def _find(folder: Path, root: Path, name: str, notice: Callable[[str], object]) -> str | None:
    try:
        path = (folder / name).resolve()
        if not path.is_file():
            return None
    except (OSError, RuntimeError, ValueError):  # any word can follow an `@`
        return None
    if not path.is_relative_to(root):  # a link that leads out may be the agent's own
        notice(f"{name} is outside this project, so it was not sent. Copy it in, or paste its text.")
        return None
    return os.path.relpath(path, folder)
