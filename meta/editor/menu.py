"""The supplied techniques that a focused editor may choose from, and how one is added to a genome."""

import ast
import random
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

from ...agent.editing.statements import Import, bound_names
from ...agent.host.episode import GenomeFiles
from ...config import Settings
from ...utils.syntax import parse
from ..store.ledger import EditRow

HEADING = "\n\n\n# Supplied technique `"
RETRY_CHANCE = 0.3  # of a menu of techniques that the run has tried, but not on this parent


class Technique(NamedTuple):
    """A file in techniques/, and when it is worth trying."""

    name: str
    objective: str  # `pass` or `cost`
    native_tools: bool | None = None  # the kind of model that it suits, or None for both
    file: str = "context.py"

    @property
    def source(self) -> str:
        return resources.files(f"{__package__}.techniques").joinpath(f"{self.name}.py").read_text("utf-8")

    @property
    def summary(self) -> str:
        return ast.get_docstring(parse(self.source)) or ""

    def is_in(self, genome: GenomeFiles) -> bool:
        """Tell whether the genome has any of this technique's names, as it does once that is applied."""
        return any(_own_names(self.source) & _own_names(text) for text in genome.values())

    def applied_to(self, genome: GenomeFiles) -> GenomeFiles:
        """Return the genome with this technique in its file, and the imports that it lacked.

        It goes before any other, and so inside their wrappers, or they could leave it no steps.
        """
        lines, own_lines = genome[self.file].rstrip().split("\n"), self.source.split("\n")
        present, imports = _imports(genome[self.file]), _imports(self.source)
        missing = [line for line in imports if line not in present]
        at = max(present.values(), default=len(lines))
        body = "\n".join(own_lines[max(imports.values()) :]).strip()
        text, heading, others = "\n".join([*lines[:at], *missing, *lines[at:]]).partition(HEADING)
        added = f"{HEADING}{self.name}`.\n# {self.summary}\n\n{body}"
        return genome | {self.file: f"{text}{added}{heading}{others}\n"}


TECHNIQUES = {
    technique.name: technique
    for technique in (
        Technique("rewrite", "pass", native_tools=False),
        Technique("resample", "pass", native_tools=False),
        Technique("budget_search", "pass"),
        Technique("check_examples", "pass"),
        Technique("best_attempt", "pass", native_tools=True),
        Technique("revert", "pass", native_tools=True),
        Technique("subagent", "cost", native_tools=True, file="tools.py"),
        Technique("stop_on_pass", "cost", native_tools=True),
        Technique("mask_output", "cost", native_tools=True),
    )
}


def suitable(genome: GenomeFiles, settings: Settings, native_tools: bool) -> list[str]:
    """Return the techniques that the genome lacks, and that suit the objective and the task model."""
    return [
        technique.name
        for technique in TECHNIQUES.values()
        if settings.objective in (technique.objective, "utility")
        and (settings.max_rounds or technique.objective == "cost")  # the others all try again
        and technique.native_tools in (None, native_tools)
        and not technique.is_in(genome)
    ]


def menu_for(parent: int, names: list[str], edits: Sequence[EditRow], rng: random.Random) -> list[str]:
    """Return the techniques to offer, or none if this edit should change a component instead."""
    earlier = [edit for edit in edits if edit.mode == "technique"]
    menu = [name for name in names if all(edit.target != name for edit in earlier)]
    if not menu or (earlier and not earlier[-1].target):  # the editor may be unable to choose
        tried_here = {edit.target for edit in earlier if edit.parent == parent}
        menu = (
            [name for name in names if name not in tried_here]
            if names and rng.random() < RETRY_CHANCE
            else []
        )
    return rng.sample(menu, len(menu))  # a small model favours the first


def owner_of(name: str) -> str:
    """Return the technique that defines a constant, prompt or function, or an empty string."""
    return next((each.name for each in TECHNIQUES.values() if name in _own_names(each.source)), "")


def _own_names(source: str) -> set[str]:
    return {name for node in parse(source).body if not isinstance(node, Import) for name in bound_names(node)}


def _imports(source: str) -> dict[str, int]:
    """Return the last line of each top-level import, by its text."""
    return {
        ast.unparse(node): node.end_lineno or 0 for node in parse(source).body if isinstance(node, Import)
    }
