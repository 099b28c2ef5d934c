"""Checking that a task is sound: it fails as given, and passes with its solution."""

import ast
import hashlib
import json
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from ..agent.host.runtime import no_progress
from ..agent.models.base import ProgressCallback
from ..agent.sandbox.container import engine
from ..agent.sandbox.manager import SandboxManager
from ..agent.types import Report, is_test, read_score
from ..config import Limits, data_folder
from ..errors import UserError
from ..utils.files import write_atomically
from ..utils.syntax import parse
from ..utils.threads import in_parallel
from .change_filter import discarded
from .environment import Environment, environment_for
from .grading import ExpectedResults, grade_report, plain_name, run_graded_tests
from .protection import is_protected
from .task import Task
from .toolchains import MANIFEST, PROGRAMS, dependency_folder
from .workspace import Changes

RULES = 2  # raised when validation gets stricter, so that remembered tasks are checked again
# How shells, Python, Node, Ruby, C compilers, Go and Cargo say that a program or a library is absent.
_ABSENT = re.compile(
    r"(?m)([\w./-]+): (?:command )?not found$|(?:No module named|Cannot find (?:module|package)) '([^']+)'"
    r"|cannot load such file -- (\S+)|fatal error: (\S+): No such file|no matching package named `(\S+)`"
    r"|(?:no required module provides package|module providing package) ([^\s;:]+)"
)
_BEYOND_A_FIX = re.compile(
    r"fixture '\w+' not found|async def functions are not natively supported|Network is unreachable"
    r"|Temporary failure in name resolution|Could not resolve host|getaddrinfo (EAI_AGAIN|ENOTFOUND)"
)
_SKIPS = re.compile(
    r"\b(mark\.(skip|xfail)|pytest\.(importorskip|skip|xfail)|skip(If|Unless|Test)?\(|expectedFailure)"
)
_WRITES = re.compile(r"""write_(text|bytes)|unlink|remove\(|['"][wa][bt+]?['"]""")


class Invalid(Exception):
    """The task cannot tell a fix from no fix."""


class ValidatedTasks(NamedTuple):
    """What `check_tasks` found, by task name."""

    tasks: list[Task]  # the valid ones
    keys: dict[str, ExpectedResults]
    invalid: dict[str, str]  # why each of the others is left out


def check_tasks(
    sandboxes: SandboxManager,
    limits: Limits,
    tasks: Sequence[Task],
    progress: ProgressCallback = no_progress,
    repeats: int = 1,
    remember: bool = True,
) -> ValidatedTasks:
    """Validate tasks in parallel. With one repeat, a task that was found valid before is not run again."""
    folder = data_folder() / "keys"
    versions = f"{sys.executable} {version('pytest')} {version('cladewright')} {sandboxes.backend} {RULES}"

    def check(task: Task) -> ExpectedResults | str:
        if (name := task.options.dependencies) and not (dependency_folder(name) / MANIFEST).exists():
            return "its dependencies are not in this data folder: delete the task, and make it again"
        environment = environment_for(sandboxes, limits, task)
        try:
            fingerprint = environment.fingerprint()
        except engine.Unavailable as reason:
            return f"its image cannot be used: {reason}"
        if unset := [name for name in task.options.private_env if name not in dict(task.access.env)]:
            return f"a variable has no value here: delete the task, and make it again with --env {unset[0]}"
        stored = folder / f"{hashlib.sha256(f'{fingerprint} {versions}'.encode()).hexdigest()}.json"
        if repeats == 1 and remember:
            with suppress(FileNotFoundError, ValueError):
                return ExpectedResults(**json.loads(stored.read_text()))
        try:
            reference = validate(environment, repeats)
        except Invalid as reason:
            stored.unlink(missing_ok=True)
            return str(reason)
        if remember:
            write_atomically(stored, json.dumps(asdict(reference)), durable=False)
        return reference

    results: dict[str, ExpectedResults | str] = {task.name: "" for task in tasks}  # in the tasks' order
    for done, (task, result) in enumerate(in_parallel(check, tasks, os.cpu_count() or 1), 1):
        results[task.name] = result
        progress("Checking tasks", done, len(tasks))
    keys = {name: result for name, result in results.items() if isinstance(result, ExpectedResults)}
    invalid = {name: result for name, result in results.items() if isinstance(result, str)}
    return ValidatedTasks([task for task in tasks if task.name in keys], keys, invalid)


