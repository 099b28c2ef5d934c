"""A run in memory, kept in step with its ledger. Everything is written down before it is believed."""

from collections.abc import Mapping, Sequence

from ...config import Settings
from ...eval.grading import ExpectedResults
from ...eval.task import Task
from ...eval.trial import TrialResult, cost_of
from ..policies.base import Result, SearchHistory
from ..proposal import Proposal
from ..stats.objectives import Metrics, mean, reward
from .archive import Archive
from .ledger import AgentRow, EditRow, TrialRow
from .runs import Run

REFERENCE_TRIALS = 6


def measure(score: float, tokens: int, dollars: float, seconds: float) -> Metrics:
    return Metrics(score, cost_of(dollars, tokens), seconds)


class RunState:
    def __init__(
        self, run: Run, settings: Settings, tasks: Sequence[Task], keys: Mapping[str, ExpectedResults]
    ) -> None:
        self.run, self.ledger, self.settings, self.keys = run, run.ledger, settings, keys
        self.split = {row.name: row.split for row in run.ledger.tasks()}
        self.open_tasks = [task for task in tasks if self.split[task.name] != "sealed"]
        self.sealed_tasks = [task for task in tasks if self.split[task.name] == "sealed"]
        self.agents, self.edits, self.trials = run.ledger.agents(), run.ledger.edits(), run.ledger.trials()
        self.archive = Archive(run.folder / "archive")
        self.archive.catch_up(self.agents, self.edits)
        self._position = {task.name: index for index, task in enumerate(self.open_tasks)}
        self._reference: Metrics | None = None
        families = {
            family: index for index, family in enumerate(dict.fromkeys(t.family for t in self.open_tasks))
        }
        self.history = SearchHistory(
            holdout=[self.split[task.name] == "holdout" for task in self.open_tasks],
            families=[families[task.family] for task in self.open_tasks],
            budget=settings.budget,
            parents=[agent.parent for agent in self.agents],
            rejected=[edit.parent for edit in self.edits if edit.child is None],
        )
        self.searched = [trial for trial in self.trials if _counts(trial)]
        self._tell_policy()

    @property
    def reference_shortfall(self) -> int:
        """Cost and time are judged against the seed's, so a few of its trials must come before all else."""
        wanted = 0 if self.settings.objective == "pass" else min(REFERENCE_TRIALS, self.settings.budget)
        return max(0, wanted - len(self.searched))

    def add_trial(
        self,
        agent: int,
        task: str,
        attempt: TrialResult,
        phase: str = "search",
        opening: int = 0,
        repeat: int = 0,
    ) -> TrialRow:
        used, number = attempt.trajectory, len(self.trials) + 1
        trial = TrialRow(
            *(number, agent, task, self.split[task], phase, opening, repeat),
            *(attempt.outcome, attempt.score, attempt.cause, attempt.detail[:500]),
            *(used.steps, used.tokens, used.dollars, used.seconds),
        )
        self.run.save_transcript("trial", number, used.transcript, attempt.diff)
        self.ledger.add(trial)
        self.trials.append(trial)
        if _counts(trial):
            self.searched.append(trial)
            self._tell_policy()
        return trial

    def add_edit(self, parent: int, proposal: Proposal) -> EditRow:
        used, number, notes = proposal.trajectory, len(self.edits) + 1, proposal.notes
        genome = proposal.genome
        born = [] if proposal.rejection else [AgentRow.of(len(self.agents), parent, genome)]
        edit = EditRow(
            *(
                number,
                parent,
                born[0].id if born else None,
                proposal.mode,
                proposal.target,
                proposal.rejection,
            ),
            *(notes.diagnosis, notes.change, notes.expectation, "\n".join(proposal.restored), proposal.diff),
            *(used.tokens, used.dollars, used.seconds),
        )
        self.run.save_transcript("edit", number, used.transcript, proposal.diff)
        self.ledger.add(edit, *born)
        self.edits.append(edit)
        self.agents += born
        (self.history.parents if born else self.history.rejected).append(parent)
        self.archive.catch_up(self.agents, self.edits)
        return edit

    def _tell_policy(self) -> None:
        if self.reference_shortfall or not self.searched:
            return
        self._reference = self._reference or mean(map(measure_of, self.searched[:REFERENCE_TRIALS]))
        for trial in self.searched[len(self.history.results) :]:
            worth = reward(self.settings.objective, measure_of(trial), self._reference)
            self.history.results.append(Result(trial.agent, self._position[trial.task], worth))


def measure_of(trial: TrialRow) -> Metrics:
    return measure(trial.score, trial.tokens, trial.dollars, trial.seconds)


def _counts(trial: TrialRow) -> bool:
    return trial.phase == "search" and trial.outcome != "unscored"
