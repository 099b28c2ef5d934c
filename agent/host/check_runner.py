"""Running a check in a sandbox, and reading its report."""

from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ...config import Limits
from ..protocol import CheckRequest
from ..rpc import ProtocolError
from ..sandbox.manager import Access, Sandbox, SandboxManager
from ..types import Check, Report

GRACE_SECONDS = 10
REPORT = TypeAdapter(Report)
LOST = (EOFError, ConnectionError, TimeoutError, ProtocolError, ValidationError)  # no report came


def run_check(
    sandboxes: SandboxManager, folder: Path, limits: Limits, access: Access, check: Check, **options: object
) -> Report:
    """Run a check in a sandbox of its own. `options` are those of `agent.checks.run`."""
    with sandboxes.open(folder, limits, access) as sandbox:
        return check_in(sandbox, check, **options)


def check_in(sandbox: Sandbox, check: Check, **options: object) -> Report:
    """Run a check in a sandbox that has just been opened, and stop the sandbox."""
    try:
        sandbox.channel.send(CheckRequest(op="check", check=asdict(check), options=options))
        report = REPORT.validate_python(sandbox.channel.receive(check.timeout + GRACE_SECONDS))
    except LOST:
        report = Report(None, f"{sandbox.output()}\n[the tests did not run to the end]")
    if exceeded_limit := sandbox.stop():
        return Report(None, f"[the tests {exceeded_limit}]")
    return report
