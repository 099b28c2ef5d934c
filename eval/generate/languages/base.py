"""What the makers of tasks need to know about a language."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

from ....agent.types import Report, is_test
from ..builder import Contents, TaskBuilder, TaskDraft
from ..project import Project
from ..suite_profile import SuiteProfile


class Function(NamedTuple):
    """A function or a method, but not a nested one."""

    name: str  # with its class or type, as in `Cache.get`
    docs: str
    lines: range  # counted from 1, for `SuiteProfile.tests_of`
    whole: slice  # of the file's bytes, with its decorators and docs
    body: slice  # what a placeholder replaces: without the signature and the docs


class Language(ABC):
    """A language, as one project uses it. A test's id is its file, `::` and its name."""

    name: ClassVar[str]
    manifests: ClassVar[tuple[str, ...]]  # any of which marks the top of a project
    suffixes: ClassVar[tuple[str, ...]]
    usual_tests: ClassVar[str]  # where its tests are, for an error message
    usual_command: ClassVar[str] = "(?!)"  # a pattern for the start of a command that runs them
    placeholder: ClassVar[bytes]  # takes the place of `Function.body`, and fails when it is run
    is_traced: ClassVar[bool] = False  # its profile shows which tests run a line, and does not guess
    empty_body: ClassVar[bytes] = b""  # one that does nothing, if any always compiles
    has_tests_in_source: ClassVar[bool] = False  # until `prepare` has moved them
    runner: str

    def __init__(self, builder: TaskBuilder, project: Project, files: Contents) -> None:
        """Find the project's test runner and dependencies, or raise UserError."""
        self.builder, self.project = builder, project

    @property
    def libraries(self) -> list[str]:
        """What is installed. When that changes, dropped candidates are tried again."""
        return self.project.libraries

    @classmethod
    def prepare(cls, files: Contents) -> Contents:
        """Return the files as tasks hold them, with no tests in source files. Other methods expect that."""
        return files

    @classmethod
    def test_files(cls, files: Contents) -> list[str]:
        """Return the files that hold tests, without their helpers."""
        return [name for name in files if cls.is_test_code(name)]

    @classmethod
    def can_run_on(cls, tests: str, files: Contents) -> bool:
        """Tell whether a test file would run if it alone were added to these files."""
        return True

    @classmethod
    def is_test_code(cls, name: str) -> bool:
        return name.endswith(cls.suffixes) and is_test(name)

    @classmethod
    @abstractmethod
    def is_source(cls, name: str) -> bool: ...

    @classmethod
    @abstractmethod
    def functions(cls, name: str, source: bytes) -> list[Function]:
        """Return a file's functions, in order. Source that does not parse has none."""

    @classmethod
    def where_written(cls, files: Contents, tests: Collection[str]) -> dict[str, str]:
        """Give each test the id of its definition, which tests may share. Leave out those that must stay."""
        return {test: test for test in tests}

    @classmethod
    @abstractmethod
    def without_tests(
        cls, name: str, source: bytes, tests: Collection[str], keep: Collection[str] = ()
    ) -> tuple[bytes, set[str]]:
        """Cut out the definitions that can go without harm to `keep`. Return the rest, and their ids."""

    @classmethod
    def tidy(cls, name: str, before: bytes, after: bytes) -> bytes:
        """Return `after`, which is `before` without some code, mended so that it still compiles."""
        return after

    @abstractmethod
    def profile(self, files: Contents) -> SuiteProfile:
        """Find the reliable tests, and which are likely to reach each line. Raise UserError if none is."""

    @abstractmethod
    def settings(self, files: Contents) -> dict[str, object]:
        """Return what task.toml needs to run the tests in these files."""

    def options(self, files: Contents, tests: Sequence[str], hidden: Sequence[str] = ()) -> dict[str, object]:
        """Return task.toml's options for these visible and hidden tests, which are ids or files."""
        limits = {"timeout": 120, "test_timeout": 10}
        return (
            limits
            | self.project.common_options
            | self.settings(files)
            | {"tests": list(tests), "hidden_tests": list(hidden)}
        )

    def run(
        self, files: Contents, tests: Sequence[str], explain: bool = False, timeout: float = 120
    ) -> Report:
        """Run all of these tests, which are ids or files, in the sandbox."""
        options = self.options(files, tests or ["."])
        names = dict.fromkeys(filter(self.is_source, files), b"")  # their installed copies get hidden
        with self.builder.staged(TaskDraft("Run the tests.", names, options=options)) as task:
            check = replace(task.full_check(), tests=list(tests), timeout=timeout)
            return self.builder.run(files, check, task.access, explain=explain, stop_early=False)
