"""The events of a run, and the callbacks through which a user interface follows them."""

import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..config import Settings
from ..utils.formatting import duration, money
from .policies.base import ScoreEstimate
from .store.ledger import EditRow, TrialRow
from .store.records import Stage


class Estimate(NamedTuple):
    """The expected cost and time of a whole run, were there no caps."""

    dollars: float | None  # None where the price is unknown
    seconds: float
    basis: str
    verdict_dollars: float  # the part of `dollars` that a run which keeps its seed does not spend

    def __str__(self) -> str:
        expected = "an unknown cost" if self.dollars is None else f"about {money(self.dollars)}"
        text = f"{expected} and {duration(self.seconds)}, {self.basis}"
        if self.verdict_dollars:
            text += f" ({money(self.verdict_dollars)} less if no child wins)"
        return text


@dataclass(frozen=True)
class Plan:
    """What a run is about to do, shown before it spends anything."""

    run: str
    folder: Path
    model: str
    editor_model: str
    origin: str
    candidates: Sequence[str]  # their names
    settings: Settings
    sandbox: str
    workers: int
    busy_workers: int  # on average, during the search
    tasks: dict[str, int]  # per split
    families: dict[str, int]
    left_out: dict[str, str]
    budget_source: str
    spent: int
    verdict_trials: int  # the usual number, for which the caps keep room
    verdict_range: tuple[int, int]
    smallest_gain: float
    openings: int  # earlier uses of these sealed tasks
    estimate: Estimate


@dataclass(frozen=True)
class Progress:
    """Where a run stands now."""

    stage: Stage
    done: int
    total: int
    dollars: float | None  # None if a price is unknown
    max_cost: float
    seconds_left: float | None  # an estimate, once there is something to go on
    parents: Sequence[int | None]
    standings: Sequence[ScoreEstimate]
    trials: Sequence[int]  # per agent
    leader: int
    candidates: Sequence[int]
    objective: str  # `auto` until the baseline has chosen
    activity: Sequence[tuple[str, str]]  # each busy worker's job, and what it is doing


class TrialEvent(NamedTuple):
    """A trial that has finished. Outside a run it has no split, and under `eval` no agent."""

    task: str
    outcome: str
    cause: str = ""
    agent: str = ""
    split: str = ""

    @classmethod
    def of(cls, trial: TrialRow) -> "TrialEvent":
        return cls(trial.task, trial.outcome, trial.cause, f"agent {trial.agent}", trial.split)


@dataclass
class RunCallbacks:
    """Receives the events of a run, and passes those that have a line of text to `on_line`.

    The live view overrides it. `waiting` and `progress` may be called from any thread.
    """

    on_line: Callable[[str], object] | None = None

    def planned(self, plan: Plan) -> None: ...

    def progress(self, label: str, done: int, total: int) -> None: ...

    def refresh(self, progress: Progress) -> None: ...

    def estimated(self, estimate: Estimate) -> None:
        self.note(f"New estimate for the whole run: {estimate}")

    def trial_finished(self, trial: TrialEvent) -> None:
        agent = f"{trial.agent} on " if trial.agent else ""
        split = f" [{trial.split}]" if trial.split else ""
        cause = f" ({trial.cause})" if trial.cause else ""
        self.note(f"{agent}{trial.task}{split}: {trial.outcome}{cause}")

    def edit_finished(self, edit: EditRow) -> None:
        outcome = f"rejected: {edit.rejection}" if edit.rejection else f"agent {edit.child}: {edit.change}"
        self.note(f"edit of agent {edit.parent} ({edit.mode}) -> {textwrap.shorten(outcome, 100)}")

    def waiting(self, reason: str, seconds: float) -> None:
        self.note(f"Waiting {seconds:.0f} s to retry: {reason}")

    def warn(self, text: str) -> None:
        self.note(text)
        warnings.warn(text, stacklevel=2)

    def note(self, text: str) -> None:
        if self.on_line:
            self.on_line(text)
