"""Saving a job as a task, so that a run can learn from it."""

import itertools
import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from ...agent.host.runtime import no_progress
from ...agent.interactive import safe_fs
from ...agent.interactive.git_guard import GitFolders
from ...agent.interactive.gitignore import IgnoreRules
from ...agent.interactive.project import project_python, slug
from ...agent.interactive.session import Session
from ...agent.interactive.snapshots import Files, Snapshots
from ...agent.sandbox.manager import SandboxManager
from ...agent.sandbox.spec import site_folders
from ...agent.types import is_test
from ...config import Limits, data_folder
from ...errors import UserError
from ...utils.credentials import secrets_in_variables
from ...utils.files import IGNORED_NAMES, content, write_tree
from ..environment import environment_for
from ..grants import extend_grant
from ..task import BUNDLED, OWN_PARTS, read_task
from ..validation import Invalid, validate
from . import needs
from .builder import Contents, TaskBuilder
from .languages import LANGUAGES, language_of
from .languages.base import Language
from .languages.python import Python
from .project import Project

TIMEOUT, TEST_TIMEOUT = 120, 30
_PYTEST = re.compile(r"((uv|poetry|pdm) run +)?(\S*python[\d.]* +-m +|\S*/)?(pytest|py\.test)( [^;&|<>$`]*)?")
_TAKES_VALUE = ("-k", "-m", "-c", "-o", "-p", "--ignore", "--deselect")
_ENVIRONMENTS = {".venv", "venv", "node_modules"}


@dataclass(frozen=True)
class Saved:
    """A task that `/task` has written."""

    folder: Path
    has_solution: bool
    left_out: list[str]  # secrets, links and files with no copy


def save_task(session: Session, turns: int = 1, check: str = "", passed: str = "") -> Saved:
    """Save the last turns as a task: the project as it was before them, with the tests as they are now."""
    jobs = [record for record in session.chat.turns if not record.read_only]
    if not 1 <= turns <= len(jobs):
        raise UserError(f"This conversation has {len(jobs)} turns to save. Ask for something first.")
    job = jobs[-turns:]
    check = check or session.check or job[-1].check
    with session.folder.snapshots() as snapshots, session.sandboxes.folder() as scratch:
        if not snapshots.has(job[0].step):
            raise UserError("The files from before that turn are no longer kept. Try the job again.")
        session.folder.find_secrets(snapshots)
        secrets, before = session.folder.secrets, snapshots.before(job[0].step)
        wanted = _project_names(snapshots, {**before, **snapshots.files})
        start = {name: v for name, v in before.items() if name in wanted and not v.is_folder}
        now = {name: v for name, v in snapshots.files.items() if name in wanted and not v.is_folder}
        left_out = {
            name
            for name, version in {*start.items(), *now.items()}
            if not (version.is_file and version.copied)
            or name.partition("/")[0].lower() in OWN_PARTS
            or name in session.folder.private.names
            or secrets.are_in(name, snapshots.content(version))
        }
        old = _laid_out(scratch / "before", snapshots, {n: start[n] for n in start.keys() - left_out})
        new = _laid_out(scratch / "today", snapshots, {n: now[n] for n in now.keys() - left_out})
        repository = Project(session.folder.path, None)
        language = None if passed else _language(check, repository, new)
        if language:
            old, new = language.prepare(old), language.prepare(new)
        project = {name: file for name, file in old.items() if not is_test(name)}
        project |= {name: file for name, file in new.items() if is_test(name)}
        changed = (
            name for name in new if name not in project or content(project[name]) != content(new[name])
        )
        fix = {f"solution/{name}": new[name] for name in changed}
        # One family for each project, in the split that the editor reads.
        options: dict[str, Any] = {"family": f"saved-{slug(repository.folder.name)}", "split": "train"}
        options |= {"kind": "own", "timeout": TIMEOUT, "test_timeout": TEST_TIMEOUT}
        if language:
            builder = TaskBuilder(session.sandboxes, session.settings, scratch, no_progress, repeats=1)
            options |= language(builder, repository, new).settings(new)
            options["tests"] = _named_tests(
                check, [n for n in language.test_files(new) if language.can_run_on(n, old)]
            )
        else:
            options |= _options(repository.folder, project, secrets.hide(check or "pytest"), passed)
        if variables := _needed_variables(session.folder.env, check, new):
            grant = extend_grant(f"/task in {repository.folder}", variables, [])
            options |= {"private_env": sorted(variables), "grant": grant}
        own = {
            "issue.md": "\n\n".join(past.text for past in job).encode(errors="replace") + b"\n",
            "task.toml": tomli_w.dumps(options).encode(),
        }
        faults = []
        for files in [project | fix, project] if fix else [project]:  # today's code may not be a solution
            draft = scratch / str(len(files))
            _write(draft, files | own)
            fault = _why_invalid(session.sandboxes, draft)
            faults.append(fault)
            if not fault and files is project:  # with no solution, nothing has shown that a fix can pass
                passes, fault = needs.compare(session.sandboxes, snapshots.folder, read_task(draft), new)
                if passes and project.keys() <= new.keys():  # a solution cannot delete a file
                    fault = faults[0]
                if fault:
                    raise UserError(f"No fix could pass that task, since {fault}. Name another check.")
            if not fault:
                folder = _free_name(slug(job[0].text))
                _write(folder, files | own)
                return Saved(folder, files is not project, sorted(left_out))
    raise UserError(
        f"That is not a usable task, since {fault}. A task needs a test that fails before the fix, "
        "and that runs without ignored files: add one, or name another check, and use /task again."
    )


