"""Reporting a run's progress: to its ledger, for `show` and the report, and to the callbacks."""

import time
from collections import Counter

from .budget import SearchBudget
from .events import Progress, RunCallbacks
from .policies.base import Policy, ScoreEstimate
from .store.ledger import ProgressRow
from .store.pricing import unpriced_work
from .store.records import Stage
from .store.state import RunState
from .store.stored_bounds import outdated_rows

REFRESH_SECONDS = 1.0
MAX_LOAD = 0.02  # the share of the time that reporting may take


class ProgressReporter:
    """Call it as often as you like: it reports about once a second."""

    def __init__(
        self, state: RunState, policy: Policy, budget: SearchBudget, callbacks: RunCallbacks
    ) -> None:
        self.state = state
        self.policy = policy
        self.budget = budget
        self.callbacks = callbacks
        self._due = 0.0
        self._outdated_rows = outdated_rows(state.ledger)
        self._priced = not unpriced_work(state.ledger)
        self._standings: list[ScoreEstimate] = []
        self._leader = 0

    def report_search(self, force: bool = False) -> None:
        if force:
            self._due = 0
        self._report("search", self.budget.done, self.state.history.budget, self.budget.verdict_trials)

    def report_verdict(self, done: int, total: int) -> None:
        self._report("verdict", done, total, total - done)

    def _report(self, stage: Stage, done: int, total: int, verdict_trials_left: int) -> None:
        began = time.monotonic()
        if began < self._due:
            return
        if stage == "search" or not self._standings:
            self._store_standings()
        state, budget = self.state, self.budget
        trials = Counter(result.agent for result in state.history.results)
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
