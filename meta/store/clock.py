"""Keeping a run's elapsed time in its ledger, so that it is right after a kill."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .ledger import Ledger

SAVE_SECONDS = 0.5


@contextmanager
def keep_time(ledger: Ledger) -> Iterator[None]:
    """Add the time that passes to the run's total, from a thread, whatever the run is doing."""
    began = time.monotonic() - ledger.metadata().get("seconds", 0)
    ended = threading.Event()

    def save() -> None:
        with suppress(sqlite3.OperationalError):  # the run's own writes report a full disk
            ledger.set(seconds=time.monotonic() - began)

    def save_regularly() -> None:
        while not ended.wait(SAVE_SECONDS):
            save()

    thread = threading.Thread(target=save_regularly, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        save()
