"""The store of a run's model replies, by stream. It holds a hash of each request, and never the request."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path

from ...agent.host.replay import Stream

REPLIES = "replies.sqlite"
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS replies (
    task TEXT, repeat INTEGER, key TEXT, answer TEXT, PRIMARY KEY (task, repeat, key)
);
"""


class ReplyStore:
    """Keeps one stream for each repeat of each task. Without a folder, it lasts until it is closed."""

    def __init__(self, folder: Path | None = None) -> None:
        self._db = sqlite3.connect(folder / REPLIES if folder else "")
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def stream(self, task: str, repeat: int) -> Stream:
        query = "SELECT key, answer FROM replies WHERE task = ? AND repeat = ?"
        return Stream(dict(self._db.execute(query, (task, repeat))))

    def add(self, task: str, repeat: int, answers: Mapping[str, str]) -> None:
        """Add answers in one transaction. One that is already there stands."""
        rows = [(task, repeat, *entry) for entry in answers.items()]
        with self._db:
            self._db.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?)", rows)