def usable(suite: ValidatedTasks) -> ValidatedTasks:
    """Return the suite, or raise UserError if none of its tasks is valid."""
    if not suite.tasks:
        name, reason = next(iter(suite.invalid.items()))
        raise UserError(
            f"No task is valid. For example {name}: {reason}. `cladewright tasks check` lists all."
        )
    return suite


def validate(environment: Environment, repeats: int = 1) -> ExpectedResults:
    """Run a task's tests as given and with its solution. Return what a pass looks like, or raise Invalid."""
    try:
        task = environment.task
    except engine.Unavailable as reason:
        raise Invalid(f"its image cannot be used: {reason}") from None
    if task.python and not task.python.is_file():
        raise Invalid(f"its interpreter, {task.python}, does not exist")
    if task.options.toolchain and not shutil.which(program := PROGRAMS[task.options.toolchain]):
        raise Invalid(f"`{program}` is not on the PATH")
    if not task.has_tests:
        raise Invalid("neither it nor its image has tests: add test_*.py, or name a `command`")
    if problem := task.unmatched_pattern():
        raise Invalid(problem)
    solution: Changes = {name: path.read_bytes() for name, path in task.solution.items()}

    def repeated(changed: Changes, stop_early: bool) -> Report:
        first, *others = (run_graded_tests(environment, changed, stop_early) for _ in range(repeats))
        if any(_comparable(task, other) != _comparable(task, first) for other in others):
            raise Invalid("it is flaky: two runs of the same code disagree")
        return first

    given = repeated({}, stop_early=bool(solution))
    solved = repeated(solution, stop_early=True) if solution else None
    reference = _expected_results(task, given, solved)
    if not solved and (module := _missing_library(task, given)):
        raise Invalid(f"its tests import {module}, which cannot be found: install it, or set `pythonpath`")
    is_pytest = not (task.options.command or task.options.runner)
    if not solved and not is_pytest and (needed := _missing_dependency(task, given)):
        raise Invalid(f"its command needs {needed}, which cannot be found in the sandbox")
    if not solved and (sign := _BEYOND_A_FIX.search(" ".join([given.output, *given.messages.values()]))):
        raise Invalid(f"its tests need a pytest plugin or the network, which the sandbox lacks ({sign[0]})")
    if solved and not (grade := grade_report(task, reference, solved)).passed:
        why = ", and ".join(filter(None, [discarded(task, solution), grade.reason]))
        raise Invalid(f"its solution does not pass: {why}{_first_error(solved)}")
    if task.options.score and read_score(given) is None and not solved:
        raise Invalid("its `score` command does not end by printing a number from 0 to 1")
    passes_as_given = given.passed and not task.options.score and not solved
    if passes_as_given or grade_report(task, reference, given).passed:
        raise Invalid("its tests do not fail on the code as given")
    if not (reference.expected or task.options.command or task.options.score or task.options.runner):
        raise Invalid(f"no test was found in it{_first_error(given)}")
    return reference


def _expected_results(task: Task, given: Report, solved: Report | None) -> ExpectedResults:
    report = solved or given
    expected = {test for test, outcome in report.outcomes.items() if outcome != "skipped"}
    may_skip = report.outcomes.keys() - expected
    if task.options.runner:
        expected = {test for test in expected if "::" in test}
    elif not solved and not task.full_check().command:
        # The run may have broken off at an import or an endless loop, so the test files are read as well.
        hung = any("endless loop" in message for message in given.messages.values())
        broke_off = hung or given.code is None or any("::" not in test for test in expected)
        expected = {test for test in expected if "::" in test}
        seen = {*map(plain_name, report.outcomes)}
        for test, skips in _written_tests(task):
            if skips:
                may_skip.add(test)
            elif broke_off and test not in seen and test.partition("::")[0] not in may_skip:
                expected.add(test)
    baseline = (read_score(given) or 0) if task.options.score else 0
    may_alter = report.altered if solved else report.altered + _outputs(task)
    return ExpectedResults(sorted(expected), sorted(may_skip), may_alter, baseline)


