"""Genome: the tools. Every public function here is one, and the model sees its signature and docstring."""

from cladewright.agent import kit

# Seconds before a shell command is stopped.
COMMAND_SECONDS = 100
# The most characters of output that a tool returns.
MAX_OUTPUT = 8000


def bash(command: str) -> str:
    """Run a shell command in the project folder."""
    code, output = kit.run(command, COMMAND_SECONDS)
    if len(output) > MAX_OUTPUT:
        output = f"{output[: MAX_OUTPUT // 2]}\n[... cut ...]\n{output[-MAX_OUTPUT // 2 :]}"
    return f"{output}\n[exit code {code}]" if code else output


def read(path: str, line: int = 1, end: int = 0) -> str:
    """Show a file's numbered lines, from `line` to `end`."""
    return kit.show_lines(path, line, end, MAX_OUTPUT)


def write(path: str, content: str) -> str:
    """Create or replace a file."""
    kit.write_text(path, kit.without_line_numbers(content, path))
    return f"Wrote {path}.{kit.syntax_warning(path)}"


def edit(path: str, old: str, new: str) -> str:
    """Replace the one place where `old` occurs in a file with `new`."""
    old, new = (kit.without_line_numbers(part, path) for part in (old, new))
    if not old.strip():
        return "Error: `old` is empty. Use `write` for a whole file."
    text = kit.read_text(path)
    old, new = kit.forgive_whitespace(text, old, new)
    if old not in text:
        nearest = kit.nearest_text(text, old) or "(nothing is close)"
        return f"Error: `old` is not in {path}. The nearest text is:\n{nearest}"
    if text.count(old) > 1:
        return f"Error: `old` occurs {text.count(old)} times in {path}. Include more of the lines around it."
    if old == new:
        return f"Error: that leaves {path} exactly as it was. Something in it has to change."
    kit.replace_text(path, old, new)
    return f"Edited {path}.{kit.syntax_warning(path)}"
