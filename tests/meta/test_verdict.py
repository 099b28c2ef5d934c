"""Policies, objectives, splits, verdicts, the current agent, `compare` and `race`, in real runs."""

from dataclasses import replace
from pathlib import Path

import pytest
from scripted import Say, Scripted
from support import (
    CURE,
    cli,
    cli_json,
    evolving,
    is_editor,
    make_genome,
    make_suite,
    make_task,
    shell_editor,
    solver,
)

CURED = f"SYSTEM_PROMPT += ' {CURE}'"


@pytest.fixture
def usual(tmp_path):
    return ["--tasks", make_suite(tmp_path / "tasks", (2, 2, 2)), "--max-rounds", 0, "--workers", 2]


@pytest.mark.parametrize("policy", ["hgm", "dgm", "sica", "hill", "aide"])
def test_each_published_policy_drives_a_real_run(usual, policy):
    with Scripted(evolving()) as server:
        run = cli_json(
            "evolve", *server.flags("ollama"), *usual, "--policy", policy, "--generations", 3, "--quick"
        )
    assert run["settings"]["budget"] == 4 * 4 + 3 * 5
    assert len(run["agents"]) > 1
    assert run["selected"] > 0 or policy == "hgm"  # its bound needs more trials than these to leave the seed


@pytest.mark.quick
def test_a_winner_that_is_not_shown_to_be_better_is_only_usable_by_name(usual):
    with Scripted(evolving()) as server:
        done = cli(
            "evolve", *server.flags("ollama"), *usual, "--policy", "hill", "--generations", 1, "--quick"
        )
    run = cli_json("show")
    winner = f"{run['id']}:1"
    assert (run["selected"], run["verdict"]["result"], run["verdict"]["difference"]) == (1, "not shown", 50)
    assert [(step["agent"], step["result"]) for step in run["lineage"]] == [(1, "too little")]
    assert "Agent 0 → 1: too few trials to tell" in done.stdout
    assert cli_json("use", "--model", run["model"])["current"] == "seed"
    for text in (done.stdout, Path(run["folder"], "report.html").read_text()):
        assert f"cladewright use {winner}" in text and f"--agent {winner}" in text
        assert "one-sided 95% lower bound" in text
    cli("use", winner)
    with Scripted(evolving()) as server:
        cli("evolve", "--resume", *server.flags("ollama"))
    assert cli_json("use", "--model", run["model"])["current"] == winner


def test_the_winner_becomes_the_current_agent_unless_the_run_began_elsewhere(tmp_path):
    usual = ["--tasks", make_suite(tmp_path, (1, 2, 6)), "--max-rounds", 0, "--workers", 2]
    with Scripted(evolving()) as server:
        flags = [*server.flags("ollama"), *usual, "--policy", "hill", "--generations", 1, "--quick"]
        first = cli_json("evolve", *flags)
        assert "is now the current agent" in first["promotion"]
        second = cli("evolve", *flags, "--from", "seed")
        assert "opened once before" in second.stderr
        assert "have now been opened twice" in second.stdout
        assert "cladewright compare best" in second.stdout
        third = cli("evolve", *flags)
    assert f"Starts from {first['id']}:1, the current agent" in third.stderr
    assert "sealed tasks stay closed" in third.stdout


def test_a_winner_that_loses_on_sealed_tasks_is_not_made_current(tmp_path):
    def worker(seen):
        cured = CURE in seen.system
        return solver(replace(seen, system=CURE)) if cured != ("marksealed" in seen.text) else Say("Done.")

    with Scripted(evolving(worker=worker)) as server:
        flags = [*server.flags("ollama"), "--tasks", make_suite(tmp_path, (1, 1, 7)), "--max-rounds", 0]
        run = cli_json("evolve", *flags, "--policy", "hill", "--generations", 1, "--quick")
    assert (run["selected"], run["verdict"]["result"], run["verdict"]["difference"]) == (1, "worse", -100)
    assert "unchanged" in run["promotion"]
    sealed = [trial["agent"] for trial in run["trials"] if trial["phase"] == "verdict"]
    assert all({*sealed[start : start + 2]} == {0, 1} for start in range(0, 14, 2))


def test_a_verdict_that_a_cap_cut_short_promotes_nobody(tmp_path):
    def dear_when_sealed(seen):
        return replace(solver(seen), usage=(0, 1000 * ("marksealed" in seen.text)))

    with Scripted(evolving(worker=dear_when_sealed)) as server:
        flags = [
            "--tasks",
            make_suite(tmp_path, (1, 2, 6)),
            "--policy",
            "hill",
            "--budget",
            17,
            "--workers",
            1,
        ]
        money = ["--price", "0,100", "--window", 16000, "--max-cost", 0.75, "--max-rounds", 0]
        cut = cli_json("evolve", *server.flags("compat"), *flags, *money)
        whole = cli_json("evolve", "--resume", "--max-cost", 5)
    assert cut["settings"]["n_per_eval"] == 2  # five would have left no room for a child
    assert (cut["verdict"]["complete"], whole["verdict"]["complete"]) == (False, True)
    assert "unchanged" in cut["promotion"]
    assert "is now the current agent" in whole["promotion"]


