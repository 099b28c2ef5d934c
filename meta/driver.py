"""The search loop: whenever a worker is free, it does what the policy asks for next."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean

from ..eval.trial import TrialResult, run_trial
from .budget import SearchBudget
from .editor.planner import EditPlanner
from .editor.propose import run_edit
from .editor.screen import duplicate_of
from .events import RunCallbacks, TrialEvent
from .execution.pool import DeadlineExceeded, WorkerPool, WorkItem
from .policies.base import Action, Edit, Policy, Trial
from .prepare.scheduler import Scheduler
from .progress import ProgressReporter
from .proposal import Proposal
from .store.state import RunState

# The search gives up if the mean score is above the ceiling or below the floor after so many trials.
CEILING, CEILING_TRIALS = 0.95, 30
FLOOR, FLOOR_TRIALS, FLOOR_EDITS = 0.02, 50, 4


@dataclass
class Driver:
    """Turns the policy's actions into work for the pool, and records the results."""

    state: RunState
    policy: Policy
    pool: WorkerPool
    budget: SearchBudget
    planner: EditPlanner
    progress: ProgressReporter
    callbacks: RunCallbacks

    def __post_init__(self) -> None:
        self._repeats: dict[tuple[int, str], set[int]] = defaultdict(set)  # scored or running
        for trial in self.state.searched:
            self._repeats[trial.agent, trial.task].add(trial.repeat)

    def search(self, may_give_up: bool) -> str:
        """Run the search. Returns why it ended before its budget did, or ""."""
        try:
            ending = self._loop(may_give_up)
        except DeadlineExceeded:
            ending = _capped("--max-hours")
        self.progress.report_search(force=True)
        return ending

    def _loop(self, may_give_up: bool) -> str:
        history = self.state.history
        advice = ""
        scheduler = Scheduler(self.state, self.policy, self.pool.executor.size, self.callbacks)
        while True:
            cap = self.budget.rescale()
            if may_give_up and not advice:
                advice = _reason_to_give_up(self.state)
            while self.pool.has_room and not advice and (action := scheduler.next()):
                history.running.append(action)
                self.pool.start(self._work(action))
            if not self.pool.is_busy:
                return advice or _capped(cap)
            for work, result in self.pool.collect():
                history.running.remove(work.tag)
                self._record(work, result)
                if isinstance(work.tag, Trial) and (result is None or result.outcome == "unscored"):
                    [(task, repeat)] = work.streams.items()
                    self._repeats[work.tag.agent, task].remove(repeat)
                self.progress.report_estimate()
            self.progress.report_search()

    def _work(self, action: Action) -> WorkItem:
        state = self.state
        if isinstance(action, Edit):
            request = self.planner.plan(action.parent)
            repeats = {task: attempt.repeat for task, attempt in request.evidence.attempts.items()}
            tried = request.tasks if request.mode == "agentic" else ()  # only it has try_agent
            streams = {task.name: repeats.get(task.name, 0) for task in tried}
            label = f"editing agent {action.parent}"
            return WorkItem(action, label, run_edit, (request,), streams, extends_streams=False)
        task = state.open_tasks[action.task]
        arguments = (state.agents[action.agent].genome, task, state.keys[task.name])
        taken = self._repeats[action.agent, task.name]
        repeat = next(number for number in itertools.count() if number not in taken)
        taken.add(repeat)
        label = f"agent {action.agent} on {task.name}"
        return WorkItem(action, label, run_trial, arguments, {task.name: repeat})

    def _record(self, work: WorkItem, result: TrialResult | Proposal | None) -> None:
        state, action = self.state, work.tag
        if isinstance(action, Trial) and isinstance(result, TrialResult):
            [(task, repeat)] = work.streams.items()
            trial = state.add_trial(action.agent, task, result, repeat=repeat)
            self.callbacks.trial_finished(TrialEvent.of(trial))
        elif isinstance(action, Edit) and isinstance(result, Proposal):
            # Another worker may have made the same child in the meantime.
            rejection = result.rejection or duplicate_of(result.genome, self.planner.fingerprints())
            self.callbacks.edit_finished(state.add_edit(action.parent, replace(result, rejection=rejection)))


def _capped(cap: str) -> str:
    return f"The search ended early, to stay within {cap}." if cap else ""


def _reason_to_give_up(state: RunState) -> str:
    """Return advice if the first trials cannot tell agents apart, so that more would only spend money."""
    results = zip(state.searched, state.history.results, strict=False)
    trials = [trial for trial, result in results if result.copy_of is None]
    if not CEILING_TRIALS <= len(trials) <= 4 * FLOOR_TRIALS:
        return ""
    seed = [trial.score for trial in trials if trial.agent == 0]
    everyone = fmean(trial.score for trial in trials)
    at_ceiling = seed and fmean(seed) >= CEILING and (len(seed) >= CEILING_TRIALS / 2 or everyone >= CEILING)
    if at_ceiling and state.settings.objective == "pass":
        return (
            "Stopped early: the seed already passes nearly everything, so no gain could show. Use harder "
            "tasks or a cheaper model, or aim at the same passes for less with --objective cost."
        )
    if everyone <= FLOOR and len(trials) >= FLOOR_TRIALS and len(state.edits) >= FLOOR_EDITS:
        return (
            "Stopped early: the seed and its children pass next to nothing, so there is no signal to "
            "follow. Use easier tasks or a stronger model, and read a transcript with `cladewright show`."
        )
    return ""
