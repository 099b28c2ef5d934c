"""The default policy: explore with an optimistic prior, and select on holdout trials with a sceptical one.

The constants were tuned in simulation, on seeds below 1,000,000; the figures in docs/search.md use seeds
from there up. Neither the tuning method nor its results were kept, so the constants are not known to be
optimal. benchmarks/tune_clade.py searches for better ones. It was written later and did not produce these.
"""

from math import exp, sqrt

import numpy as np

from .base import Action, Edit, ScoreEstimate, SearchHistory, Trial
from .counts import Counts, Floats, edits_running
from .posterior import SELECTION_PRIOR, OnlineFit, Prior, fit_holdout

# An optimistic prior makes the search try new agents and long lineages. `SELECTION_PRIOR` selects the winner.
SEARCH_PRIOR = Prior(effect=0.15, effect_sd=0.11, luck_sd=0.6, broken=0.03)

# When to edit: agents grow as trials ** WIDENING, faster if edits help, slower while a rival may lead.
AGENTS_AT_ONE_TRIAL, WIDENING = 1.0, 0.87
EAGERNESS, PATIENCE = 2.0, 3.4
RACE = 0.07  # the last share of the budget, which has no edits
RACE_TRIALS = 24  # or this many if that is more, up to 40% of the budget

BUDGET_PER_BUSY_WORKER = 270  # so many workers never wait; others wait for edits, unless time is short

# Which parent.
DRAW_SPREAD, CLADE_WEIGHT, PROMISE_WEIGHT = 0.12, 0.27, 1.6
TRAIN_TRIALS = 2  # the editor's evidence

# Which trial.
LEADER_SPREAD, TRIAL_PROMISE_WEIGHT = 0.6, 1.2
RIVAL_SDS, RACE_RIVAL_SDS = 1.8, 1.0
SEED_SHARE = 0.45  # of the race, while the leader is not clear of the seed
REPEAT_DISCOUNT = 0.65

# Who wins, in standard deviations of the difference from the seed.
BOUND_SDS, PROOF_SDS = 0.7, 1.2
FULL_PENALTY_CHILDREN = (
    24  # with fewer children than this, fewer can look good by luck, and less proof is asked for
)


