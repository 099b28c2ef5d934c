"""The default policy: explore with an optimistic prior, and select on holdout trials with a sceptical one.

The constants were tuned in simulation, on seeds below 1,000,000; the figures in the manual use seeds from
there up. They are not known to be optimal, and benchmarks/tune_clade.py searches for better ones. Check a
change on a world where no edit helps: constants that gain more elsewhere can pick a worse winner there.
"""

from math import exp, inf, sqrt
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from .base import EDIT_COST, Action, Edit, ScoreEstimate, SearchHistory, Trial
from .counts import Counts, Floats, Ints, edits_running
from .posterior import SELECTION_PRIOR, OnlineFit, Prior, fit_holdout

# An optimistic prior makes the search try new agents and long lineages. `SELECTION_PRIOR` selects the winner.
SEARCH_PRIOR = Prior(effect=0.15, effect_sd=0.11, edit_noise_sd=0.6, broken=0.03)

# When to edit: agents grow as trials ** WIDENING, faster if edits help, slower while a rival may lead.
AGENTS_AT_ONE_TRIAL, WIDENING = 1.0, 0.87
EAGERNESS, PATIENCE = 2.0, 3.4
PRICE_ELASTICITY = 0.8  # agents fall as the price of an edit to this power
REPLAYED_WEIGHT = 0.2  # what the unpaid part of a trial counts for
FINAL_SHARE = 0.07  # the final phase, which has no edits, is this share of the budget
FINAL_TRIALS = 24  # or this many trials if that is more, up to 40% of the budget

BUDGET_PER_BUSY_WORKER = 270  # so many workers never wait; others wait for edits, unless time is short

# Which parent.
DRAW_SPREAD, CLADE_WEIGHT, HERITABLE_WEIGHT = 0.12, 0.27, 1.6
TRAIN_TRIALS = 2  # the editor's evidence

# Which trial.
LEADER_SPREAD, TRIAL_HERITABLE_WEIGHT = 0.6, 1.2
RIVAL_SDS, FINAL_RIVAL_SDS = 1.8, 1.0
SEED_SHARE = 0.45  # of the final phase, while the leader is not clear of the seed
REPEAT_DISCOUNT = 0.65
LEAST_COST = 0.05  # even a free trial takes time
INERT_COPIES = 30  # a child that copies so many of its parent's trials is not tried on the rest

# Who wins, in standard deviations of the difference from the seed.
BOUND_SDS, MARGIN_SDS = 0.7, 1.2
# In a smaller run the margin shrinks, since few agents can look good by chance and little can be shown.
FULL_MARGIN_CHILDREN, FULL_MARGIN_TRIALS = 24, 250


