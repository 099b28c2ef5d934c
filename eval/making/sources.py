"""Getting at what the user named: a local path, or a git URL."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import UserError
from .repository import Git, GitFailed

_URL = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")


@contextmanager
def on_disk(source: str, history: bool = False) -> Iterator[Path]:
    """A URL or a bare repository is cloned, and the clone is removed afterwards."""
    if not _URL.match(source):
        path = Path(source).expanduser().resolve()
        if not path.exists():
            raise UserError(f"{source} does not exist. Give a local path or a git URL.")
        if not ((path / "HEAD").is_file() and (path / "objects").is_dir()):
            yield path
            return
        source = path.as_uri()
    with tempfile.TemporaryDirectory(prefix="cladewright-") as folder:
        name = re.sub(r"[^\w-]", "-", re.split("[/:]", source.rstrip("/").removesuffix(".git"))[-1])
        clone = Path(folder).resolve() / (name or "project")
        try:
            # Without links, which could lead to the user's own files.
            Git().clone("-c", "core.symlinks=false", "-q", "--", source, clone, depth=None if history else 1)
        except GitFailed as said:
            raise UserError(f"Cannot clone it ({said}). Check the URL, or give a local copy.") from None
        yield clone
