"""Turning candidates into valid tasks in one folder, in a way that can be interrupted and resumed."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import NamedTuple

import tomli_w

from ...agent.host.runtime import no_progress, open_sandboxes
from ...agent.host.workspace import open_workspace
from ...agent.models.base import ProgressCallback
from ...agent.sandbox.manager import Access, SandboxManager
from ...agent.types import Check, Report
from ...config import Settings
from ...errors import UserError
from ...utils.files import digest_of, is_inside, try_lock, write_atomically, write_tree
from ...utils.threads import in_parallel
from ..task import OWN_PARTS, FileTree, Task, read_task
from ..validation import check_tasks

Contents = Mapping[str, Path | bytes]  # by path within the project
DRAFT = ".cladewright-draft-"  # a dot-folder is never searched for tasks
NO_TEST = "it changes no test"  # true of most commits in Rust, so such a drop uses up no patience


class CandidateRejected(Exception):
    """A candidate makes no sound task. Drops are counted by `reason`, so particulars go in `detail`."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True)
class TaskDraft:
    """A task's parts, before they are written or validated."""

    issue: str
    files: Contents
    hidden: Contents = field(default_factory=dict)
    solution: Contents = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)  # task.toml; empty values are left out

    def write(self, folder: Path) -> None:
        for name in self.files:
            if name.partition("/")[0].lower() in OWN_PARTS:
                raise CandidateRejected("a file has a name that tasks reserve", name)
        for name in [*self.files, *self.hidden, *self.solution]:
            if not is_inside(name):
                raise CandidateRejected("a file lies outside its project", name)
        settings = tomli_w.dumps({key: value for key, value in self.options.items() if value})
        parts = {"issue.md": self.issue.strip() + "\n", "task.toml": settings}
        write_tree(folder, {name: text.encode(errors="replace") for name, text in parts.items()})
        write_tree(folder, self.files)
        write_tree(folder, {f"hidden/{name}": data for name, data in self.hidden.items()})
        write_tree(folder, {f"solution/{name}": data for name, data in self.solution.items()})


class Candidate(NamedTuple):
    name: str  # of the task's folder: see `slug`
    build: Callable[[], TaskDraft]  # runs on a worker thread, and may raise CandidateRejected


def slug(*words: object) -> str:
    """Return a folder name that is safe whatever the words hold."""
    return re.sub(r"[\W_]+", "-", " ".join(map(str, words)).lower(), flags=re.ASCII).strip("-")[:120]


@dataclass
class BuildResult:
    """The tasks now in `out`, and the candidates that were dropped."""

    out: Path
    tasks: list[str] = field(default_factory=list)  # with those of earlier commands
    new: int = 0
    dropped: list[dict[str, str]] = field(default_factory=list)  # each has a name, a reason and a detail
    notes: list[str] = field(default_factory=list)


