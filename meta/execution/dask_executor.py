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

REFRESH_SECONDS, LOOK_SECONDS, LEAVING_SECONDS = 1.0, 0.1, 1.5
MAX_LOSSES = 5  # of one piece of work, which may be what kills the workers


class _Client(Client):
    def __del__(self) -> None:
        """After a failed start, Dask's own would hold up the exit for a minute, and print a traceback."""


class Cluster:
    def __init__(
        self,
        client: Any,
        settings: Settings,
        limiter: CostLimiter,
        hidden: Sequence[Path],
        callbacks: RunCallbacks,
    ) -> None:
        self._client, self._settings, self._limiter, self._callbacks = client, settings, limiter, callbacks
        self._terms, self._file_server = pickle.dumps((settings, hidden)), TaskFileServer()
        self._lines: dict[str, WorkerConnection] = {}
        self._models: tuple[ModelInfo, ModelInfo] | None = None
        self._fault: UserError | None = None
        self._closed = threading.Event()
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        """At least one, so that with no worker left the run waits, and does not take itself to be over."""
        slots = sum(map(self._slots, self._open_lines()))
        return max(1, min(slots, self._settings.workers or slots))

    def submit(
        self, callbacks: AgentCallbacks, function: Callable[..., Any], *arguments: object
    ) -> Future[Any]:
        return threads.start(self._see_through, callbacks, self._file_server.pack((function, arguments)))

    def wait_for_workers(self, seconds: float) -> tuple[ModelInfo, ModelInfo]:
        """Wait for workers, and return their two models. Any worker that is there by now must be fit."""
        deadline = time.monotonic() + seconds
        self._callbacks.note(f"Waiting for the workers of {self._settings.scheduler} to get ready.")
        while not self._open_lines():
            if time.monotonic() > deadline:
                address = self._settings.scheduler
                raise UserError(
                    f"The scheduler at {address} has no workers. Start one with `dask worker {address}`."
                )
            self._refresh_workers()
            for line in self._lines.values():
                with suppress(WorkerLost):
                    line.ready.result()
                    self._require_same_models(line)
            time.sleep(LOOK_SECONDS)
        threads.start(self._keep_refreshing)
        assert self._models
        return self._models

    def close(self) -> None:
        self._closed.set()
        wait(filter(None, [line.end(Cancelled()) for line in list(self._lines.values())]), LEAVING_SECONDS)

    def _see_through(self, callbacks: AgentCallbacks, packed: bytes) -> Any:
        for _ in range(MAX_LOSSES):
            line = self._assign(task_id := f"cladewright-{uuid.uuid4().hex}", callbacks)
            try:
                return line.perform(task_id, packed)
            except WorkerLost as loss:
                reason = f"{line.address}: {loss}"
                self._callbacks.note(f"Lost the worker {reason}. Its work will be run again.")
            finally:
                del line.callbacks[task_id]
        raise UserError(
            f"The same work was lost {MAX_LOSSES} times, last on {reason}. Read that worker's log."
        )

    def _assign(self, task_id: str, callbacks: AgentCallbacks) -> WorkerConnection:
        deadline = time.monotonic() + self._settings.patience_seconds
        while not self._closed.is_set():
            if self._fault:
                raise self._fault
            with self._lock:
                if free := [line for line in self._open_lines() if len(line.callbacks) < self._slots(line)]:
                    line = min(free, key=lambda line: len(line.callbacks) / line.slots)
                    line.callbacks[task_id] = callbacks
                    return line
            if time.monotonic() > deadline and not self._open_lines():
                raise UserError("The cluster has been without a usable worker for too long. Start some.")
            callbacks.on_status("waiting for a worker")
            time.sleep(LOOK_SECONDS)
        raise Cancelled

    def _slots(self, line: WorkerConnection) -> int:
        return 1 if self._models and self._models[0].local and not self._settings.workers else line.slots

    def _open_lines(self) -> list[WorkerConnection]:
        return [
            line
            for line in list(self._lines.values())
            if line.is_open and line.ready.result() == self._models
        ]

    def _require_same_models(self, line: WorkerConnection) -> None:
        self._models = self._models or line.ready.result()
        for ours, theirs in zip(self._models, line.ready.result(), strict=True):
            if differing := [name for name, value in vars(ours).items() if value != getattr(theirs, name)]:
                raise UserError(
                    f"The worker {line.address} finds another `{differing[0]}` for {ours.name} "
                    "than the rest do. Set it up like them."
                )

    def _keep_refreshing(self) -> None:
        try:
            while not self._closed.wait(REFRESH_SECONDS):
                for line in self._refresh_workers():
                    threads.start(self._welcome, line)
        except UserError as fault:
            self._fault = fault
            for line in self._lines.values():
                line.end(fault)

    def _welcome(self, line: WorkerConnection) -> None:
        """One bad machine that joins in the night does not stop the run."""
        try:
            self._require_same_models(line)
            self._callbacks.note(f"The worker {line.address} has joined.")
        except UserError as unfit:
            line.end(unfit)
            self._callbacks.note(f"Left out: {unfit}")

    def _refresh_workers(self) -> list[WorkerConnection]:
        """Open a line to each worker that has none, or whose line was lost. Returns the new lines."""
        try:
            present: dict[str, int] = threads.start(self._client.nthreads).result(SILENCE_SECONDS)
        except Exception as error:
            raise UserError(f"Lost the scheduler at {self._settings.scheduler}. Start it again.") from error
        for address, line in list(self._lines.items()):
            if address not in present:
                line.end(WorkerLost("it left the cluster"))
            if address not in present or (line.ended.done() and isinstance(line.ended.result(), WorkerLost)):
                del self._lines[address]
        new = [
            WorkerConnection(self._client, address, slots, self._limiter, self._file_server)
            for address, slots in present.items()
            if address not in self._lines
        ]
        for line in new:
            self._lines[line.address] = line
            threads.start(line.serve, self._terms)
        return new


@contextmanager
def open_cluster(
    settings: Settings, limiter: CostLimiter, hidden: Sequence[Path], callbacks: RunCallbacks
) -> Iterator[tuple[Runtime, Cluster]]:
    """The bench is the driver's own: a sandbox for checking tasks, and models that cannot be called."""
    seconds = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    with _connect(str(settings.scheduler)) as client, open_sandboxes(settings, hidden) as sandboxes:
        cluster = Cluster(client, settings, limiter, hidden, callbacks)
        try:
            worker, editor = (
                ModelClient(model, model.price, limiter, 0, 0) for model in cluster.wait_for_workers(seconds)
            )
            yield (
                Runtime(settings, sandboxes, worker, editor if len({*model_specs(settings)}) > 1 else worker),
                cluster,
            )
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
        wait([threads.start(client.close)], LEAVING_SECONDS)
