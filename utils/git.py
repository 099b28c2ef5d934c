"""Running git, and the merges and commits that are made with it."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from ..errors import UserError
from .files import write_tree

AUTHOR = "Cladewright <cladewright@localhost>"
# These point git at another repository, as they do inside a hook, or change what its arguments mean.
_REDIRECTS = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|\w*OBJECT_DIRECTOR\w+|\w+_PATHSPECS|CONFIG|DEFAULT_HASH)$"
)


class GitError(UserError):
    """A git command failed. `reason` has git's own words."""

    def __init__(self, folder: Path, reason: str) -> None:
        super().__init__(f"git failed in {folder}: {reason}")
        self.reason = reason


def require_git() -> None:
    if not shutil.which("git"):
        raise UserError("git is not installed, and Cladewright needs it. Install it.")


def run_git(
    folder: Path,
    *arguments: str,
    feed: bytes = b"",
    as_user: bool = False,
    max_status: int = 0,
    index: Path | None = None,
) -> bytes:
    """Run git in `folder` and return its output. Raise GitError if it exits with more than `max_status`.

    Only with `as_user` does git see the user's settings and terminal, and so receive a Ctrl-C.
    """
    require_git()
    from git import Git

    variables = [name for name in os.environ if name.startswith("GIT_")]
    settings = ["GIT_OPTIONAL_LOCKS=0", *([f"GIT_INDEX_FILE={index}"] if index else [])]
    if as_user:
        variables = list(filter(_REDIRECTS.match, variables))
    else:
        settings += [f"GIT_CONFIG_GLOBAL={os.devnull}", "GIT_CONFIG_NOSYSTEM=1"]
    command = ["env", *(f"-u{name}" for name in variables), *settings, "git", "-C", str(folder.absolute())]
    with tempfile.TemporaryFile() as stdin:  # through a pipe, git would act on half of it if we were killed
        stdin.write(feed)
        stdin.seek(0)
        status, output, errors = Git("/").execute(
            [*command, *arguments],
            istream=stdin,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
            start_new_session=not as_user,
        )
    if not 0 <= status <= max_status:
        raise GitError(folder, " ".join(errors.split()))
    return bytes(output)


def git(folder: Path, *arguments: str, as_user: bool = False) -> str:
    """Run git and return its output as text, without the last line break."""
    return os.fsdecode(run_git(folder, *arguments, as_user=as_user)).removesuffix("\n")


def merge(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """Return the three-way merge of a file's versions, or None if they conflict or are binary."""
    versions = {"ours": ours, "base": base, "theirs": theirs}
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder), versions)
        try:
            return run_git(Path(folder), "merge-file", "--stdout", *versions)
        except GitError:
            return None


def commit(repository: Path, stream: bytes) -> None:
    """Store the commits that `commit_text` has described."""
    run_git(repository, "fast-import", "--quiet", "--force", feed=stream)


def commit_text(branch: str, message: str, files: Mapping[str, bytes], parent: str = "") -> bytes:
    """Describe one commit for `git fast-import`. All free text is length-prefixed, so none is parsed."""

    def data(content: bytes) -> bytes:
        return b"data %d\n%s\n" % (len(content), content)

    stream = f"commit refs/heads/{branch}\ncommitter {AUTHOR} {int(time.time())} +0000\n".encode()
    stream += data(message.replace("\0", "").encode(errors="replace"))
    if parent:
        stream += f"from {parent}\n".encode()
    return stream + b"".join(f"M 644 inline {name}\n".encode() + data(text) for name, text in files.items())
