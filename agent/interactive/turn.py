"""The result of a turn: one request from the user, and all that the agent does in answer."""

from dataclasses import dataclass, field

from ..types import Report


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
    lacking: list[str] = field(default_factory=list)  # what a failed command wanted, and how to supply it
    steps: int = 0
    tokens: int = 0
    dollars: float | None = 0  # None if the model's price is unknown
