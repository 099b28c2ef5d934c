"""How long the REPL takes to show its prompt, and what a turn adds in a large repository.

python benchmarks/repl.py [--files 20000] [--repeats 7]

The model is the tests' scripted server, which answers at once. A turn is one edit and a closing reply, timed
from Enter to the next prompt. CPU time is the REPL's own, and that of the sandbox beside it. Linux only.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from scripted import Scripted
from terminal import git, make_project, obedient, repl

TICK = os.sysconf("SC_CLK_TCK")


def cpu(pid: int) -> float:
    """Of a process and all below it, living or reaped."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    return sum(map(int, fields[11:15])) / TICK + sum(cpu(int(child)) for child in " ".join(lists).split())


def timed(pid: int, work: Callable[[str], object], line: str) -> tuple[float, float]:
    wall, used = time.perf_counter(), cpu(pid)
    work(line)
    return time.perf_counter() - wall, cpu(pid) - used


def report(label: str, samples: list[tuple[float, float]]) -> None:
    walls, cpus = zip(*samples, strict=True)
    print(
        f"{label:<42} wall {statistics.median(walls):5.2f} s (least {min(walls):.2f})"
        f"   CPU {statistics.median(cpus):5.2f} s"
    )


def measure(folder: Path, server: Scripted, sandboxes: str, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["CLADEWRIGHT_HOME"] = home
        with repl(folder, server, "--sandbox", sandboxes) as terminal:
            pid, turns = terminal.child.pid, []
            report(f"{sandboxes}: first turn ever, typed at once", [timed(pid, terminal.enter, "hello")])
            for number in range(repeats):
                order = json.dumps([["write", {"path": "calc.py", "content": f"# {sandboxes} {number}\n"}]])
                turns.append(timed(pid, terminal.enter, f"use: {order}"))
            report(f"{sandboxes}: a turn", turns)
            report(f"{sandboxes}: /undo", [timed(pid, terminal.enter, "/undo") for _ in range(repeats)])
        starts = []
        for _ in range(repeats):
            began = time.perf_counter()
            with repl(folder, server, "--sandbox", sandboxes) as terminal:
                starts.append((time.perf_counter() - began, cpu(terminal.child.pid)))
        report(f"{sandboxes}: the prompt", starts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=7)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Scripted(obedient, record=False) as server:
        files = {f"p{n // 1000}/m{n // 25}/f{n}.py": f"VALUE = {n}\n" * 100 for n in range(given.files)}
        folder = make_project(Path(scratch), **files)
        for arguments in (["init", "-q"], ["add", "."], ["-c", "gc.auto=0", "commit", "-qm", "Start"]):
            git(folder, *arguments)
        print(f"{given.files:,} files and as many loose git objects; load {os.getloadavg()[0]:.1f}")
        for sandboxes in ("bubblewrap", "landlock"):
            measure(folder, server, sandboxes, given.repeats)


if __name__ == "__main__":
    main()
