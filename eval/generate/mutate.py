"""Tasks from planted bugs: a mutation of code that the tests run, kept if they catch it."""

import hashlib
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count as counting

import libcst as cst

from ...agent.types import Report, is_test
from ...errors import UserError
from ...utils.files import content
from ...utils.syntax import parse
from ..grading import plain_name
from .builder import BuildResult, Candidate, CandidateRejected, Contents, TaskBuilder, TaskDraft
from .functions import Function, family, functions
from .languages import language_of
from .languages.python import Python
from .mutation_operators import Mutation, Source
from .project import Project
from .redaction import redacting
from .repository import present_files
from .selection import busiest_files, file_of, interleave, last_line, varied, with_outcome
from .suite_profile import SuiteProfile, profile_suite

MAX_FILES, MAX_TESTS, MAX_INDIRECT_TESTS = 2, 20, 6
PAIR_EVERY = 8  # candidates
HANG_SECONDS = 40  # for a bug that makes a test wait for ever
_HANG = re.compile(r"probably an endless loop|\[stopped after")
_BLATANT = re.compile(r"^E +(NameError|UnboundLocalError|SyntaxError)\b", re.M)


@dataclass(frozen=True)
class Mutant:
    """One or two mutations of one function."""

    file: str
    source: Source
    function: Function
    mutations: Sequence[Mutation]

    @property
    def digest(self) -> str:
        """A short id, which stays the same when other functions change."""
        lines, offsets = self.function.lines, self.source.offsets
        start, end = offsets[lines.start], offsets[lines.stop]
        edits = [(edit.start - start, edit.end - start, edit.text) for edit in self.mutations]
        identity = ascii([self.file, self.source.text[start:end], edits])
        return hashlib.sha256(identity.encode()).hexdigest()[:6]


def mutate(builder: TaskBuilder, project: Project, count: int) -> BuildResult:
    with redacting(builder, project) as redactor:
        [files] = redactor.files(present_files(project.folder))
        return _plant_bugs(builder, project, files, count)


def _plant_bugs(builder: TaskBuilder, project: Project, files: Contents, count: int) -> BuildResult:
    if not any(map(Python.is_test_code, files)):
        language = language_of(project, files)
        raise UserError(
            f"{project.folder} is in {language.name}, and bugs are planted only in Python. "
            "Use `tasks mine` or `tasks stub`."
        )
    profile = profile_suite(builder, project, files)
    profile = replace(
        profile, coverage={f: lines for f, lines in profile.coverage.items() if project.covers(f)}
    )
    if not profile.coverage:
        raise UserError(
            f"The tests that pass run none of the code in {', '.join(project.paths) or project.folder}, "
            "so they would catch no bug. "
            "They must import it from the top folder or from src/, and call it in their own process."
        )
    generator = MutantGenerator(builder, project, files, profile, builder.share(project.name, files))
    shortfall = "The code that the tests run has no room for more"
    return builder.make(generator.candidates(), count, repr([generator.base, project.libraries]), shortfall)


