"""When the fix fails, hide the old code and write the function again from its description, several times."""

import ast
from collections.abc import Callable

from cladewright.agent import kit
from cladewright.agent.kit import Job

# The most times to write the function again.
REWRITES = 8
# How freely a local model samples a rewritten function, from 0 to 1.
REWRITE_TEMPERATURE = 0.7
# The most tokens in a rewritten function.
REWRITE_TOKENS = 600
# What the model is asked for when it is shown only a function's signature and description.
REWRITE_REQUEST = "Complete this function. Reply with only the code, in a ```python code block."


@kit.wrap("run_job")
def _rewrite(inner: Callable[[Job], object], job: Job) -> None:
    """Show no old code, since a small model copies it, mistakes and all."""
    start, target = kit.checkpoint(), _function_to_rewrite(job)
    inner(job)
    for _ in range(REWRITES):
        if not target or kit.keep_best().done or not kit.budget().steps:
            return
        path, question = target
        kit.restore(start)
        reply = kit.ask(f"{question}\n\n{REWRITE_REQUEST}", "", REWRITE_TEMPERATURE, REWRITE_TOKENS)
        for text in kit.splice(reply, {path: kit.read_text(path)}).values():
            kit.write_text(path, text)
            kit.note(f"Put the rewritten function in {path}.")


def _function_to_rewrite(job: Job) -> tuple[str, str] | None:
    """Return the file of the first function that the job names, and that function without its body."""
    for excerpt in kit.named_code(job.text):
        path = excerpt.path
        module = ast.parse(kit.read_text(path) if kit.is_python(path) else "")
        imports = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
        for node in ast.walk(module):
            if isinstance(node, ast.FunctionDef) and node.name == excerpt.name.rpartition(".")[2]:
                node.body = node.body[:1] if ast.get_docstring(node) else []
                stub = "\n".join(map(ast.unparse, [*imports, node]))
                return path, f"{job.text}\n\n```python\n{stub}\n```"
    return None
