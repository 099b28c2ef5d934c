"""A repository's commits, and the files of each."""

import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...errors import UserError
from ...utils.credentials import is_key_file
from .draft import Contents
from .repository import Git, ask_git, is_versioned, is_wanted, with_version_file

PLAIN_MODES = {"100644": 0o644, "100755": 0o755}  # the others are links and submodules
_MAY_NAME_A_SECRET = "key|token|secret|passw|auth|credential|_(pass|pwd?|pat|sk)[^a-z]"


class Commit(NamedTuple):
    id: str
    changed: dict[str, int]  # lines added and removed in each file


class History:
    """Each version of a file is kept once in the scratch folder `store`, so equal files have equal paths."""

    def __init__(self, folder: Path, store: Path) -> None:
        if not is_versioned(folder):
            raise UserError(f"{folder} is not a git repository, so it has no history. Use `tasks mutate`.")
        self._folder, self._store, self._lock = folder, store, threading.Lock()
        self.is_shallow = ask_git(folder, "rev-parse", "--is-shallow-repository") == "true"
        self._git = Git(folder)
        self._tracked = {*ask_git(folder, "ls-files", "-z").split("\0")}
        self.ignored: set[str] = set()  # the names that `files` has left out

    def close(self) -> None:
        self._git.clear_cache()

    def commits(self) -> list[Commit]:
        """Those with one parent, newest first."""
        if not ask_git(self._folder, "rev-list", "--all", "--max-count=1"):
            return []
        listing = self._log("--min-parents=1", "--no-merges", "--format=%x01%H", "--numstat", "-z", "HEAD")
        commits: list[Commit] = []
        for entry in (entry.lstrip("\n") for entry in listing.split("\0")):
            if entry.startswith("\1"):
                commits.append(Commit(entry[1:], {}))
            elif entry:
                *counts, name = entry.split("\t", 2)
                commits[-1].changed[name] = sum(int(count) for count in counts if count.isdecimal())
        return commits

    def message(self, commit: Commit) -> str:
        return self._log("--max-count=1", "--format=%B", commit.id)

    def removals(self) -> Iterator[tuple[str, str]]:
        """Yield a file's name and the lines that a commit removed from it, where they may set a secret."""
        form = ["--format=", "--unified=0", "--no-prefix", "--no-color", "--no-ext-diff"]
        patches = self._log(*form, "--diff-filter=DM", "-i", f"-G{_MAY_NAME_A_SECRET}", "HEAD")
        for patch in patches.split("\ndiff --git "):
            if lines := re.findall(r"(?m)^-(.*)", patch):
                yield lines[0].strip('- \t"'), "\n".join(lines[1:])

    def files(self, revision: str) -> Contents:
        """Return a revision's files, without those that were committed by mistake and that git now ignores.

        Key files are included, for a `Redactor` to learn their values and leave them out.
        """
        ignored = ask_git(self._folder, "ls-files", "-ciz", "--exclude-standard", f"--with-tree={revision}")
        untracked = {*ignored.split("\0")} - self._tracked
        private = {name for name in untracked if is_wanted(name) and not is_key_file(name)}
        self.ignored |= private
        files = {}
        for entry in filter(None, ask_git(self._folder, "ls-tree", "-rz", revision).split("\0")):
            about, _, name = entry.partition("\t")
            mode, _, blob = about.split()
            if mode in PLAIN_MODES and is_wanted(name) and name not in private:
                files[name] = self._stored(blob, mode)
        return with_version_file(files)

    def _stored(self, blob: str, mode: str) -> Path:
        path = self._store / f"{blob}-{mode}"
        with self._lock:
            if not path.exists():
                path.write_bytes(self._git.get_object_data(blob)[3])
                path.chmod(PLAIN_MODES[mode])
        return path

    def _log(self, *arguments: str) -> str:
        plain = ["--no-renames", "--relative", "--no-show-signature", "--no-textconv", "--encoding=UTF-8"]
        return ask_git(self._folder, "log", *plain, *arguments, "--")
