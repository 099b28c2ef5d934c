"""Answers the system calls that a seccomp filter hands to the supervisor.

Landlock cannot restrict file modes or, on older kernels, signals, so those are decided here.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path

from . import processes
from .file_monitor import FileMonitor
from .landlock import SIGNAL_CALLS
from .notification import SystemCall
from .spec import SandboxSpec


def handle_notification(listener: int, spec: SandboxSpec, monitor: FileMonitor | None) -> None:
    with suppress(OSError):  # the caller may die at any point
        call = SystemCall(listener)
        try:
            if not monitor or monitor.inspect(call):
                _decide(call, spec)
        except OSError as refusal:
            call.fail(refusal.errno or errno.EPERM)


def _decide(call: SystemCall, spec: SandboxSpec) -> None:
    if spec.backend == "landlock" and "chmod" in call.name:
        _chmod(call, spec)
        call.succeed()
        return
    if call.name in SIGNAL_CALLS:
        _check_signal(call.integer(0))
    call.proceed()


def _chmod(call: SystemCall, spec: SandboxSpec) -> None:
    """Change the mode here, on a handle, so that the guest cannot swap the path after it has been checked."""
    if call.name == "fchmod":
        path, mode = f"/proc/{call.pid}/fd/{call.integer(0)}", call.integer(1)
    elif call.name == "chmod":
        path, mode = call.real_path(call.string(0)), call.integer(1)
    else:
        path, mode = call.real_path(call.string(1), call.integer(0)), call.integer(2)
    handle = os.open(path, os.O_PATH)
    try:
        pinned = Path(f"/proc/self/fd/{handle}")
        if not any(pinned.readlink().is_relative_to(root) for root in spec.writable):
            raise PermissionError
        pinned.chmod(mode & 0o777)
    finally:
        os.close(handle)


def _check_signal(target: int) -> None:
    allowed = {0}
    for process in processes.descendants():
        with suppress(ProcessLookupError):
            allowed |= {*process.threads, -os.getpgid(process.pid)}
    if target not in allowed:
        raise OSError(errno.ESRCH, "not in this sandbox")
