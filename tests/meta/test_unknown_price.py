"""An unknown price is never shown as $0, and a cap that cannot hold is refused."""

import os
import shlex
import sqlite3
from contextlib import closing

import pexpect
import pytest
from scripted import Scripted
from support import COMMAND, cli, cli_json, evolving, make_suite, make_task, refusal, solver

import cladewright


@pytest.mark.parametrize(
    ("price", "dollars", "shown"), [([], None, "unknown"), (["--price", "0,0"], 0, "$0.00")]
)
def test_a_run_tells_an_unknown_cost_from_none(tmp_path, price, dollars, shown):
    run_dir = tmp_path / "run"
    flags = ["--tasks", make_suite(tmp_path / "tasks", (1, 1, 1)), "--run-dir", run_dir, "--max-rounds", 0]
    with Scripted(evolving()) as server:
        done = cli("evolve", *server.flags("compat"), *flags, *price, "--policy", "sica", "--budget", 9)
    for text in (done.stdout, done.stderr, cli("runs").stdout):
        assert shown in text
        assert ("$0.00" in text) == bool(price)
    assert f"<dt>Cost</dt><dd>{shown}</dd>" in (run_dir / "report.html").read_text()

    run = cli_json("show")
    assert run["edits"]
    assert {row["dollars"] for row in [run, *run["trials"], *run["edits"], *run["progress"]]} == {dollars}
    # Older runs did not record which prices were known.
    with closing(sqlite3.connect(run_dir / "ledger.sqlite")) as ledger, ledger:
        assert ledger.execute("DELETE FROM facts WHERE name = 'unpriced'").rowcount == 1
    assert cli_json("show") == run


def test_the_live_view_names_the_bound_and_an_unknown_cost(tmp_path):
    with Scripted(evolving()) as server:
        flags = [*server.flags("compat"), "--tasks", str(make_suite(tmp_path, (1, 1, 1))), "--budget", "2"]
        command = shlex.join([*COMMAND, "evolve", *flags, "--json"])
        shown = pexpect.run(command, timeout=60, env=os.environ | {"TERM": "xterm"}, encoding="utf-8")
    assert "cost unknown" in shown and "one-sided 95% lower bound" in shown
    assert "$0.00" not in shown


def test_other_commands_give_no_figure_for_an_unknown_price(tmp_path):
    suite = ["--tasks", make_suite(tmp_path, (1, 1, 1))]
    with Scripted(evolving()) as server:
        flags = [*server.flags("compat"), *suite, "--max-rounds", 0]
        scored = cli_json("eval", *flags)
        compared = cli("compare", "seed", "seed", *flags)
        raced = cli_json("race", "stable", "self", "--seeds", 2, "--budget", 1, *flags)
    assert {row["dollars"] for row in [scored, *scored["trials"], raced, *raced["heats"]]} == {None}
    assert "cost was unknown" in compared.stdout


def test_a_cap_that_cannot_hold_is_refused_or_warned_of(tmp_path, monkeypatch):
    task = make_task(tmp_path / "task")
    with Scripted(solver) as server:
        command = ["eval", *server.flags("compat"), "--tasks", task]
        assert "--price IN,OUT" in refusal(*command, "--max-cost", 10)
        with monkeypatch.context() as patch:
            patch.setenv("CLADEWRIGHT_MAX_COST", "1")
            assert "--price IN,OUT" in refusal(*command)
        assert not server.seen
        spec = server.spec("compat")
        with pytest.warns(UserWarning, match="No price is known"):
            assert cladewright.evaluate(task, model=spec.name, base_url=spec.base_url)["dollars"] is None
