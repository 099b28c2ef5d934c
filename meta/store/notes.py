"""A genome's `NOTES` on the project, read and extended as source, since the host never imports a genome."""

import ast
from collections.abc import Mapping, Sequence

from ...utils.syntax import parse

FILE = "context.py"
NOT_PLAIN = 'its NOTES is not plain text, set at the top level of context.py as in NOTES = """..."""'


def notes_of(genome: Mapping[str, str]) -> str | None:
    """Return the text of NOTES, which is empty if it is not set, or None if code computes it."""
    notes, rest = _split(genome[FILE])
    names = (node for statement in rest for node in ast.walk(statement) if isinstance(node, ast.Name))
    return None if any(name.id == "NOTES" and isinstance(name.ctx, ast.Store) for name in names) else notes


def with_more_notes(genome: Mapping[str, str], lines: Sequence[str]) -> dict[str, str]:
    """Return the genome with those of the lines that its notes lack."""
    notes = notes_of(genome) or ""
    added = "\n".join(line for line in lines if line.strip() and line not in notes.splitlines())
    if not added:
        return dict(genome)
    if notes and not notes.endswith("\n"):
        added = f"\n{added}"
    statement = f"NOTES += {added!r}" if notes else f"\n\nNOTES = {added!r}"
    return {**genome, FILE: f"{genome[FILE].rstrip()}\n{statement}\n"}


def other_change(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """Say what differs between two genomes apart from notes, comments and formatting, if anything does."""
    if notes_of(after) is None:
        return NOT_PLAIN
    for name in before:
        old, new = (_split(f[name])[1] if name == FILE else parse(f[name]).body for f in (before, after))
        if [*map(ast.dump, old)] != [*map(ast.dump, new)]:
            return f"it changes code in {name}, and --scope notes allows only the text of NOTES to change"
    return ""


def _split(source: str) -> tuple[str, list[ast.stmt]]:
    """Return the text that top-level statements give NOTES, and all the other statements."""
    notes, rest = "", []
    for statement in parse(source).body:
        match statement:
            case ast.Assign([ast.Name("NOTES")], ast.Constant(str(text))) | ast.AnnAssign(
                ast.Name("NOTES"), ast.Name("str"), ast.Constant(str(text))
            ):
                notes = text
            case ast.AugAssign(ast.Name("NOTES"), ast.Add(), ast.Constant(str(text))):
                notes += text
            case _:
                rest.append(statement)
    return notes, rest
