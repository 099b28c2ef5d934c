"""Two agents on the same tasks, interleaved and equally often. The verdict and `compare` both use it."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...agent.host.episode import GenomeFiles
from ...eval.grading import ExpectedResults
from ...eval.task import Task
from ...eval.trial import TrialResult, run_trial
from ..stats.objectives import Comparison, Metrics, decide, mean
from ..store.state import measure
from .pool import WorkerPool, WorkItem

A, B, CONTROL = "a", "b", "control"  # the control is A, with retries until it has spent what B did


class TrialKey(NamedTuple):
    side: str
    task: str
    repeat: int


@dataclass
class PairedTrials:
    first: GenomeFiles
    second: GenomeFiles
    tasks: Sequence[Task]
    keys: Mapping[str, ExpectedResults]
    repeats: int
    labels: tuple[str, str]
    results: dict[TrialKey, Metrics] = field(
        default_factory=dict
    )  # may start with those of an earlier attempt

    def run(
        self,
        pool: WorkerPool,
        sides: Sequence[str],
        record: Callable[[TrialKey, TrialResult], None],
        on_tick: Callable[[], None] = lambda: None,
    ) -> None:
        works = (
            self._work(trial_key, task)
            for trial_key, task in self._trials(sides)
            if trial_key not in self.results
        )
        for work, attempt in pool.run_all(works, on_tick):
            record(work.tag, attempt)
            if attempt.outcome != "unscored":
                used = attempt.trajectory
                self.results[work.tag] = measure(attempt.score, used.tokens, used.dollars, used.seconds)

    def comparison(self, objective: str, side: str = A) -> Comparison | None:
        """How B did against that side. A trial whose partner did not finish is left out."""
        families = defaultdict(list)
        for trial_key, task in self._trials([B]):
            if trial_key in self.results and (other := trial_key._replace(side=side)) in self.results:
                families[task.family].append((self.results[other], self.results[trial_key]))
        if not (pairs := [pair for rows in families.values() for pair in rows]):
            return None
        first, second = (mean(measures) for measures in zip(*pairs, strict=True))
        return Comparison(decide(objective, families), len(pairs), first, second)

    def _trials(self, sides: Sequence[str]) -> Iterable[tuple[TrialKey, Task]]:
        for repeat in range(self.repeats):
            for position, task in enumerate(self.tasks):
                # They take turns to go first, so that neither always has a warm cache.
                for side in sides if (position + repeat) % 2 else sides[::-1]:
                    yield TrialKey(side, task.name, repeat), task

    def _work(self, trial_key: TrialKey, task: Task) -> WorkItem:
        genome, label = (self.second, self.labels[1]) if trial_key.side == B else (self.first, self.labels[0])
        rival = self.results.get(trial_key._replace(side=B))
        allowance = rival.cost if rival and trial_key.side == CONTROL else 0
        label += " with retries" if trial_key.side == CONTROL else ""
        return WorkItem(
            trial_key, f"{label} on {task.name}", run_trial, (genome, task, self.keys[task.name], allowance)
        )


def spread_over_families(tasks: Sequence[Task], seed: int) -> list[Task]:
    """Shuffled, with one of every family before any second, so that any prefix holds the most evidence."""
    turns: Counter[str] = Counter()
    ranked = []
    for task in random.Random(seed).sample(sorted(tasks, key=lambda task: task.name), len(tasks)):
        ranked.append((turns[task.family], task))
        turns[task.family] += 1
    return [task for _, task in sorted(ranked, key=lambda pair: pair[0])]
