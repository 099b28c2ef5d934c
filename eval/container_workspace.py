"""Tasks whose project lives inside an image. Files leave a container only as bytes, over its door."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ..agent.rpc import ProtocolError
from ..agent.sandbox.container.client import Container, open_container
from ..agent.sandbox.manager import SandboxManager
from ..config import Limits
from ..utils.files import BUILD_FOLDERS, IGNORED_NAMES, write_tree
from . import workspace
from .task import FileTree, Task
from .workspace import MAX_CHANGES, Changes, TooManyChanges

IN_IMAGE = Path(os.devnull)  # stands for a file that only the container has
LIBRARIES = {"node_modules", "site-packages", ".venv", "venv"}
MAX_NAME = 1000


def with_image_files(sandboxes: SandboxManager, task: Task) -> Task:
    """The task, with the names of the image's files in its project. Other tasks are left as they are."""
    if not task.options.image:
        return task
    base = FileTree(task.folder)
    names = _names(sandboxes, task.options.image, task.options.workdir)
    base.files = dict.fromkeys(names, IN_IMAGE) | (task.base.files if task.base else {})
    return replace(task, base=base)


@contextmanager
def laid_out(
    sandboxes: SandboxManager, limits: Limits, task: Task, files: Mapping[str, Path | bytes | None]
) -> Iterator[Container]:
    """A fresh container whose project has these files. None deletes one."""
    laid = {name: source for name, source in files.items() if source is not None and source is not IN_IMAGE}
    deleted = [*task.options.absent, *(name for name, source in files.items() if source is None)]
    with _open(sandboxes, limits, task.options.image, task.options.workdir) as container:
        write_tree(container.project, laid)
        container.call("prepare", laid=list(laid), deleted=deleted)
        yield container


def touched(container: Container) -> dict[str, int | None]:
    """The size of each file that the box has written, or None if it has gone. No name leads outside."""
    try:
        sizes: dict[str, int | None] = container.call("touched")
    except ProtocolError:
        raise TooManyChanges("changed too many files") from None
    return {
        name: size
        for name, size in sorted(sizes.items())
        if len(name) < MAX_NAME and name.isprintable() and {"", ".", ".."}.isdisjoint(name.split("/"))
    }


def changes(container: Container, task: Task, everything: bool = False) -> Changes:
    """As `workspace.changes`, but a build product is kept if the solution makes it too."""
    project, found, room = task.project, Changes(), MAX_CHANGES
    products = BUILD_FOLDERS - {part for name in project for part in name.split("/")}
    for name, size in touched(container).items():
        wanted = everything or name in project or name in task.solution
        if size is None:
            found[name] = None
        elif wanted or (size <= workspace.MAX_NEW_FILE and products.isdisjoint(name.split("/"))):
            content = container.read(name, room)
            if wanted or b"\0" not in content:
                found[name], room = content, room - len(content) - 4096
        if room < 0:
            raise TooManyChanges(f"changed over {MAX_CHANGES // 2**20} MB of files")
    return found


def originals(sandboxes: SandboxManager, task: Task, changed: Changes) -> dict[str, bytes]:
    """What the changed files held before. A fresh container has them, and no agent has been in it."""
    project = task.project
    found = {name: project[name].read_bytes() for name in changed if name in project}
    if not (names := [name for name in found if project[name] is IN_IMAGE]):
        return found
    with _open(sandboxes, Limits(), task.options.image, task.options.workdir) as container:
        room = 2 * MAX_CHANGES
        for name in names:  # past that much, which only deletions reach, a file reads as empty
            found[name] = container.read(name, room)
            room -= len(found[name])
        return found


@lru_cache(64)
def _names(sandboxes: SandboxManager, image: str, workdir: str) -> list[str]:
    with _open(sandboxes, Limits(), image, workdir) as container:
        return container.names()


def _open(
    sandboxes: SandboxManager, limits: Limits, image: str, workdir: str
) -> AbstractContextManager[Container]:
    return open_container(sandboxes, limits, image, workdir, IGNORED_NAMES | LIBRARIES)
