"""A Dask worker's end of the connection. It uses its own keys and sandbox, and the driver's cost limit."""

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

POLL_SECONDS, CHECK_SECONDS = 5, 0.2
Request = tuple[int | None, str, tuple[Any, ...]]  # a number if it wants an answer, a name, and arguments

_services: dict[str, "WorkerService"] = {}


class WorkerService:
    """Runs one driver's work. `tell` and `ask` queue requests, which the driver polls for."""

    runtime: Runtime
    files: TaskFileCache

    def __init__(self) -> None:
        self.closed = threading.Event()
        self._outbox: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._answers: dict[int, Future[Any]] = {}
        self._numbers = itertools.count()
        self._last_poll = time.monotonic()
        self._valid: set[str] = set()  # the digests of tasks that have been seen to work here

    def serve(self, settings: Settings, hidden: Sequence[Path]) -> None:
        """Keep a runtime open until the driver leaves or falls silent."""
        here = load_settings()
        settings = settings.model_copy(update={name: getattr(here, name) for name in LOCAL})
        with (
            open_runtime(settings, _RemoteCostLimiter(self), [*hidden, *known_runs()]) as self.runtime,
            self.runtime.sandboxes.folder() as folder,
        ):
            self.files = TaskFileCache(folder, partial(self.ask, "batch"))
            models = ModelInfo.of(self.runtime.task_model), ModelInfo.of(self.runtime.editor_model)
            self.tell("ready", models)
            while not self.closed.wait(1) and time.monotonic() - self._last_poll < SILENCE_SECONDS:
                pass
            self.closed.set()

    def run(self, task_id: str, packed: bytes) -> Any:
        function, arguments = self.files.unpack(packed)
        result = function(replace(self.runtime, callbacks=_RemoteCallbacks(self, task_id)), *arguments)
        value = getattr(result, "value", None)  # of a WorkResult
        if getattr(value, "outcome", "") == "fail":  # which counts only if the task is valid here
            tasks = [task for task in arguments if isinstance(task, Task) and task.digest not in self._valid]
            # What the data folder remembers may be from another run, or from a driver that shares it.
            suite = check_tasks(self.runtime.sandboxes, self.runtime.settings, tasks, remember=False)
            for name, reason in suite.invalid.items():
                raise UserError(f"The task {name} is not valid there: {reason}. Set it up like the driver.")
            self._valid.update(task.digest for task in tasks)
        return result

    def tell(self, name: str, *arguments: object) -> None:
        self._outbox.put((None, name, arguments))

    def ask(self, name: str, *arguments: object) -> Any:
        number = next(self._numbers)
        answer = self._answers[number] = Future()
        self._outbox.put((number, name, arguments))
        while not self.closed.is_set():
            with suppress(TimeoutError):
                return answer.result(CHECK_SECONDS)
        raise Cancelled

    def receive_answer(self, number: int, answer: object) -> None:
        self._answers.pop(number).set_result(answer)

    def requests(self) -> list[Request]:
        self._last_poll = time.monotonic()
        requests = []
        with suppress(queue.Empty):
            requests.append(self._outbox.get(timeout=POLL_SECONDS))
            while True:
                requests.append(self._outbox.get_nowait())
        return requests


class _RemoteCostLimiter(CostLimiter):
    """Has the driver reserve each call's highest cost, and record it, before the call is made."""

    def __init__(self, service: WorkerService) -> None:
        super().__init__(0)
        self._service = service

    @contextmanager
    def reserve(self, ceiling: float, least: float) -> Iterator[Callable[[float], None]]:
        bills: list[float] = []
        if not ceiling:
            yield bills.append
            return
        if (reservation := self._service.ask("reserve", ceiling, least)) is None:
            raise CostLimitExceeded
        try:
            yield bills.append
        finally:
            self._service.ask("settle", reservation, bills)


class _RemoteCallbacks(AgentCallbacks):
    def __init__(self, service: WorkerService, task_id: str) -> None:
        self._tell = partial(service.tell, "callback", task_id)

    def on_status(self, doing: str) -> None:
        self._tell("on_status", doing)

    def on_retry(self, reason: str, seconds: float) -> None:
        self._tell("on_retry", reason, seconds)

    def on_tool_start(self, call: ToolCall) -> None:
        self._tell("on_tool_start", {**call, "arguments": {}})


# Dask calls the rest, for the driver. All but `perform` run on the worker's event loop, and must not block.


def open_service(service_id: str, setup: bytes) -> None:
    logging.getLogger("distributed.worker").addFilter(_is_not_a_poll)
    service = _services[service_id] = WorkerService()

    def serve() -> None:
        try:
            service.serve(*pickle.loads(setup))
        except Exception as error:
            service.tell("unfit", str(error) if isinstance(error, UserError) else repr(error))
            service.closed.wait(SILENCE_SECONDS)
        finally:
            close_service(service_id)

    threads.start(serve)


def close_service(service_id: str) -> None:
    if service := _services.pop(service_id, None):
        service.closed.set()
        service.tell("closed")  # which also ends the poll that is waiting


async def poll_service(service_id: str) -> bytes:
    return pickle.dumps(await asyncio.wrap_future(threads.start(_services[service_id].requests)))


def answer_service(service_id: str, number: int, answer: bytes) -> None:
    _services[service_id].receive_answer(number, pickle.loads(answer))


def perform(service_id: str, task_id: str, packed: bytes) -> bytes:
    """Run work as a Dask task. Only one process has the service, so a retry elsewhere does nothing."""
    if service := _services.get(service_id):
        job = threads.start(service.run, task_id, packed)
        task = get_worker().state.tasks[task_id]
        while not wait([job], CHECK_SECONDS).done and not service.closed.is_set():
            if task.state == "cancelled":  # as it is when the driver has been killed
                close_service(service_id)
        if not service.closed.is_set():  # closing kills the sandboxes, which is not the agent's fault
            return pickle.dumps(job.exception() or job.result())
    return pickle.dumps(WorkerLost("it had stopped working for this run"))


def _is_not_a_poll(record: logging.LogRecord) -> bool:
    """Filter out the log line that Dask writes for every poll."""
    return not record.getMessage().endswith(("'poll_service'", "'answer_service'"))
