"""Showing a turn's changes, and taking them back without losing what the user has done since."""

import errno
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import UserError
from ...utils import diffs
from ...utils.files import IGNORED_NAMES
from ...utils.git import merge
from . import safe_fs
from .git_guard import GitFolders
from .restore import Wanted, leaving, move_back, restore
from .snapshots import Change, Changes, FileState, Snapshots, is_bulk
from .turn_log import LoggedTurn, TurnLog

_UNSEEN = IGNORED_NAMES - {".hg"}  # no guard covers Mercurial, so the user must see what is done to it
_CACHES = _UNSEEN - {".git"} | {".coverage", ".hypothesis"}


@dataclass
class Undone:
    """What taking back a turn did to each file."""

    turn: LoggedTurn
    later_turns: int  # that were passed over, since they changed nothing
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)  # those of `restored` that the turn had made
    merged: list[str] = field(default_factory=list)  # the user's later edits in them are kept
    kept: dict[str, str] = field(default_factory=dict)  # left as they are, and why
    aside: Path | None = None  # holds the versions that were taken away


def undo_last(snapshots: Snapshots) -> Undone:
    """Take back the last turn that changed the folder."""
    log, passed_over = TurnLog(snapshots), 0
    for turn in log.latest_first():
        if turn.undone:
            continue
        changes, entangled = own_changes(snapshots, turn.step)
        if matters(changes):
            undone = Undone(turn, passed_over)
            _revert(snapshots, changes, undone)
            for name, version in entangled.items():
                why = "you edited the turn's lines while it waited"
                undone.kept[name] = why + _earlier(snapshots, turn.step, name, version)
            log.mark_undone(turn.step)
            return undone
        passed_over += 1
    raise UserError("There is nothing to undo: no turn in this folder has changes left.")


def own_changes(snapshots: Snapshots, step: int) -> tuple[Changes, Wanted]:
    """Return a turn's changes, without the edits that the user made to the same files while it waited.

    The second result has the files in which the two overlap, each as it was before the turn. For those, only
    what the turn did after the user's edit is among the changes.
    """
    changes: Changes = {}
    entangled: Wanted = {}
    for name, runs in sorted(snapshots.runs(step).items() if snapshots.has(step) else ()):
        before, after = runs[-1]
        for earlier in reversed(runs[:-1] if _UNSEEN.isdisjoint(name.split("/")) else []):
            merged = _merge(snapshots, earlier, before)
            if not merged:
                entangled[name] = runs[0].before
                break
            before = merged
        if before != after:
            changes[name] = Change(before, after)
    return changes, entangled


def visible(changes: Changes) -> Changes:
    """Return the changes without those to folders, caches and git's own files."""
    return {
        name: change
        for name, change in changes.items()
        if _UNSEEN.isdisjoint(name.split("/")) and not all(v.is_folder for v in change if v)
    }


def diff(snapshots: Snapshots, changes: Changes) -> str:
    """Return a readable diff. Dependencies and long changes come last, so they crowd out no source."""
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
    if not change.after:
        return "deleted"
    return "changed" if change.before else "new"


def matters(changes: Changes) -> bool:
    """Return whether there is more than the caches that a test run or `git status` writes."""
    return any(_CACHES.isdisjoint(name.split("/")) for name in changes.keys() - {".git/index"})


def _revert(snapshots: Snapshots, changes: Changes, undone: Undone) -> None:
    wanted, merged = _plan(snapshots, changes, undone)
    moved = move_back(snapshots, wanted, changes)
    taken = leaving(snapshots, wanted, moved)
    if taken:
        undone.aside = snapshots.set_aside(undone.turn.step, "after", taken)
    for name, error in restore(snapshots, wanted, moved).items():
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise UserError("The disk is full, so not all was put back. Free some space, and undo again.")
        version = wanted[name]
        has_no_copy = version and not snapshots.can_restore(version)
        why = "it was too large to copy" if has_no_copy else "something is in its way"
        undone.kept[name] = why + _earlier(snapshots, undone.turn.step, name, version)
    done = [name for name in visible(changes) if name in wanted and name not in undone.kept]
    undone.restored = [name for name in done if name not in merged]
    undone.removed = [name for name in undone.restored if not wanted[name]]
    undone.merged = [name for name in done if name in merged]


def _plan(snapshots: Snapshots, changes: Changes, undone: Undone) -> tuple[Wanted, set[str]]:
    """Choose the version that each file goes back to, and say which of them are merges."""
    now, git = snapshots.files, GitFolders({*snapshots.files, *changes})
    in_git = {name for name in changes if git.split(name)}
    # Restore .git entirely or not at all. Git rewrites its index just by looking, so that does not count.
    if any(now.get(name) not in changes[name] for name in in_git if not name.endswith("/index")):
        undone.kept["git's history"] = "it has moved on since"
        changes = {name: change for name, change in changes.items() if name not in in_git}
    lost = {before.digest for before, _ in changes.values() if before and not snapshots.can_restore(before)}
    lost -= {after.digest for _, after in changes.values() if after}  # those were only moved
    wanted: Wanted = {}
    merged = set()
    for name, change in changes.items():
        before, after = change
        current = now.get(name)
        if current == before or (name in in_git and _may_be_in_use(name, git, changes)):
            continue
        if lost and after and not before and not after.copied and not _was_moved(after, changes):
            undone.kept[name] = "it may have been made from a file that cannot be put back"
        elif current == after:
            wanted[name] = before
        elif name not in in_git and (merge := _merge(snapshots, change, current)):
            wanted[name] = merge
            merged.add(name)
        elif visible({name: change}):
            earlier = _earlier(snapshots, undone.turn.step, name, before)
            undone.kept[name] = f"you have changed it since{earlier}"
    return wanted, merged


def _was_moved(version: FileState, changes: Changes) -> bool:
    return any(before and before.digest == version.digest for before, _ in changes.values())


def _may_be_in_use(name: str, git: GitFolders, changes: Changes) -> bool:
    """Return whether this is a new git object, which the user's index or stash may have come to need."""
    stays = not any(parent in git.all and parent in changes for parent in safe_fs.parents(name))
    return stays and "/objects/" in name and not changes[name].before


def _merge(snapshots: Snapshots, change: Change, current: FileState | None) -> FileState | None:
    """Take a change out of a file that the user has edited elsewhere. None if the two overlap."""
    before, after = change
    if not (before and after and current and all(v.is_file and v.copied for v in (before, after, current))):
        return None
    merged = merge(*map(snapshots.content, (current, after, before)))
    mode = before.mode if current.mode == after.mode else current.mode
    return None if merged is None else FileState(mode, snapshots.store_content(merged))


def _earlier(snapshots: Snapshots, step: int, name: str, version: FileState | None) -> str:
    """Keep a file's earlier version for the user, and return a clause that says where."""
    if not (version and version.is_file):
        return ""
    if not version.copied:
        copy = snapshots.large_files.find(version.digest)
        return f"; the earlier version is in {copy}" if copy else ""
    return f"; the earlier version is in {snapshots.set_aside(step, 'before', {name: version}) / name}"
