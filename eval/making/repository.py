"""Reading the user's repository. Nothing here writes to it or runs its code."""

import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...agent.sandbox.spec import site_folders
from ...errors import UserError
from ...utils.files import BUILD_FOLDERS, CLUTTER, content
from ..task import MAX_FILES, Files
from .draft import Contents, is_inside, slug

try:
    import git
except ImportError:
    raise UserError("git is not installed, and making tasks needs it. Install it.") from None

SOURCE_ROOTS = ("src", "lib", "python", "source")
_VERSION_FILE = re.compile(rb"""\b(?:version[-_]file|write_to)["']?\s*[=:]\s*["']([\w/.-]+\.py)["']""")
_VERSION = b'__version__ = version = "0.0.0"\n__version_tuple__ = version_tuple = (0, 0, 0)\n'
_ELSEWHERE = "DIR WORK_TREE INDEX_FILE COMMON_DIR OBJECT_DIRECTORY ALTERNATE_OBJECT_DIRECTORIES"


class Git(git.Git):
    """Deaf to the variables, set in hooks, with which git would read and write some other repository."""

    def execute(self, command: Any, *arguments: Any, **options: Any) -> Any:
        unset = [word for name in _ELSEWHERE.split() for word in ("-u", f"GIT_{name}")]
        try:
            return super().execute(["env", *unset, "GIT_OPTIONAL_LOCKS=0", *command], *arguments, **options)
        except git.GitCommandError as error:
            raise GitFailed(" ".join(error.stderr.removeprefix("\n  stderr: ").strip("'").split())) from None


class GitFailed(Exception):
    """It holds git's own words."""


@dataclass(frozen=True)
class Project:
    folder: Path
    python: Path | None  # None for our own

    @property
    def name(self) -> str:
        return slug(self.folder.name) or "project"

    @property
    def libraries(self) -> list[str]:
        """What is installed. When that changes, dropped candidates deserve another try."""
        sites = site_folders(self.python or Path(sys.executable))
        return sorted(str(entry) for site in sites for entry in site.iterdir())

    def options(self, files: Contents) -> dict[str, object]:
        """What task.toml needs for these files to be the ones imported."""
        folders = {name.partition("/")[0] for name in files if name.endswith(".py")}
        roots = [root for root in SOURCE_ROOTS if root in folders and f"{root}/__init__.py" not in files]
        return {"origin": str(self.folder), "python": str(self.python or ""), "pythonpath": roots}


def open_project(folder: Path, python: str | None) -> Project:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the top folder of a project.")
    if not python:
        own = folder / ".venv/bin/python"
        return Project(folder, own if own.exists() else None)
    given = Path(python).expanduser()
    if not (found := shutil.which(given / "bin/python" if given.is_dir() else os.path.expanduser(python))):  # noqa: PTH111
        raise UserError(f"{python} is not a program. Give --python an interpreter, such as .venv/bin/python.")
    # Only its folder is resolved: a virtual environment's interpreter is a link that leads out of it.
    return Project(folder, Path(found).parent.resolve() / Path(found).name)


def ask_git(folder: Path, *arguments: str) -> str:
    try:
        return str(Git(folder).execute(["git", *arguments]))
    except GitFailed as said:
        raise UserError(f"git failed in {folder}: {said}") from None


def is_versioned(folder: Path) -> bool:
    return any((parent / ".git").exists() for parent in [folder, *folder.parents])


def present_files(folder: Path) -> Contents:
    """The files that git tracks, as they are now. Without git, all but dot-files and ignored ones."""
    if is_versioned(folder):
        listing = ask_git(folder, "ls-files", "-z")
    else:
        with tempfile.TemporaryDirectory() as empty:
            ask_git(Path(empty), "init", "--bare", "--quiet", "--template=")
            ignored = [f"--exclude={pattern}" for pattern in [".*", "*.egg-info", *BUILD_FOLDERS]]
            listing = ask_git(
                folder,
                f"--git-dir={empty}",
                "--work-tree=.",
                "ls-files",
                "-oz",
                "--exclude-standard",
                *ignored,
            )
    names = {name for name in listing.split("\0") if is_wanted(name)}
    if len(names) > MAX_FILES:
        raise UserError(f"{folder} has over {MAX_FILES:,} files. Give the folder of one project in it.")
    known = {folder / name for name in names}
    # A link counts only if it leads to another of these files.
    files: Files = {name: path for name in names if (path := Path(os.path.realpath(folder / name))) in known}
    return with_version_file({name: path for name, path in sorted(files.items()) if path.is_file()})


def is_wanted(name: str) -> bool:
    return is_inside(name) and CLUTTER.isdisjoint(name.split("/"))


def with_version_file(files: Contents) -> Contents:
    """A build tool may write a module with the version, which git ignores. This stands in for it."""
    settings = b"".join(content(files[name]) for name in ("pyproject.toml", "setup.py") if name in files)
    written = [name.decode() for name in _VERSION_FILE.findall(settings)]
    return {**{name: _VERSION for name in written if is_inside(name)}, **files}
