"""Seccomp user notification: a system call that waits for the supervising process to decide it."""

import ctypes
import fcntl
import os
import struct
from pathlib import Path, PurePosixPath

from . import seccomp

AT_FDCWD = -100
_RECEIVE, _RESPOND, _ADD_FD = 0xC0502100, 0xC0182101, 0x40182103
_CONTINUE = 1
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_PATH_MAX, _MAX_LINKS = 4096, 40
_OWN_PROC = ("/proc/self", "/proc/thread-self")


class SystemCall:
    """The next waiting call. Any method may raise OSError, since the caller may die at any point."""

    def __init__(self, listener: int) -> None:
        self._listener = listener
        received = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
        self._id, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
        self.pid: int = pid
        self.name = seccomp.name_of(number)
        self._arguments: list[int] = arguments

    def integer(self, index: int) -> int:
        return ctypes.c_int(self._arguments[index]).value

    def string(self, index: int) -> str:
        """Read the string that an argument points to, from the caller's memory."""
        memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            data = os.pread(memory, _PATH_MAX, self._arguments[index] % 2**63)
        finally:
            os.close(memory)
        return os.fsdecode(data.partition(b"\0")[0])

    def real_path(self, name: str, directory: int = AT_FDCWD, follow: bool = True) -> str:
        """Resolve a path as the caller's kernel will. Without `follow`, a link at its end stays a link."""
        if not name.startswith("/"):
            start = "cwd" if directory == AT_FDCWD else f"fd/{directory}"
            name = f"/proc/self/{start}/{name}"
        path = ""
        links = 0
        remaining = _parts(name)
        while remaining and links < _MAX_LINKS:
            part = remaining.pop()
            if part == "..":
                path = path.rpartition("/")[0]
                continue
            target = self._link_target(f"{path}/{part}") if remaining or follow else None
            if target is None:
                path = f"{path}/{part}"
                continue
            links += 1
            remaining += _parts(target)
            if target.startswith("/"):
                path = ""
        return path

    def outside(self, path: str) -> str:
        """Return the name by which this process reaches a path through the caller's mounts."""
        if path.startswith("/proc/"):
            for own in _OWN_PROC:
                if PurePosixPath(path).is_relative_to(own):
                    return f"/proc/{self.pid}{path.removeprefix(own)}"
        return f"/proc/{self.pid}/root{path}"

    def program(self) -> str:
        return Path(f"/proc/{self.pid}/comm").read_text(errors="replace").strip()

    def proceed(self) -> None:
        """Let the kernel carry the call out."""
        self._respond(0, 0, _CONTINUE)

    def succeed(self, value: int = 0) -> None:
        self._respond(value, 0, 0)

    def fail(self, code: int) -> None:
        self._respond(0, -code, 0)

    def succeed_with_file(self, descriptor: int, flags: int) -> None:
        """Answer an `open` with a copy of one of this process's file descriptors."""
        request = bytearray(struct.pack("QIIII", self._id, 0, descriptor, 0, flags & os.O_CLOEXEC))
        self.succeed(fcntl.ioctl(self._listener, _ADD_FD, request))

    def _link_target(self, path: str) -> str | None:
        if path in _OWN_PROC:
            return None
        try:
            # pathlib would double the cost of every `open` in the sandbox.
            return os.readlink(self.outside(path)).removesuffix(" (deleted)")  # noqa: PTH115
        except OSError:
            return None

    def _respond(self, value: int, error: int, flags: int) -> None:
        fcntl.ioctl(self._listener, _RESPOND, struct.pack("QqiI", self._id, value, error, flags))


def _parts(path: str) -> list[str]:
    """Return a path's components, last first."""
    return [part for part in reversed(path.split("/")) if part not in ("", ".")]
