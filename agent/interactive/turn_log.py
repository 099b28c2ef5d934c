"""Every turn taken in a folder, whichever conversation it belonged to. Undo works through this."""

import json
import time
from contextlib import suppress
from typing import NamedTuple

from .snapshots import Snapshots

KEPT_TURNS = 100  # of those that changed something, and as many of any kind
_TABLE = """create table turns (
    step integer primary key, text text, started real, changed int, undone int, settled_late int
)"""


class LoggedTurn(NamedTuple):
    step: int  # in the folder's snapshots
    text: str
    started: float
    changed: bool = True
    undone: bool = False
    settled_late: bool = False  # after a crash or a full disk, when the user may have made changes too


class TurnLog:
    """Reads and writes the table of turns, in the snapshots' database."""

    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots, self._db = snapshots, snapshots.db
        if not self._db.execute("select 1 from sqlite_master where name = 'turns'").fetchone():
            with snapshots.transaction():
                self._db.execute(_TABLE)
                self._import_conversations()

    def latest_first(self) -> list[LoggedTurn]:
        return [LoggedTurn(*row) for row in self._db.execute("select * from turns order by step desc")]

    def add(self, step: int, text: str) -> None:
        self._insert(LoggedTurn(step, text, time.time()))

    def finish(self, step: int, changed: bool, late: bool) -> None:
        with self._snapshots.transaction():
            query = "update turns set changed = ?, settled_late = ? where step = ?"
            self._db.execute(query, [changed, late, step])

    def mark_undone(self, step: int) -> None:
        with self._snapshots.transaction():
            self._db.execute("update turns set undone = 1 where step = ?", [step])

    def prune(self) -> None:
        turns = self.latest_first()
        kept = turns[:KEPT_TURNS] + [turn for turn in turns if turn.changed][:KEPT_TURNS]
        oldest = min((turn.step for turn in kept), default=0)
        with self._snapshots.transaction():
            self._db.execute("delete from turns where step < ?", [oldest])
            self._snapshots.prune(oldest)

    def _insert(self, turn: LoggedTurn) -> None:
        row = turn._replace(text=turn.text.encode(errors="replace").decode())
        with self._snapshots.transaction():
            self._db.execute("replace into turns values (?, ?, ?, ?, ?, ?)", row)

    def _import_conversations(self) -> None:
        """Version 0.1.0 listed turns only in their conversations. A turn can be in several."""
        turns: list[LoggedTurn] = []
        for path in self._snapshots.store.glob("chats/*.json"):
            with suppress(ValueError, KeyError, TypeError):  # `--continue` reports a damaged one
                for turn in json.loads(path.read_bytes())["turns"]:
                    logged = LoggedTurn(turn["step"], turn["text"], path.stat().st_mtime)
                    turns.append(logged._replace(undone=turn["undone"]))
        for logged in sorted(turns, key=lambda turn: turn.undone):
            self._insert(logged)
