"""The figures in docs/figures.md. Run `python benchmarks/search.py --help`."""

import argparse
import csv
import json
import os
import time
from itertools import product
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from cladewright.meta.policies import NAMES, make_policy
from cladewright.meta.policies.base import Result, SearchHistory, Trial
from cladewright.meta.policies.simulator import Simulation, World, load_world, summarize
from cladewright.meta.stats.paired import paired

BUDGETS = (135, 270, 540, 1080)
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#777777")


def worlds(paths, seeds):
    """Gain and share of worse runs on each world file."""
    for policy, budget, workers in [("clade", 540, 1), ("hgm", 1080, 1), ("hgm", 540, 1), ("clade", 540, 16)]:
        for path in paths:
            outcomes = Simulation(load_world(path), policy, budget, workers).run_many(seeds)
            report(f"{path.stem}: {policy} at {budget}, {workers} worker(s)", outcomes)


def late(paths, seeds):
    """Gain when half of the edits act after the first reply. `hgm` pays for every trial in full."""
    for path in paths:
        world = load_world(path).model_copy(update={"late": 0.5})
        for policy, budget in [("clade", 360), ("hgm", 1080), ("clade", 540)]:
            report(f"{path.stem}: {policy} at {budget}", Simulation(world, policy, budget).run_many(seeds))


def prices(paths, seeds):
    """Gain at a budget of 540 when an edit costs 1 trial, and 30."""
    for path, price, policy in product(paths, (30, 1), ("clade", "hgm")):
        world = load_world(path).model_copy(update={"edit_cost": price})
        report(f"{path.stem}: {policy}, edits at {price}", Simulation(world, policy, 540).run_many(seeds))


def varied(_, seeds):
    """The same, with a new world of widely varied parameters for every seed."""
    for policy, budget in [("clade", 540), ("hgm", 540), ("hgm", 1080)]:
        report(f"{policy} at {budget}", [Simulation(any_world(s), policy, budget).run(s) for s in seeds])


def any_world(seed):
    random = np.random.default_rng([seed, 2])
    middle = random.uniform([1, 0.15, -0.3, 0.1, 0, 0, 0, 0.3, 0], [4, 0.75, 0.05, 0.7, 0.4, 0.3, 0.2, 2, 2])
    values = [int(random.choice([20, 40, 80, 160, 300])), *middle, int(random.choice([3, 5, 10]))]
    return World(**dict(zip(World.model_fields, values, strict=False)))


def report(label, outcomes):
    found = summarize(outcomes)
    print(
        f"{label}: {found.mean_gain:.1f} ± {found.standard_error:.1f}, {found.worse_share:.1%} worse, ",
        end="",
    )
    print(f"bound missed for {found.winner_miss_share:.1%} of winners", flush=True)


def bounds(paths, seeds):
    """How often the true rate is below the 95% lower bound, on each world file and on varied worlds."""
    print("Share of misses among winners / all agents (mean points from bound to true rate)")
    for budget in (540, 60):
        for policy in NAMES:
            for path in paths:  # with five repeats of each task, `hill` could not afford a child
                outcomes = Simulation(load_world(path), policy, budget, n_per_eval=1).run_many(seeds)
                report_bounds(f"{path.stem}: {policy} at {budget}", outcomes)
            outcomes = [Simulation(any_world(s), policy, budget, n_per_eval=2).run(s) for s in seeds]
            report_bounds(f"varied: {policy} at {budget}", outcomes)


def report_bounds(label, outcomes):
    found = summarize(outcomes)
    misses = f"{found.winner_miss_share:.1%} / {found.agent_miss_share:.1%}"
    print(f"{label}: {misses} ({found.winner_bound_gap:.0f} / {found.agent_bound_gap:.0f})", flush=True)


def verdict(_, seeds):
    """How often the interval covers the truth, and how often equal agents are called `improved`."""
    random, nodes = np.random.default_rng(seeds[0]), np.random.default_rng(0).normal(size=10**6)
    for gain, quirk in [(0, 0), (0, 3), (1, 1), (4, 3)]:  # in logits
        truth = np.mean(sigmoid(gain + np.hypot(3, quirk) * nodes)) - 0.5
        covered, improved = [], []
        for families in (6, 12, 30, 200):
            for repeats in (1, 5):
                logits = random.normal(0, 3, (len(seeds), families))
                logits = logits + random.normal(0, quirk, (2, *logits.shape))
                before, after = random.binomial(repeats, sigmoid(logits + np.array([[[0]], [[gain]]])))
                rows = ((after - before) / repeats)[..., None].tolist()
                intervals = [paired(dict(enumerate(row))) for row in rows]
                covered.append(np.mean([each.low <= truth <= each.high for each in intervals]))
                improved.append(np.mean([each.result == "improved" for each in intervals]))
        print(f"gain {truth:+.2f}, quirk {quirk}: least coverage {min(covered):.1%}, ", end="")
        print(f"improved in {min(improved):.1%} to {max(improved):.1%}")


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def regret(paths, seeds):
    """Pick the best of 12 close agents, from a CSV of real outcomes with one row per agent."""
    with paths[0].open(encoding="utf-8-sig", newline="") as file:
        table = np.array([row[1:] for row in csv.reader(file)][1:], float)
    rates = table.mean(axis=1)
    bands = [np.flatnonzero((rates >= rate) & (rates <= rate + 0.1)) for rate in rates]
    bands = [band for band in bands if len(band) >= 12]
    for name, budget in [("clade", 300), ("hgm", 300), ("hgm", 600)]:
        regrets = []
        for seed in seeds:
            random = np.random.default_rng([seed, 3])
            agents = random.choice(bands[random.integers(len(bands))], 12, replace=False)
            regrets.append(
                100 * (rates[agents].max() - rates[agents[pick(name, table[agents], budget, seed)]])
            )
        print(
            f"{name} at {budget}: regret {np.mean(regrets):.2f} ± {np.std(regrets) / len(seeds) ** 0.5:.2f}"
        )


