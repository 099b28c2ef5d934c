"""Reverts the changes that no turn may leave behind.

Those are changes to anything that tells the user's git to run a program, to Cladewright's own installation,
and to secrets that the model was not shown. Git's files are read here as plain text, and git itself is never
run on them.
"""

import os
import re
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..sandbox import scratch
from . import redaction, safe_fs
from .restore import Wanted, leaving, move_back, restore
from .snapshots import Change, Snapshots

# The parts of a git folder that hold history and state. Anything else there may be an instruction.
_HISTORY = r"(objects(?!/info/\S*alternates)|refs|logs|reftable|lfs)(/.*)?|HEAD|index|packed-refs|shallow"
_DATA = re.compile(
    rf"(?P<history>{_HISTORY})|\w+_HEAD|\w+MSG|MERGE_\w+|AUTO_MERGE|rr-cache(/.*)?|info(/refs)?|gc\.(pid|log)"
    r"|sharedindex\.\w+|[\w-]+\.lock"
)
_NAMED_PATH = re.compile(r'(?i)\b(?:hookspath|path|fsmonitor|templatedir)[ \t]*=[ \t]*(?:"(.*?)"|([^#;\n]*))')
_USER_CONFIGS = (
    "~/.gitconfig ~/.config/git/config $XDG_CONFIG_HOME/git/config $GIT_CONFIG_GLOBAL /etc/gitconfig"
)
_HOOKS = (
    "applypatch-msg commit-msg post-applypatch post-checkout post-commit post-index-change post-merge "
    "post-rewrite pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase "
    "prepare-commit-msg reference-transaction sendemail-validate"
)


class GitFolders:
    """The git folders among some paths: every `.git`, and any other that git would take for one."""

    def __init__(self, names: Collection[str]) -> None:
        self.named: set[str] = set()  # those called `.git`
        self.all: set[str] = set()
        for name in [name for name in names if name[-4:].lower() in (".git", "head")]:
            parent, slash, last = name.rpartition("/")
            if last.lower() == ".git":
                self.named.add(name)
            elif last.lower() == "head":
                prefix = parent + slash
                has_history = f"{prefix}objects" in names and f"{prefix}refs" in names
                if has_history or f"{prefix}commondir" in names:
                    self.all.add(parent)
        self.all |= self.named

    def split(self, name: str) -> tuple[str, str] | None:
        """Return the innermost git folder that a path lies in, and the rest of the path."""
        home = next((parent for parent in safe_fs.parents(name) if parent in self.all), None)
        return None if home is None else (home, name[len(home) :].lstrip("/"))


def guarded_paths(snapshots: Snapshots, git: GitFolders) -> list[str]:
    """List what to guard outside git's folders: hooks, included config files, and our own installation."""
    folder = snapshots.folder
    above = [parent for parent in folder.parents if os.path.lexists(parent / ".git")]
    tops = [*above, *((folder / name).parent for name in git.named)]
    homes = {home for top in tops for home in git_homes(top / ".git")} | {folder / name for name in git.all}
    configs = [home / name for home in homes for name in ("config", "config.worktree")]
    configs += [Path("/", Path(os.path.expandvars(name)).expanduser()) for name in _USER_CONFIGS.split()]
    named = {home / "hooks" for home in homes} | {*configs, Path(sys.prefix)}
    for config in configs:  # which grows, since one can include another
        for match in _NAMED_PATH.finditer(_text(config)):
            if value := (match[1] or match[2] or "").strip():
                given = os.path.expanduser(value)  # noqa: PTH111 (pathlib raises for an unknown user)
                named |= {top / given for top in tops}
                if (included := _real(config.parent / given)) not in configs:
                    configs.append(included)
                    named.add(config.parent / given)
    if folder in map(_real, named):  # the hooks lie among the project's files
        named |= {folder / hook for hook in _HOOKS.split()}
    named |= {path.parent for path in named if path.name == "_"}  # husky's hooks call those one level up
    for path in list(named - {Path(sys.prefix)}):
        with suppress(OSError):
            named |= {entry for entry in path.iterdir() if entry.is_symlink()}
    both = {form for path in named for form in (Path(os.path.normpath(path)), _real(path))}
    inside = {str(path.relative_to(folder)) for path in both if folder in path.parents}
    return sorted(name for name in inside if not git.split(name))


