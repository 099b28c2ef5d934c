"""Running programs inside a sandbox, with bounded time and output."""

import os
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from typing import IO, Any, NamedTuple

from . import approval, repeatable, rpc

MAX_OUTPUT = 400_000
NOT_RUN = 126  # as in a shell
TICK_SECONDS = 0.5


class Ran(NamedTuple):
    """How a command ended, and what it printed."""

    code: int | None  # None if it ran out of time
    output: str


def run(command: str, timeout: float = 60) -> Ran:
    """Run a shell command in the workspace."""
    if approval.is_users_check(command):  # the host runs it, where it can read the user's private files
        return Ran(**rpc.request("check"))
    return run_program(["bash", "-c", command], timeout)


def run_program(arguments: list[str], timeout: float, **options: Any) -> Ran:
    # A file, not a pipe: a background process cannot hold it up, and the file size limit ends a flood.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(arguments, stdout=output, stderr=output, process_group=0, **options)
        except approval.CommandRefused as refusal:
            return Ran(NOT_RUN, str(refusal))
        ran = finish(process.pid, timeout, output)
        process.returncode = ran.code or 0
        return ran


def finish(leader: int, timeout: float, output: IO[bytes]) -> Ran:
    """Wait for the leader of a process group, and kill the group if time runs out."""
    ended, timed_out = threading.Event(), threading.Event()

    def kill() -> None:
        timed_out.set()
        with suppress(ProcessLookupError):
            os.killpg(leader, signal.SIGKILL)

    def count_down() -> None:
        # The sandbox is paused while the user answers a question. However long that takes, it is one tick.
        left = timeout
        while not ended.wait(min(left, TICK_SECONDS)):
            if (left := left - TICK_SECONDS) <= 0:
                kill()
                return

    timer = threading.Thread(target=count_down)
    timer.start()
    try:
        code = os.waitstatus_to_exitcode(os.waitpid(leader, 0)[1])
    except rpc.OutOfBudget:
        kill()
        raise
    finally:
        ended.set()
    timer.join()
    text = repeatable.clean(_head_and_tail(output))
    return Ran(None, f"{text}\n[stopped after {timeout:g} s]") if timed_out.is_set() else Ran(code, text)


def _head_and_tail(file: IO[bytes]) -> str:
    size = file.seek(0, os.SEEK_END)
    half = MAX_OUTPUT // 2
    head = os.pread(file.fileno(), half, 0)
    tail = os.pread(file.fileno(), half, max(half, size - half))
    return (head + (b"\n[...]\n" if size > MAX_OUTPUT else b"") + tail).decode(errors="replace")
