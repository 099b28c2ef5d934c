"""Reads a stored run's standings and progress, with bounds that are 95% lower bounds.

Version 0.1.0 stored a higher figure under the same name. Such figures are computed again from the trials.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from ..policies import make_policy
from ..policies.base import EDIT_COST, Result, ScoreEstimate, SearchHistory
from .ledger import Ledger, ProgressRow, TrialRow

# Each fit of the model takes time, so in a large run several progress rows share one.
MOST_FITS, MOST_TRIALS_FITTED = 50, 50_000


def outdated_rows(ledger: Ledger) -> int:
    """Count the progress rows that version 0.1.0 wrote."""
    return ledger.metadata().get("outdated_progress_rows", len(ledger.progress()))


def read_bounds(
    ledger: Ledger, parents: list[int | None], trials: Sequence[TrialRow]
) -> tuple[list[ScoreEstimate], list[ProgressRow]]:
    """Return each agent's standing and the run's progress. `trials` are the search's scored trials."""
    progress, metadata = ledger.progress(), ledger.metadata()
    standings = [ScoreEstimate(*standing) for standing in metadata.get("standings", [])]
    outdated = progress[: metadata.get("outdated_progress_rows")]
    if not outdated:
        return standings, progress

    replay = _Replay(ledger, parents, trials)
    fits = max(1, min(MOST_FITS, MOST_TRIALS_FITTED // (len(trials) or 1)))
    rows_per_fit = len(outdated) // fits + 1
    bounds: dict[int, float] = {}
    for index, row in enumerate(outdated):
        if (len(outdated) - 1 - index) % rows_per_fit == 0:  # the last row always has its own fit
            bounds = replay.bounds_at(row.spent)
        progress[index] = row._replace(bound=bounds.get(row.leader, 0.0))
    if standings and "outdated_progress_rows" not in metadata:
        standings = replay.standings(len(trials), len(parents))
    return standings, progress


class _Replay:
    """Gives the run's policy its history again. Ask for points of the run in their order."""

    def __init__(self, ledger: Ledger, parents: list[int | None], trials: Sequence[TrialRow]) -> None:
        settings = ledger.metadata()["settings"]
        tasks = [task for task in ledger.tasks() if task.split != "sealed"]
        positions = {task.name: position for position, task in enumerate(tasks)}
        families = {task.family: positions[task.name] for task in tasks}
        self.policy = make_policy(settings["policy"], 0)
        self.history = SearchHistory(
            [task.split == "holdout" for task in tasks], [families[task.family] for task in tasks], 0
        )
        self.parents = parents
        self.results = [
            Result(trial.agent, positions[trial.task], reward)
            for trial, reward in zip(trials, _rewards(settings["objective"], trials), strict=True)
        ]
        # The ledger does not order edits among trials, so an edit is charged when its child is first tried.
        edits_made = {edit.child: edit.id for edit in ledger.edits()}
        self.newest = list(accumulate((trial.agent for trial in trials), max, initial=0))
        self.spent = [done + EDIT_COST * edits_made.get(agent, 0) for done, agent in enumerate(self.newest)]

    def bounds_at(self, spent: int) -> dict[int, float]:
        trials = bisect_right(self.spent, spent) - 1
        standings = self.standings(trials, self.newest[trials] + 1)
        return {agent: standing.bound for agent, standing in enumerate(standings)}

    def standings(self, trials: int, agents: int) -> list[ScoreEstimate]:
        self.history.parents += self.parents[len(self.history.parents) : agents]
        self.history.results += self.results[len(self.history.results) : trials]
        return self.policy.standings(self.history)


def _rewards(objective: str, trials: Sequence[TrialRow]) -> list[float]:
    if objective == "pass" or not trials:
        return [trial.score for trial in trials]
    # Imported here because they load the code that runs trials, which is slow.
    from ..stats.objectives import mean, reward
    from .state import REFERENCE_TRIALS, measure_of

    reference = mean(map(measure_of, trials[:REFERENCE_TRIALS]))
    return [reward(objective, measure_of(trial), reference) for trial in trials]
