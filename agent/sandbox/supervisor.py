"""One keeper per box. It confines the guest, holds it to its limits, and leaves no process behind."""

import os
import resource
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from .. import guest
from ..rpc import GUEST_FD, Channel
from . import bubblewrap, landlock, linux, processes, seatbelt, syscall_handler
from .file_monitor import FileMonitor
from .spec import SandboxSpec

MB = 2**20
POLL_SECONDS = 0.1
DISK_SECONDS = 1.0
Enter = Callable[[], int | None]
BACKENDS: dict[str, Callable[[SandboxSpec], Enter]] = {
    "bubblewrap": bubblewrap.prepare,
    "landlock": landlock.prepare,
    "seatbelt": seatbelt.prepare,
    "none": lambda spec: lambda: None,
}


def supervise(spec: SandboxSpec, channel: int, log: int, liveness_socket: socket.socket) -> str:
    """Run a guest until the host lets go of the lifeline. Returns the limit that it broke, if any."""
    if os.getsid(0) != os.getpid():  # a container's warden already leads its session
        os.setsid()
    if sys.platform == "linux":
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    priority = os.getpriority(os.PRIO_PROCESS, 0)
    with suppress(PermissionError):  # the kernel does not limit root's forks, so root's keeper must be quick
        os.setpriority(os.PRIO_PROCESS, 0, -20)
    monitor = FileMonitor(spec, Channel(liveness_socket, trusted=True)) if spec.journal else None
    try:
        enter = BACKENDS[spec.backend](spec)
        ours, theirs = socket.socketpair()
        if (pid := os.fork()) == 0:
            os.setpriority(os.PRIO_PROCESS, 0, priority)
            _become_guest(spec, enter, channel, log, theirs)
        os.close(channel)
        theirs.close()
        listeners = socket.recv_fds(ours, 1, 1)[1]
        return _watch(spec, pid, liveness_socket, listeners, monitor)
    finally:
        processes.kill_descendants()
        if monitor:
            monitor.journal.sync()


def _become_guest(
    spec: SandboxSpec, enter: Enter, channel: int, log: int, supervisor: socket.socket
) -> NoReturn:
    try:
        os.setsid()
        for source, target in ((log, 1), (log, 2), (channel, GUEST_FD)):
            os.dup2(source, target, inheritable=target != GUEST_FD)
        os.environ.clear()
        os.environ.update(spec.env)
        os.chdir(spec.workspace)
        _limit(spec)
        if (listener := enter()) is not None:
            socket.send_fds(supervisor, [b"."], [listener])
        os.chdir(spec.workspace)  # joining a mount namespace resets it
        if sys.platform == "linux":
            linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
        os.closerange(GUEST_FD + 1, 1024)
        guest.main()
    except BaseException:  # nothing may return into the keeper's code
        traceback.print_exc()
    finally:
        os._exit(1)


def _limit(spec: SandboxSpec) -> None:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: spec.file_mb * MB}
    if sys.platform == "linux":
        # The kernel counts all of the user's threads, so this is only a brake until the keeper's next look.
        running = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        limits[resource.RLIMIT_NPROC] = running + 1024 + spec.processes
        limits[resource.RLIMIT_DATA] = spec.memory_mb * MB
    for kind, wanted in limits.items():
        hard = resource.getrlimit(kind)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(kind, (limit, limit))


def _watch(
    spec: SandboxSpec,
    pid: int,
    liveness_socket: socket.socket,
    listeners: list[int],
    monitor: FileMonitor | None,
) -> str:
    poller = select.poll()
    for descriptor in [liveness_socket.fileno(), *listeners]:
        poller.register(descriptor, select.POLLIN)
    next_look = time.monotonic() + POLL_SECONDS
    next_disk_look = next_look + DISK_SECONDS
    while True:
        for descriptor, event in poller.poll(POLL_SECONDS * 1000):
            if descriptor == liveness_socket.fileno() or event != select.POLLIN:
                return ""
            syscall_handler.handle_notification(descriptor, spec, monitor)
        if (now := time.monotonic()) < next_look:
            continue
        next_look = now + POLL_SECONDS / 2
        if monitor:
            monitor.journal.sync()
        if exceeded_limit := _overuse(spec):
            return exceeded_limit
        if _reap(pid):
            return ""
        if spec.disk_mb and now > next_disk_look:
            if _fills(spec.writable, spec.disk_mb * MB):
                return f"wrote over {spec.disk_mb} MB of files"
            next_disk_look = time.monotonic() + max(DISK_SECONDS, 20 * (time.monotonic() - now))


def _overuse(spec: SandboxSpec) -> str:
    threads = memory = 0
    for process in processes.below():
        threads, memory = threads + len(process.threads), memory + process.memory
        if threads > spec.processes:
            return f"started over {spec.processes} processes"
        if memory > spec.memory_mb * MB:
            return f"used over {spec.memory_mb} MB of memory"
    return ""


def _reap(guest_pid: int) -> bool:
    """Collect orphans that have ended. True if the guest itself has."""
    while (ended := os.waitpid(-1, os.WNOHANG)[0]) not in (0, guest_pid):
        pass
    return ended == guest_pid


def _fills(folders: list[str], room: int) -> bool:
    waiting = list(folders)
    while waiting and room > 0:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                room -= max(4096, entry.stat(follow_symlinks=False).st_blocks * 512)
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return room <= 0
