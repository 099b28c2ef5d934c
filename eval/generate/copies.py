"""Finding the copies of a piece of code in a project: in docs, build output or vendored files."""

import re
from collections import Counter
from collections.abc import Sequence

from ...utils.files import BUILD_FOLDERS, content
from .builder import Contents

SHINGLE_WORDS = 4
COPIED_SHARE = 0.7  # of the code's shingles
_PACKED = re.compile(r"\.(whl|egg|zip|jar|crate|tar|tgz|gz|bz2|xz|py[coz]|rlib|wasm|map|min\.[cm]?js)$", re.I)
_MARKUP = re.compile(rb"</?(span|a|code|pre|div)\b[^<>]*>|&#?\w+;|\\[nrt]")  # of HTML and JSON


def is_built(name: str) -> bool:
    """Tell whether a file is an archive or build output, where a copy may be compressed or renamed."""
    return bool(_PACKED.search(name)) or not BUILD_FOLDERS.isdisjoint(name.split("/")[:-1])


def find_copies(files: Contents, pieces: Sequence[tuple[str, bytes]]) -> list[list[str]]:
    """For each piece of code, given with its file, return the files that hold it a second time."""
    shingled = [_shingles(code) for _, code in pieces]
    places: dict[tuple[bytes, ...], dict[str, int]] = {shingle: {} for each in shingled for shingle in each}
    for name, file in files.items():
        found = _shingles(content(file))
        for shingle in found.keys() & places.keys():
            places[shingle][name] = found[shingle]
    copies = []
    for (home, _), own in zip(pieces, shingled, strict=True):
        shared = Counter(
            name
            for shingle in own
            for name, times in places[shingle].items()
            if name != home or times > own[shingle]
        )
        copies.append(sorted(name for name in shared if shared[name] >= COPIED_SHARE * len(own)))
    return copies


def _shingles(text: bytes) -> Counter[tuple[bytes, ...]]:
    """Count the runs of consecutive words, which layout, prompts and highlighting leave as they are."""
    words = re.findall(rb"\w+", _MARKUP.sub(b" ", text))
    return Counter(zip(*(words[start:] for start in range(SHINGLE_WORDS)), strict=False))
