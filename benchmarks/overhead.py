"""CPU and bytes per trial, beside bare pytest and mini-swe-agent, on the same server and tasks."""

import json
import os
import shlex
import statistics
import sys
from pathlib import Path

from harness import row, scripted, support, timed

from cladewright.eval.dataset import load_tasks
from cladewright.utils.files import write_tree

NO_OWN_TESTS = """
from cladewright.agent import kit

run_tests = kit.run_tests = lambda: kit.Report(0, "")
"""
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def solving(tasks):
    """Both agents take three turns: read, write the fix, and finish. Only the peer's finish runs pytest."""

    def script(seen):
        task = next(task for task in tasks if task.issue in seen.text)
        fixes = {name: path.read_text() for name, path in task.solution.items()}
        if "write" in seen.tools:
            writes = [("write", {"path": name, "content": text}) for name, text in fixes.items()]
            calls = [[("read", {"path": next(iter(fixes))})], writes, []][support.turn(seen)]
        else:
            write = "; ".join(f"printf %s {shlex.quote(text)} > {name}" for name, text in fixes.items())
            commands = [f"cat {next(iter(fixes))}", write, f"python -m pytest -q > /dev/null && {SUBMIT}"]
            calls = [("bash", {"command": commands[support.turn(seen)]})]
        return scripted.Say("" if calls else "Done.", calls)

    return script


def ours(server, tasks, agent):
    """The cost of one more trial, and of starting up, from a run of one task and a run of all."""

    def run(chosen):
        flags = [word for task in chosen for word in ("--tasks", task.folder)]
        timing = timed(
            *support.COMMAND,
            "eval",
            *server.flags("compat"),
            *flags,
            "--agent",
            agent,
            "--workers",
            1,
            "--json",
        )
        assert timing.json["passed"] == len(chosen)
        return timing.cpu

    start_up = min(run(tasks[:1]) for _ in range(2))
    server.seen.clear()
    each = (run(tasks) - start_up) / (len(tasks) - 1)
    return each, start_up - each


def laid_out(folder, tasks):
    for task in tasks:
        (folder / task.name).mkdir(parents=True)
        write_tree(folder / task.name, task.project)
    return [[str(folder / task.name), task.issue] for task in tasks]


def request_bytes(server, tasks):
    sizes = [len(json.dumps(seen.body, separators=(",", ":"))) for seen in server.seen]
    return sum(sizes) / len(tasks)


def main(folder: Path, peer: Path | None):
    tasks = load_tasks([])[::3]
    print(f"Overhead per trial, on {len(tasks)} bundled tasks (CPU seconds, children included)")
    # Both run pytest from an environment with no plugins to load, which is the cheapest that it gets.
    python = peer or Path(sys.executable)
    env = os.environ | {
        "PATH": f"{python.parent}:{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    jobs = laid_out(folder / "bare", tasks)
    for task, (place, _) in zip(tasks, jobs, strict=True):
        write_tree(Path(place), task.solution)
    bare = statistics.fmean(timed(python, "-m", "pytest", "-q", cwd=place, env=env).cpu for place, _ in jobs)
    row("bare pytest run", f"{bare:.3f}")
    with scripted.Scripted(solving(tasks)) as server:
        checking = timed(
            *support.COMMAND,
            "doctor",
            *server.flags("compat"),
            *(w for t in tasks for w in ("--tasks", t.folder)),
        )
        row("Cladewright, checking a task (once, then remembered)", f"{checking.cpu / len(tasks):.3f}")
        lean, _ = ours(server, tasks, support.make_genome(folder / "lean", NO_OWN_TESTS))
        full, start_up = ours(server, tasks, "seed")
        sent, first = request_bytes(server, tasks), server.seen[0].body
        row(
            "Cladewright, with the seed's two test runs",
            f"{full:.3f} ({full / bare:.2f} bare)",
            "<= 1.5 bare",
            full <= 1.5 * bare,
        )
        row("Cladewright, with sandbox and grading only", f"{lean:.3f}")
        row("Cladewright, start-up", f"{start_up:.2f}")
        fixed = len(first["messages"][0]["content"]) + len(json.dumps(first["tools"]))
        row("seed's system prompt and tool schemas, bytes", f"{fixed:,}", "< 1,900", fixed < 1900)
        row("Cladewright, request bytes per task", f"{sent:,.0f}")
        if not peer:
            return
        server.seen.clear()
        request = {
            "url": server.url("compat"),
            "tools": True,
            "steps": 3,
            "confine": [],
            "jobs": laid_out(folder / "peer", tasks),
        }
        result = timed(peer, Path(__file__).with_name("peer.py"), input=json.dumps(request), env=env).json
        assert set(result["endings"]) == {"Submitted"}
        theirs = (result["cpu"][-1] - result["cpu"][1]) / (len(tasks) - 1)
        name = f"mini-swe-agent {result['version']}"
        row(f"{name}, with its one pytest run", f"{theirs:.3f}")
        row(f"{name}, start-up", f"{result['cpu'][1] - theirs:.2f}")
        row(f"{name}, request bytes per task", f"{request_bytes(server, tasks):,.0f}")
        row(
            "sandbox and grading only, as a share of that",
            f"{lean / theirs:.2f}",
            "<= 0.5",
            lean <= theirs / 2,
        )
