"""The typed records of a run. Their keys are stored in ledgers and printed by --json, so they are fixed."""

from typing import Any, Literal, NotRequired, TypedDict

from ..stats.objectives import ComparisonData

Stage = Literal["search", "verdict", "finished"]  # in this order; resuming with a higher cap may go back


class Verdict(ComparisonData, total=False):
    """How the winner did against the seed. Without a sealed trial, it has no figures."""

    winner: int
    openings: int  # how many verdicts have used these sealed tasks
    control: ComparisonData  # the winner against the seed at equal cost


class SealedUse(TypedDict):
    """One test of a winner on the sealed tasks."""

    number: int
    winner: int
    tasks: int
    repeats: int  # at most
    order: NotRequired[list[str]]  # the tasks' names, so that other verdicts cannot reorder a resumed one
    looks: NotRequired[list[int]]  # the pairs at each look; without it, one look takes them all


class BaselineResult(TypedDict):
    """What the seed's first trials settled."""

    objective: str  # never `auto`
    trials: int
    explanation: str


class Candidate(TypedDict):
    """An agent that enters a run beside its seed."""

    origin: str  # its name
    genome: dict[str, str]


class Stop(TypedDict):
    """Why a run stopped before its end."""

    kind: Literal["interrupt", "error", "killed"]
    message: str


class RunMetadata(TypedDict, total=False):
    """The ledger's `facts` table. A key is absent until the run has come far enough to set it."""

    # Set when the run starts.
    id: str
    started: float
    model: str
    editor_model: str
    project: str | None  # the folder of an initialised project
    origin: str  # the seed's name
    seed: dict[str, str]  # its genome
    editor: dict[str, Any] | None  # the agent named by --editor
    settings: dict[str, Any]
    standing_caps: dict[str, Any]  # from the config file and variables, so that a resume sees a change
    generations: int | None  # only in runs of version 0.1.0
    budget_source: str
    folders: list[str]
    left_out: dict[str, str]  # why each invalid task is invalid
    unpriced: list[str]  # "trials" and "edits", where the model has no known price
    racing: bool  # part of a race, so its winner never becomes the current agent
    quick: bool  # whether --quick set the budget
    # Updated as it goes.
    candidates: list[Candidate]
    baseline: BaselineResult
    stage: Stage
    stop: Stop | None
    seconds: float
    leader: int
    standings: list[tuple[float, float]]  # each agent's score and lower bound
    outdated_progress_rows: int  # see stored_bounds.py
    # Set from the end of the search.
    selected: int
    ending: str  # why the search ended early, if it did
    openings: list[SealedUse]
    verdict: Verdict | None
    promotion: str  # what became of the current agent


class Replayed(TypedDict):
    """The part of the trials' model calls that was replayed, and what it would have cost."""

    calls: int
    share_of_calls: float
    tokens: int
    share_of_tokens: float
    dollars: float | None  # None if the price is unknown
    seconds: float


class RunHeadline(TypedDict):
    """A run in brief, as `runs --json` lists it."""

    id: str
    folder: str
    state: Literal["running", "stopped", "finished"]
    stop: Stop | None  # None unless it is stopped, and had time to say why
    started: float
    model: str
    project: str | None
    origin: str
    settings: dict[str, Any]
    objective: str  # the one in force, never `auto`
    baseline: BaselineResult | None
    seconds: float
    dollars: float | None  # None if a price is unknown
    unconfirmed_dollars: float
    selected: int
    verdict: Verdict
    ending: str
    promotion: str
    left_out: dict[str, str]


class RunSummary(RunHeadline):
    """A whole run, as `show --json` prints it. The lists hold the ledger's rows."""

    spent: int
    tokens: int  # those that were paid for
    replayed: Replayed
    tasks: list[dict[str, Any]]
    agents: list[dict[str, Any]]
    edits: list[dict[str, Any]]
    trials: list[dict[str, Any]]
    progress: list[dict[str, Any]]
    lineage: list[dict[str, Any]]  # the `Effect` of each step from the seed to the selected agent
    diagnostic: dict[str, Any] | None


def objective_of(metadata: RunMetadata) -> str:
    """Return the objective in force. It is `auto` only while the baseline has yet to choose."""
    baseline = metadata.get("baseline")
    return baseline["objective"] if baseline else metadata["settings"]["objective"]


def origin_of(metadata: RunMetadata, genome: dict[str, str]) -> str | None:
    """Return the name under which this genome entered the run as a candidate, if it did."""
    return next((each["origin"] for each in metadata.get("candidates", []) if each["genome"] == genome), None)
