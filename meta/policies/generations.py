"""The base class of `sica`, `hill` and `aide`."""

from abc import ABC, abstractmethod

import numpy as np

from .base import Action, Edit, ScoreEstimate, SearchHistory, Trial
from .counts import Counts
from .posterior import fit_holdout


class Generations(ABC):
    """Makes one child at a time, and tries it `repeats` times on every task."""

    max_repeats: int | None = None

    def __init__(self, seed: int, n_per_eval: int) -> None:
        self.repeats = min(n_per_eval, self.max_repeats or n_per_eval)
        self.counts = Counts()

    @abstractmethod
    def select(self, history: SearchHistory) -> int: ...

    def parent(self, history: SearchHistory) -> int:
        return self.select(history)

    def next(self, history: SearchHistory) -> Action | None:
        left = history.budget - history.spent
        if left < 1:
            return None
        # A candidate may enter while the seed, or the child before it, still lacks trials.
        unfinished = np.flatnonzero(self.counts.read(history).counts.min(axis=1) < self.repeats)
        for agent in unfinished.tolist():
            started = self.counts.started_by(agent, history)
            if started.min() < self.repeats:
                return Trial(agent, int(started.argmin()))
        # A rejected edit uses up its generation, so a budget for three generations makes three edits.
        scoring = self.repeats * len(history.holdout)
        if history.running or left - scoring * len(history.rejected) < history.edit_cost + scoring:
            return None
        return Edit(self.parent(history))

    def standings(self, history: SearchHistory) -> list[ScoreEstimate]:
        return fit_holdout(self.counts, history).standings()

    def scored(self, history: SearchHistory) -> list[int]:
        """Return the agents that have had all their trials."""
        return np.flatnonzero(self.counts.read(history).counts.min(axis=1) >= self.repeats).tolist()
