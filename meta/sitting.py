"""What every command that spends on trials sets up first: models, sandbox, checked tasks and workers."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..agent.host.agent_info import Agent
from ..agent.host.model_client import Purse
from ..agent.host.runtime import Bench, model_specs, open_bench, require_price
from ..config import Settings
from ..errors import UserError
from ..eval.task import Task
from ..eval.validation import Suite, check_tasks, usable
from .choosing import require_loadable
from .crew import Crew, Executor, LocalExecutor
from .observer import Observer
from .runs import known_runs


class Sitting(NamedTuple):
    bench: Bench
    suite: Suite
    crew: Crew


@contextmanager
def sit(
    settings: Settings,
    tasks: Sequence[Task],
    agents: Sequence[Agent],
    observer: Observer,
    purse: Purse,
    seconds_used: float = 0,
    hidden: Sequence[Path] = (),
    remember: bool = True,
) -> Iterator[Sitting]:
    """Raises UserError, before anything is spent, for whatever would spoil the work."""
    deadline = time.monotonic() + settings.max_hours * 3600 - seconds_used
    secret = [*hidden, *known_runs(), *_task_folders(tasks)]
    with _workers(settings, purse, secret, observer) as (bench, executor):
        require_prices(bench, observer)
        for agent in agents:
            require_loadable(bench.sandbox, settings, agent)
        suite = usable(check_tasks(bench.sandbox, settings, tasks, observer.progress, remember=remember))
        for name, reason in suite.invalid.items():
            observer.note(f"Left out {name}: {reason}")
        yield Sitting(bench, suite, Crew(executor, observer, deadline))


@contextmanager
def _workers(
    settings: Settings, purse: Purse, hidden: Sequence[Path], observer: Observer
) -> Iterator[tuple[Bench, Executor]]:
    if not settings.scheduler:
        with open_bench(settings, purse, hidden, observer.progress) as bench:
            yield bench, LocalExecutor(bench, bench.workers)
        return
    try:
        from .cluster.executor import open_cluster
    except ImportError:
        raise UserError("--scheduler needs Dask. In the clone: pip install '.[cluster]'") from None
    with open_cluster(settings, purse, hidden, observer) as opened:
        yield opened


def _task_folders(tasks: Sequence[Task]) -> set[Path]:
    return {task.folder for task in tasks} | {task.base.folder for task in tasks if task.base}


def require_prices(bench: Bench, observer: Observer) -> None:
    """Refuse, or warn of, each model whose price is unknown."""
    worker, editor = model_specs(bench.settings)
    models = [(worker, bench.worker.price, "--price")]
    if editor != worker:
        models.append((editor, bench.editor.price, "--editor-price"))
    for spec, price, flag in models:
        if warning := require_price(spec, price, flag, bench.settings.has_cost_cap):
            observer.warn(warning)
