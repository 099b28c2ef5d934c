"""An agent as the host knows it: a name, and the text of its genome."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Agent:
    """A genome's files, under the name by which the user knows them."""

    name: str  # `seed`, `RUN:N` or a folder
    genome: dict[str, str]
    verdict: str = ""  # in words, if it won a run
