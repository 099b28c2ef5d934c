"""Saving and restoring the workspace's files, inside the sandbox.

A trial's workspace is the agent's alone, so all of it is saved. In the user's own folder nothing is read in
advance: a file is saved just before the genome's code first changes it, and is restored only if nobody else
has changed it since.
"""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from . import rpc
from .editing.textfiles import is_listed, is_private, project_files

MAX_FILE, MAX_TOTAL = 2**21, 2**28  # bytes
Content = bytes | Literal["absent", "not saved"]
Checkpoint = dict[str, Content]
_CHANGED_PATHS = {"open": 1, "os.remove": 1, "os.truncate": 1, "os.rename": 2}  # of an event's arguments


class Workspace:
    """Follows the changes to the working folder, from the first checkpoint on."""

    def __init__(self, shared: bool) -> None:
        """`shared` means that the user may be changing files too."""
        self.shared = shared
        self._root, self._pid = Path.cwd(), os.getpid()
        self._originals: Checkpoint = {}  # of the files that this process has changed
        self._as_left: Checkpoint = {}  # what this process last put in them
        self._being_written: set[str] = set()
        self._foreign: set[str] = set()  # changed by someone else since
        self._versions: dict[tuple[str, int, int], Content] = {}
        self._room = MAX_TOTAL
        sys.addaudithook(self._audit)
        rpc.current().before_request.append(self._finish_writes)

    def save(self) -> Checkpoint:
        self._finish_writes()
        return dict(self._contents())

    def restore(self, saved: Checkpoint) -> tuple[list[str], list[str]]:
        """Return the files that were put back, and those that differ and were left alone."""
        now = self.save()
        restored: list[str] = []
        left: list[str] = []
        for name in sorted({*now, *saved}):
            wanted = saved.get(name, self._originals.get(name, "absent") if self._is_lazy(name) else "absent")
            if wanted != (found := now.get(name, "absent")):
                is_safe = "not saved" not in (wanted, found) and not self._is_foreign(name)
                (restored if is_safe and self._put(name, wanted) else left).append(name)
        self._finish_writes()
        return restored, left

    def _is_lazy(self, name: str) -> bool:
        """Whether a checkpoint has this file only once it has been changed."""
        return self.shared or not is_listed(name)

    def _contents(self) -> Iterator[tuple[str, Content]]:
        for name in () if self.shared else project_files():
            if name not in self._originals and "__pycache__" not in name:
                yield name, self._cached(name)
        yield from ((name, self._read(name)) for name in list(self._originals))

    def _cached(self, name: str) -> Content:
        """Read each version of a file once, and no more than `MAX_TOTAL` in all."""
        try:
            status = (self._root / name).lstat()
        except OSError:
            return "absent"
        version = name, status.st_size, status.st_ctime_ns
        if version not in self._versions:
            content = self._versions[version] = self._read(name) if self._room > 0 else "not saved"
            self._room -= len(content)
        return self._versions[version]

    def _read(self, name: str) -> Content:
        path = self._root / name
        with suppress(OSError):
            if not os.path.lexists(path):
                return "absent"
            is_plain = path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_FILE
            if is_plain and not is_private(path):
                return path.read_bytes()
        return "not saved"

    def _put(self, name: str, content: Content) -> bool:
        path = self._root / name
        with suppress(OSError):
            if path.resolve() != path:  # a folder on the way has become a link
                return False
            if isinstance(content, bytes):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            else:
                path.unlink()
            return True
        return False

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _CHANGED_PATHS or os.getpid() != self._pid:
            return
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        for given in arguments[: _CHANGED_PATHS[event]]:
            with suppress(TypeError, ValueError):  # a descriptor, or a path outside the workspace
                self._before_change(str(Path(os.path.realpath(os.fsdecode(given))).relative_to(self._root)))

    def _before_change(self, name: str) -> None:
        if name not in self._originals:
            self._originals[name] = self._read(name)
        elif name not in self._being_written:
            self._is_foreign(name)
        self._being_written.add(name)

    def _finish_writes(self) -> None:
        while self._being_written:
            name = self._being_written.pop()
            self._as_left[name] = self._read(name)

    def _is_foreign(self, name: str) -> bool:
        """Whether the user or a command has changed the file since this process did. That is remembered."""
        if self.shared and self._read(name) != self._as_left.get(name):
            self._foreign.add(name)
        return name in self._foreign


@functools.cache
def _workspace() -> Workspace:
    return Workspace(shared=rpc.current().mode == "interactive")


def checkpoint() -> Checkpoint:
    """Save the state of the project's files, for `restore`."""
    return _workspace().save()


def restore(saved: Checkpoint) -> None:
    """Put the project's files back as they were at a checkpoint, which may be used again."""
    restored, left = _workspace().restore(saved)
    if restored:
        rpc.request("note", text=f"Restored from a checkpoint: {', '.join(restored)}", for_user=True)
    if left:
        text = f"Not restored, being large, private or changed by someone else: {', '.join(left)}"
        rpc.request("note", text=text, for_user=True)
