"""Sharing the dollar and hour caps between the search and the verdict."""

import time
from collections.abc import Callable
from operator import attrgetter
from statistics import fmean

from ..agent.host.model_client import Purse
from .crew import Crew
from .ledger import EditRow, TrialRow
from .state import State

FIRST_SHARE = 0.25  # of what is left, kept for the verdict until trials show what it will take
MOST_SHARE = 0.6
MARGIN = 1.4  # sealed tasks may be dearer than those seen so far
CLEARLY_DEARER = 1.25  # a winner that costs this many times the seed faces the equal-cost control
ENOUGH_TRIALS, RECENT_TRIALS = 4, 50


class Caps:
    def __init__(self, state: State, crew: Crew, purse: Purse, verdict_trials: int) -> None:
        self.state, self.crew, self.purse, self.verdict_trials = state, crew, purse, verdict_trials
        self._done_before, self._spent_before, self._began = self.done, purse.spent, time.monotonic()

    @property
    def done(self) -> int:
        """The part of the budget whose work has finished."""
        return len(self.state.searched) + len(self.state.edits) * self.state.history.edit_cost

    def seconds_to_go(self, searching: int, judging: int) -> float | None:
        """Until so much of the budget is spent, and so many trials of the verdict are done."""
        trials = self.state.trials[-RECENT_TRIALS:]
        if not trials or (searching and self.done == self._done_before):
            return None
        return searching * self._pace() + judging * fmean(t.seconds for t in trials) / self.crew.executor.size

    def fit(self) -> str:
        """Lower the budget to what the caps leave room for, so that the policy still plans its own end.

        Returns the name of the cap that binds, if one does.
        """
        history, settings, purse, crew = self.state.history, self.state.settings, self.purse, self.crew
        dollars, seconds = settings.max_cost - self._spent_before, crew.deadline - self._began
        purse.cap = settings.max_cost - self._reserve(dollars, attrgetter("dollars"), 1, purse.largest_hold)
        kept = self._reserve(seconds, attrgetter("seconds"), crew.executor.size, self._slowest_job())
        seconds_left, fresh = crew.deadline - time.monotonic() - kept, self.done - self._done_before
        room = {"": float(settings.budget)}
        if fresh >= ENOUGH_TRIALS * crew.executor.size:  # or work in flight would distort the pace
            history.hurried |= (history.budget - self.done) * self._pace() > seconds_left
            room["--max-hours"] = self.done + seconds_left / self._pace()
        if fresh >= ENOUGH_TRIALS and (price := (purse.spent - self._spent_before) / fresh):
            room["--max-cost"] = self.done + (purse.cap - purse.spent - purse.largest_hold) / price
        if seconds_left <= 0:
            room["--max-hours"] = 0
        if crew.out_of_money:
            room["--max-cost"] = 0
        binding = min(room, key=lambda cap: room[cap])
        history.budget = max(int(room[binding]), history.spent)
        return binding

    def release(self) -> None:
        self.purse.cap, self.crew.out_of_money = self.state.settings.max_cost, False

    def _pace(self) -> float:
        """Seconds per unit of budget in this sitting. Until it is hurried, a policy may idle workers."""
        busy = self.crew.worked_seconds / self.crew.executor.size
        taken = busy if self.state.history.hurried else time.monotonic() - self._began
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
