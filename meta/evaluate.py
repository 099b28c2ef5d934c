"""Scoring one agent on every task, or two against each other, outside any run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from ..agent.host.conversation import Trajectory
from ..agent.host.model_client import CostLimiter
from ..agent.host.runtime import Runtime
from ..agent.models import canonical
from ..config import Settings
from ..errors import UserError
from ..eval.dataset import load_tasks
from ..eval.swebench import Predictions
from ..eval.trial import TrialResult, run_trial
from .budget import Budget
from .events import RunCallbacks, TrialEvent
from .execution.paired_trials import CONTROL, A, B, PairedTrials, TrialKey, spread_over_families
from .execution.pool import DeadlineExceeded, WorkItem, open_pool
from .stats.kinds import Pair
from .stats.objectives import comparison_data
from .stats.sequential import FIRST_LOOK, MOST_REPEATS, plan_looks, run_test
from .store.agents import find_agent
from .store.projects import task_folders
from .store.summary import replayed


def evaluate_agent(
    settings: Settings,
    name: str,
    folders: Sequence[Path],
    callbacks: RunCallbacks,
    predictions: Path | None = None,
    limit: int | None = None,
) -> dict[str, Any]:
    """Run one agent on every task. A task that was not reached is `unscored`, and `stopped` says why."""
    model = canonical(settings.model)
    limiter = CostLimiter(settings.max_cost)
    agent = find_agent(name, model)
    tasks = load_tasks(task_folders(folders))
    if limit is not None:
        if not isinstance(limit, int) or limit < 1:
            raise UserError(f"The limit on tasks cannot be {limit!r}. Give a whole number from 1.")
        tasks = sorted(spread_over_families(tasks, settings.seed)[:limit], key=lambda task: task.name)
    patches = Predictions(predictions, f"cladewright {agent.name} {model}", tasks) if predictions else None
    trial = partial(run_trial, with_patch=bool(patches))
    results = {}
    stopped = ""
    with open_pool(settings, tasks, [agent], callbacks, limiter) as (runtime, suite, pool):
        works = (WorkItem(t.name, t.name, trial, (agent.genome, t, suite.keys[t.name])) for t in suite.tasks)
        callbacks.progress("Running trials", 0, len(suite.tasks))
        try:
            for work, result in pool.run_all(works):
                results[work.tag] = result
                if patches and result.outcome != "unscored":
                    patches.add(work.tag, result.patch)
                callbacks.trial_finished(TrialEvent(work.tag, result.outcome, result.cause))
                callbacks.progress("Running trials", len(results), len(suite.tasks))
            if pool.out_of_money:
                stopped = "--max-cost was reached. Raise it to score every task."
        except DeadlineExceeded:
            stopped = "--max-hours was reached. Raise it to score every task."
        except (UserError, KeyboardInterrupt) as error:  # finished trials are paid for, so they are reported
            if not results:
                raise
            stopped = str(error) or "It was stopped before every task had been scored."
    skipped = TrialResult("unscored", 0, "not run", stopped)
    trials = [_trial(runtime, task.name, results.get(task.name, skipped)) for task in suite.tasks]
    scores = [trial["score"] for trial in trials if trial["outcome"] != "unscored"]
    return {
        "agent": agent.name,
        "model": model,
        "passed": sum(trial["outcome"] == "pass" for trial in trials),
        "scored": len(scores),
        "score": fmean(scores) if scores else None,
        "tokens": sum(trial["tokens"] for trial in trials),
        "dollars": runtime.known_cost(limiter.spent),
        "stopped": stopped,
        "left_out": suite.invalid,
        "trials": trials,
    }


def compare_agents(
    settings: Settings,
    names: tuple[str, str],
    folders: Sequence[Path],
    callbacks: RunCallbacks,
    repeats: int | None = None,
    equal_cost: bool = False,
) -> dict[str, Any]:
    """Test whether the second agent is better than the first. Without `repeats`, the test is sequential."""
    model = canonical(settings.model)
    limiter = CostLimiter(settings.max_cost)
    first, second = (find_agent(name, model) for name in names)
    labels = ("A with retries" if equal_cost else "A", "B")
    loaded = load_tasks(task_folders(folders))
    objective = "pass" if settings.objective == "auto" else settings.objective  # there is no baseline
    used: list[Trajectory] = []
    with open_pool(settings, loaded, [first, second], callbacks, limiter) as (runtime, suite, pool):
        tasks = spread_over_families(suite.tasks, settings.seed)
        trials = PairedTrials(first.genome, second.genome, tasks, suite.keys, ("A", "B"))
        families, most = len({task.family for task in tasks}), max(len(tasks), MOST_REPEATS * FIRST_LOOK)
        looks = [len(tasks) * repeats] if repeats else plan_looks(len(tasks), families, most)

        def play(count: int) -> list[Pair]:
            def record(key: TrialKey, result: TrialResult) -> None:
                used.append(replace(result.trajectory, transcript=[]))
                label = labels[1] if key.side == B else labels[0]
                callbacks.trial_finished(TrialEvent(key.task, result.outcome, agent=label))
                callbacks.progress("Running trials", len(trials.results) + 1, 2 * count)

            with suppress(DeadlineExceeded):
                if equal_cost:  # B goes first, since its spending sets A's
                    with Budget(pool, limiter).reserving((settings.max_cost - limiter.spent) / 2):
                        trials.run(pool, count, [B], record)
                trials.run(pool, count, [CONTROL] if equal_cost else [A, B], record)
            return trials.pairs(count, CONTROL if equal_cost else A)

        with pool.replaying(settings):
            comparison = run_test(objective, looks, play)
    if not comparison:
        raise UserError(
            "A cap was reached before both agents had tried a task. Raise --max-cost or --max-hours."
        )
    return {
        "a": first.name,
        "b": second.name,
        "replayed": replayed(used, runtime.task_model.price is not None),
        "model": model,
        "dollars": runtime.known_cost(limiter.spent),
        "left_out": suite.invalid,
        **comparison_data(comparison, objective, labels),
    }


def _trial(runtime: Runtime, task: str, result: TrialResult) -> dict[str, Any]:
    outcome = {name: value for name, value in vars(result).items() if name not in ("trajectory", "patch")}
    return {
        "task": task,
        **outcome,
        **{name: value for name, value in vars(result.trajectory).items() if not name.startswith("replayed")},
        "dollars": runtime.known_cost(result.trajectory.dollars),
    }
