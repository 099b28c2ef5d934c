"""Letting a box use the project's virtual environment and the programs on the user's PATH."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from ...agent.sandbox.manager import Access
from ...agent.sandbox.spec import PREFIX_PARTS, SYSTEM, prefixes

# What a program keeps beside its `bin`. Never `share` or `etc`, where a user's secrets can be.
_BESIDE = (*PREFIX_PARTS, "libexec", "version", "versions", "installs")
_GIT_NAME = {
    f"GIT_{who}_{what}": "cladewright" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def project_python(folder: Path) -> Path | None:
    active = os.environ.get("VIRTUAL_ENV")
    homes = [folder / ".venv", folder / "venv", *([Path(active)] if active else [])]
    return next((python for home in homes if (python := home / "bin" / "python").is_file()), None)


def access(folder: Path, path: str, network: bool) -> Access:
    """`path` is the user's PATH. Nothing that the agent can write decides what else may be read."""
    python, home = project_python(folder), Path.home().resolve()
    given = [Path(entry) for entry in path.split(os.pathsep) if entry.startswith("/")]
    tools = [p for p in given if not _touches(p, folder) and not home.is_relative_to(os.path.realpath(p))]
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
    outside = tuple(path for path in dict.fromkeys(readable) if not _touches(path, folder))
    return Access(readable=outside, env=tuple(env.items()), network=network)


def python_homes(python: Path, folder: Path) -> list[Path]:
    """An environment names its base, and the agent can rewrite that. So only real installations count."""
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
    if programs.name not in ("bin", "shims") or _touches(programs, folder):
        return []
    prefix = programs.parent
    if (prefix / "VERSION").is_file() and (prefix / "pkg" / "tool").is_dir():  # Go needs all of its own
        return [prefix]
    return [prefix / part for part in _BESIDE] + python_homes(programs / "python", folder)


def _touches(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) or Path(os.path.realpath(path)).is_relative_to(folder)
