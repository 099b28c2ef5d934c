"""All that a genome may import from Cladewright. Stored agents depend on it, so it only ever grows."""

from dataclasses import replace as _replace

from . import checks, rpc, shell
from .attempts import Budget, budget
from .checkpoints import Checkpoint, checkpoint, restore
from .editing.code_edits import code_edits
from .editing.excerpts import Excerpt, linked_files, named_code, show_excerpts, traceback_code
from .editing.failures import check_command, failing_test
from .editing.file_names import named_files
from .editing.history import without_repeated_lines
from .editing.matching import forgive_whitespace, nearest_text
from .editing.splice import function_names, splice
from .editing.textfiles import (
    is_python,
    read_text,
    replace_text,
    show_file,
    show_lines,
    source_files,
    syntax_warning,
    without_line_numbers,
    write_text,
)
from .genome import wrap
from .loop import AgentRun
from .rpc import note
from .shell import Ran
from .toolcalls import REJECTION
from .types import Job, Message, Rating, Report, ToolCall, is_test

__all__ = [
    "Budget",
    "Checkpoint",
    "Excerpt",
    "Job",
    "Message",
    "Ran",
    "Rating",
    "Report",
    "ToolCall",
    "action",
    "ask",
    "attempt",
    "budget",
    "check_command",
    "checkpoint",
    "code_edits",
    "failing_test",
    "forgive_whitespace",
    "function_names",
    "is_python",
    "is_test",
    "keep_best",
    "linked_files",
    "named_code",
    "named_files",
    "nearest_text",
    "note",
    "read_text",
    "rejection",
    "replace_text",
    "restore",
    "restore_best",
    "run",
    "run_tests",
    "show_excerpts",
    "show_file",
    "show_lines",
    "source_files",
    "splice",
    "subagent",
    "syntax_warning",
    "traceback_code",
    "without_line_numbers",
    "without_repeated_lines",
    "wrap",
    "write_text",
]


def ask(prompt: str, system: str = "", temperature: float = 0, max_tokens: int = 0) -> str:
    """Put a question to the model, apart from the conversation. It comes out of the same budget."""
    return rpc.complete(system, [{"role": "user", "content": prompt}], [], temperature, max_tokens)["content"]


def attempt(job: Job) -> list[Message]:
    """Run the agent loop once, in a fresh conversation, and return its messages."""
    return AgentRun.active.attempt(job)


def subagent(text: str, tools: list[str], system: str = "", steps: int = 8) -> str:
    """Give a task to the model in a conversation of its own, with the named tools. Return its answer."""
    return AgentRun.active.subagent(text, tools, system, steps)


def keep_best() -> Rating:
    """Rate the workspace, and keep it if it is the best so far. The job ends with the best that was kept."""
    return AgentRun.active.keeper.keep()


def restore_best() -> Rating | None:
    """Put back the best work that was kept, if there is any, and return its rating."""
    if best := AgentRun.active.keeper.best:
        restore(best.files)
    return best.rating if best else None


def run(command: str, timeout: float = 60) -> Ran:
    """Run a shell command in the workspace."""
    ran = shell.run(command, timeout)
    rpc.note_from_hook(f"Ran `{command[:200]}`: exit code {ran.code}.")
    return ran


def run_tests(timeout: float | None = None) -> Report:
    """Run the job's visible tests, as far as the first failure."""
    if not (check := rpc.current().job.check):
        return Report(0, "There are no tests to run.")
    report = checks.run(_replace(check, timeout=timeout) if timeout else check)
    outcome = "passed" if report.passed else "did not end" if report.code is None else "failed"
    rpc.note_from_hook(f"Ran the visible tests: {next(iter(report.messages), 'they')} {outcome}.")
    return report


def action(tool: str, /, **arguments: object) -> ToolCall:
    """Return a tool call for `read_actions`."""
    return {"id": "", "name": tool, "arguments": arguments}


def rejection(reason: str) -> ToolCall:
    """Return an action for `read_actions` that tells the model why its code was not applied."""
    return action(REJECTION, reason=reason)
