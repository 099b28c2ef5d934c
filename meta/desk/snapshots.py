"""Copies of a folder's files, and a log of how they changed. It needs no git, and reads only what is new."""

import fcntl
import hashlib
import json
import math
import os
import re
import shutil
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import UserError
from ...eval import workspace
from . import disk

MB = 2**20
MAX_FILE, SMALL_FILE = 32 * MB, MB
ROOM = 512 * MB  # for the small source files, and as much again for all the others
MAX_ENTRIES = 500_000
KEPT_STEPS = 200
ASIDE_SECONDS = 30 * 24 * 3600
FORMAT = 1
_BULK = re.compile(r"(^|/)(\.?venv|node_modules|target|build|dist|site-packages|\.git/(.*/)?objects)/")
_SIZE = itemgetter(1)
_TABLES = """
pragma auto_vacuum = full; pragma journal_mode = wal; pragma synchronous = normal;
create table if not exists files (name blob primary key, stamp text, mode int, digest text) without rowid;
create table if not exists blobs (digest text primary key, data blob);
create table if not exists steps (id integer primary key autoincrement, pending text);
create table if not exists changes (step int, name blob, old_mode int, old text, new_mode int, new text);
create index if not exists by_step on changes (step);
"""


class Version(NamedTuple):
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
    before: Version | None
    after: Version | None


Changes = dict[str, Change]
Files = dict[str, Version]


