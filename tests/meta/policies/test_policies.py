"""Properties that every policy must have, and what sets each one apart."""

import random
from copy import deepcopy

import pytest

from cladewright.errors import UserError
from cladewright.meta.policies import NAMES, budget_for, make_policy, posterior
from cladewright.meta.policies.base import Edit, Result, SearchHistory
from cladewright.meta.policies.counts import diagnose
from cladewright.meta.policies.simulator import Population, World, search

pytestmark = pytest.mark.quick


def suite(tasks, budget):
    return SearchHistory([task % 2 == 1 for task in range(tasks)], list(range(tasks)), budget)


def play(policy, history, reward, *, workers=1, faults=0.0, seed=0, on_edit=lambda parent: None):
    """Run to the end. Work ends in any order, and a share of it, `faults`, gives nothing."""
    chance = random.Random(seed)
    while True:
        while len(history.running) < workers and (action := policy.next(history)):
            history.running.append(action)
            assert history.spent <= history.budget
            if isinstance(action, Edit):
                on_edit(action.parent)
        if not history.running:
            return policy.select(history)
        action = history.running.pop(chance.randrange(len(history.running)))
        failed = chance.random() < faults
        if isinstance(action, Edit):
            (history.rejected if failed else history.parents).append(action.parent)
        elif not failed:
            history.results.append(Result(action.agent, action.task, reward(action.agent, action.task)))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("tasks", "budget", "workers"), [(2, 20, 1), (2, 20, 8), (1, 30, 2), (14, 150, 5)])
