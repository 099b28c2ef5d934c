"""What `init` learnt about each project. It is kept in the data folder, so a clone cannot supply it."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...agent.interactive.project import slug
from ...config import data_folder, read_text
from ...errors import UserError
from ...utils.files import write_atomically

FORMAT = 1
RECORD = "project.json"


@dataclass(frozen=True)
class ProjectRecord:
    """How a project's tasks are made."""

    folder: str
    count: int
    python: str = ""
    env: dict[str, str] = field(default_factory=dict)
    private_env: list[str] = field(default_factory=list)  # names only
    paths: list[str] = field(default_factory=list)
    head: str = ""  # the newest commit that has been mined
    finished: bool = False

    @property
    def tasks(self) -> Path:
        """The tasks' folder. Other options make another, since earlier runs still refer to the first."""
        options = json.dumps([self.python, self.env, self.private_env, self.paths], sort_keys=True)
        return store_of(Path(self.folder)) / f"tasks-{hashlib.sha256(options.encode()).hexdigest()[:6]}"

    def save(self) -> None:
        stored = {"format": FORMAT, **asdict(self)}
        write_atomically(store_of(Path(self.folder)) / RECORD, json.dumps(stored, indent=1))


def store_of(project: Path) -> Path:
    name = f"{slug(project.name)}-{hashlib.sha256(os.fsencode(project)).hexdigest()[:12]}"
    return data_folder().resolve() / "projects" / name


def project_at(folder: Path | None) -> Path | None:
    """Return the initialised project that a folder is in, without leaving the folder's repository."""
    with suppress(OSError):  # the working folder may have been deleted
        for place in [real := folder.expanduser().resolve(), *real.parents] if folder else []:
            if (store_of(place) / RECORD).is_file():
                return place
            if (place / ".git").exists():
                break
    return None


def read_record(project: Path) -> ProjectRecord:
    path = store_of(project) / RECORD
    try:
        stored = json.loads(read_text(path))
        if stored.pop("format") > FORMAT:
            raise UserError(f"{path} was written by a newer Cladewright. Upgrade to open it.")
        return ProjectRecord(**stored)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged. Delete it, and run `cladewright init` again.") from None


def task_folders(given: Sequence[Path]) -> Sequence[Path]:
    """Return the folders given, or else that of the project here. None at all means the bundled tasks."""
    if given or not (project := project_at(Path())):
        return given
    folder = read_record(project).tasks
    if not any(folder.glob("[!.]*/issue.md")):
        raise UserError(f"{project} has no tasks yet. Run `cladewright init` there, or give --tasks.")
    return [folder]