@dataclass
class TaskBuilder:
    """Builds, validates and stores tasks in the folder `out`."""

    sandboxes: SandboxManager
    settings: Settings
    out: Path
    progress: ProgressCallback
    repeats: int  # with more than one, tasks from earlier commands are checked again too
    notes: list[str] = field(default_factory=list)  # for the user, at the end
    only_new: bool = False  # whether a count leaves out the tasks from earlier commands
    patience: float = inf  # how many candidates in a row may be dropped
    _bases: dict[Path, FileTree] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def make(
        self,
        candidates: Iterable[Candidate],
        count: int | None = None,
        cache_key: str = "",
        shortfall: str = "",
    ) -> BuildResult:
        """Build until `count` tasks exist. A candidate dropped under the same `cache_key` is skipped.

        `shortfall` is the reason to give the user if there are too few.
        """
        result = BuildResult(self.out, notes=self.notes)
        total = count or (len(candidates) if isinstance(candidates, Sequence) else 0)
        journal = self.out / ".dropped" / hashlib.sha256(os.fsencode(cache_key)).hexdigest()[:16]
        waiting = iter(candidates)
        before = {path.name for path in self.out.iterdir()}
        busy = misses = 0

        def untried() -> Iterator[Candidate]:
            """Yield no more at a time than are still wanted, so that the count is met exactly."""
            nonlocal busy, misses
            while (count is None or len(result.tasks) + busy < count) and (candidate := next(waiting, None)):
                name = candidate.name
                if misses >= self.patience:
                    return
                if self.repeats == 1 and is_task(self.out / name):
                    result.tasks += [] if self.only_new else [name]
                    misses = 0
                elif cache_key and name not in before and (drop := _recall(journal / name)):
                    result.dropped.append(drop)
                    misses += drop["reason"] != NO_TEST
                else:
                    busy += 1
                    yield candidate

        workers = self.settings.workers or os.cpu_count() or 1
        worked = True
        while worked:
            worked = False
            for (name, _), drop in in_parallel(self._finish, untried(), workers):
                busy -= 1
                worked = True
                misses = misses + (drop.reason != NO_TEST) if drop else 0
                if drop:
                    result.dropped.append({"name": name, "reason": drop.reason, "detail": drop.detail})
                    if cache_key and name not in before:
                        write_atomically(journal / name, json.dumps(result.dropped[-1]), durable=False)
                else:
                    result.tasks.append(name)
                    result.new += name not in before
                done = len(result.tasks) if count else len(result.tasks) + len(result.dropped)
                self.progress("Making tasks", done, total)
        if shortfall and len(result.tasks) < total:
            self.notes.append(f"{shortfall}, so there are not {total}.")
        result.tasks.sort()
        result.dropped.sort(key=lambda drop: drop["name"])
        return result

    def run(self, files: Contents, check: Check, access: Access | None = None, **options: object) -> Report:
        """Run a check on these files in the sandbox. `options` are those of `agent.checks.run`."""
        with self.sandboxes.folder() as folder:
            write_tree(folder, files)
            with open_workspace(self.sandboxes, folder, self.settings, access or Access()) as workspace:
                return workspace.check(check, **options)

    def share(self, name: str, files: Contents) -> str:
        """Store files that several tasks have in common. Return the value for `base`."""
        base = f".base/{name}-{digest_of(files)[:10]}"
        with self._lock:
            if not (self.out / base).exists():
                with self._draft_folder() as folder:
                    write_tree(folder, files)
                    (self.out / base).parent.mkdir(exist_ok=True)
                    folder.rename(self.out / base)
        return f"../{base}"

    @contextmanager
    def staged(self, draft: TaskDraft) -> Iterator[Task]:
        """Yield the draft as a temporary task, in a folder that is never searched."""
        with self._draft_folder() as folder:
            draft.write(folder)
            yield self._read(folder)

    def _read(self, folder: Path) -> Task:
        try:
            return read_task(folder, self._bases)
        except UserError as error:
            raise CandidateRejected("it is malformed", str(error).replace(str(folder), "the task")) from None

    def _finish(self, candidate: Candidate) -> CandidateRejected | None:
        """Build, validate and store one candidate. Return why it was rejected, if it was."""
        folder = self.out / candidate.name
        try:
            if is_task(folder):
                self._validate(self._read(folder))
                return None
            if folder.exists():
                raise CandidateRejected("something that is not a task has its name in --out")
            with self.staged(candidate.build()) as task:
                self._validate(task)
                task.folder.rename(folder)
        except CandidateRejected as drop:
            return drop
        except RecursionError:
            return CandidateRejected("its code is nested too deeply to read")
        return None

    def _validate(self, task: Task) -> None:
        checked = check_tasks(self.sandboxes, self.settings, [task], repeats=self.repeats)
        for problem in checked.invalid.values():
            reason, _, detail = problem.partition(": ")
            raise CandidateRejected(reason, detail)

    @contextmanager
    def _draft_folder(self) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(dir=self.out, prefix=DRAFT))
        folder.chmod(self.out.stat().st_mode)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def is_task(folder: Path) -> bool:
    return (folder / "issue.md").is_file()


def _recall(entry: Path) -> dict[str, str] | None:
    with suppress(FileNotFoundError, ValueError):  # a power cut can leave it empty
        return dict(json.loads(entry.read_text("utf-8")))
    return None


@contextmanager
def open_builder(
    settings: Settings, out: Path, progress: ProgressCallback = no_progress, repeats: int = 1
) -> Iterator[TaskBuilder]:
    """Lock `out`, clear away unfinished drafts, and yield a builder for it."""
    out = out.expanduser().resolve()
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Give --out a folder.")
    out.mkdir(parents=True, exist_ok=True)
    lock = os.open(out, os.O_RDONLY)
    try:
        if not try_lock(lock):
            raise UserError(f"Another command is making tasks in {out}. Wait for it to end.")
        for stale in out.glob(f"{DRAFT}*"):  # left by an interruption
            shutil.rmtree(stale)
        with open_sandboxes(settings, [out]) as sandboxes:
            yield TaskBuilder(sandboxes, settings, out, progress, repeats)
    finally:
        os.close(lock)
