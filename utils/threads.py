"""Work on daemon threads. The standard pool joins its threads at exit, so a slow call would block Ctrl-C."""

import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
LONGEST_WAIT = 1.0  # seconds to wait for a core, since its holder may only be sleeping
_cores = threading.Semaphore(os.cpu_count() or 1)


@contextmanager
def on_a_core() -> Iterator[None]:
    """Limit concurrent CPU-heavy work to the number of cores, so that it does not all finish late."""
    admitted = _cores.acquire(timeout=LONGEST_WAIT)
    try:
        yield
    finally:
        if admitted:
            _cores.release()


def start(function: Callable[..., Result], *arguments: object) -> Future[Result]:
    """Call a function on a new daemon thread."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:  # handed on to whoever asks for the result
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result, in the order that they finish."""
    waiting = iter(items)
    running: dict[Future[Result], Item] = {}
    while True:
        running |= {start(function, item): item for item in itertools.islice(waiting, workers - len(running))}
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


class BackgroundTask(Generic[Result]):
    """Work that is done once. If it has failed, it is tried again when next wanted."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work = work
        self._future: Future[Result] | None = None

    @property
    def failure(self) -> BaseException | None:
        return self._future.exception() if self._future and self._future.done() else None

    def start(self) -> Future[Result]:
        if not self._future or self.failure:
            self._future = start(self._work)
        return self._future

    def result(self) -> Result:
        return self.start().result()

    def finally_(self, close: Callable[[Result], object]) -> None:
        """Close the result, now or as soon as there is one."""
        if self._future:
            self._future.add_done_callback(lambda future: future.exception() or close(future.result()))
