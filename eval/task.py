"""A task: its folder, and what the agent and the grader each get of it."""

import hashlib
import os
import posixpath
import re
import unicodedata
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from ..agent.bootstrap import PACKAGE
from ..agent.sandbox.manager import Access
from ..agent.types import Check, is_test
from ..config import Limits, read_text
from ..errors import UserError
from ..utils.files import IGNORED_NAMES, digest_of, walk
from .grants import read_grant
from .python_modules import installed_copies, libraries, module_paths
from .task_config import TaskConfig, read_config
from .toolchains import access_to, dependency_folder, with_dependencies

Files = dict[str, Path]  # by path within the project

MAX_ISSUE_BYTES, MAX_FILES = 200_000, 50_000
OWN_PARTS = ("issue.md", "task.toml", "hidden", "solution")
BUNDLED = PACKAGE / "tasks"
# Version 0.1.0 wrote no `kind`, but its importers' credits tell.
_KIND_BY_CREDIT = {
    "HumanEvalFix": "planted",
    "QuixBugs": "planted",
    "Copyright Exercism": "written",
    "In the format of SWE-bench": "mined",
    "In Harbor's": "harbor",
}
_PYTEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$", re.IGNORECASE)


class FileTree:
    """A folder of files. Tasks that share one share this object, so it is walked and hashed once."""

    def __init__(self, folder: Path, skip: tuple[str, ...] = ()) -> None:
        self.folder, self._skip = folder, skip

    @cached_property
    def files(self) -> Files:
        files = {}
        for name, entry in walk(self.folder, self._is_skipped):
            if not entry.is_file(follow_symlinks=False):
                raise UserError(f"{entry.path} is a link or a special file. Put a copy in its place.")
            files[name] = Path(entry.path)
            if len(files) > MAX_FILES:
                raise UserError(
                    f"{self.folder} has over {MAX_FILES:,} files. Remove what the tests do not need."
                )
        return dict(sorted(files.items()))

    @cached_property
    def digest(self) -> str:
        return digest_of(self.files)

    def _is_skipped(self, name: str, entry: os.DirEntry[str]) -> bool:
        return entry.name in IGNORED_NAMES or name.lower() in self._skip


