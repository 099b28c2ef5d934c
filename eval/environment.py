"""Where a task's code runs: in a folder on this machine, or in a container of the task's image."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol, TypeVar

from ..agent.host.check_runner import check_in
from ..agent.host.workspace import Workspace, open_workspace
from ..agent.rpc import ProtocolError, masked
from ..agent.sandbox.container import engine
from ..agent.sandbox.container.client import Container, open_container
from ..agent.sandbox.manager import Sandbox, SandboxManager
from ..agent.types import Check, Report
from ..config import Limits
from ..utils.files import BUILD_FOLDERS, IGNORED_NAMES, is_inside, write_tree
from . import workspace
from .task import FileTree, ImageTask, Task
from .workspace import MAX_CHANGES, MAX_NEW_FILE, Changes, TooManyChanges

Result = TypeVar("Result")
ProjectFiles = Mapping[str, Path | bytes | None]  # None is a deletion
IN_IMAGE = Path(os.devnull)  # stands for a file that only the container has
SKIPPED = IGNORED_NAMES | {"node_modules", "site-packages", ".venv", "venv"}  # no part of an image's project
MAX_NAME = 1000


class Environment(Protocol):
    """Runs code on a task's project. Each call starts from a fresh copy."""

    @property
    def task(self) -> Task:
        """The task, with all of its project's files listed."""

    def fingerprint(self) -> str:
        """Return a text that changes whenever the task or its image does."""

    def edit(self, action: Callable[[Sandbox], Result]) -> tuple[Result, Changes]:
        """Run `action` in a sandbox. Return its result and what it changed, or raise TooManyChanges."""

    def check(self, files: ProjectFiles, check: Check, watched: Collection[str], **options: object) -> Report:
        """Run a check with these files as the project. `altered` gains each `watched` file that it writes."""

    def originals(self, changed: Changes) -> dict[str, bytes]:
        """Return what the changed files held before."""


def environment_for(sandboxes: SandboxManager, limits: Limits, task: Task) -> Environment:
    kind = ContainerEnvironment if isinstance(task, ImageTask) else FolderEnvironment
    return kind(sandboxes, task.limits(limits), task)


@dataclass
class FolderEnvironment:
    """Copies the project to a scratch folder."""

    sandboxes: SandboxManager
    limits: Limits
    task: Task

    def fingerprint(self) -> str:
        return self.task.digest

    def edit(self, action: Callable[[Sandbox], Result]) -> tuple[Result, Changes]:
        project = self.task.project
        with self._workspace(project, for_agent=True) as copy:
            folder = copy.folder
            with self.sandboxes.open(folder, self.limits, copy.access) as sandbox:
                sandbox.warm_runner = copy.check if copy.is_warm else None
                result = action(sandbox)
            changed, secrets = workspace.changes(folder, project), self.task.access.secrets
            return result, {name: data and masked(data, secrets) for name, data in changed.items()}

    def check(self, files: ProjectFiles, check: Check, watched: Collection[str], **options: object) -> Report:
        present = {name: source for name, source in files.items() if source is not None}
        with self._workspace(present) as copy:
            folder = copy.folder
            stamps = {name: _stamp(folder / name) for name in watched if name in present}
            report = copy.check(check, **options)
            written = [name for name, stamp in stamps.items() if _stamp(folder / name) != stamp]
        return replace(report, altered=report.altered + written)

    def originals(self, changed: Changes) -> dict[str, bytes]:
        return {name: path.read_bytes() for name, path in self.task.project.items() if name in changed}

    @contextmanager
    def _workspace(self, files: Mapping[str, Path | bytes], for_agent: bool = False) -> Iterator[Workspace]:
        """Write the files to a folder whose name, and whose parent's listing, is the same in every trial."""
        with self.sandboxes.folder() as parent:
            folder = parent / "project"
            folder.mkdir()
            write_tree(folder, files)
            self._restore_modes(folder, files)
            with open_workspace(self.sandboxes, folder, self.limits, self.task.access, for_agent) as copy:
                yield copy

    def _restore_modes(self, folder: Path, files: ProjectFiles) -> None:
        """Make changed scripts executable, since a change comes as bytes, without a mode."""
        originals = self.task.project | self.task.hidden
        for name, data in files.items():
            if not isinstance(data, bytes):
                continue
            if data.startswith(b"#!") or (name in originals and os.access(originals[name], os.X_OK)):
                (folder / name).chmod(0o755)


