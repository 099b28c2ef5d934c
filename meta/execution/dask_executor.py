"""The executor for a cluster: it finds workers as they come, and moves work off those that go."""

import logging
import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client

from ...agent.host.callbacks import AgentCallbacks
from ...agent.host.model_client import Cancelled, CostLimiter, ModelClient
from ...agent.host.runtime import Runtime, model_specs, open_sandboxes
from ...config import Settings
from ...errors import UserError
from ...utils import threads
from ..events import RunCallbacks
from .dask_connection import WorkerConnection, require_release
from .dask_protocol import SILENCE_SECONDS, ModelInfo, TaskFileServer, WorkerLost, release

REFRESH_SECONDS, CHECK_SECONDS, CLOSE_SECONDS = 1.0, 0.1, 1.5
MAX_LOSSES = 5  # of one piece of work, which may be what kills the workers


class _Client(Client):
    def __del__(self) -> None:
        """Do nothing. After a failed start, Dask's own delays the exit and prints a traceback."""


class Cluster:
    """An Executor with one WorkerConnection for each Dask worker."""

    def __init__(
        self,
        client: Any,
        settings: Settings,
        limiter: CostLimiter,
        hidden: Sequence[Path],
        callbacks: RunCallbacks,
    ) -> None:
        self._client, self._settings, self._limiter, self._callbacks = client, settings, limiter, callbacks
        self._setup = pickle.dumps((settings, hidden))
        self._file_server = TaskFileServer()
        self._connections: dict[str, WorkerConnection] = {}
        self._models: tuple[ModelInfo, ModelInfo] | None = None
        self._fault: UserError | None = None
        self._closed = threading.Event()
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        """The workers' slots, but at least one, so that a run with no workers waits and does not end."""
        slots = sum(map(self._slots, self._usable()))
        return max(1, min(slots, self._settings.workers or slots))

    def submit(
        self, callbacks: AgentCallbacks, function: Callable[..., Any], *arguments: object
    ) -> Future[Any]:
        return threads.start(self._run_with_retries, callbacks, self._file_server.pack((function, arguments)))

    def wait_for_workers(self, seconds: float) -> tuple[ModelInfo, ModelInfo]:
        """Wait for workers, and return their two models. Any worker that is there by now must be fit."""
        deadline = time.monotonic() + seconds
        address = self._settings.scheduler
        self._callbacks.note(f"Waiting for the workers of {address} to get ready.")
        while not self._usable():
            if time.monotonic() > deadline:
                raise UserError(
                    f"The scheduler at {address} has no workers. Start one with `dask worker {address}`."
                )
            self._refresh_workers()
            for connection in self._connections.values():
                with suppress(WorkerLost):
                    connection.ready.result()
                    self._require_same_models(connection)
            time.sleep(CHECK_SECONDS)
        threads.start(self._keep_refreshing)
        assert self._models
        return self._models

    def close(self) -> None:
        self._closed.set()
        acknowledgements = [connection.end(Cancelled()) for connection in list(self._connections.values())]
        wait(filter(None, acknowledgements), CLOSE_SECONDS)

    def _run_with_retries(self, callbacks: AgentCallbacks, packed: bytes) -> Any:
        for _ in range(MAX_LOSSES):
            task_id = f"cladewright-{uuid.uuid4().hex}"
            connection = self._assign(task_id, callbacks)
            try:
                return connection.perform(task_id, packed)
            except WorkerLost as loss:
                reason = f"{connection.address}: {loss}"
                self._callbacks.note(f"Lost the worker {reason}. Its work will be run again.")
            finally:
                del connection.callbacks[task_id]
        raise UserError(
            f"The same work was lost {MAX_LOSSES} times, last on {reason}. Read that worker's log."
        )

    def _assign(self, task_id: str, callbacks: AgentCallbacks) -> WorkerConnection:
        deadline = time.monotonic() + self._settings.patience_seconds
        while not self._closed.is_set():
            if self._fault:
                raise self._fault
            with self._lock:
                if free := [each for each in self._usable() if len(each.callbacks) < self._slots(each)]:
                    connection = min(free, key=lambda each: len(each.callbacks) / each.slots)
                    connection.callbacks[task_id] = callbacks
                    return connection
            if time.monotonic() > deadline and not self._usable():
                raise UserError("The cluster has been without a usable worker for too long. Start some.")
            callbacks.on_status("waiting for a worker")
            time.sleep(CHECK_SECONDS)
        raise Cancelled

    def _slots(self, connection: WorkerConnection) -> int:
        one_at_a_time = self._models and self._models[0].local and not self._settings.workers
        return 1 if one_at_a_time else connection.slots

    def _usable(self) -> list[WorkerConnection]:
        connections = list(self._connections.values())  # a copy, since another thread changes them
        return [each for each in connections if each.is_open and each.ready.result() == self._models]

    def _require_same_models(self, connection: WorkerConnection) -> None:
        self._models = self._models or connection.ready.result()
        for ours, theirs in zip(self._models, connection.ready.result(), strict=True):
            if differing := [name for name, value in vars(ours).items() if value != getattr(theirs, name)]:
                raise UserError(
                    f"The worker {connection.address} finds another `{differing[0]}` for {ours.name} "
                    "than the rest do. Set it up like them."
                )

    def _keep_refreshing(self) -> None:
        try:
            while not self._closed.wait(REFRESH_SECONDS):
                for connection in self._refresh_workers():
                    threads.start(self._admit, connection)
        except UserError as fault:
            self._fault = fault
            for connection in self._connections.values():
                connection.end(fault)

    def _admit(self, connection: WorkerConnection) -> None:
        """Check a worker that joins during the run. An unfit one is left out, and the run goes on."""
        try:
            self._require_same_models(connection)
            self._callbacks.note(f"The worker {connection.address} has joined.")
        except UserError as unfit:
            connection.end(unfit)
            self._callbacks.note(f"Left out: {unfit}")

    def _refresh_workers(self) -> list[WorkerConnection]:
        """Connect to each worker that is new or was lost, and return the new connections."""
        try:
            present: dict[str, int] = threads.start(self._client.nthreads).result(SILENCE_SECONDS)
        except Exception as error:
            raise UserError(f"Lost the scheduler at {self._settings.scheduler}. Start it again.") from error
        for address, connection in list(self._connections.items()):
            if address not in present:
                connection.end(WorkerLost("it left the cluster"))
            was_lost = connection.ended.done() and isinstance(connection.ended.result(), WorkerLost)
            if address not in present or was_lost:
                del self._connections[address]
        new = [
            WorkerConnection(self._client, address, slots, self._limiter, self._file_server)
            for address, slots in present.items()
            if address not in self._connections
        ]
        for connection in new:
            self._connections[connection.address] = connection
            threads.start(connection.serve, self._setup)
        return new


