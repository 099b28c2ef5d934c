"""Watches what a sandbox opens and changes in the user's own folder, under either Linux back end.

It has three jobs. It asks the host before a private file is read, and substitutes a placeholder if the answer
is no. It asks the host before a file that undo has no copy of is changed. And it journals each path that the
sandbox changes, so that the user's edits at the same time can be told apart.

The kernel reads a call's path again after the monitor has, so a program that swaps the path in between can
get past it. The back end's own rules, which keep the sandbox inside the folder, have no such gap.
"""

import errno
import math
import os
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..rpc import Channel
from . import linux
from .notification import AT_FDCWD, SystemCall
from .seccomp import ALLOW, ASK_SUPERVISOR, MISSING, PRETEND, Rule
from .spec import SandboxSpec

PLACEHOLDER = b"# [private: the user has not shared this file, and can attach it with @PATH]\n"
_WRITING = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
_RENAME_EXCHANGE = 2
_START_SLACK_SECONDS = 60  # the host lists the private files some time before the monitor starts


class _Path(NamedTuple):
    """Which of a call's arguments hold a path, and the descriptor of the directory that it starts from."""

    name: int | None
    directory: int | None = None


_OPENS = {"open": _Path(0), "openat": _Path(1, 0), "creat": _Path(0), "truncate": _Path(0)}
_REMOVALS = {"unlink": _Path(0), "unlinkat": _Path(1, 0), "rmdir": _Path(0)}
_MODE_CHANGES = {"chmod": _Path(0), "fchmodat": _Path(1, 0), "fchmod": _Path(None, 0)}
_CREATIONS = {
    "mkdir": _Path(0),
    "mkdirat": _Path(1, 0),
    "mknod": _Path(0),
    "mknodat": _Path(1, 0),
    "symlink": _Path(1),
    "symlinkat": _Path(2, 1),
}
_RENAMES = {
    "rename": (_Path(0), _Path(1)),
    "renameat": (_Path(1, 0), _Path(3, 2)),
    "renameat2": (_Path(1, 0), _Path(3, 2)),
}
_LINKS = {"link": (_Path(0), _Path(1)), "linkat": (_Path(1, 0), _Path(3, 2))}


def rules(spec: SandboxSpec) -> list[Rule]:
    """Return the seccomp rules that send file calls to the monitor, if the sandbox has one."""
    if not spec.journal:
        return []
    found = [
        Rule("openat2 fchmodat2", MISSING),  # callers fall back to the older calls
        Rule("prctl", PRETEND, 0, linux.PR_SET_DUMPABLE),  # or the caller's paths could not be read
    ]
    if spec.private is None:
        found += [Rule("open", ALLOW, 1, 0, _WRITING), Rule("openat", ALLOW, 2, 0, _WRITING)]
    calls = [*_OPENS, *_REMOVALS, *_MODE_CHANGES, *_CREATIONS, *_RENAMES, *_LINKS]
    return [*found, Rule(" ".join(calls), ASK_SUPERVISOR)]


