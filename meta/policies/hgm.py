"""The Huxley-Gödel Machine (arXiv 2510.21614): Thompson sampling on pass counts, pooled by clade."""

import numpy as np
from scipy.special import betaincinv

from .base import Action, Edit, ScoreEstimate, SearchHistory, Trial
from .counts import Counts, Floats, clade_sums, edits_running
from .posterior import fit_holdout

WIDENING = 0.6
INITIAL_EDITS = 5
FINAL_PERCENTILE = 0.01


class Hgm:
    """Draws parents by their clade's passes, and agents to try by their own."""

    def __init__(self, seed: int, n_per_eval: int) -> None:
        self.random = np.random.default_rng(seed)
        self.counts = Counts()

    def next(self, history: SearchHistory) -> Action | None:
        left = history.budget - history.spent
        if left < 1:
            return None
        counts = self.counts.read(history)
        cooling = history.budget / left
        finished = counts.started(history) >= len(history.holdout)
        editing = edits_running(history)
        initial = len(history.parents) == 1 and 0 < editing < INITIAL_EDITS
        due = len(history.results) ** WIDENING >= len(history.parents) + editing
        if left > history.edit_cost and (initial or due or (finished.all() and not history.running)):
            rewards = clade_sums(history.parents, counts.rewards)
            trials = clade_sums(history.parents, counts.trials)
            return Edit(int(self._draw(rewards, trials, cooling).argmax()))
        if finished.all():
            return None
        agent = int(np.where(finished, -1, self._draw(counts.rewards, counts.trials, cooling)).argmax())
        untried = np.flatnonzero(counts.started_by(agent, history) == 0)
        return Trial(agent, int(untried[self.random.integers(len(untried))]))

    def select(self, history: SearchHistory) -> int:
        counts = self.counts.read(history)
        failures = 1 + counts.trials - counts.rewards
        return int(betaincinv(1 + counts.rewards, failures, FINAL_PERCENTILE).argmax())

    def standings(self, history: SearchHistory) -> list[ScoreEstimate]:
        return fit_holdout(self.counts, history).standings()

    def _draw(self, rewards: Floats, trials: Floats, cooling: float) -> Floats:
        return self.random.beta(cooling * (1 + rewards), cooling * (1 + trials - rewards))
