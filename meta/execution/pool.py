"""The pool of workers that runs trials and edits."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ...agent.host.agent_info import Agent
from ...agent.host.callbacks import AgentCallbacks
from ...agent.host.model_client import CostLimiter, CostLimitExceeded, RetriesExhausted
from ...agent.host.replay import Stream
from ...agent.host.runtime import Runtime, model_specs, open_runtime, probe_models, require_price
from ...agent.types import ToolCall
from ...config import Settings
from ...errors import UserError
from ...eval.task import Task
from ...eval.validation import ValidatedTasks, check_tasks, usable
from ...utils import interrupts, threads
from ..events import RunCallbacks
from ..store.agents import require_loadable
from ..store.replies import ReplyStore
from ..store.runs import known_runs

TICK_SECONDS = 0.5
MAX_OUTAGES = 3  # in a row, each after its retries have run out
Answers = dict[str, dict[str, str]]  # what some work added to each task's stream


class Executor(Protocol):
    """Where work runs: on this machine's threads, or on a Dask cluster."""

    @property
    def size(self) -> int:
        """How many items it can run at once. This may change."""

    def submit(
        self, callbacks: AgentCallbacks, function: Callable[..., Any], *arguments: object
    ) -> Future[Any]:
        """Call `function(runtime, *arguments)` on some worker, with that worker's runtime."""


@dataclass
class LocalExecutor:
    runtime: Runtime
    size: int

    def submit(
        self, callbacks: AgentCallbacks, function: Callable[..., Any], *arguments: object
    ) -> Future[Any]:
        return threads.start(function, replace(self.runtime, callbacks=callbacks), *arguments)


class WorkItem(NamedTuple):
    tag: Any  # handed back with the result
    label: str
    function: Callable[..., Any]
    arguments: tuple[object, ...]
    streams: Mapping[str, int] = {}  # the streams that its trials replay: a repeat for each task
    # An edit's replies do not join them: its editor keeps the version that did best on those very draws.
    extends_streams: bool = True


class WorkResult(NamedTuple):
    value: Any
    answers: Answers


def _perform(
    runtime: Runtime, streams: Mapping[str, Stream], function: Callable[..., Any], *arguments: object
) -> WorkResult:
    try:
        value = function(replace(runtime, streams=streams), *arguments)
    except CostLimitExceeded as stop:  # its replies so far have been paid for
        value = stop
    return WorkResult(value, _added(streams))


def _added(streams: Mapping[str, Stream]) -> Answers:
    return {task: dict(stream.added) for task, stream in streams.items()}


class DeadlineExceeded(Exception):
    """The time cap has been reached."""


class _Activity(AgentCallbacks):
    def __init__(self, work: WorkItem, callbacks: RunCallbacks) -> None:
        self.work, self.callbacks = work, callbacks
        self.streams: dict[str, Stream] = {}
        self.status = "starting"
        self.started = time.monotonic()

    def on_status(self, doing: str) -> None:
        self.status = doing

    def on_tool_start(self, call: ToolCall) -> None:
        self.status = f"running {call['name'][:30]}"

    def on_retry(self, reason: str, seconds: float) -> None:
        self.status = f"waiting {seconds:.0f} s to retry: {reason}"
        self.callbacks.waiting(reason, seconds)


