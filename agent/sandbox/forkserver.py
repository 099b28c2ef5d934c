"""A warm process that forks a supervisor for each sandbox. It never holds a key, an answer or a genome."""

import gc
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from .. import checks
from ..rpc import GUEST_FD, Channel
from . import handles, scratch, supervisor
from .spec import SandboxSpec


def main(control_fd: str, folder: str, pytest_home: str) -> None:
    sys.path.append(pytest_home)
    _serve(int(control_fd), Path(folder))
    os._exit(0)


def _serve(control_fd: int, folder: Path) -> None:
    """Fork a supervisor for each set of handles that the host sends, until it closes the socket."""
    # Reserve the descriptor that guests use for their channel, so that no other handle is given it.
    control_socket = socket.socket(fileno=os.dup2(control_fd, GUEST_FD, inheritable=False))
    if control_fd != GUEST_FD:
        os.close(control_fd)
    try:
        checks.warm_up(folder)
        gc.freeze()  # collections in the children would copy every page
        control_socket.send(b".")
        while received := handles.receive(control_socket):
            if os.fork() == 0:
                _run_supervisor(*received)
            for handle in received:
                os.close(handle)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
    finally:  # reached even when the host is killed outright
        with suppress(ChildProcessError):
            while True:
                os.wait()
        scratch.remove(folder)


def _run_supervisor(liveness_fd: int, channel: int, log: int) -> NoReturn:
    try:
        with Path(os.devnull).open() as nothing:
            os.dup2(nothing.fileno(), GUEST_FD, inheritable=False)
        host = Channel(socket.socket(fileno=liveness_fd), trusted=True)
        try:
            supervisor.supervise(SandboxSpec(**host.receive()), channel, log, host)
        except OSError as error:
            os.write(log, str(error).encode())
    finally:
        os._exit(0)
