"""Committing the agent's changes, and none of the user's.

The commit is built in an index of its own, so no file in the folder is touched. Hooks, filters and a file
monitor could each run code that the agent wrote, so git runs here without them.
"""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from ...errors import UserError
from ...utils import diffs
from ...utils.credentials import is_key_file
from ...utils.git import GitError, run_git
from ...utils.interrupts import interruptible_once
from . import project, safe_fs, undo
from .gitignore import IgnoreRules
from .separation import Edit, Overlap, Version, agents_version, apply
from .snapshots import Change, FileState, Snapshots
from .turn_log import LoggedTurn, TurnLog
from .user_folder import UserFolder

Versions = dict[str, Version | None]
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_HOOKS = ("pre-commit", "commit-msg")
_OVERLAP = (
    "your own uncommitted work and the agent's are in the same lines. Choose among them with !git add -p"
)
_UNTRACKED = "git does not track it yet, and it holds your own work too"


@dataclass
class Plan:
    """What a commit would do to each file."""

    parent: str  # empty before the first commit
    head: Versions = field(default_factory=dict)
    committed: Versions = field(default_factory=dict)
    staged_before: Versions = field(default_factory=dict)
    staged_after: Versions = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # and why
    requests: dict[int, str] = field(default_factory=dict)  # what the user had asked for, by step

    @property
    def diff(self) -> str:
        parts = []
        for name, new in self.committed.items():
            old = self.head[name]
            before, after = (version.data if version else b"" for version in (old, new))
            body = "" if b"\0" in before + after else diffs.readable_diff({name: before}, {name: after})
            parts.append(body or f"{name}: {'deleted' if not new else 'changed' if old else 'new'}\n")
        return "".join(parts)


