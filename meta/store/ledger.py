"""A run's SQLite database. Each event is one transaction, so a kill neither loses nor repeats one."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Unpack, cast

from ...errors import UserError
from .records import RunMetadata

FORMAT = 2
_SCHEMA = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE tasks (name TEXT PRIMARY KEY, family TEXT, split TEXT, digest TEXT);
CREATE TABLE agents (id INTEGER PRIMARY KEY, parent INTEGER, context TEXT, tools TEXT);
CREATE TABLE edits (
    id INTEGER PRIMARY KEY, parent INTEGER, child INTEGER, mode TEXT, target TEXT, rejection TEXT,
    diagnosis TEXT, change TEXT, expectation TEXT, restored TEXT, diff TEXT,
    tokens INTEGER, dollars REAL, seconds REAL
);
CREATE TABLE trials (
    id INTEGER PRIMARY KEY, agent INTEGER, task TEXT, split TEXT, phase TEXT, opening INTEGER, repeat INTEGER,
    outcome TEXT, score REAL, cause TEXT, detail TEXT,
    steps INTEGER, tokens INTEGER, dollars REAL, seconds REAL
);
CREATE TABLE calls (id INTEGER PRIMARY KEY, dollars REAL, settled INTEGER);
CREATE TABLE progress (spent INTEGER PRIMARY KEY, dollars REAL, leader INTEGER, bound REAL);
PRAGMA user_version = {FORMAT};
"""


class TaskRow(NamedTuple):
    name: str
    family: str
    split: str
    digest: str


class AgentRow(NamedTuple):
    id: int
    parent: int | None
    context: str
    tools: str

    @classmethod
    def of(cls, number: int, parent: int | None, genome: dict[str, str]) -> "AgentRow":
        return cls(number, parent, genome["context.py"], genome["tools.py"])

    @property
    def genome(self) -> dict[str, str]:
        return {"context.py": self.context, "tools.py": self.tools}

    @property
    def branch(self) -> str:
        return f"agent/{self.id}"


class EditRow(NamedTuple):
    id: int
    parent: int
    child: int | None  # None if it was rejected
    mode: str  # agentic, focused or graft
    target: str  # the part that a focused edit rewrote, or the agent that a graft came from
    rejection: str
    diagnosis: str
    change: str
    expectation: str
    restored: str  # the protected files that it touched, one to a line
    diff: str
    tokens: int
    dollars: float
    seconds: float
    # The parts of those that were replayed in its tries, and so not paid for.
    replayed_tokens: int = 0
    replayed_dollars: float = 0
    replayed_seconds: float = 0


class TrialRow(NamedTuple):
    id: int
    agent: int
    task: str
    split: str
    phase: str  # search, verdict or control
    opening: int  # which of this run's verdicts it belongs to; 0 in the search
    repeat: int
    outcome: str
    score: float
    cause: str
    detail: str
    steps: int
    tokens: int
    dollars: float
    seconds: float
    # The parts of those that were replayed, and so not paid for.
    replayed_steps: int = 0
    replayed_tokens: int = 0
    replayed_dollars: float = 0
    replayed_seconds: float = 0

    @property
    def paid_share(self) -> float:
        """The share that was not replayed. Without a model call it is 1, so that a search always ends."""
        return 1 - self.replayed_tokens / self.tokens if self.tokens else 1

    @property
    def guides_search(self) -> bool:
        return self.phase == "search" and self.outcome != "unscored"


class ProgressRow(NamedTuple):
    spent: int
    dollars: float
    leader: int
    bound: float


