"""What a run is about to do and what that should cost, worked out before anything is spent."""

from collections import Counter
from contextlib import suppress
from statistics import fmean

from ..agent.host.runtime import Runtime
from ..agent.models.base import Usage
from ..errors import UserError
from ..eval import splits
from .events import Estimate, Plan
from .policies.clade import BUDGET_PER_BUSY_WORKER
from .stats.paired import smallest_gain
from .store.runs import Run, known_runs
from .store.state import RunState
from .verdict import schedule

GUESSED_USAGE = Usage(input=15_000, output=1_500)
GUESSED_SECONDS = 40
EDIT_SHARE = 0.4  # of a typical search's budget
ENOUGH_TRIALS, RUNS_CONSULTED = 5, 10


def make_plan(state: RunState, runtime: Runtime, workers: int, left_out: dict[str, str]) -> Plan:
    settings, rows, metadata = state.settings, state.ledger.tasks(), state.ledger.metadata()
    sealed, repeats = schedule(state.sealed_tasks, settings)
    families, pairs = len({task.family for task in sealed}), len(sealed) * repeats
    searching = max(0, settings.budget - state.history.spent)
    busy = (
        min(workers, 1 + settings.budget // BUDGET_PER_BUSY_WORKER) if settings.policy == "clade" else workers
    )
    return Plan(
        run=state.run.id,
        folder=state.run.folder,
        model=runtime.task_model.model.name,
        editor_model=runtime.editor_model.model.name,
        origin=metadata["origin"],
        policy=settings.policy,
        objective=settings.objective,
        sandbox=f"the cluster at {settings.scheduler}" if settings.scheduler else runtime.sandboxes.backend,
        workers=workers,
        busy_workers=busy,
        tasks=dict(Counter(row.split for row in rows)),
        families=dict(Counter(split for split, _ in {(row.split, row.family) for row in rows})),
        left_out=left_out,
        budget=settings.budget,
        budget_source=metadata.get("budget_source", ""),
        spent=state.history.spent,
        verdict_trials=2 * pairs,
        smallest_gain=smallest_gain(families, pairs // families),
        openings=splits.sealed_uses(sealed),
        estimate=_estimate(runtime, searching, 2 * pairs, searching / busy + 2 * pairs / workers),
        max_cost=settings.max_cost,
        max_hours=settings.max_hours,
    )


def _estimate(runtime: Runtime, searching: int, judging: int, turns: float) -> Estimate:
    """`turns` is how many trials' time it all takes, with the workers sharing them."""
    price, editor_price = runtime.task_model.price, runtime.editor_model.price
    tokens, seconds, basis = _typical_trial(runtime.task_model.model.name)
    share = tokens / GUESSED_USAGE.total
    usage = Usage(round(GUESSED_USAGE.input * share), round(GUESSED_USAGE.output * share))
    editing = EDIT_SHARE * searching
    dollars = None
    if price and editor_price:
        dollars = price.of(usage) * (searching - editing + judging) + editor_price.of(usage) * editing
    return Estimate(dollars, seconds * turns, basis)


def _typical_trial(model: str) -> tuple[float, float, str]:
    for folder in known_runs()[::-1][:RUNS_CONSULTED]:
        with suppress(UserError), Run.open(folder) as run:
            if (
                run.ledger.metadata()["model"] == model
                and len(trials := run.ledger.trials()) >= ENOUGH_TRIALS
            ):
                tokens, seconds = fmean(t.tokens for t in trials), fmean(t.seconds for t in trials)
                return tokens, seconds, f"going by run {run.id}"
    guess = f"guessing {GUESSED_USAGE.total:,} tokens and {GUESSED_SECONDS} s a trial"
    return GUESSED_USAGE.total, GUESSED_SECONDS, guess
