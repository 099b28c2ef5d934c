"""Recording what a turn changes, apart from what the user changes at the same time.

A turn is pending from `Recording` until `finish_turn`. If this process dies or the disk fills in between,
whoever next uses the folder's snapshots finishes it.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from . import git_guard, safe_fs, undo
from .git_guard import GuardRules
from .snapshots import Snapshots
from .turn_log import TurnLog

HEARTBEAT_SLACK_NS = 500_000_000


class FinishedTurn(NamedTuple):
    restored: list[str]  # guarded files that were put back
    not_the_agents: list[str]  # files that changed during the turn, though the sandbox did not touch them


class Recording:
    """Starts a turn's step in the snapshots. The sandbox appends each path that it changes to `journal`."""

    def __init__(self, snapshots: Snapshots, text: str, rules: GuardRules, monitored: bool) -> None:
        self._snapshots, self.rules = snapshots, rules
        self.journal = _journal_path(snapshots)
        self.journal.unlink(missing_ok=True)
        if monitored:
            self.journal.write_bytes(b"\0")  # which takes a block now, while the disk has room
        with snapshots.transaction():
            self.step = snapshots.begin(_note(rules))
            TurnLog(snapshots).add(self.step, text)
        snapshots.sync()

    def scan(self) -> None:
        """Bring the snapshots up to date in mid-turn."""
        self._snapshots.scan(self.step, self.rules.users_folders)

    @contextmanager
    def users_time(self) -> Iterator[None]:
        """Attribute every change in this block to the user. The turn's sandboxes must be paused."""
        snapshots = self._snapshots
        with snapshots.transaction():
            self.scan()
            snapshots.set_note(self.step, _note(self.rules, at_question=True))
        try:
            yield
        finally:
            _leave_question(snapshots, self.step, self.rules)


def finish_turn(snapshots: Snapshots, late: bool = False) -> FinishedTurn:
    """End the pending turn, if there is one. `late` means that the user may have worked since."""
    pending = snapshots.pending()
    if not pending:
        return FinishedTurn([], [])
    try:
        return _finish_turn(snapshots, *pending, late)
    except sqlite3.DatabaseError:  # the turn stays pending, but a full disk must not leave a hook in place
        with suppress(sqlite3.DatabaseError, OSError), snapshots.in_memory():
            _finish_turn(snapshots, *pending, late)
        raise


def _finish_turn(snapshots: Snapshots, step: int, note: dict[str, Any], late: bool) -> FinishedTurn:
    rules = GuardRules(note["guarded"], note["sealed"])
    if note.get("at_question"):
        _leave_question(snapshots, step, rules)
    if late:
        with snapshots.transaction():
            snapshots.scan(step, rules.users_folders)
            _separate(snapshots, step)
            snapshots.mark_unknown(step, _edited_since_heartbeat(snapshots, step))
    # The guard sees every change, and not only the journal's, which code could evade.
    restored = git_guard.enforce(snapshots, step, rules)
    with snapshots.transaction():
        others = _separate(snapshots, step)
        TurnLog(snapshots).finish(step, undo.matters(snapshots.changes(step)), late)
        snapshots.set_note(step, None)
    return FinishedTurn(restored, others)


def _note(rules: GuardRules, at_question: bool = False) -> dict[str, Any]:
    """Return what is stored with a pending turn, so that another process can end it."""
    return {"guarded": rules.paths, "sealed": rules.git_is_read_only, "at_question": at_question}


def _leave_question(snapshots: Snapshots, step: int, rules: GuardRules) -> None:
    with snapshots.transaction():
        snapshots.scan()
        snapshots.set_note(step, _note(rules))


def _separate(snapshots: Snapshots, step: int) -> list[str]:
    """Attribute to the user each change that is not in the journal. With no journal, all stay the turn's."""
    try:
        journal = set(os.fsdecode(_journal_path(snapshots).read_bytes()).split("\0"))
    except FileNotFoundError:
        return []
    others = {
        name: change
        for name, change in snapshots.changes(step).items()
        if name not in journal
        and f"/inode/{snapshots.inode(name)}" not in journal
        and not any(f"{parent}/" in journal for parent in safe_fs.parents(name))
    }
    snapshots.give_to_user(step, others)
    return list(undo.visible(others))


def _edited_since_heartbeat(snapshots: Snapshots, step: int) -> list[str]:
    """Return the turn's files that were written again after its sandbox had stopped."""
    try:
        stopped = _journal_path(snapshots).stat().st_mtime_ns + HEARTBEAT_SLACK_NS
    except FileNotFoundError:
        return []
    return [name for name in snapshots.changes(step) if snapshots.modified_ns(name) > stopped]


def _journal_path(snapshots: Snapshots) -> Path:
    return snapshots.store / "journal"