class Ledger:
    """Reads and writes a run's rows, from any thread."""

    def __init__(self, path: Path, metadata: RunMetadata | None = None) -> None:
        """Open the ledger, or create it if `metadata` is given."""
        self._lock = threading.RLock()
        self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        self._db.execute("PRAGMA synchronous = NORMAL")
        if metadata is not None:
            self._db.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {_SCHEMA}")
            self._write_metadata(metadata)
            self._db.commit()
        self.format: int = self._rows("PRAGMA user_version")[0][0]  # 0 if a kill cut its creation short
        if self.format > FORMAT:
            raise UserError(f"{path} was written by a newer Cladewright. Upgrade to open it.")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def metadata(self) -> RunMetadata:
        rows = self._rows("SELECT * FROM facts")
        return cast(RunMetadata, {name: json.loads(value) for name, value in rows})

    def tasks(self) -> list[TaskRow]:
        return [TaskRow(*row) for row in self._rows("SELECT * FROM tasks ORDER BY rowid")]

    def agents(self) -> list[AgentRow]:
        return [AgentRow(*row) for row in self._rows("SELECT * FROM agents ORDER BY id")]

    def edits(self) -> list[EditRow]:
        return [EditRow(**row) for row in self._named_rows("edits")]

    def trials(self) -> list[TrialRow]:
        return [TrialRow(**row) for row in self._named_rows("trials")]

    def progress(self) -> list[ProgressRow]:
        return [ProgressRow(*row) for row in self._rows("SELECT * FROM progress ORDER BY spent")]

    def dollars(self) -> tuple[float, float]:
        """Return what finished calls cost, and the most that calls cut off by a stop can have cost."""
        sums = dict(self._rows("SELECT settled, total(dollars) FROM calls GROUP BY settled"))
        return sums.get(1, 0.0), sums.get(0, 0.0)

    def uncharged_work(self) -> frozenset[str]:
        """Return which of "trials" and "edits" have a row that used tokens and cost no dollars."""
        query = "SELECT 1 FROM {} WHERE tokens > 0 AND dollars = 0 LIMIT 1"
        return frozenset(table for table in ("trials", "edits") if self._rows(query.format(table)))

    def set(self, **metadata: Unpack[RunMetadata]) -> None:
        with self._transaction():
            self._write_metadata(metadata)

    def add(self, *rows: TaskRow | AgentRow | EditRow | TrialRow | ProgressRow) -> None:
        """Add the rows in one transaction."""
        with self._transaction():
            self._add_columns()
            for row in rows:
                verb = "REPLACE" if isinstance(row, ProgressRow) else "INSERT"
                values = [v.encode(errors="replace").decode() if isinstance(v, str) else v for v in row]
                places = ",".join("?" * len(row))
                columns = ",".join(row._fields)
                self._db.execute(f"{verb} INTO {_TABLES[type(row)]} ({columns}) VALUES ({places})", values)

    def open_call(self, ceiling: float) -> int:
        """Record a model call at the most that it can cost, until `close_call` gives its cost."""
        with self._lock:
            return self._db.execute("INSERT INTO calls VALUES (NULL, ?, 0)", [ceiling]).lastrowid or 0

    def close_call(self, call: int, dollars: float) -> None:
        self._rows("UPDATE calls SET dollars = ?, settled = 1 WHERE id = ?", [dollars, call])

    def _add_columns(self) -> None:
        """Give each field that has a default a column, which the first format lacks."""
        for kind in (EditRow, TrialRow):
            table = _TABLES[kind]
            present = {column[1] for column in self._rows(f"PRAGMA table_info({table})")}
            for name, default in kind._field_defaults.items():
                if name not in present:
                    self._db.execute(f"ALTER TABLE {table} ADD COLUMN {name} DEFAULT {default!r}")
                    self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def _named_rows(self, table: str) -> list[dict[str, Any]]:
        with self._lock:
            cursor = self._db.execute(f"SELECT * FROM {table} ORDER BY id")
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def _write_metadata(self, metadata: RunMetadata) -> None:
        rows = [(name, json.dumps(value)) for name, value in metadata.items()]
        self._db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)

    def _rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock, self._db:
            self._db.execute("BEGIN")
            yield


_TABLES = {
    TaskRow: "tasks",
    AgentRow: "agents",
    EditRow: "edits",
    TrialRow: "trials",
    ProgressRow: "progress",
}
