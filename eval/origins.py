"""Where the unbroken code of a task lies on this machine, so that the sandbox can hide it."""

import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from ..agent.sandbox.spec import site_folders
from ..agent.types import is_test

SYSTEM_PYTHONS = ["/usr/bin/python3", "/usr/local/bin/python3"]  # their libraries are always readable
TEST_RUNNER = {"pytest", "_pytest", "pluggy", "iniconfig"}


def module_paths(files: Iterable[str], pythonpath: Sequence[str]) -> frozenset[str]:
    """The project's outermost packages and lone modules, as they would lie once installed."""
    sources = [name for name in files if name.endswith(".py") and not is_test(name)]
    found = set()
    for root in ["", *(f"{folder.rstrip('/')}/" for folder in pythonpath)]:
        names = {name.removeprefix(root) for name in sources if name.startswith(root)}
        for name in names:
            folders = [str(folder) for folder in reversed(Path(name).parents[:-1])]
            found.add(next((folder for folder in folders if f"{folder}/__init__.py" in names), name))
    return frozenset(found - TEST_RUNNER)


@cache
def installed_copies(python: Path | None, modules: frozenset[str]) -> tuple[list[Path], list[Path]]:
    """Folders to hide, and what stays readable in them. One file is hidden by showing only its neighbours."""
    pythons = [Path(sys.executable), *map(Path, SYSTEM_PYTHONS), *filter(None, [python])]
    sites = {site for python in pythons for site in site_folders(python)}
    sites |= {vendored for site in sites for vendored in site.glob("*/_vendor")}
    copies = {site / module for site in sites for module in modules if (site / module).exists()}
    folders = {copy.parent for copy in copies if copy.is_file()}
    neighbours = {entry for folder in folders for entry in folder.iterdir() if not entry.is_symlink()}
    readable = [entry for entry in neighbours - copies if entry.name != "__pycache__"]
    return sorted(folders | {copy for copy in copies if copy.is_dir()}), sorted(readable)