def _needed_variables(given: Mapping[str, str], check: str, files: Contents) -> dict[str, str]:
    """Return the session's variables, without paths to the real project or secrets that it never names."""

    def is_needed(name: str) -> bool:
        if not secrets_in_variables({name: given[name]}):
            return name not in ("PATH", "PYTHONPATH")
        return name in check or any(name.encode() in content(file) for file in files.values())

    return {name: given[name] for name in filter(is_needed, given)}


def _language(check: str, project: Project, files: Contents) -> type[Language] | None:
    """Return the language whose usual runner the check starts, unless that is pytest."""
    if check:
        usual = (language for language in LANGUAGES if re.match(language.usual_command, check))
        return None if re.search("[;&|<>$`]", check) else next(usual, None)
    with suppress(UserError):  # it has no tests, which validation will say
        if (language := language_of(project, files)) is not Python:
            return language
    return None


def _named_tests(check: str, files: list[str]) -> list[str]:
    """Return the test files that the check names, itself or by their folder, or else all."""
    paths = [word.strip("'\"").removesuffix("...") for word in check.split() if re.search("[./]", word)]
    return [name for name in files if any(map(Path(name).is_relative_to, paths))] or files


def _options(folder: Path, project: Contents, check: str, passed: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    python, pytest = project_python(folder), _PYTEST.fullmatch(check)
    if python and (not pytest or any((site / "pytest").is_dir() for site in site_folders(python))):
        options["python"] = str(python)
    if any(name.startswith("src/") and name.endswith(".py") for name in project):
        options["pythonpath"] = ["src"]
    if pytest:
        return options | _pytest_options(pytest[5] or "", project)
    if not passed:
        raise UserError(
            f"A task with the command `{check}` needs a pattern for the line that each passing test prints, "
            "since an exit code is easy to fake. For example: /task --passed '^ok (.*)'"
        )
    if compiler := {"go": "go", "cargo": "rust"}.get(check.partition(" ")[0]):
        options["toolchain"] = compiler
    return options | {"command": check, "passed": passed}


def _pytest_options(given: str, project: Contents) -> dict[str, list[str]]:
    try:
        words = shlex.split(given)
    except ValueError as error:
        raise UserError(f"The check cannot be read: {error}. Correct its quotes.") from None
    tests, arguments = [], []
    for previous, word in itertools.pairwise(["", *words]):
        if word.startswith("-") or previous in _TAKES_VALUE:
            arguments.append(word)
        elif (path := os.path.normpath(word)).partition("::")[0] in project:
            tests.append(path)
        elif inside := [name for name in sorted(project) if name.startswith(path + "/")]:
            tests += [name for name in inside if re.search(r"(/test_[^/]*|_test)\.py$", name)]
        elif path != ".":
            arguments.append(word)
    return {"tests": tests, "pytest_args": arguments}


def _project_names(snapshots: Snapshots, files: Files) -> set[str]:
    """Return the names without environments, caches and what git ignores."""
    git = GitFolders(files)
    names = {
        name
        for name in files
        if (IGNORED_NAMES | _ENVIRONMENTS).isdisjoint(name.split("/"))
        and not git.split(name)
        and not any(f"{parent}/pyvenv.cfg" in files for parent in safe_fs.parents(name))
    }
    return names - IgnoreRules(snapshots).ignored(name for name in names if not files[name].is_folder)


def _laid_out(folder: Path, snapshots: Snapshots, files: Files) -> Contents:
    _write(folder, {name: snapshots.content(version) for name, version in files.items()})
    for name in (name for name, version in files.items() if version.mode & 0o100):
        (folder / name).chmod(0o755)
    return {name: folder / name for name in sorted(files)}


def _write(folder: Path, files: Contents) -> None:
    folder.mkdir(0o700, parents=True)
    write_tree(folder, files)


def _why_invalid(sandboxes: SandboxManager, draft: Path) -> str:
    try:
        validate(environment_for(sandboxes, Limits(), read_task(draft)))
    except (Invalid, UserError) as reason:
        return str(reason).replace(str(draft), "it").rstrip(".")
    return ""


def _free_name(stem: str) -> Path:
    folder = data_folder() / "tasks"
    names = (folder / (f"{stem}-{number}" if number > 1 else stem) for number in itertools.count(1))
    return next(name for name in names if not (name.exists() or (BUNDLED / name.name).exists()))
