"""Handling Ctrl-C, so that it is never lost and never cuts a clean-up short."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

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


@contextmanager
def interruptible_once() -> Iterator[Callable[[], None]]:
    """Yields a way to hold off even the first signal. One that asks us to end is raised again afterwards."""
    on_main = threading.current_thread() is threading.main_thread()
    kinds = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP] if on_main else []
    usual = {kind: handler for kind in kinds if callable(handler := signal.getsignal(kind))}
    closed, held = threading.Event(), set[int]()

    def handle(kind: int, frame: FrameType | None) -> None:
        if closed.is_set():
            held.add(kind)
        else:
            closed.set()
            usual[signal.Signals(kind)](kind, frame)

    for kind in usual:
        signal.signal(kind, handle)
    try:
        yield closed.set
    finally:
        for kind, handler in usual.items():
            signal.signal(kind, handler)
        for number in held - {signal.SIGINT}:
            signal.raise_signal(number)
