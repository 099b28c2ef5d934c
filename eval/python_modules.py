"""A Python project's modules: the installed copies to hide, and the libraries that they import."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

from ..agent.sandbox.spec import site_folders
from ..agent.types import is_test

SYSTEM_PYTHONS = ["/usr/bin/python3", "/usr/local/bin/python3"]  # their libraries are always readable
TEST_RUNNER = {"pytest", "_pytest", "pluggy", "iniconfig"}
_IMPORT = re.compile(rb"(?m)^(?:import ([\w.]+)|from (\w[\w.]*) import )")
_PREPARES_IMPORTS = re.compile(rb"(?m)^[\w.]*(environ|monkey|sys\.modules|load_dotenv)")


def module_paths(files: Iterable[str], pythonpath: Sequence[str]) -> frozenset[str]:
    """Return the project's outermost packages and lone modules, as they would lie once installed."""
    sources = [name for name in files if name.endswith(".py") and not is_test(name)]
    found = set()
    for root in ["", *(f"{folder.rstrip('/')}/" for folder in pythonpath)]:
        names = {name.removeprefix(root) for name in sources if name.startswith(root)}
        for name in names:
            folders = [str(folder) for folder in reversed(Path(name).parents[:-1])]
            found.add(next((folder for folder in folders if f"{folder}/__init__.py" in names), name))
    return frozenset(found - TEST_RUNNER)


def libraries(
    files: Mapping[str, Path], modules: frozenset[str], pythonpath: Sequence[str]
) -> tuple[str, ...]:
    """Return the other modules that the project imports, or none if it must get ready for them first."""
    roots = ["", *(f"{folder.rstrip('/')}/" for folder in pythonpath)]
    outermost = {module for module in modules if "/" not in module} - {"setup.py", "noxfile.py"}
    own, imported = set(), set()
    for name in (name for name in files if name.endswith(".py")):
        tops = {name.removeprefix(root).partition("/")[0] for root in roots}
        own |= {top.removesuffix(".py") for top in tops}
        if tops & outermost or is_test(name):
            if (found := _imports(files[name])) is None:
                return ()
            imported |= set() if is_test(name) else found
    if any(name.startswith("django.") for name in imported):  # much of it needs the project's settings
        return () if "django" in own else ("django.test.runner", "django.core.management.commands.migrate")
    return tuple(sorted(name for name in imported if name.partition(".")[0] not in own))


@lru_cache(8192)
def _imports(file: Path) -> set[str] | None:
    source = file.read_bytes()
    return (
        None if _PREPARES_IMPORTS.search(source) else {b"".join(m).decode() for m in _IMPORT.findall(source)}
    )


@cache
def installed_copies(python: Path | None, modules: frozenset[str]) -> tuple[list[Path], list[Path]]:
    """Return the folders to hide because these modules are in them, and what stays readable there."""
    pythons = [Path(sys.executable), *map(Path, SYSTEM_PYTHONS), *filter(None, [python])]
    sites = {site for python in pythons for site in site_folders(python)}
    sites |= {vendored for site in sites for vendored in site.glob("*/_vendor")}
    copies = {site / module for site in sites for module in modules if (site / module).exists()}
    folders = {copy.parent for copy in copies if copy.is_file()}
    neighbours = {entry for folder in folders for entry in folder.iterdir() if not entry.is_symlink()}
    readable = [entry for entry in neighbours - copies if entry.name != "__pycache__"]
    return sorted(folders | {copy for copy in copies if copy.is_dir()}), sorted(readable)
