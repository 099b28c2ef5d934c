"""When a verdict stops, whether its intervals hold under that, and what the kinds of task change."""

import numpy as np
import pytest

from cladewright.meta.stats.kinds import Pair, compare
from cladewright.meta.stats.objectives import OBJECTIVES, Metrics, comparison_data
from cladewright.meta.stats.sequential import plan_looks, run_test

pytestmark = pytest.mark.quick

PASS, FAIL = Metrics(1, 100, 1), Metrics(0, 100, 1)


def pairs(won, lost=0, tied=0, kind="own"):
    outcomes = [(FAIL, PASS)] * won + [(PASS, FAIL)] * lost + [(PASS, PASS)] * tied
    return [Pair(f"{kind}{number}", kind, *each) for number, each in enumerate(outcomes)]


def repeated(once, objective="pass"):
    return run_test(objective, plan_looks(len(once), len(once), 540), lambda count: (once * 8)[:count])


def noisy(random, gain, families=40):
    passed = random.random((8 * families, 2)) < [0.4, 0.4 + gain]
    rows = [
        Pair(str(n % families), "own", *(PASS if p else FAIL for p in two)) for n, two in enumerate(passed)
    ]
    return run_test("pass", plan_looks(families, families, 540), lambda count: rows[:count])


def test_the_looks():
    assert plan_looks(60, 60, 540) == [60, 120, 180, 300]
    assert plan_looks(23, 23, 20) == [23, 46, 69, 92]
    assert plan_looks(500, 200, 540) == [60, 120, 180, 300, 540]
    assert plan_looks(112, 64, 90) == [64, 128, 192, 256]
    assert plan_looks(9, 4, 540) == [9]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_it_stops_after_one_pass_if_nothing_differs(objective):
    found = repeated(pairs(0, 0, 20), objective)
    assert (found.ending, found.pairs, found.decision.interval.difference) == ("alike", 20, 0)


@pytest.mark.parametrize(
    ("once", "result", "count"),
    [
        (pairs(15, 0, 15), "improved", 30),
        (pairs(0, 15, 15), "worse", 30),
        (pairs(5, 0, 25), "improved", 60),  # repeats that agree cost it no power
        (pairs(4, 2, 24), "not shown", 60),
    ],
)
def test_it_stops_when_the_answer_is_clear_or_repeats_agree(once, result, count):
    found = repeated(once)
    assert (found.decision.result, found.pairs) == (result, count)


def test_a_cap_ends_it_with_the_pairs_that_it_has():
    found = run_test("pass", [30, 60, 90], lambda count: (pairs(4, 2, 24) * 2)[: min(count, 41)])
    assert (found.ending, found.pairs) == ("cap", 41)


def test_intervals_hold_under_the_stopping_and_more_looks_show_smaller_gains():
    random = np.random.default_rng(0)
    equal, better = ([noisy(random, gain) for _ in range(150)] for gain in (0, 0.12))
    for runs, truth in (equal, 0), (better, 0.12):
        assert np.mean([r.decision.interval.low <= truth <= r.decision.interval.high for r in runs]) >= 0.93
    assert np.mean([run.decision.result == "improved" for run in better]) > 0.4  # one pass shows a fifth
    assert np.mean([run.pairs for run in equal]) < 4 * 40


@pytest.mark.parametrize(
    ("others", "words"),
    [
        ([], "improved on planted bugs alone, +"),
        (pairs(0, 0, 20, "written"), "improved on planted bugs alone, +"),
        (pairs(3, 4, 13, "written"), "improved on planted bugs alone, +"),  # a drop that is within the noise
        (pairs(0, 3, 17, "written"), "not shown because it did worse on written tasks, +"),
        (pairs(0, 3, 0, "mined"), "not shown because it did worse on mined tasks, +"),
        (
            pairs(9, 0, 0, "written") + pairs(0, 7, 0, "mined"),
            "not shown because it did worse on mined tasks",
        ),
        (pairs(3, 0, 1, "written"), "improved, +"),
    ],
)
def test_the_other_kinds_qualify_a_gain_on_planted_bugs(others, words):
    data = comparison_data(compare("pass", pairs(30, 0, 10, "planted") + others), "pass", ("A", "B"))
    assert data["summary"].startswith(words)
    assert data["kinds"]["planted"]["difference"] == 75


def test_one_pair_is_worded_in_the_singular():
    data = comparison_data(compare("pass", pairs(1)), "pass", ("A", "B"))
    assert "over 1 paired trial in 1 family:" in data["explanation"]


def test_it_goes_on_while_the_other_kinds_may_be_worse():
    assert repeated(pairs(30, 0, 10, "planted") + pairs(3, 4, 13, "written")).pairs > 60
