"""The statistical model behind `clade` and the lower bounds: a posterior over the agents' abilities.

The likelihood is the Rasch model, or one-parameter logistic (1PL) item response theory. In logits:

    P(agent a passes task t) = sigmoid(ability[a] - difficulty[t])
    difficulty[t] ~ Normal(0, task variance)            the variance is estimated from the tasks

The prior on abilities follows the family tree. For a child c of parent p:

    ability[c] = ability[p] + mean_effect + heritable_effect[p] + edit_noise[c]
    heritable_effect[c] = HERITABILITY * heritable_effect[p] + Normal(0, HERITABLE_SD^2)
    mean_effect ~ Normal(Prior.effect, Prior.effect_sd^2)
    edit_noise[c] ~ a mixture of three Gaussians: an ordinary edit, a breakage or a breakthrough

The posterior is approximated by one Gaussian, which `refine` improves one Newton step at a time:

- The Laplace approximation replaces the likelihood by a Gaussian at the current estimate, where a trial with
  pass probability q adds a precision of q * (1 - q). A Schur complement then integrates out the difficulties.
- The probit approximation (MacKay, 1992) averages over an uncertain difficulty. For x ~ Normal(m, v), the
  mean of sigmoid(x) is about sigmoid(m / sqrt(1 + pi / 8 * v)). The code calls that factor `flattening`.
- Expectation propagation replaces each edit's mixture by a Gaussian.

Under replay, an outcome has a correlation r with a relative's on the same stream (coupling.py). Only what
is new in it counts: its residual less r times the relative's, which has 1 - r^2 of the usual variance. As r
nears 1, that pins down the difference between the two agents, and says nothing more about how good both are.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .base import ScoreEstimate, SearchHistory, Trial
from .bounds import model_bounds, plain_bounds
from .counts import Counts, Floats, Ints

SEED_SD, DIFFICULTY_SD = 2.0, 2.6
WIDEST_DIFFICULTY_SD = 10.0  # a deterministic model would push it up without end
HERITABLE_SD, HERITABILITY = 0.16, 0.8
# Edit noise is a mixture of three kinds: an ordinary edit, a breakage and a breakthrough.
NOISE_MEANS = np.array([[0.0], [-1.6], [1.0]])
BROKEN_SD, BREAKTHROUGH_SD, BREAKTHROUGH_SHARE = 1.3, 2.0, 0.01
# How many edits, and how many tasks, it takes to weigh as much as the prior.
PRIOR_EDITS, PRIOR_TASKS = 8, 3
REPEAT_CORRELATION = 0.06
LONGEST_STEP = 1.5
# The model's cost is cubic in its agents. Past this many, it keeps the half that were tried last.
MOST_AGENTS = 200
# One step of refinement is taken each time the results have grown by this share.
STALE = 1 / 24
MOST_STEPS = 8
TOLERANCE = 0.03
LEAST_DISPERSION = 0.02


@dataclass(frozen=True)
class Prior:
    """What edits are expected to do, before any is seen."""

    effect: float
    effect_sd: float
    edit_noise_sd: float
    broken: float


class Links(NamedTuple):
    """Results that are correlated with earlier ones, as arrays, in the model's rows and columns."""

    agent: Ints
    relative: Ints
    task: Ints
    reward: Floats
    relative_reward: Floats
    correlation: Floats


def effective_n(counts: Floats) -> Floats:
    """Return how many independent trials the repeats of one task by one agent are equal to."""
    return counts / (1 + REPEAT_CORRELATION * (counts - 1))


