"""Recording what a turn changes, apart from what the user changes at the same time.

A turn is pending from `Recording` until `settle`. If this process dies or the disk fills in between, whoever
next uses the folder's snapshots settles it.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from . import git_guard, safe_fs, undo
from .snapshots import Snapshots
from .turn_log import TurnLog

HEARTBEAT_SLACK_NS = 500_000_000


class Settlement(NamedTuple):
    restored: list[str]  # guarded files that were put back
    not_the_agents: list[str]  # files that changed during the turn, though the sandbox did not touch them


class Recording:
    """Starts a turn's step in the snapshots. The sandbox appends each path that it changes to `journal`."""

    def __init__(self, snapshots: Snapshots, text: str, terms: dict[str, Any], monitored: bool) -> None:
        self._snapshots, self._terms = snapshots, terms
        self.journal = _journal_path(snapshots)
        self.journal.unlink(missing_ok=True)
        if monitored:
            self.journal.write_bytes(b"\0")  # which takes a block now, while the disk has room
        with snapshots.transaction():
            self.step = snapshots.begin(terms)
            TurnLog(snapshots).add(self.step, text)
        snapshots.sync()

    def look(self) -> None:
        """Bring the snapshots up to date in mid-turn."""
        self._snapshots.scan(self.step, git_guard.users_folders(self._terms["sealed"]))

    @contextmanager
    def users_time(self) -> Iterator[None]:
        """Put every change in this block down to the user. The turn's sandboxes must be paused."""
        snapshots = self._snapshots
        with snapshots.transaction():
            self.look()
            snapshots.set_note(self.step, self._terms | {"at_question": True})
        try:
            yield
        finally:
            _leave_question(snapshots, self.step, self._terms)


def settle(snapshots: Snapshots, late: bool = False) -> Settlement:
    """End the pending turn, if there is one. `late` means that the user may have worked since."""
    pending = snapshots.pending()
    if not pending:
        return Settlement([], [])
    try:
        return _settle(snapshots, *pending, late)
    except sqlite3.DatabaseError:  # the turn stays pending, but a full disk must not leave a hook in place
        with suppress(sqlite3.DatabaseError, OSError), snapshots.in_memory():
            _settle(snapshots, *pending, late)
        raise


def _settle(snapshots: Snapshots, step: int, note: dict[str, Any], late: bool) -> Settlement:
    terms = {"guarded": note["guarded"], "sealed": note["sealed"]}
    if note.get("at_question"):
        _leave_question(snapshots, step, terms)
    if late:
        with snapshots.transaction():
            snapshots.scan(step, git_guard.users_folders(terms["sealed"]))
            _separate(snapshots, step)
            snapshots.mark_unknown(step, _edited_since_heartbeat(snapshots, step))
    restored = git_guard.enforce(
        snapshots, step, **terms
    )  # on every change, since code could evade the journal
    with snapshots.transaction():
        others = _separate(snapshots, step)
        TurnLog(snapshots).finish(step, undo.matters(snapshots.changes(step)), late)
        snapshots.set_note(step, None)
    return Settlement(restored, others)


def _leave_question(snapshots: Snapshots, step: int, terms: dict[str, Any]) -> None:
    with snapshots.transaction():
        snapshots.scan()
        snapshots.set_note(step, terms)


def _separate(snapshots: Snapshots, step: int) -> list[str]:
    """Give the user each change that is not in the journal. With no journal, all stay the turn's."""
    try:
        journal = set(os.fsdecode(_journal_path(snapshots).read_bytes()).split("\0"))
    except FileNotFoundError:
        return []
    others = {
        name: change
        for name, change in snapshots.changes(step).items()
        if name not in journal and not any(f"{parent}/" in journal for parent in safe_fs.parents(name))
    }
    snapshots.give_to_user(step, others)
    return list(undo.visible(others))


def _edited_since_heartbeat(snapshots: Snapshots, step: int) -> list[str]:
    """The turn's files that were written again after its sandbox had stopped."""
    try:
        stopped = _journal_path(snapshots).stat().st_mtime_ns + HEARTBEAT_SLACK_NS
    except FileNotFoundError:
        return []
    return [name for name in snapshots.changes(step) if snapshots.modified_ns(name) > stopped]


def _journal_path(snapshots: Snapshots) -> Path:
    return snapshots.store / "journal"
