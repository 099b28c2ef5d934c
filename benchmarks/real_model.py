"""The seed beside one whole-file rewrite and mini-swe-agent, with the embedded model, on one-file tasks.

python benchmarks/real_model.py TASKS OUT --peer PYTHON

It takes hours on a CPU. Each trial is kept in OUT with its transcript, so a second start goes on from there.
"""

import argparse
import functools
import hashlib
import json
import sys
from pathlib import Path

from harness import ROOT, row, scratch, scripted, timed
from overhead import laid_out

import cladewright
from cladewright.agent.host.runtime import open_sandboxes
from cladewright.agent.models import DEFAULT_MODEL, connect
from cladewright.agent.models.base import ModelSpec, Request
from cladewright.agent.models.errors import ContextWindowExceeded
from cladewright.agent.sandbox.spec import python_paths, resolve_mounts, system_paths
from cladewright.config import Settings
from cladewright.eval import workspace
from cladewright.eval.dataset import load_tasks
from cladewright.eval.environment import environment_for
from cladewright.eval.grading import grade
from cladewright.eval.validation import check_tasks
from cladewright.meta.store.agents import GENOME_FILES

GENOMES = {"seed": ROOT, "rewrite": ROOT / "benchmarks/rewrite"}
PEER_TEMPERATURE = 0.3  # the seed's. The peer sets none, and at 0 a small model repeats itself.
BATCH = 10  # tasks for each loading of the model


def genome_trials(agent, tasks, given):
    limits = {"max_steps": given.steps, "max_reply_tokens": given.reply_tokens}
    for start in range(0, len(tasks), BATCH):
        folders = [task.folder for task in tasks[start : start + BATCH]]
        yield from cladewright.evaluate(agent=agent, tasks=folders, **limits)["trials"]


def peer_trials(tasks, given, folder):
    """mini-swe-agent reaches the same embedded model through a loopback server, and our grader marks it."""
    model, settings = connect(ModelSpec(DEFAULT_MODEL)), Settings()

    def relay(seen):
        request = Request(seen.system, seen.messages, (), given.reply_tokens, PEER_TEMPERATURE)
        try:
            reply = model.complete(request, lambda text: None)
        except ContextWindowExceeded:
            return scripted.Fault("overflow")
        transcript[:] = [*seen.messages, reply.message]
        return scripted.Say(reply.message["content"], usage=reply.usage, cut_short=reply.stop == "length")

    with open_sandboxes(settings) as sandboxes:
        keys = check_tasks(sandboxes, settings, tasks).keys
        for task in tasks:
            transcript = []
            with scripted.Scripted(relay) as server:
                request = {"url": server.url("compat"), "tools": False, "steps": given.steps}
                request |= {"confine": confinement(given.peer), "jobs": laid_out(folder, [task])}
                report = timed(given.peer, ROOT / "benchmarks/peer.py", input=json.dumps(request)).json
            changes = workspace.changes(folder / task.name, task.project)
            yield {
                "task": task.name,
                "outcome": "pass"
                if grade(environment_for(sandboxes, settings, task), keys[task.name], changes).passed
                else "fail",
                "cause": report["endings"][0],
                "tokens": server.billed.total,
                "transcript": transcript,
            }


@functools.cache
def confinement(python):
    """The peer has no sandbox of its own. `{}` stands for a task's folder."""
    readable, _, links = resolve_mounts([*system_paths(), *python_paths(python)], [])
    words = ["bwrap", "--unshare-all", "--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--clearenv"]
    words += [word for path in readable for word in ("--ro-bind", path, path)]
    words += [word for path, target in links.items() for word in ("--symlink", target, path)]
    return [*words, "--setenv", "PATH", f"{python.parent}:/usr/bin", "--bind", "{}", "{}", "--chdir", "{}"]


def measure(name, tasks, given, folder):
    """The number of tasks that an agent passes, and its tokens for each."""
    code = [(GENOMES[name] / file).read_text() for file in GENOME_FILES] if name in GENOMES else []
    digest = hashlib.sha256(repr([given.steps, given.reply_tokens, code]).encode()).hexdigest()[:8]
    (kept := given.out / f"{name}-{digest}").mkdir(parents=True, exist_ok=True)
    files = {task.name: kept / f"{task.name}.json" for task in tasks}
    if left := [task for task in tasks if not files[task.name].exists()]:
        fresh = (
            peer_trials(left, given, folder) if name == "peer" else genome_trials(GENOMES[name], left, given)
        )
        for trial in fresh:
            if trial["outcome"] == "unscored":
                sys.exit(f"{trial['task']} could not be scored: {trial['detail']}. Start again to go on.")
            files[trial["task"]].write_text(json.dumps(trial))
    trials = [json.loads(file.read_text()) for file in files.values()]
    passed, tokens = (
        sum(t["outcome"] == "pass" for t in trials),
        sum(t["tokens"] for t in trials) / len(trials),
    )
    row(name, f"{passed} of {len(tasks)}", f"{tokens:,.0f} tokens a task")
    return passed, tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--peer", type=lambda path: Path(path).absolute(), help="a Python with mini-swe-agent and pytest"
    )
    parser.add_argument("--only", choices=[*GENOMES, "peer"], help="one agent, so that each can have a core")
    parser.add_argument("--steps", type=int, default=30, help="model calls for each task, for every agent")
    parser.add_argument("--reply-tokens", type=int, default=1024, help="for every agent")
    given = parser.parse_args()
    if given.only == "peer" and not given.peer:
        parser.error("--only peer needs --peer")
    names = [given.only] if given.only else [*GENOMES, *["peer"] * bool(given.peer)]
    tasks = load_tasks([given.tasks])
    with scratch() as folder:
        results = {name: measure(name, tasks, given, folder) for name in names}
    if not given.only:
        passed, tokens = results.pop("seed")
        for name, (theirs, _) in results.items():
            row(f"seed's passes, less {name}'s", f"{passed - theirs:+}", ">= 0", passed >= theirs)
        if given.peer:
            share = tokens / results["peer"][1]
            row("seed's tokens, as a share of the peer's", f"{share:.2f}", "<= 0.5", share <= 0.5)


if __name__ == "__main__":
    main()
