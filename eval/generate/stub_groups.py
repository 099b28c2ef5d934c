"""Choosing the functions to remove together: one, several of a class or a file, or a feature across files."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from .languages.base import Function
from .selection import interleave

MAX_FUNCTIONS, MAX_LINES, MAX_DEPTH = 10, 250, 3


@dataclass(frozen=True, eq=False)
class Target:
    """A function that the tests run."""

    file: str
    function: Function
    body: bytes
    lines: range  # of the body
    tests: frozenset[str]
    family: str
    split: str

    @property
    def owner(self) -> str:
        return self.function.name.rpartition(".")[0]

    @property
    def short_name(self) -> str:
        """The name that its callers use. For a constructor, that is its class."""
        name = self.function.name.rpartition(".")[2]
        return self.owner if name in ("__init__", "constructor") else name

    @cached_property
    def words(self) -> set[str]:
        return {*re.findall(r"\w+", self.body.decode(errors="replace"))}


def groups(targets: list[Target], removable: set[Target]) -> list[tuple[str, list[Target]]]:
    """Return groups to remove, with their levels. The levels take turns, and the first of a group leads it.

    A group's functions are all of one split, so no code is asked for in two splits, by any kind of task.
    """
    by_name: dict[str, list[Target]] = {}
    by_owner: dict[tuple[str, str], list[Target]] = {}
    for target in targets:
        by_name.setdefault(target.short_name, []).append(target)
        by_owner.setdefault((target.file, target.owner), []).append(target)

    def callees(lead: Target) -> list[Target]:
        found, newest = [lead], {lead}
        for _ in range(MAX_DEPTH):
            named = {other for target in newest for word in target.words for other in by_name.get(word, [])}
            newest = {other for other in named - {*found} if other.tests & lead.tests}
            found += sorted(newest, key=lambda other: (-_overlap(lead, other), other.file, other.lines.start))
        return found

    def helpers(lead: Target) -> list[Target]:
        return [other for other in callees(lead) if other.file == lead.file]

    def methods(lead: Target) -> list[Target]:
        return by_owner[lead.file, lead.owner] if lead.owner else []

    def gather(related: Callable[[Target], list[Target]], files: int = 1) -> Iterator[list[Target]]:
        free = set(removable)
        for lead in filter(free.__contains__, targets):
            group = [lead]
            for other in related(lead):
                fits = sum(len(each.lines) for each in [*group, other]) <= MAX_LINES
                if other in free and other is not lead and other.split == lead.split and fits:
                    group = [*group, other][:MAX_FUNCTIONS]
            if len(group) > 1 and len({each.file for each in group}) >= files:
                free.difference_update(group)
                yield group

    levels = {
        "feature": sorted(gather(callees, files=2), key=len, reverse=True),
        "class": sorted(gather(methods), key=len, reverse=True),
        "helpers": sorted(gather(helpers), key=len, reverse=True),
        "function": [[target] for target in targets if target in removable],
    }
    unique: dict[frozenset[Target], tuple[str, list[Target]]] = {}
    for level, group in interleave([(level, group) for group in found] for level, found in levels.items()):
        unique.setdefault(frozenset(group), (level, group))
    return list(unique.values())


def _overlap(first: Target, second: Target) -> float:
    return len(first.tests & second.tests) / len(first.tests | second.tests)
