"""Copies of a folder's files, and a log of how they changed. It needs no git, and reads only what is new."""

import hashlib
import json
import math
import os
import re
import shutil
import sqlite3
import stat
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import UserError
from ...utils.files import try_lock, write_tree
from . import safe_fs
from .large_files import LargeFiles

MB = 2**20
MAX_FILE, SMALL_FILE = 32 * MB, MB
ROOM = 512 * MB  # for the small source files, and as much again for all the others
MAX_ENTRIES = 500_000
ASIDE_SECONDS = 30 * 24 * 3600
UNKNOWN = "!unknown"  # the digest of a version that was replaced before it could be seen
FORMAT = 1
_BULK = re.compile(r"(^|/)(\.?venv|node_modules|target|build|dist|site-packages|\.git/(.*/)?objects)/")
_SIZE = itemgetter(1)
_TABLES = """
pragma auto_vacuum = full; pragma journal_mode = wal; pragma synchronous = normal;
pragma temp_store = memory;
create table if not exists files (name blob primary key, stamp text, mode int, digest text) without rowid;
create table if not exists blobs (digest text primary key, data blob);
create table if not exists steps (id integer primary key autoincrement, pending text);
create table if not exists changes (step int, name blob, old_mode int, old text, new_mode int, new text);
create index if not exists by_step on changes (step);
"""


class FileState(NamedTuple):
    """One version of a file, link or folder."""

    mode: int
    digest: str  # empty for a folder; it starts with "!" where there is no copy

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def copied(self) -> bool:
        return not self.digest.startswith("!")


class Change(NamedTuple):
    before: FileState | None
    after: FileState | None


Changes = dict[str, Change]
Files = dict[str, FileState]


