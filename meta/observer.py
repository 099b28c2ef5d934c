"""How the search tells a user interface what is going on. Only `cli/` prints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .history import Standing

if TYPE_CHECKING:
    from .plan import Plan


@dataclass(frozen=True)
class Snapshot:
    stage: str
    done: int
    total: int
    dollars: float | None  # None if a price is unknown
    max_cost: float
    seconds_left: float | None  # an estimate, once there is something to go on
    parents: Sequence[int | None]
    standings: Sequence[Standing]
    trials: Sequence[int]  # per agent
    leader: int
    activity: Sequence[tuple[str, str]]  # each busy worker's job, and what it is doing


class Observer:
    """Hears nothing by default. `waiting` and `progress` may come from any thread."""

    def progress(self, label: str, done: int, total: int) -> None: ...

    def planned(self, plan: "Plan") -> None: ...

    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None:
        self.note(text)

    def waiting(self, reason: str, seconds: float) -> None: ...

    def refresh(self, snapshot: Snapshot) -> None: ...
