"""`init`, which makes a project's tasks, and the tasks that each later run adds from new commits."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...agent.interactive.project import require_project_folder
from ...config import Settings
from ...errors import UserError
from ...eval.generate.builder import TaskBuilder, open_builder
from ...eval.generate.discovery import active_python, django_variables, project_folder, remedies
from ...eval.generate.languages import detect, language_of
from ...eval.generate.languages.python import Python
from ...eval.generate.mixed import MixedSuite
from ...eval.generate.project import Project, open_project
from ...eval.generate.redaction import redacting
from ...eval.generate.repository import head_of, present_files
from ...eval.grants import grant_name, read_grant
from ..events import RunCallbacks
from ..store.projects import ProjectRecord, project_at, read_record

DEFAULT_COUNT = 200
MOST_ADDED = 50  # tasks from new commits, before one run


def initialise(
    settings: Settings,
    callbacks: RunCallbacks,
    count: int | None,
    python: str | None,
    variables: tuple[Mapping[str, str], Mapping[str, str]],
    paths: Sequence[str],
) -> dict[str, Any]:
    """Make the tasks of the project around the working folder. An option left out keeps its last value."""
    folder = require_project_folder(project_folder(Path.cwd().resolve()))
    earlier = (
        read_record(folder) if project_at(folder) == folder else ProjectRecord(str(folder), DEFAULT_COUNT)
    )
    project, is_python = _open(earlier, python, *variables, paths)
    record = ProjectRecord(
        folder=str(folder),
        count=count or earlier.count,
        python=str(project.python or ""),
        env=dict(project.env),
        private_env=list(project.private_env),
        paths=list(project.paths),
    )
    record = replace(record, head=(record.tasks == earlier.tasks and earlier.head) or head_of(folder))
    with open_builder(settings, record.tasks, callbacks.progress) as builder:
        found = _prove(builder, project, callbacks)
        record.save()
        suite = MixedSuite(builder, replace(project, is_tested=True), notes=found.pop("notes"))
        suite.fill(record.count, can_plant=is_python)
    replace(record, finished=True).save()
    return {
        "project": str(folder),
        **found,
        "python": record.python or None,
        "env": sorted([*record.env, *record.private_env]),
        "out": str(record.tasks),
        "count": record.count,
        "tasks": sorted(path.parent.name for path in record.tasks.glob("[!.]*/task.toml")),
        "kinds": dict(suite.kinds.most_common()),
        "new": suite.new,
        "dropped": list(suite.dropped.values()),
        "notes": list(dict.fromkeys(suite.notes)),
    }


def _open(
    earlier: ProjectRecord,
    python: str | None,
    typed: Mapping[str, str],
    inherited: Mapping[str, str],
    paths: Sequence[str],
) -> tuple[Project, bool]:
    """Return the project with its interpreter and variables, and whether it is in Python."""
    folder = Path(earlier.folder)
    if not (typed or inherited):
        stored = read_grant(grant_name(folder)).values
        typed, inherited = earlier.env, {name: stored[name] for name in earlier.private_env if name in stored}
        if pythonpath := typed.get("PYTHONPATH"):  # it is stored relative to the project, and not to here
            entries = (str(folder / entry) for entry in pythonpath.split(os.pathsep))
            typed = {**typed, "PYTHONPATH": os.pathsep.join(entries)}
    python = python or (earlier.python if os.access(earlier.python, os.X_OK) else None)
    paths = paths or [str(folder / path) for path in earlier.paths]
    project = open_project(folder, python, typed, inherited, paths)
    files = present_files(folder)
    if language_of(project, files) is not Python:
        return replace(project, python=None), False
    guessed = django_variables(files)
    if not guessed.keys().isdisjoint([*project.env, *project.private_env]):
        guessed = {}
    return replace(project, python=project.python or active_python(), env=guessed | dict(project.env)), True


def _prove(builder: TaskBuilder, project: Project, callbacks: RunCallbacks) -> dict[str, Any]:
    """Run the project's tests in the sandbox, or raise UserError with the cause and what may mend it."""
    present = present_files(project.folder)
    advise = partial(remedies, project.folder, present, {*project.env, *project.private_env})
    with redacting(builder, project) as redactor:
        [files] = redactor.files(present)
        try:
            language = detect(builder, project, files)
            interpreter = project.python or "Cladewright's own Python"
            python = f" on {interpreter}" if isinstance(language, Python) else ""
            variables = "".join(f", with {name}" for name in [*project.env, *project.private_env])
            callbacks.note(
                f"{project.folder}: {language.name}, tested by {language.runner}{python}{variables}."
            )
            tests = len(language.profile(language.prepare(files)).seconds)
        except UserError as error:
            raise UserError("\n".join([str(error), *advise(str(error))])) from None
        notes = list(builder.notes)
    notes += [line for note in notes if "already fail" in note for line in advise(note)]
    callbacks.note(f"{tests} tests pass reliably in the sandbox.")
    return {"language": language.name, "runner": language.runner, "tests": tests, "notes": notes}


def add_new_commits(folder: Path, settings: Settings, callbacks: RunCallbacks) -> None:
    """Mine the commits since the last time. If that fails, the run goes on with the tasks that there are."""
    record, head = read_record(folder), head_of(folder)
    if not record.finished:
        callbacks.warn("`cladewright init` did not finish here. Run it again for the rest of the tasks.")
    if head == record.head:
        return
    python = Path(record.python) if record.python else None
    project = Project(folder, python, record.env, record.private_env, record.paths, since=record.head)
    try:
        with open_builder(settings.adjusted(workers=None), record.tasks, callbacks.progress) as builder:
            suite = MixedSuite(builder, project)
            if not suite.add("mined", MOST_ADDED):
                raise UserError(suite.notes[-1])
    except UserError as error:
        callbacks.warn(f"{error}\nThe next run will try the new commits again.")
        return
    replace(record, head=head).save()
    callbacks.note(f"Tasks added from new commits: {suite.new}.")
