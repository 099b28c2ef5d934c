"""Tasks from history: the code before a commit, graded by the tests that the commit brought."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from ...agent.types import Report, is_test
from ...errors import UserError
from ...utils.diffs import readable_diff
from ...utils.files import content
from ...utils.formatting import first_few
from ..grading import plain_name
from ..protection import is_build_file
from ..task import Files, Task
from .builder import NO_TEST, BuildResult, Candidate, CandidateRejected, Contents, TaskBuilder, TaskDraft
from .fairness import changes_one_token, hints, new_docs, refuse_if_terse
from .functions import family
from .languages import language_of
from .languages.base import Language
from .project import Project
from .redaction import Redactor, redacting
from .repository import Commit, GitHistory, present_files
from .selection import busiest_files, file_of, last_line, missing_dependencies, varied, with_outcome
from .suite_profile import SuiteProfile

IssueWriter = Callable[[str, str], str]  # from a commit's message and its diff to an issue

MAX_SOURCES, MAX_LINES, MAX_CHARACTERS = 5, 400, 20_000
MAX_NEW, MAX_OLD = 50, 60  # tests that the commit makes pass, and tests that it must not break
LONG_HISTORY = 20  # candidates; a shorter one cannot spare its one-token fixes
COMMITS_PER_BASE = 20  # neighbours in history differ in few files
_SHALLOW = "The history is shallow. `git fetch --unshallow` brings the rest."
_LACKING = "its tests need something that the interpreter lacks"
_TRAILER = re.compile(r"^([\w-]+-by|Change-Id|git-svn-id): .*$|^\(cherry picked from .*$", re.M | re.I)
_NOT_BEHAVIOUR = re.compile(r"^(docs?|examples?)/|(^|/)\.|^[^/]*(?<!\.py)$|\.(md|rst)$|^(setup|noxfile)\.py$")
_TEST_DATA = re.compile(r"^testing/|(^|/)(testdata|__snapshots__|__mocks__|__fixtures__)/")


def mine(
    builder: TaskBuilder, project: Project, count: int, write_issue: IssueWriter | None = None
) -> BuildResult:
    with builder.sandboxes.folder() as store, redacting(builder, project) as redactor:
        history = GitHistory(project.folder, store)
        commits = [c for c in history.commits(project.since) if any(map(project.covers, c.changed))]
        newest = history.files("HEAD") if commits else {}
        kind = language_of(project, newest) if commits else None
        fixes = [commit for commit in commits if kind and _may_be_a_fix(kind, commit)]
        if project.since and not fixes:
            return BuildResult(builder.out)
        shallow = _SHALLOW if history.is_shallow else ""
        if not (kind and fixes):
            raise UserError(
                f"None of the {len(commits)} commits that follow another in {project.folder} changes both "
                f"source and tests. {shallow or '`tasks mutate` needs tests, but no history.'}"
            )
        wanted = "source" if kind.has_tests_in_source else "both source and tests"
        passed_over = f"{len(fixes)} of {len(commits)} commits change {wanted}."
        builder.notes += filter(None, [passed_over, shallow])
        for name, text in history.removals():  # a later commit may hold the value without its name
            redactor.learn(name, text)
        tested = present_files(project.folder) if project.is_tested else newest
        [files] = map(kind.prepare, redactor.files(tested))
        language = kind(builder, project, files)
        miner = Miner(builder, project, language, history, redactor, language.profile(files), write_issue)
        cache_key = repr([language.libraries, bool(write_issue)])
        result = builder.make(miner.candidates(fixes), count, cache_key)
        lacking = [drop["detail"] for drop in result.dropped if drop["reason"] == _LACKING]
        if lacking and len(result.tasks) < count:
            causes = first_few([cause for cause, _ in Counter(lacking).most_common()], 3)
            builder.notes.append(
                f"{len(lacking)} commits need what is not installed ({causes}). To get tasks from them, "
                "install it and run this again, with a higher --count if that was reached."
            )
        redactor.note_left_out(history.ignored)
        return result


@dataclass(frozen=True)
class Miner:
    """Turns commits into candidates."""

    builder: TaskBuilder
    project: Project
    language: Language
    history: GitHistory
    redactor: Redactor
    profile: SuiteProfile
    write_issue: IssueWriter | None

    def candidates(self, commits: list[Commit]) -> Iterator[Candidate]:
        has_plenty = bool(self.project.since) or len(commits) >= LONG_HISTORY
        for number, commit in enumerate(commits):
            neighbour = commits[number - number % COMMITS_PER_BASE]
            build = partial(self._build, commit, neighbour, has_plenty)
            yield Candidate(f"{self.project.name}-{commit.id[:10]}", build)

    def _build(self, commit: Commit, neighbour: Commit, has_plenty: bool) -> TaskDraft:
        language = self.language
        sources = sorted(filter(language.is_source, commit.changed), key=lambda name: -commit.changed[name])
        if len(sources) > MAX_SOURCES or sum(commit.changed[name] for name in sources) > MAX_LINES:
            raise CandidateRejected(f"it changes over {MAX_SOURCES} source files or {MAX_LINES} lines")
        folders = {str(above) for name in commit.changed for above in PurePosixPath(name).parents}
        if not folders.isdisjoint(commit.changed):
            raise CandidateRejected("it puts a folder in place of a file, or the reverse")
        if not (message := _TRAILER.sub("", self.history.message(commit)).strip()):
            raise CandidateRejected("it has no message")
        revisions = (f"{commit.id}^", commit.id, neighbour.id)
        before, after, base = map(language.prepare, self.redactor.files(*map(self.history.files, revisions)))
        message = self.redactor.text(message, f"the message of {commit.id[:10]}")
        changed = _changed(before, after)
        hidden = {name: changed[name] for name in changed if is_test(name) or _TEST_DATA.search(name)}
        rest = changed.keys() - hidden
        solution = {name: changed[name] for name in rest if self._is_behaviour(name)}
        # The test files that the commit changed, and the one that today runs most of its code.
        related = [test for name in sources for test in self.profile.tests_of(name)]
        if not any(map(language.is_test_code, hidden)):
            raise CandidateRejected(NO_TEST)
        files = [name for name in language.test_files(after) if name in hidden]
        files = [name for name in files if language.can_run_on(name, before)]
        files += [name for name in busiest_files(related, 1) if name in before and name not in files]
        if not files or not solution:
            raise CandidateRejected("it only removes files or changes the tests' helpers")
        if has_plenty and changes_one_token(before, solution):
            raise CandidateRejected("it changes only one token")
        docs = new_docs(before, after, solution)
        if not self.write_issue:
            refuse_if_terse(message + docs, before, solution)
        options = language.options(before, files) | {
            "family": self._family(sources[0], before, after),
            "kind": "mined",
            "base": self.builder.share(self.project.name, base),
            "absent": sorted(base.keys() - before.keys()),
        }
        draft = TaskDraft(message[:MAX_CHARACTERS], _changed(base, before), hidden, solution, options)
        with self.builder.staged(draft) as task:
            tests = self._choose_tests(task, {*related})
        issue = draft.issue
        if self.write_issue:
            old = {name: content(before[name]) for name in solution if name in before}
            new = {name: content(solution[name]) for name in sorted(solution)}
            issue = self.write_issue(issue, readable_diff(old, new))
            refuse_if_terse(issue + docs, before, solution)
        issue += docs
        issue += hints(issue, before, hidden, solution)
        return replace(draft, issue=issue, options=options | tests)

    def _choose_tests(self, task: Task, related: set[str]) -> dict[str, list[str]]:
        def run(changes: Files, tests: list[str]) -> Report:
            check = replace(task.full_check(), tests=tests)
            files = task.project | changes
            return self.builder.run(files, check, task.access, explain=False, stop_early=False)

        fixed = run(task.hidden | task.solution, task.options.tests)
        passing = [test for test in with_outcome(fixed, "passed") if test not in self.profile.flaky]
        if not passing:
            if lacking := missing_dependencies(fixed):
                raise CandidateRejected(_LACKING, lacking[0])
            raise CandidateRejected("its tests do not run with what is installed", last_line(fixed))
        given = run(task.hidden, task.options.tests)
        for test in with_outcome(given, "passed"):
            if fixed.outcomes.get(test) == "failed":
                raise CandidateRejected("it breaks a test that passed", test)
        newly_passing = [test for test in passing if given.outcomes.get(test, "failed") == "failed"]
        if not newly_passing:
            raise CandidateRejected("no test goes from failing to passing")
        # Where new tests do not compile, the old ones beside them fail too.
        newly_passing.sort(key=lambda test: _is_named_in(test, task.project))
        still_passing = [test for test in passing if given.outcomes.get(test) == "passed"]
        still_passing.sort(key=lambda test: test not in related)
        kept = varied(newly_passing, MAX_NEW) + varied(still_passing, MAX_OLD)
        # The agent has the older tests, and one that the commit corrected would fail a right answer.
        project = task.project
        older = [test for test in kept if file_of(test) in project]
        visible = with_outcome(run(task.solution, older), "passed") if older else []
        return {"tests": visible, "hidden_tests": [test for test in kept if test not in visible]}

    def _is_behaviour(self, name: str) -> bool:
        if self.language.is_source(name):
            return not name.startswith(".")
        return not (_NOT_BEHAVIOUR.search(name) or is_build_file(name))

    def _family(self, file: str, before: Contents, after: Contents) -> str:
        old, new = (
            {found.name: source[found.whole].split() for found in self.language.functions(file, source)}
            for source in (content(files.get(file, b"")) for files in (before, after))
        )
        return family(self.project.name, file, next((n for n in old | new if old.get(n) != new.get(n)), ""))


def _may_be_a_fix(language: type[Language], commit: Commit) -> bool:
    changes_tests = language.has_tests_in_source or any(map(language.is_test_code, commit.changed))
    return changes_tests and any(map(language.is_source, commit.changed))


def _is_named_in(test: str, files: Contents) -> bool:
    name = plain_name(test).rpartition("::")[2]
    return name.encode(errors="replace") in content(files.get(file_of(test), b""))


def _changed(before: Contents, after: Contents) -> Contents:
    return {name: file for name, file in after.items() if before.get(name) != file}
