"""Unified diffs: a short one to read, and an exact one that `git apply` takes."""

import base64
import hashlib
import io
import os
import re
import string
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .alignment import shared_lines

MAX_DIFF = 100_000  # characters in a diff for reading
CONTEXT = 3  # unchanged lines on each side of a change
_LENGTHS = string.ascii_uppercase + string.ascii_lowercase  # how a line of a binary patch gives its own


class _Edit(NamedTuple):
    """These old lines were replaced by these new ones."""

    old: range
    new: range


def readable_diff(original: Mapping[str, bytes], changed: Mapping[str, bytes | None]) -> str:
    """Return a diff for people and models to read, cut to `MAX_DIFF` characters. None is a deletion."""
    text = io.StringIO()
    for name, new in changed.items():
        for line in _unified(original.get(name, b""), new or b"", f"a/{name}", f"b/{name}"):
            text.write(line.replace("\r\n", "\n"))
            if text.tell() > MAX_DIFF:
                return text.getvalue()[:MAX_DIFF] + "\n[cut]\n"
    return text.getvalue()


def exact_patch(original: Mapping[str, bytes], changed: Mapping[str, bytes | None]) -> str:
    """Return a patch that makes these changes byte for byte. None is a deletion."""
    files = ((name, original.get(name), new) for name, new in changed.items())
    return "".join(line for name, old, new in files if old != new for line in _file_patch(name, old, new))


def merge_adjoining(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """Merge edits that may touch, which git would refuse. None if both sides add or change one line."""
    old = io.BytesIO(base).readlines()
    sides = []
    for side in (ours, theirs):
        new = io.BytesIO(side).readlines()
        edits = (edit for hunk in _hunks(old, new) for edit in hunk)
        sides.append([(edit.old.start, edit.old.stop, new[edit.new.start : edit.new.stop]) for edit in edits])
    first, second = ({line for *_, lines in side for line in lines if line.strip()} for side in sides)
    if first & second or b"\0" in ours + base + theirs:  # both may have made one edit, aligned differently
        return None
    merged: list[bytes] = []
    last = (-1, 0)
    for start, stop, lines in sorted(sides[0] + sides[1]):
        if start < last[1] or (start, stop) == last:
            return None
        merged += old[last[1] : start] + lines
        last = start, stop
    merged += old[last[1] :]
    return b"".join(merged) if all(line.endswith(b"\n") for line in merged[:-1]) else None


def _file_patch(name: str, old: bytes | None, new: bytes | None) -> Iterator[str]:
    before, after = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    yield f"diff --git {before} {after}\n"
    if old is None:
        yield f"new file mode {'100755' if new and new.startswith(b'#!') else '100644'}\n"
    if new is None:
        yield "deleted file mode 100644\n"
    yield f"index {_blob_id(old)}..{_blob_id(new)}\n"
    if _is_text(old or b"") and _is_text(new or b""):
        labels = "/dev/null" if old is None else before, "/dev/null" if new is None else after
        yield from _unified(old or b"", new or b"", *labels)
    else:  # a patch travels as text, in JSON
        yield from _binary(new or b"")


def _unified(before: bytes, after: bytes, old_label: str, new_label: str) -> Iterator[str]:
    if before == after:
        return
    yield f"--- {old_label}\n+++ {new_label}\n"
    # Not `splitlines`, which also breaks at characters that git does not.
    old, new = io.BytesIO(before).readlines(), io.BytesIO(after).readlines()
    for edits in _hunks(old, new):
        first, last = edits[0], edits[-1]
        lead, trail = min(CONTEXT, first.old.start), min(CONTEXT, len(old) - last.old.stop)
        old_span = _span(first.old.start - lead, last.old.stop + trail)
        new_span = _span(first.new.start - lead, last.new.stop + trail)
        yield f"@@ -{old_span} +{new_span} @@\n"
        shown = first.old.start - lead
        for edit in edits:
            yield from _prefixed(" ", old[shown : edit.old.start])
            yield from _prefixed("-", old[edit.old.start : edit.old.stop])
            yield from _prefixed("+", new[edit.new.start : edit.new.stop])
            shown = edit.old.stop
        yield from _prefixed(" ", old[shown : shown + trail])


def _hunks(old: list[bytes], new: list[bytes]) -> list[list[_Edit]]:
    """Return the edits, grouped where their context touches."""
    hunks: list[list[_Edit]] = []
    from_i = from_j = 0
    for i, j in [*shared_lines(old, new), (len(old), len(new))]:
        if (i, j) != (from_i, from_j):
            if not hunks or from_i - hunks[-1][-1].old.stop > 2 * CONTEXT:
                hunks.append([])
            hunks[-1].append(_Edit(range(from_i, i), range(from_j, j)))
        from_i, from_j = i + 1, j + 1
    return hunks


def _span(start: int, stop: int) -> str:
    count = stop - start
    return str(stop) if count == 1 else f"{start + 1 if count else start},{count}"


def _prefixed(sign: str, lines: list[bytes]) -> Iterator[str]:
    for line in lines:
        ending = "" if line.endswith(b"\n") else "\n\\ No newline at end of file\n"
        yield sign + line.decode(errors="replace") + ending


def _is_text(data: bytes) -> bool:
    return b"\0" not in data and data.decode(errors="replace").encode() == data


def _binary(data: bytes) -> Iterator[str]:
    yield f"GIT binary patch\nliteral {len(data)}\n"
    packed = zlib.compress(data)
    for start in range(0, len(packed), len(_LENGTHS)):
        piece = packed[start : start + len(_LENGTHS)]
        yield f"{_LENGTHS[len(piece) - 1]}{base64.b85encode(piece, pad=True).decode()}\n"
    yield "\n"


def _blob_id(data: bytes | None) -> str:
    if data is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def _quoted(path: str) -> str:
    if re.fullmatch(r"[\w./+@-]+", path, re.ASCII):
        return path
    plain = {*range(32, 127)} - {*b'"\\'}
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in os.fsencode(path)) + '"'
