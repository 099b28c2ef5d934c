"""The paired test, and the objectives that rest on it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladewright.errors import UserError
from cladewright.meta.stats.objectives import OBJECTIVES, Metrics, decide, reward
from cladewright.meta.stats.paired import paired, smallest_gain

pytestmark = pytest.mark.quick

SEED = Metrics(1, 100, 10)


def families(rows):
    return {str(index): row for index, row in enumerate(rows)}


@pytest.mark.parametrize(
    ("rows", "result"),
    [
        ([], "not shown"),
        ([[1] * 50], "not shown"),
        ([[1] * 50] * 4, "not shown"),
        ([[0]] * 30, "not shown"),
        ([[1]] * 6, "improved"),
        ([[-1]] * 6 + [[]], "worse"),
    ],
)
def test_samples_with_no_variance(rows, result):
    interval = paired(families(rows))
    assert interval.result == result
    assert -1 <= interval.low <= interval.difference <= interval.high <= 1
    assert interval.low < interval.high


@pytest.mark.parametrize("size", [6, 15, 60])
@pytest.mark.parametrize(("won", "lost"), [(0.15, 0.15), (0.1, 0), (0.4, 0), (0.85, 0.1)])
def test_the_interval_covers_the_truth_when_repeats_agree(size, won, lost):
    draws = np.random.default_rng(0).choice([1, -1, 0], (400, size), p=[won, lost, 1 - won - lost])
    intervals = [paired(families([value] * 3 for value in draw)) for draw in draws.tolist()]
    assert np.mean([each.low <= won - lost <= each.high for each in intervals]) >= 0.92


@given(st.lists(st.lists(st.sampled_from([1, 0]) | st.floats(-1, 1), max_size=3), max_size=20))
def test_swapping_the_agents_mirrors_the_interval(rows):
    one = paired(families(rows))
    other = paired(families([-value for value in row] for row in rows))
    assert (other.difference, other.low, other.high) == (-one.difference, -one.high, -one.low)
    assert {one.result, other.result} in ({"not shown"}, {"improved", "worse"})


def test_more_evidence_shows_smaller_gains():
    assert 1 == smallest_gain(1, 9) > smallest_gain(8, 1) > smallest_gain(8, 3) > smallest_gain(80, 3) > 0


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("reference", [SEED, Metrics(0, 0, 0)])
def test_rewards_lie_from_0_to_1_and_favour_a_pass(objective, reference):
    for cost in (0, 100, 1e9):
        failed, passed = (reward(objective, Metrics(score, cost, cost), reference) for score in (0, 1))
        assert 0 <= failed < passed <= 1


def test_under_cost_the_dearest_pass_beats_giving_up():
    rewards = [reward("cost", each, SEED) for each in (Metrics(0, 0, 0), Metrics(1, 1e6, 1), SEED)]
    assert rewards == sorted(set(rewards))


@pytest.mark.parametrize(
    ("objective", "before", "after", "result"),
    [
        ("pass", SEED, Metrics(1, 50, 5), "not shown"),
        ("cost", SEED, Metrics(1, 70, 10), "improved"),
        ("cost", SEED, Metrics(1, 150, 10), "worse"),
        ("cost", SEED, Metrics(0.97, 50, 10), "not shown"),
        ("cost", SEED, Metrics(0.9, 50, 10), "worse"),
        ("cost", SEED, Metrics(0, 1, 1), "worse"),
        ("cost", Metrics(0, 100, 10), Metrics(0, 1, 1), "not shown"),
        ("cost", Metrics(1, 0, 0), Metrics(1, 0, 0), "not shown"),
        ("utility", SEED, Metrics(1, 30, 3), "improved"),
        ("utility", Metrics(0, 100, 10), Metrics(0, 1, 1), "not shown"),
    ],
)
def test_each_objective_decides(objective, before, after, result):
    assert decide(objective, families([[(before, after)] * 2] * 10)).result == result


def test_an_unknown_objective_is_refused():
    with pytest.raises(UserError, match="pass, cost, utility"):
        decide("speed", {})
