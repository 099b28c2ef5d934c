"""Reading the user's repository: its files and its commits. Nothing here writes to it or runs its code."""

import io
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...agent.host.project_notes import ROOT_NOTES, preferred
from ...errors import UserError
from ...utils.credentials import is_key_file
from ...utils.files import BUILD_FOLDERS, IGNORED_NAMES, content, is_inside
from ...utils.git import GitError, git, run_git
from ..task import MAX_FILES, Files
from .builder import Contents

_VERSION_FILE = re.compile(rb"""\b(?:version[-_]file|write_to)["']?\s*[=:]\s*["']([\w/.-]+\.py)["']""")
_VERSION = b'__version__ = version = "0.0.0"\n__version_tuple__ = version_tuple = (0, 0, 0)\n'
BLOBS_PER_CALL = 200  # bounds the memory that reading a revision takes
PLAIN_MODES = {"100644": 0o644, "100755": 0o755}
LINK_MODE = "120000"  # the only other is a submodule's
MAX_HOPS = 8  # from link to link
_MAY_NAME_A_SECRET = "key|token|secret|passw|auth|credential|_(pass|pwd?|pat|sk)[^a-z]"
_git = partial(git, as_user=True)
_URL = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:")


def is_versioned(folder: Path) -> bool:
    return any((parent / ".git").exists() for parent in [folder, *folder.parents])


def head_of(folder: Path) -> str:
    """Return the current commit, or nothing if there is none."""
    return _git(folder, "rev-list", "--ignore-missing", "-1", "HEAD", "--") if is_versioned(folder) else ""


def present_files(folder: Path) -> Contents:
    """Return the tracked files as they are now. Without git, all but dot-files and ignored ones."""
    if is_versioned(folder):
        listing = _git(folder, "ls-files", "-z")
    else:
        with tempfile.TemporaryDirectory() as empty:
            _git(Path(empty), "init", "--bare", "--quiet", "--template=")
            ignored = [f"--exclude={pattern}" for pattern in [".*", "*.egg-info", *BUILD_FOLDERS]]
            place = [f"--git-dir={empty}", "--work-tree=."]
            listing = _git(folder, *place, "ls-files", "-oz", "--exclude-standard", *ignored)
    names = {name for name in listing.split("\0") if is_wanted(name)}
    if len(names) > MAX_FILES:
        raise UserError(f"{folder} has over {MAX_FILES:,} files. Give the folder of one project in it.")
    known = {folder / name for name in names}
    # A link counts only if it leads to another of these files.
    files: Files = {name: path for name in names if (path := Path(os.path.realpath(folder / name))) in known}
    present = {name: path for name, path in sorted(files.items()) if path.is_file()}
    return {**_root_notes(folder, "HEAD"), **with_version_file(present)}


def _root_notes(folder: Path, revision: str) -> Contents:
    """Return the AGENTS.md or CLAUDE.md at the repository's top, if the project is a folder below that."""
    if (folder / ".git").exists() or not is_versioned(folder):
        return {}
    with suppress(GitError):  # there may be no commit yet
        entries = _git(folder, "ls-tree", "--full-tree", "-z", revision).split("\0")
        if name := preferred(entry.partition("\t")[2] for entry in entries if entry[:6] in PLAIN_MODES):
            return {ROOT_NOTES: run_git(folder, "cat-file", "blob", f"{revision}:{name}", as_user=True)}
    return {}


def is_wanted(name: str) -> bool:
    return is_inside(name) and IGNORED_NAMES.isdisjoint(name.split("/"))


def with_version_file(files: Contents) -> Contents:
    """Add a stand-in for the version module that a build tool would write, and git ignores."""
    settings = b"".join(content(files[name]) for name in ("pyproject.toml", "setup.py") if name in files)
    written = [name.decode() for name in _VERSION_FILE.findall(settings)]
    return {**{name: _VERSION for name in written if is_inside(name)}, **files}


