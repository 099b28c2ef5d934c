"""Finding the tasks in the folders that the user named."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import UserError
from ..utils.files import IGNORED_NAMES
from .task import BUNDLED, OWN_PARTS, FileTree, Task, read_task

MAX_DEPTH = 4


def load_tasks(folders: Sequence[Path]) -> list[Task]:
    """Return the tasks in these folders, or the bundled ones. A malformed task is an error."""
    tasks, malformed = read_tasks(folders)
    if malformed:
        first, *others = malformed.values()
        raise UserError(f"{first} {len(others)} more are malformed: see `tasks check`." if others else first)
    return tasks


def read_tasks(folders: Sequence[Path]) -> tuple[list[Task], dict[Path, str]]:
    """Return the tasks that can be read, and what is wrong with each of the others."""
    tasks = []
    malformed = {}
    shared: dict[Path, FileTree] = {}
    for folder in dict.fromkeys(found for root in folders or [BUNDLED] for found in _task_folders(root)):
        try:
            tasks.append(read_task(folder, shared))
        except UserError as error:
            malformed[folder] = str(error)
        except OSError as error:
            malformed[folder] = f"Cannot read {error.filename}: {error.strerror}."
    return _with_unique_names(tasks), malformed


def _task_folders(given: Path) -> list[Path]:
    root = given.expanduser().resolve()
    if not root.is_dir():
        raise UserError(f"{given} is not a folder. Give a task's folder, or a folder of tasks.")
    if not (found := list(_search(root, 0))):
        raise UserError(
            f"{given} holds no tasks. A task is a folder with issue.md, source files and test_*.py."
        )
    return found


def _search(folder: Path, depth: int) -> Iterator[Path]:
    """Yield the task folders. One that leads to no task is yielded too, so that it gets reported."""
    entries = sorted(
        p for p in folder.iterdir() if not p.name.startswith(".") and p.name not in IGNORED_NAMES
    )
    names = {entry.name.lower() for entry in entries}
    if not names.isdisjoint(OWN_PARTS if depth else OWN_PARTS[:2]):
        yield folder
        return
    subfolders = filter(Path.is_dir, entries) if depth < MAX_DEPTH else ()
    below = [found for subfolder in subfolders for found in _search(subfolder, depth + 1)]
    yield from below
    if depth and not below:
        yield folder


def _with_unique_names(tasks: list[Task]) -> list[Task]:
    uses = Counter(task.name for task in tasks)
    tasks = [replace(t, name=f"{t.folder.parent.name}/{t.name}") if uses[t.name] > 1 else t for t in tasks]
    for name, count in Counter(task.name for task in tasks).items():
        if count > 1:
            raise UserError(f"{count} tasks are called {name}. Rename one of their folders.")
    return tasks
