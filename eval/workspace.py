"""Laying a project out in a folder, and reading back what an agent did to it."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from .task import CLUTTER

Changes = dict[str, bytes | None]  # None is a deletion
MAX_NEW_FILE, MAX_CHANGES = 2**20, 32 * 2**20
BUILD_FOLDERS = {"build", "dist", "node_modules", "target", "venv", ".venv"}


class TooManyChanges(Exception):
    pass


def lay_out(folder: Path, files: Mapping[str, Path | bytes]) -> None:
    # Never above `folder`: on a stop, its parent may just have been cleared away.
    direct = {PurePosixPath(name.rpartition("/")[0]) for name in files}
    for parent in sorted({above for path in direct for above in (path, *path.parents)}):
        (folder / parent).mkdir(exist_ok=True)
    for name, source in files.items():
        target = folder / name
        if isinstance(source, bytes):
            target.write_bytes(source)
            continue
        shutil.copyfile(source, target)
        if source.stat().st_mode & 0o100:
            target.chmod(0o755)


def changes(folder: Path, original: Mapping[str, Path | bytes]) -> Changes:
    """Call it once the box has stopped. No link is followed: a file that became one counts as deleted."""
    found: Changes = dict.fromkeys(original)
    skipped = (CLUTTER | BUILD_FOLDERS) - {part for name in original for part in name.split("/")}
    room = MAX_CHANGES
    for name, entry in walk(folder, skipped):
        before = content(original[name]) if name in original else None
        with suppress(OSError):  # unreadable counts as deleted too
            if not entry.is_file(follow_symlinks=False) or (before is None and not name.isprintable()):
                continue
            if entry.stat().st_size > MAX_NEW_FILE + len(before or b""):
                continue
            after = Path(entry.path).read_bytes()
            if after == before:
                del found[name]
            elif before is not None or b"\0" not in after:  # a new binary file is a build product
                found[name] = after
                room -= len(after) + 4096
        if room < 0:
            raise TooManyChanges(f"changed over {MAX_CHANGES // 2**20} MB of files")
    return dict(sorted(found.items()))


def walk(folder: Path, skipped: set[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything that is not a real folder, by its path from the top."""
    waiting = [(str(folder), "")]
    while waiting:
        path, prefix = waiting.pop()
        entries = []
        with suppress(OSError):
            entries = [entry for entry in os.scandir(path) if entry.name not in skipped or _is_package(entry)]
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                waiting.append((entry.path, f"{prefix}{entry.name}/"))
            else:
                yield prefix + entry.name, entry


def _is_package(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and os.path.lexists(f"{entry.path}/__init__.py")


def content(source: Path | bytes) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()
