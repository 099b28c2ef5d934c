"""The Darwin Gödel Machine (arXiv 2505.22954): good parents with few children, and trials in stages."""

import numpy as np

from .base import Action, Edit, ScoreEstimate, SearchHistory, Trial
from .counts import Counts, Ints, edits_running
from .posterior import fit_holdout

FIRST_STAGE = 10
PASS_MARK = 0.4
CHILDREN_AT_ONCE = 2


class Dgm:
    """Tries each child on a first stage of tasks, and on the rest only if it does well there."""

    def __init__(self, seed: int, n_per_eval: int) -> None:
        self.seed = seed
        self.random = np.random.default_rng(seed)
        self.counts = Counts()

    def next(self, history: SearchHistory) -> Action | None:
        left = history.budget - history.spent
        if left < 1:
            return None
        counts, order = self.counts.read(history), self._order(history)
        required = self._required(order)
        for agent in np.flatnonzero(counts.started(history) < required).tolist():
            return Trial(agent, int(order[counts.started_by(agent, history)[order].argmin()]))
        scored = counts.trials >= required
        busy = np.count_nonzero(~scored) + edits_running(history) >= CHILDREN_AT_ONCE
        if busy or not scored.any() or left < history.edit_cost + min(FIRST_STAGE, len(order)):
            return None
        children = np.bincount([parent or 0 for parent in history.parents[1:]], minlength=len(scored))
        weights = scored / (1 + np.exp(-10 * (counts.means - 0.5))) / (1 + children)
        return Edit(int(self.random.choice(len(weights), p=weights / weights.sum())))

    def select(self, history: SearchHistory) -> int:
        counts = self.counts.read(history)
        return int(np.where(counts.trials >= self._required(self._order(history)), counts.means, -1).argmax())

    def standings(self, history: SearchHistory) -> list[ScoreEstimate]:
        return fit_holdout(self.counts, history).standings()

    def _order(self, history: SearchHistory) -> Ints:
        """Return the one order in which every agent meets the tasks, also after a resume."""
        return np.random.default_rng(self.seed).permutation(len(history.holdout))

    def _required(self, order: Ints) -> Ints:
        """Return how many tasks each agent is to be tried on. The seed is the baseline, so it gets all."""
        first = order[:FIRST_STAGE]
        counts, sums = self.counts.counts[:, first], self.counts.sums[:, first]
        promoted = counts.all(axis=1) & (sums.sum(axis=1) >= PASS_MARK * counts.sum(axis=1))
        promoted[0] = True
        return np.where(promoted, len(order), len(first))
