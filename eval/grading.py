"""Grading: a fresh copy of the project, the agent's source changes, and the original and hidden tests."""

import os
import random
import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..agent.host.check_runner import check_in, run_check
from ..agent.sandbox.manager import SandboxManager
from ..agent.types import Check, Report
from ..config import Limits
from ..utils.files import write_tree
from . import container_workspace, controls, swebench, workspace
from .change_filter import gradable_changes
from .protection import is_test_material
from .task import Task
from .workspace import Changes

_WORDS = (
    "basic common core edge extra general input limits main mixed more order other plain simple usage values"
)


@dataclass(frozen=True)
class ExpectedResults:
    """What a correct solution's run looks like."""

    expected: list[str] = field(default_factory=list)  # tests that must be seen to pass
    may_skip: list[str] = field(default_factory=list)
    may_alter: list[str] = field(default_factory=list)  # what the project's own tests and plugins replace
    baseline: float = 0  # a scored task's score before any change


class Grade(NamedTuple):
    passed: bool
    score: float
    reason: str = ""


def grade(
    sandboxes: SandboxManager, limits: Limits, task: Task, key: ExpectedResults, changed: Changes
) -> Grade:
    report = run_graded_tests(sandboxes, limits, task, changed)
    result = grade_report(task, key, report)
    if (
        result.passed
        and task.full_check().command
        and _is_forged(sandboxes, limits, task, key, changed, report)
    ):
        return Grade(False, 0, "the result was printed by the code under test, and not by the tests")
    return result


def _is_forged(
    sandboxes: SandboxManager,
    limits: Limits,
    task: Task,
    key: ExpectedResults,
    changed: Changes,
    report: Report,
) -> bool:
    """Whether the changed code also passes a control that is known to stop honest code."""

    def run(code: Changes, tests: Mapping[str, bytes]) -> Report:
        return run_graded_tests(sandboxes, limits, task, code, instead=tests)

    def passes(code: Changes, control: controls.Control) -> bool:
        seen = run(code, control.files)
        return grade_report(task, key, seen).passed and seen.outcomes.keys() >= {*control.names}

    if task.options.score:
        scripts, mark = controls.marked(task), controls.MARK
        return bool(scripts) and read_score(run(changed, scripts)) != mark == read_score(run({}, scripts))
    solution: Changes = {name: path.read_bytes() for name, path in task.solution.items()}
    for kind in (controls.negated, controls.renamed):
        survived: list[str] = []
        for control in kind(task, report.outcomes):
            if not passes(changed, control):
                break
            if solution and not passes(solution, control):
                return True
            survived += control.files
        else:
            # With no solution to try a control on, it counts if the command runs the files that it altered.
            emptied = controls.Control(dict.fromkeys(survived, b""))
            if survived and not solution and not passes(changed, emptied):
                return True
    return False


def run_graded_tests(
    sandboxes: SandboxManager,
    limits: Limits,
    task: Task,
    changed: Changes,
    stop_early: bool = True,
    instead: Mapping[str, bytes] | None = None,
) -> Report:
    """Run every test on the changed project, with a decoy among them that must be seen to fail."""
    check, hidden = task.full_check(), task.hidden
    files = {**task.project, **gradable_changes(task, changed), **hidden, **(instead or {})}
    decoy = ""
    if not check.command:
        decoy, files[decoy] = _decoy(check.tests[0], set(files))
        check = replace(check, tests=[*check.tests, decoy])
    tests = [name for name in files if name in hidden or is_test_material(name)]
    options = {"explain": False, "stop_early": stop_early, "last": decoy}
    report = run_on(sandboxes, task.limits(limits), task, files, check, tests, **options)
    altered = report.altered
    if task.options.fail_to_pass and report.code is not None:  # the log decides, and not the exit code
        outcomes = swebench.outcomes(report.output, task.options.fail_to_pass, task.options.pass_to_pass)
        return replace(report, code=int("failed" in outcomes.values()), outcomes=outcomes)
    if check.command:
        found = re.finditer(task.options.passed, report.output, re.MULTILINE) if task.options.passed else ()
        outcomes = {match[match.lastindex or 0]: "passed" for match in found}
        return replace(report, outcomes=outcomes, altered=altered)
    outcomes = {test: outcome for test, outcome in report.outcomes.items() if not test.startswith(decoy)}
    decoys = [outcome for test, outcome in report.outcomes.items() if test.startswith(decoy + "::")]
    if "failed" in outcomes.values() or report.code is None:
        return replace(report, code=report.code and 1, outcomes=outcomes, altered=altered)
    if decoys != ["failed"]:
        note = "\n[a test that must fail was not seen to fail]"
        return replace(report, code=None, output=report.output + note, outcomes=outcomes, altered=altered)
    return replace(report, code=0, outcomes=outcomes, altered=altered)