def pick(name, table, budget, seed):
    """The agents are a seed and its children, every task is holdout, and no edit can be afforded."""
    tasks, policy = table.shape[1], make_policy(name, seed)
    history = SearchHistory(
        [True] * tasks, list(range(tasks)), budget, budget + 1, [None] + [0] * (len(table) - 1)
    )
    history.budget += history.spent
    while isinstance(trial := policy.next(history), Trial):
        history.results.append(Result(trial.agent, trial.task, table[trial.agent, trial.task]))
    return policy.select(history)


def speed(_, seeds):
    """CPU time to rebuild `clade` from a history, to decide, and to give standings."""
    random = np.random.default_rng(seeds[0])
    for agents, tasks, results in [(60, 200, 1000), (300, 2000, 8000), (200, 200, 8000), (2000, 2000, 80000)]:
        history = SearchHistory([task % 2 == 1 for task in range(tasks)], list(range(tasks)), 10 * results)
        history.parents += [int(random.integers(agent)) for agent in range(1, agents)]
        rows = random.integers([agents, tasks, 2], size=(results, 3)).tolist()
        history.results += [Result(*row) for row in rows]
        policy, times = make_policy("clade", 0), []
        for _ in range(100):
            start = time.process_time()
            action = policy.next(history)
            times.append(1000 * (time.process_time() - start))
            if isinstance(action, Trial):
                history.results.append(Result(action.agent, action.task, float(random.integers(2))))
            else:
                history.parents.append(action.parent)
        start = time.process_time()
        policy.standings(history)
        print(f"{agents} agents, {tasks} tasks, {results} results: rebuild {times[0]:.0f} ms, ", end="")
        print(f"decision {np.mean(times[1:]):.1f} ms (slowest {max(times[1:]):.1f}), ", end="")
        print(f"standings {1000 * (time.process_time() - start):.0f} ms")


def chart(paths, seeds):
    """Draw gain against budget on a world file (the first path) as an SVG (the second)."""
    world = load_world(paths[0])
    gains = {
        name: [
            summarize(Simulation(world, name, budget, n_per_eval=2).run_many(seeds)).mean_gain
            for budget in BUDGETS
        ]
        for name in NAMES
    }
    print(json.dumps(gains))
    top = 5 * int(max(map(max, gains.values())) // 5 + 1)
    xs = [70 + 160 * step for step in range(len(BUDGETS))]

    def y(gain):
        return round(310 - 260 * gain / top, 1)

    parts = [
        '<rect width="660" height="380" fill="white"/>',
        f'<text x="40" y="26">Simulated: mean gain in points ({paths[0].stem}, {len(seeds)} seeds)</text>',
        '<text x="310" y="368" text-anchor="middle">budget, in trials</text>',
    ]
    for gain in range(0, top + 1, 5):
        parts.append(
            f'<path d="M70 {y(gain)}H550" stroke="#ddd"/><text x="40" y="{y(gain) + 4}">{gain}</text>'
        )
    for x, budget in zip(xs, BUDGETS, strict=True):
        parts.append(f'<text x="{x}" y="345" text-anchor="middle">{budget}</text>')
    for rank, name in enumerate(sorted(NAMES, key=lambda name: -gains[name][-1])):
        points = " ".join(f"{x},{y(gain)}" for x, gain in zip(xs, gains[name], strict=True))
        colour = COLOURS[NAMES.index(name)]
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>')
        parts.append(f'<text x="580" y="{70 + 22 * rank}" fill="{colour}" font-weight="bold">{name}</text>')
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 380" style="font: 14px sans-serif">'
    paths[1].write_text("\n".join([head, *parts, "</svg>\n"]), encoding="utf-8")


if __name__ == "__main__":
    jobs = {
        job.__name__: job for job in (worlds, late, prices, varied, bounds, verdict, regret, speed, chart)
    }
    listing = "\n".join(f"{name}: {job.__doc__}" for name, job in jobs.items())
    parser = argparse.ArgumentParser(epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, default=500)
    parser.add_argument("--first-seed", type=int, default=1_000_000, help="tuning used lower seeds only")
    options = parser.parse_args()
    jobs[options.job](options.paths, range(options.first_seed, options.first_seed + options.seeds))
