"""Turning a fix that is a patch or a script into the fixed files, by running it in the task's image."""

from dataclasses import replace

from ....agent.host.check_runner import check_in
from ....agent.sandbox.container import engine
from ....agent.types import Check
from ... import container_workspace
from ...workspace import TooManyChanges
from ..builder import CandidateRejected, Contents, TaskBuilder, TaskDraft

FIX, GRADING = ".solution", ".grading"  # an agent's dot-files never reach the grader


def apply_solution(builder: TaskBuilder, draft: TaskDraft, fix: Contents, command: str) -> TaskDraft:
    """`command` runs in the project's folder, with the `fix` files in /solution."""
    with builder.staged(draft) as staged:
        try:
            task = container_workspace.with_image_files(builder.sandboxes, staged)
        except engine.Unavailable as reason:
            raise CandidateRejected("its image cannot be used", str(reason)) from None
        files = {**task.project, **{f"{FIX}/{name}": source for name, source in fix.items()}}
        check = Check(f"rm -rf /solution && mv {FIX} /solution && {command}", timeout=task.options.timeout)
        with container_workspace.laid_out(
            builder.sandboxes, task.limits(builder.settings), task, files
        ) as container:
            with container.open(task.access) as sandbox:
                report = check_in(sandbox, check)
            if not report.passed:
                raise CandidateRejected(
                    "its solution does not run", report.output.strip().rpartition("\n")[2][:300]
                )
            try:
                changed = container_workspace.changes(container, task, everything=True)
            except TooManyChanges as reason:
                raise CandidateRejected("its solution is too large", str(reason)) from None
    if not (solution := {name: content for name, content in changed.items() if content is not None}):
        raise CandidateRejected("its solution writes no file in the working folder")
    return replace(draft, solution=solution)
