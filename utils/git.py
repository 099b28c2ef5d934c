"""Running git in repositories of our own."""

import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from ..errors import UserError

AUTHOR = "Cladewright <cladewright@localhost>"


def require_git() -> None:
    if not shutil.which("git"):
        raise UserError("git is not installed, and a run keeps its agents in git. Install it.")


def git(repository: Path, *arguments: str, feed: BinaryIO | None = None) -> str:
    """Run git in a repository of our own, deaf to the user's configuration and to GIT_* variables."""
    import git as gitpython

    unset = [word for name in os.environ if name.startswith("GIT_") for word in ("-u", name)]
    settings = [f"GIT_CONFIG_GLOBAL={os.devnull}", "GIT_CONFIG_NOSYSTEM=1"]
    command = ["env", *unset, *settings, "git", *arguments]
    try:
        return str(gitpython.Git(repository).execute(command, istream=feed, start_new_session=True))
    except gitpython.GitCommandError as error:
        raise UserError(f"git failed in {repository}: {' '.join(error.stderr.split())}") from None


def commit(repository: Path, stream: bytes) -> None:
    with tempfile.TemporaryFile() as feed:
        feed.write(stream)
        feed.seek(0)
        git(repository, "fast-import", "--quiet", "--force", feed=feed)


def commit_text(branch: str, message: str, files: Mapping[str, bytes], parent: str = "") -> bytes:
    """One commit in `git fast-import`'s language, where all free text is counted and never parsed."""

    def data(content: bytes) -> bytes:
        return b"data %d\n%s\n" % (len(content), content)

    stream = f"commit refs/heads/{branch}\ncommitter {AUTHOR} {int(time.time())} +0000\n".encode()
    stream += data(message.replace("\0", "").encode(errors="replace"))
    stream += f"from {parent}\n".encode() if parent else b""
    return stream + b"".join(f"M 644 inline {name}\n".encode() + data(text) for name, text in files.items())
