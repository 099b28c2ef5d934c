"""The statistical model behind `clade` and the lower bounds: a posterior over the agents' skills.

The likelihood is the Rasch model, or one-parameter logistic (1PL) item response theory. In logits:

    P(agent a passes task t) = sigmoid(skill[a] - difficulty[t])
    difficulty[t] ~ Normal(0, task variance)            the variance is estimated from the tasks

The prior on skills follows the family tree. For a child c of parent p:

    skill[c] = skill[p] + mean effect + promise[p] + luck[c]
    promise[c] = PROMISE_KEPT * promise[p] + Normal(0, PROMISE_SD^2)
    mean effect ~ Normal(Prior.effect, Prior.effect_sd^2)
    luck[c] ~ a mixture of three Gaussians: an ordinary edit, a breakage or a breakthrough

The posterior is approximated by one Gaussian, which `refine` improves one Newton step at a time:

- The Laplace approximation replaces the likelihood by a Gaussian at the current estimate, where a trial with
  pass probability q adds a precision of q * (1 - q). A Schur complement then integrates out the difficulties.
- The probit approximation (MacKay, 1992) averages over an uncertain difficulty. For x ~ Normal(m, v), the
  mean of sigmoid(x) is about sigmoid(m / sqrt(1 + pi / 8 * v)). The code calls that factor `flattening`.
- Expectation propagation replaces each edit's mixture by a Gaussian.
"""

from dataclasses import dataclass

import numpy as np

from .base import ScoreEstimate, SearchHistory, Trial
from .bounds import model_bounds, plain_bounds
from .counts import Counts, Floats

SEED_SD, DIFFICULTY_SD = 2.0, 2.6
WIDEST_DIFFICULTY_SD = 10.0  # a deterministic model would push it up without end
PROMISE_SD, PROMISE_KEPT = 0.16, 0.8
# Luck is of three kinds: ordinary, the edit broke the agent, or it was a breakthrough.
LUCK_MEANS = np.array([[0.0], [-1.6], [1.0]])
BROKEN_SD, BREAKTHROUGH_SD, BREAKTHROUGH_SHARE = 1.3, 2.0, 0.01
# How many edits, and how many tasks, it takes to weigh as much as the prior.
PRIOR_EDITS, PRIOR_TASKS = 8, 3
REPEAT_CORRELATION = 0.06
LONGEST_STEP = 1.5
# The model's cost is cubic in its agents. Past this many, it keeps the half that were tried last.
MOST_AGENTS = 200
# One step of refinement is taken each time the results have grown by this share.
STALE = 1 / 24
MOST_STEPS, SETTLED = 8, 0.03
LEAST_DISPERSION = 0.02


@dataclass(frozen=True)
class Prior:
    """What edits are expected to do, before any is seen."""

    effect: float
    effect_sd: float
    luck_sd: float
    broken: float


def effective_n(counts: Floats) -> Floats:
    """The independent trials that repeats of one task by one agent are worth."""
    return counts / (1 + REPEAT_CORRELATION * (counts - 1))


