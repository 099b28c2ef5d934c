"""Listing a project's files, and reading and writing them without harm to their encoding or line endings."""

import codecs
import copy
import functools
import io
import os
import re
import stat
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, tee
from pathlib import Path

from ..types import is_test
from .statements import syntax_error

LANGUAGES = {
    ".py": "python",
    ".js": "js",
    ".ts": "ts",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
    ".c": "c",
}
MAX_SOURCES = 1000
_SKIPPED_FOLDERS = ("venv", "node_modules", "target")
_LINE_NUMBER = re.compile(r"(?m)^ *\d+│")  # with a bar that data does not use, as it does a tab or `|`
_PRIVATE = b"# [private"  # how the placeholder starts that the sandbox shows in place of a private file
_listings: list[tuple[Iterator[str], Iterator[Path]]] = []  # of all files and of sources, in `one_listing`


@contextmanager
def one_listing() -> Iterator[None]:
    """Within the block, let `known_files` and `source_files` share one lazy walk of the project."""
    files, for_sources = tee(project_files())
    _listings.append((files, tee(_sources(for_sources))[0]))
    try:
        yield
    finally:
        _listings.pop()


def known_files() -> Iterator[str]:
    """Yield the paths of `project_files`, which within `one_listing` may be out of date."""
    return copy.copy(_listings[-1][0]) if _listings else project_files()


def source_files() -> list[Path]:
    """Return the project's source files, without tests, empty files and private ones."""
    return list(copy.copy(_listings[-1][1]) if _listings else _sources(project_files()))


def project_files() -> Iterator[str]:
    """Yield the paths in the project, apart from those in hidden folders and dependencies."""
    for folder, folders, names in os.walk("."):
        folders[:] = sorted(filter(_is_searched, folders))
        prefix = f"{folder}/".removeprefix("./")
        yield from (prefix + name for name in sorted(names))  # a Path for each is slow in a large project


def is_listed(path: str) -> bool:
    """Whether `project_files` would yield this path."""
    return all(map(_is_searched, path.split("/")[:-1]))


def _is_searched(folder: str) -> bool:
    return folder[0] != "." and folder not in _SKIPPED_FOLDERS


def _sources(names: Iterator[str]) -> Iterator[Path]:
    paths = (Path(name) for name in names if name.endswith(tuple(LANGUAGES)) and not is_test(name))
    return islice(filter(_has_visible_text, paths), MAX_SOURCES)


def _has_visible_text(path: Path) -> bool:
    try:
        status = path.stat()
    except OSError:
        return False
    is_filled = stat.S_ISREG(status.st_mode) and status.st_size > 0
    return is_filled and _is_visible(str(path), status.st_ino, status.st_ctime_ns)


@functools.cache
def _is_visible(path: str, inode: int, changed_ns: int) -> bool:
    """Look once at each version of a file. In the user's folder, every `open` waits for the file monitor."""
    return os.access(path, os.R_OK) and not is_private(path)


def is_private(path: str | Path) -> bool:
    """Whether the sandbox shows a placeholder in place of this file."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(len(_PRIVATE)) == _PRIVATE


def is_python(path: str | Path) -> bool:
    """Whether this is a file of valid Python."""
    try:
        return Path(path).suffix == ".py" and Path(path).is_file() and not syntax_error(read_text(path))
    except (OSError, ValueError):  # it cannot be read, or is not text
        return False


def syntax_warning(path: str | Path) -> str:
    """Return a line to add to a tool's result if a Python file does not parse, or else nothing."""
    error = Path(path).suffix == ".py" and syntax_error(read_text(path))
    version = f"{sys.version_info.major}.{sys.version_info.minor}"  # the project may use a newer one
    return f"\nWarning: it is not valid Python {version}: {error}" if error else ""


def show_file(path: str | Path) -> str:
    """Return a file's name, and its text in a code block."""
    return f"{path}:\n```{LANGUAGES.get(Path(path).suffix, '')}\n{read_text(path).strip()}\n```"


def show_lines(path: str | Path, first: int, last: int, chars: int) -> str:
    """Return a file's lines with their numbers, up to `last` (0 for all) or so many characters."""
    lines = io.StringIO(read_text(path, errors="replace")).readlines()
    first = max(first, 1)
    if first > len(lines) > 0:
        raise ValueError(f"{path} has only {len(lines)} lines")
    wanted = lines[first - 1 : last if last >= first else None]
    text = "".join(f"{number}│{line}" for number, line in enumerate(wanted, first))
    if len(text) <= chars:
        return text
    shown = text[:chars].rpartition("\n")[0] or text[:chars]
    following = first + shown.count("\n") + 1
    return f"{shown}\n[... more from line {following}]"


def without_line_numbers(text: str, path: str | Path) -> str:
    """Remove the numbers of `show_lines` from text for a file, unless the file itself has such numbers."""
    if not _LINE_NUMBER.search(text) or (Path(path).is_file() and _LINE_NUMBER.search(read_text(path))):
        return text
    return _LINE_NUMBER.sub("", text)


def read_text(path: str | Path, errors: str = "surrogateescape") -> str:
    """Return a file's text with no BOM and no CRLF. Bytes that are not UTF-8 can be written back."""
    return Path(path).read_bytes().decode("utf-8-sig", errors).replace("\r\n", "\n")


def write_text(path: str | Path, text: str) -> None:
    """Create a file, or replace its text and keep its BOM and line endings."""
    if Path(path).is_file():
        replace_text(path, read_text(path), text)
    else:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(text.encode("utf-8", "surrogateescape"))


def replace_text(path: str | Path, old: str, new: str) -> None:
    """Replace the first `old` in a file's text, as `read_text` gives it, and change no other byte."""
    if is_private(path):
        raise PermissionError(f"{path} is private, so it cannot be changed")
    data = Path(path).read_bytes()
    raw = data.decode("utf-8-sig", "surrogateescape")
    start = raw.replace("\r\n", "\n").index(old)
    start, end = _raw_index(raw, start), _raw_index(raw, start + len(old))
    if "\r\n" in raw:
        commonest = "\r\n" if raw.count("\r\n") * 2 > raw.count("\n") else "\n"
        new = _keep_line_endings(raw[start:end], new, commonest)
    encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    Path(path).write_bytes((raw[:start] + new + raw[end:]).encode(encoding, "surrogateescape"))


def _raw_index(raw: str, index: int) -> int:
    """Turn an index that counts each CRLF as one character into an index of `raw`."""
    for ending in re.finditer("\r\n", raw):
        if ending.start() >= index:
            break
        index += 1
    return index


def _keep_line_endings(before: str, after: str, commonest: str) -> str:
    """Give each line that stays its own ending, and each new line the commonest."""
    originals: dict[str, deque[str]] = defaultdict(deque)
    for line in io.StringIO(before):
        originals[line.replace("\r\n", "\n")].append(line)
    lines = io.StringIO(after.replace("\r\n", "\n"))
    return "".join(
        originals[line].popleft() if originals[line] else line.replace("\n", commonest) for line in lines
    )
