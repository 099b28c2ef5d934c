"""The seed's first trials, which measure its pass rate and cost, and settle the run's objective."""

from collections import Counter
from statistics import fmean

from ..execution.paired_trials import spread_over_families
from ..policies.base import EDIT_COST, Trial
from ..store.records import BaselineResult
from ..store.state import RunState

TRAIN_TASKS = 8
FIRST_ROUND, LATER_ROUND, MOST_TRIALS = 12, 6, 30
BUDGET_SHARE = 1 / 3
KEPT_FOR_A_CHILD = EDIT_COST + 4  # so that a very small budget still makes an edit and tries it
NEARLY_ALL = 0.9  # from this pass rate up, a verdict could hardly show a gain in passes
MAX_ATTEMPTS = 3  # after so many unscored trials of a task, another takes its place


def task_order(state: RunState) -> list[int]:
    """Return the numbers of the open tasks, in this run's random order."""
    numbers = {task.name: number for number, task in enumerate(state.open_tasks)}
    return [numbers[task.name] for task in spread_over_families(state.open_tasks, state.settings.seed)]


class Baseline:
    """Runs the seed once on each of some tasks, in rounds, so that quick trials do not decide alone."""

    def __init__(self, state: RunState, workers: int) -> None:
        self.state = state
        self.round = max(LATER_ROUND, workers)
        self.earlier_trials = len(state.trials)
        order, holdout = task_order(state), state.history.holdout
        train = [task for task in order if not holdout[task]]
        self.order = train[:TRAIN_TASKS] + [task for task in order if holdout[task]] + train[TRAIN_TASKS:]

    def remaining(self) -> list[Trial]:
        """Return this round's trials that have no score yet. With none, the baseline is complete."""
        state, budget = self.state, self.state.history.budget
        by_name = {trial.task: trial.score for trial in reversed(state.searched) if trial.agent == 0}
        scores = {n: by_name[task.name] for n, task in enumerate(state.open_tasks) if task.name in by_name}
        attempts = Counter(trial.task for trial in state.trials[self.earlier_trials :])
        usable = [n for n in self.order if n in scores or attempts[state.open_tasks[n].name] < MAX_ATTEMPTS]
        limit = max(1, min(TRAIN_TASKS, budget - KEPT_FOR_A_CHILD), int(BUDGET_SHARE * budget))
        tasks = (usable or self.order)[: min(limit, MOST_TRIALS)]
        size = FIRST_ROUND
        while not (missing := [Trial(0, task) for task in tasks[:size] if task not in scores]):
            best_case = fmean(scores.get(task, 1) for task in tasks)
            if size >= len(tasks) or state.settings.objective != "auto" or best_case < NEARLY_ALL:
                break
            size += self.round
        return missing

    def result(self) -> BaselineResult:
        """Return the objective, and in words how the seed did and what follows from that."""
        trials, objective = self.state.searched, self.state.settings.objective
        rate = fmean(trial.score for trial in trials)
        tokens = fmean(trial.tokens for trial in trials)
        text = f"The seed scored {rate:.0%} in {len(trials)} baseline trials, on {tokens:,.0f} tokens each."
        if objective == "auto":
            if rate < NEARLY_ALL:
                objective, why = "pass", "That leaves room to pass more"
            elif len(trials) < min(TRAIN_TASKS, len(self.order)):
                objective, why = "pass", "That is too few trials to rule out a gain in passes"
            else:
                objective, why = "cost", "It passes nearly everything"
            aim = "more passes" if objective == "pass" else "the same passes for less"
            text += f" {why}, so the run aims at {aim} (objective: {objective})."
        return {"objective": objective, "trials": len(trials), "explanation": text}
