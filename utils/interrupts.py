"""Handling Ctrl-C, so that it is never lost and never cuts a clean-up short."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_interrupted = threading.Event()


def listen() -> None:
    """Raise KeyboardInterrupt on SIGTERM, and on SIGINT, which a shell turns off for background jobs."""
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
    """Raise KeyboardInterrupt if there has been an interrupt, even one that other code swallowed."""
    if _interrupted.is_set():
        raise KeyboardInterrupt


def _interrupt(*_: object) -> None:
    _interrupted.set()
    raise KeyboardInterrupt


@contextmanager
def interruptible_once() -> Iterator[Callable[[], None]]:
    """Defer every signal after the first. Yield a function that defers even the first.

    A deferred SIGTERM or SIGHUP is raised again after the block.
    """
    on_main = threading.current_thread() is threading.main_thread()
    kinds = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP] if on_main else []
    previous = {kind: handler for kind in kinds if callable(handler := signal.getsignal(kind))}
    deferring = threading.Event()
    deferred: set[int] = set()

    def handle(kind: int, frame: FrameType | None) -> None:
        if deferring.is_set():
            deferred.add(kind)
        else:
            deferring.set()
            previous[signal.Signals(kind)](kind, frame)

    for kind in previous:
        signal.signal(kind, handle)
    try:
        yield deferring.set
    finally:
        for kind, handler in previous.items():
            signal.signal(kind, handler)
        for number in deferred - {signal.SIGINT}:
            signal.raise_signal(number)
