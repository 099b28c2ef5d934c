"""The project that tasks are made from, with the user's options for running its tests."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...agent.sandbox.spec import site_folders
from ...errors import UserError
from ...utils.git import require_git
from ..grants import extend_grant, grant_name
from .builder import Contents, slug
from .discovery import editable_siblings, own_python

SOURCE_ROOTS = ("src", "lib", "python", "source")


@dataclass(frozen=True)
class Project:
    """The user's project, and how its tests are run."""

    folder: Path
    python: Path | None  # None for Cladewright's own
    env: Mapping[str, str] = field(default_factory=dict)
    private_env: Sequence[str] = ()  # variables whose values are in the project's `Grant`
    paths: Sequence[str] = ()  # the files and folders that tasks are made from; by default all
    since: str = ""  # a commit; if given, only later ones are mined
    is_tested: bool = False  # the tests have been run on its present files, so `mine` need not run HEAD's

    @property
    def name(self) -> str:
        return slug(self.folder.name) or "project"

    @property
    def grant(self) -> str:
        return grant_name(self.folder)

    @property
    def libraries(self) -> list[str]:
        """The installed packages and the variables. When they change, dropped candidates are tried again."""
        sites = site_folders(self.python or Path(sys.executable))
        variables = [*map("=".join, self.env.items()), *self.private_env]
        return sorted(str(entry) for site in sites for entry in site.iterdir()) + variables

    @property
    def common_options(self) -> dict[str, object]:
        """What task.toml needs in any language."""
        env = {name: value for name, value in self.env.items() if name != "PYTHONPATH"}
        private = {"private_env": list(self.private_env), "grant": self.grant}
        return {"origin": str(self.folder), "env": env, **private}

    def covers(self, name: str) -> bool:
        """Tell whether tasks may be made from this file."""
        return not self.paths or any(Path(name).is_relative_to(path) for path in self.paths)

    def options(self, files: Contents) -> dict[str, object]:
        """Return what task.toml needs for these files to be the ones imported."""
        folders = {name.partition("/")[0] for name in files if name.endswith(".py")}
        roots = [root for root in SOURCE_ROOTS if root in folders and f"{root}/__init__.py" not in files]
        given = [path for path in self.env.get("PYTHONPATH", "").split(os.pathsep) if path not in ("", ".")]
        pythonpath = list(dict.fromkeys(given + roots))
        return self.common_options | {"python": str(self.python or ""), "pythonpath": pythonpath}


def open_project(
    folder: Path,
    python: str | None,
    typed: Mapping[str, str] | None = None,
    inherited: Mapping[str, str] | None = None,
    paths: Sequence[str] = (),
) -> Project:
    """Check the user's options. The values of `inherited` variables go to the data folder, not into tasks."""
    require_git()
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the top folder of a project.")
    env, private = dict(typed or {}), dict(inherited or {})
    if pythonpath := private.pop("PYTHONPATH", "") or env.get("PYTHONPATH"):  # it must lead to a task's copy
        entries = filter(None, pythonpath.split(os.pathsep))
        env["PYTHONPATH"] = os.pathsep.join(_within(folder, entry, "PYTHONPATH") for entry in entries)
    paths = sorted({_within(folder, path, "--path") for path in paths})
    interpreter = _interpreter(python) if python else own_python(folder)
    siblings = editable_siblings(interpreter, folder) if interpreter else []
    if siblings or private:
        extend_grant(folder, private, siblings)
    return Project(folder, interpreter, env, sorted(private), paths)


def _interpreter(python: str) -> Path:
    given = Path(python).expanduser()
    if not (found := shutil.which(given / "bin/python" if given.is_dir() else os.path.expanduser(python))):  # noqa: PTH111
        raise UserError(f"{python} is not a program. Give --python an interpreter, such as .venv/bin/python.")
    # Only its folder is resolved: a virtual environment's interpreter is a link that leads out of it.
    return Path(found).parent.resolve() / Path(found).name


def _within(folder: Path, given: str, option: str) -> str:
    """Return a path relative to the project. It may be given from the working folder or from the project."""
    for start in (Path(), folder):
        path = (start / Path(given).expanduser()).resolve()
        if path.exists() and path.is_relative_to(folder):
            return path.relative_to(folder).as_posix()
    raise UserError(f"{option} names {given}, which is not in {folder}. Give a path within the project.")
