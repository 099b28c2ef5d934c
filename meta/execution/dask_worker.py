"""A worker's end of a line: a bench with this machine's keys and sandbox, and the driver's purse."""

import asyncio
import itertools
import logging
import pickle
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from distributed import get_worker

from ...agent.host.callbacks import AgentCallbacks
from ...agent.host.model_client import Cancelled, CostLimiter, CostLimitExceeded
from ...agent.host.runtime import Runtime, open_runtime
from ...agent.types import ToolCall
from ...config import LOCAL, Settings, load_settings
from ...errors import UserError
from ...eval.task import Task
from ...eval.validation import check_tasks
from ...utils import threads
from ..store.runs import known_runs
from .dask_protocol import SILENCE_SECONDS, ModelInfo, TaskFileCache, WorkerLost

POLL_SECONDS, LOOK_SECONDS = 5, 0.2
Call = tuple[int | None, str, tuple[Any, ...]]  # a number if it wants an answer, a name, and arguments

_services: dict[str, "WorkerService"] = {}


class WorkerService:
    runtime: Runtime
    store: TaskFileCache

    def __init__(self) -> None:
        self.closed = threading.Event()
        self._outbox: queue.SimpleQueue[Call] = queue.SimpleQueue()
        self._answers: dict[int, Future[Any]] = {}
        self._numbers = itertools.count()
        self._heard = time.monotonic()
        self._sound: set[str] = set()  # the digests of tasks that have been seen to work here

    def serve(self, settings: Settings, hidden: Sequence[Path]) -> None:
        """Keep a bench open until the driver leaves or falls silent."""
        here = load_settings()
        settings = settings.model_copy(update={name: getattr(here, name) for name in LOCAL})
        with (
            open_runtime(settings, _RemoteCostLimiter(self), [*hidden, *known_runs()]) as self.runtime,
            self.runtime.sandboxes.folder() as folder,
        ):
            self.store = TaskFileCache(folder, partial(self.ask, "batch"))
            self.tell(
                "ready", (ModelInfo.of(self.runtime.task_model), ModelInfo.of(self.runtime.editor_model))
            )
            while not self.closed.wait(1) and time.monotonic() - self._heard < SILENCE_SECONDS:
                pass
            self.closed.set()

    def run(self, task_id: str, packed: bytes) -> Any:
        function, arguments = self.store.unpack(packed)
        result = function(replace(self.runtime, callbacks=_Relay(self, task_id)), *arguments)
        if getattr(result, "outcome", "") == "fail":  # but only if a correct answer would have passed here
            tasks = [task for task in arguments if isinstance(task, Task) and task.digest not in self._sound]
            # What the data folder remembers may be from another night, or from a driver that shares it.
            suite = check_tasks(self.runtime.sandboxes, self.runtime.settings, tasks, remember=False)
            for name, reason in suite.invalid.items():
                raise UserError(f"The task {name} is not valid there: {reason}. Set it up like the driver.")
            self._sound.update(task.digest for task in tasks)
        return result

    def tell(self, name: str, *arguments: object) -> None:
        self._outbox.put((None, name, arguments))

    def ask(self, name: str, *arguments: object) -> Any:
        answer = self._answers[number := next(self._numbers)] = Future()
        self._outbox.put((number, name, arguments))
        while not self.closed.is_set():
            with suppress(TimeoutError):
                return answer.result(LOOK_SECONDS)
        raise Cancelled

    def hear(self, number: int, answer: object) -> None:
        self._answers.pop(number).set_result(answer)

    def calls(self) -> list[Call]:
        self._heard, calls = time.monotonic(), []
        with suppress(queue.Empty):
            calls.append(self._outbox.get(timeout=POLL_SECONDS))
            while True:
                calls.append(self._outbox.get_nowait())
        return calls


class _RemoteCostLimiter(CostLimiter):
    """No call is made until the driver has set its ceiling aside, and has written that in the ledger."""

    def __init__(self, service: WorkerService) -> None:
        super().__init__(0)
        self._service = service

    @contextmanager
    def reserve(self, ceiling: float) -> Iterator[Callable[[float], None]]:
        bills: list[float] = []
        if not ceiling:
            yield bills.append
            return
        if (hold := self._service.ask("reserve", ceiling)) is None:
            raise CostLimitExceeded
        try:
            yield bills.append
        finally:
            self._service.ask("settle", hold, bills)


class _Relay(AgentCallbacks):
    def __init__(self, service: WorkerService, task_id: str) -> None:
        self._tell = partial(service.tell, "watch", task_id)

    def on_status(self, doing: str) -> None:
        self._tell("on_status", doing)

    def on_retry(self, reason: str, seconds: float) -> None:
        self._tell("on_retry", reason, seconds)

    def on_tool_start(self, call: ToolCall) -> None:
        self._tell("on_tool_start", {**call, "arguments": {}})


# Dask calls the rest, for the driver. All but `perform` run on the worker's event loop, and must not block.


def open_service(line: str, terms: bytes) -> None:
    logging.getLogger("distributed.worker").addFilter(_is_news)
    service = _services[line] = WorkerService()

    def serve() -> None:
        try:
            service.serve(*pickle.loads(terms))
        except Exception as error:
            service.tell("unfit", str(error) if isinstance(error, UserError) else repr(error))
            service.closed.wait(SILENCE_SECONDS)
        finally:
            close_service(line)

    threads.start(serve)


def close_service(line: str) -> None:
    if service := _services.pop(line, None):
        service.closed.set()
        service.tell("closed")  # which also ends the poll that is waiting


async def poll_service(line: str) -> bytes:
    return pickle.dumps(await asyncio.wrap_future(threads.start(_services[line].calls)))


def answer_service(line: str, number: int, answer: bytes) -> None:
    _services[line].hear(number, pickle.loads(answer))


def perform(line: str, task_id: str, packed: bytes) -> bytes:
    """The Dask task. Only one process has this outpost, so a retry by Dask elsewhere does nothing."""
    if service := _services.get(line):
        job, task = threads.start(service.run, task_id, packed), get_worker().state.tasks[task_id]
        while not wait([job], LOOK_SECONDS).done and not service.closed.is_set():
            if task.state == "cancelled":  # as it is when the driver has been killed
                close_service(line)
        if not service.closed.is_set():  # closing kills the boxes, which is no failure of an agent's
            return pickle.dumps(job.exception() or job.result())
    return pickle.dumps(WorkerLost("it had stopped working for this run"))


def _is_news(record: logging.LogRecord) -> bool:
    """Dask would log every poll."""
    return not record.getMessage().endswith(("'poll_service'", "'answer_service'"))
