"""Reading back what an agent changed in its folder."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..utils.files import BUILD_FOLDERS, IGNORED_NAMES, Entry, content, walk

Changes = dict[str, bytes | None]  # None is a deletion
MAX_NEW_FILE, MAX_CHANGES = 2**20, 32 * 2**20
_NO_LINK = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class TooManyChanges(Exception):
    """The changes are too large to read back."""


def changes(folder: Path, original: Mapping[str, Path | bytes]) -> Changes:
    """Return what differs from `original`, once the sandbox has stopped. A link counts as a deletion."""
    found: Changes = dict.fromkeys(original)
    skipped = (IGNORED_NAMES | BUILD_FOLDERS) - {part for name in original for part in name.split("/")}

    def skip(_: str, entry: Entry) -> bool:
        if entry.name not in skipped:
            return False
        return entry.is_symlink() or not os.path.lexists(f"{entry.path}/__init__.py")  # a package is source

    room = MAX_CHANGES
    for name, entry in walk(folder, skip, ignore_errors=True):
        before = content(original[name]) if name in original else None
        with suppress(OSError):  # unreadable counts as deleted too
            if not entry.is_file(follow_symlinks=False) or (before is None and not name.isprintable()):
                continue
            if entry.stat().st_size > MAX_NEW_FILE + len(before or b""):
                continue
            after = _read(folder, name)
            if after == before:
                del found[name]
            elif before is not None or b"\0" not in after:  # a new binary file is a build product
                found[name] = after
                room -= len(after) + 4096
        if room < 0:
            raise TooManyChanges(f"changed over {MAX_CHANGES // 2**20} MB of files")
    return dict(sorted(found.items()))


def _read(folder: Path, name: str) -> bytes:
    """Read a file without following a link, even one that a warm runner's interpreter has just made."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        for part in name.split("/"):
            above, descriptor = descriptor, os.open(part, _NO_LINK, dir_fd=descriptor)
            os.close(above)
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read() or b""
    finally:
        os.close(descriptor)