class Journal:
    """A file of the paths that a sandbox has changed, each ended by a NUL. Its mtime is a heartbeat.

    `PATH/` stands for all in a folder, and `/inode/N` for every name of a file that has hard links.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.entries: set[str] = set()
        self._is_synced = True

    def add(self, entry: str) -> None:
        if entry in self.entries:
            return
        self.entries.add(entry)
        self._is_synced = False
        try:
            with os.fdopen(os.open(self._path, os.O_WRONLY | os.O_APPEND), "wb") as file:
                file.write(os.fsencode(entry) + b"\0")
        except OSError:  # with no journal every change counts as the sandbox's, so undo misses none
            self._path.unlink(missing_ok=True)

    def sync(self) -> None:
        with suppress(OSError), self._path.open("rb") as file:
            os.utime(file.fileno())
            if not self._is_synced:
                os.fsync(file.fileno())
        self._is_synced = True


class FileMonitor:
    """Inspects each file call in the supervisor, before the kernel carries it out."""

    def __init__(self, spec: SandboxSpec, host: Channel) -> None:
        self.journal = Journal(Path(spec.journal))
        self._host = host
        self._prefix = spec.workspace + "/"
        self._root = spec.root + "/"
        self._is_writable = spec.workspace in spec.writable
        self._private, self._uncopied = set(spec.private or ()), set(spec.uncopied)
        self._listed_at = math.inf if spec.private is None else time.time() - _START_SLACK_SECONDS
        self._seen = set(self._private)
        host.send({"pid": os.getpid()})

    def inspect(self, call: SystemCall) -> bool:
        """Return whether the call may go on. If not, it has been answered, or OSError gives its error."""
        if call.name in _OPENS:
            return self._open(call)
        if call.name in _REMOVALS:
            self._before_change(_resolve(call, _REMOVALS[call.name], follow=False), destroys=True)
        elif call.name in _MODE_CHANGES:
            self._record(_resolve(call, _MODE_CHANGES[call.name]))
        elif call.name in _CREATIONS:
            self._record(_resolve(call, _CREATIONS[call.name], follow=False))
        elif call.name in _RENAMES:
            self._rename(call)
        elif call.name in _LINKS:
            source, target = _LINKS[call.name]
            self._add_name(_resolve(call, source), _resolve(call, target, follow=False))
        return True

    def _open(self, call: SystemCall) -> bool:
        flags = _open_flags(call)
        if flags & (os.O_PATH | os.O_DIRECTORY):
            return True
        path = _resolve(call, _OPENS[call.name])
        if path in self._private and not os.path.lexists(path):
            self._private.discard(path)
        truncates = bool(flags & os.O_TRUNC) and call.name != "truncate"
        reads = flags & os.O_ACCMODE != os.O_WRONLY and not truncates
        if reads and self._is_new(path) and not self._ask("new", path):
            self._private.add(path)
        if flags & os.O_CREAT and _compiled_from(path) in self._private:
            raise PermissionError(errno.EACCES, path)  # Python would take it for the real module's bytecode
        if reads and path in self._private:
            if not self._ask("read", path):
                _substitute(call, flags)
                return False
            self._private.discard(path)
        if flags & _WRITING:
            self._before_change(path, destroys=not flags & os.O_APPEND)
        if truncates and path in self._private and Path(path).stat().st_mode & stat.S_IWUSR:
            # What it holds from now on is the sandbox's own. The call itself could still fail.
            os.truncate(call.outside(path), 0)
            self._private.discard(path)
        return True

    def _is_new(self, path: str) -> bool:
        """Whether someone else has lately made a file that is now read for the first time."""
        if not path.startswith(self._root) or path in self._seen or not Path(path).is_file():
            return False
        self._seen.add(path)
        is_own = path.removeprefix(self._prefix) in self.journal.entries
        return not is_own and os.lstat(path).st_ctime > self._listed_at

    def _rename(self, call: SystemCall) -> None:
        source, target = (_resolve(call, path, follow=False) for path in _RENAMES[call.name])
        self._before_change(target, destroys=True)
        if not target.startswith(self._prefix):  # it leaves the folder, and may not come back
            for path in _within(self._uncopied, source):
                self._before_change(path, destroys=False)
        self._add_name(source, target)
        if call.name == "renameat2" and call.integer(4) & _RENAME_EXCHANGE:
            self._add_name(target, source)

    def _add_name(self, source: str, target: str) -> None:
        """Note that a file, or all in a directory, is about to be reachable under another name."""
        for path in (source, target):
            self._record(path)
            self._record(path + "/")  # which stands for everything inside
        self._uncopied |= {target + path.removeprefix(source) for path in _within(self._uncopied, source)}
        for path in _within(self._private, source):
            moved = target + path.removeprefix(source)
            self._private.add(moved)
            self._ask("moved", moved, source=path)

    def _before_change(self, path: str, destroys: bool) -> None:
        if path.startswith(self._root) and not self._may_change(path):
            raise OSError(errno.EROFS, path)  # as the back end would, but before `_open` truncates it
        if destroys and path in self._private and not self._ask("overwrite", path):
            raise PermissionError(errno.EACCES, path)
        if path in self._uncopied and not self._ask("copy", path):
            raise PermissionError(errno.EACCES, path)
        self._uncopied.discard(path)
        self._record(path)

    def _may_change(self, path: str) -> bool:
        return self._is_writable and path.startswith(self._prefix)

    def _record(self, path: str) -> None:
        if self._may_change(path):
            self.journal.add(path.removeprefix(self._prefix))
            with suppress(OSError):
                status = os.lstat(path)
                if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:  # its other names change too
                    self.journal.add(f"/inode/{status.st_ino}")

    def _ask(self, op: str, path: str, **fields: Any) -> bool:
        self._host.send({"op": op, "path": path, **fields})
        try:
            return bool(self._host.receive()["allowed"])
        except EOFError:  # the host is stopping the sandbox
            return False


def _resolve(call: SystemCall, path: _Path, follow: bool = True) -> str:
    name = "" if path.name is None else call.string(path.name)
    directory = AT_FDCWD if path.directory is None else call.integer(path.directory)
    return call.real_path(name, directory, follow)


def _compiled_from(path: str) -> str:
    folder, cache, name = path.rpartition("__pycache__/")
    return f"{folder}{name.partition('.')[0]}.py" if cache else ""


def _open_flags(call: SystemCall) -> int:
    if call.name in ("creat", "truncate"):
        return os.O_WRONLY | os.O_TRUNC
    return call.integer(1 if call.name == "open" else 2)


def _substitute(call: SystemCall, flags: int) -> None:
    """Open the placeholder instead. Programs that load a settings file then run on without its values."""
    if flags & os.O_ACCMODE != os.O_RDONLY or call.program() == "git":  # which would commit the placeholder
        call.fail(errno.EACCES)
        return
    with os.fdopen(os.memfd_create("private"), "w+b", buffering=0) as file:
        os.pwrite(file.fileno(), PLACEHOLDER, 0)
        call.succeed_with_file(file.fileno(), flags)


def _within(paths: set[str], top: str) -> list[str]:
    if Path(top).is_dir():
        return [path for path in paths if path.startswith(top + "/")]
    return [top] if top in paths else []