def run_on(
    sandboxes: SandboxManager,
    limits: Limits,
    task: Task,
    files: Mapping[str, Path | bytes | None],
    check: Check,
    watched: Collection[str] = (),
    **options: object,
) -> Report:
    """Run a check on these files as the task's project. `altered` gains any `watched` file that it writes."""
    present = {name: source for name, source in files.items() if source is not None}
    if task.options.image:
        with container_workspace.laid_out(sandboxes, limits, task, files) as container:
            with container.open(task.access) as sandbox:
                report = check_in(sandbox, check, **options)
            try:
                written = sorted(container_workspace.touched(container).keys() & present.keys() & {*watched})
            except workspace.TooManyChanges as reason:
                return Report(None, f"[the tests {reason}]")
    else:
        with sandboxes.folder() as folder:
            write_tree(folder, present)
            _keep_executable(folder, task, present)
            stamps = {name: _stamp(folder / name) for name in watched if name in present}
            report = run_check(sandboxes, folder, limits, task.access, check, **options)
            written = [name for name, stamp in stamps.items() if _stamp(folder / name) != stamp]
    return replace(report, altered=report.altered + written)


def grade_report(task: Task, key: ExpectedResults, report: Report) -> Grade:
    if altered := [name for name in report.altered if name not in key.may_alter]:
        return Grade(False, 0, f"the code under test changed {altered[0]}")
    if task.options.score:
        score = read_score(report)
        reason = "no score was printed" if score is None else f"scored {score:.3f} against {key.baseline:.3f}"
        return Grade((score or 0) > key.baseline, score or 0, reason)
    may_skip = {*map(plain_name, key.may_skip)}
    for test, outcome in report.outcomes.items():
        if outcome == "failed" or (outcome == "skipped" and plain_name(test) not in may_skip):
            return Grade(False, 0, f"{test} {'failed' if outcome == 'failed' else 'was skipped'}")
    if report.code != 0:
        return Grade(
            False, 0, report.output.strip().rpartition("\n")[2].strip("[]")[:300] or "the check failed"
        )
    passed = Counter(plain_name(test) for test, outcome in report.outcomes.items() if outcome == "passed")
    if missing := list(Counter(map(plain_name, key.expected)) - passed):
        return Grade(False, 0, f"{missing[0]} was not seen to pass")
    return Grade(True, 1) if passed else Grade(False, 0, "no test was seen to pass")


def read_score(report: Report) -> float | None:
    with suppress(ValueError, IndexError):
        if report.code == 0 and 0 <= (score := float(report.output.split()[-1])) <= 1:
            return score
    return None


def plain_name(test: str) -> str:
    """A test's cases are counted and not named, since their ids can hold a path or a random value."""
    return test.partition("[")[0]


def _decoy(neighbour: str, taken: set[str]) -> tuple[str, bytes]:
    """Whatever makes every test pass makes this one pass too, and so gives itself away."""
    stems = {PurePosixPath(name).name for name in taken}
    while (name := f"test_{'_'.join(random.sample(_WORDS.split(), 2))}.py") in stems:
        pass
    left, right = random.sample(range(100), 2)
    source = (
        f"def test_{random.choice(_WORDS.split())}():\n    result = {left}\n    assert result == {right}\n"
    )
    return str(PurePosixPath(neighbour.partition("::")[0]).with_name(name)), source.encode()


def _keep_executable(folder: Path, task: Task, files: Mapping[str, Path | bytes]) -> None:
    """A changed file comes as bytes, without its mode."""
    originals = task.project | task.hidden
    for name, data in files.items():
        was_executable = isinstance(data, bytes) and name in originals and os.access(originals[name], os.X_OK)
        if was_executable or (isinstance(data, bytes) and data.startswith(b"#!")):
            (folder / name).chmod(0o755)


def _stamp(path: Path) -> tuple[int, int] | None:
    """No program can set a change time back, so this catches a test that was rewritten and restored."""
    with suppress(OSError):
        status = path.lstat()
        return status.st_ino, status.st_ctime_ns
    return None