class Posterior:
    """Agent 0 is the seed. Its 'luck' is its whole skill."""

    def __init__(self, prior: Prior, tasks: int) -> None:
        self.prior = prior
        self.skill, self.promise, self.covariance = np.zeros(1), np.zeros(1), np.ones((1, 1))
        self._root: Floats | None = None  # of the covariance
        self.mean_effect = prior.effect
        self.difficulty, self.difficulty_variance = np.zeros(tasks), np.full(tasks, DIFFICULTY_SD**2)
        self.slope = np.zeros((1, tasks))  # by agent and task: the precision that a trial adds
        self._pull = np.zeros((1, tasks))  # how far a task's difficulty follows an agent's skill
        self._task_spread = DIFFICULTY_SD**2
        self._kind_variances = np.array([[prior.luck_sd], [BROKEN_SD], [BREAKTHROUGH_SD]]) ** 2
        self._prior_shares = np.array(
            [1 - prior.broken - BREAKTHROUGH_SHARE, prior.broken, BREAKTHROUGH_SHARE]
        )
        self._shares = self._prior_shares
        self._luck_mean, self._luck_variance = np.zeros(1), np.array([SEED_SD**2])
        self.ancestry = np.eye(1)  # row: 1 for the agent and each of its ancestors
        self._inherited = self._promise_with_effects = self._shared = np.zeros((1, 1))

    def grow(self, parents: list[int], skipped: list[int]) -> None:
        """Take in new agents. The seed is its own parent. `skipped` counts ancestors left out in between."""
        known, size = len(self.skill), len(parents)
        if size == known:
            return
        mean = self._shares @ LUCK_MEANS[:, 0]
        variance = self._shares @ (self._kind_variances + LUCK_MEANS**2)[:, 0] - mean**2
        self._luck_mean = np.append(self._luck_mean, [mean] * (size - known))
        self._luck_variance = np.append(self._luck_variance, [variance] * (size - known))
        skill, ancestry, inherited = self.skill.tolist(), np.eye(size), np.eye(size) * PROMISE_SD
        ancestry[:known, :known], inherited[:known, :known] = self.ancestry, self._inherited
        for agent, parent in enumerate(parents[known:], known):
            skill.append(skill[parent])
            ancestry[agent] += ancestry[parent]
            inherited[agent] += PROMISE_KEPT * inherited[parent]
        self.skill, self.ancestry, self._inherited = np.array(skill), ancestry, inherited
        self._promise_with_effects = inherited @ inherited[parents].T
        self._shared = self._promise_with_effects[parents] + self.prior.effect_sd**2
        self._shared += np.diag(skipped) * variance
        self._shared[0] = self._shared[:, 0] = 0

    def refine(self, counts: Floats, sums: Floats, started: Floats, dispersion: float) -> float:
        """Take one Newton step on the trials by agent and task, and return its length.

        `started` counts trials in flight too. They narrow the posterior without moving it, so that free
        workers do not all ask the same question. `dispersion` is the rewards' noise, where a coin's is 1.
        """
        flattening = 1 / np.sqrt(1 + np.pi / 8 * self.difficulty_variance)
        chance = 0.5 + 0.5 * np.tanh((self.skill[:, None] - self.difficulty) * (flattening / 2))
        self.slope = chance * (1 - chance) * (flattening / dispersion)
        residual = (sums - counts * chance) / (dispersion * (1 + REPEAT_CORRELATION * (counts - 1)))
        weight = effective_n(started) * self.slope

        # Given the skills the difficulties are independent, so they integrate out cheaply.
        self.difficulty_variance = 1 / (weight.sum(axis=0) + 1 / self._task_spread)
        task_gradient = -residual.sum(axis=0) - self.difficulty / self._task_spread
        self._pull = weight * self.difficulty_variance
        precision = np.diag(weight.sum(axis=1)) - self._pull @ weight.T
        evidence = residual.sum(axis=1) + self._pull @ task_gradient + precision @ self.skill

        step = (self._combine(precision, evidence) - self.skill).clip(-LONGEST_STEP, LONGEST_STEP)
        self.skill += step
        task_step = task_gradient * self.difficulty_variance + step @ self._pull
        self.difficulty += task_step.clip(-LONGEST_STEP, LONGEST_STEP)
        measured = (1 - self.difficulty_variance / self._task_spread).sum()
        squares = self.difficulty @ self.difficulty
        spread = (squares + PRIOR_TASKS * DIFFICULTY_SD**2) / (measured + PRIOR_TASKS)
        self._task_spread = min(spread, WIDEST_DIFFICULTY_SD**2)
        return float(abs(step).max())

    def _combine(self, precision: Floats, evidence: Floats) -> Floats:
        """Join the trials' Gaussian on skills with the tree's on effects, and return the mean skills."""
        precision, evidence = self.ancestry.T @ precision @ self.ancestry, evidence @ self.ancestry
        mean, covariance = self._luck_mean.copy(), self._shared + np.diag(self._luck_variance)
        mean[1:] += self.prior.effect
        inverse = np.linalg.inv(np.eye(len(mean)) + precision @ covariance)
        residual = inverse @ (evidence - precision @ mean)
        self.covariance = self.ancestry @ covariance @ inverse @ self.ancestry.T
        self._root = None
        self.promise = self._promise_with_effects @ residual
        learned = self.prior.effect_sd**2 * residual[1:].sum()
        self.mean_effect = self.prior.effect + learned + self._shares @ LUCK_MEANS[:, 0]
        self._weigh_luck(residual[1:], (inverse * precision).sum(axis=1)[1:])
        skills: Floats = self.ancestry @ (mean + covariance @ residual)
        return skills

    def _weigh_luck(self, residual: Floats, curvature: Floats) -> None:
        """Expectation propagation: give each edit's luck the Gaussian that best stands in for the mixture."""
        scale = 1 / (1 - self._luck_variance[1:] * curvature)
        precision = curvature * scale  # this and `evidence` are what the trials alone say of the luck
        evidence = precision * self._luck_mean[1:] + residual * scale
        shrinkage = 1 / (1 + precision * self._kind_variances)
        means = (LUCK_MEANS + self._kind_variances * evidence) * shrinkage
        variances = self._kind_variances * shrinkage
        fit = (means**2 / variances - LUCK_MEANS**2 / self._kind_variances) / 2
        kinds = self._shares[:, None] * np.sqrt(shrinkage) * np.exp(fit - fit.max(axis=0))
        kinds /= kinds.sum(axis=0)
        mean = (kinds * means).sum(axis=0)
        variance = (kinds * (variances + (means - mean) ** 2)).sum(axis=0)
        stand_in = np.maximum(1 / variance - precision, BREAKTHROUGH_SD**-2)
        self._luck_variance[1:] = 1 / stand_in
        self._luck_mean[1:] = (mean * (precision + stand_in) - evidence) / stand_in
        self._shares = (kinds.sum(axis=1) + PRIOR_EDITS * self._prior_shares) / (len(mean) + PRIOR_EDITS)

    def draw(self, random: np.random.Generator, spread: float) -> Floats:
        """One joint draw of all skills, with the posterior's spread scaled by `spread`."""
        if self._root is None:
            root = np.linalg.cholesky(self.covariance + 1e-6 * np.eye(len(self.skill)))
            self._root = np.asarray(root, np.float64)
        return self.skill + spread * (self._root @ random.standard_normal(len(self.skill)))

    def gap_sd(self, agent: int) -> Floats:
        """The uncertainty in each agent's difference from this one."""
        variances = self.covariance.diagonal()
        gaps: Floats = variances + variances[agent] - 2 * self.covariance[agent]
        return np.sqrt(np.maximum(gaps, 1e-12))

    def information(self, agent: int, rival: int) -> Floats:
        """By task: how much a trial of `agent` would narrow its difference from `rival`."""
        with_gap = self.covariance[agent] - self.covariance[rival]
        narrowing: Floats = (with_gap[agent] - with_gap @ self._pull) ** 2 * self.slope[agent]
        return narrowing


