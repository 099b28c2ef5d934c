"""What a task's sandbox gets of Go, Rust or Node, and of the stored copy of its dependencies."""

import os
import shlex
import shutil
import subprocess
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ..agent.sandbox.manager import Access
from ..agent.sandbox.spec import SYSTEM_PATH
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
