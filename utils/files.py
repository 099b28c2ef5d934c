"""Reading and writing files and folder trees."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

IGNORED_NAMES = {
    "__pycache__",
    "__MACOSX",
    ".git",
    ".hg",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".DS_Store",
}
BUILD_FOLDERS = {"build", "dist", "node_modules", "target", "venv", ".venv"}


def write_atomically(path: Path, text: str | Iterable[str], durable: bool = True) -> None:
    """`durable` also waits for the disk, so that the file survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".part")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8", errors="replace") as file:
            file.writelines([text] if isinstance(text, str) else text)
            file.flush()
            if durable:
                os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def write_tree(folder: Path, files: Mapping[str, Path | bytes]) -> None:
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