class WorkerPool:
    """Tracks the work in flight on an executor, and notices outages and the caps.

    Trials on one stream run one after another, so that each can replay those before it.
    """

    def __init__(self, executor: Executor, callbacks: RunCallbacks, deadline: float) -> None:
        self.executor, self.callbacks, self.deadline = executor, callbacks, deadline
        self.out_of_money = False
        self.worked_seconds = 0.0
        self.replies: ReplyStore | None = None
        self._running: dict[Future[Any], _Activity] = {}
        self._queued: list[WorkItem] = []  # each waits for a stream that running work holds
        self._outages = 0
        self._last_outage = ""

    @property
    def has_room(self) -> bool:
        return max(len(self._running), len(self._queued)) < self.executor.size and not self.out_of_money

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    @property
    def activity(self) -> list[tuple[str, str]]:
        return [(worker.work.label, worker.status) for worker in self._running.values()]

    @contextmanager
    def replaying(self, settings: Settings, folder: Path | None = None) -> Iterator[None]:
        """Replay within the block, unless the settings turn that off. The replies are kept in `folder`."""
        self.replies = ReplyStore(folder) if settings.replay else None
        with closing(self.replies) if self.replies else nullcontext():
            try:
                yield
            except KeyboardInterrupt:  # but after an error, the replies may be a failing server's
                self._store_unfinished()
                raise
            self._store_unfinished()

    def start(self, work: WorkItem) -> None:
        worker = _Activity(work, self.callbacks)
        if self.replies:
            if work.extends_streams and not self._held().isdisjoint(work.streams.items()):
                self._queued.append(work)
                return
            worker.streams = {task: self.replies.stream(task, n) for task, n in work.streams.items()}
        future = self.executor.submit(worker, _perform, worker.streams, work.function, *work.arguments)
        self._running[future] = worker

    def collect(self) -> Iterator[tuple[WorkItem, Any]]:
        """Wait a moment, then yield what has finished. An outage or the cost cap gives a result of None."""
        interrupts.check()
        if time.monotonic() > self.deadline:
            raise DeadlineExceeded
        finished = wait(self._running, TICK_SECONDS, FIRST_COMPLETED).done
        # Results come first, so that an error beside them loses none.
        for future in sorted(finished, key=lambda future: future.exception() is not None):
            worker = self._running.pop(future)
            self.worked_seconds += time.monotonic() - worker.started
            result, outage = self._result(future, worker.work)
            queued, self._queued = self._queued, []
            for work in queued:
                self.start(work)
            yield worker.work, result
            self._outages = self._outages + 1 if outage else 0
            self._last_outage = outage or self._last_outage
        if self._outages >= MAX_OUTAGES:
            raise UserError(
                f"The model is out of reach, or fails at every request ({self._last_outage}). "
                "Check its server, the account and the network."
            )

    def run_all(
        self, items: Iterable[WorkItem], on_tick: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[WorkItem, Any]]:
        """Run the trials in order, until the cost cap. One that comes back unscored is run again."""
        waiting = list(items)[::-1]
        while True:
            while waiting and self.has_room:
                self.start(waiting.pop())
            if not self.is_busy:
                return
            for work, result in self.collect():
                if result is not None:
                    yield work, result
                if result is None or result.outcome == "unscored":
                    waiting.append(work)
            on_tick()

    def _held(self) -> set[tuple[str, int]]:
        works = (worker.work for worker in self._running.values())
        return {stream for work in works if work.extends_streams for stream in work.streams.items()}

    def _result(self, future: Future[WorkResult], work: WorkItem) -> tuple[Any, str]:
        """Return the work's result, and the provider's error if that kept it from finishing."""
        try:
            result, answers = future.result()
        except RetriesExhausted as outage:
            return None, str(outage)
        if getattr(result, "outcome", "") == "unscored":
            return result, result.detail  # its answers are dropped, since a failing server gave them
        self._store(work, answers)
        if isinstance(result, CostLimitExceeded):
            self.out_of_money = True
            return None, ""
        return result, ""

    def _store(self, work: WorkItem, answers: Answers) -> None:
        if self.replies and work.extends_streams:
            for task, added in answers.items():
                self.replies.add(task, work.streams[task], added)

    def _store_unfinished(self) -> None:
        """Store the replies of the trials that are still running. A cluster's are out of reach."""
        for worker in self._running.values():
            self._store(worker.work, _added(worker.streams))


class EvalContext(NamedTuple):
    runtime: Runtime
    suite: ValidatedTasks
    pool: WorkerPool


@contextmanager
def open_pool(
    settings: Settings,
    tasks: Sequence[Task],
    agents: Sequence[Agent],
    callbacks: RunCallbacks,
    limiter: CostLimiter,
    seconds_used: float = 0,
    hidden: Sequence[Path] = (),
    remember: bool = True,
) -> Iterator[EvalContext]:
    """Open the runtime and the workers. Prices, agents and tasks are checked first, and then the models."""
    deadline = time.monotonic() + settings.max_hours * 3600 - seconds_used
    folders = {task.folder for task in tasks} | {task.base.folder for task in tasks if task.base}
    all_hidden = [*hidden, *known_runs(), *folders]
    with _workers(settings, limiter, all_hidden, callbacks) as (runtime, executor):
        require_prices(runtime, callbacks)
        for agent in agents:
            require_loadable(runtime.sandboxes, settings, agent)
        suite = usable(check_tasks(runtime.sandboxes, settings, tasks, callbacks.progress, remember=remember))
        for name, reason in suite.invalid.items():
            callbacks.note(f"Left out {name}: {reason}")
        probe = WorkItem(None, "checking the model", probe_models, ())
        executor.submit(_Activity(probe, callbacks), probe_models).result()
        yield EvalContext(runtime, suite, WorkerPool(executor, callbacks, deadline))


@contextmanager
def _workers(
    settings: Settings, limiter: CostLimiter, hidden: Sequence[Path], callbacks: RunCallbacks
) -> Iterator[tuple[Runtime, Executor]]:
    if not settings.scheduler:
        with open_runtime(settings, limiter, hidden, callbacks.progress) as runtime:
            yield runtime, LocalExecutor(runtime, runtime.workers)
        return
    try:
        from .dask_executor import open_cluster
    except ImportError:
        raise UserError("--scheduler needs Dask. In the clone: pip install '.[cluster]'") from None
    with open_cluster(settings, limiter, hidden, callbacks) as opened:
        yield opened


def require_prices(runtime: Runtime, callbacks: RunCallbacks) -> None:
    """Refuse, or warn of, each model whose price is unknown."""
    worker, editor = model_specs(runtime.settings)
    models = [(worker, runtime.task_model.price, "--price")]
    if editor != worker:
        models.append((editor, runtime.editor_model.price, "--editor-price"))
    for spec, price, flag in models:
        if warning := require_price(spec, price, flag, runtime.settings.has_cost_cap):
            callbacks.warn(warning)