def _missing_library(task: Task, given: Report) -> str:
    """Return a missing module that the tests import, unless the agent is asked to write it."""
    messages = "\n".join(given.messages.values())
    for module in re.findall(r"ModuleNotFoundError: No module named '([\w.]+)'", messages):
        exists = any(f"/{module}/" in f"/{name.removesuffix('.py')}/" for name in task.project)
        imported = re.search(rf"(?m)^\s*(import|from) {re.escape(module)}\b", _test_source(task))
        if imported and (exists or module.rpartition(".")[2].lower() not in task.issue.lower()):
            return str(module)
    return ""


def _missing_dependency(task: Task, given: Report) -> str:
    """Return something missing that the tests or the build need, unless the agent is to write it."""
    files = task.project | task.hidden
    fixed = [path for name, path in files.items() if is_protected(task, name)]
    for name in map("".join, _ABSENT.findall(given.output)):
        if name.startswith((".", "/")) and "node_modules" not in name:
            continue
        word = Path(name).name.removesuffix(".h").rpartition(".")[2]
        is_asked_for = word in task.options.command or any(word.encode() in f.read_bytes() for f in fixed)
        if is_asked_for and word.lower() not in task.issue.lower():
            return name
    return ""


def _outputs(task: Task) -> list[str]:
    """Return the files that the tests write. The run as given may have failed before it got there."""
    writing = "\n".join(line for line in _test_source(task).splitlines() if _WRITES.search(line))
    return [name for name in task.project if not name.endswith(".py") and Path(name).name in writing]


def _test_source(task: Task) -> str:
    files = task.project | task.hidden
    tests = (path for name, path in files.items() if is_test(name) and name.endswith(".py"))
    return "\n".join(path.read_text("utf-8", "replace") for path in tests)


def _written_tests(task: Task) -> Iterator[tuple[str, bool]]:
    """Yield the tests that pytest is sure to collect, and whether each is marked to be skipped."""
    files = task.project | task.hidden
    for name in task.full_check().tests:
        if name not in files:
            if name.partition("::")[0] not in files:
                raise Invalid(f"its test file {name} does not exist")
            continue
        try:
            module = parse(files[name].read_bytes())
        except (SyntaxError, ValueError) as error:
            raise Invalid(f"{name} is not valid Python: {error}") from None
        classes = [node for node in module.body if isinstance(node, ast.ClassDef) and _holds_tests(node)]
        scopes = [(name, module.body, list[ast.expr]())]
        scopes += [(f"{name}::{node.name}", node.body, node.decorator_list) for node in classes]
        for prefix, body, class_marks in scopes:
            for node in body:
                if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                    marks = " ".join(map(ast.unparse, node.decorator_list + class_marks))
                    if "fixture" not in marks:
                        yield f"{prefix}::{node.name}", bool(_SKIPS.search(f"{marks} {ast.unparse(node)}"))


def _holds_tests(node: ast.ClassDef) -> bool:
    return node.name.startswith("Test") or any(ast.unparse(base).endswith("TestCase") for base in node.bases)


def _comparable(task: Task, report: Report) -> object:
    outcomes = Counter((plain_name(test), outcome) for test, outcome in report.outcomes.items())
    return report.code, outcomes, read_score(report) if task.options.score else None


def _first_error(report: Report) -> str:
    lines = next(iter(report.messages.values()), "").strip().splitlines()
    return f" ({lines[-1].removeprefix('E').strip()[:200]})" if lines else ""
