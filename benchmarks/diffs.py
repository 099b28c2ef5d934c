"""The CPU time of a diff, on inputs that make common methods quadratic: python benchmarks/diffs.py"""

import random
import time

from harness import row

from cladewright.utils.diffs import exact_patch

SMALL, LARGE = 12_000, 120_000
MOST_GROWTH = 25  # for ten times the lines; a quadratic method takes 100 times as long


def cases(size: int) -> dict[str, tuple[list[int], list[int]]]:
    chance, rows = random.Random(0), list(range(size))
    bits = chance.choices((0, 1), k=size)
    return {
        "every second line changed": (rows, [-n if n % 2 else n for n in rows]),
        "every line changed": (rows, [n + size for n in rows]),
        "reversed": (rows, rows[::-1]),
        "shuffled": (rows, chance.sample(rows, size)),
        "one repeated line, every second changed": ([0] * size, [n % 2 for n in rows]),
        "100 repeated lines, reordered": ([n % 100 for n in rows], [n * 7 % 100 for n in rows]),
        "two lines at random, unrelated": (bits, chance.choices((0, 1), k=size)),
        "two lines at random, 1% dropped": (bits, [bit for bit in bits if chance.random() > 0.01]),
    }


def seconds(old: list[int], new: list[int]) -> float:
    before, after = ({"a.csv": "".join(f"{n},item,9.99\n" for n in side).encode()} for side in (old, new))
    started = time.process_time()
    exact_patch(before, after)  # the diff for reading is the same work, cut short
    return time.process_time() - started


def main() -> None:
    print(f"CPU time of a diff, at {SMALL:,} and {LARGE:,} lines")
    small, large = cases(SMALL), cases(LARGE)
    for name in small:
        short, long = seconds(*small[name]), seconds(*large[name])
        row(name, f"{short:.3f} s, {long:.2f} s", f"< {MOST_GROWTH} times", long < MOST_GROWTH * short)


if __name__ == "__main__":
    main()
