"""What the driver and its workers share: the version check, and sending task files."""

import hashlib
import io
import pickle
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...agent.bootstrap import PACKAGE
from ...agent.host.model_client import ModelClient
from ...agent.models.base import Reply, Request
from ...agent.models.prices import Price
from ...eval.task import FileTree

SILENCE_SECONDS = 60  # after which either end gives the other up
BATCH_BYTES = 8 * 2**20
FileBatch = list[tuple[str, bytes, int]]  # each file's name, content and mode


class WorkerLost(Exception):
    """The other end has gone. Its work is neither scored nor counted."""


@dataclass
class ModelInfo:
    """A model as the workers find it. The driver plans with this, and so needs no key."""

    name: str
    window: int
    native_tools: bool
    thinks: bool
    local: bool
    price: Price | None

    @classmethod
    def of(cls, client: ModelClient) -> "ModelInfo":
        model = client.model
        return cls(model.name, model.window, model.native_tools, model.thinks, model.local, client.price)

    def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        raise AssertionError("only workers call the model")


def _describe_release() -> str:
    """Return the versions and a hash of the code, since two commits can share a version number."""
    code = [path for part in ("agent", "eval", "meta", "utils") for path in (PACKAGE / part).rglob("*.py")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted([PACKAGE / "config.py", *code])))
    return (
        f"cladewright {version('cladewright')} (code {digest.hexdigest()[:8]}), "
        f"distributed {version('distributed')} and Python {sys.version_info.major}.{sys.version_info.minor}"
    )


_RELEASE = _describe_release()  # now, since the files may be upgraded under a running worker


def release() -> str:
    return _RELEASE


class TaskFileServer:
    """Pickles work on the driver, with references for its file trees, and serves only those trees."""

    def __init__(self) -> None:
        self._trees: dict[str, FileTree] = {}

    def pack(self, work: object) -> bytes:
        trees = self._trees

        class Packer(pickle.Pickler):
            def persistent_id(self, value: object) -> tuple[str, int] | None:
                if not isinstance(value, FileTree):
                    return None
                trees[str(value.folder)] = value
                return str(value.folder), len(value.files)

        packed = io.BytesIO()
        Packer(packed).dump(work)
        return packed.getvalue()

    def batch(self, tree: str, start: int) -> FileBatch:
        batch, size = [], 0
        for name, path in list(self._trees[tree].files.items())[start:]:
            content = path.read_bytes()
            batch.append((name, content, path.stat().st_mode & 0o700))
            size += len(content)
            if size > BATCH_BYTES:
                break
        return batch


class TaskFileCache:
    """Unpickles work on a worker, and fetches each file tree once."""

    def __init__(self, folder: Path, fetch: Callable[[str, int], FileBatch]) -> None:
        self._folder, self._fetch = folder, fetch
        self._trees: dict[str, FileTree] = {}
        self._lock = threading.Lock()

    def unpack(self, packed: bytes) -> Any:
        find = self._find

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, reference: tuple[str, int]) -> FileTree:
                return find(*reference)

        return Unpacker(io.BytesIO(packed)).load()

    def _find(self, tree: str, count: int) -> FileTree:
        with self._lock:
            if tree not in self._trees:
                folder, have = self._folder / str(len(self._trees)), 0
                folder.mkdir(exist_ok=True)
                while have < count:
                    for name, content, mode in self._fetch(tree, have):
                        (folder / name).parent.mkdir(parents=True, exist_ok=True)
                        (folder / name).write_bytes(content)
                        (folder / name).chmod(mode | 0o600)
                        have += 1
                self._trees[tree] = FileTree(folder)
            return self._trees[tree]