class Clade:
    """Chooses parents and trials by Thompson sampling from the posterior in posterior.py."""

    def __init__(self, seed: int, n_per_eval: int) -> None:
        self.random = np.random.default_rng(seed)
        self.counts = Counts()
        self.fit: OnlineFit | None = None
        self.next_parent: int | None = None  # a parent that waits for its train trials
        self.handicap = np.zeros(1)  # by row of the fit: minus infinity for an agent that is set aside
        self._cached_fit: tuple[tuple[int, int], OnlineFit] | None = None

    def next(self, history: SearchHistory) -> Action | None:
        left = history.budget - history.spent
        if left < 1:
            return None
        final_trials = max(FINAL_SHARE * history.budget, min(FINAL_TRIALS, 0.4 * history.budget))
        self.counts.read(history)
        aside = {agent for agent in self.counts.coupling.unproven() if self._must_wait(agent, history)}
        # With no child yet that does anything new, an edit is always worth it.
        alone = len(history.parents) == len({0, *history.candidates, *aside}) and not edits_running(history)
        final_phase = left < (1 if alone else final_trials) + history.edit_cost
        prior = SELECTION_PRIOR if final_phase else SEARCH_PRIOR
        if self.fit is None or self.fit.prior is not prior:
            self.fit = OnlineFit(prior, self.counts, history, holdout_only=final_phase)
        fit = self.fit
        fit.update(history)
        self.handicap = np.array([-np.inf if agent in aside else 0.0 for agent in fit.agents])
        has_rivals = bool(np.isfinite(self.handicap[1:]).any())
        if self.next_parent in aside:
            self.next_parent = None
        for row, agent in enumerate(fit.agents):  # finding out whether a child is inert is free
            if agent not in aside and self.counts.coupling.only_copies(agent):
                return self._best_trial(row, 0, fit, history)[1]
        at_once = max(1, history.budget // BUDGET_PER_BUSY_WORKER)
        # Gains build on each other, so idle workers cost less than parents chosen on old evidence.
        may_idle = len(history.running) >= at_once and not history.time_bound
        if may_idle and edits_running(history):
            return None
        if not final_phase and (self.next_parent is not None or self._edit_is_due(fit, history, has_rivals)):
            if self.next_parent is None:
                if may_idle:
                    return None
                self.next_parent = self._parent(fit, left / history.budget)
            action = self._edit(self.next_parent, fit, history)
            if action or may_idle:
                return action
        if has_rivals:
            return self._compare_leaders(fit, history, final_phase)
        # The seed is alone. Learn the tasks while a child may yet come, but spend nothing once none can.
        started = self.counts.started_by(0, history)[fit.tasks]
        if (history.running and started.min() > 0) or (final_phase and history.results):
            return None
        priority = (1 + self.counts.holdout[fit.tasks]) / (1 + 3 * started)
        return Trial(0, self._best_task(fit, priority)[1])

    def select(self, history: SearchHistory) -> int:
        """Return the agent with the best cautious holdout estimate, or the seed if none is clear of it."""
        fit = self._holdout_fit(history)
        gain = fit.posterior.ability - fit.posterior.ability[0]
        sd = fit.posterior.difference_sd(0)
        tested = self.counts.counts[fit.agents][:, fit.tasks].sum(axis=1) > 0
        tested &= [not self.counts.coupling.only_copies(agent) for agent in fit.agents]
        size = max(np.count_nonzero(tested[1:]) / FULL_MARGIN_CHILDREN, history.paid / FULL_MARGIN_TRIALS)
        margin = MARGIN_SDS * min(size, 1)
        if not (tested & (gain > margin * sd)).any():
            return 0
        return fit.agents[np.where(tested, gain - min(BOUND_SDS, margin) * sd, -np.inf).argmax()]

    def standings(self, history: SearchHistory) -> list[ScoreEstimate]:
        return self._holdout_fit(history).standings(model_scores=True)

    def _holdout_fit(self, history: SearchHistory) -> OnlineFit:
        """Return a fresh fit to the holdout trials, so that the winner depends on the history alone."""
        state = len(history.parents), len(history.results)
        if self._cached_fit is None or self._cached_fit[0] != state:
            self._cached_fit = state, fit_holdout(self.counts, history)
        return self._cached_fit[1]

    def _edit_is_due(self, fit: OnlineFit, history: SearchHistory, has_rivals: bool) -> bool:
        posterior = fit.posterior
        editing = edits_running(history)
        replayed = len(history.results) - history.paid
        chosen = max(0, history.paid - history.extra_trials)
        trials = chosen + REPLAYED_WEIGHT * replayed + len(history.running) - editing
        agents = len(history.parents) + editing
        allowed = AGENTS_AT_ONE_TRIAL * trials**WIDENING * exp(EAGERNESS * min(posterior.mean_effect, 0.5))
        allowed = max(allowed * (EDIT_COST / history.edit_cost) ** PRICE_ELASTICITY, min(allowed, 1))
        if agents > allowed or not has_rivals:
            return bool(agents <= allowed)
        # The most that any rival is expected to add to the leader, were the truth about it known.
        value = posterior.ability + TRIAL_HERITABLE_WEIGHT * posterior.heritable_effect + self.handicap
        leader = int(value.argmax())
        sd = posterior.difference_sd(leader) / 1.7  # softplus(1.7 z) / 1.7 is close to the Gaussian's formula
        upside = (sd * np.logaddexp(0, (value - value[leader]) / sd)).max()
        return bool(agents <= allowed * exp(-PATIENCE * upside))

    def _parent(self, fit: OnlineFit, share_left: float) -> int:
        """Draw a parent, on a blend of its ability, its clade's, and its heritable effect."""
        posterior = fit.posterior
        ability = posterior.draw(self.random, DRAW_SPREAD * sqrt(share_left))
        weight = self.counts.trials[fit.agents] + 1
        clade = (weight * ability) @ posterior.ancestry / (weight @ posterior.ancestry)
        blend = (1 - CLADE_WEIGHT) * ability + CLADE_WEIGHT * clade
        return fit.agents[(blend + HERITABLE_WEIGHT * posterior.heritable_effect + self.handicap).argmax()]

    def _edit(self, parent: int, fit: OnlineFit, history: SearchHistory) -> Action | None:
        """Return the edit, or a train trial that must come first, or None while those are in flight."""
        train = ~self.counts.holdout
        needed = min(TRAIN_TRIALS, train.sum())
        replayable = self._replayable(parent, history)
        if not replayable.any() and self.counts.counts[parent] @ train >= needed:
            self.next_parent = None
            return Edit(parent)
        started = self.counts.started_by(parent, history)
        if not replayable.any() and started @ train >= needed:
            return None
        slope = fit.posterior.slope[fit.agents.index(parent) if parent in fit.agents else 0] + 1e-9
        priority = slope / (1 + slope * fit.posterior.difficulty_variance / 4) / (1 + 4 * started)
        priority *= _first_choice(replayable, train) / self._replay(parent, fit, started)[2]
        return Trial(parent, self._best_task(fit, priority)[1])

    def _compare_leaders(self, fit: OnlineFit, history: SearchHistory, final_phase: bool) -> Trial:
        """Draw a leader, find its strongest rival, and run the holdout trial that best tells them apart."""
        posterior = fit.posterior
        bonus = self.handicap + (0 if final_phase else TRIAL_HERITABLE_WEIGHT * posterior.heritable_effect)
        leader = int((posterior.draw(self.random, LEADER_SPREAD) + bonus).argmax())
        sd = posterior.difference_sd(leader)
        upper_bound = posterior.ability + bonus + (FINAL_RIVAL_SDS if final_phase else RIVAL_SDS) * sd
        upper_bound[leader] = -np.inf
        unproven = final_phase and leader > 0 and posterior.ability[leader] - posterior.ability[0] < 2 * sd[0]
        rival = 0 if unproven and self.random.random() < SEED_SHARE else int(upper_bound.argmax())
        options = [self._best_trial(*pair, fit, history) for pair in ((leader, rival), (rival, leader))]
        return max(options, key=itemgetter(0))[1]

    def _best_trial(
        self, row: int, other: int, fit: OnlineFit, history: SearchHistory
    ) -> tuple[float, Trial]:
        """Return the trial of one agent that best tells it from another for its cost, and that ratio."""
        agent = fit.agents[row]
        started = self.counts.started_by(agent, history)
        relative, correlation, cost = self._replay(agent, fit, started)
        information = fit.posterior.information(row, other, relative, correlation) + 1e-12
        allowed = _first_choice(self._replayable(agent, history), self.counts.holdout)
        if not allowed[fit.tasks].any():  # only train trials are left to replay, and this fit has none
            return inf, Trial(agent, int(allowed.argmax()))
        priority = (allowed / (1 + REPEAT_DISCOUNT * started))[fit.tasks] * information / cost
        ratio, task = self._best_task(fit, priority)
        return ratio, Trial(agent, task)

    def _replayable(self, agent: int, history: SearchHistory) -> NDArray[np.bool_]:
        """Return the tasks on which to replay the parent's trials, until the agent is seen to differ."""
        if self.counts.coupling.differs(agent):
            return np.zeros(len(history.holdout), bool)
        parents_trials: Floats = self.counts.counts[history.parents[agent] or 0]
        return parents_trials > self.counts.started_by(agent, history)

    def _must_wait(self, agent: int, history: SearchHistory) -> bool:
        """Return whether the agent may be inert, with no more of its parent's trials to replay for now."""
        coupling = self.counts.coupling
        if coupling.copied[agent] >= INERT_COPIES:
            return True
        running = any(isinstance(action, Trial) and action.agent == agent for action in history.running)
        return (running or coupling.only_copies(agent)) and not self._replayable(agent, history).any()

    def _replay(self, agent: int, fit: OnlineFit, started: Floats) -> tuple[Ints, Floats, Floats]:
        """Return, by task, the row that the agent's next trial would follow, its correlation and its cost."""
        coupling = self.counts.coupling
        relatives = coupling.relatives(agent)
        rows = [row for row, other in enumerate(fit.agents) if other in relatives] if relatives else []
        if not rows:
            return np.zeros(len(fit.tasks), np.intp), np.zeros(len(fit.tasks)), np.ones(len(fit.tasks))
        others = [fit.agents[row] for row in rows]
        ahead = (self.counts.counts[others] > started)[:, fit.tasks]
        correlations = ahead * np.array([[relatives[other]] for other in others])
        correlation = correlations.max(axis=0)
        cost = np.where(correlation > 0, LEAST_COST + (1 - correlation) * coupling.tail, 1)
        return np.array(rows)[correlations.argmax(axis=0)], correlation, cost

    def _best_task(self, fit: OnlineFit, priority: Floats) -> tuple[float, int]:
        """Return the top priority and its task. Ties fall at random, as neighbours often share a family."""
        priority = priority * self.random.uniform(1, 1.01, len(priority))
        best = priority.argmax()
        return priority[best], int(fit.tasks[best])


def _first_choice(required: NDArray[np.bool_], preferred: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the tasks in both sets or, failing that, in the first set that has any."""
    return next((tasks for tasks in (required & preferred, required, preferred) if tasks.any()), ~preferred)
