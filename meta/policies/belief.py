"""Keeps a posterior in step with a history, at a cost that stays small however long the run gets."""

import numpy as np

from ..history import History, Standing, Trial
from .bounds import model_bounds, plain_bounds
from .posterior import Posterior, Prior
from .tally import Floats, Tally

# The model's cost is cubic in its agents. Past this many, it keeps the half that were tried last.
MOST_AGENTS = 200
# One step of refinement is taken each time the results have grown by this share.
STALE = 1 / 24
MOST_STEPS, SETTLED = 8, 0.03
LEAST_DISPERSION = 0.02

# Expects edits to do harm. It is the prior behind the lower bounds, and behind the winner under `clade`.
WARY = Prior(effect=-0.15, effect_sd=0.18, luck_sd=0.45, broken=0.15)


class Belief:
    """The posterior's rows are the agents in `agents`. It reads only the tasks in `tasks`."""

    def __init__(self, prior: Prior, tally: Tally, history: History, *, holdout_only: bool) -> None:
        self.prior, self.tally = prior, tally.read(history)
        holdout = self.tally.holdout
        self.tasks = np.flatnonzero(holdout) if holdout_only and holdout.any() else np.arange(len(holdout))
        self.families = np.array(history.families or range(len(holdout)))[self.tasks]
        self._start(history)

    def update(self, history: History) -> Posterior:
        """Call once for each decision."""
        self.tally.read(history)
        born = range(self.agents[-1] + 1, len(history.parents))
        self.age += 1 + len(history.running)  # trials in flight must soon count, or all go to one question
        if len(self.agents) + len(born) > MOST_AGENTS:
            self._start(history)
        elif born or self.age > STALE * min(len(history.results), 10 * MOST_AGENTS):
            self.agents += born
            self._refine(history, steps=1)
        return self.posterior

    def standings(self, *, model_scores: bool = False) -> list[Standing]:
        """Each agent's score and 95% lower bound, from a belief that `fit_holdout` made.

        The score is the agent's mean holdout reward or, with `model_scores`, the model's estimate of it.
        An agent that the model has dropped is judged on its own trials.
        """
        posterior, rows = self.posterior, self.agents
        flattening = 1 / np.sqrt(1 + np.pi / 8 * posterior.difficulty_variance)
        predicted = 0.5 + 0.5 * np.tanh((posterior.skill[:, None] - posterior.difficulty) * flattening / 2)
        # Shifting all skills and difficulties together changes no prediction, so that variance is left out.
        with_level = posterior.covariance.mean(axis=1)
        skill_variance = posterior.covariance.diagonal() - 2 * with_level + with_level.mean()
        slope = (predicted * (1 - predicted) * flattening).mean(axis=1)

        holdout = self.tally.holdout[self.tasks]  # a suite without holdout tasks is fitted on train tasks
        counts, sums = self.tally.counts[:, self.tasks] * holdout, self.tally.sums[:, self.tasks] * holdout
        scores, bounds = self.tally.holdout_means, plain_bounds(counts, sums, self.families)
        variance = slope**2 * skill_variance
        bounds[rows] = model_bounds(counts[rows], sums[rows], self.families, predicted, variance)
        if model_scores:
            scores[rows] = predicted.mean(axis=1)
        return list(map(Standing, scores.tolist(), np.minimum(scores, bounds).tolist()))

    def _start(self, history: History) -> None:
        self.agents = list(range(len(history.parents)))
        if len(self.agents) > MOST_AGENTS:
            recent = np.argsort(self.tally.last_tried, kind="stable")[-MOST_AGENTS // 2 :]
            proven = np.argsort(self.tally.rewards)[-MOST_AGENTS // 10 :]
            self.agents = sorted({0, self.agents[-1], *recent.tolist(), *proven.tolist()})
        self.posterior = Posterior(self.prior, len(self.tasks))
        self._refine(history, MOST_STEPS)

    def _refine(self, history: History, steps: int) -> None:
        self.age = 0
        if len(self.agents) > len(self.posterior.skill):
            self.posterior.grow(*self._tree(history))
        counts, sums = self._table(self.tally.counts), self._table(self.tally.sums)
        started = counts
        if trials := [action for action in history.running if isinstance(action, Trial)]:
            started = self.tally.counts.copy()
            for trial in trials:
                started[trial.agent, trial.task] += 1
            started = self._table(started)
        dispersion = self._dispersion()
        for step in range(steps):
            if self.posterior.refine(counts, sums, started, dispersion) < SETTLED and step > 1:
                break

    def _table(self, table: Floats) -> Floats:
        rows = table if len(self.agents) == len(table) else table[self.agents]
        return rows if len(self.tasks) == table.shape[1] else rows[:, self.tasks]

    def _tree(self, history: History) -> tuple[list[int], list[int]]:
        """For each row, that of its nearest ancestor in the model, and how many nearer ones are not in it."""
        rows = {agent: row for row, agent in enumerate(self.agents)}
        nearest, skipped = [0], [0]
        for parent in (parent or 0 for parent in history.parents[1:]):
            nearest.append(rows.get(parent, nearest[parent]))
            skipped.append(0 if parent in rows else skipped[parent] + 1)
        return [nearest[agent] for agent in self.agents], [skipped[agent] for agent in self.agents]

    def _dispersion(self) -> float:
        """The rewards' variance within tasks, as a share of what passes and fails would have."""
        total = self.tally.rewards.sum()
        if self.tally.squares == total:
            return 1.0
        counts, sums = self.tally.counts.sum(axis=0), self.tally.sums.sum(axis=0)
        explained = (sums**2 / np.maximum(counts, 1)).sum()
        tasks = np.count_nonzero(counts)  # each task's mean uses up one trial
        # The quarters are one imaginary coin toss, which keeps the first few trials from seeming exact.
        share = (self.tally.squares - explained + 0.25) / (total - explained + 0.25)
        return float(min(max(share * counts.sum() / max(counts.sum() - tasks, 1), LEAST_DISPERSION), 1))


def fit_holdout(tally: Tally, history: History) -> Belief:
    """Fit the model afresh to the finished holdout trials."""
    finished = History(history.holdout, history.families, 0, 0, history.parents, history.results)
    return Belief(WARY, tally, finished, holdout_only=True)
