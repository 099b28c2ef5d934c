"""Showing a turn's changes, and taking them back without losing what the user has done since."""

import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from ...eval import diffs, workspace
from ...eval.task import CLUTTER
from . import disk
from .guard import GitFolders
from .restore import Wanted, leaving, move_back, restore
from .snapshots import Change, Changes, Snapshots, Version, is_bulk

_UNSEEN = CLUTTER - {".hg"}  # no guard covers Mercurial, so the user must see what is done to it
_CACHES = _UNSEEN - {".git"} | {".coverage", ".hypothesis"}


@dataclass
class Undone:
    restored: list[str] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)  # the user's later edits in them are kept
    kept: dict[str, str] = field(default_factory=dict)  # left as they are, and why
    aside: Path | None = None  # holds the versions that were taken away


def visible(changes: Changes) -> Changes:
    """Without folders, caches and git's own files."""
    return {
        name: change
        for name, change in changes.items()
        if _UNSEEN.isdisjoint(name.split("/")) and not all(v.is_folder for v in change if v)
    }


def diff(snapshots: Snapshots, changes: Changes) -> str:
    """Dependencies and very long changes come last, so that they crowd out no source file."""
    parts, size, most = [], 0, diffs.MAX_DIFF
    for name, (before, after) in sorted(visible(changes).items(), key=lambda item: is_bulk(item[0])):
        old, new = snapshots.content(before), snapshots.content(after)
        if b"\0" in old or b"\0" in new or not all(v.copied for v in (before, after) if v):
            body = ""
        else:
            body = diffs.readable_diff({name: old}, {name: new})
        if before and after and before.mode != after.mode:
            body = f"{name}: mode {before.mode:o} -> {after.mode:o}\n{body}"
        parts.append(body or f"{name}: {kind(Change(before, after))}\n")
        if (size := size + len(parts[-1])) > 5 * most:
            break
    text = "".join(sorted(parts, key=lambda part: len(part) > most // 4))
    return text if size <= most else text[: text.rfind("\n", 0, most) + 1] + "[cut]\n"


def kind(change: Change) -> str:
    return "deleted" if not change.after else "changed" if change.before else "new"


def matters(changes: Changes) -> bool:
    """Running the tests or `git status` changes files too, but no one would call that a turn's work."""
    return any(_CACHES.isdisjoint(name.split("/")) for name in changes.keys() - {".git/index"})


def take_back(snapshots: Snapshots, step: int, changes: Changes) -> Undone:
    now, undone, git = snapshots.files, Undone(), GitFolders({*snapshots.files, *changes})
    in_git = {name for name in changes if git.split(name)}
    # Half of a commit is worse than all of it or none. Git rewrites its index just by looking.
    if any(now.get(name) not in changes[name] for name in in_git if not name.endswith("/index")):
        undone.kept["git's history"] = "it has moved on since"
        changes = {name: change for name, change in changes.items() if name not in in_git}
    uncopied = [
        {v.digest for v in side if v and not v.copied} for side in zip(*changes.values(), strict=True)
    ]
    maybe_the_only_copy = uncopied[1] - uncopied[0] if uncopied and uncopied[0] - uncopied[1] else set()
    wanted: Wanted = {}
    merges: dict[str, tuple[int, bytes]] = {}
    for name, (before, after) in changes.items():
        if (current := now.get(name)) == before or (name in in_git and _may_be_in_use(name, git, changes)):
            continue
        if after and not before and after.digest in maybe_the_only_copy:
            undone.kept[name] = "it may have been made from a file that cannot be put back"
        elif current == after:
            wanted[name] = before
        elif name not in in_git and (merge := _merge(snapshots, changes[name], current)):
            merges[name] = merge
        elif visible({name: changes[name]}):
            undone.kept[name] = "you have changed it since" + _earlier(snapshots, step, name, before)
    moved = move_back(snapshots, wanted, changes)
    if taken := leaving(snapshots, wanted, moved) | {name: now[name] for name in merges}:
        undone.aside = snapshots.set_aside(step, "after", taken)  # the user may have typed meanwhile
    for name, merge in merges.items():
        with disk.reach(snapshots.folder, name) as path:
            disk.write(path, *merge)
    for name in restore(snapshots, wanted, moved):
        why = (
            "it was too large to copy" if (v := wanted[name]) and not v.copied else "something is in its way"
        )
        undone.kept[name] = why + _earlier(snapshots, step, name, v)
    undone.restored = [name for name in visible(changes) if name in wanted and name not in undone.kept]
    undone.merged = [*merges]
    return undone


def _may_be_in_use(name: str, git: GitFolders, changes: Changes) -> bool:
    """A new object, in a repository that stays. The user's index or stash may have come to need it."""
    stays = not any(parent in git.all and parent in changes for parent in disk.parents(name))
    return stays and "/objects/" in name and not changes[name].before


def _merge(snapshots: Snapshots, change: Change, current: Version | None) -> tuple[int, bytes] | None:
    """The mode and content of a file that the user has edited elsewhere, without the turn's edits."""
    before, after = change
    if not (before and after and current and all(v.is_file and v.copied for v in (before, after, current))):
        return None
    with tempfile.TemporaryDirectory(dir=snapshots.store) as folder:
        sides = {"current": current, "after": after, "before": before}
        workspace.lay_out(Path(folder), {side: snapshots.content(v) for side, v in sides.items()})
        merged = subprocess.run(
            ["git", "merge-file", "-p", *sides], cwd=folder, capture_output=True, check=False
        )
    mode = before.mode if current.mode == after.mode else current.mode
    return None if merged.returncode else (mode, merged.stdout)


def _earlier(snapshots: Snapshots, step: int, name: str, version: Version | None) -> str:
    if not (version and version.is_file and version.copied):
        return ""
    return f"; the earlier version is in {snapshots.set_aside(step, 'before', {name: version}) / name}"
