"""The requests that cross the channel. Each is a JSON object whose `op` says what it is."""

from typing import Any, Literal, TypedDict

from .types import Message, ToolSchema

Mode = Literal["trial", "dry run", "edit", "interactive"]
# What the guest may ask of the host during an episode. The host checks every field, in host/episode.py.
GuestOp = Literal[
    "ask", "tool_start", "tool_end", "host_tool", "approve", "check", "tests", "note", "budget", "keep"
]


class LoadRequest(TypedDict):
    """Load a genome, and answer with its system prompt or the problem."""

    op: Literal["load"]
    genome: dict[str, str]


class CheckRequest(TypedDict):
    """Run a check, and answer with its `Report`."""

    op: Literal["check"]
    check: dict[str, Any]
    options: dict[str, Any]  # those of `checks.run`


class ServeRequest(TypedDict):
    """Become a warm runner: see lent/server.py."""

    op: Literal["serve"]
    python: str
    tmp: str
    libraries: list[str]


class EpisodeRequest(TypedDict):
    """Run a genome on a job, and answer with how it ended."""

    op: Literal["episode"]
    mode: Mode
    genome: dict[str, str]
    job: dict[str, Any]
    history: list[Message]
    warm_runner: bool  # whether the host offers to run the job's tests
    # For an edit. See `EditMode` in host/episode.py.
    prompt: str | None
    host_tools: list[ToolSchema]
    attached: list[str]


HostRequest = LoadRequest | CheckRequest | ServeRequest | EpisodeRequest  # a guest is sent exactly one
