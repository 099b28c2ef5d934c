"""The Self-Improving Coding Agent (arXiv 2504.15228): build on the newest agent that may be the best."""

from math import sqrt

from .base import SearchHistory
from .generations import Generations


class Sica(Generations):
    max_repeats = 1

    def select(self, history: SearchHistory) -> int:
        scored, means = self.scored(history), self.counts.means.tolist()
        return max(scored, key=means.__getitem__, default=0)

    def parent(self, history: SearchHistory) -> int:
        best, means = self.select(history), self.counts.means
        rewards = self.counts.sums[best] / self.counts.counts[best].clip(1)
        lower_limit = means[best] - 1.96 * rewards.std() / sqrt(max(len(rewards) - 1, 1))
        return max((agent for agent in self.scored(history) if means[agent] >= lower_limit), default=best)
