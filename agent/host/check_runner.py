"""Running a check in a sandbox, and reading its report."""

from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ...config import Limits
from ..rpc import ProtocolError
from ..sandbox.manager import Access, Sandbox, SandboxManager
from ..types import Check, Report

GRACE_SECONDS = 10
_REPORT = TypeAdapter(Report)


def run_check(
    sandbox: SandboxManager, folder: Path, limits: Limits, access: Access, check: Check, **options: object
) -> Report:
    """Run a check in a box of its own. `options` are those of `agent.checks.run`."""
    with sandbox.box(folder, limits, access) as box:
        return check_in(box, check, **options)


def check_in(box: Sandbox, check: Check, **options: object) -> Report:
    try:
        box.pipe.send({"check": asdict(check), **options})
        report = _REPORT.validate_python(box.pipe.receive(check.timeout + GRACE_SECONDS))
    except (EOFError, ConnectionError, TimeoutError, ProtocolError, ValidationError):
        report = Report(None, f"{box.output()}\n[the tests did not run to the end]")
    return Report(None, f"[the tests {broken}]") if (broken := box.stop()) else report
