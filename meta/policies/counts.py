"""Counts of trials by agent and task, which all policies share, and HGM's diagnostic on them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .base import Edit, SearchHistory, Trial
from .coupling import Coupling

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
FEWEST_AGENTS = 3


class Counts:
    """A history as tables. `read` takes in only what is new, so it is cheap to call before each decision."""

    def __init__(self) -> None:
        self.seen = 0
        self.holdout = np.zeros(0, bool)
        self.counts = self.sums = np.zeros((0, 0))  # by agent and task
        self.trials = self.rewards = np.zeros(0)  # by agent
        self.last_tried = np.zeros(0)  # by agent: the number of results in by then, or by its birth
        self.squares = 0.0  # of all rewards
        self.coupling = Coupling([None])

    def read(self, history: SearchHistory) -> "Counts":
        if not len(self.counts):
            self.holdout = np.array(history.holdout, bool)
            self.counts = self.sums = np.zeros((0, len(self.holdout)))
        self.coupling.parents = history.parents
        if born := len(history.parents) - len(self.counts):
            rows = np.zeros((born, len(self.holdout)))
            self.counts, self.sums = np.vstack([self.counts, rows]), np.vstack([self.sums, rows])
            self.trials = np.append(self.trials, np.zeros(born))
            self.rewards = np.append(self.rewards, np.zeros(born))
            self.last_tried = np.append(self.last_tried, np.full(born, len(history.results)))
        for result in history.results[self.seen :]:
            agent, task, reward = result[:3]
            self.coupling.add(result)
            self.seen += 1
            self.counts[agent, task] += 1
            self.sums[agent, task] += reward
            self.trials[agent] += 1
            self.rewards[agent] += reward
            self.last_tried[agent] = self.seen
            self.squares += reward * reward
        return self

    @property
    def means(self) -> Floats:
        return self.rewards / np.maximum(self.trials, 1)

    @property
    def holdout_means(self) -> Floats:
        means: Floats = self.sums @ self.holdout / np.maximum(self.counts @ self.holdout, 1)
        return means

    def started_by(self, agent: int, history: SearchHistory) -> Floats:
        """Return an agent's trials of each task, those in flight included."""
        counts: Floats = self.counts[agent].copy()
        for action in history.running:
            if isinstance(action, Trial) and action.agent == agent:
                counts[action.task] += 1
        return counts

    def started(self, history: SearchHistory) -> Floats:
        """Return each agent's trials, those in flight included."""
        trials = self.trials.copy()
        for action in history.running:
            if isinstance(action, Trial):
                trials[action.agent] += 1
        return trials


def edits_running(history: SearchHistory) -> int:
    return sum(isinstance(action, Edit) for action in history.running)


def clade_sums(parents: list[int | None], values: Floats) -> Floats:
    """Return each agent's value plus those of all its descendants."""
    sums = values.tolist()
    for agent in range(len(parents) - 1, 0, -1):
        sums[parents[agent] or 0] += sums[agent]
    return np.array(sums)


@dataclass(frozen=True)
class Diagnostic:
    """Pearson correlations with the best mean among descendants. None where a side does not vary."""

    agents: int
    own: float | None
    clade: float | None
    own_weighted: float | None  # by the trials behind each estimate
    clade_weighted: float | None


def diagnose(history: SearchHistory) -> Diagnostic | None:
    """Compute HGM's diagnostic. Return None if too few agents have both estimates."""
    counts, parents = Counts().read(history), history.parents
    trials, rewards = clade_sums(parents, counts.trials), clade_sums(parents, counts.rewards)
    means = np.where(counts.trials > 0, counts.means, -1)
    best = np.full(len(parents), -1.0)  # among descendants
    holder = np.zeros(len(parents), int)  # the child whose clade has that best
    for agent in range(len(parents) - 1, 0, -1):
        parent = parents[agent] or 0
        top = max(means[agent], best[agent])
        if top >= best[parent]:
            best[parent], holder[parent] = top, agent
    # The clade estimate leaves out the agent, and the subtree that holds the answer.
    other_trials = trials - counts.trials - trials[holder]
    other_rewards = rewards - counts.rewards - rewards[holder]
    usable = (best >= 0) & (counts.trials > 0) & (other_trials > 0)
    if usable.sum() < FEWEST_AGENTS:
        return None
    own, clade, target = means[usable], other_rewards[usable] / other_trials[usable], best[usable]
    return Diagnostic(
        agents=len(target),
        own=_correlation(own, target),
        clade=_correlation(clade, target),
        own_weighted=_correlation(own, target, counts.trials[usable]),
        clade_weighted=_correlation(clade, target, other_trials[usable]),
    )


def _correlation(first: Floats, second: Floats, weights: Floats | None = None) -> float | None:
    if min(np.ptp(first), np.ptp(second)) < 1e-9:
        return None
    covariance = np.cov(first, second, aweights=weights)
    return float(np.clip(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]), -1, 1))
