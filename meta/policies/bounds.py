"""One-sided 95% lower bounds on agents' mean rewards on fresh tasks.

Each is a Clopper-Pearson limit at an effective sample size, as in Korn and Graubard's interval for surveys.
The unit is the family of tasks, so repeats and sibling tasks do not enlarge the sample.

`counts` and `sums` hold the trials and their total reward, by agent and holdout task. `families` is by task.
"""

import numpy as np
from numpy.typing import NDArray

from .counts import Floats, Ints

MISS_RATE = 0.05
# Allows for errors in the model's priors. At 1, the bound misses too often when pass rates are near 10%.
VARIANCE_INFLATION = 2.0


def plain_bounds(counts: Floats, sums: Floats, families: Ints) -> Floats:
    """Return bounds from each agent's own trials. Untried tasks count as failed, so any choice is safe."""
    rates = (sums / np.maximum(counts, 1)).sum(axis=1) / max(len(families), 1)
    return clopper_pearson(rates, effective_families(np.bincount(families)))


def model_bounds(counts: Floats, sums: Floats, families: Ints, predicted: Floats, variance: Floats) -> Floats:
    """Return bounds that also use a model's predicted rewards, and the variance of each agent's mean."""
    tried, means = counts > 0, sums / np.maximum(counts, 1)
    # The model discounts a lucky streak, and so the winner's curse. It may not excuse an agent's failures.
    model_rates = predicted.mean(axis=1)
    rates = np.minimum(model_rates, np.where(tried, means, predicted).mean(axis=1))

    tried_by_family = _by_family(tried, families)
    own_size = effective_families(tried_by_family)
    run_size = effective_families(_by_family(counts.sum(axis=0, keepdims=True) > 0, families))
    suite_size = effective_families(np.bincount(families))

    # Two errors add up: the tasks are a sample, and the agent's ability on them is an estimate.
    tasks_per_family = tried.sum(axis=1) / np.maximum(own_size, 1)  # the model takes siblings as independent
    bernoulli_variance = np.maximum(model_rates * (1 - model_rates), 1e-12)
    ability_error = VARIANCE_INFLATION * tasks_per_family * variance / bernoulli_variance
    model_size = 1 / (1 / np.maximum(run_size, 1) + ability_error)
    size = np.minimum(np.maximum(own_size, model_size), suite_size)

    # Whatever its relatives did, an agent gets no more than its own passes would show had it never failed.
    passed = (_by_family(means, families) / np.maximum(tried_by_family, 1)).sum(axis=1)
    return np.minimum(clopper_pearson(rates, size), clopper_pearson(np.ones_like(passed), passed))


def clopper_pearson(rates: Floats, size: Floats) -> Floats:
    """Return the exact binomial lower limit, extended to fractional counts. It is 0 without a success."""
    from scipy.special import betaincinv  # slow to import, and `show` seldom needs it

    successes = rates * size
    limits = betaincinv(np.maximum(successes, 1e-3), size - successes + 1, MISS_RATE)
    return np.where(successes > 1e-3, limits, 0.0)


def effective_families(sizes: Floats | Ints) -> Floats:
    """Return Kish's effective sample size for families of the given sizes."""
    effective: Floats = sizes.sum(axis=-1) ** 2 / np.maximum((sizes**2).sum(axis=-1), 1)
    return effective


def _by_family(table: Floats | NDArray[np.bool_], families: Ints) -> Floats:
    """Add up each row's entries within families."""
    return np.array([np.bincount(families, weights=row) for row in table])
