"""Dividing tasks into train, holdout and sealed, and counting how often the sealed ones have been used."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..config import data_folder
from ..errors import UserError
from ..utils.files import write_atomically
from .task import Task
from .task_config import SPLITS, Split

# A family's hash picks its split, so adding tasks moves none. These are the ends of the three ranges.
BOUNDS: dict[Split, float] = {"train": 0.35, "holdout": 0.7, "sealed": 1.0}


def intended(tasks: Sequence[Task]) -> dict[str, Split]:
    """Return each family's split, even if that leaves one empty."""
    stated: dict[str, Split] = {}
    for task in tasks:
        if task.options.split and stated.setdefault(task.family, task.options.split) != task.options.split:
            raise UserError(
                f"The family {task.family!r} is in both {stated[task.family]} and {task.options.split}. "
                "Give all of its tasks the same `split`."
            )
    return splits_of({task.family for task in tasks}) | stated


def splits_of(families: Iterable[str]) -> dict[str, Split]:
    """Return the splits of families whose tasks state none."""
    earlier = _remembered()
    return {name: earlier.get(_hash(name)) or _split_by_hash(name) for name in families}


def assign(tasks: Sequence[Task], remember: bool = False) -> dict[str, Split]:
    """Return each family's split. In a suite so small that one would be empty, a family moves there.

    The first run to use a family fixes its split for larger suites, so that it stays put as they grow.
    """
    splits, earlier = intended(tasks), _remembered()
    free = sorted(splits.keys() - {task.family for task in tasks if task.options.split}, key=_position)
    for empty in [split for split in SPLITS if split not in splits.values()]:
        sizes = Counter(splits.values())
        if not (spare := [family for family in free if sizes[splits[family]] > 1]):
            raise UserError(
                f"Too few tasks to split: {len(tasks)} valid in {len(splits)} families, none for {empty}. "
                "A run needs a family each for train, holdout and sealed. Add tasks, for example with "
                "`cladewright tasks mutate`."
            )
        splits[max(spare, key=lambda name: (_hash(name) not in earlier, sizes[splits[name]]))] = empty
    if remember and free:
        write_atomically(
            _splits_file(), json.dumps({_hash(family): splits[family] for family in free} | earlier)
        )
    return splits


def record_sealed_use(name: str, sealed: Sequence[Task], folder: Path | None = None) -> None:
    folder = folder or data_folder() / "openings"
    write_atomically(folder / f"{name}.json", json.dumps([task.digest for task in sealed]))


def sealed_uses(sealed: Sequence[Task], folder: Path | None = None) -> int:
    """Count the verdicts that have used any of these tasks."""
    return sum(map(bool, _opened_families(sealed, folder)))


def uses_by_family(sealed: Sequence[Task]) -> Counter[str]:
    return Counter(family for families in _opened_families(sealed, None) for family in families)


def _opened_families(sealed: Sequence[Task], folder: Path | None) -> Iterator[set[str]]:
    """Yield, for each earlier verdict, the families among these that it used."""
    families = {task.digest: task.family for task in sealed}
    for record in (folder or data_folder() / "openings").glob("*.json"):
        yield {families[digest] for digest in json.loads(record.read_text()) if digest in families}


def _position(family: str) -> float:
    return int(_hash(family)[:12], 16) / 16**12


def _split_by_hash(family: str) -> Split:
    return next(split for split, bound in BOUNDS.items() if _position(family) < bound)


def _remembered() -> dict[str, Split]:
    return dict(json.loads(_splits_file().read_text())) if _splits_file().exists() else {}


def _splits_file() -> Path:
    return data_folder() / "splits.json"


def _hash(family: str) -> str:
    return hashlib.sha256(family.encode(errors="replace")).hexdigest()
