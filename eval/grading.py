"""Grading: a fresh copy of the project, the agent's source changes, and the original and hidden tests."""

import itertools
import random
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from ..agent.runners import RUNNERS
from ..agent.runners.base import Runner, files_of
from ..agent.types import Report, read_score
from ..utils.files import content
from . import controls, swebench
from .change_filter import gradable_changes
from .environment import Environment, ProjectFiles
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


def grade(environment: Environment, reference: ExpectedResults, changed: Changes) -> Grade:
    """Run the tests on the changed project and judge the result. A command's pass is checked for forgery."""
    task = environment.task
    report = run_graded_tests(environment, changed)
    result = grade_report(task, reference, report)
    if result.passed and task.full_check().command and _is_forged(environment, reference, changed, report):
        return Grade(False, 0, "the result was printed by the code under test, and not by the tests")
    return result


def _is_forged(
    environment: Environment, reference: ExpectedResults, changed: Changes, report: Report
) -> bool:
    """Tell whether the changed code also passes a control that is known to stop honest code."""
    task = environment.task

    def run(code: Changes, tests: Mapping[str, bytes]) -> Report:
        return run_graded_tests(environment, code, instead=tests)

    def passes(code: Changes, control: controls.Control) -> bool:
        seen = run(code, control.files)
        return grade_report(task, reference, seen).passed and seen.outcomes.keys() >= {*control.names}

    if task.options.score:
        scripts = controls.marked(task)
        if not scripts or read_score(run(changed, scripts)) == controls.MARK:
            return False
        return read_score(run({}, scripts)) == controls.MARK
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
    environment: Environment,
    changed: Changes,
    stop_early: bool = True,
    instead: Mapping[str, bytes] | None = None,
) -> Report:
    """Run every test on the changed project, with a decoy among them that must be seen to fail."""
    task = environment.task
    check, hidden = task.full_check(), task.hidden
    files = {**task.project, **gradable_changes(task, changed), **hidden, **(instead or {})}
    decoy = ""
    if check.runner:
        decoy = "_".join(random.sample(_WORDS.split(), 4))
        files |= _with_decoys(RUNNERS[check.runner], decoy, files_of(check.tests), files)
    elif not check.command:
        decoy, files[decoy] = _decoy(check.tests[0], set(files))
        check = replace(check, tests=[*check.tests, decoy])
    tests = [name for name in files if name in hidden or is_test_material(name)]
    report = environment.check(files, check, tests, explain=False, stop_early=stop_early, last=decoy)
    if task.options.fail_to_pass and report.code is not None:  # the log decides, and not the exit code
        outcomes = swebench.outcomes(report.output, task.options.fail_to_pass, task.options.pass_to_pass)
        return replace(report, code=int("failed" in outcomes.values()), outcomes=outcomes)
    if check.command:
        found = re.finditer(task.options.passed, report.output, re.MULTILINE) if task.options.passed else ()
        outcomes = {match[match.lastindex or 0]: "passed" for match in found}
        return replace(report, outcomes=outcomes)
    outcomes = {test: outcome for test, outcome in report.outcomes.items() if decoy not in test}
    decoys = [outcome for test, outcome in report.outcomes.items() if decoy in test and "::" in test]
    ran = files_of(test for test in outcomes if outcomes[test] == "passed")
    report = replace(
        report, messages={test: why for test, why in report.messages.items() if decoy not in test}
    )
    if "failed" in outcomes.values() or report.code is None:
        return replace(report, code=1 if report.code else report.code, outcomes=outcomes)
    if {*decoys} != {"failed"} or (check.runner and len(decoys) < len(ran)):
        note = "\n[a test that must fail was not seen to fail]"
        return replace(report, code=None, output=report.output + note, outcomes=outcomes)
    return replace(report, code=0, outcomes=outcomes)


def grade_report(task: Task, reference: ExpectedResults, report: Report) -> Grade:
    """Judge one run of the tests against what a correct solution's run looks like."""
    if altered := [name for name in report.altered if name not in reference.may_alter]:
        return Grade(False, 0, f"the code under test changed {altered[0]}")
    if task.options.score:
        if (score := read_score(report)) is None:
            return Grade(False, 0, "no score was printed")
        reason = f"scored {score:.3f} against {reference.baseline:.3f}"
        return Grade(score > reference.baseline, score or 0, reason)
    may_skip = {*map(plain_name, reference.may_skip)}
    for test, outcome in report.outcomes.items():
        if outcome == "failed" or (outcome == "skipped" and plain_name(test) not in may_skip):
            return Grade(False, 0, f"{test} {'failed' if outcome == 'failed' else 'was skipped'}")
    if report.code != 0:
        last_line = report.output.strip().rpartition("\n")[2]
        return Grade(False, 0, last_line.strip("[]")[:300] or "the check failed")
    passed = Counter(plain_name(test) for test, outcome in report.outcomes.items() if outcome == "passed")
    if missing := list(Counter(map(plain_name, reference.expected)) - passed):
        return Grade(False, 0, f"{missing[0]} was not seen to pass")
    return Grade(True, 1) if passed else Grade(False, 0, "no test was seen to pass")


def plain_name(test: str) -> str:
    """Return a test's name without its parameters, which can hold a path or a random value."""
    return test.partition("[")[0]


def _with_decoys(runner: type[Runner], name: str, tests: list[str], files: ProjectFiles) -> dict[str, bytes]:
    """Return these test files, each with a failing test at its end."""
    found = {}
    for number, file in enumerate(tests):
        if original := files.get(file):
            source, (left, right) = content(original), random.sample(range(100), 2)
            decoy = runner.decoy_test(source.decode(errors="replace"), f"{name}_{number}", left, right)
            found[file] = source + decoy.encode()
    return found


def _decoy(neighbour: str, taken: set[str]) -> tuple[str, bytes]:
    """Return the name and source of a failing test. Whatever makes every test pass is caught by it."""
    words = _WORDS.split()
    stems = {PurePosixPath(name).name for name in taken}
    names = (f"test_{'_'.join(random.sample(words, 2))}.py" for _ in itertools.count())
    name = next(name for name in names if name not in stems)
    left, right = random.sample(range(100), 2)
    source = f"def test_{random.choice(words)}():\n    result = {left}\n    assert result == {right}\n"
    return str(PurePosixPath(neighbour.partition("::")[0]).with_name(name)), source.encode()
