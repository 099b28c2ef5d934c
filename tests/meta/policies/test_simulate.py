"""The simulator, its world files and its command."""

import json

import pytest
from click.testing import CliRunner

from cladewright.cli.commands.simulate import simulate
from cladewright.errors import UserError
from cladewright.meta.policies.simulator import Simulation, load_world, summarize

WORLD = """tasks = 40
spread = 2.5
seed_rate = 0.3
drift = 0
step = 0.7
broken = 0.1
heredity = 0.1
saturation = 0.05
quirk = 0.5
overfit = 0.5
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "world.toml").write_text(WORLD)
    return tmp_path / "world.toml"


def test_the_seed_has_the_stated_rate(path):
    world = load_world(path)
    assert world.true_rate(world.seed_ability()) == pytest.approx(0.3, abs=1e-4)


def test_a_file_saved_on_windows_reads_the_same(path):
    world = load_world(path)
    path.write_text(WORLD, encoding="utf-8-sig", newline="\r\n")
    assert load_world(path) == world


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("spread", "sprad", "Did you mean `spread`"),
        ("step = 0.7\n", "", "`step` is not set"),
        ("0.3", "30", "30 for `seed_rate`"),
        ("0.3", "nan", "nan for `seed_rate`"),
        ("0.3", "0,3", "not valid TOML"),
        ("40", "40.5", "valid integer"),
        ("40", '"40"', "Give a number"),
        ("0.7", "true", "Give a number"),
    ],
)
def test_a_bad_file_is_explained(path, old, new, message):
    path.write_text(WORLD.replace(old, new))
    with pytest.raises(UserError, match=message):
        load_world(path)


def test_outcomes_depend_on_the_seeds_alone(path):
    simulation = Simulation(load_world(path), "clade", 80, workers=3)
    assert simulation.run_many(range(3)) == simulation.run_many(range(3), processes=2)


def test_clade_climbs_where_edits_help(path):
    assert summarize(Simulation(load_world(path), "clade", 300).run_many(range(10))).mean_gain > 10


def test_the_command_reports_in_json_and_in_words(path):
    arguments = ["--world", str(path), "--policy", "hgm", "--budget", "60", "--seeds", "1"]
    report = json.loads(CliRunner().invoke(simulate, [*arguments, "--json"]).stdout)
    assert {"mean_gain", "worse_share", "winner_miss_share", "agent_miss_share"} <= set(report)
    text = CliRunner().invoke(simulate, arguments).stdout
    assert text.startswith("Simulated")
    assert f"{report['winner_miss_share']:.1%} of winners and {report['agent_miss_share']:.1%} of all" in text


def test_many_workers_save_time_and_keep_the_gain(path):
    summaries = [summarize(Simulation(load_world(path), "clade", 200, n).run_many(range(8))) for n in (1, 16)]
    assert summaries[1].mean_time < 0.75 * summaries[0].mean_time
    assert summaries[1].mean_gain > 0.5 * summaries[0].mean_gain
