"""Tasks from removed code: function bodies to write again, with most of their tests hidden."""

import hashlib
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from posixpath import dirname

from ...agent.types import is_test
from ...errors import UserError
from ...utils.files import content
from ...utils.formatting import first_few
from ..grading import plain_name
from ..splits import splits_of
from .builder import BuildResult, Candidate, CandidateRejected, Contents, TaskBuilder, TaskDraft
from .copies import find_copies, is_built
from .fairness import hints, tokens
from .functions import family
from .languages import detect
from .languages.base import Language
from .project import Project
from .redaction import redacting
from .repository import present_files
from .selection import busiest_files, file_of, interleave, last_line, varied, with_outcome
from .stub_groups import MAX_LINES, Target, groups
from .suite_profile import SuiteProfile

MIN_TOKENS = 15  # a shorter body is trivial
MAX_VISIBLE, MAX_HIDDEN = 20, 60  # tests
MAX_TEST_FILES = 4  # outside Python, where each costs a process or a build in every run
HIDDEN_FOR_EACH_VISIBLE = 2
DOCUMENTED = 0.5  # docs this long, as a share of the body, count as describing all of it
ISSUE = (
    "Implement {which}, whose {bodies} been replaced by `{placeholder}`:\n\n{listing}\n\n"
    "Work out what is wanted from the signatures, the docs, the callers and the tests. "
    "Hidden tests check it too, so write the general case and not only what the visible ones need."
)


def stub(builder: TaskBuilder, project: Project, count: int) -> BuildResult:
    with redacting(builder, project) as redactor:
        [files] = redactor.files(present_files(project.folder))
        language = detect(builder, project, files)
        files = language.prepare(files)
        profile = language.profile(files)
        packages = {*map(dirname, profile.coverage)}  # one may be called `build`
        needed = {n for n in files if is_test(n) or (language.is_source(n) and dirname(n) in packages)}
        files = {name: file for name, file in files.items() if name in needed or not is_built(name)}
        maker = StubMaker(builder, language, files, profile, builder.share(project.name, files))
        shortfall = "The tests run no more code that can be removed"
        return builder.make(maker.candidates(), count, repr([maker.base, language.libraries]), shortfall)


