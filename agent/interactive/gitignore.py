"""Which of a folder's files git ignores.

The sandbox can write to the project's `.git`, so git runs in a scratch repository, on copies of the ignore
files and of the index.
"""

import os
import re
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ...errors import UserError
from ...utils.files import write_tree
from ...utils.git import run_git
from . import safe_fs
from .git_guard import git_homes
from .repository import ReadableFiles
from .snapshots import Snapshots

_BUILD_FOLDERS = (
    r"_?build|dist|target|out|bin|obj|generated|CMakeFiles|cmake-build-[\w-]+|[^/]+\.egg-info|htmlcov|coverage"
    r"|(vendor|third_party|deps)(/[^/]+)?|__pycache__|\.(next|nuxt|svelte-kit|turbo|gradle|build|hypothesis)|\.\w+[-_]cache"
)
_BUILD_FILES = (
    r"\.(o|a|d|so|dylib|dll|exe|wasm|class|jar|pyc|whl|map|tsbuildinfo|lock|min\.js|d\.ts|pb\.go)"
    r"|_pb2(_grpc)?\.pyi?|(^|/)(_version\.py|package-lock\.json|\.coverage|\.python-version|\.gitignore)"
)
_BUILD_FOLDER = re.compile(rf"(?<![^/])({_BUILD_FOLDERS})/")
_BUILD_FILE = re.compile(rf"({_BUILD_FILES})$")


def in_build_folder(name: str) -> bool:
    return bool(_BUILD_FOLDER.search(name))


class IgnoreRules:
    """The rules in force now. Two are equal if they ignore the same files."""

    def __init__(self, snapshots: Snapshots | ReadableFiles) -> None:
        folder = snapshots.folder
        top = next((path for path in [folder, *folder.parents] if (path / ".git").exists()), folder)
        self._prefix = "".join(f"{part}/" for part in folder.relative_to(top).parts)
        self._is_repository = (top / ".git").exists()
        own_home, common_home = git_homes(top / ".git")
        self._files = {".git/info/exclude": _excludes_file(top) + b"\n" + _read(common_home / "info/exclude")}
        for parent in safe_fs.parents(self._prefix):
            self._files[f"{parent}/.gitignore".lstrip("/")] = _read(top / parent / ".gitignore")
        for name, version in snapshots.files.items():
            if name.endswith(".gitignore") and name.rpartition("/")[2] == ".gitignore" and version.is_file:
                self._files[self._from_top(name)] = snapshots.content(version)
        for name in [name for name in snapshots.files if name.endswith("/.git")]:
            if self._from_top(name) == ".git":  # only nested repositories are left to read
                continue
            self._is_repository = True
            _, home = git_homes(folder / name)
            rules = f"{self._from_top(name)}ignore"
            self._files[rules] = _read(home / "info/exclude") + b"\n" + self._files.get(rules, b"")
        self._index = _read(own_home / "index")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IgnoreRules) and vars(self) == vars(other)

    def ignored(self, names: Iterable[str]) -> set[str]:
        """Return those of the names that a rule matches and that git does not track."""
        given = {self._from_top(name): name for name in names}
        listing = b"".join(os.fsencode(f"./{name}\0") for name in given)
        if not listing or not (self._is_repository or any(map(bytes.strip, self._files.values()))):
            return set()
        with tempfile.TemporaryDirectory() as temporary:
            scratch = Path(temporary)
            _git(scratch, "init", "-q", "--template=")
            write_tree(scratch, self._files)
            if self._prefix:
                self._drop_rules_that_ignore_the_folder(scratch)
            matched = _git(scratch, "check-ignore", "--no-index", "--stdin", "-z", feed=listing)
            found = {name.removeprefix("./") for name in matched}
            if found and self._index:
                (scratch / ".git/index").write_bytes(self._index)
                with suppress(UserError):  # with an index that cannot be read, more files are private
                    found -= _git(scratch, "-c", "core.fsmonitor=", "ls-files", "-z")
        return {given[name] for name in found}

    def build_output(self, names: Collection[str]) -> set[str]:
        """Return the names that are ignored as build output or vendored code.

        A folder's name is not enough: a rule must cover the whole folder, or all its files of one type,
        and not the folder above it. So `bin/` counts, while `bin/deploy.sh` and `private/` do not.
        """
        probes = {
            name: [
                (f"{name[: folder.end()]}any{suffix}", f"{name[: folder.start()]}any{suffix}")
                for suffix in ("", PurePosixPath(name).suffix)
            ]
            for name in names
            if (folder := _BUILD_FOLDER.search(name))
        }
        ignored = self.ignored({probe for pairs in probes.values() for pair in pairs for probe in pair})
        return set(filter(_BUILD_FILE.search, names)) | {
            name
            for name, pairs in probes.items()
            if any(inside in ignored and above not in ignored for inside, above in pairs)
        }

    def _from_top(self, name: str) -> str:
        return os.path.normpath(self._prefix + name) if name.startswith("../") else self._prefix + name

    def _drop_rules_that_ignore_the_folder(self, scratch: Path) -> None:
        """A project in an ignored folder, as under a repository of dot-files, has only its own rules."""
        folder = os.fsencode(f"./{self._prefix[:-1]}\0")
        (scratch / self._prefix).mkdir(parents=True, exist_ok=True)
        if _git(scratch, "check-ignore", "--no-index", "--stdin", "-z", feed=folder):
            for name in self._files:
                if not name.startswith(self._prefix):
                    (scratch / name).unlink()


def _git(repository: Path, *arguments: str, feed: bytes = b"") -> set[str]:
    """Run git with the user's own settings, which can name more ignore rules. Return the names it prints."""
    output = run_git(repository, *arguments, feed=feed, as_user=True, max_status=1)  # 1 is no match
    return {os.fsdecode(name) for name in output.split(b"\0") if name}


def _excludes_file(top: Path) -> bytes:
    """The rules in the file that the repository's settings name. Reading a setting runs no program."""
    with suppress(UserError):
        if (top / ".git").exists():
            for name in _git(top, "config", "--path", "-z", "core.excludesFile"):
                return _read(top / name)
    return b""


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
