"""A process that outlives ours, so that even a turn that is killed leaves nothing guarded changed."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..bootstrap import call_main
from .recording import settle
from .snapshots import Snapshots

WAIT_SECONDS = 30


@contextmanager
def watching(snapshots: Snapshots, sign_of_life: Path) -> Iterator[None]:
    """A shell waits for our word that all is well. `sign_of_life` goes away once every box has stopped."""
    arguments = call_main("agent.interactive.watchdog", snapshots.folder, snapshots.store, sign_of_life)
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read word || exec "$@"', "sh", sys.executable, "-I", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    ) as watchdog:
        try:
            yield
        finally:
            watchdog.communicate(b"\n")


def main(folder: str, store: str, sign_of_life: str) -> None:
    snapshots = Snapshots(Path(folder), Path(store))
    with snapshots.locked():
        deadline = time.monotonic() + WAIT_SECONDS
        while Path(sign_of_life).exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        settle(snapshots)
