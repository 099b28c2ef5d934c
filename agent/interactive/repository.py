"""The repository around the user's folder, which a turn may read but not change."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from . import safe_fs
from .snapshots import MAX_ENTRIES, MAX_FILE, Files, FileState, Snapshots, digest_of

_DEPENDENCY_FOLDERS = (
    r"node_modules|bower_components|\.yarn|\.pnpm-store|\.?venv|site-packages|__pypackages__|\.eggs|\.tox|\.nox"
    r"|Pods"
)
_DEPENDENCY = re.compile(rf"(^|/)({_DEPENDENCY_FOLDERS})/")


class Siblings:
    """Lists the repository's files outside the folder, by names such as `../lib/util.py`. None is copied."""

    def __init__(self, folder: Path, root: Path, notice: Callable[[str], object]) -> None:
        self.folder, self.root, self._notice = folder, root, notice
        self.files: Files = {}
        self.sizes: dict[str, int] = {}

    def scan(self) -> None:
        """Bring the list up to date. In a repository too large to list, only the folder stays readable."""
        self.files, self.sizes = {}, {}
        for name, status in self._walk():
            digest = f"!{status.st_ctime_ns}:{name}"
            self.files[name], self.sizes[name] = FileState(status.st_mode, digest), status.st_size
            if len(self.files) > MAX_ENTRIES:
                self._notice(
                    f"{self.root} has over {MAX_ENTRIES:,} files, so the agent gets only this folder."
                )
                self.root, self.files, self.sizes = self.folder, {}, {}
                break

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        own = [self.folder, *self.folder.parents][: len(self.folder.relative_to(self.root).parts)]
        waiting = ["../" * (level + 1) for level in range(len(own))]
        skipped = {prefix + path.name for prefix, path in zip(waiting, own, strict=True)}
        while waiting:
            prefix = waiting.pop()
            with suppress(OSError), os.scandir(f"{self.folder}/{prefix}") as entries:
                for entry in entries:
                    with suppress(OSError):
                        status = entry.stat(follow_symlinks=False)
                        if (name := prefix + entry.name) not in skipped:
                            yield name, status
                            if stat.S_ISDIR(status.st_mode) and not is_always_public(name + "/"):
                                waiting.append(name + "/")


class ReadableFiles:
    """All the project's files that a turn could read: the folder's, and the rest of the repository's."""

    def __init__(self, snapshots: Snapshots, siblings: Siblings) -> None:
        self.folder, self._snapshots, self._siblings = snapshots.folder, snapshots, siblings
        self.files = snapshots.files | siblings.files if siblings.files else snapshots.files

    def content(self, version: FileState) -> bytes:
        """Return a file's bytes, or none if it is too large."""
        name = version.digest.partition(":")[2]
        if name not in self._siblings.files:
            return self._snapshots.content(version)
        return safe_fs.read(f"{self.folder}/{name}", version.mode, MAX_FILE) or b""

    def size(self, name: str) -> int:
        return self._siblings.sizes.get(name) or self._snapshots.size(name)

    def digest(self, name: str) -> str:
        version = self.files[name]
        return digest_of(self.content(version)) if name in self._siblings.files else version.digest


def is_dependency(name: str) -> bool:
    return bool(_DEPENDENCY.search(name))


def is_always_public(name: str) -> bool:
    return "/.git/" in name or is_dependency(name)
