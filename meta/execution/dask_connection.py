"""The driver's end of its connection to one Dask worker."""

import pickle
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import ExitStack, suppress
from typing import Any

from ...agent.host.callbacks import AgentCallbacks
from ...agent.host.model_client import CostLimiter, CostLimitExceeded
from ...agent.sandbox.manager import SandboxFault
from ...errors import UserError
from ...utils import threads
from . import dask_worker
from .dask_protocol import SILENCE_SECONDS, ModelInfo, TaskFileServer, WorkerLost, release


class WorkerConnection:
    """Sends work to one worker, and polls for its requests. Request NAME is handled by `_on_NAME`."""

    def __init__(
        self, client: Any, address: str, slots: int, limiter: CostLimiter, file_server: TaskFileServer
    ) -> None:
        self.address, self.slots = address, slots
        self.ready: Future[tuple[ModelInfo, ModelInfo]] = Future()  # or why the worker cannot be used
        self.ended: Future[Exception] = Future()
        self.callbacks: dict[str, AgentCallbacks] = {}  # of the work in flight, by task id
        self._client, self._limiter, self._file_server = client, limiter, file_server
        self._id = uuid.uuid4().hex
        self._reservations: dict[str, tuple[ExitStack, Callable[[float], None]]] = {}
        self._tasks: dict[str, Any] = {}
        self._lock = threading.Lock()

    @property
    def is_open(self) -> bool:
        return self.ready.done() and not self.ended.done()

    def serve(self, setup: bytes) -> None:
        """Start a WorkerService on the worker, and answer its requests until either end goes."""
        try:
            require_release(f"The worker {self.address}", lambda: self._call(release))
            self._call(dask_worker.open_service, self._id, setup)
            while not self.ended.done():
                for number, name, arguments in pickle.loads(self._call(dask_worker.poll_service, self._id)):
                    handler = getattr(self, f"_on_{name}")
                    if number is None:
                        handler(*arguments)
                    else:  # a reservation may have to wait for another call to be settled
                        threads.start(self._answer, number, handler, arguments)
        except Exception as error:
            self.end(error)

    def perform(self, task_id: str, packed: bytes) -> Any:
        """Run packed work on the worker, and return its result. Raise WorkerLost if the worker goes."""
        outcome: Future[Any] = threads.start(self._submit, task_id, packed)
        wait([outcome, self.ended], return_when=FIRST_COMPLETED)
        if not outcome.done() or outcome.exception():
            self.end(WorkerLost("it stopped answering"))
            raise self.ended.result()
        result = pickle.loads(outcome.result())
        if isinstance(result, WorkerLost | SandboxFault | OSError):  # the machine is failing or stopping
            self.end(WorkerLost(str(result)))
            raise self.ended.result()
        if isinstance(result, UserError):
            raise UserError(f"On the worker {self.address}: {result}")
        if isinstance(result, BaseException):
            raise result
        return result

    def end(self, reason: Exception) -> Future[Any] | None:
        """Close, and return the worker's acknowledgement. Model calls in flight stay charged in full."""
        with self._lock:
            if self.ended.done():
                return None
            self.ended.set_result(reason)
            reservations, self._reservations = self._reservations, {}
        with suppress(InvalidStateError):
            self.ready.set_exception(reason)
        for stack, _ in reservations.values():
            stack.close()
        if tasks := list(self._tasks.values()):
            threads.start(self._client.cancel, tasks)
        return threads.start(self._call, dask_worker.close_service, self._id)

    def _submit(self, task_id: str, packed: bytes) -> Any:
        """Run the Dask task, pinned to this worker so that Dask cannot run it a second time."""
        self._tasks[task_id] = self._client.submit(
            dask_worker.perform, self._id, task_id, packed, key=task_id, workers=[self.address]
        )
        try:
            return self._tasks[task_id].result()
        finally:
            del self._tasks[task_id]

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        call = threads.start(lambda: self._client.run(function, *arguments, workers=[self.address]))
        try:
            return call.result(SILENCE_SECONDS)[self.address]
        except ImportError:
            raise
        except Exception as error:  # Dask has many ways to say so
            raise WorkerLost("it stopped answering") from error

    def _answer(self, number: int, handler: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        try:
            self._call(dask_worker.answer_service, self._id, number, pickle.dumps(handler(*arguments)))
        except Exception as error:
            self.end(error)

    def _on_ready(self, models: tuple[ModelInfo, ModelInfo]) -> None:
        self.ready.set_result(models)

    def _on_unfit(self, reason: str) -> None:
        raise UserError(f"On the worker {self.address}: {reason}")

    def _on_closed(self) -> None:
        raise WorkerLost("it had stopped working for this run")

    def _on_callback(self, task_id: str, event: str, *details: object) -> None:
        getattr(self.callbacks.get(task_id, AgentCallbacks()), event)(*details)

    def _on_batch(self, tree: str, start: int) -> object:
        return self._file_server.batch(tree, start)

    def _on_reserve(self, ceiling: float, least: float) -> str | None:
        with suppress(CostLimitExceeded), ExitStack() as stack:
            settle = stack.enter_context(self._limiter.reserve(ceiling, least))
            with self._lock:
                if not self.ended.done():
                    reservation = uuid.uuid4().hex
                    self._reservations[reservation] = stack.pop_all(), settle
                    return reservation
            settle(0)
            raise WorkerLost
        return None

    def _on_settle(self, reservation: str, bills: list[float]) -> None:
        with self._lock:
            if reservation not in self._reservations:
                raise WorkerLost
            stack, settle = self._reservations.pop(reservation)
        with stack:
            for dollars in bills:
                settle(dollars)


def require_release(who: str, ask: Callable[[], str]) -> None:
    try:
        theirs = ask()
    except ImportError:
        theirs = "no usable cladewright"
    if theirs != release():
        raise UserError(
            f"{who} has {theirs}, but this machine has {release()}. Install the same there, and restart it."
        )