class Snapshots:
    """Use it only inside `locked`. A step is one turn's changes, or the user's own since the last look."""

    def __init__(self, folder: Path, store: Path) -> None:
        self.folder, self.store = folder, store
        self.files: Files = {}
        self._stamps: dict[str, disk.Stamp] = {}
        self._settled: disk.Listings = {}
        self._db = sqlite3.connect(store / f"snapshots-{FORMAT}.sqlite", check_same_thread=False)
        self._loaded: int | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Waits while another process works in this folder."""
        with (self.store / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                self._load()
                yield
            except sqlite3.DatabaseError as error:
                raise UserError(
                    f"The record of this folder cannot be kept ({error}). Free some disk space, or remove "
                    f"{self.store} if it is damaged."
                ) from None

    def begin(self, note: dict[str, Any]) -> int:
        """Start a turn's step. Until it is finished, `pending` gives the note to whoever looks next."""
        with self._db:
            return self._new_step(json.dumps(note))

    def pending(self) -> tuple[int, dict[str, Any]] | None:
        row = self._db.execute("select id, pending from steps where pending is not null").fetchone()
        return row and (row[0], json.loads(row[1]))

    def look(self, step: int | None = None, except_in: tuple[str, ...] = ()) -> None:
        """Bring the copies up to date. What has changed is put down to `step`, or else to the user."""
        started = time.time_ns()
        loaded, self._loaded = self._loaded, None  # if this is interrupted, load afresh
        stale, gone = disk.survey(self.folder, self._stamps, self._settled, math.inf if step else MAX_ENTRIES)
        with self._db:
            versions: dict[str, Version | None] = dict.fromkeys(gone)
            for name in gone:
                del self._stamps[name]
                self._db.execute("delete from files where name = ?", [os.fsencode(name)])
            for name, version in self._copy(stale):
                versions[name], self._stamps[name] = version, _trusted(stale[name], started)
                row = os.fsencode(name), json.dumps(self._stamps[name]), *version
                self._db.execute("replace into files values (?, ?, ?, ?)", row)
            changes = {
                name: Change(self.files.get(name), version)
                for name, version in versions.items()
                if self.files.get(name) != version and not name.startswith(except_in)
            }
            if changes and self._db.execute("select 1 from steps").fetchone():
                self._log(step or self._new_step(None), changes)
        _apply(self.files, versions)
        self._loaded = loaded

    def finish(self, step: int) -> None:
        with self._db:
            self._db.execute("update steps set pending = null where id = ?", [step])

    def forget(self, step: int) -> None:
        with self._db:
            self._db.execute("delete from steps where id = ?", [step])

    def has(self, step: int) -> bool:
        return bool(self._db.execute("select 1 from steps where id = ?", [step]).fetchone())

    def changes(self, step: int) -> Changes:
        """All that one step came to."""
        return self._net(step, step) if self.has(step) else {}

    def before(self, step: int) -> Files:
        """The whole folder as it was when a step began."""
        files = dict(self.files)
        _apply(files, {name: change.before for name, change in self._net(step, 2**62).items()})
        return files

    def content(self, version: Version | None) -> bytes:
        """Empty where there is no copy."""
        row = version and self._db.execute("select data from blobs where digest = ?", version[1:]).fetchone()
        return row[0] if row else b""

    def set_aside(self, step: int, side: str, files: Files) -> Path:
        """Put files that are about to leave the folder where the user can find them."""
        (place := self.store / "aside" / str(step) / side).mkdir(parents=True, exist_ok=True)
        for name, version in sorted(files.items(), key=lambda item: not item[1].copied):
            workspace.lay_out(place, {name: self.content(version)})
            if not version.copied:  # the folder has the only one
                with disk.reach(self.folder, name) as path:
                    shutil.move(path, place / name)
        return place

    def close(self) -> None:
        self._db.close()

    def prune(self) -> None:
        for place in self.store.glob("aside/[0-9]*"):
            if time.time() > place.stat().st_mtime + ASIDE_SECONDS:
                shutil.rmtree(place)
        with self._db:
            self._db.execute("delete from steps where id <= (select max(id) from steps) - ?", [KEPT_STEPS])
            if self._db.execute("delete from changes where step < (select min(id) from steps)").rowcount:
                used = "select digest from files union select old from changes union select new from changes"
                self._db.execute(f"delete from blobs where digest not in ({used})")

    def _load(self) -> None:
        if self._loaded is None:
            self._db.executescript(_TABLES)
        if (edition := self._db.execute("pragma data_version").fetchone()[0]) != self._loaded:
            self.files, self._stamps, self._settled = {}, {}, {}
            for raw, stamp, mode, digest in self._db.execute("select * from files"):
                name = os.fsdecode(raw)
                self.files[name], self._stamps[name] = Version(mode, digest), tuple(json.loads(stamp))
            self._loaded = edition

    def _copy(self, stale: dict[str, disk.Stamp]) -> Iterator[tuple[str, Version]]:
        """Smallest first. Dependencies have room of their own, so that they crowd out no source file."""
        used = [0, 0]
        if stale and sum(map(_SIZE, chain(stale.values(), self._stamps.values()))) > ROOM:
            for name in self._stamps.keys() - stale.keys():
                size = self._stamps[name][1]
                used[is_bulk(name, size)] += size * self.files[name].copied
        for name, (mode, size, inode, modified, _) in sorted(stale.items(), key=lambda item: item[1][1]):
            pool = is_bulk(name, size)
            if stat.S_ISDIR(mode):
                yield name, Version(mode, "")
            elif (data := disk.read(f"{self.folder}/{name}", mode, min(MAX_FILE, ROOM - used[pool]))) is None:
                yield name, Version(mode, f"!{inode}:{size}:{modified}")
            else:
                used[pool] += size
                digest = hashlib.sha256(data).hexdigest()[:32]
                self._db.execute("insert or ignore into blobs values (?, ?)", [digest, data])
                yield name, Version(mode, digest)

    def _new_step(self, pending: str | None) -> int:
        return self._db.execute("insert into steps (pending) values (?)", [pending]).lastrowid or 0

    def _log(self, step: int, changes: Changes) -> None:
        rows = (
            (step, os.fsencode(name), *(before or (0, "")), *(after or (0, "")))
            for name, (before, after) in changes.items()
        )
        self._db.executemany("insert into changes values (?, ?, ?, ?, ?, ?)", rows)

    def _net(self, first: int, last: int) -> Changes:
        found: Changes = {}
        query = "select * from changes where step between ? and ? order by rowid"
        for _, raw, *row in self._db.execute(query, [first, last]):
            before, after = (Version(*half) if half[0] else None for half in (row[:2], row[2:]))
            name = os.fsdecode(raw)
            found[name] = Change(found[name].before if name in found else before, after)
        return {name: change for name, change in sorted(found.items()) if change.before != change.after}


def is_bulk(name: str, size: int = 0) -> bool:
    return size > SMALL_FILE or bool(_BULK.search(name))


def _trusted(stamp: disk.Stamp, looked: int) -> disk.Stamp:
    """A stamp that is too fresh to trust is spoilt, so that the file is read again next time."""
    return (*stamp[:4], -1) if disk.is_fresh(stamp[4], looked) else stamp


def _apply(files: Files, versions: dict[str, Version | None]) -> None:
    for name, version in versions.items():
        if version:
            files[name] = version
        else:
            files.pop(name, None)
