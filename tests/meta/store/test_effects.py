"""Which of a lineage's edits are credited."""

import random

import pytest

from cladewright.meta.store.effects import effect_of, lineage_effects
from cladewright.meta.store.ledger import TrialRow

pytestmark = pytest.mark.quick

FAMILIES = {str(task): str(task) for task in range(30)}
CHAIN = [None, *range(11)]


def trial(agent, task, passed, repeat=0, tokens=100):
    grade = ("pass" if passed else "fail", float(passed), "", "")
    return TrialRow(0, agent, str(task), "holdout", "search", 0, repeat, *grade, 1, tokens, 0, 1)


def credited(effects):
    return [effect["agent"] for effect in effects if effect["result"] == "improved"]


def test_only_the_two_edits_of_eleven_that_have_an_effect_are_credited():
    solved = [5 + 10 * (agent >= 3) + 10 * (agent >= 8) for agent in range(12)]
    trials = [trial(agent, task, task < solved[agent]) for agent in range(12) for task in range(30)]
    assert credited(lineage_effects(11, CHAIN, trials, FAMILIES, "pass")) == [3, 8]


def test_the_luckiest_of_eleven_equal_children_is_seldom_credited():
    coin, mistakes = random.Random(0), 0
    for _ in range(200):
        passes = [[coin.random() < 0.5 for _ in FAMILIES] for _ in range(12)]
        winner = max(range(1, 12), key=lambda agent: sum(passes[agent]))
        trials = [trial(agent, *each) for agent in (0, winner) for each in enumerate(passes[agent])]
        mistakes += len(credited(lineage_effects(winner, [None, *[0] * 11], trials, FAMILIES, "pass")))
    assert mistakes <= 10


def test_pairs_share_a_task_and_a_repeat_and_follow_the_objective():
    parent = [trial(0, task, True) for task in range(8)]
    child = [trial(1, task, True, tokens=40) for task in range(8)]
    assert effect_of(1, 0, parent + child, FAMILIES, "pass")["result"] == "not shown"
    assert effect_of(1, 0, parent + child, FAMILIES, "cost")["difference"] == 60
    apart = effect_of(1, 0, parent + [row._replace(repeat=1) for row in child], FAMILIES, "cost")
    assert (apart["result"], apart["pairs"]) == ("too little", 0)
