"""The search loop: whenever a worker is free, it does what the policy asks for next."""

import random
import textwrap
import time
from collections import Counter
from statistics import fmean

from ..eval.trial import TrialResult, run_trial
from .budget import Budget
from .editor.planner import EditPlanner
from .editor.propose import run_edit
from .editor.screen import duplicate_of
from .events import Progress, RunCallbacks
from .execution.pool import WorkerPool, WorkItem
from .policies.base import Action, Edit, Policy, ScoreEstimate, Trial
from .proposal import Proposal
from .store.ledger import ProgressRow, TrialRow
from .store.pricing import unpriced_work
from .store.state import RunState
from .store.stored_bounds import outdated_rows

REFRESH_SECONDS = 1.0
CEILING, CEILING_TRIALS = 0.95, 30
FLOOR, FLOOR_TRIALS, FLOOR_EDITS = 0.02, 50, 4


class Driver:
    def __init__(
        self,
        state: RunState,
        policy: Policy,
        pool: WorkerPool,
        caps: Budget,
        editors: EditPlanner,
        callbacks: RunCallbacks,
    ) -> None:
        self.state, self.policy, self.pool, self.caps = state, policy, pool, caps
        self.editors, self.callbacks = editors, callbacks
        self.verdict_progress: tuple[int, int] | None = None
        self._next_refresh = 0.0
        self._outdated_rows = outdated_rows(state.ledger)
        self._standings: list[ScoreEstimate] = []
        self._leader = 0
        self._priced = not unpriced_work(state.ledger)
        pool.on_tick = self.refresh

    def search(self, may_give_up: bool) -> str:
        """Returns why it ended before its budget did, if it did."""
        history, advice = self.state.history, ""
        self.caps.rescale()
        self._measure_seed()
        while True:
            cap = self.caps.rescale()
            advice = advice or (self._hopeless() if may_give_up else "")
            while self.pool.has_room and not advice and (action := self.policy.next(history)):
                history.running.append(action)
                self.pool.start(self._work(action))
            if not self.pool.is_busy:
                return advice or (cap and f"The search ended early, to stay within {cap}.")
            for work, result in self.pool.collect():
                history.running.remove(work.tag)
                self._record(work.tag, result)

    def refresh(self, force: bool = False) -> None:
        if (now := time.monotonic()) < self._next_refresh and not force:
            return
        state, history = self.state, self.state.history
        done = self.caps.done
        if not self.verdict_progress or not self._standings:
            self._standings, self._leader = self.policy.standings(history), self.policy.select(history)
            bound = self._standings[self._leader].bound
            state.ledger.add(ProgressRow(done, self.caps.limiter.spent, self._leader, bound))
        state.ledger.set(
            standings=[*self._standings], leader=self._leader, outdated_progress_rows=self._outdated_rows
        )
        self.callbacks.refresh(self._snapshot(done))
        self._next_refresh = now + max(REFRESH_SECONDS, 50 * (time.monotonic() - now))

    def _snapshot(self, searched: int) -> Progress:
        state = self.state
        done, total = self.verdict_progress or (searched, state.history.budget)
        to_go = (0, total - done) if self.verdict_progress else (total - done, self.caps.verdict_trials)
        seconds = self.caps.seconds_to_go(*to_go)
        trials = Counter(result.agent for result in state.history.results)
        return Progress(
            stage="verdict" if self.verdict_progress else "search",
            done=done,
            total=total,
            dollars=self.caps.limiter.spent if self._priced else None,
            max_cost=state.settings.max_cost,
            seconds_left=seconds and max(0, min(seconds, self.pool.deadline - time.monotonic())),
            parents=list(state.history.parents),
            standings=self._standings,
            trials=[trials[agent.id] for agent in state.agents],
            leader=self._leader,
            activity=self.pool.activity,
        )

    def _measure_seed(self) -> None:
        state = self.state
        request = random.Random(state.settings.seed).sample(
            range(len(state.open_tasks)), len(state.open_tasks)
        )
        picks = [
            request[(len(state.searched) + turn) % len(request)] for turn in range(state.reference_shortfall)
        ]
        for work, attempt in self.pool.run_all(self._work(Trial(0, task)) for task in picks):
            self._record(work.tag, attempt)

    def _work(self, action: Action) -> WorkItem:
        state = self.state
        if isinstance(action, Edit):
            return WorkItem(
                action, f"editing agent {action.parent}", run_edit, (self.editors.plan(action.parent),)
            )
        task = state.open_tasks[action.task]
        arguments = (state.agents[action.agent].genome, task, state.keys[task.name])
        return WorkItem(action, f"agent {action.agent} on {task.name}", run_trial, arguments)

    def _record(self, action: Action, result: TrialResult | Proposal | None) -> None:
        state = self.state
        if isinstance(action, Trial) and isinstance(result, TrialResult):
            self.callbacks.note(
                describe(state.add_trial(action.agent, state.open_tasks[action.task].name, result))
            )
        elif isinstance(action, Edit) and isinstance(result, Proposal):
            # Another worker may have made the same child in the meantime.
            result.rejection = result.rejection or duplicate_of(result.genome, self.editors.fingerprints())
            edit = state.add_edit(action.parent, result)
            outcome = (
                f"rejected: {edit.rejection}" if edit.rejection else f"agent {edit.child}: {edit.change}"
            )
            self.callbacks.note(
                f"edit of agent {edit.parent} ({edit.mode}) -> {textwrap.shorten(outcome, 100)}"
            )

    def _hopeless(self) -> str:
        """With nothing to tell agents apart, more trials would only spend money."""
        state, recent = self.state, self.state.searched[: 4 * FLOOR_TRIALS]
        if len(recent) < CEILING_TRIALS or len(recent) < len(state.searched):
            return ""
        own = [trial.score for trial in recent if trial.agent == 0]
        everyone = fmean(trial.score for trial in recent)
        at_ceiling = own and fmean(own) >= CEILING and (len(own) >= CEILING_TRIALS / 2 or everyone >= CEILING)
        if at_ceiling and state.settings.objective == "pass":
            return (
                "Stopped early: the seed already passes nearly everything, so no gain could show. Use harder "
                "tasks or a cheaper model, or aim at the same passes for less with --objective cost."
            )
        if everyone <= FLOOR and len(recent) >= FLOOR_TRIALS and len(state.edits) >= FLOOR_EDITS:
            return (
                "Stopped early: the seed and its children pass next to nothing, so there is no signal to "
                "follow. Use easier tasks or a stronger model, and read a transcript with `cladewright show`."
            )
        return ""


def describe(trial: TrialRow) -> str:
    cause = f" ({trial.cause})" if trial.cause else ""
    return f"agent {trial.agent} on {trial.task} [{trial.split}]: {trial.outcome}{cause}"
