"""Tasks from planted bugs: a slip in code that the tests run, kept if they catch it."""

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
from .mutation_operators import Mutation, Source
from .redaction import redacting
from .repository import Project, present_files
from .suite_profile import (
    SuiteProfile,
    busiest_files,
    file_of,
    in_turns,
    last_line,
    profile_suite,
    varied,
    with_outcome,
)

MOST_FILES, MOST_TESTS, MOST_BYSTANDERS = 2, 20, 6
PAIR_EVERY = 8  # candidates
PATIENCE = 40  # seconds, for a bug that makes a test wait for ever
_HANG = re.compile(r"probably an endless loop|\[stopped after")
_BLATANT = re.compile(r"^E +(NameError|UnboundLocalError|SyntaxError)\b", re.M)


@dataclass(frozen=True)
class Mutant:
    file: str
    source: Source
    function: Function
    mutations: Sequence[Mutation]

    @property
    def digest(self) -> str:
        """It stays the same when other functions change."""
        lines, offsets = self.function.lines, self.source.offsets
        start, end = offsets[lines.start], offsets[lines.stop]
        mutations = [
            (mutation.start - start, mutation.end - start, mutation.text) for mutation in self.mutations
        ]
        return hashlib.sha256(
            ascii([self.file, self.source.text[start:end], mutations]).encode()
        ).hexdigest()[:6]


def mutate(builder: TaskBuilder, project: Project, count: int) -> BuildResult:
    with redacting(builder, project) as redactor:
        [files] = redactor.files(present_files(project.folder))
        return _plant_bugs(builder, project, files, count)


def _plant_bugs(builder: TaskBuilder, project: Project, files: Contents, count: int) -> BuildResult:
    found = profile_suite(builder, project, files)
    if not found.coverage:
        raise UserError(
            f"The tests that pass run none of the code in {project.folder}, so they would catch no bug. "
            "They must import it from the top folder or from src/, and call it in their own process."
        )
    planter = MutantGenerator(builder, project, files, found, builder.share(project.name, files))
    result = builder.make(planter.candidates(), count, cache_key=repr([planter.base, project.libraries]))
    if len(result.tasks) < count:
        builder.notes.append(f"The code that the tests run has no room for more, so there are not {count}.")
    return result


@dataclass(frozen=True)
class MutantGenerator:
    builder: TaskBuilder
    project: Project
    files: Contents
    profile: SuiteProfile
    base: str

    def candidates(self) -> Iterator[Candidate]:
        """Every function gets one before any gets a second, so that there are many families."""
        queues: list[tuple[float, list[Mutant]]] = []
        for done, file in enumerate(sorted(self.profile.coverage)):
            self.builder.progress("Reading the code", done, len(self.profile.coverage))
            queues += self._bugs_by_function(file)
        queues.sort(key=lambda queue: queue[0])
        names = set()
        for mutant in in_turns(bugs for _, bugs in queues):
            if (name := f"{self._family(mutant)}-{mutant.digest}") not in names:
                names.add(name)
                yield Candidate(name, partial(self._build, mutant))

    def _bugs_by_function(self, file: str) -> Iterator[tuple[float, list[Mutant]]]:
        """With each function's place in the order. A change to one function moves no other's bugs."""
        data = content(self.files[file])
        try:
            parse(data)  # the project's Python may be newer than ours
            source = Source(data)
            covered = [
                mutation for mutation in source.mutations() if mutation.line in self.profile.coverage[file]
            ]
        except (cst.ParserSyntaxError, SyntaxError, UnicodeError, RecursionError):
            self.builder.notes.append(f"Left out {file}, which cannot be parsed.")
            return
        for function in functions(data):
            chance = random.Random(ascii([self.builder.settings.seed, file, function.name]))
            place = chance.random()
            mutations = [mutation for mutation in covered if mutation.line in function.lines]
            chance.shuffle(mutations)
            kinds = chance.sample(
                sorted({mutation.kind for mutation in mutations}),
                len({mutation.kind for mutation in mutations}),
            )
            mutations = in_turns(
                [mutation for mutation in mutations if mutation.kind == kind] for kind in kinds
            )
            yield (
                place,
                [Mutant(file, source, function, group) for group in _some_in_pairs(mutations, chance)],
            )

    def _family(self, mutant: Mutant) -> str:
        return family(self.project.name, mutant.file, mutant.function.name)

    def _build(self, mutant: Mutant) -> TaskDraft:
        tests = self._tests_for(mutant)
        seconds = [self.profile.seconds[test] for test in tests]
        options = self.project.options(self.files) | {
            "family": self._family(mutant),
            "level": mutant.mutations[0].kind if len(mutant.mutations) == 1 else "two sites",
            "base": self.base,
            "tests": tests,
            "timeout": 120,
            "test_timeout": max(3, round(10 * max(seconds))),
        }
        draft = TaskDraft("A bug.", {}, solution={mutant.file: self.files[mutant.file]}, options=options)
        with self.builder.staged(draft) as task:
            check = replace(
                task.full_check(), timeout=PATIENCE + 2 * sum(seconds), test_timeout=0.5 + 4 * max(seconds)
            )

            def run_with(mutations: Sequence[Mutation], thoroughly: bool) -> Report:
                files: Contents = {**task.project, mutant.file: mutant.source.with_mutations(mutations)}
                return _caught(
                    self.builder.run(files, check, task.access, explain=thoroughly, stop_early=not thoroughly)
                )

            for mutation in (
                mutant.mutations if len(mutant.mutations) > 1 else ()
            ):  # mending only one must not be enough
                run_with([mutation], thoroughly=False)
            report = run_with(mutant.mutations, thoroughly=True)
        failing = with_outcome(report, "failed")
        visible, hidden, secret = self._hide_some(failing)
        options |= {
            "tests": [test for test in tests if plain_name(test) not in secret],
            "hidden_tests": [test for test in tests if plain_name(test) in secret],
        }
        files = {mutant.file: mutant.source.with_mutations(mutant.mutations), **visible}
        return TaskDraft(
            _issue(failing[0], report.messages[failing[0]]), files, hidden, draft.solution, options
        )

    def _tests_for(self, mutant: Mutant) -> list[str]:
        """Those that run the changed lines, and a few that run only the rest of the function."""
        direct = [self.profile.tests_of(mutant.file, [mutation.line]) for mutation in mutant.mutations]
        files = in_turns(busiest_files(tests, MOST_FILES) for tests in direct)[:MOST_FILES]
        near = in_turns(varied((t for t in tests if file_of(t) in files), MOST_TESTS) for tests in direct)
        others = self.profile.tests_of(mutant.file, mutant.function.lines)
        others = [test for test in others if file_of(test) in files and test not in near]
        return sorted({*near[:MOST_TESTS], *varied(others, MOST_BYSTANDERS)})

    def _hide_some(self, failing: list[str]) -> tuple[Contents, Contents, set[str]]:
        """Cut out every second failing test. Returns the cut files, the whole ones, and the tests cut."""
        wanted = list(dict.fromkeys(map(plain_name, failing)))[1::2]
        visible, secret = {}, set()
        for file in dict.fromkeys(map(file_of, wanted)):
            data = content(self.files[file])
            cuts = {f"{file}::{test.name.replace('.', '::')}": test for test in functions(data)}
            chosen = [test for test in wanted if test in cuts and _is_separable(cuts[test], data)]
            if chosen and (text := _without(data, [cuts[test] for test in chosen])):
                visible[file] = text
                secret |= {*chosen}
        return visible, {file: self.files[file] for file in visible}, secret


