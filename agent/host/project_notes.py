"""A project's AGENTS.md or CLAUDE.md, which trials and the REPL add to the system prompt."""

import codecs
from collections.abc import Iterable, Mapping

NAMES = ("agents.md", "claude.md")  # in order of preference
ROOT_NOTES = ".root-notes.md"  # in a task made from a package, a copy of those at its repository's top
CUT = "\n[... cut: the file goes on]"


def preferred(names: Iterable[str]) -> str | None:
    """Return AGENTS.md, or else CLAUDE.md, as these names spell it."""
    spellings = [name for name in names if name.lower() in NAMES]
    return min(spellings, key=lambda name: (NAMES.index(name.lower()), name), default=None)


def paragraphs(files: Mapping[str, bytes], window: int) -> list[str]:
    """Return a paragraph for each file that has text. Together they take about a quarter of the window."""
    found = []
    for name, data in files.items():
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").replace("\0", "")
        text = "\n".join(text.splitlines()).strip()
        if start := text.encode()[: window * 3 // 4 // len(files)].decode(errors="ignore"):
            found.append(f"The project's {name} says:\n{start}{CUT if start != text else ''}")
    return found
