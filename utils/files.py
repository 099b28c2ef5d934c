"""Reading and writing files and folder trees."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO

Entry = os.DirEntry[str]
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
    """Replace a file in one step. `durable` also waits for the disk, so that it survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, durable) as file:
        for piece in [text] if isinstance(text, str) else text:
            file.write(piece.encode(errors="replace"))


@contextmanager
def replacing(path: Path, durable: bool) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the path's place once the block has written all of it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".part")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def try_lock(descriptor: int, shared: bool = False) -> bool:
    """Lock a file until it is closed. Return False at once if another holder is in the way."""
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_tree(folder: Path, files: Mapping[str, Path | bytes]) -> None:
    """Write files under `folder`. Nothing is created above it, where a stop may just have cleaned up."""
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


def walk(
    folder: Path, skip: Callable[[str, Entry], bool], ignore_errors: bool = False
) -> Iterator[tuple[str, Entry]]:
    """Yield everything but folders, each with its path from the top. No link is followed."""
    waiting = [(str(folder), "")]
    while waiting:
        path, prefix = waiting.pop()
        try:
            entries = list(os.scandir(path))
        except OSError:
            if ignore_errors:
                continue
            raise
        for entry in entries:
            name = prefix + entry.name
            if skip(name, entry):
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.append((entry.path, f"{name}/"))
            else:
                yield name, entry


def is_inside(name: str) -> bool:
    """Tell whether a relative path is plain, and so stays within its folder."""
    return "\0" not in name and {"", ".", ".."}.isdisjoint(name.split("/"))


def digest_of(files: Mapping[str, Path | bytes]) -> str:
    digest = hashlib.sha256()
    for name, source in sorted(files.items()):
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(content(source)).digest())
    return digest.hexdigest()


def content(source: Path | bytes) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()
