"""How fast tasks are made from a repository, and what a trial on them costs beside a bare pytest run.

Usage: python benchmarks/repository.py REPO [--python PYTHON] [--makers mutate,mine] [--count 200]
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import row, scratch, scripted, support, timed
from overhead import solving

from cladewright.eval.dataset import load_tasks
from cladewright.utils.files import write_tree


def make(maker, repo, out, count, flags):
    """Time a maker from nothing, and again with all of its tasks there."""
    command = [*map(str, [*support.COMMAND, "tasks", maker, repo, "--out", out, "--count", count, *flags])]
    before, started, first = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), None
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while first is None and process.poll() is None:
            time.sleep(0.2)
            if any(out.glob("[!.]*/issue.md")):
                first = time.perf_counter() - started
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.returncode or first is None:
        sys.exit(f"{command} failed")
    cpu, made = sum(after[:2]) - sum(before[:2]), len(load_tasks([out]))
    print(f"tasks {maker}, on {os.cpu_count()} cores with a load average of {os.getloadavg()[0]:.1f}")
    row("first task, wall seconds", f"{first:.1f}", "<= 60", first <= 60)
    row(f"{made} tasks, wall seconds", f"{wall:.1f}", "<= 3 each", wall <= 3 * made)
    row("CPU seconds, in all and for each task", f"{cpu:.1f}, {cpu / made:.2f}")
    row("the same command again, CPU seconds", f"{timed(*command).cpu:.1f}")


def bare_run(folder, task):
    """Run the task's tests with plain pytest, on a new and fixed copy. This is outside the sandbox."""
    folder.mkdir()
    write_tree(folder, task.project | task.hidden | task.solution)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(task.options.pythonpath)}
    command = [task.python or sys.executable, "-m", "pytest", "-q", *task.full_check().tests]
    return [timed(*command, cwd=folder, env=env).cpu for _ in range(2)]


def trials(folder, out, most):
    """Find the cost of one more trial, from a run of one task and a run of all."""
    tasks = list({task.issue: task for task in load_tasks([out])}.values())
    tasks = tasks[:: max(1, len(tasks) // most)][: most + 1]
    with scripted.Scripted(solving(tasks)) as server:

        def run(chosen):
            flags = [*server.flags("compat"), *(word for task in chosen for word in ("--tasks", task.folder))]
            timing = timed(*support.COMMAND, "eval", *flags, "--agent", "seed", "--workers", 1, "--json")
            assert timing.json["passed"] == len(chosen)
            return timing.cpu

        start_up = min(run(tasks[:1]) for _ in range(2))
        each = (run(tasks) - start_up) / (len(tasks) - 1)
    runs = [bare_run(folder / task.name, task) for task in tasks[1:]]
    bare, again = map(statistics.fmean, zip(*runs, strict=True))
    row("bare pytest on a new copy, and again, CPU seconds", f"{bare:.2f}, {again:.2f}")
    figure = f"{each:.2f} ({each / bare:.2f} bare)"
    row("a trial: the seed's own test runs, and grading", figure, "<= 1.5 bare", each <= 1.5 * bare)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path)
    parser.add_argument("--python")
    parser.add_argument("--makers", default="mutate,mine")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--trials", type=int, default=20, help="on each maker's tasks; 0 for none")
    given = parser.parse_args()
    with scratch() as folder:
        for maker in given.makers.split(","):
            flags = ["--python", given.python] if given.python else []
            make(maker, given.repo.resolve(), folder / maker, given.count, flags)
            if given.trials:
                trials(folder, folder / maker, given.trials)
