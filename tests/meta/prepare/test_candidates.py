"""Candidates: the user's own agents, and the last run's unproven winner."""

from collections import Counter
from pathlib import Path

import pytest
from scripted import Scripted
from support import (
    CURE,
    assert_consistent,
    cli,
    cli_json,
    evolving,
    make_genome,
    make_suite,
    refusal,
    shell_editor,
)

import cladewright

CURED = f"SYSTEM_PROMPT += ' {CURE}'"


@pytest.fixture
def flags(tmp_path):
    """A run whose editor changes nothing, so that only a candidate can win."""
    with Scripted(evolving(shell_editor("true"))) as server:
        tasks = make_suite(tmp_path / "tasks", (1, 3, 1))
        yield [*server.flags("ollama"), "--tasks", tasks, "--max-rounds", 0, "--workers", 2]


@pytest.mark.parametrize("policy", ["hgm", "dgm", "sica"])
def test_each_kind_of_policy_tries_every_candidate(tmp_path, flags, policy):
    rivals = [make_genome(tmp_path / "cured", CURED), make_genome(tmp_path / "idle", "UNUSED = 1")]
    entries = [f"--candidate={rival}" for rival in rivals]
    run = cli_json("evolve", *flags, "--policy", policy, "--budget", 13, *entries)
    holdout = Counter(trial["agent"] for trial in run["trials"] if trial["split"] == "holdout")
    assert (holdout, run["selected"], run["edits"]) == ({0: 3, 1: 3, 2: 3}, 1, [])


def test_a_candidate_enters_a_resumed_run_once_and_is_carried_into_the_next(tmp_path, flags):
    cured = make_genome(tmp_path / "my idea é", CURED)
    cli("evolve", *flags, "--budget", 4)
    assert "Raise --budget to" in refusal("evolve", "--resume", "--candidate", cured, "--budget", 4)
    twin = make_genome(tmp_path / "twin", f"{CURED}  # the same")
    run = cli_json("evolve", "--resume", "--candidate", cured, "--candidate", twin, "--budget", 9)
    assert [(agent["parent"], agent["candidate"]) for agent in run["agents"]] == [
        (None, None),
        (0, str(cured)),
    ]
    assert (run["selected"], run["verdict"]["result"], run["edits"]) == (1, "not shown", [])
    assert_consistent(run, Path(run["folder"]))
    assert f"candidate, from {cured}" in cli("show").stdout
    assert cladewright.evolve(resume=True, candidates=cured)["trials"] == run["trials"]

    done = cli("evolve", *flags, "--budget", 17)
    assert f"{run['id']}:1 enters as a candidate" in done.stderr
    assert "have now been opened twice" in done.stdout
    alone = cli("evolve", *flags, "--budget", 2, "--no-carry-over")
    assert "candidate" not in alone.stderr.replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("code", "cause"), [("SYSTEM_PROMPT += ' sealed-0'", "names the task"), ("def (", "not valid Python")]
)
def test_a_candidate_is_screened_like_a_child(tmp_path, flags, code, cause):
    assert cause in refusal("evolve", *flags, "--candidate", make_genome(tmp_path / "bad", code))
    assert cli_json("runs")["runs"] == []
