"""The posterior agrees with numerical integration of its model, on trees of three agents."""

import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from cladewright.meta.policies import posterior as model

PRIOR, TASKS = model.SELECTION_PRIOR, 30
ABILITIES, DIFFICULTIES = np.linspace(-6, 6, 41), np.linspace(-10, 10, 31)
GRID = np.stack(np.meshgrid(ABILITIES, ABILITIES, ABILITIES, indexing="ij"), axis=-1)
NOISE_KINDS = [  # share, mean, standard deviation
    (1 - PRIOR.broken - model.BREAKTHROUGH_SHARE, model.NOISE_MEANS[0, 0], PRIOR.edit_noise_sd),
    (PRIOR.broken, model.NOISE_MEANS[1, 0], model.BROKEN_SD),
    (model.BREAKTHROUGH_SHARE, model.NOISE_MEANS[2, 0], model.BREAKTHROUGH_SD),
]


def prior_density(parent):
    """Return the prior on the grid, up to a factor. `parent` is agent 2's, and agent 1's is the seed."""
    effects = GRID[..., 1:] - GRID[..., [0, parent]]
    kept = model.HERITABILITY
    heritable = np.array([[1, kept], [kept, 1 + kept**2]]) if parent else np.ones((2, 2))
    density = 0
    for kinds in itertools.product(NOISE_KINDS, repeat=2):
        shares, means, sds = np.transpose(kinds)
        covariance = PRIOR.effect_sd**2 + model.HERITABLE_SD**2 * heritable + np.diag(sds**2)
        offsets = effects - PRIOR.effect - means
        distance = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=-1)
        density += shares.prod() * np.exp(-distance / 2) / np.sqrt(np.linalg.det(covariance))
    return density * np.exp(-((GRID[..., 0] / model.SEED_SD) ** 2) / 2)


def likelihood(passes):
    """Return the likelihood on the grid, up to a factor, with each task's difficulty integrated out."""
    passing = expit(ABILITIES[:, None] - DIFFICULTIES)
    weights = np.exp(-((DIFFICULTIES / model.DIFFICULTY_SD) ** 2) / 2)
    total = 1
    for outcomes, tasks in zip(*np.unique(passes.T, axis=0, return_counts=True), strict=True):
        first, second, third = (passing if passed else 1 - passing for passed in outcomes)
        total *= ((first[:, None] * second * weights) @ third.T) ** tasks
    return total


@settings(max_examples=20)
@given(st.sampled_from([0, 1]), st.tuples(*[st.floats(-1, 1)] * 3), st.integers(0, 1000))
def test_each_gain_over_the_seed_agrees_with_numerical_integration(parent, abilities, seed):
    random = np.random.default_rng(seed)
    chances = expit(np.array(abilities)[:, None] - random.normal(0, model.DIFFICULTY_SD, TASKS))
    passes, trials = random.binomial(1, chances), np.ones((3, TASKS))
    fitted = model.Posterior(PRIOR, TASKS)
    fitted.grow([0, 0, parent], [0, 0, 0])
    for _ in range(30):
        fitted.refine(trials, passes, trials, dispersion=1)

    exact = prior_density(parent) * likelihood(passes)
    for agent in (1, 2):
        gains = GRID[..., agent] - GRID[..., 0]
        mean = np.average(gains, weights=exact)
        sd = np.sqrt(np.average((gains - mean) ** 2, weights=exact))
        assert abs(fitted.ability[agent] - fitted.ability[0] - mean) < 0.6 * sd
        assert 2 / 3 < fitted.difference_sd(0)[agent] / sd < 3 / 2
