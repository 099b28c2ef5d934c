"""All that a genome may import from Cladewright. Stored agents depend on it, so it only ever grows."""

from . import checks, link
from .job import Job, Report, is_test
from .messages import Message, ToolCall
from .shell import Ran, run
from .splice import function_names, splice

__all__ = [
    "Job",
    "Message",
    "Ran",
    "Report",
    "ToolCall",
    "action",
    "ask",
    "function_names",
    "is_test",
    "run",
    "run_tests",
    "splice",
]


def ask(prompt: str, system: str = "") -> str:
    """Put a question to the model, apart from the conversation. It comes out of the same budget."""
    return link.complete(system, [{"role": "user", "content": prompt}], [])["content"]


def run_tests() -> Report:
    """Run the job's visible tests, as far as the first failure."""
    check = link.current().job.check
    return checks.run(check) if check else Report(0, "There are no tests to run.")


def action(tool: str, /, **arguments: object) -> ToolCall:
    """A tool call for `read_actions` to return."""
    return {"id": "", "name": tool, "arguments": arguments}
