"""What a task's sandbox may read: the compilers that it needs, and no unbroken copy of its code."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ..agent.sandbox.manager import Access
from ..agent.sandbox.spec import SYSTEM_PATH, site_folders
from ..agent.types import is_test
from ..config import data_folder
from ..errors import UserError
from ..utils.files import write_atomically

Toolchain = Literal["go", "rust", "node"]
PROGRAMS: dict[Toolchain, str] = {"go": "go", "rust": "rustc", "node": "node"}
MANIFEST = "manifest.json"
GO_SETTINGS = {"CGO_ENABLED": "0", "GOFLAGS": "", "GOTOOLCHAIN": "local", "GOPROXY": "off", "GOENV": "off"}
GO_LIBRARIES = "testing testing/internal/testdeps testing/iotest encoding/json math/big math/rand regexp"
# Go must be able to write to its cache, so each sandbox gets links to the one that was built beforehand.
GO_LAUNCHER = """#!/bin/sh
export GOCACHE="$TMPDIR/go-build"
[ -d "$GO_BUILT" ] || GO_BUILT={built}
[ -d "$GOCACHE" ] || cp -Rs "$GO_BUILT" "$GOCACHE"
exec {go} "$@"
"""
_lock = threading.Lock()
SYSTEM_PYTHONS = ["/usr/bin/python3", "/usr/local/bin/python3"]  # their libraries are always readable
TEST_RUNNER = {"pytest", "_pytest", "pluggy", "iniconfig"}
_IMPORT = re.compile(rb"(?m)^(?:import ([\w.]+)|from (\w[\w.]*) import )")
_PREPARES_IMPORTS = re.compile(rb"(?m)^[\w.]*(environ|monkey|sys\.modules|load_dotenv)")


class Manifest(BaseModel):
    """How a sandbox uses a copy of a project's dependencies."""

    env: dict[str, str] = {}  # a PATH goes before the toolchain's
    links: dict[str, str] = {}  # to make in the project
    hidden: list[Path] = []  # copies of the project that come with the toolchain


def dependency_folder(name: str) -> Path:
    """Return where a copy of dependencies is. A task gives only the name, so it can reach no other folder."""
    return data_folder() / "dependencies" / name


def with_dependencies(tools: Access, folder: Path, manifest: Manifest | None = None) -> Access:
    manifest = manifest or _manifest(folder)
    env = dict(tools.env) | manifest.env
    if "PATH" in manifest.env:
        env["PATH"] += os.pathsep + dict(tools.env).get("PATH", SYSTEM_PATH)
    tools = replace(tools, links=tuple(manifest.links.items()), hidden=tuple(manifest.hidden))
    return replace(tools, readable=(*tools.readable, folder), env=tuple(env.items()))


@cache
def _manifest(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except FileNotFoundError:  # as on a cluster's worker
        raise UserError(
            f"A task's dependencies are not in {folder}. Use the data folder that the tasks were made with, "
            "or a copy of it at the same path."
        ) from None


def access_to(toolchain: Toolchain) -> Access:
    with _lock:
        return {"go": _go, "rust": _rust, "node": _node}[toolchain]()


@cache
def _node() -> Access:
    program = Path(run_compiler("node", "--print", "process.execPath"))  # the PATH may have only a shim
    env = {"PATH": f"{program.parent}:{SYSTEM_PATH}", "OPENSSL_CONF": os.devnull}
    return Access(readable=(program.parent, program.parent.parent / "lib"), env=tuple(env.items()))


@cache
def _rust() -> Access:
    root = Path(run_compiler("rust", "--print", "sysroot"))  # the PATH often has only rustup's proxy
    env = {"PATH": f"{root}/bin:{SYSTEM_PATH}", "CARGO_NET_OFFLINE": "true"}
    return Access(readable=(root / "bin", root / "lib", root / "libexec"), env=tuple(env.items()))


@cache
def _go() -> Access:
    """Build Go's standard library once, so that no sandbox has to, and return the access to it."""
    root, version = run_compiler("go", "env", "GOROOT", "GOVERSION").splitlines()
    program, folder = Path(root, "bin", "go").resolve(), data_folder() / "toolchains" / version.split()[0]
    launcher, built = folder / "bin" / "go", folder / "built"
    script = GO_LAUNCHER.format(built=shlex.quote(str(built)), go=shlex.quote(str(program)))
    if not (launcher.exists() and launcher.read_text() == script):
        run_compiler("go", "build", *GO_LIBRARIES.split(), GOCACHE=str(built))
        write_atomically(launcher, script)
    launcher.chmod(0o755)
    env = {"PATH": f"{launcher.parent}:{root}/bin:{SYSTEM_PATH}", "GOROOT": root, **GO_SETTINGS}
    tools = [program, Path(root, "bin", "gofmt").resolve()]
    return Access(readable=(Path(root), *tools, folder), env=tuple(env.items()))


def run_compiler(toolchain: Toolchain, *arguments: str, **env: str) -> str:
    """Run the user's own compiler, away from any project."""
    if not (program := shutil.which(PROGRAMS[toolchain])):
        raise UserError(f"`{PROGRAMS[toolchain]}` is not on the PATH. Install {toolchain.capitalize()}.")
    env = {**os.environ, **GO_SETTINGS, **env}
    done = subprocess.run([program, *arguments], capture_output=True, text=True, cwd="/", env=env)
    if done.returncode:
        raise UserError(f"{program} does not work. Repair it: {done.stderr.strip()[-300:]}")
    return done.stdout.strip()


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
