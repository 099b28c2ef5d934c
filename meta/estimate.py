"""Estimating the cost and time of a whole run, from the trials and edits that have been recorded."""

import random
from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from ..agent.host.runtime import Runtime
from ..agent.models.base import Usage
from ..errors import UserError
from .editor.planner import has_capable_editor
from .events import Estimate
from .execution.pool import WorkerPool
from .policies import make_policy, trial_cost
from .policies.base import EDIT_COST, Edit, Result, SearchHistory
from .policies.clade import BUDGET_PER_BUSY_WORKER
from .store.ledger import EditRow, TrialRow
from .store.pricing import unpriced_work
from .store.runs import Run, known_runs
from .store.state import RunState
from .verdict import schedule

ENOUGH_TRIALS = 10
RUNS_CONSULTED = 10
MAX_SIMULATED = 600  # units of budget; a longer search is taken to go on as it began
# Used only until there is a record to go by.
GUESSED_USAGE = Usage(input=15_000, output=1_500)
GUESSED_SECONDS = 40
GUESSED_TRIES = 8  # the trials that an agentic edit runs: two usual calls of try_agent


class Cost(NamedTuple):
    """What a trial or an edit takes on average."""

    dollars: float
    seconds: float


class Estimator:
    """Adds what a run has used to the mean cost of its trials and edits, times those that are left."""

    def __init__(self, state: RunState, runtime: Runtime, pool: WorkerPool) -> None:
        self.state = state
        self.pool = pool
        self._prices = runtime.task_model.price, runtime.editor_model.price
        mode = state.settings.edit_mode
        is_agentic = mode == "agentic" or (mode == "auto" and has_capable_editor(runtime))
        self._tries = GUESSED_TRIES if is_agentic else 0
        self._earlier_jobs = len(state.trials) + len(state.edits)
        self._earlier_seconds = _paid(self._jobs()).seconds
        self._search_budget, self._edit_share = _simulate_search(state)
        self.verdict_tasks, self.verdict_looks = schedule(state.sealed_tasks, state.settings)
        self.verdict_trials = 2 * self.verdict_looks[:2][-1]  # on average, a verdict takes about two looks

    @property
    def busy_workers(self) -> int:
        """How many workers the search keeps busy on average."""
        settings, workers = self.state.settings, self.pool.executor.size
        if settings.policy == "clade":
            return min(workers, 1 + settings.budget // BUDGET_PER_BUSY_WORKER)
        return workers

    def estimate(self) -> Estimate:
        state = self.state
        trial, sealed, edit, basis = self._typical_costs()
        metadata = state.ledger.metadata()
        left = max(0, self._search_budget - state.done)
        verdict_trials = self.verdict_trials
        if metadata["stage"] != "search":
            left = 0
            verdict_trials = max(0, verdict_trials - sum(row.phase == "verdict" for row in state.trials))
        edits = left * self._edit_share / EDIT_COST
        trials = left * (1 - self._edit_share)
        overhead = self._overhead()
        seconds = metadata.get("seconds", 0)
        seconds += (trials * (trial.seconds + overhead) + edits * edit.seconds) / max(1, self.busy_workers)
        seconds += verdict_trials * (sealed.seconds + overhead) / max(1, self.pool.executor.size)
        if None in self._prices:
            return Estimate(None, seconds, basis, 0)
        verdict = verdict_trials * sealed.dollars
        spent = _paid(self._jobs()).dollars
        return Estimate(
            spent + trials * trial.dollars + edits * edit.dollars + verdict, seconds, basis, verdict
        )

    def _jobs(self) -> list[TrialRow | EditRow]:
        return [*self.state.trials, *self.state.edits]

    def _overhead(self) -> float:
        """Return the seconds per job that its row leaves out, such as those of grading."""
        jobs = self._jobs()
        recorded = _paid(jobs).seconds - self._earlier_seconds
        return max(0, self.pool.worked_seconds - recorded) / max(1, len(jobs) - self._earlier_jobs)

    def _typical_costs(self) -> tuple[Cost, Cost, Cost, str]:
        """Return the bill for a trial's budget, a verdict's trial and an edit, and where they come from."""
        trials, edits = self.state.searched, self.state.edits
        basis = f"going by this run's first {len(trials)} trials"
        if len(trials) < ENOUGH_TRIALS:
            trials, edits, basis = _similar_run(self.state.run)
        trial_guess, edit_guess = (price.of(GUESSED_USAGE) if price else 0 for price in self._prices)
        trial = sealed = whole = Cost(trial_guess, GUESSED_SECONDS)
        if trials:
            whole = Cost(fmean(row.dollars for row in trials), fmean(row.seconds for row in trials))
            units = sum(trial_cost(self.state.settings.policy, row.paid_share) for row in trials)
            trial = _paid(trials, max(1, units))
            # In each pair, one agent pays in full, and the other replays as much as children have.
            children = [row for row in trials if row.agent] or trials
            sealed = Cost(*map(fmean, zip(whole, _paid(children, len(children)), strict=True)))
        if edits:
            return trial, sealed, _paid(edits, len(edits)), basis
        # Until one is recorded, an edit is taken for so many trials at the editor's price, and its tries.
        size = whole.dollars / trial_guess if trial_guess else 1
        dollars = EDIT_COST * size * edit_guess + self._tries * whole.dollars
        return trial, sealed, Cost(dollars, (EDIT_COST + self._tries) * whole.seconds), basis


def _paid(jobs: Sequence[TrialRow | EditRow], units: float = 1) -> Cost:
    """Return what the jobs took, without their replayed calls, for each of so many units."""
    dollars = sum(job.dollars - job.replayed_dollars for job in jobs)
    seconds = sum(job.seconds - job.replayed_seconds for job in jobs)
    return Cost(dollars / units, seconds / units)


def _similar_run(run: Run) -> tuple[list[TrialRow], list[EditRow], str]:
    """Return the trials and edits of the latest run with this model and price, and words that name it."""
    model, editor = _models(run)
    for folder in known_runs()[::-1][:RUNS_CONSULTED]:
        with suppress(UserError), Run.open(folder) as other:
            other_model, other_editor = _models(other)
            if other_model != model:
                continue
            trials = [trial for trial in other.ledger.trials() if trial.guides_search]
            if len(trials) >= ENOUGH_TRIALS:
                edits = other.ledger.edits() if other_editor == editor else []
                return trials, edits, f"going by run {other.id}"
    return [], [], f"guessing {GUESSED_USAGE.total:,} tokens and {GUESSED_SECONDS} s a trial"


def _models(run: Run) -> tuple[object, object]:
    """Return what must be equal for two runs' trials, and for their edits, to cost the same."""
    metadata = run.ledger.metadata()
    settings, unpriced = metadata["settings"], unpriced_work(run.ledger)
    return (
        (metadata["model"], settings["price"], "trials" in unpriced),
        (metadata["editor_model"], settings["editor_price"], "edits" in unpriced),
    )


def _simulate_search(state: RunState) -> tuple[int, float]:
    """Run the policy on coin flips. Returns the budget that it uses, and the share of that in edits."""
    settings = state.settings
    policy = make_policy(settings.policy, 0, n_per_eval=settings.n_per_eval)
    history = SearchHistory(state.history.holdout, state.history.families, settings.budget)
    coin = random.Random(0)
    used = 0
    while used < MAX_SIMULATED and (action := policy.next(history)):
        used += history.cost(action)
        if isinstance(action, Edit):
            history.parents.append(action.parent)
        else:
            history.results.append(Result(action.agent, action.task, coin.randint(0, 1)))
    edit_share = EDIT_COST * (len(history.parents) - 1) / max(1, used)
    return used if used < MAX_SIMULATED else settings.budget, edit_share
