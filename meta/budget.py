"""A run's budget: its trials and generations, and the verdict's share of its dollars and hours."""

import time
from collections.abc import Callable
from operator import attrgetter
from statistics import fmean
from typing import Any

from ..agent.host.model_client import CostLimiter
from ..config import Settings, load_settings
from ..errors import UserError
from .execution.pool import WorkerPool
from .policies import REPEATING, budget_for, make_policy
from .policies.base import EDIT_COST
from .policies.generations import Generations
from .store.ledger import EditRow, TrialRow
from .store.state import RunState

QUICK_GENERATIONS = 5
FIRST_SHARE = 0.25  # of what is left, kept for the verdict until trials show what it will take
MOST_SHARE = 0.6
MARGIN = 1.4  # sealed tasks may be dearer than those seen so far
CLEARLY_DEARER = 1.25  # a winner that costs this many times the seed faces the equal-cost control
ENOUGH_TRIALS, RECENT_TRIALS = 4, 50


def expand_quick(flags: dict[str, Any], resuming: bool) -> dict[str, Any]:
    """Turn --quick into settings: one trial of each task, for a few generations unless a budget is given."""
    if flags.get("n_per_eval") not in (None, 1, "1"):
        raise UserError("--quick means --n-per-eval 1. Give only one of them.")
    if resuming or flags.get("budget") is not None or load_settings(**flags).generations:
        return flags | {"n_per_eval": 1}
    return flags | {"n_per_eval": 1, "generations": QUICK_GENERATIONS}


def refuse_unused_repeats(flags: dict[str, Any], settings: Settings) -> None:
    """Refuse --n-per-eval where it would do nothing. In a config file it may be meant for other runs."""
    if flags.get("n_per_eval") is None or settings.generations or settings.policy in REPEATING:
        return
    raise UserError(
        f"--n-per-eval and --quick do not apply here, since {settings.policy} decides how often to try each "
        "task. Leave the option out, add --policy hill, or set the budget with --generations."
    )


def resolve_budget(settings: Settings, tasks: int, is_new: bool) -> tuple[Settings, str]:
    """The settings to search with, and a few words on what was worked out. `tasks` leaves sealed ones out."""
    if generations := settings.generations:
        budget = budget_for(generations, settings.n_per_eval, tasks)
        source = f"what hill needs for {generations} generations at {settings.n_per_eval} per task"
        return settings.model_copy(update={"budget": budget}), source
    policy = make_policy(settings.policy, 0, n_per_eval=settings.n_per_eval)
    if (
        not (is_new and isinstance(policy, Generations))
        or budget_for(1, policy.repeats, tasks) <= settings.budget
    ):
        return settings, ""
    # The whole budget would go on the seed.
    repeats = (settings.budget - EDIT_COST) // (2 * tasks)
    if repeats < 1 or "n_per_eval" in settings.model_fields_set:
        least = budget_for(1, policy.repeats if repeats else 1, tasks)
        raise UserError(
            f"{settings.policy} tries every agent on all {tasks} tasks, so one generation needs a budget of "
            f"{least}, not {settings.budget}. Raise --budget, or give --generations in its place."
        )
    return settings.model_copy(update={"n_per_eval": repeats}), f"which allows {repeats} per task"


class Budget:
    def __init__(self, state: RunState, pool: WorkerPool, limiter: CostLimiter, verdict_trials: int) -> None:
        self.state, self.pool, self.limiter, self.verdict_trials = state, pool, limiter, verdict_trials
        self._done_before, self._spent_before, self._began = self.done, limiter.spent, time.monotonic()

    @property
    def done(self) -> int:
        """The part of the budget whose work has finished."""
        return len(self.state.searched) + len(self.state.edits) * self.state.history.edit_cost

    def seconds_to_go(self, searching: int, judging: int) -> float | None:
        """Until so much of the budget is spent, and so many trials of the verdict are done."""
        trials = self.state.trials[-RECENT_TRIALS:]
        if not trials or (searching and self.done == self._done_before):
            return None
        return searching * self._pace() + judging * fmean(t.seconds for t in trials) / self.pool.executor.size

    def rescale(self) -> str:
        """Lower the budget to what the caps leave room for, so that the policy still plans its own end.

        Returns the name of the cap that binds, if one does.
        """
        history, settings, limiter, pool = self.state.history, self.state.settings, self.limiter, self.pool
        dollars, seconds = settings.max_cost - self._spent_before, pool.deadline - self._began
        limiter.cap = settings.max_cost - self._reserve(
            dollars, attrgetter("dollars"), 1, limiter.largest_reservation
        )
        kept = self._reserve(seconds, attrgetter("seconds"), pool.executor.size, self._slowest_job())
        seconds_left, fresh = pool.deadline - time.monotonic() - kept, self.done - self._done_before
        room = {"": float(settings.budget)}
        if fresh >= ENOUGH_TRIALS * pool.executor.size:  # or work in flight would distort the pace
            history.time_bound |= (history.budget - self.done) * self._pace() > seconds_left
            room["--max-hours"] = self.done + seconds_left / self._pace()
        if fresh >= ENOUGH_TRIALS and (price := (limiter.spent - self._spent_before) / fresh):
            room["--max-cost"] = (
                self.done + (limiter.cap - limiter.spent - limiter.largest_reservation) / price
            )
        if seconds_left <= 0:
            room["--max-hours"] = 0
        if pool.out_of_money:
            room["--max-cost"] = 0
        binding = min(room, key=lambda cap: room[cap])
        history.budget = max(int(room[binding]), history.spent)
        return binding

    def release(self) -> None:
        self.limiter.cap, self.pool.out_of_money = self.state.settings.max_cost, False

    def _pace(self) -> float:
        """Seconds per unit of budget in this sitting. Until it is hurried, a policy may idle workers."""
        busy = self.pool.worked_seconds / self.pool.executor.size
        taken = busy if self.state.history.time_bound else time.monotonic() - self._began
        return taken / max(1, self.done - self._done_before)

    def _slowest_job(self) -> float:
        """The last work to start, in the search and in the verdict, runs on by itself."""
        jobs: list[TrialRow | EditRow] = [*self.state.trials[-RECENT_TRIALS:], *self.state.edits[-5:]]
        return 2 * max((job.seconds for job in jobs), default=0)

    def _reserve(
        self, available: float, cost: Callable[[TrialRow], float], workers: int, slack: float
    ) -> float:
        """Judged by trials alone, since edits may be far cheaper."""
        trials = self.state.searched
        if len(trials) < ENOUGH_TRIALS:
            return FIRST_SHARE * max(available, 0)
        seed = fmean([cost(trial) for trial in trials[:RECENT_TRIALS] if trial.agent == 0] or [0])
        rival = max(seed, fmean([cost(trial) for trial in trials[-RECENT_TRIALS:] if trial.agent] or [0]))
        control = rival + seed / 2 if rival > CLEARLY_DEARER * seed else 0  # its last retry overshoots
        need = MARGIN * (seed + rival + control) * self.verdict_trials / 2 / workers + slack
        return min(MOST_SHARE * max(available, 0), need)
