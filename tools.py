"""Genome: the tools. Every public function here is one, and the model sees its signature and docstring."""

import difflib
import io
import re
from pathlib import Path

from cladewright.agent.kit import run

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
    text = "".join(Path(path).read_text("utf-8-sig", "replace").splitlines(True)[max(line, 1) - 1 :])
    if len(text) <= MAX_OUTPUT:
        return text
    shown = text[:MAX_OUTPUT].rpartition("\n")[0] or text[:MAX_OUTPUT]
    return f"{shown}\n[... more from line {max(line, 1) + len(shown.splitlines())}]"


def write(path: str, content: str) -> str:
    """Create or replace a file."""
    file = Path(path)
    before = file.read_bytes() if file.exists() else b""
    if b"\r\n" in before:
        content = _keep_line_endings(before.decode("utf-8-sig", "surrogateescape"), content)
    encoding = "utf-8-sig" if before.startswith(b"\xef\xbb\xbf") else "utf-8"
    data = content.encode(encoding, "surrogateescape")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    return f"Wrote {path}."


def edit(path: str, old: str, new: str) -> str:
    """Replace the one place where `old` occurs in a file with `new`."""
    text = Path(path).read_bytes().decode("utf-8-sig", "surrogateescape")  # other encodings pass through
    text, old, new = (part.replace("\r\n", "\n") for part in (text, old, new))
    if not old.strip():
        return "Error: `old` is empty. Use `write` for a whole file."
    if old not in text:
        lines, wanted = text.split("\n"), old.strip("\n").split("\n")
        spans = ["\n".join(lines[start : start + len(wanted)]) for start in range(len(lines))]
        alike = [span for span in spans if "".join(span.split()) == "".join(old.split())]
        if len(alike) != 1:
            nearest = difflib.get_close_matches(old, spans, 1, 0.3) or ["(nothing is close)"]
            return f"Error: `old` is not in {path}. The nearest text is:\n{nearest[0]}"
        old, new = alike[0], _reindent(new.strip("\n"), meant=old, real=alike[0])
    if text.count(old) > 1:
        return f"Error: `old` occurs {text.count(old)} times in {path}. Include more of the lines around it."
    if old == new:
        return f"Error: that leaves {path} exactly as it was. Something in it has to change."
    write(path, text.replace(old, new))
    return f"Edited {path}."


def _reindent(text: str, meant: str, real: str) -> str:
    """Put each indentation that the model used in `meant` as the file has it in `real`."""
    levels = zip(*(re.findall(r"(?m)^[ \t]*(?=\S)", lines) for lines in (meant, real)), strict=False)
    actual = dict(reversed(list(levels)))
    deepest_first = "|".join(sorted(actual, key=len, reverse=True))
    return re.sub(rf"(?m)^({deepest_first})(?=.)", lambda indent: actual[indent[1]], text)


def _keep_line_endings(before: str, after: str) -> str:
    """A line that stays keeps its own ending, and a new one gets the file's commonest."""
    ending = "\r\n" if before.count("\r\n") * 2 > before.count("\n") else "\n"
    kept = list(io.StringIO(before))
    old, new = (list(io.StringIO(text.replace("\r\n", "\n"))) for text in (before, after))
    lines = [line.replace("\n", ending) for line in new]
    for was, now, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
        lines[now : now + size] = kept[was : was + size]
    return "".join(lines)
