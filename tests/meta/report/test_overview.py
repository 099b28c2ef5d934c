"""What the terminal says at each ending, and whether its commands work as printed."""

import re
import shlex

import pytest
from click.testing import CliRunner
from endings import ENDINGS, LOSS, TIE, WIN, write_run
from scripted import Scripted
from support import cli, cli_json, evolving, make_suite

from cladewright.cli.main import cladewright
from cladewright.meta.report.terms import Glossary
from cladewright.meta.stats.kinds import Pair, compare
from cladewright.meta.stats.objectives import Metrics
from cladewright.meta.stats.sequential import LAST_TAIL


def shown(folder):
    result = CliRunner().invoke(cladewright, ["show", str(folder)], catch_exceptions=False)
    return result.stdout


def commands_in(text):
    return re.findall(r"^  cladewright (.*)", text, re.MULTILINE)


@pytest.mark.quick
@pytest.mark.parametrize("name", ENDINGS)
def test_each_ending_gives_its_cause_and_next_commands(tmp_path, name):
    how, phrases, first = ENDINGS[name]
    text = shown(write_run(tmp_path, **how))
    for phrase in phrases:
        assert phrase in text
    assert commands_in(text)[0].startswith(first.format(run=tmp_path))
    for command in commands_in(text):  # click refuses an option that it does not know
        parser, words = cladewright, shlex.split(command)
        while hasattr(parser, "get_command") and not words[0].startswith("-"):
            parser = parser.get_command(None, words.pop(0))
        parser.make_context("cladewright", words)


@pytest.mark.quick
def test_a_candidate_does_not_hide_that_every_edit_was_rejected(tmp_path):
    assert "Every edit was rejected" in shown(write_run(tmp_path, solved=(10, 10), rivals=[1], rejected=3))


@pytest.mark.quick
def test_small_edits_are_not_advised_once_they_have_failed_too(tmp_path):
    text = shown(write_run(tmp_path, solved=[10], rejected=3, settings={"edit_mode": "focused"}))
    assert "--editor-model" in text and "--edit-mode" not in text


@pytest.mark.quick
def test_an_advised_run_keeps_the_scope(tmp_path):
    text = shown(write_run(tmp_path, sealed=[TIE] * 3, settings={"scope": "notes"}))
    assert "--scope notes" in commands_in(text)[1]


@pytest.mark.quick
def test_a_term_is_explained_for_its_plural_but_not_for_a_word_that_begins_alike():
    assert [*Glossary().new_in("Trials in 3 families were interrupted and replaced.")] == ["trial", "family"]


@pytest.mark.quick
def test_the_advised_number_of_families_would_have_decided_it(tmp_path):
    sealed = [WIN] * 4 + [TIE] * 3 + [LOSS]
    needed = int(re.search(r"(\d+) in all", shown(write_run(tmp_path, sealed=sealed)))[1])

    def result(families):
        scores = enumerate(sealed * (families // 8))
        pairs = [Pair(str(n), "", *(Metrics(score, 1, 1) for score in both)) for n, both in scores]
        return compare("pass", pairs, LAST_TAIL).decision.result

    assert (result(needed - 8), result(needed)) == ("not shown", "improved")


@pytest.mark.quick
@pytest.mark.parametrize("address", ["http://me:hunter2@127.0.0.1:9/v1", "http://127.0.0.1:9/v1?key=hunter2"])
def test_a_command_never_repeats_a_secret_in_the_servers_address(tmp_path, address):
    text = shown(write_run(tmp_path, sealed=[WIN] * 10, settings={"base_url": address}))
    assert "hunter2" not in text
    assert '--base-url "${BASE_URL:?' in text


def test_a_capped_run_goes_on_to_its_verdict_with_the_printed_command(tmp_path):
    tasks = make_suite(tmp_path / "my tasks", (1, 2, 1))
    with Scripted(evolving()) as server:
        flags = [*server.flags("compat"), "--price", "100,100", "--max-rounds", 0, "--workers", 1]
        done = cli(
            "evolve",
            *flags,
            "--tasks",
            tasks,
            "--run-dir",
            tmp_path / "my run",
            "--budget",
            14,
            "--max-cost",
            2,
        )
        ending = done.stdout[done.stdout.index("The run reached its cap of $2.00") :].partition("Report:")[0]
        assert ending in shown(tmp_path / "my run")
        run = cli_json(*shlex.split(commands_in(ending)[0]))
    assert not run["ending"]
    assert run["verdict"]["complete"]
