"""Run folders: making, finding and locking them."""

import json
import secrets
import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal, Self

from ...config import data_folder
from ...errors import UserError
from ...utils.files import try_lock, write_atomically
from .ledger import Ledger
from .projects import project_at
from .records import RunMetadata

LEDGER = "ledger.sqlite"
Kind = Literal["trial", "edit"]


class Run:
    """A ledger, an archive and transcripts. Anyone may read a run; only the holder of its lock writes."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self.ledger = folder, ledger
        self.id = ledger.metadata()["id"]
        self._lock: IO[str] | None = None

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not holds_run(folder):
            raise UserError(f"There is no run in {folder}. `cladewright runs` lists them.")
        return cls(folder.resolve(), Ledger(folder / LEDGER))

    @classmethod
    def create(cls, folder: Path | None, metadata: RunMetadata, listed: bool = True) -> Self:
        """Create and lock a run, by default in the data folder. `runs` shows it only if it is `listed`."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        entry = runs_folder() / name
        folder = folder.expanduser().resolve() if folder else entry
        folder.mkdir(parents=True, exist_ok=True)
        if not holds_run(folder) and any(not p.name.startswith((LEDGER, "lock")) for p in folder.iterdir()):
            raise UserError(f"{folder} has other files in it. Give --run-dir a new or an empty folder.")
        lock = _take_lock(folder)
        if holds_run(folder):
            lock.close()
            raise UserError(
                f"{folder} already holds a run. Add --resume to go on with it, or name another folder."
            )
        if listed and folder != entry:
            entry.parent.mkdir(parents=True, exist_ok=True)
            entry.symlink_to(folder)
        run = cls(folder, Ledger(folder / LEDGER, {**metadata, "id": name, "started": time.time()}))
        run._lock = lock
        return run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.ledger.close()
        if self._lock:
            self._lock.close()

    def lock(self) -> None:
        self._lock = _take_lock(self.folder)

    @property
    def is_running(self) -> bool:
        with suppress(FileNotFoundError), (self.folder / "lock").open() as file:
            return not try_lock(file.fileno(), shared=True)
        return False

    @property
    def project(self) -> Path | None:
        """The project whose current agent this run may replace, or None for the general one."""
        return Path(folder) if (folder := self.ledger.metadata().get("project")) else None

    @property
    def selected(self) -> int:
        """The number of the winner or, during the search, of the leader."""
        metadata = self.ledger.metadata()
        return metadata.get("leader", 0) if metadata["stage"] == "search" else metadata.get("selected", 0)

    def discard(self) -> None:
        """Remove a run that never began."""
        self.ledger.close()
        shutil.rmtree(self.folder / "archive", ignore_errors=True)
        for path in [*self.folder.glob(f"{LEDGER}*"), self.folder / "lock"]:
            path.unlink()
        entry = runs_folder() / self.id
        with suppress(OSError):
            self.folder.rmdir()
        entry.unlink(missing_ok=True)

    def save_transcript(self, kind: Kind, number: int, entries: list[dict[str, Any]], diff: str) -> None:
        text = json.dumps({"entries": entries, "diff": diff})
        write_atomically(self._transcript(kind, number), text, durable=False)

    def transcript(self, kind: Kind, number: int) -> tuple[list[dict[str, Any]], str]:
        """Return a trial's or an edit's transcript entries, and the diff of what it changed."""
        try:
            stored = json.loads(self._transcript(kind, number).read_text("utf-8"))
        except (FileNotFoundError, ValueError):
            return [{"role": "note", "content": "This transcript is missing from the run's folder."}], ""
        return stored["entries"], stored["diff"]

    def _transcript(self, kind: Kind, number: int) -> Path:
        return self.folder / "transcripts" / f"{kind}-{number}.json"


def runs_folder() -> Path:
    return data_folder() / "runs"


def holds_run(folder: Path) -> bool:
    if not (folder / LEDGER).is_file():
        return False
    try:
        ledger = Ledger(folder / LEDGER)
    except sqlite3.DatabaseError as error:
        raise UserError(
            f"Cannot open {folder / LEDGER}: {error}. Check the file and the disk's free space."
        ) from None
    ledger.close()
    return ledger.format > 0


def known_runs() -> list[Path]:
    """Return the folder of each run, oldest first."""
    entries = sorted(runs_folder().glob("*"), key=lambda entry: (entry.name[:15], entry.lstat().st_mtime))
    folders = reversed(dict.fromkeys(entry.resolve() for entry in reversed(entries)))
    return [folder for folder in folders if (folder / LEDGER).is_file()]


def find_run(given: str | Path | None) -> Run:
    """Open a run by its folder, its id or a unique part of that. None or `latest` is the newest."""
    if given is None or given == "latest":
        return Run.open(_latest(project_at(Path())))
    folder = Path(given).expanduser()
    matches = [entry for entry in runs_folder().glob("*") if str(given) in entry.name]
    if (folder / LEDGER).is_file() or not matches or isinstance(given, Path):
        return Run.open(folder)
    if len(matches) > 1:
        raise UserError(
            f"{len(matches)} runs match {given!r}. Give more of the id; `cladewright runs` lists them."
        )
    return Run.open(matches[0])


def _latest(project: Path | None) -> Path:
    """Return the folder of the newest run, or in a project that has runs, of its newest."""
    newest = None
    for folder in filter(holds_run, reversed(known_runs())):
        with Run.open(folder) as run:
            if project in (None, run.project):
                return folder
        newest = newest or folder
    if not newest:
        raise UserError("There are no runs yet. Start one with `cladewright evolve`.")
    return newest


def _take_lock(folder: Path) -> IO[str]:
    """Lock a run's folder. The kernel releases the lock however the process ends."""
    file = (folder / "lock").open("a")
    for _ in range(5):  # a reader may be looking at the lock just now
        if try_lock(file.fileno()):
            return file
        time.sleep(0.05)
    file.close()
    raise UserError(
        f"Another process is already working on the run in {folder}. Stop it first, or let it finish."
    )
