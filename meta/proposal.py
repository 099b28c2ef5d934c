"""What an editor is given, and what it hands back. Nothing from holdout or sealed tasks has a place here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..agent.host.conversation import Trajectory
from ..agent.host.episode import GenomeFiles
from ..eval.grading import ExpectedResults
from ..eval.task import Task

STABLE_PROMPT = (
    "You improve a coding agent by changing its prompt and its tools. Work from the evidence: find one cause "
    "that several failures share, and make one small change that removes it. The agent is judged on other "
    "tasks, so never copy task names, task text or answers into it."
)
MAX_NOTE = 600


@dataclass(frozen=True)
class Evidence:
    overview: str  # results, and failures by cause
    causes: Sequence[str]  # most common first
    earlier_edits: Sequence[str]  # newest first
    failures: Mapping[str, str]  # transcripts by file name, the most telling first
    passes: Mapping[str, str]  # of the same tasks, where any agent has passed them


@dataclass(frozen=True)
class Notes:
    diagnosis: str = ""
    change: str = ""
    expectation: str = ""


@dataclass(frozen=True)
class Graft:
    donor: int
    genome: GenomeFiles  # the parent with the donor's change merged in
    notes: Notes


@dataclass(frozen=True)
class EditRequest:
    parent: GenomeFiles
    mode: str
    editor: GenomeFiles  # whose tools do the work
    own_prompt: bool  # whether its context.py is used too, in place of the stable prompt
    evidence: Evidence
    tasks: Sequence[Task]  # the train tasks in the evidence
    keys: Mapping[str, ExpectedResults]
    fingerprints: Mapping[str, int]  # of the agents so far
    target: str = ""  # the part that a focused edit rewrites
    graft: Graft | None = None


@dataclass
class Proposal:
    mode: str
    target: str
    genome: GenomeFiles
    notes: Notes = Notes()
    restored: list[str] = field(default_factory=list)
    rejection: str = ""
    diff: str = ""
    trajectory: Trajectory = field(default_factory=Trajectory)


def one_line(text: str) -> str:
    return " ".join(text.split())[:MAX_NOTE]
