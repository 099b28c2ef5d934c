"""The frame of `sica`, `hill` and `aide`: one child at a time, each scored on every task."""

from abc import ABC, abstractmethod

import numpy as np

from .base import Action, Edit, History, Standing, Trial
from .counts import Tally
from .posterior import fit_holdout


class Generations(ABC):
    def __init__(self, repeats: int) -> None:
        self.repeats = repeats
        self.tally = Tally()

    @abstractmethod
    def select(self, history: History) -> int: ...

    def parent(self, history: History) -> int:
        return self.select(history)

    def next(self, history: History) -> Action | None:
        left = history.budget - history.spent
        if left < 1:
            return None
        newest = len(history.parents) - 1
        started = self.tally.read(history).started_by(newest, history)
        if started.min() < self.repeats:
            return Trial(newest, int(started.argmin()))
        # A rejected edit uses up its generation, so a budget for three generations makes three edits.
        scoring = self.repeats * len(started)
        if history.running or left - scoring * len(history.rejected) < history.edit_cost + scoring:
            return None
        return Edit(self.parent(history))

    def standings(self, history: History) -> list[Standing]:
        return fit_holdout(self.tally, history).standings()

    def scored(self, history: History) -> list[int]:
        """The agents that have had all their trials."""
        return np.flatnonzero(self.tally.read(history).counts.min(axis=1) >= self.repeats).tolist()
