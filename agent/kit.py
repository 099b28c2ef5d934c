"""All that a genome may import from Cladewright. Stored agents depend on it, so it only ever grows."""

from . import checks, rpc
from .editing.code_edits import code_edits
from .editing.file_names import named_files
from .editing.matching import forgive_whitespace, nearest_text
from .editing.splice import function_names, splice
from .editing.textfiles import is_python, read_text, replace_text, show_file, source_files, write_text
from .shell import Ran, run
from .toolcalls import REJECTION
from .types import Job, Message, Report, ToolCall, is_test

__all__ = [
    "Job",
    "Message",
    "Ran",
    "Report",
    "ToolCall",
    "action",
    "ask",
    "code_edits",
    "forgive_whitespace",
    "function_names",
    "is_python",
    "is_test",
    "named_files",
    "nearest_text",
    "read_text",
    "rejection",
    "replace_text",
    "run",
    "run_tests",
    "show_file",
    "source_files",
    "splice",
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
    """A tool call for `read_actions` to return."""
    return {"id": "", "name": tool, "arguments": arguments}


def rejection(reason: str) -> ToolCall:
    """An action for `read_actions` to return, which tells the model why its code was not applied."""
    return action(REJECTION, reason=reason)