class Posterior:
    """The Gaussian posterior over abilities. Row 0 is the seed, whose edit noise is its whole ability."""

    def __init__(self, prior: Prior, tasks: int) -> None:
        self.prior = prior
        self.ability, self.covariance = np.zeros(1), np.ones((1, 1))
        self.heritable_effect = np.zeros(1)
        self._cholesky: Floats | None = None  # of the covariance
        self.mean_effect = prior.effect
        self.difficulty, self.difficulty_variance = np.zeros(tasks), np.full(tasks, DIFFICULTY_SD**2)
        self.slope = np.zeros((1, tasks))  # by agent and task: the precision that a trial adds
        self._coupling = np.zeros((1, tasks))  # how far a task's difficulty follows an agent's ability
        self._task_variance = DIFFICULTY_SD**2
        self._kind_variances = np.array([[prior.edit_noise_sd], [BROKEN_SD], [BREAKTHROUGH_SD]]) ** 2
        self._prior_shares = np.array(
            [1 - prior.broken - BREAKTHROUGH_SHARE, prior.broken, BREAKTHROUGH_SHARE]
        )
        self._shares = self._prior_shares
        self._noise_mean, self._noise_variance = np.zeros(1), np.array([SEED_SD**2])
        self.ancestry = np.eye(1)  # row: 1 for the agent and each of its ancestors
        self._inherited = self._heritable_covariance = self._shared = np.zeros((1, 1))

    def grow(self, parents: list[int], skipped: list[int]) -> None:
        """Take in new agents. The seed is its own parent. `skipped` counts ancestors left out in between."""
        known, size = len(self.ability), len(parents)
        if size == known:
            return
        mean = self._shares @ NOISE_MEANS[:, 0]
        variance = self._shares @ (self._kind_variances + NOISE_MEANS**2)[:, 0] - mean**2
        self._noise_mean = np.append(self._noise_mean, [mean] * (size - known))
        self._noise_variance = np.append(self._noise_variance, [variance] * (size - known))
        ability = self.ability.tolist()
        ancestry, inherited = np.eye(size), np.eye(size) * HERITABLE_SD
        ancestry[:known, :known], inherited[:known, :known] = self.ancestry, self._inherited
        for agent, parent in enumerate(parents[known:], known):
            ability.append(ability[parent])
            ancestry[agent] += ancestry[parent]
            inherited[agent] += HERITABILITY * inherited[parent]
        self.ability, self.ancestry, self._inherited = np.array(ability), ancestry, inherited
        self._heritable_covariance = inherited @ inherited[parents].T
        self._shared = self._heritable_covariance[parents] + self.prior.effect_sd**2
        self._shared += np.diag(skipped) * variance
        self._shared[0] = self._shared[:, 0] = 0

    def predict(self) -> tuple[Floats, Floats]:
        """Return the pass probabilities by agent and task, and each task's flattening factor."""
        flattening = 1 / np.sqrt(1 + np.pi / 8 * self.difficulty_variance)
        return 0.5 + 0.5 * np.tanh((self.ability[:, None] - self.difficulty) * (flattening / 2)), flattening

    def refine(
        self, counts: Floats, sums: Floats, started: Floats, dispersion: float, links: Links | None = None
    ) -> float:
        """Take one Newton step on the trials by agent and task, and return its length.

        `started` counts trials in flight too. They narrow the posterior without moving it, so that free
        workers do not all ask the same question. `dispersion` is the rewards' noise, with 1 for pass or fail.
        """
        probability, flattening = self.predict()
        self.slope = probability * (1 - probability) * (flattening / dispersion)
        noise = dispersion * (1 + REPEAT_CORRELATION * (counts - 1))
        residual = (sums - counts * probability) / noise
        weight = effective_n(started) * self.slope
        paired = np.zeros((len(counts), len(counts)))  # precision on the difference between two agents
        if links:  # replace what the tables say of these results, which is that they are independent
            own, earlier, r = (links.agent, links.task), (links.relative, links.task), links.correlation
            surprise = (links.reward - probability[own]) / noise[own]
            new = (surprise - r * (links.relative_reward - probability[earlier]) / noise[own]) / (1 - r**2)
            np.add.at(residual, own, new - surprise)
            np.add.at(residual, earlier, -r * new)
            overlap = self.slope[own] * dispersion / noise[own] * r / (1 + r)
            np.add.at(weight, own, -overlap)
            np.add.at(weight, earlier, -overlap)
            np.add.at(paired, (links.agent, links.relative), overlap / (1 - r))
            paired += paired.T

        # Given the abilities the difficulties are independent, so they integrate out cheaply.
        self.difficulty_variance = 1 / (weight.sum(axis=0) + 1 / self._task_variance)
        task_gradient = -residual.sum(axis=0) - self.difficulty / self._task_variance
        self._coupling = weight * self.difficulty_variance
        precision = np.diag(weight.sum(axis=1) + paired.sum(axis=1)) - paired - self._coupling @ weight.T
        evidence = residual.sum(axis=1) + self._coupling @ task_gradient + precision @ self.ability

        step = (self._combine(precision, evidence) - self.ability).clip(-LONGEST_STEP, LONGEST_STEP)
        self.ability += step
        task_step = task_gradient * self.difficulty_variance + step @ self._coupling
        self.difficulty += task_step.clip(-LONGEST_STEP, LONGEST_STEP)
        measured = (1 - self.difficulty_variance / self._task_variance).sum()
        squares = self.difficulty @ self.difficulty
        spread = (squares + PRIOR_TASKS * DIFFICULTY_SD**2) / (measured + PRIOR_TASKS)
        self._task_variance = min(spread, WIDEST_DIFFICULTY_SD**2)
        return float(abs(step).max())

    def _combine(self, precision: Floats, evidence: Floats) -> Floats:
        """Join the trials' Gaussian on abilities with the tree's on effects. Return the mean abilities."""
        precision, evidence = self.ancestry.T @ precision @ self.ancestry, evidence @ self.ancestry
        mean, covariance = self._noise_mean.copy(), self._shared + np.diag(self._noise_variance)
        mean[1:] += self.prior.effect
        inverse = np.linalg.inv(np.eye(len(mean)) + precision @ covariance)
        residual = inverse @ (evidence - precision @ mean)
        self.covariance = self.ancestry @ covariance @ inverse @ self.ancestry.T
        self._cholesky = None
        self.heritable_effect = self._heritable_covariance @ residual
        learned = self.prior.effect_sd**2 * residual[1:].sum()
        self.mean_effect = self.prior.effect + learned + self._shares @ NOISE_MEANS[:, 0]
        self._fit_edit_noise(residual[1:], (inverse * precision).sum(axis=1)[1:])
        abilities: Floats = self.ancestry @ (mean + covariance @ residual)
        return abilities

    def _fit_edit_noise(self, residual: Floats, curvature: Floats) -> None:
        """Replace each edit's noise mixture with the best Gaussian, by expectation propagation."""
        scale = 1 / (1 - self._noise_variance[1:] * curvature)
        precision = curvature * scale  # this and `evidence` are what the trials alone say of the noise
        evidence = precision * self._noise_mean[1:] + residual * scale
        shrinkage = 1 / (1 + precision * self._kind_variances)
        means = (NOISE_MEANS + self._kind_variances * evidence) * shrinkage
        variances = self._kind_variances * shrinkage
        fit = (means**2 / variances - NOISE_MEANS**2 / self._kind_variances) / 2
        kinds = self._shares[:, None] * np.sqrt(shrinkage) * np.exp(fit - fit.max(axis=0))
        kinds /= kinds.sum(axis=0)
        mean = (kinds * means).sum(axis=0)
        variance = (kinds * (variances + (means - mean) ** 2)).sum(axis=0)
        site_precision = np.maximum(1 / variance - precision, BREAKTHROUGH_SD**-2)
        self._noise_variance[1:] = 1 / site_precision
        self._noise_mean[1:] = (mean * (precision + site_precision) - evidence) / site_precision
        self._shares = (kinds.sum(axis=1) + PRIOR_EDITS * self._prior_shares) / (len(mean) + PRIOR_EDITS)

    def draw(self, random: np.random.Generator, spread: float) -> Floats:
        """Return one joint draw of all abilities, with the posterior's sd scaled by `spread`."""
        if self._cholesky is None:
            root = np.linalg.cholesky(self.covariance + 1e-6 * np.eye(len(self.ability)))
            self._cholesky = np.asarray(root, np.float64)
        return self.ability + spread * (self._cholesky @ random.standard_normal(len(self.ability)))

    def difference_sd(self, agent: int) -> Floats:
        """Return the sd of each agent's difference in ability from this one."""
        variances = self.covariance.diagonal()
        gaps: Floats = variances + variances[agent] - 2 * self.covariance[agent]
        return np.sqrt(np.maximum(gaps, 1e-12))

    def information(self, agent: int, rival: int, relative: Ints, correlation: Floats) -> Floats:
        """Return, by task, how much a trial of `agent` would narrow its difference from `rival`.

        On each task, the trial would have that `correlation` with one that `relative` has run.
        """
        with_gap = self.covariance[agent] - self.covariance[rival]
        with_task = with_gap @ self._coupling
        with_trial = with_gap[agent] - with_task - correlation * (with_gap[relative] - with_task)
        narrowing: Floats = with_trial**2 * self.slope[agent] / (1 - correlation**2)
        return narrowing


