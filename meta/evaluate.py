"""Scoring one agent on every task, or two against each other, outside any run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from ..agent.host.model_client import CostLimiter
from ..agent.host.runtime import Runtime
from ..agent.models import canonical
from ..config import Settings
from ..errors import UserError
from ..eval.dataset import load_tasks
from ..eval.swebench import Predictions
from ..eval.trial import TrialResult, run_trial
from .events import RunCallbacks
from .execution.paired_trials import CONTROL, A, B, PairedTrials, TrialKey, spread_over_families
from .execution.pool import DeadlineExceeded, WorkItem, open_pool
from .stats.objectives import comparison_data
from .store.agents import find_agent


def evaluate_agent(
    settings: Settings,
    name: str,
    folders: Sequence[Path],
    callbacks: RunCallbacks,
    predictions: Path | None = None,
) -> dict[str, Any]:
    """A task that a cap or a fault left no room for is `unscored`, and `stopped` says why."""
    model, limiter = canonical(settings.model), CostLimiter(settings.max_cost)
    agent, tasks, attempts, stopped = find_agent(name, model), load_tasks(folders), {}, ""
    sheet = Predictions(predictions, f"cladewright {agent.name} {model}", tasks) if predictions else None
    trial = partial(run_trial, with_patch=bool(sheet))
    with open_pool(settings, tasks, [agent], callbacks, limiter) as (runtime, suite, pool):
        works = (WorkItem(t.name, t.name, trial, (agent.genome, t, suite.keys[t.name])) for t in suite.tasks)
        callbacks.progress("Running trials", 0, len(suite.tasks))
        try:
            for work, attempt in pool.run_all(works):
                attempts[work.tag] = attempt
                if sheet and attempt.outcome != "unscored":
                    sheet.add(work.tag, attempt.patch)
                callbacks.note(f"{work.label}: {attempt.outcome}" + (attempt.cause and f" ({attempt.cause})"))
                callbacks.progress("Running trials", len(attempts), len(suite.tasks))
        except DeadlineExceeded:
            stopped = "--max-hours was reached. Raise it to score every task."
        except (UserError, KeyboardInterrupt) as error:  # finished trials are paid for, so they are reported
            if not attempts:
                raise
            stopped = str(error) or "It was stopped before every task had been scored."
        stopped = stopped or (
            "--max-cost was reached. Raise it to score every task." if pool.out_of_money else ""
        )
    skipped = TrialResult("unscored", 0, "not run", stopped)
    trials = [_trial(runtime, task.name, attempts.get(task.name, skipped)) for task in suite.tasks]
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
    repeats: int = 1,
    equal_cost: bool = False,
) -> dict[str, Any]:
    """Whether the second agent is better than the first."""
    model, limiter = canonical(settings.model), CostLimiter(settings.max_cost)
    first, second = (find_agent(name, model) for name in names)
    labels = ("A with retries" if equal_cost else "A", "B")
    with open_pool(settings, load_tasks(folders), [first, second], callbacks, limiter) as (
        runtime,
        suite,
        pool,
    ):
        tasks = spread_over_families(suite.tasks, settings.seed)
        paired_trials, pairs = (
            PairedTrials(first.genome, second.genome, tasks, suite.keys, repeats, ("A", "B")),
            len(tasks) * repeats,
        )

        def record(trial_key: TrialKey, attempt: TrialResult) -> None:
            callbacks.note(f"{labels[trial_key.side == B]} on {trial_key.task}: {attempt.outcome}")
            callbacks.progress("Running trials", len(paired_trials.results) + 1, 2 * pairs)

        with suppress(DeadlineExceeded):
            if equal_cost:  # B goes first, since its spending sets A's; half of the money is kept for A
                limiter.cap = settings.max_cost / 2
                paired_trials.run(pool, [B], record)
                limiter.cap, pool.out_of_money = settings.max_cost, False
            paired_trials.run(pool, [CONTROL] if equal_cost else [A, B], record)
    if not (comparison := paired_trials.comparison(settings.objective, CONTROL if equal_cost else A)):
        raise UserError(
            "A cap was reached before both agents had tried a task. Raise --max-cost or --max-hours."
        )
    about = {
        "a": first.name,
        "b": second.name,
        "model": model,
        "dollars": runtime.known_cost(limiter.spent),
        "left_out": suite.invalid,
    }
    return {
        **about,
        **comparison_data(comparison, settings.objective, labels),
        "complete": comparison.pairs == pairs,
    }


def _trial(runtime: Runtime, task: str, attempt: TrialResult) -> dict[str, Any]:
    outcome = {name: value for name, value in vars(attempt).items() if name not in ("trajectory", "patch")}
    return {
        "task": task,
        **outcome,
        **vars(attempt.trajectory),
        "dollars": runtime.known_cost(attempt.trajectory.dollars),
    }
