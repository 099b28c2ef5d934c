"""The user's project: which folders may be worked in, and the programs that a sandbox gets there."""

import base64
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from ...config import config_file, data_folder
from ...errors import UserError
from ..bootstrap import PACKAGE
from ..sandbox.manager import Access
from ..sandbox.spec import PREFIX_PARTS, SYSTEM, prefixes

_SYSTEM = ("/etc", "/home", "/opt", "/tmp", "/usr", "/usr/local", "/var", "/Users")
_PRIVATE = (".ssh", ".aws", ".gnupg", ".kube", ".docker", ".config", ".local", ".local/share", ".cache")
# What a program keeps beside its `bin`. Never `share` or `etc`, where a user's secrets can be.
_BESIDE = (*PREFIX_PARTS, "libexec", "version", "versions", "installs")
_GIT_NAME = {
    f"GIT_{who}_{what}": "cladewright" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def require_project_folder(given: Path) -> Path:
    """Return the folder's real path, or refuse it if an agent could reach more than a project there."""
    folder = given.expanduser().resolve()
    home = Path.home().resolve()
    if not folder.is_dir():
        raise UserError(f"{given} is not a folder. Give the folder of a project.")
    remedy = "Change to the folder of one project, and start there."
    if home.is_relative_to(folder) or folder in [home / name for name in _PRIVATE]:
        raise UserError(f"In {folder}, the agent could read your keys and change your settings. {remedy}")
    for own in (data_folder().resolve(), config_file().parent.resolve()):
        if own.is_relative_to(folder):
            raise UserError(
                f"In {folder}, the agent could read and change the stored agents and settings in {own}. "
                f"{remedy} Or set CLADEWRIGHT_HOME to a folder outside it."
            )
        if folder.is_relative_to(own):
            raise UserError(f"{folder} is part of Cladewright's own data. {remedy}")
    if Path(tempfile.gettempdir()).resolve().is_relative_to(folder) or str(folder) in _SYSTEM:
        raise UserError(f"In {folder}, the agent could change other programs' files. {remedy}")
    if ".git" in folder.parts:
        raise UserError(f"{folder} is git's own folder. {remedy}")
    return folder


def repository_root(folder: Path) -> Path:
    """Return the top of the repository that the folder is part of, or else the folder itself.

    A repository that ignores the folder does not count, nor does one such as a home folder's dot-files.
    """
    top = next((path for path in [folder, *folder.parents] if (path / ".git").exists()), folder)
    if top != folder:
        with suppress(UserError, OSError):
            require_project_folder(top)
            # This runs nothing that the repository names. `run_git` would delay the prompt with its imports.
            command = ["git", "check-ignore", "--quiet", "--no-index", f"./{folder.relative_to(top)}"]
            env = {
                name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")
            }
            if subprocess.run(command, cwd=top, env=env, capture_output=True, check=False).returncode == 1:
                return top
    return folder


def up_to(root: Path, folder: Path) -> list[Path]:
    """Return the folder, and each one above it as far as the root."""
    return [path for path in [folder, *folder.parents] if path.is_relative_to(root)]


def contains_cladewright(folder: Path) -> bool:
    return PACKAGE.is_relative_to(folder) or Path(sys.prefix).is_relative_to(folder)


def store_for(folder: Path) -> Path:
    """Return the folder that holds a project's conversations and snapshots. Only the user may enter it."""
    name = f"{slug(folder.name)}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]}"
    store = data_folder() / "folders" / name
    store.mkdir(0o700, parents=True, exist_ok=True)
    return store


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower())[:6])[:48] or "job"


@contextmanager
def without_project_on_path(folder: Path) -> Iterator[None]:
    """Keep this process from loading programs and modules from a folder that the agent can write to.

    Our own installation is the exception, which the guard covers.
    """

    def is_ours(entry: str) -> bool:
        path = Path(entry).absolute()
        is_installation = path.is_relative_to(sys.prefix) and folder in Path(sys.prefix).parents
        return is_installation or not _is_inside(path, folder)

    programs, modules = os.environ.get("PATH", os.defpath), list(sys.path)
    os.environ["PATH"] = os.pathsep.join(filter(is_ours, programs.split(os.pathsep)))
    sys.path[:] = filter(is_ours, modules)
    try:
        yield
    finally:
        os.environ["PATH"], sys.path[:] = programs, modules


