"""A scratch copy of a project to run checks on. With its own interpreter, a warm runner runs them.

A warm runner's sandbox outlives a project, so the host follows no link in it, and reuses it only if the
tests have left nothing behind.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ...config import Limits
from ..protocol import ServeRequest
from ..rpc import ProtocolError
from ..sandbox.manager import START_SECONDS, Access, Sandbox, SandboxFault, SandboxManager
from ..types import Check, Report
from .check_runner import GRACE_SECONDS, LOST, REPORT, run_check

LEAST_MEMORY_MB = 1024  # the runner's own processes count towards the limit
TMP = "run"  # the tests' TMPDIR, within the sandbox's


class Workspace:
    """Runs each check in a new sandbox."""

    is_warm = False

    def __init__(self, sandboxes: SandboxManager, limits: Limits, access: Access, folder: Path) -> None:
        self.sandboxes, self.limits, self.access, self.folder = sandboxes, limits, access, folder

    def check(self, check: Check, **options: object) -> Report:
        """Run a check. `options` are those of `agent.checks.run`."""
        return run_check(self.sandboxes, self.folder, self.limits, self.access, check, **options)


class WarmWorkspace(Workspace):
    """Has pytest run by `lent/server.py`, which it starts when it is first needed."""

    is_warm = True

    def __init__(self, sandboxes: SandboxManager, limits: Limits, access: Access, key: object) -> None:
        self._folders, self._running, self._key = ExitStack(), ExitStack(), key
        super().__init__(
            sandboxes, limits, access, self._folders.enter_context(sandboxes.folder()) / "project"
        )
        self.folder.mkdir()
        self._mode = self.folder.stat().st_mode
        self._sandbox: Sandbox | None = None
        self._stamps: dict[str, object] = {}  # of the sandbox's /tmp, where the way to its mounts lies too
        self._passed: tuple[object, Report] | None = None

    def check(self, check: Check, **options: object) -> Report:
        """Run a check, unless it has just passed on the same files."""
        if not check.python or check.command or check.runner:
            return super().check(check, **options)
        given = [replace(check, timeout=0), options, _stamps(self.folder)]
        if self._passed and self._passed[0] == given:
            return self._passed[1]
        request = {**vars(check), "explain": True, "stop_early": True, "last": "", **options}
        sandbox = self._sandbox or self._start()
        if not (sandbox and (report := self._ask(sandbox, request, check.timeout + GRACE_SECONDS))):
            return super().check(check, **options)
        messages = {test: _without_tmp(sandbox, text) for test, text in report.messages.items()}
        report = replace(report, output=_without_tmp(sandbox, report.output), messages=messages)
        self._passed = (given, report) if report.passed else None
        return report

    def empty(self) -> bool:
        """Remove all that was written, and tell whether the runner is as new."""
        self._passed = None
        if not self._sandbox:
            return False
        with suppress(OSError, RecursionError):
            if _stamps(self._sandbox.tmp, TMP) == self._stamps:
                self.folder.chmod(self._mode)
                for name in os.listxattr(self.folder):
                    if not name.startswith("security."):
                        os.removexattr(self.folder, name)
                for entry in list(os.scandir(self.folder)):
                    (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
                os.utime(self.folder)
                shutil.rmtree(self._sandbox.tmp / TMP)
                self._make_tmp(self._sandbox)
                return True
        self.sandboxes.spares.note_loss(self._key)
        return False

    def close(self) -> None:
        with self._folders, suppress(SandboxFault):
            self._running.close()

    def _start(self) -> Sandbox | None:
        if not self.sandboxes.spares.is_worthwhile(self._key):
            return None
        access = self.access
        sandbox = self._running.enter_context(self.sandboxes.open(self.folder, self.limits, access))
        tmp = str(sandbox.tmp / TMP)
        request = ServeRequest(op="serve", python=str(access.python), tmp=tmp, libraries=[*access.libraries])
        self._make_tmp(sandbox)
        try:
            sandbox.channel.send(request)
            sandbox.channel.receive(START_SECONDS)
        except LOST:
            self._stop()
        else:
            self._sandbox = sandbox
        return self._sandbox

    def _ask(self, sandbox: Sandbox, request: dict[str, object], seconds: float) -> Report | None:
        """Return the runner's report, or None if it cannot run this project."""
        report = None
        try:
            sandbox.channel.send(request, seconds)
            if answer := sandbox.channel.receive(seconds):
                report = REPORT.validate_python(answer)
            if sandbox.channel.receive(GRACE_SECONDS):  # it says that it is ready, unless something is left
                raise ProtocolError
        except LOST:
            exceeded_limit = sandbox.stop()
            self._stop()
            if exceeded_limit:
                return Report(None, f"[the tests {exceeded_limit}]")
            return report or Report(None, "[the tests did not run to the end]")
        self.sandboxes.require_room()
        return report

    def _stop(self) -> None:
        self._sandbox = None
        self.sandboxes.spares.note_loss(self._key)
        self._running.close()

    def _make_tmp(self, sandbox: Sandbox) -> None:
        (sandbox.tmp / TMP).mkdir()
        self._stamps = _stamps(sandbox.tmp, TMP)


@contextmanager
def open_workspace(
    sandboxes: SandboxManager, folder: Path, limits: Limits, access: Access, for_agent: bool = False
) -> Iterator[Workspace]:
    """Yield a workspace with the scratch folder's files, which may move. Agents never get a grader's."""
    if not (access.python and sandboxes.monitors_files and limits.memory_mb >= LEAST_MEMORY_MB):
        yield Workspace(sandboxes, limits, access, folder)
        return
    key = (for_agent, access, limits.memory_mb, limits.processes, limits.file_mb, limits.disk_mb)
    spare = sandboxes.spares.take(key)
    workspace = spare if isinstance(spare, WarmWorkspace) else WarmWorkspace(sandboxes, limits, access, key)
    with ExitStack() as cleanup:
        cleanup.callback(workspace.close)
        for path in folder.iterdir():
            path.rename(workspace.folder / path.name)
        yield workspace
        if workspace.empty():
            cleanup.pop_all()
            sandboxes.spares.keep(key, workspace)


def _stamps(top: Path, without: str = "") -> dict[str, object]:
    """Return the change time of a folder and of all that is in it. An unreadable part always differs."""
    stamps: dict[str, object] = {}
    try:
        for folder, folders, files in os.walk(top):
            if folder == str(top) and without in folders:
                folders.remove(without)
            for path in [folder, *(f"{folder}/{name}" for name in files)]:
                stamps[path] = os.lstat(path).st_ctime_ns
    except (OSError, RecursionError):
        stamps[""] = object()
    return stamps


def _without_tmp(sandbox: Sandbox, text: str) -> str:
    """Remove the scratch path, as `repeatable` does for a sandbox's own."""
    return text.replace(f"{sandbox.tmp / TMP}/pytest-", "$TMPDIR/pytest-")
