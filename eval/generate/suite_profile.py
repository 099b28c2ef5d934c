"""Finding out which of a project's tests can be relied on, and what code each of them runs."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from ...agent.host.check_runner import run_check
from ...agent.types import Check, Report, is_test
from ...errors import UserError
from ...utils import threads
from ...utils.files import content, write_atomically, write_tree
from ...utils.formatting import first_few
from ..protection import is_test_material
from ..task import Task
from .builder import Contents, TaskBuilder, TaskDraft
from .project import Project
from .selection import file_of, missing_dependencies, with_outcome

PLUGIN = "_cladewright_tracer"
SUITE_SECONDS = 1800
SLOW_SECONDS = 1  # of CPU time; a task runs its tests many times in a night
TRACING_SLOWDOWN = 20
NO_TESTS_FOUND = 5  # pytest's exit code
_HAS_CASES = re.compile(rb"(?m)^class \w+\(.*Test")
_NOT_SOURCE = re.compile(
    r"^(docs?|examples?|benchmarks?|testing)/|(^|/)(setup|noxfile|_version|manage|run_?tests)\.py$"
)


class Trace(BaseModel):
    seconds: float
    lines: dict[str, list[int]]


_Run = tuple[Report, dict[str, Trace]]


@dataclass(frozen=True)
class SuiteProfile:
    """A project's reliable tests, with their times and coverage."""

    seconds: dict[str, float]  # of each reliable test
    coverage: dict[str, dict[int, list[str]]]  # file, then line: the reliable tests that run it
    flaky: list[str]

    def tests_of(self, file: str, lines: Iterable[int] | None = None) -> list[str]:
        covered = self.coverage.get(file, {})
        tests = (covered.get(line, ()) for line in (covered if lines is None else lines))
        return sorted({*chain.from_iterable(tests)})


def is_source(name: str) -> bool:
    return name.endswith(".py") and not is_test_material(name) and not _NOT_SOURCE.search(name)


def profile_suite(builder: TaskBuilder, project: Project, files: Contents) -> SuiteProfile:
    """Run the tests plain, backwards and traced. A test is reliable if it passes all three times."""
    options = project.options(files) | {"base": builder.share(project.name, files), "tests": ["."]}
    with builder.staged(TaskDraft("Profile the tests.", {}, options=options)) as task:
        run = partial(_remembered_run, builder, project, task)
        check = replace(task.full_check(), tests=[], timeout=SUITE_SECONDS, test_timeout=3 * SLOW_SECONDS)
        builder.progress("Running the project's tests", 0, 3)
        first, times = run(check)
        passed = [test for test in with_outcome(first, "passed") if is_test(file_of(test)) and test in times]
        if not passed:
            raise UserError(_why_none_passes(project, first))
        quick = [test for test in passed if times[test].seconds < SLOW_SECONDS]
        check = replace(check, tests=quick or passed, test_timeout=TRACING_SLOWDOWN * SLOW_SECONDS)
        builder.progress("Running the project's tests", 1, 3)
        slow = [test for test in times if times[test].seconds >= SLOW_SECONDS and test not in check.tests]
        failed = [test for test in with_outcome(first, "failed") if test not in slow]
        again = [*check.tests, *(test for test in failed if test in times)]
        backwards = threads.start(partial(run, replace(check, tests=again), backwards=True))
        third, traces = run(check, sources=list(filter(is_source, files)))
        builder.progress("Running the project's tests", 2, 3)
        second, _ = backwards.result()
    steady = {*with_outcome(second, "passed")} & {*with_outcome(third, "passed")} & traces.keys()
    reliable = [test for test in check.tests if test in steady]
    broken = [test for test in failed if second.outcomes.get(test) != "passed"]
    flaky = sorted({*again} - steady - {*broken})
    left_out = {
        f"already fail{_missing(project, first)}": broken,
        "are flaky, or depend on their order": flaky,
        f"are slow (over {SLOW_SECONDS} s of CPU time)": slow,
    }
    notes = [f"Left out {len(t)} tests that {why}: {first_few(t, 3)}" for why, t in left_out.items() if t]
    builder.notes += notes
    if not reliable:
        problem = f"No test in {project.folder} passes every time. Make them steady."
        raise UserError(" ".join([problem, *notes]))
    coverage: dict[str, dict[int, list[str]]] = {}
    for test in reliable:
        for file, lines in traces[test].lines.items():
            if file not in files or not is_source(file):
                continue
            for line in lines:
                coverage.setdefault(file, {}).setdefault(line, []).append(test)
    return SuiteProfile({test: times[test].seconds for test in reliable}, coverage, flaky)


def _remembered_run(
    builder: TaskBuilder,
    project: Project,
    task: Task,
    check: Check,
    backwards: bool = False,
    sources: Collection[str] = (),
) -> _Run:
    """Run the tests, unless an earlier command has, with the same code and in the same conditions."""
    wanted = {"backwards": backwards, "sources": sources}
    limits = [builder.settings.readable, builder.settings.memory_mb, builder.sandboxes.backend]
    key = ascii([task.digest, task.access, project.libraries, limits, check, wanted])
    stored = builder.out / ".profiles" / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
    with suppress(FileNotFoundError, ValidationError):
        return TypeAdapter(_Run).validate_json(stored.read_bytes())
    report, traces = _run(builder, task, check, wanted)
    if traces and with_outcome(report, "passed"):
        brief = Report(report.code, "\n".join(missing_dependencies(report)), report.outcomes)
        write_atomically(stored, TypeAdapter(_Run).dump_json((brief, traces)).decode(), durable=False)
    return report, traces


def _run(builder: TaskBuilder, task: Task, check: Check, wanted: dict[str, object]) -> _Run:
    tests = {name: file for name, file in task.project.items() if name.endswith(".py") and is_test(name)}
    cases = [name for name, file in tests.items() if _HAS_CASES.search(content(file))]
    unusual = {name for path in cases if re.fullmatch(r"test(?!_).*|.*tests\.py", name := Path(path).name)}
    request = json.dumps(wanted | {"unittest": sorted(unusual)}).encode()
    source = Path(__file__).with_name("coverage_plugin.py")
    plugin: Contents = {f"{PLUGIN}.py": source, f"{PLUGIN}.json": request}
    check = replace(check, arguments=["-p", PLUGIN, "--tb=line"])
    with builder.sandboxes.folder() as folder:
        write_tree(folder, {**task.project, **plugin})
        report = run_check(builder.sandboxes, folder, builder.settings, task.access, check, stop_early=False)
        notes = folder / f"{PLUGIN}.json"
        written = notes.read_bytes() if notes.is_file() and not notes.is_symlink() else b""
    try:
        return report, TypeAdapter(dict[str, Trace]).validate_json(written)
    except ValidationError:
        return report, {}


def _why_none_passes(project: Project, report: Report) -> str:
    if missing := _missing(project, report):
        return f"The tests of {project.folder} cannot run{missing}."
    if report.code in (0, NO_TESTS_FOUND):
        return f"pytest ran no tests in {project.folder}: it found none, or all were skipped. Add some."
    said = next(iter(report.messages.values()), "") or report.output
    return f"Every test of {project.folder} fails. Make them pass first. pytest said:\n{said.strip()[-800:]}"


def _missing(project: Project, report: Report) -> str:
    if not (causes := missing_dependencies(report)):
        return ""
    where = "Give --python an interpreter that has it"
    if project.python:
        where = f"Install it for {project.python}, or give --python another"
    return f" (a dependency is missing: {first_few(causes, 3)}. {where})"