def environments(project: Path) -> Iterator[Path]:
    """Yield where venv, uv, Poetry and Pipenv would put an environment. Asking them would load plugins."""
    yield from (project / name for name in (".venv", "venv", "env"))
    variable = os.environ.get
    if (project / "uv.lock").exists() and (chosen := variable("UV_PROJECT_ENVIRONMENT")):
        yield project / chosen
    cache = Path(variable("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry"))
    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
    poetry = Path(variable("POETRY_VIRTUALENVS_PATH") or cache / "virtualenvs").glob(f"*-{digest}-py*")
    yield from sorted(poetry, key=lambda home: -home.stat().st_mtime)
    pipenv = Path(variable("WORKON_HOME") or "~/.local/share/virtualenvs").expanduser()
    markers = pipenv.glob("*/.project")
    yield from (marker.parent for marker in markers if marker.read_bytes().strip() == os.fsencode(project))


def project_python(folder: Path) -> Path | None:
    """Return the interpreter of a `.venv` or `venv`, else the active one, else another of the project's."""
    active = os.environ.get("VIRTUAL_ENV")
    homes = [home for place in up_to(repository_root(folder), folder) for home in environments(place)]
    usual = [home for home in homes if home.name in (".venv", "venv")]
    homes = [*usual, *([Path(active)] if active else []), *homes]
    return next((python for home in homes if (python := home / "bin" / "python").is_file()), None)


def sandbox_access(folder: Path, path: str, network: bool) -> Access:
    """Return what a sandbox needs to run the project's tools, given the user's PATH.

    Nothing that the agent can write decides what may be read.
    """
    python = project_python(folder)
    home = Path.home().resolve()
    given = [Path(entry) for entry in path.split(os.pathsep) if entry.startswith("/")]
    tools = [p for p in given if not _is_inside(p, folder) and not home.is_relative_to(os.path.realpath(p))]
    readable = [*tools, *(python_homes(python, folder) if python else ())]
    for programs in tools:
        if not any(programs.is_relative_to(system) for system in SYSTEM):
            with suppress(OSError):
                targets = [
                    Path(os.path.realpath(entry)) for entry in programs.iterdir() if entry.is_symlink()
                ]
                for place in {programs, *(target.parent for target in targets)}:
                    readable += _installation(place, folder)
                readable += targets
    search = [*([python.parent] if python else []), *given, Path(sys.executable).parent]
    env = {"PATH": os.pathsep.join([*map(str, dict.fromkeys(search)), "/usr/bin", "/bin"]), **_GIT_NAME}
    if python:
        env["VIRTUAL_ENV"] = str(python.parents[1])
    if (rustup := Path(os.environ.get("RUSTUP_HOME", home / ".rustup"))).is_dir():
        env["RUSTUP_HOME"] = str(rustup)
        readable.append(rustup)
    outside = tuple(path for path in dict.fromkeys(readable) if not _is_inside(path, folder))
    return Access(readable=outside, env=tuple(env.items()), network=network)


def python_homes(python: Path, folder: Path) -> list[Path]:
    """Return the folders that an interpreter needs.

    The agent can rewrite the base that an environment names, so only real installations count.
    """
    found = []
    with suppress(OSError, ValueError, RuntimeError):
        for prefix in prefixes(python):
            if not (real := prefix.resolve()).is_relative_to(folder) and (
                (real / "pyvenv.cfg").is_file() or any(real.glob("lib*/python3*/os.py"))
            ):
                named = real if prefix.is_relative_to(folder) else prefix
                found += [named / part for part in PREFIX_PARTS]
    return found


def _installation(programs: Path, folder: Path) -> list[Path]:
    """Return the libraries that belong to a folder of programs."""
    if programs.name not in ("bin", "shims") or _is_inside(programs, folder):
        return []
    prefix = programs.parent
    if (prefix / "VERSION").is_file() and (prefix / "pkg" / "tool").is_dir():  # Go needs all of its own
        return [prefix]
    return [prefix / part for part in _BESIDE] + python_homes(programs / "python", folder)


def _is_inside(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) or Path(os.path.realpath(path)).is_relative_to(folder)
