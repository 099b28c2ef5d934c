"""What a search policy knows of a run, what it may ask for, and the interface that it has."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

EDIT_COST = 5


@dataclass(frozen=True)
class Edit:
    """Make a child of this agent."""

    parent: int


@dataclass(frozen=True)
class Trial:
    """Run this agent once on this task."""

    agent: int
    task: int


Action = Edit | Trial


class Result(NamedTuple):
    agent: int
    task: int
    reward: float  # from 0 to 1


class ScoreEstimate(NamedTuple):
    """An agent's estimated holdout reward, and a one-sided 95% lower bound on its reward on fresh tasks."""

    score: float
    bound: float


@dataclass
class SearchHistory:
    """The search so far. Tasks and agents are numbered from 0, and all lists but `running` only grow."""

    holdout: list[bool]  # per task; the others are train, and sealed tasks are not here at all
    families: list[int]  # per task; if empty, each task is a family of its own
    budget: int
    edit_cost: int = EDIT_COST
    parents: list[int | None] = field(default_factory=lambda: [None])  # per agent
    results: list[Result] = field(default_factory=list)  # in the order that they came back
    rejected: list[int] = field(default_factory=list)  # the parent of each edit that gave no child
    running: list[Action] = field(default_factory=list)
    time_bound: bool = False  # time will run out before the budget does, so no worker should idle

    def cost(self, action: Action) -> int:
        return self.edit_cost if isinstance(action, Edit) else 1

    @property
    def spent(self) -> int:
        """The budget used so far, work in flight included."""
        edits = len(self.parents) - 1 + len(self.rejected)
        return len(self.results) + edits * self.edit_cost + sum(map(self.cost, self.running))


class Policy(Protocol):
    """Decides what to try next. It does no I/O, and a new one must carry on from the same history."""

    def next(self, history: SearchHistory) -> Action | None:
        """Return work for a free worker. None means wait or, with nothing running, end the search."""

    def select(self, history: SearchHistory) -> int:
        """Return the winner, were the search to end now."""

    def standings(self, history: SearchHistory) -> list[ScoreEstimate]:
        """Return each agent's score and one-sided 95% lower bound, for display."""
