"""However a run stops, its report and its time are up to date."""

import html
import signal
import subprocess
import sys
import threading

import pytest
from scripted import Fault, Say, Scripted
from support import cli, cli_json, evolving, launch, log_of, make_suite, refusal, wait_until

import cladewright
from cladewright.meta.store.runs import Run

STOPPED = "This run stopped before its verdict."


@pytest.fixture
def report(tmp_path):
    """The report of a finished run."""
    flags = ["--tasks", make_suite(tmp_path / "tasks", (1, 1, 1)), "--run-dir", tmp_path / "run"]
    with Scripted(evolving()) as server:
        cli("evolve", *server.flags("ollama"), *flags, "--budget", 2, "--max-rounds", 0)
    path = tmp_path / "run/report.html"
    assert "Verdict: not shown" in path.read_text()
    return path


def seconds_of(run_dir):
    with Run.open(run_dir) as run:
        return run.ledger.metadata().get("seconds", 0)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_no_earlier_verdict_and_loses_no_time(report, stop):
    asked = threading.Event()

    def hang(seen):
        asked.set()
        return Say("Done.", delay=60)

    with Scripted(hang) as server:
        process = launch("evolve", "--resume", *server.flags("ollama"), "--budget", 9)
        assert asked.wait(60)
        waited = seconds_of(report.parent) + 1
        wait_until(lambda: seconds_of(report.parent) > waited)
        process.send_signal(stop)
        log_of(process)
    assert cli_json("show")["seconds"] > waited
    assert "no verdict yet" in report.read_text()
    assert "Verdict: not shown" not in report.read_text()
    assert (STOPPED in report.read_text()) == (stop != signal.SIGKILL)
    assert ("was interrupted" in report.read_text()) == (stop != signal.SIGKILL)


def test_a_dead_key_rewrites_the_report(report):
    with Scripted(lambda seen: Fault("dead_key")) as server:
        said = refusal("evolve", "--resume", *server.flags("ollama"), "--budget", 9)
    stop = cli_json("show")["stop"]
    assert stop["kind"] == "error"
    assert "is intact" in said
    for text in (said, cli("show").stdout, html.unescape(report.read_text())):
        assert STOPPED in text and stop["message"] in text and said.splitlines()[-1].strip() in text


def test_the_api_reports_a_stop_and_counts_the_time_spent_in_a_listener(tmp_path):
    run_dir = tmp_path / "run"

    def interrupt(event):
        if " on " in event:
            before = seconds_of(run_dir)
            wait_until(lambda: seconds_of(run_dir) > before)
            raise KeyboardInterrupt

    with Scripted(evolving()) as server, pytest.raises(KeyboardInterrupt):
        spec = server.spec("ollama")
        tasks = make_suite(tmp_path / "tasks", (1, 1, 1))
        cladewright.evolve(
            tasks, run_dir=run_dir, on_event=interrupt, model=spec.name, base_url=spec.base_url
        )
    assert STOPPED in (run_dir / "report.html").read_text()


def test_a_program_that_is_terminated_in_the_api_leaves_a_report(report):
    def terminate(seen):
        program.terminate()
        return Say("Done.", delay=60)

    with Scripted(terminate) as server:
        call = f"cladewright.evolve(resume=True, budget=9, base_url={server.url('ollama')!r})"
        with subprocess.Popen([sys.executable, "-c", f"import cladewright; {call}"]) as program:
            assert program.wait(60) == -signal.SIGTERM
    assert STOPPED in report.read_text()
