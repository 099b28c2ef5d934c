"""Nothing is lost, and nothing is counted twice, however a run is stopped."""

import json
import random
import signal
import subprocess
import sys
import threading

import pytest
from scripted import Fault, Say, Scripted
from support import (
    COMMAND,
    assert_consistent,
    cli,
    cli_json,
    evolving,
    launch,
    log_of,
    make_suite,
    make_task,
    refusal,
    stray_processes,
    turn,
    wait_until,
)
from users import HAS_BWRAP

from cladewright.meta.store.runs import Run


@pytest.fixture
def flags(tmp_path):
    tasks = make_suite(tmp_path / "tasks", (2, 2, 3))
    return ["--tasks", tasks, "--run-dir", tmp_path / "my run", "--max-rounds", 0, "--workers", 2]


def rows(run_dir):
    with Run.open(run_dir) as run:
        return run.ledger.trials(), run.ledger.edits()


def stalling_after(count):
    """A script that answers so many requests and then hangs, and an event for when it does."""
    stalled, script, answered = threading.Event(), evolving(), []

    def answer(seen):
        answered.append(1)
        if len(answered) > count:
            stalled.set()
            return Fault("stall")
        return script(seen)

    return answer, stalled


@pytest.mark.default_setup
def test_kills_at_random_moments_lose_and_double_nothing(tmp_path, flags, monkeypatch):
    run_dir, scratch, rng = tmp_path / "my run", tmp_path / "scratch", random.Random(1)
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    with Scripted(evolving()) as server:
        before = ([], [])
        command = [*server.flags("compat"), "--price", "1,5", *flags, "--budget", 50]
        for _ in range(4):
            process, target = launch("evolve", *command), len(server.seen) + rng.randint(1, 20)
            wait_until(lambda: len(server.seen) >= target or process.poll() is not None)  # noqa: B023
            process.kill()
            log_of(process)
            wait_until(lambda: not any(scratch.iterdir()) and not stray_processes(str(scratch)))
            now = rows(run_dir)
            assert all(new[: len(old)] == old for old, new in zip(before, now, strict=True))
            command, before = ["--resume"], now
        run = cli_json("evolve", "--resume", "--run-dir", run_dir)
    assert_consistent(run, run_dir)
    assert run["state"] == "finished"
    assert rows(run_dir)[0][: len(before[0])] == before[0]
    billed = (server.billed.input + 5 * server.billed.output) / 1e6
    assert run["dollars"] - 1e-9 <= billed <= run["dollars"] + run["unconfirmed_dollars"] + 1e-9


LOSING_CTRL_C = """
import signal
from cladewright.cli.main import main
from cladewright.meta.execution import pool

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

wait = pool.wait
pool.wait = lambda *arguments: Garbage() and wait(*arguments)
main()
"""


def test_a_ctrl_c_that_lands_in_a_finaliser_still_stops_the_run(tmp_path):
    with Scripted(evolving()) as server:
        flags = [
            *server.flags("ollama"),
            "--tasks",
            make_suite(tmp_path / "tasks", (1, 1, 1)),
            "--budget",
            "9",
        ]
        done = subprocess.run(
            [sys.executable, "-c", LOSING_CTRL_C, "evolve", *flags], capture_output=True, text=True
        )
    assert done.returncode == 130
    assert "--resume" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_stalled_run_and_says_how_to_go_on(tmp_path, flags, number):
    script, stalled = stalling_after(3)
    with Scripted(script) as server:
        process = launch("evolve", *server.flags("ollama"), *flags, "--budget", 12)
        assert stalled.wait(60)
        assert "Another process" in refusal("evolve", "--resume", timeout=60)
        assert cli_json("runs")["runs"][0]["state"] == "running"
        process.send_signal(number)
        said = log_of(process)
        assert process.returncode == 130
        assert f"cladewright evolve --resume --run-dir '{tmp_path / 'my run'}'" in said
        assert "Traceback" not in said
        assert not {trial.cause for trial in rows(tmp_path / "my run")[0]} & {"crashed", "hung"}
        assert cli_json("runs")["runs"][0]["state"] == "stopped"
        server.script = evolving()
        assert cli_json("evolve", "--resume")["state"] == "finished"


@pytest.mark.parametrize("kind", ["dead_key", "quota"])
def test_a_dead_key_or_quota_stops_the_run_resumably(tmp_path, flags, kind):
    script = evolving()
    with Scripted(lambda seen: Fault(kind) if len(server.seen) > 3 else script(seen)) as server:
        assert "--resume" in refusal("evolve", *server.flags("openai"), *flags, "--budget", 12)
        assert {trial.cause for trial in rows(tmp_path / "my run")[0]} <= {"", "never edited"}
        server.script = script
        assert_consistent(cli_json("evolve", "--resume"), tmp_path / "my run")


