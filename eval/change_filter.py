"""Which of an agent's changes reach the grader: its work on the source, and nothing that steers the tests."""

import sys
from functools import cache
from pathlib import Path, PurePosixPath

from ..agent.sandbox.spec import site_folders
from ..agent.types import is_test
from ..utils.formatting import first_few
from .protection import is_protected
from .task import Task, matches
from .workspace import Changes


def gradable_changes(task: Task, changed: Changes) -> Changes:
    """Return the changes without those to protected files, and without new files that shadow others."""
    project, artifacts = task.project, task.options.artifacts
    after = {name for name in project.keys() | changed.keys() if changed.get(name, b"") is not None}
    folders = {parent for name in project | task.hidden for parent in _parents(name)}

    def is_gradable(name: str) -> bool:
        if is_protected(task, name):
            return False
        if artifacts and not any(matches(pattern, name) for pattern in artifacts):
            return False
        if name in project or name in task.solution:
            return True
        clashes = name in folders or any(p in project or p in task.hidden for p in _parents(name))
        return not clashes and not _shadows(task, name, after)

    return {name: data for name, data in changed.items() if is_gradable(name)}


def discarded(task: Task, changed: Changes) -> str:
    """Describe the changes that were left out and could have been the fix, if there are any."""
    gradable, project = gradable_changes(task, changed), task.project
    source = b"".join(filter(None, gradable.values()))

    def matters(name: str) -> bool:
        if name.endswith((".md", ".rst")):
            return False
        is_extra_test = gradable and is_test(name) and PurePosixPath(name).stem.encode() not in source
        is_generated = "/." in f"/{name}" or name.endswith((".lock", "-lock.json", "go.sum"))  # by a tool
        return name in project or not (is_extra_test or is_generated)

    names = [name for name in changed if name not in gradable and matters(name)]
    return f"the change to {first_few(names, 3)} was discarded" if names else ""


def _shadows(task: Task, name: str, after: set[str]) -> bool:
    """Tell whether a new file would be imported in place of a library, or of a module of the tests."""
    if not name.endswith(".py"):
        return False
    project = task.project
    for module in [*_parents(name), name.removesuffix(".py")]:
        if f"{module}.py" != name and f"{module}.py" in project | task.hidden:
            if is_protected(task, f"{module}.py"):
                return True
            continue
        folder, _, stem = module.rpartition("/")
        on_path = not folder or folder in task.options.pythonpath
        on_path |= f"{folder}/__init__.py" not in after and _may_be_on_path(task, folder)
        is_new = not any(known.startswith(f"{module}/") for known in project)
        if on_path and is_new and stem in _libraries(task.python):
            return True
    return False


def _may_be_on_path(task: Task, folder: str) -> bool:
    """Tell whether Python, pytest or a test's own code could put this folder on `sys.path`."""
    tests = {name: path for name, path in (task.project | task.hidden).items() if is_test(name)}
    return bool(task.options.command or task.options.score) or any(
        name.rpartition("/")[0] == folder or b"sys.path" in path.read_bytes() for name, path in tests.items()
    )


def _parents(name: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(name).parents][:-1]


@cache
def _libraries(python: Path | None) -> frozenset[str]:
    folders = site_folders(python or Path(sys.executable))
    installed = {entry.name.partition(".")[0] for folder in folders for entry in folder.iterdir()}
    return frozenset({*sys.stdlib_module_names, *installed, "pytest", "_pytest", "pluggy", "py"})
