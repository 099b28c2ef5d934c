"""A process that outlives ours, so that even a turn that is killed leaves nothing guarded changed."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..bootstrap import call_main
from .recording import finish_turn
from .snapshots import Snapshots

WAIT_SECONDS = 30


@contextmanager
def watching(snapshots: Snapshots, liveness_marker: Path) -> Iterator[None]:
    """Finish the pending turn from another process, if this one dies inside the block.

    Until then the watchdog is only a shell that waits on a pipe. `liveness_marker` is a scratch folder, which
    goes away once every sandbox has stopped.
    """
    arguments = call_main("agent.interactive.watchdog", snapshots.folder, snapshots.store, liveness_marker)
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


def main(folder: str, store: str, liveness_marker: str) -> None:
    snapshots = Snapshots(Path(folder), Path(store))
    with snapshots.locked():
        deadline = time.monotonic() + WAIT_SECONDS
        while Path(liveness_marker).exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        finish_turn(snapshots)