class Committer:
    """Plans and makes a commit. Git runs only under the folder's lock, when no turn can be changing it."""

    def __init__(self, folder: UserFolder) -> None:
        self._folder, self.top = folder, project.repository_root(folder.path)
        if not (self.top / ".git").exists():
            raise UserError("This folder is not part of a git repository. Make one with !git init")
        self._options = ["--literal-pathspecs"]

    def plan(self) -> Plan:
        with self._locked() as snapshots:
            return self._plan(snapshots)

    def recent_subjects(self) -> str:
        with self._locked():
            return self._text("log", "-8", "--no-show-signature", "--format=%s", "--ignore-missing", "HEAD")

    def hooks(self) -> list[str]:
        """Return the hooks that `git commit` would let test a commit."""
        with self._locked():
            place = run_git(self.top, "rev-parse", "--git-path", "hooks", as_user=True).removesuffix(b"\n")
        return [name for name in _HOOKS if os.access(self.top / os.fsdecode(place) / name, os.X_OK)]

    def commit(self, plan: Plan, message: str, run_hooks: Callable[[Path, Path], None] | None = None) -> str:
        """Make the commit, and return its short id. `run_hooks` gets the index and the message's file."""
        with self._locked() as snapshots, tempfile.TemporaryDirectory() as scratch:
            index, message_file = Path(scratch, "index"), Path(scratch, "message")
            message_file.write_text(message.replace("\0", "").strip() + "\n", "utf-8", "replace")
            self._git("read-tree", plan.parent or "--empty", index=index)
            self._stage(plan.committed, index)
            tree = self._text("write-tree", index=index)
            if run_hooks:
                run_hooks(index, message_file)
                snapshots.scan()
            if self._plan(snapshots) != plan:
                raise UserError("The files or git's state have changed since that was shown. /commit again.")
            parent = ["-p", plan.parent] if plan.parent else []
            commit = self._text("commit-tree", *parent, *self._signing(), "-F", str(message_file), tree)
            reason = "commit: " + message.strip().partition("\n")[0].replace("\0", "")
            with interruptible_once() as hold_signals:
                hold_signals()
                self._stage(plan.staged_after)
                try:
                    self._git("update-ref", "-m", reason, "HEAD", commit, plan.parent)
                except GitError:
                    self._stage(plan.staged_before)
                    raise
            return self._text("rev-parse", "--short", commit)

    @contextmanager
    def _locked(self) -> Iterator[Snapshots]:
        with self._folder.snapshots() as snapshots:
            filters = self._names("config", "-z", "--name-only", "--get-regexp", r"^filter\.", max_status=1)
            settings = [f"core.hooksPath={os.devnull}", "core.fsmonitor=", *(f"{key}=" for key in filters)]
            self._options[1:] = [word for setting in settings for word in ("-c", setting)]
            yield snapshots

    def _plan(self, snapshots: Snapshots) -> Plan:
        self._require_ready()
        plan = Plan(self._text("rev-parse", "--quiet", "--verify", "HEAD", max_status=1))
        changes, entangled = _agents_changes(snapshots)
        in_head = self._entries("ls-tree", "-r", "-z", plan.parent) if plan.parent else {}
        in_index = self._entries("ls-files", "--stage", "-z")
        for name in IgnoreRules(snapshots).ignored(changes):
            del changes[name]
        self._folder.find_secrets(snapshots)
        filtered = self._filtered(list(changes))
        for name, history in sorted(changes.items()):
            path = self._path(name)
            states = [snapshots.files.get(name), *(state for _, change in history for state in change)]
            head, staged = self._stored(in_head.get(path)), self._stored(in_index.get(path))
            read = self._reader(snapshots, path, head, states)
            if (now := read(states[0])) == head:
                continue
            if any(f"{parent}/.git" in snapshots.files for parent in safe_fs.parents(name)):
                plan.left_out[name] = "it belongs to a repository inside this one"
            elif not head and (name in self._folder.private.names or is_key_file(name)):
                plan.left_out[name] = "it may hold keys"
            elif not all(state.copied for state in states if state):
                plan.left_out[name] = "it is too large"
            elif path in filtered:
                plan.left_out[name] = "git converts it as it is stored, as with Git LFS"
            else:
                edits = [Edit(read(old), read(new), turn.started) for turn, (old, new) in history]
                try:
                    new = agents_version(head, now, edits, cache(partial(self._last_commit, path)))
                    if new != head and name in entangled:
                        raise Overlap
                    is_only_announced = not head and staged and not staged.data  # by `git add -N`
                    to_stage = (
                        now if staged == now else apply(head, new, head if is_only_announced else staged)
                    )
                except Overlap:
                    plan.left_out[name] = _OVERLAP if head else _UNTRACKED
                    continue
                if new != head:
                    plan.head[name], plan.committed[name] = head, new
                    plan.staged_before[name], plan.staged_after[name] = staged, to_stage
                    plan.requests[history[0][0].step] = history[0][0].text
        _leave_out_moves(plan, changes, {name for name in changes if self._path(name) in in_head})
        return plan

    def _require_ready(self) -> None:
        home = Path(self._text("rev-parse", "--absolute-git-dir"))
        if any((home / name).exists() for name in _UNFINISHED) or self._git("ls-files", "--unmerged"):
            raise UserError("Git is in the middle of a merge, a rebase or the like. Finish that first.")
        try:
            self._git("var", "GIT_COMMITTER_IDENT")
        except GitError:
            raise UserError(
                "Git does not know who you are. Set user.name and user.email with !git config"
            ) from None

    def _signing(self) -> list[str]:
        if self._text("config", "--bool", "commit.gpgSign", max_status=1) != "true":
            return []
        programs = self._text("config", "--get-regexp", r"^gpg\..*(program|command)$", max_status=1)
        for word in programs.split():
            if (path := (self.top / word).resolve()).is_relative_to(self._folder.path) and path.is_file():
                raise UserError(f"Git signs with {word}, which the agent could change. Commit by hand.")
        return ["-S"]

    def _reader(
        self, snapshots: Snapshots, path: str, head: Version | None, states: list[FileState | None]
    ) -> Callable[[FileState | None], Version | None]:
        """Return a function that gives a file's copies as git would store them."""
        probe = ("hash-object", "--stdin")
        drops_returns = (
            any(
                b"\r\n" in snapshots.content(state) and b"\0" not in snapshots.content(state)
                for state in states
            )
            and not (head and b"\r\n" in head.data)
            and self._git(*probe, f"--path={path}", feed=b"a\r\n") == self._git(*probe, feed=b"a\n")
        )

        def read(state: FileState | None) -> Version | None:
            if not state or state.is_folder:
                return None
            data = snapshots.content(state)
            if not state.is_file:
                return Version(stat.S_IFLNK, data)
            mode = stat.S_IFREG | (0o755 if state.mode & stat.S_IXUSR else 0o644)
            return Version(mode, data.replace(b"\r\n", b"\n") if drops_returns else data)

        return read

    def _filtered(self, names: list[str]) -> set[str]:
        paths = b"".join(os.fsencode(self._path(name)) + b"\0" for name in names)
        words = self._names("check-attr", "--stdin", "-z", "filter", "working-tree-encoding", feed=paths)
        return {
            path
            for path, value in zip(words[::3], words[2::3], strict=True)
            if value not in ("unspecified", "unset")
        }

    def _entries(self, *listing: str) -> dict[str, tuple[int, str]]:
        """Return the mode and the object of each file in a tree or in the index."""
        rows = (row.partition("\t") for row in self._names(*listing))
        return {path: (int(facts[:6], 8), max(facts.split(), key=len)) for facts, _, path in rows}

    def _stored(self, entry: tuple[int, str] | None) -> Version | None:
        if entry and not (stat.S_ISREG(entry[0]) or stat.S_ISLNK(entry[0])):
            return Version(entry[0], b"")  # a submodule
        return Version(entry[0], self._git("cat-file", "blob", entry[1])) if entry else None

    def _last_commit(self, path: str) -> float:
        log = ("log", "-1", "--no-show-signature", "--format=%ct", "--ignore-missing", "HEAD", "--", path)
        return float(self._text(*log) or 0)

    def _stage(self, versions: Versions, index: Path | None = None) -> None:
        rows = []
        for name, version in versions.items():
            mode, data = version or (0, b"")  # mode 0 removes it
            blob = self._text("hash-object", "-w", "--stdin", feed=data)
            rows.append(os.fsencode(f"{mode:o} {blob}\t{self._path(name)}\0"))
        self._git("update-index", "-z", "--index-info", feed=b"".join(rows), index=index)

    def _path(self, name: str) -> str:
        return str((self._folder.path / name).relative_to(self.top))

    def _git(
        self, *arguments: str, feed: bytes = b"", index: Path | None = None, max_status: int = 0
    ) -> bytes:
        return run_git(
            self.top, *self._options, *arguments, feed=feed, as_user=True, max_status=max_status, index=index
        )

    def _text(self, *arguments: str, **options: Any) -> str:
        return os.fsdecode(self._git(*arguments, **options)).removesuffix("\n")

    def _names(self, *arguments: str, **options: Any) -> list[str]:
        return self._text(*arguments, **options).split("\0")[:-1]


