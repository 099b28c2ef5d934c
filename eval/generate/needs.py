"""Finding out whether a project's check needs something that a task saved from it would lack."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...agent.host.check_runner import run_check
from ...agent.interactive.project import sandbox_access
from ...agent.sandbox.manager import SandboxManager
from ...agent.types import Report
from ...config import Limits
from ...utils.files import IGNORED_NAMES, write_tree
from ..task import Task
from .builder import Contents

_ERROR = re.compile(r"(?im)^.*(error\b|not found|no such|cannot|can't).*")
_NOISE = re.compile(r"\S*/\S*|0x\w+|\d+")  # paths, addresses and times differ from run to run
_READ_ONLY = re.compile("read-only file system|permission denied", re.IGNORECASE)


class CheckAlone(NamedTuple):
    passes: bool  # the check passes on the files alone
    problem: str  # how it does worse there than in the project, if it does


def compare(sandboxes: SandboxManager, project: Path, task: Task, files: Contents) -> CheckAlone:
    """Run the check on `files` alone, and again with the rest of the project and the user's programs."""
    with sandboxes.folder() as alone, sandboxes.folder() as whole:
        write_tree(alone, files)
        write_tree(whole, files)
        linked = _link_the_rest(whole, project)
        access = sandbox_access(project, os.environ.get("PATH", os.defpath), network=False)
        env = dict(access.env) | dict(task.access.env)
        readable = (project, *access.readable, *task.access.readable)
        access = replace(task.access, readable=readable, env=tuple(env.items()))
        without = run_check(sandboxes, alone, Limits(), task.access, task.full_check(), stop_early=False)
        with_all = run_check(sandboxes, whole, Limits(), access, task.full_check(), stop_early=False)
    known = _errors(with_all)
    errors = [line for pattern, line in _errors(without).items() if pattern not in known]
    is_worse = with_all.passed or (errors and not _READ_ONLY.search(with_all.output))
    if without.passed or not is_worse:
        return CheckAlone(without.passed, "")
    lacking = ", ".join([*linked[:5], "the programs on your PATH"])
    sign = f" ({errors[0][:200]})" if errors else ""
    return CheckAlone(False, f"its check{sign} needs something that a task does not get: one of {lacking}")


def _link_the_rest(copy: Path, project: Path) -> list[str]:
    """Link to whatever the project has and its copy lacks, and name those things."""
    linked = []
    for folder in [copy, *filter(Path.is_dir, copy.rglob("*"))]:
        with suppress(OSError):
            for entry in (project / folder.relative_to(copy)).iterdir():
                if entry.name not in IGNORED_NAMES and not (folder / entry.name).exists():
                    (folder / entry.name).symlink_to(entry)
                    linked.append(str(entry.relative_to(project)))
    return sorted(linked)


def _errors(report: Report) -> dict[str, str]:
    lines = (found[0].removeprefix("E ").strip() for found in _ERROR.finditer(report.output))
    return {_NOISE.sub("", line): line for line in lines}
