"""The sequential verdict in simulation: how often it shows a gain, on how many trials, and its error rates.

python benchmarks/verdict.py search|known WORLD.toml [--seeds 1000] [--first 100000] [--families 60]

`search` judges the winners of simulated searches, and `known` a child whose true gain is given.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.special import expit

from cladewright.meta.policies import make_policy
from cladewright.meta.policies.base import SearchHistory
from cladewright.meta.policies.simulator import QUIRK_KEPT, Population, World, load_world, search
from cladewright.meta.stats.kinds import Pair
from cladewright.meta.stats.objectives import Metrics
from cladewright.meta.stats.sequential import MOST_REPEATS, plan_looks, run_test

BUDGET = 540
OUTCOMES = Metrics(0, 1, 1), Metrics(1, 1, 1)


def winner_of(world: World, seed: int) -> tuple[float, list[bool]]:
    """Search, and return the winner's ability and whether each edit that led to it is late."""
    population, policy = Population(world, seed), make_policy("clade", seed)
    history = SearchHistory(population.holdout, [*range(world.tasks)], BUDGET, world.edit_cost)
    search(policy, population, history, 1)
    lineage = [policy.select(history)]
    while (parent := history.parents[lineage[-1]]) is not None:
        lineage.append(parent)
    return population.abilities[lineage[0]], [agent in population.late_parents for agent in lineage[:-1]]


def sealed_pairs(
    world: World, abilities: tuple[float, float], late: list[bool], families: int, random: np.random.Generator
) -> list[Pair]:
    """Draw fresh tasks, and every repeat of the seed and of a descendant, as the simulator would."""
    difficulties, quirks = random.normal(0, world.spread, families), random.normal(0, world.quirk, families)
    kept = QUIRK_KEPT ** len(late)
    drifted = random.normal(kept * quirks, world.quirk * np.sqrt(1 - kept**2))
    first, fresh, coupling = random.random((3, MOST_REPEATS, families))
    shared = (1 - world.reach) ** len(late) if all(late) else 0  # a draw must survive every edit
    second = np.where(coupling < shared, first, fresh)
    before = (first < expit(abilities[0] - difficulties + quirks)).ravel().tolist()
    after = (second < expit(abilities[1] - difficulties + drifted)).ravel().tolist()
    both = enumerate(zip(before, after, strict=True))
    return [Pair(str(number % families), "own", OUTCOMES[a], OUTCOMES[b]) for number, (a, b) in both]


def report(
    name: str, world: World, winners: list[tuple[float, list[bool]]], families: int, seed: int
) -> None:
    """Print both designs' results on the same draws. A run that kept the seed has no verdict."""
    random, start = np.random.default_rng(seed), world.seed_ability()
    once = families * max(1, min(3, BUDGET // 6 // families))
    designs = {"fixed": [once], "sequential": plan_looks(families, families, BUDGET)}
    rows = defaultdict(list)
    for ability, late in filter(lambda winner: winner[1], winners):
        truth = world.true_rate(ability) - world.true_rate(start)
        pairs = sealed_pairs(world, (start, ability), late, families, random)
        for design, looks in designs.items():
            found = run_test("pass", looks, lambda count, pairs=pairs: pairs[:count])
            interval = found.decision.interval
            covers = interval.low <= truth <= interval.high
            rows[design].append((found.decision.result == "improved", 2 * found.pairs, covers))
    for design, results in rows.items():
        improved, trials, covered = zip(*results, strict=True)
        print(
            f"{name:<28}{design:<12}improved {sum(improved) / len(winners):6.1%}   "
            f"trials {fmean(trials):4.0f}   covered {fmean(covered):6.1%}   verdicts {len(results)}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["search", "known"])
    parser.add_argument("world", type=Path)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first", type=int, default=100_000)
    parser.add_argument("--families", type=int, default=60)
    given = parser.parse_args()
    world, seeds = load_world(given.world), range(given.first, given.first + given.seeds)
    start = world.seed_ability()
    for name, coupled in ("independent", False), ("coupled", True):
        if given.job == "search":
            variant = world.model_copy(update={"late": 0.5 * coupled})
            cases = {"search": [winner_of(variant, seed) for seed in seeds]}
        else:
            cases = {f"{gain:+} logits": [(start + gain, [coupled])] * given.seeds for gain in (0, 1)}
        for case, winners in cases.items():
            report(f"{case}, {name}", world, winners, given.families, given.first)


if __name__ == "__main__":
    main()
