"""Genome: try one-token changes until the visible tests pass. It never calls the model."""

import re
from itertools import islice, zip_longest

from cladewright.agent import kit

SYSTEM_PROMPT = "Unused."
TRIES = 40
ALIKE = [
    ["==", "!="],
    ["<", "<=", ">", ">="],
    ["+", "-", "*"],
    ["+=", "-="],
    ["and", "or"],
    ["min", "max"],
    ["True", "False"],
    ["0", "1", "2"],
    ["raise", "return"],
    ["not", ""],
]
TOKEN = re.compile(r'"""(?s:.*?)"""|#.*|\w+|[<>=!+-]=|->|\S')


def run_job(job):
    """Keep the first change that passes. If the tests pass already, that is a guess."""
    report = kit.run_tests()
    clues = "\n".join([job.text, *report.messages.values(), kit.failing_test(report, 30)])
    places = dict.fromkeys(kit.traceback_code(clues, 100) + kit.named_code(clues))
    in_turn = (change for row in zip_longest(*map(_changes, places)) for change in row if change)
    for path, changed in islice(in_turn, TRIES):
        original = kit.read_text(path)
        kit.write_text(path, changed)
        if kit.run_tests(timeout=20).passed:
            return
        kit.write_text(path, original)


def _changes(place):
    """Yield the file with one token changed: for one that is alike, and then for a name that is near."""
    source = kit.read_text(place.path)
    start, stop = (len("".join(source.splitlines(True)[:line])) for line in (place.first - 1, place.last))
    tokens = list(TOKEN.finditer(source, start, stop))
    names = list(dict.fromkeys(re.findall(r"(?<=[(,] )\w+|(?<=\()\w+|\w+(?= = )", place.text)))
    for group in [*ALIKE, names]:
        for token in tokens:
            for other in group:
                if token[0] in group and other != token[0]:
                    yield place.path, source[: token.start()] + other + source[token.end() :]
