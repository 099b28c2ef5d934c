"""AIDE² (arXiv 2609.26457): a child replaces the incumbent only if its mean private grade is higher."""

from .base import SearchHistory
from .generations import Generations


class Aide(Generations):
    max_repeats = 3

    def select(self, history: SearchHistory) -> int:
        means = self.counts.read(history).holdout_means.tolist()
        return max(self.scored(history), key=means.__getitem__, default=0)
