"""The lower bound beside each agent is a one-sided 95% bound, under every policy."""

import numpy as np
import pytest
from scipy.stats import binomtest

from cladewright.meta.policies import NAMES, make_policy, posterior
from cladewright.meta.policies.base import Result, SearchHistory
from cladewright.meta.policies.simulator import Population, Simulation, World, search, summarize

MOST_MISSES = 0.07
WORLD = World(
    tasks=30,
    spread=3.2,
    seed_rate=0.4,
    drift=-0.06,
    step=0.45,
    broken=0.1,
    heredity=0.1,
    saturation=0.08,
    quirk=0.9,
    overfit=0.5,
)
every_policy = pytest.mark.parametrize("name", NAMES)


def bounds(name, families, results, agents=1, holdout=True):
    parents = [None] + [0] * (agents - 1)
    history = SearchHistory([holdout] * len(families), list(families), 0, parents=parents)
    history.results += [Result(*result) for result in results]
    return [bound for _, bound in make_policy(name, 0).standings(history)]


def exact_limit(passes, trials):
    return binomtest(passes, trials, alternative="greater").proportion_ci(0.95).low


@every_policy
def test_the_bound_holds_in_simulation_and_is_informative(name):
    summary = summarize(Simulation(WORLD, name, 150, n_per_eval=1).run_many(range(100)))
    assert summary.winner_miss_share <= MOST_MISSES
    assert summary.agent_miss_share <= MOST_MISSES
    assert summary.winner_bound_gap < 30


@pytest.mark.parametrize("name", ["clade", "hgm", "sica"])
def test_the_bound_holds_when_sibling_tasks_are_alike(name):
    world, misses = WORLD.model_copy(update={"tasks": 40, "overfit": 0}), []
    families = [task % 16 for task in range(world.tasks)]

    class Siblings(Population):
        def trial(self, agent, task):
            return super().trial(agent, families[task])._replace(task=task)

    for seed in range(60):
        population, policy = Siblings(world, seed), make_policy(name, seed)
        history = SearchHistory(population.holdout, families, 150)
        search(policy, population, history, workers=1)
        winner = policy.select(history)
        misses.append(population.true_rate(winner) < policy.standings(history)[winner].bound)
    assert np.mean(misses) <= MOST_MISSES


@every_policy
def test_one_pass_supports_five_percent_at_most(name):
    assert 0 < bounds(name, [0], [(0, 0, 1.0)])[0] <= 0.05


@every_policy
def test_repeats_and_siblings_count_once(name):
    assert bounds(name, range(20), [(0, 0, 1.0)] * 50)[0] <= 0.05 + 1e-9
    assert bounds(name, [7] * 20, [(0, task, 1.0) for task in range(20)])[0] <= 0.05 + 1e-9


@every_policy
def test_a_child_gets_no_bound_from_its_parent_alone(name):
    results = [(0, task, 1.0) for task in range(40)] + [(2, 0, 0.0), (3, 0, 1.0)]
    parent, untried, failed_once, passed_once = bounds(name, range(40), results, agents=4)
    assert parent > 0.8
    assert (untried, failed_once, passed_once) == (0, 0, pytest.approx(0.05))


@every_policy
def test_train_trials_give_no_bound(name):
    assert bounds(name, range(20), [(0, task, 1.0) for task in range(20)], holdout=False) == [0]


@every_policy
@pytest.mark.parametrize("passes", [0, 10, 30, 40])
def test_a_full_table_gives_nearly_the_exact_binomial_limit(name, passes):
    [bound] = bounds(name, range(40), [(0, task, float(task < passes)) for task in range(40)])
    assert exact_limit(passes, 40) - 0.08 <= bound <= exact_limit(passes, 40) + 1e-9


@every_policy
def test_steady_fractional_rewards_leave_room_for_unseen_failures(name):
    [bound] = bounds(name, range(20), [(0, task, 0.75) for task in range(20)] * 3)
    assert bound == pytest.approx(exact_limit(15, 20), abs=0.02)


@every_policy
def test_an_agent_that_the_model_dropped_fails_its_untried_tasks(name, monkeypatch):
    monkeypatch.setattr(posterior, "MOST_AGENTS", 10)
    results = [(1, task, 1.0) for task in range(10)]
    results += [(agent, task, 1.0) for agent in range(2, 12) for task in range(20)]
    assert bounds(name, range(20), results, agents=12)[1] == pytest.approx(exact_limit(10, 20))
