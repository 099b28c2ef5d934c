"""What replay shows about relatives: who copies whom, and how far their outcomes are correlated.

All agents share one stream of model replies for each task and repeat. A child whose edit acts after the first
reply is *late*. On a stream it may copy its parent's whole trial, which costs nothing and shows that the two
do not differ there. The share of such copies is taken as the correlation between their outcomes, and between
more distant relatives the correlations multiply.
"""

from collections import defaultdict
from typing import NamedTuple

from .base import Result

PRIOR_CORRELATION, PRIOR_STREAMS = 0.5, 3  # of a late child with its parent
PRIOR_STREAMS_IF_INERT = 0.5
PRIOR_TAIL = 0.6  # the cost of a trial that is replayed in part


class Link(NamedTuple):
    """A result, and the earlier one on its stream with which it is most correlated."""

    agent: int
    relative: int
    task: int
    reward: float
    relative_reward: float


class Coupling:
    """Compares each result with the earlier ones on its stream."""

    def __init__(self, parents: list[int | None]) -> None:
        self.parents = parents
        self.streams: dict[tuple[int, int], dict[int, Result]] = defaultdict(dict)  # by task and repeat
        self.shared: dict[int, int] = defaultdict(int)  # by child: the streams that it and its parent ran
        self.copied: dict[int, int] = defaultdict(int)  # and those on which they did just the same
        self.late: dict[int, list[int]] = defaultdict(list)  # by agent: its late children
        self.links: list[Link] = []
        self._differing: set[int] = set()
        self._tails, self._tail_costs = 1, PRIOR_TAIL
        self._relatives: dict[int, dict[int, float]] = {}  # a cache

    def add(self, result: Result) -> None:
        agent, stream = result.agent, self.streams[result.task, result.repeat]
        if agent in stream:  # a run from before replay has no streams
            return
        for other in stream.values():
            if other.agent == self.parents[agent]:
                self._compare(result, other)
            elif agent == self.parents[other.agent]:
                self._compare(other, result)
        relatives = self.relatives(agent)
        if earlier := [other for other in relatives if other in stream]:
            nearest = stream[max(earlier, key=relatives.__getitem__)]
            self.links.append(Link(agent, nearest.agent, result.task, result.reward, nearest.reward))
        if 0 < result.cost < 1:
            self._tails, self._tail_costs = self._tails + 1, self._tail_costs + result.cost
        stream[agent] = result

    @property
    def tail(self) -> float:
        """The mean cost of a trial that was replayed in part."""
        return self._tail_costs / self._tails

    def unproven(self) -> set[int]:
        """Return the children that have not been seen to differ from their parents."""
        return set(range(1, len(self.parents))) - self._differing

    def differs(self, agent: int) -> bool:
        """Return whether the agent has been seen to do anything that its parent did not."""
        return agent == 0 or agent in self._differing

    def only_copies(self, agent: int) -> bool:
        """Return whether the agent has been compared with its parent, and has always done the same."""
        return 0 < self.copied[agent] == self.shared[agent]

    def relatives(self, agent: int) -> dict[int, float]:
        """Return the agent's correlation with each agent that late edits connect it to."""
        if agent not in self._relatives:
            found, queue = {agent: 1.0}, [agent]
            for each in queue:
                parent = self.parents[each] or 0
                for other in [parent] * (each in self.late[parent]) + self.late[each]:
                    if other not in found:
                        found[other] = found[each] * self._correlation(max(each, other))
                        queue.append(other)
            del found[agent]
            self._relatives[agent] = found
        return self._relatives[agent]

    def _correlation(self, child: int) -> float:
        weight = PRIOR_STREAMS_IF_INERT if self.only_copies(child) else PRIOR_STREAMS
        return (self.copied[child] + weight * PRIOR_CORRELATION) / (self.shared[child] + weight)

    def _compare(self, child: Result, parent: Result) -> None:
        same = _original(child) == _original(parent)
        self.shared[child.agent] += 1
        self.copied[child.agent] += same
        if not same:
            self._differing.add(child.agent)
        late = self.late[parent.agent]
        if child.agent not in late and (same or child.cost < 1):
            late.append(child.agent)
        if child.agent in late:
            self._relatives.clear()


def _original(result: Result) -> int:
    return result.agent if result.copy_of is None else result.copy_of