class GuardRules(NamedTuple):
    """What one turn is held to."""

    paths: list[str]  # from `guarded_paths`
    git_is_read_only: bool  # the sandbox cannot write in the `.git` at the top

    @property
    def users_folders(self) -> tuple[str, ...]:
        """The folders in which a change cannot be the turn's."""
        return (".git/",) if self.git_is_read_only else ()


def enforce(snapshots: Snapshots, step: int, rules: GuardRules) -> list[str]:
    """Revert what a step did to anything guarded, and return the names. Its sandbox must have stopped."""
    guarded = rules.paths
    snapshots.scan(step, rules.users_folders)
    if not (changes := snapshots.changes(step)):
        return []
    was, git = GitFolders(snapshots.before(step)), GitFolders(snapshots.files)
    git.all |= was.all
    above = {parent for name in guarded for parent in safe_fs.parents(name)}

    def is_guarded(name: str, change: Change) -> bool:
        if name in guarded or any(parent in guarded for parent in safe_fs.parents(name)):
            return True
        if name in git.all:  # it may come, as a real folder, but not go
            return any(version and not version.is_folder for version in change) or not change.after
        if name in above:  # a link here would lead git to other files
            return any(version and not version.is_folder for version in change)
        if not (place := git.split(name)):
            return False
        home, rest = place
        plain = all(version.is_folder or version.is_file for version in change if version)
        if not (data := _DATA.fullmatch(rest)) or not plain:
            return True
        if rest == "HEAD" and not (change.before and home in was.all):
            return True  # it makes a repository of whatever lies here
        repacked = changes.get(f"{home}/packed-refs", Change(None, None)).after  # as by the user's `git gc`
        moved_away = f"{home}/HEAD" not in snapshots.files
        return not change.after and (moved_away or (bool(data["history"]) and not repacked))

    wanted: Wanted = {name: change.before for name, change in changes.items() if is_guarded(name, change)}
    wanted |= {name: changes[name].before for name in redaction.overwritten_secrets(snapshots, changes)}
    if not wanted:
        return []
    now = move_back(snapshots, wanted, changes)
    with suppress(OSError):  # they may be the user's own, but a full disk must not leave a hook in place
        snapshots.set_aside(step, "guarded", leaving(snapshots, wanted, now))
    for name, version in wanted.items():
        after = changes[name].after
        if version and not version.is_folder and after and after.is_folder:
            with suppress(OSError), safe_fs.writable_path(snapshots.folder, name) as path:
                scratch.remove(path)
    for name in restore(snapshots, wanted, now):  # with no copy to put back, it is at least disarmed
        with suppress(OSError), safe_fs.writable_path(snapshots.folder, name) as path:
            if changes[name].after and stat.S_ISREG(path.lstat().st_mode):
                path.chmod(0o600)
    snapshots.scan(step, rules.users_folders)
    files = (name for name in wanted if not all(version.is_folder for version in changes[name] if version))
    shown = (re.sub(r"(?<=/objects)/.*", "", name) for name in files)
    return [name for name in dict.fromkeys(shown) if "__pycache__" not in name]  # our own imports write those


def git_homes(dot_git: Path) -> Iterator[Path]:
    """Yield a `.git`'s own git folder and then its common one, which differ in a worktree."""
    home = dot_git.parent / (_text(dot_git).removeprefix("gitdir:").strip() or dot_git.name)
    yield home
    yield home / _text(home / "commondir").strip()


def _text(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            return os.fsdecode(path.read_bytes()).replace("\0", "")
    return ""


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