@dataclass(frozen=True)
class StubMaker:
    """Turns groups of functions into candidates."""

    builder: TaskBuilder
    language: Language
    files: Contents
    profile: SuiteProfile
    base: str

    @cached_property
    def _written(self) -> dict[str, str]:
        return self.language.where_written(self.files, self.profile.seconds)

    def _definition(self, test: str) -> str:
        """Return what a test shares with its other cases, and with the other classes that inherit it."""
        return plain_name(self._written.get(test, test))

    def candidates(self) -> Iterator[Candidate]:
        project, seed = self.language.project, self.builder.settings.seed
        targets = sorted(
            self._targets(), key=lambda target: random.Random(f"{seed} {target.family}").random()
        )
        sized = [
            target
            for target in targets
            if project.covers(target.file) and len(target.lines) <= MAX_LINES
            if len(tokens(target.file, target.body)) >= MIN_TOKENS
        ]
        copies = dict(zip(sized, find_copies(self.files, [(t.file, t.body) for t in sized]), strict=True))
        # Other files with a copy are left out of the task, but those that the tests run cannot be.
        twins = [
            t for t in sized if any(name in self.profile.coverage or is_test(name) for name in copies[t])
        ]
        if len(twins) == len(sized):
            raise UserError(
                f"In {', '.join(project.paths) or project.folder}, the tests run no function that is neither "
                "trivial nor written twice, so there is nothing to remove. Add tests, or use `tasks mine`."
            )
        if names := sorted(target.function.name for target in twins):
            note = (
                f"Left out {len(names)} functions that the source or the tests repeat: {first_few(names, 3)}"
            )
            self.builder.notes.append(note)
        for level, group in groups(targets, {*sized} - {*twins}):
            digest = hashlib.sha256(repr([(t.file, t.function.name, t.body) for t in group]).encode())
            absent = sorted({name for target in group for name in copies[target]})
            name = f"{group[0].family}-stub-{digest.hexdigest()[:6]}"
            yield Candidate(name, partial(self._build, level, group, absent))

    def _targets(self) -> Iterator[Target]:
        for file in sorted(filter(self.language.is_source, self.profile.coverage)):
            source = content(self.files[file])
            functions = self.language.functions(file, source)
            families = [family(self.language.project.name, file, function.name) for function in functions]
            splits = splits_of(families)
            for function, name in zip(functions, families, strict=True):
                body = source[function.body]
                lines = function.lines[-len(body.splitlines()) :]
                if tests := frozenset(self.profile.tests_of(file, lines)):
                    yield Target(file, function, body, lines, tests, name, splits[name])

    def _build(self, level: str, group: list[Target], absent: list[str]) -> TaskDraft:
        whole = {name: file for name, file in self.files.items() if name not in absent}
        stubbed = self._replaced(group, self.language.placeholder)
        solution = {name: whole[name] for name in stubbed}
        tests = self._ranked_tests(group)
        if not self.language.is_traced:  # the profile only guesses, so keep those that do run the code
            tests = self._failing(whole | stubbed, varied(_in_few_files(group, tests), 5 * MAX_HIDDEN))
        shown = self._examples(group, tests)
        cut_files, cut = self._without(tests, shown)
        left = [test for test in tests if test not in cut]
        specified = self._specified_lines(group, left)
        fair = (test for test in tests if test in cut and self._lines_of(group, test) <= specified)
        if not (hidden := varied(fair, MAX_HIDDEN)):
            raise CandidateRejected("no test can be hidden that its docs or the other tests would explain")
        visible = varied(sorted(left, key=lambda test: self._definition(test) not in shown), 2 * MAX_VISIBLE)
        if self.language.empty_body:
            self._failing(whole | self._replaced(group, self.language.empty_body), hidden)
        issue = self._issue(group)
        graded, _ = self._without(cut, {*map(self._definition, hidden)})
        hidden_files = {name: whole[name] for name in cut_files}
        issue += hints(issue, {**whole, **stubbed, **cut_files}, {**hidden_files, **graded}, solution)
        options = self.language.options(whole, sorted(visible), sorted(hidden)) | {
            "family": group[0].family,
            "kind": "stub",
            "level": level,
            "base": self.base,
            "absent": absent,
        }
        return TaskDraft(issue, stubbed | cut_files, hidden_files, solution, options)

    def _replaced(self, group: list[Target], body: bytes) -> dict[str, bytes]:
        files = {target.file: content(self.files[target.file]) for target in group}
        for target in sorted(group, key=lambda target: -target.function.body.start):
            source, place = files[target.file], target.function.body
            files[target.file] = source[: place.start] + body + source[place.stop :]
        return {name: self.language.tidy(name, content(self.files[name]), files[name]) for name in files}

    def _ranked_tests(self, group: list[Target]) -> list[str]:
        """Return the tests that run the group. Those that have a function's name in theirs come first."""
        names = [target.short_name.lower().replace("_", "") for target in group]
        tests = sorted({test for target in group for test in target.tests})
        return sorted(
            tests, key=lambda test: not any(name in test.lower().replace("_", "") for name in names)
        )

    def _lines_of(self, group: list[Target], test: str) -> set[tuple[str, int]]:
        run = [target for target in group if test in target.tests]
        return {(t.file, n) for t in run for n in t.lines if test in self.profile.coverage[t.file].get(n, ())}

    def _examples(self, group: list[Target], tests: list[str]) -> set[str]:
        """Choose the few tests to show, which together run as much of the removed code as they can."""
        lines: dict[str, set[tuple[str, int]]] = {}
        for test in varied(tests, 5 * MAX_HIDDEN):
            lines.setdefault(self._definition(test), set()).update(self._lines_of(group, test))
        room = min(MAX_VISIBLE, (len(lines) + 1) // (HIDDEN_FOR_EACH_VISIBLE + 1))
        shown: list[str] = []
        while len(shown) < room and lines[best := max(lines, key=lambda test: len(lines[test]))]:
            shown.append(best)
            lines = {test: run - lines[best] for test, run in lines.items()}
        return {*[*dict.fromkeys([*shown, *[*lines][:: HIDDEN_FOR_EACH_VISIBLE + 1]])][:room]}

    def _specified_lines(self, group: list[Target], visible: list[str]) -> set[tuple[str, int]]:
        """Return the lines that a hidden test may run: documented ones, and those that visible tests run."""
        documented = [t for t in group if len(t.function.docs) >= DOCUMENTED * len(b" ".join(t.body.split()))]
        lines = {(target.file, line) for target in documented for line in target.lines}
        return lines.union(*(self._lines_of(group, test) for test in visible))

    def _without(self, tests: Iterable[str], keep: set[str]) -> tuple[dict[str, bytes], set[str]]:
        """Cut out what tests can be, apart from `keep`. Return the files that changed, and the tests cut."""
        places = {test: self._written[test] for test in tests if test in self._written}
        by_file: dict[str, list[str]] = {}
        for place in dict.fromkeys(places.values()):
            by_file.setdefault(file_of(place), []).append(place)
        files, cut = {}, set()
        for name, inside in by_file.items():
            kept = [test for test in inside if plain_name(test) in keep]
            wanted = [test for test in inside if plain_name(test) not in keep]
            rest, gone = self.language.without_tests(name, content(self.files[name]), wanted, kept)
            if gone:
                files[name] = rest
                cut |= gone
        return files, {test for test, place in places.items() if place in cut}

    def _failing(self, files: Contents, tests: list[str]) -> list[str]:
        """Return the tests that fail without the group's code. If they run and none does, reject it."""
        report = self.language.run(files, tests, timeout=40)
        failing = [test for test in tests if report.outcomes.get(test) == "failed"]
        if report.passed:
            raise CandidateRejected("its hidden tests pass if it does nothing")
        if report.code is not None and not any("::" in test for test in with_outcome(report, "failed")):
            raise CandidateRejected("the tests do not start without it", last_line(report))
        return failing

    def _issue(self, group: list[Target]) -> str:
        ordered = sorted(group, key=lambda target: (target.file, target.lines.start))
        return ISSUE.format(
            which=f"these {len(group)} functions" if group[1:] else "this function",
            bodies="bodies have" if group[1:] else "body has",
            placeholder=" ".join(self.language.placeholder.decode().split()),
            listing="\n".join(f"- `{target.function.name}` in {target.file}" for target in ordered),
        )


def _in_few_files(group: list[Target], ranked: list[str]) -> list[str]:
    """Keep the tests in the best-ranked test's file, and in the files that most test each function."""
    busiest = interleave(busiest_files(sorted(target.tests), MAX_TEST_FILES) for target in group)
    files = [*dict.fromkeys([file_of(ranked[0]), *busiest])][:MAX_TEST_FILES]
    return [test for test in ranked if file_of(test) in files]