# Expects edits to do harm. It is the prior behind the lower bounds, and behind the winner under `clade`.
SELECTION_PRIOR = Prior(effect=-0.15, effect_sd=0.18, luck_sd=0.45, broken=0.15)


class OnlineFit:
    """The posterior's rows are the agents in `agents`. It reads only the tasks in `tasks`."""

    def __init__(self, prior: Prior, counts: Counts, history: SearchHistory, *, holdout_only: bool) -> None:
        self.prior, self.counts = prior, counts.read(history)
        holdout = self.counts.holdout
        self.tasks = np.flatnonzero(holdout) if holdout_only and holdout.any() else np.arange(len(holdout))
        self.families = np.array(history.families or range(len(holdout)))[self.tasks]
        self._start(history)

    def update(self, history: SearchHistory) -> Posterior:
        """Call once for each decision."""
        self.counts.read(history)
        born = range(self.agents[-1] + 1, len(history.parents))
        self.age += 1 + len(history.running)  # trials in flight must soon count, or all go to one question
        if len(self.agents) + len(born) > MOST_AGENTS:
            self._start(history)
        elif born or self.age > STALE * min(len(history.results), 10 * MOST_AGENTS):
            self.agents += born
            self._refine(history, steps=1)
        return self.posterior

    def standings(self, *, model_scores: bool = False) -> list[ScoreEstimate]:
        """Each agent's score and 95% lower bound, from a belief that `fit_holdout` made.

        The score is the agent's mean holdout reward or, with `model_scores`, the model's estimate of it.
        An agent that the model has dropped is judged on its own trials.
        """
        posterior, rows = self.posterior, self.agents
        flattening = 1 / np.sqrt(1 + np.pi / 8 * posterior.difficulty_variance)
        predicted = 0.5 + 0.5 * np.tanh((posterior.skill[:, None] - posterior.difficulty) * flattening / 2)
        # Shifting all skills and difficulties together changes no prediction, so that variance is left out.
        with_level = posterior.covariance.mean(axis=1)
        skill_variance = posterior.covariance.diagonal() - 2 * with_level + with_level.mean()
        slope = (predicted * (1 - predicted) * flattening).mean(axis=1)

        holdout = self.counts.holdout[self.tasks]  # a suite without holdout tasks is fitted on train tasks
        counts, sums = self.counts.counts[:, self.tasks] * holdout, self.counts.sums[:, self.tasks] * holdout
        scores, bounds = self.counts.holdout_means, plain_bounds(counts, sums, self.families)
        variance = slope**2 * skill_variance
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
        if len(self.agents) > len(self.posterior.skill):
            self.posterior.grow(*self._tree(history))
        counts, sums = self._table(self.counts.counts), self._table(self.counts.sums)
        started = counts
        if trials := [action for action in history.running if isinstance(action, Trial)]:
            started = self.counts.counts.copy()
            for trial in trials:
                started[trial.agent, trial.task] += 1
            started = self._table(started)
        dispersion = self._dispersion()
        for step in range(steps):
            if self.posterior.refine(counts, sums, started, dispersion) < SETTLED and step > 1:
                break

    def _table(self, table: Floats) -> Floats:
        rows = table if len(self.agents) == len(table) else table[self.agents]
        return rows if len(self.tasks) == table.shape[1] else rows[:, self.tasks]

    def _tree(self, history: SearchHistory) -> tuple[list[int], list[int]]:
        """For each row, that of its nearest ancestor in the model, and how many nearer ones are not in it."""
        rows = {agent: row for row, agent in enumerate(self.agents)}
        nearest, skipped = [0], [0]
        for parent in (parent or 0 for parent in history.parents[1:]):
            nearest.append(rows.get(parent, nearest[parent]))
            skipped.append(0 if parent in rows else skipped[parent] + 1)
        return [nearest[agent] for agent in self.agents], [skipped[agent] for agent in self.agents]

    def _dispersion(self) -> float:
        """The rewards' variance within tasks, as a share of what passes and fails would have."""
        total = self.counts.rewards.sum()
        if self.counts.squares == total:
            return 1.0
        counts, sums = self.counts.counts.sum(axis=0), self.counts.sums.sum(axis=0)
        explained = (sums**2 / np.maximum(counts, 1)).sum()
        tasks = np.count_nonzero(counts)  # each task's mean uses up one trial
        # The quarters are one imaginary coin toss, which keeps the first few trials from seeming exact.
        share = (self.counts.squares - explained + 0.25) / (total - explained + 0.25)
        return float(min(max(share * counts.sum() / max(counts.sum() - tasks, 1), LEAST_DISPERSION), 1))


def fit_holdout(counts: Counts, history: SearchHistory) -> OnlineFit:
    """Fit the model afresh to the finished holdout trials."""
    finished = SearchHistory(history.holdout, history.families, 0, 0, history.parents, history.results)
    return OnlineFit(SELECTION_PRIOR, counts, finished, holdout_only=True)
