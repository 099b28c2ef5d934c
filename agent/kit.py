"""All that a genome may import from Cladewright. Stored agents depend on it, so it only ever grows."""

from . import checks, rpc
from .editing.code_edits import code_edits
from .editing.excerpts import Excerpt, linked_files, named_code, show_excerpts, traceback_code
from .editing.failures import check_command, failing_test
from .editing.file_names import named_files
from .editing.matching import forgive_whitespace, nearest_text
from .editing.splice import function_names, splice
from .editing.textfiles import (
    is_python,
    read_text,
    replace_text,
    show_file,
    show_lines,
    source_files,
    without_line_numbers,
    write_text,
)
from .shell import Ran, run
from .toolcalls import REJECTION
from .types import Job, Message, Report, ToolCall, is_test

__all__ = [
    "Excerpt",
    "Job",
    "Message",
    "Ran",
    "Report",
    "ToolCall",
    "action",
    "ask",
    "check_command",
    "code_edits",
    "failing_test",
    "forgive_whitespace",
    "function_names",
    "is_python",
    "is_test",
    "linked_files",
    "named_code",
    "named_files",
    "nearest_text",
    "read_text",
    "rejection",
    "replace_text",
    "run",
    "run_tests",
    "show_excerpts",
    "show_file",
    "show_lines",
    "source_files",
    "splice",
    "traceback_code",
    "without_line_numbers",
    "write_text",
]


def ask(prompt: str, system: str = "") -> str:
    """Put a question to the model, apart from the conversation. It comes out of the same budget."""
    return rpc.complete(system, [{"role": "user", "content": prompt}], [])["content"]


def run_tests() -> Report:
    """Run the job's visible tests, as far as the first failure."""
    check = rpc.current().job.check
    return checks.run(check) if check else Report(0, "There are no tests to run.")


def action(tool: str, /, **arguments: object) -> ToolCall:
    """Return a tool call for `read_actions`."""
    return {"id": "", "name": tool, "arguments": arguments}


def rejection(reason: str) -> ToolCall:
    """Return an action for `read_actions` that tells the model why its code was not applied."""
    return action(REJECTION, reason=reason)
