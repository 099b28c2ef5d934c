"""What a search policy knows of a run, what it may ask for, and the interface that it has."""

from dataclasses import dataclass, field
from math import ceil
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
    repeat: int = 0  # with the task, it names the stream of model replies that all agents share
    cost: float = 1.0  # what the budget is charged, from 0 to 1
    copy_of: int | None = None  # the agent whose trial on this stream it replayed from start to end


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
    candidates: list[int] = field(default_factory=list)  # children of the seed that cost no edit
    running: list[Action] = field(default_factory=list)
    time_bound: bool = False  # time will run out before the budget does, so no worker should idle
    extra_trials: float = 0  # the part of `paid` that went on the baseline and on editors' further evidence
    _paid: list[float] = field(default_factory=lambda: [0.0], repr=False, compare=False)  # running totals

    def cost(self, action: Action) -> int:
        return self.edit_cost if isinstance(action, Edit) else 1

    @property
    def paid(self) -> float:
        """The budget used by finished trials."""
        for result in self.results[len(self._paid) - 1 :]:
            self._paid.append(self._paid[-1] + result.cost)
        return self._paid[-1]

    @property
    def spent(self) -> int:
        """The budget used so far, rounded up. Work in flight counts in full."""
        edits = len(self.parents) - 1 - len(self.candidates) + len(self.rejected)
        return ceil(self.paid) + edits * self.edit_cost + sum(map(self.cost, self.running))


class Policy(Protocol):
    """Decides what to try next. It does no I/O, and a new one must carry on from the same history."""

    def next(self, history: SearchHistory) -> Action | None:
        """Return work for a free worker. None means wait or, with nothing running, end the search."""

    def select(self, history: SearchHistory) -> int:
        """Return the winner, were the search to end now."""

    def standings(self, history: SearchHistory) -> list[ScoreEstimate]:
        """Return each agent's score and one-sided 95% lower bound, for display."""