def test_a_policy_survives_faults_fractions_and_a_changed_budget(name, tasks, budget, workers):
    chance, history = random.Random(1), suite(tasks, budget)
    for history.budget in (budget, budget // 2, budget + 40):
        policy = make_policy(name, 3, n_per_eval=2)
        winner = play(policy, history, lambda *_: chance.random(), workers=workers, faults=0.2)
        assert winner == make_policy(name, 3, n_per_eval=2).select(deepcopy(history))
        standings = policy.standings(history)
        assert len(standings) == len(history.parents)
        assert all(0 <= bound <= score <= 1 for score, bound in standings)
    assert len(history.parents) + len(history.rejected) > 1


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_history_has_a_winner_and_standings(name):
    policy, history = make_policy(name, -1), suite(4, 0)
    assert (policy.next(history), policy.select(history), len(policy.standings(history))) == (None, 0, 1)


@pytest.mark.parametrize("name", NAMES)
def test_a_plainly_better_child_wins(name):
    policy = make_policy(name, 0, n_per_eval=1)
    assert play(policy, suite(16, 80), lambda agent, task: float(agent > 0 or task < 4)) > 0


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize(("before", "after"), [(0, 6), (6, 12), (10, 16), (4, 16)])
@pytest.mark.parametrize("only_first", [False, True])
def test_clade_finds_a_few_more_passes_on_a_tiny_suite(workers, before, after, only_first):
    for seed in range(3):
        history = suite(16, 60)

        def better(agent, history=history):
            return agent > 0 and (not only_first or agent == 1 or better(history.parents[agent]))

        def reward(agent, task, better=better):
            return float(task < (after if better(agent) else before))

        assert better(play(make_policy("clade", seed), history, reward, workers=workers, seed=seed))


@pytest.mark.parametrize(
    "reward",
    [lambda _, task: float(task < 8), lambda agent, task: float(task < 8 or (agent > 0 and task % 2 == 0))],
    ids=["equal agents", "better on train tasks only"],
)
def test_clade_keeps_the_seed_without_holdout_evidence(reward):
    assert play(make_policy("clade", 0), suite(16, 120), reward) == 0


def test_clade_sees_a_small_steady_gain_in_fractional_rewards():
    chance = random.Random(0)

    def reward(agent, _):
        return chance.gauss(0.83 if agent else 0.75, 0.02)

    assert play(make_policy("clade", 0), suite(16, 150), reward) > 0


def test_clade_gives_the_editor_train_trials_to_read():
    history, chance = suite(20, 200), random.Random(0)

    def check(parent):
        assert sum(each.agent == parent and not history.holdout[each.task] for each in history.results) >= 2

    play(make_policy("clade", 0), history, lambda *_: float(chance.random() < 0.5), workers=6, on_edit=check)


def test_clade_carries_on_past_the_agents_that_its_model_can_hold(monkeypatch):
    monkeypatch.setattr(posterior, "MOST_AGENTS", 10)
    history, policy = suite(16, 300), make_policy("clade", 0)
    assert play(policy, history, lambda agent, task: float(task < (12 if agent else 4)), workers=3) > 0
    assert len(policy.standings(history)) == len(history.parents) > 10


@pytest.mark.parametrize("faults", [0.0, 0.5])
def test_hill_makes_one_edit_per_generation(faults):
    history = suite(6, budget_for(3, 2, 6))
    play(make_policy("hill", 0, n_per_eval=2), history, lambda *_: 1.0, faults=faults)
    assert history.parents[1:] + history.rejected == [0, 0, 0]


def test_hill_rolls_back_an_erratic_child_that_aide_keeps():
    history = suite(2, 100)
    history.parents.append(0)
    for agent, rewards in enumerate([(0.5, 0.5, 0.5), (1.0, 0.7, 0.1)]):
        history.results += [Result(agent, task, reward) for reward in rewards for task in (0, 1)]
    assert [make_policy(name, 0, n_per_eval=3).select(history) for name in ("hill", "aide")] == [0, 1]


def test_sica_builds_on_the_newest_agent_that_may_be_the_best():
    history = suite(20, 200)
    history.parents += [0, 1]
    for agent, passes in enumerate([12, 11, 2]):
        history.results += [Result(agent, task, float(task < passes)) for task in range(20)]
    policy = make_policy("sica", 0)
    assert (policy.next(history), policy.select(history)) == (Edit(1), 0)


def test_dgm_stops_a_weak_child_after_ten_tasks():
    history = suite(30, 75)
    play(make_policy("dgm", 0), history, lambda agent, _: float(agent == 0))
    assert [sum(each.agent == agent for each in history.results) for agent in range(4)] == [30, 10, 10, 10]


def test_hgm_never_repeats_a_task():
    history = suite(6, 150)
    play(make_policy("hgm", 0), history, lambda *_: 1.0, workers=4)
    assert len({each[:2] for each in history.results}) == len(history.results)


def test_an_unknown_policy_is_refused_with_the_choices():
    with pytest.raises(UserError, match="clade, hgm"):
        make_policy("base", 0)


def test_the_diagnostic_leaves_out_the_agent_and_the_best_subtree():
    history = suite(2, 0)
    assert diagnose(history) is None
    for own, other, best in [(0.9, 0.1, 0.2), (0.6, 0.3, 0.4), (0.3, 0.5, 0.6)]:
        parent = len(history.parents)
        history.parents += [0, parent, parent]
        history.results += [Result(parent + step, 0, mean) for step, mean in enumerate([own, other, best])]
    found = diagnose(history)
    assert (found.agents, found.own, found.clade_weighted) == (3, pytest.approx(-1), pytest.approx(1))


def copying(agent, results):
    return [each._replace(agent=agent, cost=0.0, copy_of=each.agent) for each in results]


def test_copied_outcomes_are_no_new_evidence():
    history = suite(40, 500)
    lucky = [Result(1, task, float(task < 30)) for task in range(1, 40, 2)]
    history.parents += [0]
    history.results += [Result(0, task, float(task < 20)) for task in range(1, 40, 2)] + lucky
    alone = make_policy("clade", 0).standings(history)[1]
    for agent in range(2, 8):
        history.parents.append(1)
        history.results += copying(agent, lucky)
    policy = make_policy("clade", 0)
    for standing in policy.standings(history)[1:]:
        assert standing == pytest.approx(alone, abs=0.02)
    assert policy.select(history) == 1
    assert history.spent == 40 + 7 * 5


@pytest.mark.parametrize("workers", [1, 6])
def test_a_search_among_inert_children_ends_and_pays_for_the_seed_alone(workers):
    effects = ("drift", "step", "broken", "heredity", "saturation", "quirk", "overfit")
    world = World(tasks=20, spread=2, seed_rate=0.4, late=1, reach=0, **dict.fromkeys(effects, 0))
    population, policy = Population(world, 0), make_policy("clade", 0)
    history = SearchHistory(population.holdout, [], 100)
    search(policy, population, history, workers)
    assert set(history.parents[1:]) == {0}
    assert {each.agent for each in history.results if each.cost} == {0} == {policy.select(history)}