@dataclass(frozen=True)
class MutantGenerator:
    """Turns mutants of the code that the tests run into candidates."""

    builder: TaskBuilder
    project: Project
    files: Contents
    profile: SuiteProfile
    base: str

    def candidates(self) -> Iterator[Candidate]:
        """Yield one for every function before a second for any, so that there are many families."""
        queues: list[tuple[float, list[Mutant]]] = []
        for done, file in enumerate(sorted(self.profile.coverage)):
            self.builder.progress("Reading the code", done, len(self.profile.coverage))
            queues += self._mutants_by_function(file)
        queues.sort(key=lambda queue: queue[0])
        names = set()
        for mutant in interleave(mutants for _, mutants in queues):
            if (name := f"{self._family(mutant)}-{mutant.digest}") not in names:
                names.add(name)
                yield Candidate(name, partial(self._build, mutant))

    def _mutants_by_function(self, file: str) -> Iterator[tuple[float, list[Mutant]]]:
        """Yield each function's random rank and its mutants. Neither depends on other functions."""
        data = content(self.files[file])
        try:
            parse(data)  # the project's Python may be newer than ours
            source = Source(data)
            lines = self.profile.coverage[file]
            covered = [mutation for mutation in source.mutations() if mutation.line in lines]
        except (cst.ParserSyntaxError, SyntaxError, UnicodeError, RecursionError):
            self.builder.notes.append(f"Left out {file}, which cannot be parsed.")
            return
        for function in functions(data):
            rng = random.Random(ascii([self.builder.settings.seed, file, function.name]))
            place = rng.random()
            mutations = [mutation for mutation in covered if mutation.line in function.lines]
            rng.shuffle(mutations)
            kinds = sorted({mutation.kind for mutation in mutations})
            kinds = rng.sample(kinds, len(kinds))
            mutations = interleave([each for each in mutations if each.kind == kind] for kind in kinds)
            yield place, [Mutant(file, source, function, group) for group in _some_in_pairs(mutations, rng)]

    def _family(self, mutant: Mutant) -> str:
        return family(self.project.name, mutant.file, mutant.function.name)

    def _build(self, mutant: Mutant) -> TaskDraft:
        tests = self._tests_for(mutant)
        seconds = [self.profile.seconds[test] for test in tests]
        options = self.project.options(self.files) | {
            "family": self._family(mutant),
            "kind": "planted",
            "level": mutant.mutations[0].kind if len(mutant.mutations) == 1 else "two sites",
            "base": self.base,
            "tests": tests,
            "timeout": 120,
            "test_timeout": max(3, round(10 * max(seconds))),
        }
        draft = TaskDraft("A bug.", {}, solution={mutant.file: self.files[mutant.file]}, options=options)
        with self.builder.staged(draft) as task:
            check = replace(
                task.full_check(),
                timeout=HANG_SECONDS + 2 * sum(seconds),
                test_timeout=0.5 + 4 * max(seconds),
            )

            def run_with(mutations: Sequence[Mutation], full: bool) -> Report:
                files: Contents = {**task.project, mutant.file: mutant.source.with_mutations(mutations)}
                report = self.builder.run(files, check, task.access, explain=full, stop_early=not full)
                return _require_caught(report)

            if len(mutant.mutations) > 1:  # fixing only one must not be enough
                for mutation in mutant.mutations:
                    run_with([mutation], full=False)
            report = run_with(mutant.mutations, full=True)
        failing = with_outcome(report, "failed")
        visible, hidden, cut = self._hide_some(failing)
        options |= {
            "tests": [test for test in tests if plain_name(test) not in cut],
            "hidden_tests": [test for test in tests if plain_name(test) in cut],
        }
        files = {mutant.file: mutant.source.with_mutations(mutant.mutations), **visible}
        issue = _issue(failing[0], report.messages[failing[0]])
        return TaskDraft(issue, files, hidden, draft.solution, options)

    def _tests_for(self, mutant: Mutant) -> list[str]:
        """Return the tests that run the changed lines, and a few that run the rest of the function."""
        direct = [self.profile.tests_of(mutant.file, [mutation.line]) for mutation in mutant.mutations]
        files = interleave(busiest_files(tests, MAX_FILES) for tests in direct)[:MAX_FILES]
        near = interleave(varied((t for t in tests if file_of(t) in files), MAX_TESTS) for tests in direct)
        others = self.profile.tests_of(mutant.file, mutant.function.lines)
        others = [test for test in others if file_of(test) in files and test not in near]
        return sorted({*near[:MAX_TESTS], *varied(others, MAX_INDIRECT_TESTS)})

    def _hide_some(self, failing: list[str]) -> tuple[Contents, Contents, set[str]]:
        """Cut out every second failing test. Return the cut files, the whole ones, and the tests cut."""
        wanted = list(dict.fromkeys(map(plain_name, failing)))[1::2]
        visible, cut = {}, set()
        for file in dict.fromkeys(map(file_of, wanted)):
            data = content(self.files[file])
            cuts = {f"{file}::{test.name.replace('.', '::')}": test for test in functions(data)}
            chosen = [test for test in wanted if test in cuts and _is_separable(cuts[test], data)]
            if chosen and (text := _without(data, [cuts[test] for test in chosen])):
                visible[file] = text
                cut |= {*chosen}
        return visible, {file: self.files[file] for file in visible}, cut


def _some_in_pairs(mutations: list[Mutation], rng: random.Random) -> Iterator[list[Mutation]]:
    for mutation, turn in zip(mutations, counting(rng.randrange(PAIR_EVERY)), strict=False):
        other_lines = (other for other in mutations if other.line != mutation.line)
        apart = [other for other in other_lines if other.end <= mutation.start or mutation.end <= other.start]
        if apart and turn % PAIR_EVERY == 0:
            yield [mutation, rng.choice(apart)]
        yield [mutation]


def _require_caught(report: Report) -> Report:
    failing = with_outcome(report, "failed")
    if report.passed:
        raise CandidateRejected("no test catches it")
    if any(map(_HANG.search, [report.output, *report.messages.values()])):
        raise CandidateRejected("it makes a test hang")
    if not failing or not all("::" in test for test in failing):
        raise CandidateRejected("it stops the tests from running at all", last_line(report))
    if _BLATANT.search(report.messages[failing[0]]):
        raise CandidateRejected("the error would give it away")
    return report


def _is_separable(test: Function, file: bytes) -> bool:
    """Tell whether a test can be cut out: nothing in the file calls it, and no class inherits it."""
    *owners, name = map(re.escape, test.name.split("."))
    uses = "|".join([rf"(?<!def )\b{name}\b", *(rf"class \w+\([^)]*\b{owner}\b" for owner in owners)])
    return not re.search(uses.encode(), file)


def _without(file: bytes, tests: list[Function]) -> bytes | None:
    """Return the file without these tests, or None if that would leave a class empty."""
    lines = file.splitlines(keepends=True)
    for test in sorted(tests, key=lambda test: -test.lines.start):
        start = test.lines.start - 1
        while start and not lines[start - 1].strip():
            start -= 1
        del lines[start : test.lines.stop - 1]
    text = b"".join(lines)
    return text if functions(text) else None


def _issue(test: str, message: str) -> str:
    """Write what a user would see: the call and the error, but not the frames that lead to the bug."""
    frames = re.findall(r"^(\S+):\d+: in .*\n((?:    .*\n)+)", message, re.M)
    call = next((code for file, code in frames if is_test(file)), "")
    lines = [line[4:] for line in call.splitlines() if line.strip(" ^~")][:12]
    errors = [line[:300] for line in re.findall(r"^E {1,3}(.*\S)", message, re.M) if "Use -v" not in line]
    error = re.sub(r" at 0x[0-9a-f]+", "", "\n".join([*dict.fromkeys(errors)][:10]))
    parts = [f"`{test}` used to pass, and now it fails."]
    if lines:
        parts.append("This line:\n\n```python\n{}\n```".format("\n".join(lines)))
    if error:
        parts.append(f"gives:\n\n```\n{error}\n```" if lines else f"```\n{error}\n```")
    return "\n\n".join([*parts, "The test is right. Find the cause in the source, and fix it."])
