"""Reporting a run's progress: to its ledger, for `show` and the report, and to the callbacks."""

import time
from collections import Counter
from math import isclose

from .budget import SearchBudget
from .estimate import ENOUGH_TRIALS, Estimator
from .events import Estimate, Progress, RunCallbacks
from .policies.base import Edit, Policy, ScoreEstimate
from .store.ledger import ProgressRow
from .store.pricing import unpriced_work
from .store.records import Stage
from .store.stored_bounds import outdated_rows

REFRESH_SECONDS = 1.0
MAX_LOAD = 0.02  # the share of the time that reporting may take
NOTABLE_CHANGE = 0.2  # in an estimate, as a share


class ProgressReporter:
    """Call it as often as you like: it reports about once a second."""

    def __init__(
        self, policy: Policy, budget: SearchBudget, estimator: Estimator, callbacks: RunCallbacks
    ) -> None:
        self.state = budget.state
        self.policy = policy
        self.budget = budget
        self.estimator = estimator
        self.callbacks = callbacks
        self._due = 0.0
        self._outdated_rows = outdated_rows(self.state.ledger)
        self._priced = not unpriced_work(self.state.ledger)
        self._standings: list[ScoreEstimate] = []
        self._leader = 0
        self._estimate: Estimate | None = None  # the last one that was shown
        self._estimated_from = (0, False)  # how many trials, and whether any edit

    def report_search(self, force: bool = False) -> None:
        if force:
            self._due = 0
        self._report("search", self.budget.done, self.budget.total, self.budget.verdict_trials)

    def report_verdict(self, done: int, total: int) -> None:
        self._report("verdict", done, total, total - done)

    def report_estimate(self) -> None:
        """Show a new estimate once the first trials are in, and again if more work changes it notably."""
        state = self.state
        trials, edited = len(state.searched), bool(state.edits)
        last_trials, was_edited = self._estimated_from
        if trials < ENOUGH_TRIALS or (trials < 2 * last_trials and edited == was_edited):
            return
        if not edited and any(isinstance(action, Edit) for action in state.history.running):
            return  # the first edit's cost is about to be known
        self._estimated_from = (trials, edited)
        old, new = self._estimate, self.estimator.estimate()
        if not old or not isclose(
            old.dollars or old.seconds, new.dollars or new.seconds, rel_tol=NOTABLE_CHANGE
        ):
            self._estimate = new
            self.callbacks.estimated(new)

    def _report(self, stage: Stage, done: int, total: int, verdict_trials_left: int) -> None:
        began = time.monotonic()
        if began < self._due:
            return
        if stage == "search" or not self._standings:
            self._store_standings()
        state, budget = self.state, self.budget
        trials = Counter(trial.agent for trial in state.searched)
        progress = Progress(
            stage=stage,
            done=done,
            total=total,
            dollars=budget.limiter.spent if self._priced else None,
            max_cost=budget.max_cost,
            seconds_left=budget.seconds_left(total - done if stage == "search" else 0, verdict_trials_left),
            parents=list(state.history.parents),
            standings=self._standings,
            trials=[trials[agent.id] for agent in state.agents],
            leader=self._leader,
            candidates=state.history.candidates,
            objective=state.settings.objective,
            activity=budget.pool.activity,
        )
        self.callbacks.refresh(progress)
        self._due = began + max(REFRESH_SECONDS, (time.monotonic() - began) / MAX_LOAD)

    def _store_standings(self) -> None:
        ledger = self.state.ledger
        self._standings = self.policy.standings(self.state.history)
        self._leader = self.policy.select(self.state.history)
        bound = self._standings[self._leader].bound
        ledger.add(ProgressRow(self.budget.done, self.budget.limiter.spent, self._leader, bound))
        ledger.set(
            standings=[*self._standings], leader=self._leader, outdated_progress_rows=self._outdated_rows
        )
