"""Turning a fix that is a patch or a script into the fixed files, by running it in the task's image."""

from dataclasses import replace

from ....agent.host.check_runner import check_in
from ....agent.sandbox.container import engine
from ....agent.sandbox.manager import Sandbox
from ....agent.types import Check
from ...environment import ContainerEnvironment
from ...workspace import TooManyChanges
from ..builder import CandidateRejected, Contents, TaskBuilder, TaskDraft

FIX, GRADING = ".solution", ".grading"  # an agent's dot-files never reach the grader


def apply_solution(builder: TaskBuilder, draft: TaskDraft, fix: Contents, command: str) -> TaskDraft:
    """Return the draft with what `command` writes as its solution. It finds the `fix` files in /solution."""
    with builder.staged(draft) as task:
        check = Check(f"rm -rf /solution && mv {FIX} /solution && {command}", timeout=task.options.timeout)

        def run(sandbox: Sandbox) -> None:
            report = check_in(sandbox, check)
            if not report.passed:
                last_line = report.output.strip().rpartition("\n")[2]
                raise CandidateRejected("its solution does not run", last_line[:300])

        environment = ContainerEnvironment(builder.sandboxes, task.limits(builder.settings), task)
        added = {f"{FIX}/{name}": source for name, source in fix.items()}
        try:
            _, changed = environment.edit(run, added, keep_all=True)
        except engine.Unavailable as reason:
            raise CandidateRejected("its image cannot be used", str(reason)) from None
        except TooManyChanges as reason:
            raise CandidateRejected("its solution is too large", str(reason)) from None
    if not (solution := {name: content for name, content in changed.items() if content is not None}):
        raise CandidateRejected("its solution writes no file in the working folder")
    return replace(draft, solution=solution)