@contextmanager
def open_cluster(
    settings: Settings, limiter: CostLimiter, hidden: Sequence[Path], callbacks: RunCallbacks
) -> Iterator[tuple[Runtime, Cluster]]:
    """Connect to the cluster. The runtime is the driver's own, and its models cannot be called."""
    seconds = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    with _connect(str(settings.scheduler)) as client, open_sandboxes(settings, hidden) as sandboxes:
        cluster = Cluster(client, settings, limiter, hidden, callbacks)
        try:
            models = cluster.wait_for_workers(seconds)
            task_model, editor_model = (ModelClient(model, model.price, limiter, 0, 0) for model in models)
            if len({*model_specs(settings)}) == 1:
                editor_model = task_model
            yield Runtime(settings, sandboxes, task_model, editor_model), cluster
        finally:
            cluster.close()


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    # Every fault that matters is reported once, in our own words.
    for name in ("distributed", "distributed.client", "distributed.gc"):  # each has a level of its own
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module=r"distributed\.")
    try:
        client: Any = _Client(address, set_as_default=False, direct_to_workers=False)  # type: ignore[no-untyped-call]
    except Exception as error:
        remedy = "Check the address, that `dask scheduler` is running, and that both ends use TLS or neither."
        if address.startswith("tls:"):
            remedy += " The certificates are named in Dask's settings, under distributed.comm.tls."
        raise UserError(f"Cannot reach a Dask scheduler at {address}. {remedy}") from error
    try:
        try:
            require_release("The scheduler", lambda: client.run_on_scheduler(release))
        except OSError as error:
            raise UserError(f"Lost the scheduler at {address}. Start it again.") from error
        yield client
    finally:
        wait([threads.start(client.close)], CLOSE_SECONDS)
