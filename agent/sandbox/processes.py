"""Finding and ending everything that a sandbox has started."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

_PAGE = os.sysconf("SC_PAGE_SIZE")


class Process(NamedTuple):
    pid: int
    threads: list[int]
    memory: int  # resident bytes


def descendants(root: int | None = None) -> Iterator[Process]:
    """Yield a process's descendants, parents first. On Linux the supervisor adopts orphans too."""
    root = root or os.getpid()
    return _from_proc(root) if sys.platform == "linux" else _from_ps(root)


@contextmanager
def paused(root: int) -> Iterator[None]:
    """Stop all of a process's descendants for the length of the block."""
    stopped: set[int] = set()
    try:
        while running := {process.pid for process in descendants(root)} - stopped:
            stopped |= running
            _signal_all(running, signal.SIGSTOP)
        yield
    finally:
        _signal_all(stopped, signal.SIGCONT)


def kill_descendants() -> None:
    """Kill and reap every descendant. Whole groups go at once, so that forking cannot outrun this."""
    while True:
        for process in descendants():
            with suppress(ProcessLookupError, PermissionError):
                if (group := os.getpgid(process.pid)) != os.getpgrp():
                    os.killpg(group, signal.SIGKILL)
                else:
                    os.kill(process.pid, signal.SIGKILL)
        try:
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return


def _signal_all(pids: set[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _from_proc(root: int) -> Iterator[Process]:
    waiting = [root]
    while waiting:
        pid = waiting.pop()
        try:
            threads = [int(name) for name in os.listdir(f"/proc/{pid}/task")]  # noqa: PTH208
        except (FileNotFoundError, ProcessLookupError):
            continue
        for thread in threads:
            waiting += _numbers(f"/proc/{pid}/task/{thread}/children")
        if pid != root:
            yield Process(pid, threads, sum(_numbers(f"/proc/{pid}/statm")[1:2]) * _PAGE)


def _numbers(path: str) -> list[int]:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib would triple the cost of a poll)
            return [int(word) for word in file.read().split()]
    except (FileNotFoundError, ProcessLookupError):
        return []


def _from_ps(root: int) -> Iterator[Process]:
    with subprocess.Popen(["ps", "-axo", "pid=,ppid=,rss="], stdout=subprocess.PIPE) as ps:
        rows = [[int(word) for word in line.split()] for line in ps.communicate()[0].splitlines()]
    waiting = [root]
    while waiting:
        current = waiting.pop()
        for pid, parent, kilobytes in rows:
            if parent == current and pid != ps.pid:
                waiting.append(pid)
                yield Process(pid, [pid], kilobytes * 1024)
