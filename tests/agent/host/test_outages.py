"""A provider's faults are waited out and never scored. An agent's own faults are."""

import itertools
import time

import pytest
from scripted import BACKENDS, Fault, Say, Scripted
from support import (
    cli,
    cli_json,
    launch,
    log_of,
    make_genome,
    make_suite,
    make_task,
    refusal,
    solver,
    wait_until,
)

TRANSIENT = ["rate_limit", "server_error", "reset", "stall", "mid_stream", "cut_off"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_transient_faults_are_retried_and_reported(tmp_path, backend, monkeypatch):
    monkeypatch.setenv("CLADEWRIGHT_STALL_SECONDS", "1")
    faults = iter(map(Fault, TRANSIENT))
    with Scripted(lambda seen: next(faults, None) or solver(seen)) as server:
        done = cli("eval", *server.flags(backend), "--tasks", make_task(tmp_path / "task"))
    assert "passed 1 of 1" in done.stdout
    assert done.stderr.count("s to retry: ") >= len(TRANSIENT)


def test_a_reply_that_breaks_off_is_counted_against_the_cap(tmp_path):
    faults = iter([Fault("rate_limit"), Fault("cut_off")])
    with Scripted(lambda seen: next(faults, None) or solver(seen)) as server:
        result = cli_json("eval", *server.flags("anthropic"), "--tasks", make_task(tmp_path / "task"))
    assert result["dollars"] > 1.2 * result["trials"][0]["dollars"]


def test_waiting_for_the_model_is_not_the_agents_time(tmp_path):
    task = make_task(tmp_path / "task", **{"task.toml": "limits.trial_seconds = 4"})
    faults = iter([Fault("rate_limit", retry_after=4.5)])
    with Scripted(lambda seen: next(faults, None) or solver(seen)) as server:
        assert cli_json("eval", *server.flags("compat"), "--tasks", task)["passed"] == 1


def test_a_restarted_server_is_waited_for(tmp_path):
    with Scripted(lambda seen: Fault("stall")) as server:
        process = launch("eval", *server.flags("ollama"), "--tasks", make_task(tmp_path / "task"))
        wait_until(lambda: server.seen)
    time.sleep(0.5)
    with Scripted(solver, port=server.port):
        said = log_of(process)
    assert "cannot reach" in said
    assert "passed 1 of 1" in said


def test_a_long_outage_scores_nothing_and_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("CLADEWRIGHT_PATIENCE_SECONDS", "0.05")
    with Scripted(lambda seen: Fault("server_error")) as server:
        message = refusal("evolve", *server.flags("ollama"), "--tasks", make_suite(tmp_path, (1, 1, 1)))
    assert "out of reach" in message
    assert "--resume" in message
    run = cli_json("show")
    assert {trial["outcome"] for trial in run["trials"]} <= {"unscored"}
    assert run["spent"] == 0


def test_an_agent_that_crashes_overflows_or_runs_on_fails(tmp_path, monkeypatch):
    crash = "def review(messages, job):\n    assert 'crash' not in job.text"
    for name in ("crash", "overflow", "steps", "tokens"):
        make_task(tmp_path / "tasks" / name, note=name)
    monkeypatch.setenv("CLADEWRIGHT_MAX_STEPS", "4")
    count = itertools.count()

    def script(seen):
        job = seen.messages[0]["content"].partition("\n")[0]
        if job.endswith(("steps", "tokens")):
            usage = (390_000, 10_000) if job.endswith("tokens") else None
            return Say(calls=[("bash", {"command": f"echo {next(count)}"})], usage=usage)
        return Fault("overflow") if job.endswith("overflow") else solver(seen)

    with Scripted(script) as server:
        agent = make_genome(tmp_path / "agent", context=crash)
        trials = cli_json("eval", *server.flags("compat"), "--tasks", tmp_path / "tasks", "--agent", agent)[
            "trials"
        ]
    assert [(trial["outcome"], trial["cause"], trial["steps"]) for trial in trials] == [
        ("fail", "crashed", 2),
        ("fail", "overflowed", 1),
        ("fail", "out of budget", 4),
        ("fail", "out of budget", 1),
    ]
