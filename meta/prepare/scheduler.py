"""Putting the trials that every search needs ahead of the work that its policy asks for."""

from collections import Counter
from collections.abc import Sequence

from ..events import RunCallbacks
from ..policies.base import Action, Edit, Policy, Trial
from ..policies.clade import TRAIN_TRIALS
from ..store.state import RunState
from .baseline import Baseline, task_order
from .candidates import entry_trials
from .parent_trials import trials_before_edit

FINAL_TRIALS, FINAL_SHARE = 16, 0.2  # the lesser is left for trying children, and not spent on parents


class Scheduler:
    """Chooses work: the baseline, then candidates' first trials, then the policy's trials and edits.

    What is due follows from the stored trials, so a resumed run carries on where it stopped.
    """

    def __init__(self, state: RunState, policy: Policy, workers: int, callbacks: RunCallbacks) -> None:
        self.state = state
        self.policy = policy
        self.callbacks = callbacks
        self.order = task_order(state)
        self.baseline = None if state.edits else Baseline(state, workers)
        self.entering = bool(state.history.candidates)
        self.waiting: list[Edit] = []  # for their parents' trials

    def next(self) -> Action | None:
        """Return work for a free worker. None means wait or, with nothing running, end the search."""
        history = self.state.history
        if self.baseline:
            if self._left() < 1:
                return None
            if remaining := self.baseline.remaining():
                return self._not_running(remaining)
            if history.running:
                return None
            self._end_baseline(self.baseline)
        if self.entering and self._left() >= 1:
            if trial := self._not_running(entry_trials(self.state, self.order)):
                return trial
            self.entering = False
        while self.waiting and self._left() < 0:
            self.waiting.pop()  # a cap has lowered the budget
        return self._for_waiting_edits() or self._from_policy()

    def _end_baseline(self, baseline: Baseline) -> None:
        self.baseline = None
        if not self.state.baseline:
            result = baseline.result()
            self.state.set_baseline(result)
            self.callbacks.note(result["explanation"])

    def _from_policy(self) -> Action | None:
        history = self.state.history
        history.extra_trials = self._extra_trials()
        while True:
            # The policy sees a waiting edit as under way, so that it neither repeats it nor spends its share.
            history.running += self.waiting
            action = self.policy.next(history)
            del history.running[len(history.running) - len(self.waiting) :]
            if not isinstance(action, Edit):
                return action
            self.waiting.append(action)
            if action := self._for_waiting_edits():
                return action

    def _extra_trials(self) -> float:
        """Return the cost of the baseline and of train trials, beyond each agent's first few.

        They say little about which agent leads, so they must not make the next edit due.
        """
        history, baseline = self.state.history, self.state.baseline
        seen: Counter[int] = Counter()
        extra = 0.0
        for number, result in enumerate(history.results):
            if not history.holdout[result.task] or (baseline and number < baseline["trials"]):
                seen[result.agent] += 1
                extra += result.cost if seen[result.agent] > TRAIN_TRIALS else 0
        return extra

    def _for_waiting_edits(self) -> Action | None:
        """Return an edit that is ready, or a trial that one waits for."""
        history = self.state.history
        kept = min(FINAL_TRIALS, FINAL_SHARE * history.budget)
        for edit in self.waiting:
            trials = trials_before_edit(self.state, edit.parent, self.order)
            if self._left() - kept >= 1 and (trial := self._not_running(trials)):
                return trial
            if not any(trial in history.running for trial in trials):
                self.waiting.remove(edit)
                return edit
        return None

    def _left(self) -> float:
        """Return the budget that is neither spent nor promised to a waiting edit."""
        history = self.state.history
        return history.budget - history.spent - self.state.held_back - sum(map(history.cost, self.waiting))

    def _not_running(self, trials: Sequence[Trial]) -> Trial | None:
        return next((trial for trial in trials if trial not in self.state.history.running), None)
