"""Generations with rollback: a child replaces the incumbent only if its cautious holdout score is higher."""

from collections import Counter, defaultdict
from statistics import median

from .base import SearchHistory
from .generations import Generations


class Hill(Generations):
    def select(self, history: SearchHistory) -> int:
        totals: dict[int, list[float]] = defaultdict(lambda: [0.0] * self.repeats)  # by agent and repeat
        seen: Counter[tuple[int, int]] = Counter()
        for agent, task, reward, *_ in history.results:
            if history.holdout[task] and (repeat := seen[agent, task]) < self.repeats:
                totals[agent][repeat] += reward
                seen[agent, task] += 1
        return max(self.scored(history), key=lambda agent: cautious(totals[agent]), default=0)


def cautious(scores: list[float]) -> float:
    return median(scores) - (max(scores) - min(scores)) / 2