History = dict[str, list[tuple[LoggedTurn, Change]]]


def _agents_changes(snapshots: Snapshots) -> tuple[History, set[str]]:
    """Return each file's changes by the turns that stand, latest first, and the files with tangled edits."""
    history: History = {}
    entangled: set[str] = set()
    for turn in TurnLog(snapshots).latest_first():
        if not turn.undone:
            changes, overlaps = undo.own_changes(snapshots, turn.step)
            entangled.update(overlaps)
            for name, change in undo.visible(changes).items():
                history.setdefault(name, []).append((turn, change))
    return history, entangled


def _leave_out_moves(plan: Plan, changes: History, tracked: set[str]) -> None:
    """Leave out each new file that is only another name for the user's uncommitted work."""
    users = [name for name in changes if name in plan.left_out or name not in tracked]
    digests = {first.digest for name in users if (first := changes[name][-1][1].before)}
    digests |= {old.digest for name in plan.left_out for _, (old, _) in changes[name] if old}
    for name, version in list(plan.committed.items()):
        made = changes[name][-1][1].after
        if version and version.data and not plan.head[name] and made and made.digest in digests:
            plan.left_out[name] = "the agent moved your own uncommitted work there"
            for versions in (plan.head, plan.committed, plan.staged_before, plan.staged_after):
                del versions[name]
