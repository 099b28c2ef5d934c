"""Ctrl-C that cannot be lost. Python drops a KeyboardInterrupt that lands in a finaliser."""

import signal
import threading

_heard = threading.Event()


def listen() -> None:
    # A shell switches SIGINT off for background jobs, so it is set too.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


def check() -> None:
    """For a long loop that any interrupt should have ended."""
    if _heard.is_set():
        raise KeyboardInterrupt


def _interrupt(*_: object) -> None:
    _heard.set()
    raise KeyboardInterrupt
