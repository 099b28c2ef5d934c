"""Replay: agents share the replies to identical requests, and pay only for the rest."""

import itertools
import re
import signal
import sys
import threading

import pytest
from scripted import Fault, Say, Scripted
from support import (
    CURING,
    SPLITS,
    cli,
    cli_json,
    is_editor,
    launch,
    log_of,
    make_genome,
    make_suite,
    make_task,
    turn,
    wait_until,
)

from cladewright.agent.models.base import Usage
from cladewright.agent.sandbox.manager import SandboxFault, SandboxManager

FIX = ("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"})
INERT = 'echo "UNUSED_$RANDOM$RANDOM = 1" >> context.py'
ASKS_TWICE = """
_first_message = first_message

def first_message(job):
    return _first_message(job) + kit.ask("A hint?") + kit.ask("A hint?")
"""
DIFFERS_LATE = """
_review = review

def review(messages, job):
    return _review(messages, job) and "Look at the sign."
"""
NOISY_TEST = """
from unittest.mock import Mock
from calc import add

def test_noisy(tmp_path):
    assert add(2, 3) == 5, f"{tmp_path} {__file__} {object()} {Mock()} {set('abcdefgh')}"
"""
QUOTED = "<Thing at 0x7f0123456789> 3 passed in 0.25s"


def sampling():
    """A model that never says the same twice, and fixes the bug at every third try."""
    draws, tries = itertools.count(), itertools.count()

    def script(seen):
        is_fix = seen.tools and not turn(seen) and next(tries) % 3 == 0
        return Say(f"Draw {next(draws)}.", [FIX] if is_fix else [], thinking="Hmm.")

    return script


def test_an_inert_twin_costs_nothing_and_differs_by_nothing(tmp_path):
    tasks = make_suite(tmp_path / "tasks", (1, 1, 1))
    agent = make_genome(tmp_path / "agent", ASKS_TWICE)
    twin = make_genome(tmp_path / "twin", ASKS_TWICE + "UNUSED = 1")
    with Scripted(sampling()) as server:
        flags = [*server.flags("compat"), "--price", "1,1", "--tasks", tasks, "--max-rounds", 0]
        result = cli_json("compare", agent, twin, *flags, "--repeats", 2, "--workers", 4)

    assert result["difference"] == 0
    assert result["replayed"]["calls"] == len(server.seen)
    assert result["replayed"]["share_of_calls"] == result["replayed"]["share_of_tokens"] == 0.5
    assert result["dollars"] == pytest.approx(server.billed.total / 1e6)
    assert result["replayed"]["dollars"] == pytest.approx(result["dollars"] - 2e-6 * server.probes)
    # Each repeat, and each of a trial's identical requests, is a draw of its own.
    assert sum(seen.text.strip() == "A hint?" for seen in server.seen) == 3 * 2 * 2


@pytest.mark.parametrize("backend", ["anthropic", "openai"])
def test_a_trial_goes_on_from_a_replayed_turn_with_its_thinking(tmp_path, backend):
    task, late = make_task(tmp_path / "task"), make_genome(tmp_path / "late", DIFFERS_LATE)

    def script(seen):
        return Say("Done.", [] if turn(seen) else [("read", {"path": "calc.py"})], thinking="Hmm.")

    with Scripted(script) as server:
        flags = [*server.flags(backend), "--tasks", task, "--max-rounds", 1]
        said = cli("compare", "seed", late, *flags).stdout

    assert [turn(seen) for seen in server.seen] == [0, 1, 2, 2]
    live, after_replay = (seen.body.get("messages") or seen.body["input"] for seen in server.seen[2:])
    assert live[:-1] == after_replay[:-1]
    assert "signature" in str(after_replay) or "encrypted_content" in str(after_replay)
    assert "Replayed 33% of the trials' model calls" in said


def test_an_agent_that_leaves_its_stream_late_is_not_charged_for_the_cold_cache(tmp_path):
    task, late = make_task(tmp_path / "task"), make_genome(tmp_path / "late", DIFFERS_LATE)
    cold, warm = Usage(9000, 10, cache_write=9000), Usage(9000, 10, cache_read=8000, cache_write=1000)
    usages = iter([Usage(8000, 10, cache_write=8000), warm, cold])
    with Scripted(lambda seen: Say("Done.", usage=next(usages))) as server:
        flags = [*server.flags("anthropic"), "--tasks", task, "--max-rounds", 1]
        result = cli_json("compare", "seed", late, *flags)

    first, second = result["costs"]
    assert first == second > 0
    assert result["dollars"] == pytest.approx(first + second - result["replayed"]["dollars"], rel=0.01)


@pytest.mark.parametrize("stop", ["interrupt", "cap"])
def test_an_unfinished_trial_keeps_its_replies_and_an_editors_tries_do_not(tmp_path, stop):
    tasks, stalled = make_suite(tmp_path / "tasks", (1, 1, 1)), threading.Event()

    def until_stopped(seen):
        if turn(seen):
            stalled.set()
            return Fault("stall")
        return Say("Reading.", [("read", {"path": "calc.py"})], usage=(10_000, 0))

    def afterwards(seen):
        calls = [("bash", {"command": CURING}), ("try_agent", {"task": "train-0"})]
        return Say("Change: a cure", calls if is_editor(seen) and not turn(seen) else [])

    with Scripted(until_stopped) as server:
        flags = [*server.flags("compat"), "--price", "100,0", "--max-rounds", 0, "--workers", 1]
        flags += ["--tasks", tasks, "--edit-mode", "agentic"]
        flags += ["--policy", "hill", "--generations", 1, "--quick"]
        process = launch("evolve", *flags, "--max-cost", 0.8 if stop == "cap" else 50)
        if stop == "interrupt":
            wait_until(stalled.is_set)
            process.send_signal(signal.SIGINT)
        log_of(process)
        server.script = afterwards
        run = cli_json("evolve", *flags, "--resume", "--max-cost", 500)

    assert (run["trials"][0]["steps"], run["trials"][0]["replayed_steps"]) == (2, 1)
    [tried] = [trial for trial in run["trials"] if (trial["agent"], trial["split"]) == (1, "train")]
    assert tried["replayed_steps"] == 0
    assert "Your version passed" in "".join(seen.text for seen in server.seen)