def _some_in_pairs(mutations: list[Mutation], chance: random.Random) -> Iterator[list[Mutation]]:
    for mutation, turn in zip(mutations, counting(chance.randrange(PAIR_EVERY)), strict=False):
        apart = [
            o
            for o in mutations
            if o.line != mutation.line and (o.end <= mutation.start or mutation.end <= o.start)
        ]
        if apart and turn % PAIR_EVERY == 0:
            yield [mutation, chance.choice(apart)]
        yield [mutation]


def _caught(report: Report) -> Report:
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
    """Nothing else in the file calls it, and no other class inherits it."""
    *owners, name = map(re.escape, test.name.split("."))
    uses = "|".join([rf"(?<!def )\b{name}\b", *(rf"class \w+\([^)]*\b{owner}\b" for owner in owners)])
    return not re.search(uses.encode(), file)


def _without(file: bytes, tests: list[Function]) -> bytes | None:
    """None if that would leave a class empty."""
    lines = file.splitlines(keepends=True)
    for test in sorted(tests, key=lambda test: -test.lines.start):
        start = test.lines.start - 1
        while start and not lines[start - 1].strip():
            start -= 1
        del lines[start : test.lines.stop - 1]
    return text if functions(text := b"".join(lines)) else None


def _issue(test: str, message: str) -> str:
    """What a user would see: the call and the error, but not the frames that lead to the bug."""
    frames = re.findall(r"^(\S+):\d+: in .*\n((?:    .*\n)+)", message, re.M)
    call = next((code for file, code in frames if is_test(file)), "")
    lines = [line[4:] for line in call.splitlines() if line.strip(" ^~")][:12]
    errors = [line[:300] for line in re.findall(r"^E {1,3}(.*\S)", message, re.M) if "Use -v" not in line]
    error = re.sub(r" at 0x[0-9a-f]+", "", "\n".join([*dict.fromkeys(errors)][:10]))
    parts = [f"`{test}` used to pass, and now it fails."]
    parts += ["This line:\n\n```python\n{}\n```".format("\n".join(lines))] * bool(lines)
    parts += [f"gives:\n\n```\n{error}\n```" if lines else f"```\n{error}\n```"] * bool(error)
    return "\n\n".join([*parts, "The test is right. Find the cause in the source, and fix it."])
