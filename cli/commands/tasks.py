"""The `cladewright tasks` command."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import options
from ..output import print_json, say
from .tasks_generate import GENERATORS, REPEATS

if TYPE_CHECKING:
    from ...eval.task import Task

folders = click.argument("folders", metavar="[DIR]...", nargs=-1, type=click.Path(path_type=Path))


@click.group(commands=GENERATORS)
def tasks() -> None:
    """Make, list and check tasks."""


@tasks.command("list")
@folders
@options.as_json
def list_tasks(folders: Sequence[Path], as_json: bool) -> None:
    """List tasks, with the kind, family and split of each.

    Without DIR, it lists those from `init`, or else the bundled tasks.
    """
    from ...eval.dataset import load_tasks
    from ...eval.splits import intended
    from ...eval.task_config import SPLITS
    from ...meta.store.projects import task_folders

    found = load_tasks(task_folders(folders))
    splits = intended(found)
    rows = [
        {
            "name": task.name,
            "family": task.family,
            "split": splits[task.family],
            "kind": task.kind,
            "grading": _grading(task),
            "level": task.options.level,
            "title": task.issue.partition("\n")[0],
        }
        for task in found
    ]
    if as_json:
        print_json({"tasks": rows})
        return
    columns = ("name", "split", "kind", "grading", "level", "family")
    widths = {key: max(len(row[key]) for row in rows) for key in columns}
    say("\n".join("  ".join(row[key].ljust(n) for key, n in widths.items() if n).rstrip() for row in rows))
    sizes = Counter(row["split"] for row in rows)
    shares = ", ".join(f"{sizes[split]} {split}" for split in SPLITS)
    say(f"\n{len(rows)} tasks in {len(splits)} families: {shares}.", "bold")


@tasks.command()
@folders
@options.sandbox
@options.as_json
def check(folders: Sequence[Path], as_json: bool, **flags: Any) -> None:
    """Check that each task fails as given, passes with its solution, and does so repeatably.

    Without DIR, it checks those from `init`, or else the bundled tasks. It exits with 1 if any is invalid.
    """
    from ...agent.host.runtime import open_sandboxes
    from ...config import load_settings
    from ...eval.dataset import read_tasks
    from ...eval.validation import check_tasks
    from ...meta.store.projects import task_folders
    from ..live import LiveView

    settings = load_settings(**flags)
    found, malformed = read_tasks(task_folders(folders))
    with LiveView() as view, open_sandboxes(settings) as sandboxes:
        invalid = check_tasks(sandboxes, settings, found, view.progress, REPEATS).invalid
    reasons = [(task.name, task.family, invalid.get(task.name, "")) for task in found]
    reasons += [(folder.name, folder.name.lower(), reason) for folder, reason in malformed.items()]
    rows = [
        {"name": name, "family": family, "valid": not why, "reason": why} for name, family, why in reasons
    ]
    if as_json:
        print_json({"tasks": rows})
    else:
        for name, _, why in reasons:
            if why:
                say(f"{name}: {why}", "red")
        say(f"{sum(not why for *_, why in reasons)} of {len(rows)} tasks are valid.")
    if invalid or malformed:
        raise SystemExit(1)


def _grading(task: "Task") -> str:
    if task.options.score:
        return "scored"
    return "command" if task.options.command else task.options.runner or "pytest"
