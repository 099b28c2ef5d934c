"""Search for better constants for the `clade` policy. It prints its findings and changes no file.

The method is a random local search: scale a few constants at random, and keep the change if the mean gain
rises. All candidates meet the same seeds. Because the best of many candidates is partly lucky, it is then
compared with the present constants on other seeds. Both sets lie below those that search.py measures on.
"""

import argparse
import os
from pathlib import Path
from unittest.mock import patch

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from cladewright.meta.policies import clade
from cladewright.meta.policies.simulator import Simulation, load_world

FIRST_MEASURED_SEED = 1_000_000
CHANGES_PER_STEP = 3
LOG_SCALE_SD = 0.3
# The thresholds that select the winner are left out, because they give up gain for safety on purpose.
CONSTANTS = (
    "AGENTS_AT_ONE_TRIAL",
    "WIDENING",
    "EAGERNESS",
    "PATIENCE",
    "PRICE_ELASTICITY",
    "REPLAYED_WEIGHT",
    "FINAL_SHARE",
    "DRAW_SPREAD",
    "CLADE_WEIGHT",
    "HERITABLE_WEIGHT",
    "LEADER_SPREAD",
    "TRIAL_HERITABLE_WEIGHT",
    "RIVAL_SDS",
    "FINAL_RIVAL_SDS",
    "SEED_SHARE",
    "REPEAT_DISCOUNT",
)


def gains(constants, simulations, seeds):
    """For each seed, the winner's gain in points, averaged over the worlds."""
    with patch.multiple(clade, **constants):
        return np.array([np.mean([each.run(seed).gain for each in simulations]) for seed in seeds])


def tune(constants, simulations, seeds, steps):
    """Return the best constants found in `steps` tries."""
    random = np.random.default_rng(0)
    best_gain = gains(constants, simulations, seeds).mean()
    print(f"present constants: {best_gain:.2f} points", flush=True)
    for step in range(1, steps + 1):
        names = random.choice(CONSTANTS, CHANGES_PER_STEP, replace=False).tolist()
        changes = {name: round(constants[name] * random.lognormal(0, LOG_SCALE_SD), 3) for name in names}
        gain = gains(constants | changes, simulations, seeds).mean()
        if gain > best_gain:
            constants, best_gain = constants | changes, gain
            print(f"step {step}: {gain:.2f} points with {changes}", flush=True)
    return constants


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="+", type=Path, help="world files")
    parser.add_argument("--budget", type=int, default=540)
    parser.add_argument("--seeds", type=int, default=200, help="runs per world and candidate")
    parser.add_argument("--steps", type=int, default=100, help="candidates to try")
    options = parser.parse_args()
    if not 2 <= options.seeds <= FIRST_MEASURED_SEED // 2:
        parser.error(f"--seeds must be from 2 to {FIRST_MEASURED_SEED // 2}")

    simulations = [Simulation(load_world(path), "clade", options.budget) for path in options.worlds]
    present = {name: getattr(clade, name) for name in CONSTANTS}
    found = tune(present, simulations, range(options.seeds), options.steps)

    unused_seeds = range(options.seeds, 2 * options.seeds)
    differences = gains(found, simulations, unused_seeds) - gains(present, simulations, unused_seeds)
    error = differences.std(ddof=1) / np.sqrt(options.seeds)
    print("changes:", {name: value for name, value in found.items() if value != present[name]})
    print(f"on other seeds they add {differences.mean():+.2f} ± {error:.2f} points")


if __name__ == "__main__":
    main()