def test_a_finished_run_is_extended_only_with_the_same_model_policy_and_tasks(tmp_path, flags, monkeypatch):
    with Scripted(evolving()) as server:
        first = cli_json("evolve", *server.flags("ollama"), *flags, "--budget", 10)
        asked = len(server.seen)
        assert cli_json("evolve", "--resume")["trials"] == first["trials"]
        assert "already holds a run" in refusal("evolve", *server.flags("ollama"), *flags)
        assert "model = ollama/scripted" in refusal("evolve", "--resume", "--model", "ollama/other")
        assert "policy = clade" in refusal("evolve", "--resume", "--policy", "hgm")
        issue = tmp_path / "tasks/train-1/issue.md"
        original = issue.read_text()
        issue.write_text("Something else.")
        make_task(tmp_path / "tasks/new")
        assert "changed: train-1; added: new" in refusal("evolve", "--resume")
        issue.write_text(original)
        (tmp_path / "tasks/new").rename(tmp_path / "new")
        with Scripted(evolving()) as gone:
            stopped = gone.url("ollama")
        assert "cannot reach" in refusal("evolve", "--resume", "--budget", 30, "--base-url", stopped)
        assert cli_json("show")["verdict"] == first["verdict"]
        assert len(server.seen) == asked
        with Run.open(tmp_path / "my run") as run:
            run.ledger.set(seconds=9 * 3600)  # late in the night, with plenty of time for so few trials
        monkeypatch.setenv("CLADEWRIGHT_MAX_COST", "1")
        (tmp_path / "tasks").rename(tmp_path / "moved")
        second = cli_json("evolve", "--resume", "--budget", 30, "--tasks", tmp_path / "moved")
    assert second["trials"][: len(first["trials"])] == first["trials"]
    assert 10 < second["spent"] <= 30
    assert (second["settings"]["max_cost"], second["ending"]) == (1, "")
    assert_consistent(second, tmp_path / "my run")


def test_the_best_of_a_stopped_run_is_its_leader(tmp_path, flags):
    with Scripted(evolving()) as server:
        run = cli_json("evolve", *server.flags("ollama"), *flags, "--policy", "sica", "--budget", 13)
    with Run.open(tmp_path / "my run") as stopped:
        stopped.ledger.set(stage="search", selected=0)
    assert cli_json("export", f"{run['id']}:best", "--out", tmp_path / "out")["agent"] == f"{run['id']}:1"


def test_a_lost_archive_is_rebuilt(tmp_path, flags):
    with Scripted(evolving()) as server:
        cli("evolve", *server.flags("ollama"), *flags, "--policy", "sica", "--budget", 13)
        (tmp_path / "my run/archive").rename(tmp_path / "elsewhere")
        run = cli_json("evolve", "--resume")
    assert len(run["agents"]) > 1
    assert_consistent(run, tmp_path / "my run")


@pytest.mark.skipif(not HAS_BWRAP, reason="bubblewrap makes the small disk")
@pytest.mark.parametrize("where", ["run", "scratch"])
@pytest.mark.default_setup
def test_a_full_disk_stops_the_run_resumably(tmp_path, where):
    """The disk is a small tmpfs. It fills up in mid-run, and is then freed."""
    disk, script, tasks = tmp_path / "disk", evolving(), make_suite(tmp_path / "tasks", (2, 2, 2))
    disk.mkdir()

    def answer(seen):
        if len(server.seen) == 5:
            (tmp_path / "fill").touch()
            wait_until((tmp_path / "filled").exists)
        return script(seen)

    shell = f"""
        (until [ -e fill ]; do sleep 0.02; done; cat /dev/zero > disk/ballast 2>/dev/null; touch filled) &
        {"export TMPDIR=$PWD/disk" * (where == "scratch")}
        "$@" 2> first; echo $? >> first; rm disk/ballast; "$@" --resume --json
    """
    small_disk = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--size",
        str(8 * 2**20),
        "--tmpfs",
        disk,
        "sh",
        "-c",
        shell,
        "sh",
    ]
    with Scripted(answer) as server:
        flags = ["--tasks", tasks, "--run-dir", disk / "run" if where == "run" else "run", "--max-rounds", 1]
        command = [*small_disk, *COMMAND, "evolve", *server.flags("ollama"), *flags, "--budget", "12"]
        run = json.loads(cli(command=list(map(str, command)), cwd=tmp_path).stdout)
    first = (tmp_path / "first").read_text()
    assert "The disk is full" in first
    assert "--resume" in first
    assert "Traceback" not in first
    assert first.endswith("\n1\n")
    assert run["state"] == "finished"
    assert {trial["cause"] for trial in run["trials"]} <= {"", "never edited"}
    assert all(trial["outcome"] == "pass" for trial in run["trials"] if trial["task"].endswith("-0"))


@pytest.mark.skipif(not HAS_BWRAP, reason="bubblewrap makes the small disk")
@pytest.mark.default_setup
def test_a_fix_that_fails_for_lack_of_space_is_not_scored(tmp_path):
    """The space comes back with the workspace, so nothing later would notice."""
    (disk := tmp_path / "disk").mkdir()
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(8 * 2**20), "--tmpfs", str(disk)]
    fill = Say(calls=[("bash", {"command": "cat /dev/zero > ballast"})])
    with Scripted(lambda seen: Say("Done.") if turn(seen) else fill) as server:
        flags = [*server.flags("ollama"), "--tasks", make_task(tmp_path / "task"), "--max-rounds", 0]
        command = [*small_disk, "--setenv", "TMPDIR", str(disk), *COMMAND]
        assert "No space left" in refusal("eval", *flags, command=command)