def test_a_killed_run_keeps_its_replies_and_shows_an_editor_only_those_of_train_tasks(tmp_path):
    tasks, run_dir = make_suite(tmp_path / "tasks", (1, 1, 1)), tmp_path / "run"
    draws, editing = itertools.count(), threading.Event()

    def script(seen):
        if not is_editor(seen):
            return Say(f"Draw {next(draws)} on {re.search(r'mark[a-z]+', seen.text)[0]}.")
        if not editing.is_set():
            editing.set()
            return Fault("stall")
        tries = [("try_agent", {"task": f"{split}-0"}) for split in SPLITS]
        calls = [("bash", {"command": INERT}), *tries, ("read_try", {"number": 1})]
        return Say("Change: nothing much", [] if turn(seen) else calls)

    with Scripted(script) as server:
        flags = [*server.flags("compat"), "--run-dir", run_dir, "--max-rounds", 0, "--workers", 1]
        search = ["--tasks", tasks, "--policy", "hill", "--generations", 1, "--n-per-eval", 1]
        process = launch("evolve", *flags, *search, "--edit-mode", "agentic", "--price", "1,1")
        wait_until(editing.is_set)
        process.kill()
        log_of(process)
        paid = next(draws)
        run = cli_json("evolve", *flags, "--resume")

    copies = [trial for trial in run["trials"] if trial["agent"] and trial["phase"] == "search"]
    assert copies and all(trial["replayed_tokens"] == trial["tokens"] > 0 for trial in copies)
    assert run["edits"][0]["replayed_tokens"] > 0
    assert next(draws) == paid + 1 + sum(t["steps"] - t["replayed_steps"] for t in run["trials"][paid:])
    assert run["replayed"]["calls"] == sum(trial["replayed_steps"] for trial in run["trials"])
    assert run["dollars"] == pytest.approx(server.billed.total / 1e6)
    shown = "".join(seen.text for seen in server.seen if is_editor(seen))
    assert "on marktrain" in shown
    assert "markholdout" not in shown and "marksealed" not in shown
    assert b"gives wrong sums" not in (run_dir / "replies.sqlite").read_bytes()
    assert "[assistant, replayed]" in cli("show", run_dir, "--trial", copies[0]["id"]).stdout
    assert "of the trials' model calls" in cli("show", run_dir).stdout


def test_an_overflow_is_replayed_and_replay_can_be_turned_off(tmp_path):
    task = make_task(tmp_path / "task")
    for option, calls in [("--replay", 1), ("--no-replay", 2)]:
        with Scripted(lambda seen: Fault("overflow")) as server:
            cli("compare", "seed", "seed", *server.flags("compat"), "--tasks", task, option)
        assert len(server.seen) == calls


def test_the_controls_retries_are_fresh_draws(tmp_path):
    task = make_task(tmp_path / "task")
    asks_after = "def review(messages, job):\n    kit.ask('x' * 4000)"
    draws = itertools.count()
    with Scripted(lambda seen: Say(f"Draw {next(draws)}.", usage=(100 if seen.tools else 950, 1))) as server:
        flags = [*server.flags("compat"), "--tasks", task, "--equal-cost"]
        quick = make_genome(tmp_path / "a", "def review(messages, job):\n    return None")
        result = cli_json("compare", quick, make_genome(tmp_path / "b", asks_after), *flags)
    assert result["replayed"]["calls"] == 1
    assert sum(bool(seen.tools) for seen in server.seen) == 11


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_requests_repeat_from_one_process_to_the_next(tmp_path, sandbox):
    if not works(sandbox):
        pytest.skip(f"{sandbox} does not work here")
    files = {"notes.txt": QUOTED, "test_calc.py": NOISY_TEST}
    if sandbox == "landlock":  # once with our own pytest, and once with the task's
        files["task.toml"] = f'python = "{sys.executable}"'
    task = make_task(tmp_path / "task", **files)
    agent = make_genome(tmp_path / "agent", tools="def report():\n    return kit.run_tests()")
    command = "pwd; ls -la; cat notes.txt; python -c 'print(object(), set(\"abcdefgh\"))'; python -m unittest"
    calls = [("bash", {"command": command}), ("report", {})]
    with Scripted(lambda seen: Say("Done.", [] if turn(seen) else calls)) as server:
        flags = [*server.flags("compat"), "--tasks", task, "--max-rounds", 0, "--sandbox", sandbox]
        for _ in range(2):
            cli("eval", "--agent", agent, *flags)

    first, second = ([m["content"] for m in seen.messages] for seen in server.seen[1::2])
    assert first == second
    assert QUOTED in first[-2]
    assert "Jan  1 00:00 calc.py" in first[-2]
    assert "<object object at 0x" in first[-1]
    assert "./test_calc.py" in first[-1]


def works(sandbox):
    try:
        with SandboxManager(sandbox):
            return True
    except SandboxFault:
        return False
