"""A long scripted run that is killed again and again on a failing server, and many runs against a cost cap.

python benchmarks/soak.py
"""

import json
import os
import random
import statistics
import time
from dataclasses import replace

import psutil
from harness import row, scratch, scripted, support, timed

from cladewright.meta.store.runs import Run

TRIALS, KILLS, FAILING = 2000, 20, 0.2
FAULTS = ["rate_limit", "server_error", "reset", "mid_stream", "cut_off"]


def soak(folder):
    print(f"Soak: {TRIALS} trials, {KILLS} kills, and {FAILING:.0%} of requests failing")
    rng, script, run_dir, tmp = random.Random(0), support.evolving(), folder / "run", folder / "tmp"
    tmp.mkdir()
    os.environ |= {"TMPDIR": str(tmp), "CLADEWRIGHT_BACKOFF_SECONDS": "0.01"}
    tasks = support.make_suite(folder / "tasks", (8, 8, 8))
    for task in tasks.glob("*-7"):  # no agent passes these, so the run never looks finished
        support.write_files(task, {"calc.py": "def add(a, b):\n    return b - a\n"})

    def flaky(seen):
        return scripted.Fault(rng.choice(FAULTS)) if rng.random() < FAILING else script(seen)

    def finished():
        with Run.open(run_dir) as run:
            return run.ledger.trials()

    with scripted.Scripted(flaky, record=False) as server:
        flags = [*server.flags("compat"), "--price", "0.1,0.5", "--tasks", tasks, "--max-rounds", 0]
        flags += ["--budget", int(TRIALS * 1.45), "--workers", 4, "--run-dir", run_dir]
        timed(*support.COMMAND, "evolve", *flags, "--max-hours", 0.0001)  # only makes the run
        resume, kept = ["evolve", "--resume", "--max-hours", 10], []
        for kill in range(KILLS):
            process, target = support.launch(*resume), server.billed.output + rng.randint(1, 2500)
            if kill % 4:  # most fall in mid-work, and the others at any point of starting up
                support.wait_until(lambda target=target: server.billed.output >= target, 600)
            time.sleep(rng.uniform(0, 1))
            process.kill()
            assert process.wait() == -9, support.log_of(process)
            assert finished()[: len(kept)] == kept
            kept = finished()
        process, sizes = support.launch(*resume), []
        while process.poll() is None:
            sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
            time.sleep(1)
        assert process.returncode == 0, support.log_of(process)
    run = json.loads(timed(*support.COMMAND, "show", "--json").output)
    support.assert_consistent(run, run_dir)
    # The script is deterministic, so any other outcome would be an outage that had been scored.
    wrong = [t for t in run["trials"] if (t["outcome"] == "pass") != should_pass(t["agent"], t["task"])]
    billed = (0.1 * server.billed.input + 0.5 * server.billed.output) / 1e6
    strays = [*support.stray_processes(str(tmp)), *tmp.iterdir(), *run_dir.rglob("*.part")]
    early, late = (
        statistics.median(sizes[len(sizes) * n // 10 : len(sizes) * (n + 1) // 10]) for n in (2, 8)
    )
    row(
        "trials, of which before the last kill",
        f"{len(run['trials'])}, {len(kept)}",
        f">= {TRIALS}",
        len(run["trials"]) >= TRIALS,
    )
    row("trials with a wrong outcome", str(len(wrong)), "0", not wrong)
    row("stray processes and files", str(len(strays)), "0", not strays)
    counted = run["dollars"] + run["unconfirmed_dollars"]
    row("dollars billed, and counted against the cap", f"{billed:.3f}, {counted:.3f}", "", counted >= billed)
    row(
        "driver's memory, a quarter and most of the way through",
        f"{early:.0f} MB, {late:.0f} MB",
        "flat",
        late < 1.1 * early,
    )


def should_pass(agent, task):
    return task.endswith("-0") or (agent > 0 and not task.endswith("-7"))


def caps(folder, runs=20):
    print(f"Cost cap: {runs} runs with 16 workers")
    tasks, script, shares = support.make_suite(folder / "capped", (3, 3, 3)), support.evolving(), []
    for seed in range(runs):
        rng = random.Random(seed)
        cap = rng.uniform(0.1, 0.8)

        def costly(seen, rng=rng):
            usage = (rng.randint(100, len(seen.text)), rng.randint(1, 2000))  # up to the reply limit
            return replace(script(seen), usage=usage, delay=rng.uniform(0, 0.1))

        with scripted.Scripted(costly, record=False) as server:
            flags = [
                "--tasks",
                tasks,
                "--price",
                "2,10",
                "--window",
                16000,
                "--from",
                "seed",
                "--max-rounds",
                0,
            ]
            timed(
                *support.COMMAND,
                "evolve",
                *server.flags("compat"),
                *flags,
                "--workers",
                16,
                "--max-cost",
                cap,
            )
        shares.append((2 * server.billed.input + 10 * server.billed.output) / 1e6 / cap)
    row(
        "the server's bill as a share of the cap",
        f"{min(shares):.0%} to {max(shares):.0%}",
        "<= 100%",
        max(shares) <= 1,
    )


if __name__ == "__main__":
    with scratch() as top:
        caps(top)
        soak(top)
