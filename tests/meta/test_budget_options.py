"""--budget, --generations, --n-per-eval and --quick mean the same as flags, keywords and stored settings."""

import pytest
from scripted import Fault, Scripted
from support import cli_json, make_suite, refusal, write_files

import cladewright
from cladewright.cli.commands.evolve import evolve
from cladewright.config import Settings
from cladewright.meta.store.runs import find_run

# With two tasks to search on, G generations at N per task need 2 * N * (G + 1) + 5 * G trials.
CASES = {
    "quick": ("", {"quick": True}, 37),
    "quick never exceeds the budget": ("budget = 30", {"quick": True}, 30),
    "generations": ("", {"generations": 2}, 40),
    "repeats with generations": ("", {"generations": 2, "n_per_eval": 2}, 22),
    "repeats alone leave the budget": ("", {"policy": "hill", "n_per_eval": 5}, 540),
    "stored repeats that do not apply": ("n_per_eval = 2", {}, 540),
    "stored generations": ("generations = 2", {}, 40),
    "quick with stored generations": ("generations = 2", {"quick": True}, 16),
    "a budget over stored generations": ("generations = 2", {"budget": 7}, 7),
    "generations over a stored budget": ("budget = 7", {"generations": 2}, 40),
}


@pytest.fixture
def required(tmp_path):
    """The first call to this model stops the run, after its budget has been settled."""
    with Scripted(lambda seen: Fault("dead_key")) as server:
        spec = server.spec("ollama")
        yield {"tasks": make_suite(tmp_path, (1, 1, 1)), "model": spec.name, "base_url": spec.base_url}


def as_flags(keywords):
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in keywords.items()
    ]


def latest_budget():
    with find_run("latest") as run:
        return run.ledger.metadata()["settings"]["budget"]


@pytest.mark.parametrize(("stored", "keywords", "budget"), CASES.values(), ids=CASES)
def test_the_budget(home, required, stored, keywords, budget):
    write_files(home, {"config.toml": stored})
    with pytest.raises(cladewright.UserError, match="is intact"):
        cladewright.evolve(**required, **keywords)
    assert latest_budget() == budget


def test_the_command_and_the_api_agree(required):
    with pytest.raises(cladewright.UserError, match="do not apply") as refused:
        cladewright.evolve(**required, n_per_eval=5)
    assert refusal("evolve", *as_flags(required), "--n-per-eval", 5).strip() == str(refused.value)
    assert "is intact" in refusal("evolve", *as_flags(required), "--quick")
    assert cli_json("show")["settings"]["budget"] == 37


def test_every_option_with_a_value_is_a_setting_unless_it_names_a_place():
    options = {option.name for option in evolve.params if not option.is_flag}
    assert options - Settings.model_fields.keys() == {"folders", "origin", "run_dir", "candidates"}


def test_repeats_are_refused_wherever_they_do_not_apply(required):
    assert "is intact" in refusal("evolve", *as_flags(required))
    assert "do not apply" in refusal("evolve", "--resume", "--n-per-eval", 5)
    assert "does not apply to clade" in refusal("simulate", "--world", "any.toml", "--n-per-eval", 5)


def test_generations_are_kept_or_replaced_on_resuming(required):
    with pytest.raises(cladewright.UserError, match="is intact"):
        cladewright.evolve(**required, generations=2)
    with find_run("latest") as run:  # as older runs stored it
        settings = run.ledger.metadata()["settings"]
        run.ledger.set(generations=settings.pop("generations"), settings=settings)
    for keywords, budget in [({}, 40), ({"generations": 3}, 55), ({"budget": 60}, 60), ({}, 60)]:
        with pytest.raises(cladewright.UserError, match="is intact"):
            cladewright.evolve(resume=True, **keywords)
        assert latest_budget() == budget
