"""One supervisor per sandbox. It confines the guest, enforces its limits, and leaves no process behind."""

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
from .spec import Enter, SandboxSpec

MB = 2**20
POLL_SECONDS = 0.1
DISK_SECONDS = 1.0
# A back end's `prepare` runs in the supervisor, and returns the step that confines the forked guest.
BACKENDS: dict[str, Callable[[SandboxSpec], Enter]] = {
    "bubblewrap": bubblewrap.prepare,
    "landlock": landlock.prepare,
    "seatbelt": seatbelt.prepare,
    "none": lambda spec: lambda: None,
}


def supervise(spec: SandboxSpec, channel: int, log: int, host: Channel) -> None:
    """Run a guest until it ends or the host shuts its socket. Then report the limit that it broke, if any."""
    if os.getsid(0) != os.getpid():  # a container's init already leads its session
        os.setsid()
    if sys.platform == "linux":
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    priority = os.getpriority(os.PRIO_PROCESS, 0)
    with suppress(PermissionError):  # the kernel does not limit root's forks, so its supervisor must be quick
        os.setpriority(os.PRIO_PROCESS, 0, -20)
    monitor = FileMonitor(spec, host) if spec.journal else None
    try:
        enter = BACKENDS[spec.backend](spec)
        ours, theirs = socket.socketpair()
        if (pid := os.fork()) == 0:
            os.setpriority(os.PRIO_PROCESS, 0, priority)
            _become_guest(spec, enter, channel, log, theirs)
        os.close(channel)
        theirs.close()
        listeners = socket.recv_fds(ours, 1, 1)[1]
        exceeded_limit = _watch(spec, pid, host.connection.fileno(), listeners, monitor)
    finally:
        processes.kill_descendants()
        if monitor:
            monitor.journal.sync()
    host.send({"exceeded_limit": exceeded_limit})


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
        _set_rlimits(spec)
        if (listener := enter()) is not None:
            socket.send_fds(supervisor, [b"."], [listener])
        os.chdir(spec.workspace)  # joining a mount namespace resets it
        if sys.platform == "linux":
            linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
        os.closerange(GUEST_FD + 1, 1024)
        guest.main()
    except BaseException:  # nothing may return into the supervisor's code
        traceback.print_exc()
    finally:
        os._exit(1)


def _set_rlimits(spec: SandboxSpec) -> None:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: spec.file_mb * MB}
    if sys.platform == "linux":
        # The kernel counts all of the user's threads, so this only slows forking until the next poll.
        running = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        limits[resource.RLIMIT_NPROC] = running + 1024 + spec.processes
        limits[resource.RLIMIT_DATA] = spec.memory_mb * MB
    for kind, wanted in limits.items():
        hard = resource.getrlimit(kind)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(kind, (limit, limit))


def _watch(spec: SandboxSpec, pid: int, host: int, listeners: list[int], monitor: FileMonitor | None) -> str:
    """Answer filtered system calls and poll the limits. Returns the limit that was broken, if any."""
    poller = select.poll()
    for descriptor in [host, *listeners]:
        poller.register(descriptor, select.POLLIN)
    next_poll = time.monotonic() + POLL_SECONDS
    next_disk_poll = next_poll + DISK_SECONDS
    while True:
        for descriptor, event in poller.poll(POLL_SECONDS * 1000):
            if descriptor == host or event != select.POLLIN:
                return ""
            syscall_handler.handle_notification(descriptor, spec, monitor)
        if (now := time.monotonic()) < next_poll:
            continue
        next_poll = now + POLL_SECONDS / 2
        if monitor:
            monitor.journal.sync()
        if exceeded_limit := _exceeded_limit(spec):
            return exceeded_limit
        if _reap(pid):
            return ""
        if spec.disk_mb and now > next_disk_poll:
            if _holds_over(spec.writable, spec.disk_mb * MB):
                return f"wrote over {spec.disk_mb} MB of files"
            next_disk_poll = time.monotonic() + max(DISK_SECONDS, 20 * (time.monotonic() - now))


def _exceeded_limit(spec: SandboxSpec) -> str:
    threads = memory = 0
    for process in processes.descendants():
        threads += len(process.threads)
        memory += process.memory
        if threads > spec.processes:
            return f"started over {spec.processes} processes"
        if memory > spec.memory_mb * MB:
            return f"used over {spec.memory_mb} MB of memory"
    return ""


def _reap(guest_pid: int) -> bool:
    """Collect orphans that have ended, and return whether the guest itself has."""
    while (ended := os.waitpid(-1, os.WNOHANG)[0]) not in (0, guest_pid):
        pass
    return ended == guest_pid


def _holds_over(folders: list[str], room: int) -> bool:
    waiting = list(folders)
    while waiting and room > 0:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                room -= max(4096, entry.stat(follow_symlinks=False).st_blocks * 512)
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return room <= 0
