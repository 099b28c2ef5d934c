"""Copying a project's installed dependencies, without its own code, to where sandboxes may read them."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ....agent.host.check_runner import run_check
from ....agent.types import Check
from ....utils.files import walk, write_atomically, write_tree
from ...toolchains import MANIFEST, Manifest, Toolchain, access_to, dependency_folder, with_dependencies
from ..builder import Contents, TaskBuilder

HERE = "{here}"  # in a variable, a link or a script: the folder of the copy
WARM = "warm"  # the folder that a warm-up leaves in its project, which the copy then holds
WARM_UP_SECONDS = 1800
_ROOMY = {"memory_mb": 8192, "file_mb": 2048, "disk_mb": 16384}


@dataclass
class Installed:
    """The plan of one copy. Paths are relative to its folder."""

    toolchain: Toolchain
    origin: Path  # the project
    files: dict[str, Path] = field(default_factory=dict)
    inner_links: dict[str, str] = field(default_factory=dict)
    scripts: dict[str, str] = field(default_factory=dict)
    manifest: Manifest = field(default_factory=Manifest)

    def add_folder(self, name: str, folder: Path) -> None:
        """Add a folder's plain files, if it exists."""
        for inner, entry in walk(folder, lambda _, entry: entry.is_symlink(), ignore_errors=True):
            self.files[f"{name}/{inner}"] = Path(entry.path)

    def store(self, builder: TaskBuilder, warm_up: str = "", project: Contents | None = None) -> str:
        """Make the copy unless it exists, and return its name. `warm_up` runs on `project`, sandboxed."""
        sizes = sorted((name, path.stat().st_size) for name, path in self.files.items())
        parts = [sizes, sorted(self.inner_links.items()), self.scripts, self.manifest, warm_up]
        identity = repr([*parts, access_to(self.toolchain), self.origin])
        name = f"{self.toolchain}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]}"
        folder = dependency_folder(name)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / MANIFEST).exists():  # which is written last
                builder.progress("Preparing the project's dependencies", 0, 1)
                self._write(folder)
                env, links = (_filled(part, folder) for part in (self.manifest.env, self.manifest.links))
                manifest = self.manifest.model_copy(update={"env": env, "links": links})
                if warm_up:
                    self._warm_up(builder, folder, manifest, warm_up, project or {})
                write_atomically(folder / MANIFEST, manifest.model_dump_json())
        return name

    def _write(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        for parent in {
            Path(name).parent for name in [MANIFEST, *self.files, *self.inner_links, *self.scripts]
        }:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for name, path in self.files.items():
            try:
                (folder / name).hardlink_to(path)
            except OSError:  # it is on another disk
                shutil.copy2(path, folder / name)
        for name, target in self.inner_links.items():
            (folder / name).symlink_to(folder / target)
        for name, script in _filled(self.scripts, folder).items():
            (folder / name).write_text(script)
            (folder / name).chmod(0o755)

    def _warm_up(
        self, builder: TaskBuilder, folder: Path, manifest: Manifest, command: str, project: Contents
    ) -> None:
        """Compile the dependencies once. If that fails, the first run of the tests says why."""
        access = with_dependencies(access_to(self.toolchain), folder, manifest)
        limits, check = builder.settings.model_copy(update=_ROOMY), Check(command, timeout=WARM_UP_SECONDS)
        with builder.sandboxes.folder() as scratch:
            write_tree(scratch, project)
            run_check(builder.sandboxes, scratch, limits, access, check)
            if (scratch / WARM).is_dir() and not (scratch / WARM).is_symlink():
                shutil.move(scratch / WARM, folder / WARM)


def _filled(texts: Mapping[str, str], folder: Path) -> dict[str, str]:
    return {name: text.replace(HERE, str(folder)) for name, text in texts.items()}
