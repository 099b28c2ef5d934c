"""Copies of files that are too large for a snapshot. Each is made just before a turn first changes it."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from . import safe_fs

ROOM, LEAST_FREE = 10 * 2**30, 2**30


class LargeFiles:
    """Keeps the copies, each named by its original's `safe_fs.identity`."""

    def __init__(self, store: Path) -> None:
        self._folder = store / "large"

    def find(self, identity: str) -> Path | None:
        path = self._folder / identity
        return path if identity.startswith("!") and path.is_file() else None

    def copy(self, path: str) -> bool:
        """Return whether the file now has a copy, or needs none."""
        try:
            with safe_fs.open_file(path) as original:
                status = os.fstat(original.fileno())
                identity = safe_fs.identity(status.st_ino, status.st_size, status.st_mtime_ns)
                if self.find(identity):
                    return True
                if not self._has_room(status.st_size):
                    return False
                safe_fs.write_file(self._folder / identity, 0o600, original, durable=True)
        except FileNotFoundError:
            return True
        except OSError:
            return False
        return True

    def rename(self, old: str, new: str) -> None:
        with suppress(FileNotFoundError):
            (self._folder / old).rename(self._folder / new)

    def prune(self, kept_seconds: float) -> None:
        for path in self._folder.glob("*"):
            if time.time() > path.stat().st_mtime + kept_seconds or not path.name.startswith("!"):
                path.unlink()

    def _has_room(self, size: int) -> bool:
        self._folder.mkdir(exist_ok=True)
        used = sum(path.stat().st_size for path in self._folder.iterdir())
        return size <= min(ROOM - used, shutil.disk_usage(self._folder).free - LEAST_FREE)
