"""Every command and the Python API, timed as users call them, on small and large inputs."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import row, scripted, support, timed
from report import make_run

from cladewright.meta.store.ledger import AgentRow, EditRow, TrialRow
from cladewright.meta.store.runs import Run

WORLD = "tasks = 120\nspread = 3.2\nseed_rate = 0.4\ndrift = -0.06\nstep = 0.45\nbroken = 0.1\nheredity = 0.1\nsaturation = 0.08\nquirk = 0.9\noverfit = 0.5\nedit_cost = 5\n"  # noqa: E501


def time_it(label, *arguments, limit=None, times=3, command=support.COMMAND, **options):
    timings = [timed(*command, *arguments, **options) for _ in range(times)]
    wall, cpu = (statistics.median(values) for values in list(zip(*timings, strict=True))[:2])
    row(label, f"{wall:.2f} s, {cpu:.2f} CPU", f"< {limit:g} s" if limit else "", limit and wall < limit)
    return wall


def main(folder: Path):
    print("Commands (median wall and CPU seconds; the model is scripted, with no delay)")
    time_it("--help", "--help", limit=0.2, times=5)
    small, large = support.make_suite(folder / "small"), support.make_suite(folder / "large", (700, 700, 600))
    time_it("tasks list, 90 tasks", "tasks", "list")
    time_it("tasks list, 2,000 tasks", "tasks", "list", large, limit=2)
    time_it("tasks check, 90 tasks", "tasks", "check", limit=60, times=1)
    generating(folder)
    world = support.write_files(folder, {"world.toml": WORLD}) / "world.toml"
    time_it(
        "simulate, 20 seeds at budget 540",
        "simulate",
        "--world",
        world,
        "--budget",
        540,
        "--seeds",
        20,
        times=1,
    )
    with scripted.Scripted(support.evolving(), record=False) as server:
        model = [*server.flags("compat"), "--price", "0,0"]
        with_models(folder, model, ["--tasks", small, "--max-rounds", 0], server)
        sizes = {
            trials: large_run(folder / f"run-{trials}", model, small, trials) for trials in (8000, 80_000)
        }
    for name, (lesser, greater) in zip(("show", "--resume"), zip(*sizes.values(), strict=True), strict=True):
        row(
            f"{name}, growth for ten times the trials",
            f"{greater / lesser:.1f}x",
            "<= 10x",
            greater <= 10 * lesser,
        )
    time_it("report, 200 agents and 8,000 trials", "report", make_run(folder / "story"), limit=5, times=1)


def generating(folder):
    repository = folder / "repository"
    for number in range(8):
        files = {f"m{number}.py": "def add(a, b):\n    return a - b\n"}
        fix = {f"m{number}.py": "def add(a, b):\n    return a + b\n"}
        fix[f"test_m{number}.py"] = (
            f"from m{number} import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
        )
        for message, change in (
            ("Add a module", files),
            ("Fix the sum, which came out as a difference", fix),
        ):
            support.write_files(repository, change)
            git = [
                "git",
                "-C",
                repository,
                "-c",
                "user.name=benchmark",
                "-c",
                "user.email=benchmark@localhost",
            ]
            for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", message]):
                subprocess.run([*git, *arguments], check=True)
    for command in ("mine", "mutate"):
        time_it(
            f"tasks {command}, 8 modules", "tasks", command, repository, "--out", folder / command, times=1
        )


def with_models(folder, model, tasks, server):
    time_it("doctor", "doctor", *model, *tasks[:2])
    time_it("smoke", "smoke", *model, times=1)
    time_it("eval, 14 tasks", "eval", *model, *tasks, times=1)
    time_it("compare, 14 tasks", "compare", "seed", "seed", *model, *tasks, times=1)
    time_it("evolve, budget 60", "evolve", *model, *tasks, "--budget", 60, times=1)
    time_it(
        "race, 4 runs of budget 15",
        "race",
        "stable",
        "self",
        "--seeds",
        2,
        "--budget",
        15,
        *model,
        *tasks,
        times=1,
    )
    for command in (["runs"], ["show"], ["show", "--trial", 1], ["report"], ["use", *model[:2]]):
        time_it(f"{' '.join(map(str, command[:2])).removesuffix(' --model')}, small runs", *command)
    time_it("export", "export", "best", *model[:2], "--out", folder / "exported", times=1)
    project = support.make_task(folder / "project")
    time_it("solve", "solve", "Fix add in calc.py.", *model, "--yes", cwd=project, times=1)
    settings = f"model='compat/scripted', base_url={server.url('compat')!r}, price=(0, 0)"
    other = support.make_task(folder / "api")
    calls = {
        "evaluate": f"evaluate(agent='seed', tasks=[{str(tasks[1])!r}], max_rounds=0, {settings})",
        "evolve": f"evolve(tasks=[{str(tasks[1])!r}], budget=20, max_rounds=0, {settings})",
        "solve": f"solve('Fix add in calc.py.', {str(other)!r}, yes=True, {settings})",
    }
    for name, call in calls.items():
        time_it(
            f"Python API, {name}",
            "-c",
            f"import cladewright; cladewright.{call}",
            command=[sys.executable],
            times=1,
        )


def large_run(run_dir, model, tasks, trials):
    """A real run, padded out in its ledger with one more agent for every 40 trials."""
    timed(
        *support.COMMAND,
        "evolve",
        *model,
        "--tasks",
        tasks,
        "--budget",
        6,
        "--run-dir",
        run_dir,
        "--from",
        "seed",
    )
    with Run.open(run_dir) as run:
        ledger = run.ledger
        seed, done, names = (
            ledger.agents()[0],
            len(ledger.trials()),
            [t for t in ledger.tasks() if t.split != "sealed"],
        )
        born, edited, count = len(ledger.agents()), len(ledger.edits()), trials // 40
        for agent in range(born, count):
            edit = EditRow(edited + 1 + agent - born, agent // 2, agent, "focused", *[""] * 7, 0, 0, 0)
            ledger.add(edit, AgentRow(agent, agent // 2, f"{seed.context}NUMBER = {agent}\n", seed.tools))
        rows = []
        for number in range(done + 1, trials + 1):
            task, passed = names[number % len(names)], number % 5 < 2
            result = ("pass", 1, "") if passed else ("fail", 0, "wrong fix")
            rows.append(
                TrialRow(
                    number,
                    number // 7 % count,
                    task.name,
                    task.split,
                    "search",
                    0,
                    0,
                    *result,
                    "",
                    3,
                    900,
                    0,
                    1,
                )
            )
        ledger.add(*rows)
        ledger.set(stage="search")
    timed(*support.COMMAND, "evolve", "--resume", "--run-dir", run_dir)  # builds the archive of the padding
    limit = 1 if trials == 8000 else None
    shown = time_it(f"show, {trials:,} trials", "show", run_dir, limit=limit)
    with Run.open(run_dir) as run:
        run.ledger.set(stage="search")
    resumed = until_planned("evolve", "--resume", "--run-dir", run_dir)
    row(
        f"--resume until its plan is printed, {trials:,} trials",
        f"{resumed:.2f} s",
        "< 1 s" * bool(limit),
        limit and resumed < limit,
    )
    shutil.rmtree(run_dir)
    return shown, resumed


def until_planned(*arguments):

    def once():
        started = time.perf_counter()
        with subprocess.Popen(
            [*support.COMMAND, *map(str, arguments)], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
        ) as process:
            next(line for line in process.stderr if line.startswith(b"Plan"))
            taken = time.perf_counter() - started
            process.kill()
        return taken

    return statistics.median(once() for _ in range(3))
