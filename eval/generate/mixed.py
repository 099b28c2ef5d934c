"""A project's mixed suite: real commits first, then stubs, and planted bugs for at most a third."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import ceil

from ...config import read_toml
from ...errors import UserError
from .builder import BuildResult, TaskBuilder
from .mine import mine
from .mutate import mutate
from .project import Project
from .stub import stub

MINED_SHARE, PLANTED_SHARE = 1 / 2, 1 / 6  # where every kind has enough; stubs are the rest
LEAST_PATIENCE, MOST_PATIENCE = 20, 60  # candidates dropped in a row, after which a kind counts as used up
MAKERS: dict[str, Callable[[TaskBuilder, Project, int], BuildResult]] = {
    "mined": mine,
    "stub": stub,
    "planted": mutate,
}


@dataclass
class MixedSuite:
    """Adds tasks to those in the builder's folder, so that it can be stopped and started again."""

    builder: TaskBuilder
    project: Project
    new: int = 0
    dropped: dict[str, dict[str, str]] = field(default_factory=dict)  # by name
    notes: list[str] = field(default_factory=list)
    _used_up: set[str] = field(default_factory=set)
    _patience: int = MOST_PATIENCE

    @property
    def kinds(self) -> Counter[str]:
        return Counter(
            read_toml(path).get("kind", "own") for path in self.builder.out.glob("[!.]*/task.toml")
        )

    def fill(self, count: int, can_plant: bool) -> None:
        """Give each kind its share, and then let the others make up for any that fell short."""
        self._patience = min(MOST_PATIENCE, max(LEAST_PATIENCE, count // 2))
        for kind in MAKERS if can_plant else ("mined", "stub"):
            kinds = self.kinds
            missing, others = count - kinds.total(), kinds.total() - kinds["planted"]
            wanted = {
                "mined": ceil(MINED_SHARE * count) - kinds["mined"],
                "stub": missing - max(0, can_plant * int(PLANTED_SHARE * count) - kinds["planted"]),
                "planted": others // 2 - kinds["planted"],
            }
            self.add(kind, min(missing, wanted[kind]))
        for kind in ("mined", "stub"):
            self.add(kind, count - self.kinds.total())
        if can_plant:
            kinds = self.kinds
            self.add("planted", min(count - kinds.total(), (kinds.total() - 3 * kinds["planted"]) // 2))

    def add(self, kind: str, count: int) -> bool:
        """Make up to `count` more tasks of a kind. Return False, with a note of why, if its maker cannot."""
        if count < 1 or kind in self._used_up:
            return True

        def progress(label: str, done: int, total: int) -> None:
            self.builder.progress(label.replace("Making tasks", f"Making {kind} tasks"), done, total)

        builder = replace(self.builder, progress=progress, notes=[], only_new=True, patience=self._patience)
        try:
            result = MAKERS[kind](builder, self.project, count)
        except UserError as error:
            self._used_up.add(kind)
            self.notes.append(f"No {kind} tasks were added. {error}")
            return False
        if result.new < count:
            self._used_up.add(kind)
        self.new += result.new
        self.dropped |= {drop["name"]: drop for drop in result.dropped}
        if kind == "mined":  # the other makers' notes repeat the profile's, or speak of their own count
            self.notes += result.notes
        return True
