"""Finding the text that a model meant to quote from a file."""

import difflib
import heapq
import re
from collections.abc import Iterator

_SHORTLIST = 20  # places that difflib compares, since it is slow
_MIN_LIKENESS = 0.3


def forgive_whitespace(text: str, old: str, new: str) -> tuple[str, str]:
    """Return `old` as the text has it, and `new` indented to match.

    They change only if `old` is not in the text, and one place differs from it in whitespace alone.
    """
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if old in text or not old.strip():
        return old, new
    wanted = "".join(old.split())
    alike = [place for place in _places(text, old) if "".join(place.split()) == wanted]
    if len(alike) != 1:
        return old, new
    return alike[0], _reindent(new.strip("\n"), meant=old, real=alike[0])


def nearest_text(text: str, wanted: str) -> str:
    """Return the lines of the text that are most like `wanted`, or nothing if none are close."""
    words = set(re.findall(r"\w+", wanted))
    shortlist = heapq.nlargest(
        _SHORTLIST,
        _places(text, wanted),
        key=lambda place: len(words.intersection(re.findall(r"\w+", place))),
    )
    return "".join(difflib.get_close_matches(wanted, shortlist, 1, _MIN_LIKENESS))


def _places(text: str, wanted: str) -> Iterator[str]:
    """Yield each run of as many lines as `wanted` has."""
    lines = text.split("\n")
    height = wanted.strip("\n").count("\n") + 1
    return ("\n".join(lines[start : start + height]) for start in range(len(lines)))


def _reindent(text: str, meant: str, real: str) -> str:
    """Put each indentation that the model used in `meant` as the file has it in `real`."""
    levels = zip(*(re.findall(r"(?m)^[ \t]*(?=\S)", lines) for lines in (meant, real)), strict=False)
    actual = dict(reversed(list(levels)))
    deepest_first = "|".join(sorted(actual, key=len, reverse=True))
    return re.sub(rf"(?m)^({deepest_first})(?=.)", lambda indent: actual.get(indent[1], ""), text)
