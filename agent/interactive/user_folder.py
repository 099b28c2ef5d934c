"""The user's folder and what a session knows about it: snapshots, private files and secrets."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from ...errors import UserError
from ...utils.interrupts import interruptible_once
from ...utils.threads import BackgroundTask
from . import project, undo
from .private_files import PrivateFiles
from .recording import finish_turn
from .redaction import Secrets
from .repository import ReadableFiles, Siblings
from .snapshots import Snapshots
from .turn_log import TurnLog

UNDO_PATIENCE_SECONDS = 5


class FolderBusy(UserError):
    """Another session holds the folder's lock."""


class UserFolder:
    """Gives locked access to a project's snapshots, and knows which of its files are private."""

    def __init__(
        self, path: Path, notice: Callable[[str], object], env: Mapping[str, str] | None = None
    ) -> None:
        self.path = project.require_project_folder(path)
        self.store = project.store_for(self.path)
        self.private = PrivateFiles(self.store)
        self.recovered: list[str] = []  # guarded files that were put back for a turn that had died
        self.first_scan = BackgroundTask(self._open)
        self.env = dict(env or {})  # the variables that the user passes to the sandbox
        self._notice = notice

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self.env)

    @cached_property
    def siblings(self) -> Siblings:
        return Siblings(self.path, project.repository_root(self.path), self._notice)

    @property
    def root(self) -> Path:
        """The top of what a turn may read: the repository that the folder is part of, or else the folder."""
        return self.siblings.root

    def readable(self, snapshots: Snapshots) -> ReadableFiles:
        return ReadableFiles(snapshots, self.siblings)

    def close(self) -> None:
        self.first_scan.finally_(Snapshots.close)

    @contextmanager
    def snapshots(self, patience_seconds: float = math.inf) -> Iterator[Snapshots]:
        """Lock the folder against other sessions, and bring its snapshots up to date."""
        announced = False

        def while_busy(seconds: float) -> None:
            nonlocal announced
            if seconds > patience_seconds:
                raise FolderBusy("Another session is in a turn in this folder. End that turn, and try again.")
            if seconds > 0.5 and not announced:
                announced = True
                self._notice("Waiting for another session to finish its turn in this folder.")

        snapshots = self.first_scan.result()
        with snapshots.locked(while_busy):
            self._catch_up(snapshots)
            yield snapshots

    def find_secrets(self, snapshots: Snapshots) -> None:
        """Work out which files are private now, and learn the values in them."""
        self.siblings.scan()
        readable = self.readable(snapshots)
        self.private.scan(readable)
        self.secrets.learn(readable, self.private.names)

    def undo(self) -> undo.Undone:
        """Take back the last turn that changed the folder."""
        with self.snapshots(UNDO_PATIENCE_SECONDS) as snapshots, interruptible_once() as hold_signals:
            hold_signals()
            return undo.undo_last(snapshots)

    def _catch_up(self, snapshots: Snapshots) -> None:
        self.recovered += finish_turn(snapshots, late=True).restored
        snapshots.scan()

    def _open(self) -> Snapshots:
        """Make the first copies now, unless another session is at work. It has then made them."""

        def give_up(seconds: float) -> None:
            raise FolderBusy

        snapshots = Snapshots(self.path, self.store)
        with suppress(FolderBusy), snapshots.locked(give_up):
            self._catch_up(snapshots)
            TurnLog(snapshots).prune()
        return snapshots
