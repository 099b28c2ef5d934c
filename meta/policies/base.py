"""What every search policy answers."""

from typing import Protocol

from ..history import Action, History, Standing


class Policy(Protocol):
    """A policy does no I/O. It may cache, but a new one given the same history must carry on from it."""

    def next(self, history: History) -> Action | None:
        """What a free worker should do. None means wait or, with nothing running, that the search is over."""

    def select(self, history: History) -> int:
        """The winner, were the search to end now."""

    def standings(self, history: History) -> list[Standing]:
        """Each agent's score and one-sided 95% lower bound, for display."""