@pytest.mark.parametrize("objective", ["cost", "utility"])
def test_the_same_passes_on_fewer_tokens_are_a_gain(tmp_path, objective):
    def worker(seen):
        thrifty = CURE in seen.system
        return replace(
            solver(replace(seen, system=CURE)),
            usage=(100 if thrifty else 5000, 10),
            delay=0.5 * (not thrifty and objective == "utility"),
        )

    with Scripted(evolving(worker=worker)) as server:
        flags = ["--tasks", make_suite(tmp_path, (3, 3, 7)), "--max-rounds", 0, "--objective", objective]
        run = cli_json(
            "evolve", *server.flags("compat"), *flags, "--policy", "aide", "--generations", 1, "--quick"
        )
    assert run["selected"] == 1
    assert run["verdict"]["passes"]["difference"] == 0
    assert run["verdict"]["difference"] > 0
    assert run["verdict"]["result"] == "improved" or objective == "utility"


def lucky_on_retry():
    """The seed solves a hard task at every third try. A cured agent always does, on five times the tokens."""
    tries = {}

    def worker(seen):
        job = seen.messages[0]["content"].partition("\n")[0]
        if CURE in seen.system:
            return replace(solver(seen), usage=(500, 0))
        tries[job] = tries.get(job, 0) + (len(seen.messages) == 1)
        return replace(solver(replace(seen, system=CURE * (tries[job] % 3 == 0))), usage=(100, 0))

    return worker


def test_a_dearer_winner_faces_the_equal_cost_control(tmp_path):
    with Scripted(evolving(worker=lucky_on_retry())) as server:
        flags = ["--tasks", make_suite(tmp_path, (1, 2, 6)), "--max-rounds", 0, "--policy", "hill"]
        verdict = cli_json("evolve", *server.flags("ollama"), *flags, "--generations", 1, "--quick")[
            "verdict"
        ]
    assert verdict["result"] == "improved"
    assert (verdict["control"]["result"], verdict["control"]["difference"]) == ("not shown", 0)
    assert "At equal cost: not shown" in cli("show").stdout


def test_compare_pairs_any_two_agents_by_family(tmp_path):
    for number in range(12):
        family = {"task.toml": f"family = {number // 2}"}
        make_task(tmp_path / f"tasks/{number}", hard=True, note=str(number), **family)
    cured = make_genome(tmp_path / "cured", CURED)
    flags = ["--tasks", tmp_path / "tasks", "--max-rounds", 0, "--workers", 2]
    with Scripted(lucky_on_retry()) as server:
        plain = cli_json("compare", "seed", cured, *server.flags("ollama"), *flags)
        equal = cli_json("compare", "seed", cured, *server.flags("ollama"), *flags, "--equal-cost")
    assert [plain[key] for key in ("result", "difference", "families", "pairs")] == ["improved", 100, 6, 12]
    assert (equal["result"], equal["difference"]) == ("not shown", 0)


def test_compare_goes_on_while_unclear_and_names_a_gain_on_planted_bugs_alone(tmp_path):
    for number, kind in enumerate(["planted"] * 6 + ["written"] * 10):
        options = {"task.toml": f"kind = '{kind}'"}
        make_task(tmp_path / f"tasks/{number}", hard=number < 5, note=str(number), **options)
    cured = make_genome(tmp_path / "cured", CURED)
    with Scripted(solver) as server:
        flags = [*server.flags("ollama"), "--tasks", tmp_path / "tasks", "--max-rounds", 0, "--workers", 2]
        found = cli_json("compare", "seed", cured, *flags)
    assert found["summary"].startswith("improved on planted bugs alone")
    assert (found["pairs"], found["complete"]) == (32, True)
    assert {kind: round(each["difference"]) for kind, each in found["kinds"].items()} == {
        "planted": 83,
        "written": 0,
    }


def test_a_winner_that_gains_on_planted_bugs_and_loses_elsewhere_is_not_made_current(tmp_path):
    def worker(seen):
        return Say("Done.") if "mined" in seen.text and CURE in seen.system else solver(seen)

    make_suite(tmp_path, (1, 2, 0))
    for number, kind in enumerate(["planted"] * 14 + ["mined"] * 2):
        options = {"task.toml": f"kind = '{kind}'\nsplit = 'sealed'"}
        make_task(tmp_path / str(number), hard=kind == "planted", note=f"{kind}{number}", **options)
    with Scripted(evolving(worker=worker)) as server:
        flags = [*server.flags("ollama"), "--tasks", tmp_path, "--max-rounds", 0, "--workers", 2]
        run = cli_json("evolve", *flags, "--policy", "hill", "--generations", 1, "--quick")
    assert (run["verdict"]["result"], run["verdict"]["difference"]) == ("not shown", 75)
    assert "unchanged" in run["promotion"]
    for text in (run["verdict"]["summary"], Path(run["folder"], "report.html").read_text()):
        assert "because it did worse on mined tasks" in text


def test_a_race_measures_the_editors_and_changes_no_current_agent(tmp_path):
    idle, curing = shell_editor("true"), evolving()
    good = make_genome(tmp_path / "good", "SYSTEM_PROMPT = 'A keen mind.'")

    def script(seen):
        return idle(seen) if is_editor(seen) and "keen" not in seen.system else curing(seen)

    with Scripted(script) as server:
        flags = ["--tasks", make_suite(tmp_path / "tasks", (1, 2, 2)), "--max-rounds", 0, "--policy", "sica"]
        result = cli_json(
            "race", "stable", good, "--seeds", 2, *server.flags("ollama"), *flags, "--budget", 11
        )
        assert cli_json("eval", *server.flags("ollama"), *flags[:2])["agent"] == "seed"
    assert (result["gains"], result["difference"], result["cut_short"]) == ([0, 50], 50, 0)
    assert result["result"] == "not shown"  # two seeds are too few
    assert [Path(run["folder"], "report.html").exists() for run in cli_json("runs")["runs"]] == [True] * 4