@dataclass(frozen=True)
class Task:
    """An issue, the project to fix, and the hidden tests and solution that the agent never sees."""

    name: str
    folder: Path
    issue: str
    options: TaskConfig
    own: FileTree
    base: FileTree | None
    hidden_tree: FileTree | None
    solution_tree: FileTree | None

    @property
    def family(self) -> str:
        return self.options.family or self.folder.name.lower()

    @property
    def kind(self) -> str:
        """How the task was made, such as `planted` or `mined`. A verdict gives its difference for each."""
        options = self.options
        if options.kind:
            return options.kind
        for start, kind in _KIND_BY_CREDIT.items():
            if options.credit.startswith(start):
                return kind
        if options.origin and options.base:  # from a repository, where only `mutate` gave a level
            return "planted" if options.level else "mined"
        return "bundled" if self.folder.is_relative_to(BUNDLED) else "own"

    @property
    def project(self) -> Files:
        """The files that the agent gets."""
        shared = dict(self.base.files) if self.base else {}
        for name in self.options.absent:
            shared.pop(name, None)
        return shared | self.own.files

    @property
    def hidden(self) -> Files:
        return self.hidden_tree.files if self.hidden_tree else {}

    @property
    def solution(self) -> Files:
        return self.solution_tree.files if self.solution_tree else {}

    @cached_property
    def digest(self) -> str:
        trees = (self.own, self.base, self.hidden_tree, self.solution_tree)
        digests = [tree.digest if tree else None for tree in trees]
        options = self.options.model_dump(exclude_unset=True, exclude={"kind"})  # it changes no trial
        return hashlib.sha256(repr([self.issue, options, digests]).encode()).hexdigest()

    @property
    def python(self) -> Path | None:
        # Not resolved: a virtual environment's interpreter is a link that leads out of it.
        given = self.options.python
        return Path(os.path.normpath(self.folder / Path(given).expanduser())) if given else None

    @property
    def interpreter(self) -> str:
        return str(self.python or "")

    @property
    def access(self) -> Access:
        """What the task's sandbox may read, what is hidden from it, and its variables."""
        options = self.options
        tools = access_to(options.toolchain) if options.toolchain else Access()
        if options.dependencies:
            tools = with_dependencies(tools, dependency_folder(options.dependencies))
        grant = read_grant(options.grant)
        env = dict(tools.env) | options.env
        env |= {name: value for name, value in grant.values.items() if name in options.private_env}
        if options.pythonpath:
            env["PYTHONPATH"] = os.pathsep.join(options.pythonpath)
        access = replace(tools, python=self.python, env=tuple(env.items()), secrets=tuple(grant.secrets))
        if not options.origin:
            return access
        modules = module_paths(self.project, options.pythonpath)
        if self.python:
            access = replace(access, libraries=libraries(self.project, modules, options.pythonpath))
        hidden, readable = installed_copies(self.python, modules)
        readable = [*readable, *map(Path, grant.readable)]
        origin = self.folder / Path(options.origin).expanduser()
        suite = [self.folder.parent] if self.base else []  # `.base/` and the other tasks have the whole code
        history = [folder / ".git" for folder in origin.parents]  # of a package's repository
        hidden = [origin, *history, *suite, *hidden, *tools.hidden]
        return replace(access, hidden=tuple(hidden), readable=(*tools.readable, *readable))

    @property
    def has_tests(self) -> bool:
        check = self.full_check()
        return bool(check.command or check.tests)

    def limits(self, defaults: Limits) -> Limits:
        return defaults.model_copy(update=self.options.limits.model_dump(exclude_unset=True))

    def full_check(self) -> Check:
        """Return the check that grades the task, hidden tests included."""
        options = self.options
        command = options.score or options.command
        return Check(
            command=command,
            scored=bool(options.score),
            tests=[] if command else options.named_tests or _test_files(self.project | self.hidden),
            runner=options.runner,
            arguments=options.runner_args if options.runner else options.pytest_args,
            python=self.interpreter,
            pythonpath=options.pythonpath,
            timeout=options.timeout,
            test_timeout=options.test_timeout,
        )

    def visible_check(self) -> Check | None:
        """Return the check that the agent may run. Not even the name of a hidden test is in it."""
        check, project = self.full_check(), self.project
        if check.command:
            has_visible_tests = check.scored or not self.hidden or any(map(is_test, project))
            return check if has_visible_tests else None
        if self.options.hidden_tests or (check.runner and not self.hidden):
            tests = self.options.tests
        else:
            # With nothing hidden, a test counts even if its class inherits it from another file.
            tests = [
                t for t in check.tests if _is_defined_in(t if self.hidden else t.partition("::")[0], project)
            ]
        return replace(check, tests=tests) if tests else None

    def unmatched_pattern(self) -> str:
        """Describe the first `protected` pattern that matches no file, if there is one."""
        for glob in self.options.protected:
            if not any(matches(glob, name) for name in self.project | self.hidden | self.solution):
                return f"`protected` has {glob!r}, which matches no file. Give a path from the project's top"
        return ""


class ImageTask(Task):
    """A task whose project and interpreter are in an image. Its ContainerEnvironment lists those files."""

    @property
    def python(self) -> None:
        return None

    @property
    def interpreter(self) -> str:
        return self.options.python or "python3"

    @property
    def access(self) -> Access:
        options = self.options
        paths = {"PATH": options.python.rpartition("/")[0], "PYTHONPATH": os.pathsep.join(options.pythonpath)}
        env = {name: value for name, value in paths.items() if value} | options.env
        return Access(env=tuple(env.items()))

    def visible_check(self) -> Check | None:
        runs_hidden_files = self.options.command and self.hidden
        return None if runs_hidden_files else super().visible_check()

    def unmatched_pattern(self) -> str:
        # SWE-bench also protects the files that its test patch will create.
        return "" if self.options.instance_id else super().unmatched_pattern()


