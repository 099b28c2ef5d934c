"""Making what programs print the same from trial to trial, so that requests repeat and can be replayed."""

import os
import re
from contextlib import suppress
from pathlib import Path

from . import lent
from .editing.textfiles import project_files

SCRATCH_PREFIX = "cladewright-"
MAX_SEARCHED_BYTES, MAX_TEXTS = 2**20, 200
_COUNT = r"\d (?:passed|failed|errors?|skipped|deselected|warnings?|xfailed|xpassed|tests?(?: collected)?)"
# A pattern's group is the part that varies. Only test runners' durations go: other timings may be the job.
_NOISE = {
    rf"(?:{_COUNT}|no tests ran|filtered out; finished|target\(s\))( in [\d.]+s(?: \([\d:]+\))?)": "",
    r"^(?:ok  |FAIL)\t\S+(\t[\d.]+s)": "",  # Go's; the first is that of pytest, unittest and Cargo
    r"--- (?:PASS|FAIL|SKIP): \S+( \([\d.]+s\))": "",
    r"^ *[✓✕✔✖] .*( \([\d.]+ ?ms\))$": "",  # Jest's, Mocha's and Node's
    r"^(?:Time: {8}|\W{1,8}duration_ms:? )([\d.]+.*)$": "-",
    r"^[-dl][-rwxsStT]{9}.{0,80}? ([A-Z][a-z]{2} [ \d]\d \d\d:\d\d) ": "Jan  1 00:00",  # ls -l
    r" at 0x([0-9a-f]{9,16})\b": "{number}",  # an object's address
    r"0x([0-9a-f]{9,16})>": "{number}",
    r" id='(\d{10,})'>": "{number}",  # a mock's
}
_PATTERNS = {re.compile(pattern, re.MULTILINE): new for pattern, new in _NOISE.items()}  # before any fork
_active: dict[re.Pattern[str], str] = {}


def enable() -> None:
    """Start cleaning. This is for a trial, whose project is the working folder."""
    _active.update(_PATTERNS)
    if f"/{SCRATCH_PREFIX}" in (project := str(Path.cwd())):  # a container's paths are the same every time
        _active[re.compile(rf"({re.escape(project)})[\w/.-]*")] = "."
        _active[re.compile(rf"({re.escape(os.environ['TMPDIR'])})/(?:pytest-|target/)")] = "$TMPDIR"
    if folder := os.environ.get(lent.VARIABLE):
        _active[re.compile(f"({re.escape(folder)})")] = f"${lent.VARIABLE}"


def clean(output: str) -> str:
    """Remove scratch paths, durations and addresses, but for any that a file of the project holds too.

    Addresses are numbered, so that different objects still look different.
    """
    quoted = _in_files({match[0] for pattern in _active for match in pattern.finditer(output)})
    numbers: dict[str, int] = {}

    def replace(match: re.Match[str]) -> str:
        if match[0] in quoted:
            return match[0]
        new = _active[match.re]
        if new == "{number}":
            new = str(numbers.setdefault(match[1], len(numbers) + 1))
        return match.string[match.start() : match.start(1)] + new + match.string[match.end(1) : match.end()]

    for pattern in _active:
        output = pattern.sub(replace, output)
    return output


def _in_files(texts: set[str]) -> set[str]:
    """Return those of the texts that are in a file, which the model may have to quote to edit it."""
    found: set[str] = set()
    if len(texts) > MAX_TEXTS:  # a flood, which would take too long to look for
        return texts
    for path in map(Path, project_files() if texts else ()):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_SEARCHED_BYTES:
                content = path.read_bytes()
                found.update(text for text in texts if text.encode(errors="replace") in content)
    return found
