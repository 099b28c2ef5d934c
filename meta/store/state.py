"""A run in memory, kept in step with its ledger. Each result is stored before the policy sees it."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

from ...agent.host.conversation import Trajectory
from ...config import Settings
from ...eval.grading import ExpectedResults
from ...eval.task import Task
from ...eval.trial import TrialResult, cost_of
from ..policies import trial_cost
from ..policies.base import EDIT_COST, Result, SearchHistory
from ..proposal import Proposal
from ..stats.objectives import Metrics, mean, reward
from .archive import Archive
from .ledger import AgentRow, EditRow, TrialRow
from .records import BaselineResult
from .runs import Run

REFERENCE_TRIALS = 6  # in a run that has no baseline, since an earlier version began it


def measure(score: float, tokens: int, dollars: float, seconds: float) -> Metrics:
    return Metrics(score, cost_of(dollars, tokens), seconds)


class RunState:
    """The tasks, agents, edits and trials of a run, and the history that its policy sees."""

    def __init__(
        self, run: Run, settings: Settings, tasks: Sequence[Task], keys: Mapping[str, ExpectedResults]
    ) -> None:
        self.run = run
        self.ledger = run.ledger
        self.baseline = run.ledger.metadata().get("baseline")
        self.settings = settings.adjusted(objective=self.baseline["objective"]) if self.baseline else settings
        self.keys = keys
        self.split = {row.name: row.split for row in run.ledger.tasks()}
        self.open_tasks = [task for task in tasks if self.split[task.name] != "sealed"]
        self.sealed_tasks = [task for task in tasks if self.split[task.name] == "sealed"]
        self.agents = run.ledger.agents()
        self.edits = run.ledger.edits()
        self.trials = run.ledger.trials()
        self.archive = Archive(run.folder / "archive")
        self.archive.catch_up(self.agents, self.edits)
        self._position = {task.name: index for index, task in enumerate(self.open_tasks)}
        self._reference: Metrics | None = None
        self._originals: dict[tuple[object, ...], int] = {}  # the first agent to run each distinct trial
        families: dict[str, int] = {}
        children = {edit.child for edit in self.edits}
        self.history = SearchHistory(
            holdout=[self.split[task.name] == "holdout" for task in self.open_tasks],
            families=[families.setdefault(task.family, len(families)) for task in self.open_tasks],
            budget=settings.budget,
            parents=[agent.parent for agent in self.agents],
            rejected=[edit.parent for edit in self.edits if edit.child is None],
            candidates=[agent.id for agent in self.agents[1:] if agent.id not in children],
        )
        self.searched = [trial for trial in self.trials if trial.guides_search]
        self._update_history()

    def set_baseline(self, baseline: BaselineResult) -> None:
        """Store the baseline's result, which fixes the objective for the rest of the run."""
        self.ledger.set(baseline=baseline)
        self.baseline = baseline
        self.settings = self.settings.adjusted(objective=baseline["objective"])
        self._update_history()

    @property
    def held_back(self) -> int:
        """The trials that are not yet in the history, since their rewards depend on the baseline."""
        return len(self.searched) - len(self.history.results)

    @property
    def done(self) -> int:
        """The part of the budget whose work has finished."""
        return ceil(self.history.paid) + self.held_back + EDIT_COST * len(self.edits)

    def add_trial(
        self, agent: int, task: str, result: TrialResult, phase: str = "search", use: int = 0, repeat: int = 0
    ) -> TrialRow:
        """Store a trial. In a verdict, `use` is the number of its `SealedUse`."""
        used = result.trajectory
        place = (len(self.trials) + 1, agent, task, self.split[task], phase, use, repeat)
        grade = (result.outcome, result.score, result.cause, result.detail[:500])
        trial = TrialRow(*place, *grade, used.steps, used.tokens, used.dollars, used.seconds)
        trial = trial._replace(**_replayed(used, TrialRow._fields))
        self.run.save_transcript("trial", trial.id, used.transcript, result.diff)
        self.ledger.add(trial)
        self.trials.append(trial)
        if trial.guides_search:
            self.searched.append(trial)
            self._update_history()
        return trial

    def add_edit(self, parent: int, proposal: Proposal) -> EditRow:
        """Store an edit, and its child unless it was rejected."""
        used, notes = proposal.trajectory, proposal.notes
        child = None if proposal.rejection else len(self.agents)
        what = (len(self.edits) + 1, parent, child, proposal.mode, proposal.target, proposal.rejection)
        why = (notes.diagnosis, notes.change, notes.expectation)
        restored = "\n".join(proposal.restored)
        edit = EditRow(*what, *why, restored, proposal.diff, used.tokens, used.dollars, used.seconds)
        edit = edit._replace(**_replayed(used, EditRow._fields))
        self.run.save_transcript("edit", edit.id, used.transcript, proposal.diff)
        if child is None:
            self.ledger.add(edit)
            self.history.rejected.append(parent)
        else:
            agent = AgentRow.of(child, parent, proposal.genome)
            self.ledger.add(edit, agent)
            self.agents.append(agent)
            self.history.parents.append(parent)
        self.edits.append(edit)
        self.archive.catch_up(self.agents, self.edits)
        return edit

    def _update_history(self) -> None:
        # Other rewards depend on the baseline: it chooses the objective, and measures the seed's cost.
        if not self.searched or not (self.baseline or self.edits or self.settings.objective == "pass"):
            return
        first = self.baseline["trials"] if self.baseline else REFERENCE_TRIALS
        self._reference = self._reference or mean(map(measure_of, self.searched[:first]))
        for trial in self.searched[len(self.history.results) :]:
            value = reward(self.settings.objective, measure_of(trial), self._reference)
            cost = trial_cost(self.settings.policy, trial.paid_share)
            task = self._position[trial.task]
            self.history.results.append(
                Result(trial.agent, task, value, trial.repeat, cost, self._copy_of(trial))
            )

    def _copy_of(self, trial: TrialRow) -> int | None:
        """Return the agent whose trial this one repeats, with no step less and the same ending."""
        course = (trial.task, trial.repeat, trial.steps, trial.tokens, trial.outcome, trial.score)
        original = self._originals.setdefault(course, trial.agent)
        replayed = trial.replayed_tokens == trial.tokens and trial.replayed_steps >= trial.steps
        return original if replayed and original != trial.agent else None


def _replayed(used: Trajectory, fields: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(used, name) for name in fields if name.startswith("replayed_")}


def measure_of(trial: TrialRow) -> Metrics:
    return measure(trial.score, trial.tokens, trial.dollars, trial.seconds)