class Clade:
    def __init__(self, seed: int, n_per_eval: int) -> None:
        self.random = np.random.default_rng(seed)
        self.counts = Counts()
        self.fit: OnlineFit | None = None
        self.chosen: int | None = None  # a parent that waits for its train trials
        self.judged: tuple[tuple[int, int], OnlineFit] | None = None

    def next(self, history: SearchHistory) -> Action | None:
        left = history.budget - history.spent
        if left < 1:
            return None
        race = max(RACE * history.budget, min(RACE_TRIALS, 0.4 * history.budget))
        alone = len(history.parents) == 1 and not edits_running(history)  # then any child beats a longer race
        racing = left < (1 if alone else race) + history.edit_cost
        prior = SELECTION_PRIOR if racing else SEARCH_PRIOR
        if self.fit is None or self.fit.prior is not prior:
            self.fit = OnlineFit(prior, self.counts, history, holdout_only=racing)
        fit = self.fit
        fit.update(history)
        editing, at_once = edits_running(history), max(1, history.budget // BUDGET_PER_BUSY_WORKER)
        # Gains build on each other, so idle workers cost less than parents chosen on old evidence.
        patient = len(history.running) >= at_once and not history.time_bound
        if editing and patient:
            return None
        if not racing and (self.chosen is not None or self._edit_is_due(fit, history)):
            if self.chosen is None:
                if patient:
                    return None
                self.chosen = self._parent(fit, left / history.budget)
            if (action := self._edit(self.chosen, fit, history)) or patient:
                return action
        if len(fit.agents) > 1:
            return self._compare_leaders(fit, history, racing)
        # The seed is alone. Learn the tasks while a child may yet come, but spend nothing on a race of one.
        started = self.counts.started_by(0, history)[fit.tasks]
        if (history.running and started.min() > 0) or (racing and history.results):
            return None
        wanted = (1 + self.counts.holdout[fit.tasks]) / (1 + 3 * started)
        return Trial(0, self._best_task(fit, wanted)[1])

    def select(self, history: SearchHistory) -> int:
        """The best cautious estimate on holdout trials, provided that some agent is clear of the seed."""
        fit = self._judge(history)
        gain, sd = fit.posterior.skill - fit.posterior.skill[0], fit.posterior.gap_sd(0)
        tested = self.counts.counts[fit.agents][:, fit.tasks].sum(axis=1) > 0
        proof = PROOF_SDS * min(np.count_nonzero(tested[1:]) / FULL_PENALTY_CHILDREN, 1)
        if not (tested & (gain > proof * sd)).any():
            return 0
        return fit.agents[np.where(tested, gain - min(BOUND_SDS, proof) * sd, -np.inf).argmax()]

    def standings(self, history: SearchHistory) -> list[ScoreEstimate]:
        return self._judge(history).standings(model_scores=True)

    def _judge(self, history: SearchHistory) -> OnlineFit:
        """Fitted afresh, so that the winner depends on the history alone."""
        state = len(history.parents), len(history.results)
        if self.judged is None or self.judged[0] != state:
            self.judged = state, fit_holdout(self.counts, history)
        return self.judged[1]

    def _edit_is_due(self, fit: OnlineFit, history: SearchHistory) -> bool:
        posterior = fit.posterior
        editing = edits_running(history)
        trials, agents = len(history.results) + len(history.running) - editing, len(history.parents) + editing
        room = AGENTS_AT_ONE_TRIAL * trials**WIDENING * exp(EAGERNESS * min(posterior.mean_effect, 0.5))
        if agents > room or len(fit.agents) == 1:
            return bool(agents <= room)
        # The most that any rival is expected to add to the leader, were the truth about it known.
        value = posterior.skill + TRIAL_PROMISE_WEIGHT * posterior.promise
        leader = int(value.argmax())
        sd = posterior.gap_sd(leader) / 1.7  # softplus(1.7 z) / 1.7 is close to the Gaussian's formula
        upside = (sd * np.logaddexp(0, (value - value[leader]) / sd)).max()
        return bool(agents <= room * exp(-PATIENCE * upside))

    def _parent(self, fit: OnlineFit, share_left: float) -> int:
        """Thompson sampling on a blend of each agent's skill, its clade's, and its lineage's promise."""
        posterior = fit.posterior
        skill = posterior.draw(self.random, DRAW_SPREAD * sqrt(share_left))
        weight = self.counts.trials[fit.agents] + 1
        clade = (weight * skill) @ posterior.ancestry / (weight @ posterior.ancestry)
        score = (1 - CLADE_WEIGHT) * skill + CLADE_WEIGHT * clade + PROMISE_WEIGHT * posterior.promise
        return fit.agents[score.argmax()]

    def _edit(self, parent: int, fit: OnlineFit, history: SearchHistory) -> Action | None:
        """The edit, or a train trial that must come before it. None while those trials are in flight."""
        train = ~self.counts.holdout
        needed = min(TRAIN_TRIALS, train.sum())
        if self.counts.counts[parent] @ train >= needed:
            self.chosen = None
            return Edit(parent)
        started = self.counts.started_by(parent, history)
        if started @ train >= needed:
            return None
        slope = fit.posterior.slope[fit.agents.index(parent) if parent in fit.agents else 0] + 1e-9
        wanted = train * slope / (1 + slope * fit.posterior.difficulty_variance / 4) / (1 + 4 * started)
        return Trial(parent, self._best_task(fit, wanted)[1])

    def _compare_leaders(self, fit: OnlineFit, history: SearchHistory, racing: bool) -> Trial:
        """Draw a leader, find its strongest rival, and run the holdout trial that best tells them apart."""
        posterior = fit.posterior
        promise = 0 if racing else TRIAL_PROMISE_WEIGHT * posterior.promise
        leader = int((posterior.draw(self.random, LEADER_SPREAD) + promise).argmax())
        sd = posterior.gap_sd(leader)
        threat = posterior.skill + promise + (RACE_RIVAL_SDS if racing else RIVAL_SDS) * sd
        threat[leader] = -np.inf
        unproven = racing and leader > 0 and posterior.skill[leader] - posterior.skill[0] < 2 * sd[0]
        rival = 0 if unproven and self.random.random() < SEED_SHARE else int(threat.argmax())
        allowed = self.counts.holdout[fit.tasks] if self.counts.holdout.any() else 1
        options = []
        for row, other in (leader, rival), (rival, leader):
            repeats = self.counts.started_by(fit.agents[row], history)[fit.tasks]
            wanted = allowed * (posterior.information(row, other) + 1e-12) / (1 + REPEAT_DISCOUNT * repeats)
            options.append((*self._best_task(fit, wanted), fit.agents[row]))
        _, task, agent = max(options)
        return Trial(agent, task)

    def _best_task(self, fit: OnlineFit, wanted: Floats) -> tuple[float, int]:
        """Ties fall at random, since neighbouring tasks are often of one family."""
        wanted = wanted * self.random.uniform(1, 1.01, len(wanted))
        best = wanted.argmax()
        return wanted[best], int(fit.tasks[best])
