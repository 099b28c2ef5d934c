"""What a sandbox may read and use."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"]
SYSTEM_PATH = "/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin"  # the first is only on a Mac
# The rest of /etc can hold passwords, and root owns it.
ETC = "alternatives group hosts java* ld.so.cache localtime mime.types nsswitch.conf passwd python3*"
# Each mount costs time in every sandbox, so these come only with the network.
NETWORK_ETC = (
    "ca-certificates pki/ca-trust pki/tls/certs protocols resolv.conf services ssl/certs ssl/openssl.cnf"
)
PREFIX_PARTS = ["bin", "lib", "lib64", "include", "pyvenv.cfg"]
MAX_LINK_HOPS = 16
Enter = Callable[[], int | None]  # confines the calling process, and returns its seccomp listener, if any


@dataclass(frozen=True)
class SandboxSpec:
    """All that a supervisor needs to build one sandbox."""

    backend: str
    workspace: str
    tmp: str
    readable: list[str]  # real paths
    hidden: list[str]  # real paths below readable ones; the deepest rule wins
    links: dict[str, str]  # other names for readable paths
    env: dict[str, str]
    network: bool
    memory_mb: int
    processes: int
    file_mb: int
    disk_mb: int | None  # None where the workspace is the user's own folder
    read_only: list[str] = field(default_factory=list)  # the workspace or, except under Landlock, parts of it
    # For `file_monitor`, which runs if there is a journal.
    journal: str = ""
    private: list[str] | None = None  # None if the sandbox may read every file
    uncopied: list[str] = field(default_factory=list)
    root: str = ""  # the workspace, or the readable repository around it

    @property
    def writable(self) -> list[str]:
        return [path for path in (self.workspace, self.tmp) if path not in self.read_only]


def system_paths(network: bool = False) -> list[Path]:
    patterns = ETC.split() + (NETWORK_ETC.split() if network else [])
    return [*map(Path, SYSTEM), *(path for pattern in patterns for path in Path("/etc").glob(pattern))]


def prefixes(python: Path) -> list[Path]:
    """Return the installations that an interpreter uses. It may come from a task, so it is not run."""
    found = [python.parent.parent]
    config = found[0] / "pyvenv.cfg"
    if config.is_file() and (home := re.search(r"^home *= *(/.*)$", config.read_text("utf-8"), re.M)):
        found.append(Path(home[1].strip()).parent)
    for _ in range(MAX_LINK_HOPS):
        if not python.is_symlink():
            break
        python = python.parent.resolve() / python.readlink()
        found.append(python.parent.parent)
    return list(dict.fromkeys(found))


def python_paths(python: Path) -> list[Path]:
    """Return only the parts of each prefix that Python needs, since a prefix can be a home folder."""
    parts = [prefix / part for prefix in prefixes(python) for part in PREFIX_PARTS]
    # An agent may once have written to a project's environment, and left a link there that leads out.
    return [part for part in parts if part.resolve().is_relative_to(part.parent.resolve())]


def site_folders(python: Path) -> list[Path]:
    return [folder for prefix in prefixes(python) for folder in prefix.glob("lib*/python3*/*-packages")]


def resolve_mounts(
    readable: Iterable[Path], hidden: Iterable[Path]
) -> tuple[list[str], list[str], dict[str, str]]:
    """Return a spec's `readable`, `hidden` and `links`. Each file is shown once, so none evades a mask."""
    real = {path: path.resolve() for path in readable if path.exists()}
    secret = {path.resolve() for path in hidden if os.path.isdir(path)}  # noqa: PTH112 (is_dir can raise)
    roots: set[Path] = set()
    masks: set[Path] = set()
    for path in sorted({*real.values(), *secret}):
        above = next((parent for parent in path.parents if parent in roots or parent in masks), None)
        if path in secret and above in roots:
            masks.add(path)
        elif path not in secret and above not in roots:
            roots.add(path)
    links: dict[Path, Path] = {}
    for path, target in sorted(real.items()):
        if path != target and ".." not in path.parts and {*roots, *links}.isdisjoint(path.parents):
            links[path] = target
    return sorted(map(str, roots)), sorted(map(str, masks)), {str(k): str(v) for k, v in links.items()}