def read_task(folder: Path, shared: dict[Path, FileTree] | None = None) -> Task:
    """Read and check a task's folder. `shared` holds the base folders that other tasks have named."""
    parts = {name: path for path in folder.iterdir() if (name := path.name.lower()) in OWN_PARTS}
    if "issue.md" not in parts:
        raise UserError(f"{folder} has no issue.md, so it is not a task. Add one, or move the folder away.")
    if any(path.is_symlink() for path in parts.values()):
        raise UserError(f"{folder} has a link in place of one of its parts. Put a copy in its place.")
    if parts["issue.md"].stat().st_size > MAX_ISSUE_BYTES:
        raise UserError(f"{parts['issue.md']} is over {MAX_ISSUE_BYTES:,} bytes. Shorten it.")
    if not (issue := read_text(parts["issue.md"]).strip()):
        raise UserError(f"{parts['issue.md']} is empty. Say in it what the agent should do.")
    source = parts.get("task.toml")
    options = read_config(source) if source else TaskConfig()
    if "pythonpath" not in options.model_fields_set and (folder / "src").is_dir():
        options = options.model_copy(update={"pythonpath": ["src"]})
    hidden, solution = (FileTree(parts[name]) if name in parts else None for name in ("hidden", "solution"))
    base = _base(folder, options.base, {} if shared is None else shared) if options.base else None
    fields = (folder.name, folder, issue, options, FileTree(folder, OWN_PARTS), base, hidden, solution)
    if options.image:
        return ImageTask(*fields)  # the checks below wait for `validate`, which sees the image's files
    if options.grader_image or options.workdir:
        key = "`grader_image`" if options.grader_image else "`workdir`"
        raise UserError(f"{source} has {key}, for use in containers. Name an `image` too.")
    task = Task(*fields)
    if not task.has_tests:
        raise UserError(f"{folder} has no tests. Add test_*.py, or name a `command` in task.toml.")
    if problem := task.unmatched_pattern():
        raise UserError(f"In {source}, {problem}.")
    return task


def matches(pattern: str, name: str) -> bool:
    """Tell whether a `protected` pattern, however it is spelt, covers a file or a folder above it."""
    pattern, name = (unicodedata.normalize("NFC", t).casefold().replace("\\", "/") for t in (pattern, name))
    pattern = posixpath.normpath(pattern.strip()).lstrip("/")
    globs = {pattern, pattern.replace("**/", "")}  # `**` may stand for no folder at all
    paths = [name, *map(str, PurePosixPath(name).parents[:-1])]
    return pattern in paths or any(fnmatchcase(path, glob) for path in paths for glob in globs)


def _base(folder: Path, given: str, shared: dict[Path, FileTree]) -> FileTree:
    named = Path(os.path.normpath(folder / given))
    if named not in shared:
        # Inside a dot-folder, which is never searched for tasks, so it cannot hold another task's answers.
        path, suite = named.resolve(), folder.resolve().parent
        if not (path.is_dir() and path.is_relative_to(suite / ".base")):
            raise UserError(f"`base` in {folder / 'task.toml'} must be a folder inside {suite / '.base'}.")
        shared[named] = FileTree(path)
    return shared[named]


def _test_files(files: Files) -> list[str]:
    named = [name for name in files if _PYTEST_FILE.search(name)]
    others = (name for name in files if is_test(name) and name.endswith(".py"))
    return sorted(named or (name for name in others if not name.endswith(("conftest.py", "__init__.py"))))


def _is_defined_in(test: str, files: Files) -> bool:
    file, *names = test.partition("[")[0].split("::")
    if file not in files:
        return False
    return not names or bool(re.search(rf"\b{re.escape(names[-1])}\b".encode(), files[file].read_bytes()))
