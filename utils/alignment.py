"""Finding the lines that two versions of a file share, in near-linear time for any input.

This is a patience diff with a fixed number of passes and a greedy finish. `difflib` is quadratic or worse,
and so is any method that promises the shortest diff.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

Pair = tuple[int, int]  # a line's index in the old version, and in the new one
# Each pass anchors on runs of this many lines that occur once on each side, in the gaps that are left.
RUN_LENGTHS = (1, 1, 24)


def shared_lines(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[Pair]:
    """Yield pairs of equal lines, rising on both sides."""
    return _align(old, new, (0, 0), RUN_LENGTHS)


def _align(old: Sequence[bytes], new: Sequence[bytes], offset: Pair, runs: Sequence[int]) -> Iterator[Pair]:
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    yield from ((offset[0] + n, offset[1] + n) for n in range(head))

    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    left, right = offset[0] + head, offset[1] + head
    if not runs or min(len(old), len(new)) <= 1:
        yield from ((left + i, right + j) for i, j in _nearest_matches(old, new))
    else:
        from_i = from_j = 0
        for i, j in [*_anchors(old, new, runs[0]), (len(old), len(new))]:
            if from_i < i and from_j < j:
                yield from _align(old[from_i:i], new[from_j:j], (left + from_i, right + from_j), runs[1:])
            if i < len(old):
                yield left + i, right + j
            from_i, from_j = i + 1, j + 1
    yield from ((left + len(old) + n, right + len(new) + n) for n in range(tail))


def _anchors(old: Sequence[bytes], new: Sequence[bytes], length: int) -> list[Pair]:
    """Return the longest rising series of places where one unique run of lines starts on both sides."""
    in_new = _unique_runs(new, length)
    pairs = [(i, in_new[run]) for run, i in _unique_runs(old, length).items() if run in in_new]
    ends: list[int] = []  # for each length, the least new index at which a series of that length ends
    ranks = []
    for _, j in pairs:
        rank = bisect_left(ends, j)
        ends[rank : rank + 1] = [j]
        ranks.append(rank)
    series: list[Pair] = []
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == len(ends) - len(series) - 1:
            series.append(pair)
    return series[::-1]


def _unique_runs(lines: Sequence[bytes], length: int) -> dict[tuple[bytes, ...], int]:
    runs = list(zip(*(lines[start:] for start in range(length)), strict=False))
    counts = Counter(runs)
    return {run: index for index, run in enumerate(runs) if counts[run] == 1}


def _nearest_matches(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[Pair]:
    """Read both sides in step until a line has been seen on both, pair it, and go on from there."""
    i = j = ahead = 0
    seen_old: dict[bytes, int] = {}
    seen_new: dict[bytes, int] = {}
    while i + ahead < len(old) or j + ahead < len(new):
        read = []
        for lines, index, seen in ((old, i + ahead, seen_old), (new, j + ahead, seen_new)):
            if index < len(lines):
                seen.setdefault(lines[index], index)
                read.append(lines[index])
        ahead += 1
        matches = [(seen_old[line], seen_new[line]) for line in read if line in seen_old and line in seen_new]
        if matches:
            i, j = min(matches, key=sum)
            yield i, j
            i, j, ahead = i + 1, j + 1, 0
            seen_old, seen_new = {}, {}
