"""Two agents on the same tasks, interleaved and equally often. The verdict and `compare` both use it."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...agent.host.episode import GenomeFiles
from ...eval.grading import ExpectedResults
from ...eval.task import Task
from ...eval.trial import TrialResult, run_trial
from ..stats.kinds import Pair
from ..stats.objectives import Metrics
from ..store.state import measure
from .pool import WorkerPool, WorkItem

A, B, CONTROL = "a", "b", "control"  # the control is A, with retries until it has spent what B did


class TrialKey(NamedTuple):
    side: str
    task: str
    repeat: int


@dataclass
class PairedTrials:
    """The trials that compare agent A (`first`) with agent B (`second`).

    The pairs have a fixed order: every task once, then every task again, and so on.
    """

    first: GenomeFiles
    second: GenomeFiles
    tasks: Sequence[Task]
    keys: Mapping[str, ExpectedResults]
    labels: tuple[str, str]
    results: dict[TrialKey, Metrics] = field(default_factory=dict)  # a resumed run starts with some

    def run(
        self,
        pool: WorkerPool,
        count: int,
        sides: Sequence[str],
        record: Callable[[TrialKey, TrialResult], None],
        on_tick: Callable[[], None] = lambda: None,
    ) -> None:
        """Run the trials that these sides still lack in the first `count` pairs."""
        items = (self._work(key, task) for key, task in self._trials(count, sides) if key not in self.results)
        for work, trial in pool.run_all(items, on_tick):
            record(work.tag, trial)
            if trial.outcome != "unscored":
                used = trial.trajectory
                self.results[work.tag] = measure(trial.score, used.tokens, used.dollars, used.seconds)

    def pairs(self, count: int, side: str = A) -> list[Pair]:
        """Return those of the first `count` pairs of that side and B in which both trials finished."""
        return [
            Pair(task.family, task.kind, self.results[other], self.results[key])
            for key, task in self._trials(count, [B])
            if key in self.results and (other := key._replace(side=side)) in self.results
        ]

    def _trials(self, count: int, sides: Sequence[str]) -> Iterable[tuple[TrialKey, Task]]:
        for number in range(count):
            repeat, position = divmod(number, len(self.tasks))
            task = self.tasks[position]
            # They take turns to go first, so that neither always has a warm cache.
            for side in sides if (position + repeat) % 2 else sides[::-1]:
                yield TrialKey(side, task.name, repeat), task

    def _work(self, key: TrialKey, task: Task) -> WorkItem:
        genome, label = (self.second, self.labels[1]) if key.side == B else (self.first, self.labels[0])
        rival = self.results.get(key._replace(side=B))
        allowance = rival.cost if rival and key.side == CONTROL else 0
        label += " with retries" if key.side == CONTROL else ""
        arguments = (genome, task, self.keys[task.name], allowance)
        return WorkItem(key, f"{label} on {task.name}", run_trial, arguments, {task.name: key.repeat})


def spread_over_families(tasks: Sequence[Task], seed: int, uses: Counter[str] | None = None) -> list[Task]:
    """Shuffle, with one task of every family before any second, so that any prefix is varied.

    In each round, the families with the fewest `uses` come first.
    """
    turns: Counter[str] = Counter()
    ranked = []
    for task in random.Random(seed).sample(sorted(tasks, key=lambda task: task.name), len(tasks)):
        ranked.append(((turns[task.family], uses[task.family] if uses else 0), task))
        turns[task.family] += 1
    return [task for _, task in sorted(ranked, key=lambda pair: pair[0])]
