"""Test runners other than pytest. They run in the sandbox, and give the same kind of report."""

from collections import Counter

from .. import repeatable
from ..types import Check, Report
from .base import Result, Runner, TimedOut, files_of
from .cargo import Cargo
from .go import GoTest
from .node import Jest, Mocha, NodeTest, Vitest

RUNNERS: dict[str, type[Runner]] = {
    "vitest": Vitest,
    "jest": Jest,
    "mocha": Mocha,
    "node": NodeTest,
    "go": GoTest,
    "cargo": Cargo,
}
MAX_MESSAGE = 4000


def run(check: Check, stop_early: bool, decoy: str) -> Report:
    """Report on the check's tests, and on those with `decoy` in their names. Others may run too."""
    runner = RUNNERS[check.runner](check, stop_early, decoy)
    try:
        results = sorted(runner.results(), key=lambda result: result.outcome == "failed")  # a failure wins
    except TimedOut as stopped:
        return Report(None, str(stopped), command=runner.command())
    wanted, files = {*check.tests}, files_of(check.tests)
    seen = {
        test: Result(test, outcome, message)
        for test, outcome, message in results
        if test in files or wanted & {test, test.partition("::")[0]} or (decoy and decoy in test)
    }
    ran = files_of(result.test for result in results)
    for file in files:
        if file not in ran and runner.failed:  # it does not compile, or the runner crashed
            seen[file] = Result(file, "failed", runner.output)
    for test in check.tests:
        if "::" in test and test not in seen and test.partition("::")[0] not in seen:
            seen[test] = Result(test, "failed", f"The test did not run.\n{runner.output}")
    outcomes = {test: seen[test].outcome for test in sorted(seen)}
    failures = [test for test in outcomes if outcomes[test] == "failed"]
    messages = {test: repeatable.clean(seen[test].message.strip()[:MAX_MESSAGE]) for test in failures}
    shown = [f"FAILED {test}\n{messages[test]}\n" for test in failures[: 1 if stop_early else None]]
    counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(Counter(outcomes.values()).items()))
    output = "\n".join([*shown, counts or f"{runner.output}\nno tests ran"])
    return Report(int(bool(failures) or not outcomes), output, outcomes, messages, command=runner.command())
