"""Reading and writing a folder that untrusted code could change. No link is ever followed."""

import io
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ...errors import UserError
from ...utils.files import replacing

Stamp = tuple[int, int, int, int, int]  # mode, size, inode, and the times of modification and of change
Listings = dict[tuple[str, int], list[str]]  # by a folder's path and its time of change
_LOOSE = re.compile(r"\.git/objects/\w\w/")
_NO_FOLLOW = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def find_changed(
    folder: Path, known: Mapping[str, Stamp], settled: Listings, most: float
) -> tuple[dict[str, Stamp], set[str]]:
    """Return the entries that differ from those known, and the names of those that have gone.

    It runs twice a turn over every file, so it builds as little as it can. Git's loose objects are
    read-only, so a folder of them is noted in `settled`, and not listed again until it changes itself.
    """
    stale: dict[str, Stamp] = {}
    seen: list[str] = []
    waiting, started = [("", 0)], time.time_ns()
    with ExitStack() as unlocked:
        while waiting:
            prefix, changed = key = waiting.pop()
            if key in settled:
                seen += settled[key]
                continue
            start, queued = len(seen), len(waiting)
            with suppress(OSError), _listing(f"{folder}/{prefix[:-1]}", unlocked) as entries:
                for entry in entries:
                    try:
                        got = entry.stat(follow_symlinks=False)
                    except OSError:
                        continue
                    seen.append(name := prefix + entry.name)
                    if stat.S_ISDIR(mode := got.st_mode):
                        stamp = (mode, 0, 0, 0, 0)
                        waiting.append((name + "/", got.st_ctime_ns))
                    else:
                        stamp = (mode, got.st_size, got.st_ino, got.st_mtime_ns, got.st_ctime_ns)
                    if stamp != known.get(name):
                        stale[name] = stamp
            if _LOOSE.fullmatch(prefix) and len(waiting) == queued and not is_fresh(changed, started):
                settled[key] = seen[start:]
            if len(seen) > most:
                raise UserError(f"{folder} has over {most:,} files. Start in the folder of one project.")
    all_there = len(seen) - sum(name not in known for name in stale) == len(known)
    return stale, set() if all_there else known.keys() - seen


def is_fresh(changed: int, looked: int) -> bool:
    """Whether an entry could change again, unseen, within the same tick of its file system's clock."""
    return changed > looked - (20_000_000 if changed % 10**9 else 2 * 10**9)


@contextmanager
def _listing(path: str, unlocked: ExitStack) -> Iterator[Iterator[os.DirEntry[str]]]:
    if not os.access(path, os.R_OK | os.X_OK):  # git runs a hook in a folder that cannot be listed
        _unlock(Path(path), unlocked)
    handle = os.open(path, _NO_FOLLOW | os.O_DIRECTORY)
    try:
        with os.scandir(handle) as entries:
            yield entries
    finally:
        os.close(handle)


def identity(inode: int, size: int, modified_ns: int) -> str:
    """Return a substitute for the digest of a file that is not read."""
    return f"!{inode}:{size}:{modified_ns}"


def open_file(path: str) -> BinaryIO:
    return os.fdopen(os.open(path, _NO_FOLLOW), "rb")


def read(path: str, mode: int, most: int) -> bytes | None:
    """Return a file's content or a link's target, or None if it is too long or cannot be read."""
    with suppress(OSError):
        if stat.S_ISLNK(mode):
            return os.fsencode(Path(path).readlink())
        if stat.S_ISREG(mode):
            with open_file(path) as file:
                return file.read() if os.fstat(file.fileno()).st_size <= most else None
    return None


@contextmanager
def writable_path(folder: Path, name: str, make: bool = False) -> Iterator[Path]:
    """Yield an entry's path, with its parents writable for now. Raise OSError if one is a link."""
    with ExitStack() as unlocked:
        path = folder
        for part in name.split("/"):
            if make:
                with suppress(FileExistsError):
                    path.mkdir()
            if not stat.S_ISDIR(path.lstat().st_mode):
                raise NotADirectoryError(str(path))
            _unlock(path, unlocked)
            path /= part
        yield path


def remove(path: Path) -> None:
    """Remove a file, a link or an empty folder."""
    if stat.S_ISDIR(path.lstat().st_mode):
        path.rmdir()
    else:
        path.unlink()


def write(path: Path, mode: int, data: bytes) -> None:
    """Create a folder, link or file. A file is replaced whole, so its hard links are not touched."""
    if stat.S_ISDIR(mode):
        if path.is_symlink() or not path.is_dir():
            path.mkdir()
        path.chmod(stat.S_IMODE(mode))
    elif stat.S_ISLNK(mode):
        path.unlink(missing_ok=True)
        path.symlink_to(os.fsdecode(data))
    else:
        write_file(path, mode, io.BytesIO(data))


def write_file(path: Path, mode: int, source: BinaryIO, durable: bool = False) -> None:
    with replacing(path, durable) as file:
        shutil.copyfileobj(source, file)
        file.flush()  # first, since a write clears the set-user-id bit
        os.fchmod(file.fileno(), stat.S_IMODE(mode))


def parents(name: str) -> Iterator[str]:
    """Yield a path's parents, innermost first. The last is the top, which has the empty name."""
    while name:
        name = name.rpartition("/")[0]
        yield name


def _unlock(path: Path, afterwards: ExitStack) -> None:
    if ~(mode := path.lstat().st_mode) & stat.S_IRWXU:
        with suppress(PermissionError):  # someone else's, so the agent could not lock it either
            path.chmod(stat.S_IMODE(mode) | stat.S_IRWXU)
            afterwards.callback(path.chmod, stat.S_IMODE(mode))
