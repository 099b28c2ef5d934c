"""Public benchmarks as tasks.

A kind is a name in KINDS, and a module of that name here with one function:

    def candidates(source: Path, builder: TaskBuilder) -> list[Candidate]

`source` is a local file or folder. The function raises UserError if that is not of its kind. The builder
builds, validates and stores each candidate. `builder.run` runs code in the sandbox, `builder.share` stores
files that tasks have in common, and `builder.notes` reach the user.
"""

import re
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..builder import BuildResult, TaskBuilder

KINDS = ["quixbugs", "humanevalfix", "humaneval", "polyglot", "swebench", "harbor"]
USUAL_SOURCES = {
    "quixbugs": "https://github.com/jkoppel/QuixBugs",
    "polyglot": "https://github.com/Aider-AI/polyglot-benchmark",
}


def import_tasks(
    builder: "TaskBuilder", kind: str, source: str, count: int | None = None, only: str = ""
) -> "BuildResult":
    """Import a benchmark of this kind. `only` keeps the candidates that have it in their names."""
    from ..repository import clone_if_remote

    # As `slug` spells it, but a dash at either end stays: it tells `java-` from `javascript`.
    part = re.sub(r"[\W_]+", "-", only.lower(), flags=re.ASCII)
    with clone_if_remote(source) as path:
        candidates = import_module(f".{kind}", __package__).candidates(path, builder)
        return builder.make([candidate for candidate in candidates if part in candidate.name], count)
