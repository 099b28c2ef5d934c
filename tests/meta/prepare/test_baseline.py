"""The baseline, the objective that it chooses, and the trials that a parent gets before an edit."""

import itertools
import json
import re
import zlib
from dataclasses import replace

from scripted import Say, Scripted
from support import CURE, CURING, archive_git, cli, cli_json, evolving, make_suite, refusal, solver

FILLER = [
    "echo '# tidy' >> context.py",
    "echo UNUSED_{0} = 1 >> context.py",
    "echo \"SYSTEM_PROMPT += ' Note {0}.'\" >> context.py",
]


def able_worker(seen):
    """Passes everything, on a number of tokens that any change of prompt varies and that the cure halves."""
    noise = zlib.crc32(seen.text.encode()) % 400
    return replace(
        solver(replace(seen, system=CURE)), usage=((800 if CURE in seen.system else 1800) + noise, 10)
    )


def editor_running(commands):
    """An editor that takes the commands in turn, one for each edit or repair."""
    numbered = (command.format(number) for number, command in enumerate(itertools.cycle(commands)))

    def edit(seen):
        if seen.messages[-1]["role"] == "tool":
            return Say("Diagnosis: waste\nChange: a change\nExpectation: fewer tokens")
        return Say(calls=[("bash", {"command": next(numbered)})])

    return edit


def test_a_seed_that_passes_everything_turns_the_run_to_cost(tmp_path):
    flags = ["--tasks", make_suite(tmp_path, (3, 3, 7)), "--max-rounds", 0, "--workers", 2]
    with Scripted(evolving(editor_running(FILLER), able_worker)) as server:
        done = cli("evolve", *server.flags("ollama"), *flags, "--budget", 32, "--json")
        filled = json.loads(done.stdout)
        assert (filled["objective"], filled["verdict"]["result"]) == ("cost", "not shown")
        assert len(filled["agents"]) > 1
        assert cli_json("use", "--model", filled["model"])["current"] == "seed"
        for text in (done.stderr, cli("show").stdout):
            assert "It passes nearly everything, so the run aims at the same passes for less" in text
        assert "objective = cost, not pass" in refusal("evolve", "--resume", "--objective", "pass")

        server.script = evolving(editor_running([CURING]), able_worker)
        run = cli_json("evolve", "--resume", "--objective", "cost", "--budget", 64)
    assert (run["objective"], run["baseline"]) == ("cost", filled["baseline"])
    assert (run["verdict"]["result"], run["verdict"]["passes"]["difference"]) == ("improved", 0)
    assert CURE in archive_git(tmp_path / run["folder"], "show", "best:context.py")


def test_the_baseline_comes_first_and_a_parent_meets_new_tasks_before_its_edit(tmp_path):
    flags = ["--tasks", make_suite(tmp_path, (14, 5, 1)), "--max-rounds", 0, "--workers", 1]
    with Scripted(evolving()) as server:
        done = cli("evolve", *server.flags("ollama"), *flags, "--budget", 60, "--json")
    run = json.loads(done.stdout)
    assert (run["objective"], run["baseline"]["trials"]) == ("pass", 12)
    baseline = run["trials"][:12]
    assert [(t["agent"], t["split"]) for t in baseline] == [(0, "train")] * 8 + [(0, "holdout")] * 4
    assert len({trial["task"] for trial in baseline}) == 12
    assert done.stderr.index("leaves room to pass more") < done.stderr.index("edit of agent")

    # Those trials compare no children, so they do not make further edits due.
    before_holdout = done.stderr[: re.search(r"agent [1-9] on holdout", done.stderr).start()]
    assert before_holdout.count("edit of agent") == 1

    # A cured agent never fails, so before its edit it goes on to tasks that the baseline left out.
    before_edit = done.stderr[: re.search(r"edit of agent [1-9]", done.stderr).start()]
    assert len(set(re.findall(r" on (train-\d+)", before_edit))) > 10
    assert run["spent"] <= 60