@dataclass
class ContainerEnvironment:
    """Lays the task's files over those of its image. Files leave a container only as bytes, on a socket."""

    sandboxes: SandboxManager
    limits: Limits
    given: Task  # without the image's files

    @cached_property
    def task(self) -> Task:
        given = self.given
        names = _image_files(self.sandboxes, given.options.image, given.options.workdir)
        base = FileTree(given.folder)
        base.files = dict.fromkeys(names, IN_IMAGE) | (given.base.files if given.base else {})
        return replace(given, base=base)

    def fingerprint(self) -> str:
        images = filter(None, [self.given.options.image, self.given.options.grader_image])
        return self.given.digest + "".join(map(engine.of(self.sandboxes).identify, images))

    def edit(
        self, action: Callable[[Sandbox], Result], added: ProjectFiles | None = None, keep_all: bool = False
    ) -> tuple[Result, Changes]:
        with self._container(self.task.options.image, {**self.task.project, **(added or {})}) as container:
            with container.open(self.task.access) as sandbox:
                result = action(sandbox)
            return result, self._changes(container, keep_all)

    def check(self, files: ProjectFiles, check: Check, watched: Collection[str], **options: object) -> Report:
        image = self.task.options.grader_image or self.task.options.image
        with self._container(image, files) as container:
            with container.open(self.task.access) as sandbox:
                report = check_in(sandbox, check, **options)
            try:
                touched = _touched(container).keys() & watched
            except TooManyChanges as reason:
                return Report(None, f"[the tests {reason}]")
        written = sorted(name for name in touched if files.get(name) is not None)
        return replace(report, altered=report.altered + written)

    def originals(self, changed: Changes) -> dict[str, bytes]:
        project, options = self.task.project, self.task.options
        found = {name: project[name].read_bytes() for name in changed if name in project}
        if names := [name for name in found if project[name] is IN_IMAGE]:
            with open_container(self.sandboxes, Limits(), options.image, options.workdir, SKIPPED) as fresh:
                room = 2 * MAX_CHANGES
                for name in names:  # past that much, which only deletions reach, a file reads as empty
                    found[name] = fresh.read(name, room)
                    room -= len(found[name])
        return found

    @contextmanager
    def _container(self, image: str, files: ProjectFiles) -> Iterator[Container]:
        options = self.task.options
        laid = {name: data for name, data in files.items() if data is not None and data is not IN_IMAGE}
        deleted = [*options.absent, *(name for name, data in files.items() if data is None)]
        with open_container(self.sandboxes, self.limits, image, options.workdir, SKIPPED) as container:
            write_tree(container.project, laid)
            container.call("prepare", laid=list(laid), deleted=deleted)
            yield container

    def _changes(self, container: Container, keep_all: bool) -> Changes:
        """Read the changed files. A build product is kept only if the solution has it, or with `keep_all`."""
        project, found, room = self.task.project, Changes(), MAX_CHANGES
        products = BUILD_FOLDERS - {part for name in project for part in name.split("/")}
        for name, size in _touched(container).items():
            wanted = keep_all or name in project or name in self.task.solution
            if size is None:
                found[name] = None
            elif wanted or (size <= MAX_NEW_FILE and products.isdisjoint(name.split("/"))):
                content = container.read(name, room)
                if wanted or b"\0" not in content:
                    found[name] = content
                    room -= len(content) + 4096
            if room < 0:
                raise TooManyChanges(f"changed over {MAX_CHANGES // 2**20} MB of files")
        return found


def _stamp(path: Path) -> tuple[int, int] | None:
    """Return a file's inode and change time, which show even a rewrite that was undone."""
    with suppress(OSError):
        status = path.lstat()
        return status.st_ino, status.st_ctime_ns
    return None


def _touched(container: Container) -> dict[str, int | None]:
    """Return the size of each file that was written, or None if it has gone. No name leads outside."""
    try:
        sizes: dict[str, int | None] = container.call("touched")
    except ProtocolError:
        raise TooManyChanges("changed too many files") from None
    return {
        name: size
        for name, size in sorted(sizes.items())
        if len(name) < MAX_NAME and name.isprintable() and is_inside(name)
    }


@lru_cache(64)
def _image_files(sandboxes: SandboxManager, image: str, workdir: str) -> list[str]:
    with open_container(sandboxes, Limits(), image, workdir, SKIPPED) as container:
        return container.names()
