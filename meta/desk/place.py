"""Which folders may be worked in, and where our notes on each are kept."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...agent.sandbox.manager import PACKAGE
from ...config import config_file, data_folder
from ...errors import UserError

_SYSTEM = ("/etc", "/home", "/opt", "/tmp", "/usr", "/usr/local", "/var", "/Users")
_PRIVATE = (".ssh", ".aws", ".gnupg", ".kube", ".docker", ".config", ".local", ".local/share", ".cache")


def checked(given: Path) -> Path:
    folder, home = given.expanduser().resolve(), Path.home().resolve()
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


def holds_us(folder: Path) -> bool:
    return PACKAGE.is_relative_to(folder) or Path(sys.prefix).is_relative_to(folder)


def store_for(folder: Path) -> Path:
    """It holds conversations and copies of the project's files, so only the user may enter."""
    name = f"{slug(folder.name)}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]}"
    (store := data_folder() / "folders" / name).mkdir(0o700, parents=True, exist_ok=True)
    return store


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower())[:6])[:48] or "job"


@contextmanager
def distrusting(folder: Path) -> Iterator[None]:
    """The agent writes in the folder, so meanwhile this process takes no program or module from there.

    Our own installation is the exception, which the guard covers.
    """

    def is_ours(entry: str) -> bool:
        path = Path(entry).absolute()
        within = path.is_relative_to(folder) or path.resolve().is_relative_to(folder)
        return not within or (path.is_relative_to(sys.prefix) and folder in Path(sys.prefix).parents)

    programs, modules = os.environ.get("PATH", os.defpath), list(sys.path)
    os.environ["PATH"] = os.pathsep.join(filter(is_ours, programs.split(os.pathsep)))
    sys.path[:] = filter(is_ours, modules)
    try:
        yield
    finally:
        os.environ["PATH"], sys.path[:] = programs, modules
