"""AIDE² (arXiv 2609.26457): a child replaces the incumbent only if its mean private grade is higher."""

from .base import SearchHistory
from .generations import Generations

REPEATS = 3


class Aide(Generations):
    def __init__(self, seed: int, n_per_eval: int) -> None:
        super().__init__(repeats=min(REPEATS, n_per_eval))

    def select(self, history: SearchHistory) -> int:
        means = self.counts.read(history).holdout_means.tolist()
        return max(self.scored(history), key=means.__getitem__, default=0)
