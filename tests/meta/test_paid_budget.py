"""The search under replay, through `evolve`: what is charged, who is set aside, and an edit's price."""

from dataclasses import replace
from math import ceil

from scripted import Scripted
from support import CURING, assert_consistent, cli_json, evolving, is_editor, make_suite, shell_editor

INERT = "echo \"UNUSED = '$RANDOM$RANDOM'\" >> context.py"


def searched(run):
    return [trial for trial in run["trials"] if trial["phase"] == "search"]


def test_an_inert_child_costs_no_trial_and_never_wins_also_after_a_resume(tmp_path):
    tasks, run_dir = make_suite(tmp_path / "tasks", (2, 2, 2)), tmp_path / "run"
    with Scripted(evolving(shell_editor(INERT))) as server:
        flags = [*server.flags("compat"), "--tasks", tasks, "--run-dir", run_dir, "--max-rounds", 0]
        first = cli_json("evolve", *flags, "--budget", 11, "--workers", 2)
        run = cli_json("evolve", "--resume", "--run-dir", run_dir, "--budget", 17)
    assert len(run["agents"]) > len(first["agents"]) > 1
    assert {agent["parent"] for agent in run["agents"][1:]} == {0}
    copies = [trial for trial in searched(run) if trial["agent"]]
    assert {trial["agent"] for trial in copies} == set(range(1, len(run["agents"])))
    assert all(trial["replayed_tokens"] == trial["tokens"] > 0 for trial in copies)
    assert run["selected"] == 0
    paid = sum(1 - trial["replayed_tokens"] / trial["tokens"] for trial in searched(run))
    assert run["spent"] == ceil(paid) + 5 * len(run["edits"]) <= 17
    assert_consistent(run, run_dir)


def test_a_published_policy_counts_replayed_trials_in_full(tmp_path):
    with Scripted(evolving(shell_editor(INERT))) as server:
        flags = [*server.flags("compat"), "--tasks", make_suite(tmp_path, (1, 1, 1)), "--max-rounds", 0]
        run = cli_json("evolve", *flags, "--policy", "hill", "--generations", 1, "--quick")
    assert run["trials"][-1]["replayed_tokens"] > 0
    assert run["spent"] == len(searched(run)) + 5 == 9


def test_dear_edits_leave_dollars_for_trials(tmp_path):
    script = evolving(shell_editor(CURING))

    def priced(seen):  # an edit costs about 20 trials
        return replace(script(seen), usage=(0, 2000 if is_editor(seen) else 100))

    with Scripted(priced) as server:
        flags = [*server.flags("compat"), "--tasks", make_suite(tmp_path, (2, 2, 2)), "--max-rounds", 0]
        run = cli_json(
            "evolve", *flags, "--price", "0,10", "--max-cost", 0.16, "--window", 16000, "--workers", 1
        )
    assert "--max-cost" in run["ending"]
    assert len(searched(run)) >= 8 * len(run["edits"]) > 0
    assert run["selected"] > 0
