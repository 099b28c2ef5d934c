"""Ctrl-C that cannot be lost. Python drops a KeyboardInterrupt that lands in a finaliser."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_heard = threading.Event()


def listen() -> None:
    # A shell switches SIGINT off for background jobs, so it is set too.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Let the block clean up before a SIGTERM or a SIGHUP that has no handler ends the process."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        _interrupt()

    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        fatal = []  # no other thread may set a handler
    for number in fatal:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def check() -> None:
    """For a long loop that any interrupt should have ended."""
    if _heard.is_set():
        raise KeyboardInterrupt


def _interrupt(*_: object) -> None:
    _heard.set()
    raise KeyboardInterrupt
