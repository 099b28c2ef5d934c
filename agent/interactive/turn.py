"""The user's side of a turn, and what a turn came to."""

from dataclasses import dataclass, field
from typing import Literal

from ..host.callbacks import AgentCallbacks
from ..types import Report

Question = Literal["command", "private file", "irreversible change"]
Consent = Literal["yes", "always", "no"]


class SessionCallbacks(AgentCallbacks):
    """Hears a turn and answers its questions. This one has no user to ask."""

    def __init__(self, yes: bool = False) -> None:
        self.yes = yes

    def progress(self, label: str, done: int, total: int) -> None:
        """Hear that the model is being fetched or loaded. This comes from another thread."""

    def notice(self, text: str) -> None:
        """Hear something that the user should know at once."""

    def standing_answer(self, question: Question, subject: str) -> Consent | None:
        """Return the answer, if it needs no asking. `--yes` shares no private file."""
        return "yes" if self.yes and question != "private file" else "no"

    def ask(self, question: Question, subject: str) -> Consent:
        """Put the question to the user."""
        return "no"


@dataclass
class TurnResult:
    # `finished`, `interrupted`, `out of money`, `failed`, an incomplete one, or an episode's ending
    ending: str = "finished"
    detail: str = ""
    reply: str = ""
    changed: dict[str, str] = field(default_factory=dict)  # by path: new, changed or deleted
    diff: str = ""
    check: Report | None = None  # as the host saw it, afterwards
    refused: list[str] = field(default_factory=list)  # commands, and changes to files
    withheld: list[str] = field(default_factory=list)  # private files that the agent tried to read
    restored: list[str] = field(default_factory=list)  # guarded files that were put back
    changed_by_others: list[str] = field(default_factory=list)  # while the turn ran
    steps: int = 0
    tokens: int = 0
    dollars: float | None = 0  # None if the model's price is unknown
