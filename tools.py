"""Genome: the tools. Every public function here is one, and the model sees its signature and docstring."""

from cladewright.agent.kit import forgive_whitespace, nearest_text, read_text, replace_text, run, write_text

# Seconds before a shell command is stopped.
COMMAND_SECONDS = 100
# The most characters of output that a tool returns.
MAX_OUTPUT = 8000


def bash(command: str) -> str:
    """Run a shell command in the project folder."""
    code, output = run(command, COMMAND_SECONDS)
    if len(output) > MAX_OUTPUT:
        output = f"{output[: MAX_OUTPUT // 2]}\n[... cut ...]\n{output[-MAX_OUTPUT // 2 :]}"
    return f"{output}\n[exit code {code}]" if code else output


def read(path: str, line: int = 1) -> str:
    """Show a file, from the given line on."""
    line = max(line, 1)
    text = "".join(read_text(path, errors="replace").splitlines(keepends=True)[line - 1 :])
    if len(text) <= MAX_OUTPUT:
        return text
    shown = text[:MAX_OUTPUT].rpartition("\n")[0] or text[:MAX_OUTPUT]
    return f"{shown}\n[... more from line {line + len(shown.splitlines())}]"


def write(path: str, content: str) -> str:
    """Create or replace a file."""
    write_text(path, content)
    return f"Wrote {path}."


def edit(path: str, old: str, new: str) -> str:
    """Replace the one place where `old` occurs in a file with `new`."""
    if not old.strip():
        return "Error: `old` is empty. Use `write` for a whole file."
    text = read_text(path)
    old, new = forgive_whitespace(text, old, new)
    if old not in text:
        nearest = nearest_text(text, old) or "(nothing is close)"
        return f"Error: `old` is not in {path}. The nearest text is:\n{nearest}"
    if text.count(old) > 1:
        return f"Error: `old` occurs {text.count(old)} times in {path}. Include more of the lines around it."
    if old == new:
        return f"Error: that leaves {path} exactly as it was. Something in it has to change."
    replace_text(path, old, new)
    return f"Edited {path}."