# Expects edits to do harm. It is the prior behind the lower bounds, and behind the winner under `clade`.
SELECTION_PRIOR = Prior(effect=-0.15, effect_sd=0.18, edit_noise_sd=0.45, broken=0.15)


class OnlineFit:
    """Keeps a Posterior up to date with a history. Its rows are `agents`, and its columns are `tasks`."""

    def __init__(self, prior: Prior, counts: Counts, history: SearchHistory, *, holdout_only: bool) -> None:
        self.prior, self.counts = prior, counts.read(history)
        holdout = self.counts.holdout
        self.tasks = np.flatnonzero(holdout) if holdout_only and holdout.any() else np.arange(len(holdout))
        self.families = np.array(history.families or range(len(holdout)))[self.tasks]
        self._start(history)

    def update(self, history: SearchHistory) -> None:
        """Take in new agents and results, and refine if due. Call it once for each decision."""
        self.counts.read(history)
        born = range(self.agents[-1] + 1, len(history.parents))
        self.age += 1 + len(history.running)  # so that trials in flight soon count, and workers spread out
        if len(self.agents) + len(born) > MOST_AGENTS:
            self._start(history)
        elif born or self.age > STALE * min(len(history.results), 10 * MOST_AGENTS):
            self.agents += born
            self._refine(history, steps=1)

    def standings(self, *, model_scores: bool = False) -> list[ScoreEstimate]:
        """Return each agent's score and 95% lower bound, from a fit that `fit_holdout` made.

        The score is the agent's mean holdout reward or, with `model_scores`, the model's estimate of it.
        An agent that the model has dropped is judged on its own trials.
        """
        posterior, rows = self.posterior, self.agents
        predicted, flattening = posterior.predict()
        # Remove the variance of an offset common to abilities and difficulties, which is not identifiable.
        with_level = posterior.covariance.mean(axis=1)
        ability_variance = posterior.covariance.diagonal() - 2 * with_level + with_level.mean()
        slope = (predicted * (1 - predicted) * flattening).mean(axis=1)

        holdout = self.counts.holdout[self.tasks]  # a suite without holdout tasks is fitted on train tasks
        counts, sums = self.counts.counts[:, self.tasks] * holdout, self.counts.sums[:, self.tasks] * holdout
        scores, bounds = self.counts.holdout_means, plain_bounds(counts, sums, self.families)
        variance = slope**2 * ability_variance
        bounds[rows] = model_bounds(counts[rows], sums[rows], self.families, predicted, variance)
        if model_scores:
            scores[rows] = predicted.mean(axis=1)
        return list(map(ScoreEstimate, scores.tolist(), np.minimum(scores, bounds).tolist()))

    def _start(self, history: SearchHistory) -> None:
        self.agents = list(range(len(history.parents)))
        if len(self.agents) > MOST_AGENTS:
            recent = np.argsort(self.counts.last_tried, kind="stable")[-MOST_AGENTS // 2 :]
            proven = np.argsort(self.counts.rewards)[-MOST_AGENTS // 10 :]
            self.agents = sorted({0, self.agents[-1], *recent.tolist(), *proven.tolist()})
        self.posterior = Posterior(self.prior, len(self.tasks))
        self._refine(history, MOST_STEPS)

    def _refine(self, history: SearchHistory, steps: int) -> None:
        self.age = 0
        if len(self.agents) > len(self.posterior.ability):
            self.posterior.grow(*self._tree(history))
        counts, sums = self._table(self.counts.counts), self._table(self.counts.sums)
        started = counts
        trials = [action for action in history.running if isinstance(action, Trial)]
        if trials:
            started = self.counts.counts.copy()
            for trial in trials:
                started[trial.agent, trial.task] += 1
            started = self._table(started)
        dispersion, links = self._dispersion(), self._links()
        for step in range(steps):
            if self.posterior.refine(counts, sums, started, dispersion, links) < TOLERANCE and step > 1:
                break

    def _links(self) -> Links | None:
        coupling = self.counts.coupling
        if not coupling.links:
            return None
        rows = {agent: row for row, agent in enumerate(self.agents)}
        columns = {task: column for column, task in enumerate(self.tasks.tolist())}
        kept = [
            (rows[agent], rows[relative], columns[task], *rewards, coupling.relatives(agent)[relative])
            for agent, relative, task, *rewards in coupling.links
            if agent in rows and relative in rows and task in columns
        ]
        return Links(*map(np.array, zip(*kept, strict=True))) if kept else None

    def _table(self, table: Floats) -> Floats:
        rows = table if len(self.agents) == len(table) else table[self.agents]
        return rows if len(self.tasks) == table.shape[1] else rows[:, self.tasks]

    def _tree(self, history: SearchHistory) -> tuple[list[int], list[int]]:
        """Return, by row, the nearest ancestor in the model, and how many nearer ones were dropped."""
        rows = {agent: row for row, agent in enumerate(self.agents)}
        nearest, skipped = [0], [0]
        for parent in (parent or 0 for parent in history.parents[1:]):
            nearest.append(rows.get(parent, nearest[parent]))
            skipped.append(0 if parent in rows else skipped[parent] + 1)
        return [nearest[agent] for agent in self.agents], [skipped[agent] for agent in self.agents]

    def _dispersion(self) -> float:
        """Return the rewards' variance within tasks, as a share of what passes and fails would have."""
        total = self.counts.rewards.sum()
        if self.counts.squares == total:
            return 1.0
        counts, sums = self.counts.counts.sum(axis=0), self.counts.sums.sum(axis=0)
        explained = (sums**2 / np.maximum(counts, 1)).sum()
        tasks = np.count_nonzero(counts)  # each task's mean uses up one trial
        # Each 0.25 is the variance of one pseudo-observation, so that a few trials do not seem exact.
        share = (self.counts.squares - explained + 0.25) / (total - explained + 0.25)
        return float(min(max(share * counts.sum() / max(counts.sum() - tasks, 1), LEAST_DISPERSION), 1))


def fit_holdout(counts: Counts, history: SearchHistory) -> OnlineFit:
    """Fit the model afresh to the finished holdout trials."""
    finished = SearchHistory(history.holdout, history.families, 0, 0, history.parents, history.results)
    return OnlineFit(SELECTION_PRIOR, counts, finished, holdout_only=True)
