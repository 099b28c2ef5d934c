"""How the search tells a user interface what is going on. Only `cli/` prints."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .policies.base import ScoreEstimate


class Estimate(NamedTuple):
    dollars: float | None  # None where the price is unknown
    seconds: float
    basis: str


@dataclass(frozen=True)
class Plan:
    run: str
    folder: Path
    model: str
    editor_model: str
    origin: str
    policy: str
    objective: str
    sandbox: str
    workers: int
    busy_workers: int  # on average, during the search
    tasks: dict[str, int]  # per split
    families: dict[str, int]
    left_out: dict[str, str]
    budget: int
    budget_source: str
    spent: int
    verdict_trials: int
    smallest_gain: float
    openings: int
    estimate: Estimate
    max_cost: float
    max_hours: float


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int
    dollars: float | None  # None if a price is unknown
    max_cost: float
    seconds_left: float | None  # an estimate, once there is something to go on
    parents: Sequence[int | None]
    standings: Sequence[ScoreEstimate]
    trials: Sequence[int]  # per agent
    leader: int
    activity: Sequence[tuple[str, str]]  # each busy worker's job, and what it is doing


class RunCallbacks:
    """Hears nothing by default. `waiting` and `progress` may come from any thread."""

    def progress(self, label: str, done: int, total: int) -> None: ...

    def planned(self, plan: Plan) -> None: ...

    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None:
        self.note(text)

    def waiting(self, reason: str, seconds: float) -> None: ...

    def refresh(self, progress: Progress) -> None: ...
