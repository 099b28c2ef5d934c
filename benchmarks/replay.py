"""What replay saves on an inert twin, and what its store costs in bytes and CPU."""

import secrets
import time
from contextlib import chdir
from pathlib import Path

from harness import row, scratch, scripted, support, timed

from cladewright.agent import repeatable
from cladewright.agent.host.model_client import Completion
from cladewright.agent.host.replay import Replay
from cladewright.agent.models.base import Reply, Request, Usage
from cladewright.eval.dataset import load_tasks
from cladewright.meta.store.replies import REPLIES, ReplyStore

REPLY_BYTES = 1000
RELATIVES = 100  # agents that have used the stream before, which is more than a default run makes


def words() -> str:
    return secrets.token_hex(REPLY_BYTES // 2)


def twin(folder: Path) -> None:
    """A model that never repeats itself lists the files and runs pytest, and fixes every other task."""
    tasks = load_tasks([])[::4]

    def script(seen):
        task = next(task for task in tasks if task.issue in seen.text)
        if support.turn(seen):
            return scripted.Say(words())
        fixes = [
            ("write", {"path": name, "content": path.read_text()}) for name, path in task.solution.items()
        ]
        look = ("bash", {"command": "pwd; ls -la; python -m pytest -q -x"})
        return scripted.Say(words(), [*fixes * (tasks.index(task) % 2), look])

    inert = support.make_genome(folder / "twin", "UNUSED = 1")
    flags = [word for task in tasks for word in ("--tasks", task.folder)]
    flags += ["--max-rounds", 1, "--workers", 4, "--json"]
    with scripted.Scripted(script) as server:
        timed(*support.COMMAND, "eval", *server.flags("compat"), *flags)
        alone = len(server.seen)
        result = timed(*support.COMMAND, "compare", "seed", inert, *server.flags("compat"), *flags).json
    both = len(server.seen) - alone
    print(f"An inert twin, on {len(tasks)} bundled tasks")
    row("model calls in `eval` of one", f"{alone}")
    row("model calls in `compare` of both", f"{both}", "no more", both <= alone)
    row("share of calls replayed", f"{result['replayed']['share_of_calls']:.1%}")
    row("difference, in points", f"{result['difference']:g}", "0", result["difference"] == 0)


def store(folder: Path) -> None:
    """Every edit changes the system prompt, so that nothing is replayed and everything is stored."""

    def worker(seen):
        return scripted.Say(words(), support.solver(seen).calls)

    tasks = support.make_suite(folder / "tasks", (2, 2, 2))
    print(f"The store, with replies of {REPLY_BYTES:,} bytes")
    with scripted.Scripted(support.evolving(worker=worker)) as server:
        for budget in (40, 160):
            run_dir = folder / f"run-{budget}"
            flags = ["--tasks", tasks, "--policy", "hgm", "--budget", budget, "--run-dir", run_dir, "--json"]
            timing = timed(*support.COMMAND, "evolve", *server.flags("compat"), *flags, "--from", "seed")
            trials = timing.json["trials"]
            paid = sum(trial["steps"] - trial["replayed_steps"] for trial in trials)
            size = (run_dir / REPLIES).stat().st_size
            row(f"bytes per paid call, after {len(trials)} trials", f"{size / paid:,.0f}")
    whole, own = timing.cpu / len(trials), cpu_per_trial(folder)
    row("CPU per trial of that run, ms", f"{1000 * whole:.0f}")
    row("replay's CPU per trial, ms", f"{1000 * own:.1f} ({own / whole:.1%})", "< 5%", own < 0.05 * whole)


def cpu_per_trial(folder: Path) -> float:
    """Time all that replay adds to a trial of five calls of 20 kB each, and five test runs of 2 kB each."""
    replies = ReplyStore(folder)
    answer = Completion(Reply({"role": "assistant", "content": words()}, Usage(1, 1)), 0, 0)
    requests = [Request(words() * 20, [{"role": "user", "content": ""}], [], 0) for _ in range(5)]
    output = "E   assert <Node object at 0x7f0123456789> is None\n" * 40 + "1 failed in 0.03s\n"
    project = load_tasks([])[0].folder
    repeatable.enable()
    started = time.process_time()
    for agent in range(RELATIVES):
        stream = replies.stream("task", 0)
        replay = Replay(stream, agent)
        for request in requests:
            replay.record(replay.key(request), lambda: answer)
            with chdir(project):
                repeatable.clean(output)
        replies.add("task", 0, stream.added)
    return (time.process_time() - started) / RELATIVES


if __name__ == "__main__":
    with scratch() as place:
        twin(place)
        store(place)
