"""Whether the time to show a streamed reply is in proportion to its size, whatever its shape.

python benchmarks/streaming.py [--size 2000000] [SHAPE ...]

Each shape is fed to the REPL's screen at a tenth of the size and at the full size. On a terminal, the live
view is also redrawn after every 20,000 characters. The figures are CPU time, the final rendering included.
"""

import argparse
import io
import time

from harness import row
from rich.console import Console

from cladewright.cli.repl.view import TurnView

REDRAW_EVERY = 20_000
MOST_GROWTH = 20  # for ten times the text; quadratic time would give 100
SENTENCE = "Some *ordinary* words about `code`, and a few more. "
# Each is an opening, the text that is repeated after it, and the size of a streamed piece.
SHAPES = {
    "no-blank-line": ("", SENTENCE + "\n", 16),
    "no-newline": ("", SENTENCE, 16),
    "one-word": ("", "a", 16),
    "blank-lines": ("a", "\n", 16),
    "brackets": ("", "[*`<", 16),
    "code-fence": ("```python\n", "def add(a, b):\n    return a + b\n\n", 16),
    "table": ("| a | b |\n| - | - |\n", "| some words | 12345 |\n", 16),
    "list": ("", "- an item\n  - and one within it\n", 16),
    "paragraphs": ("", SENTENCE * 6 + "\n\n", 16),
    "tiny-pieces": ("", SENTENCE + "\n", 1),
    "one-piece": ("", SENTENCE + "\n", 10**9),
}


def seconds(shape: str, size: int, terminal: bool) -> float:
    opening, unit, step = SHAPES[shape]
    text = opening + unit * (size // len(unit))
    view = TurnView()
    view.console = Console(
        file=io.StringIO(), force_terminal=terminal, width=100, height=40, markup=False, highlight=False
    )
    started = time.process_time()
    with view.busy():
        for start in range(0, len(text), step):
            view.on_text(text[start : start + step])
            if view._live and start % REDRAW_EVERY == 0:
                view._live.refresh()
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--size", type=int, default=2_000_000)
    given = parser.parse_args()
    seconds("code-fence", 1000, terminal=True)  # loads the modules
    print(f"A streamed reply of {given.size // 10:,} and of {given.size:,} characters")
    for shape in given.shapes:
        for terminal in (True, False):
            small, large = (seconds(shape, size, terminal) for size in (given.size // 10, given.size))
            label = f"{shape}, on a {'terminal' if terminal else 'pipe'}"
            target = f"under {MOST_GROWTH} times"
            row(label, f"{small:.2f} s, {large:.2f} s", target, large < MOST_GROWTH * small)


if __name__ == "__main__":
    main()