class Snapshots:
    """A folder's files as of the last scan, and every change to them, grouped in steps.

    A step is one turn's changes, or the user's own between two scans. Use this only inside `locked`.
    """

    def __init__(self, folder: Path, store: Path) -> None:
        self.folder, self.store = folder, store
        self.files: Files = {}
        self.large_files = LargeFiles(store)
        self._stamps: dict[str, safe_fs.Stamp] = {}
        self._settled: safe_fs.Listings = {}
        self.db = sqlite3.connect(store / f"snapshots-{FORMAT}.sqlite", check_same_thread=False)
        self._loaded: int | None = None

    @contextmanager
    def locked(self, while_busy: Callable[[float], None] = lambda seconds: None) -> Iterator[None]:
        """Lock the folder against other processes. `while_busy` gets the wait so far, and may raise."""
        with (self.store / "lock").open("w") as lock:
            started = time.monotonic()
            while not try_lock(lock.fileno()):
                while_busy(time.monotonic() - started)
                time.sleep(0.05)
            try:
                self._load()
                yield
            except sqlite3.DatabaseError as error:
                raise UserError(self._explain(error)) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Write all of the block or none. One inside another is part of the outer one."""
        if self.db.in_transaction:
            yield
            return
        try:
            with self.db:
                self.db.execute("begin")
                yield
        except BaseException:
            self._loaded = None  # what is in memory is now ahead of the database
            raise

    @contextmanager
    def in_memory(self) -> Iterator[None]:
        """Run the block without writing to the database's files, and then forget what it recorded."""
        self._load()
        self.db.execute("pragma cache_spill = off")
        self.db.execute("begin")
        try:
            yield
        finally:
            self.db.rollback()
            self.db.execute("pragma cache_spill = on")
            self._loaded = None

    def sync(self) -> None:
        """Make the copies so far survive a power cut."""
        self.db.execute("pragma wal_checkpoint(full)")

    def begin(self, note: dict[str, Any]) -> int:
        """Start a turn's step. Until the note is cleared, `pending` returns it to any process."""
        with self.transaction():
            return self._new_step(json.dumps(note))

    def set_note(self, step: int, note: dict[str, Any] | None) -> None:
        with self.transaction():
            self.db.execute("update steps set pending = ? where id = ?", [note and json.dumps(note), step])

    def pending(self) -> tuple[int, dict[str, Any]] | None:
        row = self.db.execute("select id, pending from steps where pending is not null").fetchone()
        return row and (row[0], json.loads(row[1]))

    def scan(self, step: int | None = None, except_in: tuple[str, ...] = ()) -> None:
        """Bring the copies up to date. Changes are attributed to `step`, or else to the user."""
        started = time.time_ns()
        loaded, self._loaded = self._loaded, None  # if this is interrupted, load afresh
        stale, gone = safe_fs.find_changed(
            self.folder, self._stamps, self._settled, math.inf if step else MAX_ENTRIES
        )
        with self.transaction():
            versions: dict[str, FileState | None] = dict.fromkeys(gone)
            for name in gone:
                del self._stamps[name]
                self.db.execute("delete from files where name = ?", [os.fsencode(name)])
            for name, version in self._copy(stale):
                versions[name], self._stamps[name] = version, _trusted(stale[name], started)
                row = os.fsencode(name), json.dumps(self._stamps[name]), *version
                self.db.execute("replace into files values (?, ?, ?, ?)", row)
            changes = {
                name: Change(self.files.get(name), version)
                for name, version in versions.items()
                if self.files.get(name) != version and not name.startswith(except_in)
            }
            if changes and self.db.execute("select 1 from steps").fetchone():
                self._log(step or self._new_step(None), changes)
        _apply(self.files, versions)
        self._loaded = loaded

    def give_to_user(self, step: int, names: Collection[str]) -> None:
        """Move a step's changes to these files into a step of the user's."""
        if names:
            users = self._new_step(None)
            self._update_changes("step = ?", users, step, names)

    def mark_unknown(self, step: int, names: Collection[str]) -> None:
        """Note that the user has edited these files since the step did, so its versions were never seen."""
        self._update_changes("new = ?", UNKNOWN, step, names)

    def relabel(self, old: str, new: str) -> None:
        """Record that a large file which was put back is the version that it was copied from."""
        with self.transaction():
            self.db.execute("update changes set old = ? where old = ?", [new, old])
            self.db.execute("update changes set new = ? where new = ?", [new, old])
        self.large_files.rename(old, new)

    def size(self, name: str) -> int:
        return self._stamps[name][1] if name in self._stamps else 0

    def inode(self, name: str) -> int:
        return self._stamps[name][2] if name in self._stamps else 0

    def modified_ns(self, name: str) -> int:
        return self._stamps[name][3] if name in self._stamps else 0

    def has(self, step: int) -> bool:
        return bool(self.db.execute("select 1 from steps where id = ?", [step]).fetchone())

    def changes(self, step: int) -> Changes:
        """Return a step's net change to each file."""
        return self._net(step, step) if self.has(step) else {}

    def runs(self, step: int) -> dict[str, list[Change]]:
        """Return a step's changes to each file: several, in order, if the user edited it in between."""
        runs: dict[str, list[Change]] = {}
        for name, change in self._changes_between(step, step):
            earlier = runs.setdefault(name, [])
            if earlier and earlier[-1].after == change.before:
                earlier[-1] = Change(earlier[-1].before, change.after)
            else:
                earlier.append(change)
        return runs

    def before(self, step: int) -> Files:
        """Return the whole folder as it was when a step began."""
        files = dict(self.files)
        _apply(files, {name: change.before for name, change in self._net(step, 2**62).items()})
        return files

    def content(self, version: FileState | None) -> bytes:
        """Return a version's bytes, or none if there is no copy."""
        row = version and self.db.execute("select data from blobs where digest = ?", version[1:]).fetchone()
        return row[0] if row else b""

    def store_content(self, data: bytes) -> str:
        """Keep a copy, and return its digest."""
        digest = digest_of(data)
        with self.transaction():
            self.db.execute("insert or ignore into blobs values (?, ?)", [digest, data])
        return digest

    def can_restore(self, version: FileState) -> bool:
        return version.copied or bool(self.large_files.find(version.digest))

    def set_aside(self, step: int, side: str, files: Files) -> Path:
        """Put files that are about to leave the folder where the user can find them."""
        (place := self.store / "aside" / str(step) / side).mkdir(parents=True, exist_ok=True)
        for name, version in sorted(files.items(), key=lambda item: not item[1].copied):
            write_tree(place, {name: self.content(version)})
            if not version.copied:  # the folder has the only one
                with safe_fs.writable_path(self.folder, name) as path:
                    shutil.move(path, place / name)
        return place

    def close(self) -> None:
        self.db.close()

    def prune(self, oldest_step: int) -> None:
        """Delete the steps before this one, the copies that only they need, and expired files."""
        self.large_files.prune(ASIDE_SECONDS)
        for place in self.store.glob("aside/[0-9]*"):
            if time.time() > place.stat().st_mtime + ASIDE_SECONDS:
                shutil.rmtree(place)
        with self.transaction():
            self.db.execute("delete from steps where id < ?", [oldest_step])
            if self.db.execute("delete from changes where step < (select min(id) from steps)").rowcount:
                used = "select digest from files union select old from changes union select new from changes"
                self.db.execute(f"delete from blobs where digest not in ({used})")

    def _load(self) -> None:
        if self._loaded is None:
            self.db.executescript(_TABLES)
        if (edition := self.db.execute("pragma data_version").fetchone()[0]) != self._loaded:
            self.files, self._stamps, self._settled = {}, {}, {}
            for raw, stamp, mode, digest in self.db.execute("select * from files"):
                name = os.fsdecode(raw)
                self.files[name], self._stamps[name] = FileState(mode, digest), tuple(json.loads(stamp))
            self._loaded = edition

    def _copy(self, stale: dict[str, safe_fs.Stamp]) -> Iterator[tuple[str, FileState]]:
        """Copy files, smallest first. Dependencies have their own room, so they crowd out no source."""
        used = [0, 0]
        if stale and sum(map(_SIZE, chain(stale.values(), self._stamps.values()))) > ROOM:
            for name in self._stamps.keys() - stale.keys():
                size = self._stamps[name][1]
                used[is_bulk(name, size)] += size * self.files[name].copied
        for name, (mode, size, inode, modified, _) in sorted(stale.items(), key=lambda item: item[1][1]):
            pool = is_bulk(name, size)
            if stat.S_ISDIR(mode):
                yield name, FileState(mode, "")
            elif (
                data := safe_fs.read(f"{self.folder}/{name}", mode, min(MAX_FILE, ROOM - used[pool]))
            ) is None:
                yield name, FileState(mode, safe_fs.identity(inode, size, modified))
            else:
                used[pool] += size
                yield name, FileState(mode, self.store_content(data))

    def _new_step(self, pending: str | None) -> int:
        return self.db.execute("insert into steps (pending) values (?)", [pending]).lastrowid or 0

    def _log(self, step: int, changes: Changes) -> None:
        rows = (
            (step, os.fsencode(name), *(before or (0, "")), *(after or (0, "")))
            for name, (before, after) in changes.items()
        )
        self.db.executemany("insert into changes values (?, ?, ?, ?, ?, ?)", rows)

    def _update_changes(self, assignment: str, value: object, step: int, names: Collection[str]) -> None:
        rows = self.db.execute("select rowid, name from changes where step = ?", [step]).fetchall()
        wanted = {os.fsencode(name) for name in names}
        updates = [(value, rowid) for rowid, name in rows if name in wanted]
        self.db.executemany(f"update changes set {assignment} where rowid = ?", updates)

    def _changes_between(self, first: int, last: int) -> Iterator[tuple[str, Change]]:
        query = "select * from changes where step between ? and ? order by rowid"
        for _, name, *row in self.db.execute(query, [first, last]):
            before, after = (FileState(*half) if half[0] else None for half in (row[:2], row[2:]))
            yield os.fsdecode(name), Change(before, after)

    def _net(self, first: int, last: int) -> Changes:
        found: Changes = {}
        for name, change in self._changes_between(first, last):
            found[name] = Change(found.get(name, change).before, change.after)
        return {name: change for name, change in sorted(found.items()) if change.before != change.after}

    def _explain(self, error: sqlite3.DatabaseError) -> str:
        if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")):
            return (
                f"The record of this folder cannot be written ({error}). Free some disk space. "
                "After that, `cladewright undo` can still take back the last turn."
            )
        return f"The record of this folder is damaged ({error}). Remove {self.store} to start a new one."


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def is_bulk(name: str, size: int = 0) -> bool:
    return size > SMALL_FILE or bool(_BULK.search(name))


def _trusted(stamp: safe_fs.Stamp, looked: int) -> safe_fs.Stamp:
    """Return the stamp, invalidated if it is too fresh to trust, so that the file is read again."""
    return (*stamp[:4], -1) if safe_fs.is_fresh(stamp[4], looked) else stamp


def _apply(files: Files, versions: dict[str, FileState | None]) -> None:
    for name, version in versions.items():
        if version:
            files[name] = version
        else:
            files.pop(name, None)
