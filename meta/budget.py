"""A run's budget: its trials and generations, and the verdict's share of its dollars and hours."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from statistics import fmean

from ..agent.host.model_client import CostLimiter
from ..config import Settings
from ..errors import UserError
from .execution.pool import WorkerPool
from .policies import REPLAY_AWARE, budget_for, make_policy
from .policies.base import EDIT_COST
from .policies.generations import Generations
from .store.ledger import EditRow, TrialRow
from .store.state import RunState

FIRST_SHARE = 0.25  # of what is left, kept for the verdict until trials show what it will take
MAX_SHARE = 0.6
MARGIN = 1.4  # sealed tasks may cost more than those seen so far
CONTROL_THRESHOLD = 1.25  # a winner that costs this many times the seed faces the equal-cost control
ENOUGH_TRIALS = 4
RECENT_TRIALS = 50
LEAST_EDIT_PRICE, MOST_EDIT_PRICE = 2, 60  # in trials


def resolve_budget(settings: Settings, tasks: int, is_new: bool) -> tuple[Settings, str]:
    """Return the settings to search with, and how they were derived. `tasks` leaves sealed ones out."""
    if generations := settings.generations:
        budget = budget_for(generations, settings.n_per_eval, tasks)
        source = f"what hill needs for {generations} generations at {settings.n_per_eval} per task"
        return settings.model_copy(update={"budget": budget}), source
    policy = make_policy(settings.policy, 0, n_per_eval=settings.n_per_eval)
    if not is_new or not isinstance(policy, Generations):
        return settings, ""
    if budget_for(1, policy.repeats, tasks) <= settings.budget:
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
    """Divides --max-cost between stages. Nothing else moves the limit, or restarts a pool that reached it."""

    def __init__(self, pool: WorkerPool, limiter: CostLimiter) -> None:
        self.pool = pool
        self.limiter = limiter
        self.max_cost = limiter.cap

    @contextmanager
    def reserving(self, dollars: float = 0) -> Iterator[None]:
        """Keep `dollars` from the work inside the block, and give the work after it all that is left."""
        self.limiter.cap = self.max_cost - dollars
        yield
        self.limiter.cap = self.max_cost
        self.pool.out_of_money = False


class SearchBudget(Budget):
    """Fits a search within the caps, with room for its verdict. It alone sets the history's budget."""

    def __init__(self, state: RunState, pool: WorkerPool, limiter: CostLimiter, verdict_trials: int) -> None:
        super().__init__(pool, limiter)
        self.state = state
        self.verdict_trials = verdict_trials
        self.total = state.settings.budget  # or what the caps leave room for
        # A resumed run is paced by what this process has done.
        self._done_before = self.done
        self._spent_before = limiter.spent
        self._began = time.monotonic()

    @property
    def done(self) -> int:
        """The part of the budget whose work has finished."""
        return self.state.done

    def seconds_left(self, searching: int, judging: int) -> float | None:
        """Estimate the time that so much more budget and so many verdict trials will take, if it can tell."""
        trials = self.state.trials[-RECENT_TRIALS:]
        if not trials or (searching and self.done == self._done_before):
            return None
        verdict = judging * fmean(trial.seconds for trial in trials) / self.pool.executor.size
        return max(0, min(searching * self._pace() + verdict, self.pool.deadline - time.monotonic()))

    def rescale(self) -> str:
        """Lower the budget to what the caps leave room for, so that the policy still plans its own end.

        Returns the flag of the cap that binds, or "".
        """
        room = {
            "": self.state.settings.budget,
            "--max-hours": self._room_in_time(),
            "--max-cost": self._room_in_dollars(),
        }
        binding = min(room, key=lambda cap: room[cap])
        history = self.state.history
        history.edit_cost = EDIT_COST
        self.total = history.budget = max(int(room[binding]), history.spent)
        if (
            binding
            and self.state.settings.policy in REPLAY_AWARE
            and self.state.edits
            and self.state.searched
        ):
            self._use_edit_price(_dollars if binding == "--max-cost" else _seconds)
        return binding

    def _use_edit_price(self, cost: Callable[[TrialRow | EditRow], float]) -> None:
        """Restate the history's budget with an edit at its measured price, in the resource that is short."""
        state, history = self.state, self.state.history
        trial = fmean(map(cost, state.searched[-RECENT_TRIALS:]))
        edit = fmean(map(cost, state.edits))
        price = round(min(max(edit / trial, LEAST_EDIT_PRICE), MOST_EDIT_PRICE)) if trial else MOST_EDIT_PRICE
        # However cheap edits are, --budget still holds, and it counts each as EDIT_COST.
        allowed = state.settings.budget - history.spent - max(0, EDIT_COST - price)
        done = self.done + (price - EDIT_COST) * len(state.edits)
        history.edit_cost = price
        history.budget = history.spent + max(0, min(self.total * done // self.done - history.spent, allowed))

    def _room_in_time(self) -> float:
        """Return the budget that the deadline allows, and tell the policy if time is short."""
        history, pool = self.state.history, self.pool
        available = pool.deadline - self._began
        kept = self._verdict_share(available, lambda t: t.seconds, pool.executor.size, self._last_jobs())
        seconds_left = pool.deadline - time.monotonic() - kept
        if self.done - self._done_before < ENOUGH_TRIALS * pool.executor.size:
            return inf if seconds_left > 0 else 0  # work in flight would distort the pace
        history.time_bound |= (self.total - self.done) * self._pace() > seconds_left
        return self.done + seconds_left / self._pace() if seconds_left > 0 else 0

    def _room_in_dollars(self) -> float:
        """Hold back the verdict's dollars, and return the budget that the rest allows."""
        limiter = self.limiter
        available = self.max_cost - self._spent_before
        kept = self._verdict_share(available, lambda t: t.dollars, 1, limiter.room_for_a_call)
        limiter.cap = self.max_cost - kept
        if self.pool.out_of_money:
            return 0
        done = self.done - self._done_before
        spent = limiter.spent - self._spent_before
        if done < ENOUGH_TRIALS or not spent:
            return inf
        return self.done + (limiter.cap - limiter.spent - limiter.room_for_a_call) / (spent / done)

    def _pace(self) -> float:
        """Return the seconds per unit of budget. Until time is short, a policy may leave workers idle."""
        busy = self.pool.worked_seconds / self.pool.executor.size
        taken = busy if self.state.history.time_bound else time.monotonic() - self._began
        return taken / max(1, self.done - self._done_before)

    def _last_jobs(self) -> float:
        """Return the seconds for the last job of the search and of the verdict, which each run alone."""
        jobs: list[TrialRow | EditRow] = [*self.state.trials[-RECENT_TRIALS:], *self.state.edits[-5:]]
        return 2 * max((job.seconds for job in jobs), default=0)

    def _verdict_share(
        self, available: float, cost: Callable[[TrialRow], float], workers: int, slack: float
    ) -> float:
        """Return how many of the available dollars or seconds the verdict needs, going by the trials."""
        trials = self.state.searched
        if len(trials) < ENOUGH_TRIALS:
            return FIRST_SHARE * max(available, 0)
        seed = fmean([cost(trial) for trial in trials[:RECENT_TRIALS] if trial.agent == 0] or [0])
        rival = max(seed, fmean([cost(trial) for trial in trials[-RECENT_TRIALS:] if trial.agent] or [0]))
        control = rival + seed / 2 if rival > CONTROL_THRESHOLD * seed else 0  # its last retry overshoots
        need = MARGIN * (seed + rival + control) * self.verdict_trials / 2 / workers + slack
        return min(MAX_SHARE * max(available, 0), need)


def _dollars(job: TrialRow | EditRow) -> float:
    """Return the price of a whole trial, or what was paid for an edit."""
    return job.dollars - job.replayed_dollars if isinstance(job, EditRow) else job.dollars


def _seconds(job: TrialRow | EditRow) -> float:
    return job.seconds - job.replayed_seconds if isinstance(job, EditRow) else job.seconds
