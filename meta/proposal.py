"""What an editor is given, and what it hands back. Nothing from holdout or sealed tasks has a place here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..agent.host.conversation import Trajectory
from ..agent.host.episode import GenomeFiles
from ..eval.grading import ExpectedResults
from ..eval.task import Task

STABLE_PROMPT = (
    "You improve a coding agent by changing its prompt and its tools. Work from the evidence: find one cause "
    "that several failures share, and make one coherent change that removes it. The agent is judged on other "
    "tasks, so never copy task names, task text or answers into it."
)
MAX_NOTE = 600


@dataclass(frozen=True)
class Attempt:
    """A trial in brief."""

    outcome: str
    cause: str
    steps: int
    tokens: int
    seconds: float
    diff: str
    repeat: int  # the number of its stream of replies

    def __str__(self) -> str:
        cause = f" ({self.cause})" if self.cause else ""
        return f"{self.outcome}{cause}, {self.steps} calls, {self.tokens:,} tokens, {self.seconds:.0f} s"


@dataclass(frozen=True)
class Evidence:
    """The parent's results on train tasks, as text for the editor."""

    overview: str  # results, and failures by cause
    causes: Sequence[str]  # most common first
    earlier_edits: Sequence[str]  # newest first
    failures: Mapping[str, str]  # its own transcripts by file name, the most telling first
    passes: Mapping[str, str]  # any agent's on the same tasks; or, to show waste, its own costliest trials
    # Only for an agentic edit.
    transcripts: Mapping[str, str] = field(default_factory=dict)  # of every agent, by file name
    attempts: Mapping[str, Attempt] = field(default_factory=dict)  # its own by task, the worst first


@dataclass(frozen=True)
class Notes:
    """The editor's own account of an edit."""

    diagnosis: str = ""
    change: str = ""
    expectation: str = ""


@dataclass(frozen=True)
class Proposal:
    """A candidate child. `run_edit` adds the diff and the trajectory."""

    mode: str
    target: str
    genome: GenomeFiles
    notes: Notes
    restored: Sequence[str] = ()  # other files that the editor changed, to no effect
    rejection: str = ""  # empty if it is accepted
    diff: str = ""
    trajectory: Trajectory = field(default_factory=Trajectory)


@dataclass(frozen=True)
class EditRequest:
    """All that a worker needs to edit one parent."""

    parent: GenomeFiles
    mode: str
    editor: GenomeFiles  # whose tools do the work
    own_prompt: bool  # whether its context.py is used too, in place of the stable prompt
    evidence: Evidence
    tasks: Sequence[Task]  # the train tasks in the evidence
    keys: Mapping[str, ExpectedResults]
    fingerprints: Mapping[str, int]  # of the agents so far
    target: str = ""  # the component that a focused edit rewrites, or a graft's donor
    objective: str = "pass"  # the one in force, never `auto`
    menu: Sequence[str] = ()  # the supplied techniques to choose from
    graft: Proposal | None = None  # the parent with another lineage's change merged in

    def proposal(self, genome: GenomeFiles, notes: Notes) -> Proposal:
        return Proposal(self.mode, self.target, genome, notes)


class Editor(Protocol):
    """A way to edit. An instance serves one request."""

    def propose(self, request: EditRequest) -> Proposal:
        """Make a first attempt."""

    def repair(self, reason: str) -> Proposal:
        """Try again, given why the last proposal was rejected."""


def with_hint(text: str, hint: str) -> str:
    """Append the user's advice, if there is any, to a text for the editor."""
    return f"{text}\n\nThe user's advice for this edit:\n{hint}" if hint else text


def one_line(text: str) -> str:
    return " ".join(text.split())[:MAX_NOTE]
