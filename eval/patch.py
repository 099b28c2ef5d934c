"""Changes as an exact patch, byte for byte, that `git apply` takes."""

import base64
import difflib
import hashlib
import os
import re
import string
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from .workspace import Changes, content

_LENGTHS = string.ascii_uppercase + string.ascii_lowercase  # how a line of a binary patch gives its own


def exact_patch(original: Mapping[str, Path | bytes], changed: Changes) -> str:
    pairs = (
        (name, content(original[name]) if name in original else None, new) for name, new in changed.items()
    )
    return "".join(line for name, old, new in pairs if old != new for line in _file(name, old, new))


def _file(name: str, old: bytes | None, new: bytes | None) -> Iterator[str]:
    before, after = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    yield f"diff --git {before} {after}\n"
    if old is None:
        yield f"new file mode {'100755' if new and new.startswith(b'#!') else '100644'}\n"
    if new is None:
        yield "deleted file mode 100644\n"
    yield f"index {_blob_id(old)}..{_blob_id(new)}\n"
    try:
        sides = [re.findall(r"[^\n]*\n|[^\n]+", (data or b"").decode()) for data in (old, new)]
    except UnicodeDecodeError:
        sides = []
    if not sides or b"\0" in (old or b"") + (new or b""):  # a patch travels as text, in JSON
        yield from _binary(new or b"")
        return
    labels = "/dev/null" if old is None else before, "/dev/null" if new is None else after
    for line in difflib.unified_diff(sides[0], sides[1], *labels):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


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