class Commit(NamedTuple):
    id: str
    changed: dict[str, int]  # lines added and removed in each file


class GitHistory:
    """Reads commits. Each version of a file is kept once in `store`, so equal files have equal paths."""

    def __init__(self, folder: Path, store: Path) -> None:
        if not is_versioned(folder):
            raise UserError(f"{folder} is not a git repository, so it has no history. Use `tasks mutate`.")
        self._folder, self._store, self._lock = folder, store, threading.Lock()
        self.is_shallow = _git(folder, "rev-parse", "--is-shallow-repository") == "true"
        self._tracked = {*_git(folder, "ls-files", "-z").split("\0")}
        self.ignored: set[str] = set()  # the names that `files` has left out

    def commits(self, since: str = "") -> list[Commit]:
        """Return the commits that have one parent, newest first, without `since` and its ancestors."""
        if not _git(self._folder, "rev-list", "--all", "--max-count=1"):
            return []
        span = ["--ignore-missing", "HEAD", *([f"^{since}"] if since else [])]
        listing = self._log("--min-parents=1", "--no-merges", "--format=%x01%H", "--numstat", "-z", *span)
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
        ignored = _git(self._folder, "ls-files", "-ciz", "--exclude-standard", f"--with-tree={revision}")
        untracked = {*ignored.split("\0")} - self._tracked
        private = {name for name in untracked if is_wanted(name) and not is_key_file(name)}
        self.ignored |= private
        files: Files = {}
        links: Files = {}
        for entry in filter(None, _git(self._folder, "ls-tree", "-rz", revision).split("\0")):
            about, _, name = entry.partition("\t")
            mode, _, blob = about.split()
            if mode in (*PLAIN_MODES, LINK_MODE) and is_wanted(name) and name not in private:
                (links if mode == LINK_MODE else files)[name] = self._store / f"{blob}-{mode}"
        with self._lock:
            self._fetch([path for path in {*files.values(), *links.values()} if not path.exists()])
        for name in links:  # as in `present_files`, a link counts only if it leads to one of these files
            target = name
            for _ in range(MAX_HOPS):
                if target in links:
                    target = os.path.normpath(Path(target).parent / os.fsdecode(links[target].read_bytes()))
            if target in files and not is_key_file(target):
                files[name] = files[target]
        return {**_root_notes(self._folder, revision), **with_version_file(files)}

    def _fetch(self, paths: list[Path]) -> None:
        """Write each of these files, whose names are BLOB-MODE, from the repository."""
        for start in range(0, len(paths), BLOBS_PER_CALL):
            batch = paths[start : start + BLOBS_PER_CALL]
            blobs = "\n".join(path.name.partition("-")[0] for path in batch).encode()
            output = io.BytesIO(run_git(self._folder, "cat-file", "--batch", feed=blobs, as_user=True))
            for path in batch:
                header = output.readline().decode().strip()  # "ID blob SIZE", or "ID missing"
                if " blob " not in header:
                    raise GitError(self._folder, header)
                path.write_bytes(output.read(int(header.split()[2])))
                path.chmod(PLAIN_MODES.get(path.name.partition("-")[2], 0o644))
                output.readline()

    def _log(self, *arguments: str) -> str:
        plain = ["--no-renames", "--relative", "--no-show-signature", "--no-textconv", "--encoding=UTF-8"]
        return _git(self._folder, "log", *plain, *arguments, "--")


@contextmanager
def clone_if_remote(source: str, history: bool = False) -> Iterator[Path]:
    """Yield the source as a local path. A URL or a bare repository gets a temporary clone."""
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
        options = ["--quiet", "--config=core.symlinks=false"]  # a link could lead to the user's own files
        if not history:
            options.append("--depth=1")
        try:
            _git(Path(folder), "clone", *options, "--", source, str(clone))
        except GitError as error:
            raise UserError(
                f"Cannot clone it ({error.reason}). Check the URL, or give a local copy.",
            ) from None
        yield clone
