"""Runs the product's own policies on simulated worlds."""

import heapq
import multiprocessing
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import sqrt
from statistics import fmean, stdev

from .diagnostic import Diagnostic, diagnose
from .history import Action, Edit, History, Result
from .policies import make_policy
from .policies.base import Policy
from .world import Population, World

WORSE = -1.0  # points


@dataclass(frozen=True)
class Outcome:
    gain: float  # the winner's true pass rate less the seed's, in points
    winner: int
    bound_gaps: list[float]  # each agent's true pass rate less its lower bound, in points
    time: float  # a typical trial takes 1
    diagnostic: Diagnostic | None


@dataclass(frozen=True)
class Summary:
    mean_gain: float
    standard_error: float | None
    worse_share: float
    mean_agents: float
    mean_time: float
    # How often the true rate is below the 95% lower bound, and by how many points it is above on average.
    winner_miss_share: float
    agent_miss_share: float
    winner_bound_gap: float
    agent_bound_gap: float
    # HGM's diagnostic, weighted by trials: the mean over the runs that have one.
    own_correlation: float | None
    clade_correlation: float | None


@dataclass(frozen=True)
class Simulation:
    world: World
    policy: str
    budget: int
    workers: int = 1
    n_per_eval: int = 5

    def run(self, seed: int) -> Outcome:
        population = Population(self.world, seed)
        policy = make_policy(self.policy, seed, n_per_eval=self.n_per_eval)
        history = History(population.holdout, [*range(self.world.tasks)], self.budget, self.world.edit_cost)
        time = search(policy, population, history, self.workers)
        winner, standings = policy.select(history), policy.standings(history)
        gaps = [100 * (population.true_rate(agent) - bound) for agent, (_, bound) in enumerate(standings)]
        return Outcome(population.gain(winner), winner, gaps, time, diagnose(history))

    def run_many(self, seeds: Sequence[int], processes: int = 1) -> list[Outcome]:
        """The outcomes depend on the seeds alone, however many processes share them."""
        if min(processes, len(seeds)) <= 1:
            return [self.run(seed) for seed in seeds]
        ignore_interrupt = (signal.SIGINT, signal.SIG_IGN)  # the parent takes it, and ends the pool
        context = multiprocessing.get_context("spawn")
        with context.Pool(min(processes, len(seeds)), signal.signal, ignore_interrupt) as pool:
            return pool.map(self.run, seeds)


def search(policy: Policy, population: Population, history: History, workers: int) -> float:
    """Play the driver's part on a simulated clock, and return the time at which the policy stops asking."""
    now, order = 0.0, count()
    endings: list[tuple[float, int, Action, float]] = []
    while True:
        while len(endings) < workers and (action := policy.next(history)):
            if isinstance(action, Edit):
                reward, duration = 0.0, float(history.edit_cost)
            else:
                reward = population.attempt(action.agent, action.task)
                duration = population.duration(action.task, reward)
            history.running.append(action)
            heapq.heappush(endings, (now + duration, next(order), action, reward))
        if not endings:
            return now
        now, _, action, reward = heapq.heappop(endings)
        history.running.remove(action)
        if isinstance(action, Edit):
            population.edit(action.parent)
            history.parents.append(action.parent)
        else:
            history.results.append(Result(action.agent, action.task, reward))


def summarize(outcomes: Sequence[Outcome]) -> Summary:
    gains = [outcome.gain for outcome in outcomes]
    diagnostics = [outcome.diagnostic for outcome in outcomes if outcome.diagnostic]
    winner_gaps = [outcome.bound_gaps[outcome.winner] for outcome in outcomes]
    agent_gaps = [gap for outcome in outcomes for gap in outcome.bound_gaps]
    return Summary(
        mean_gain=fmean(gains),
        standard_error=stdev(gains) / sqrt(len(gains)) if len(gains) > 1 else None,
        worse_share=fmean(gain < WORSE for gain in gains),
        mean_agents=len(agent_gaps) / len(outcomes),
        mean_time=fmean(outcome.time for outcome in outcomes),
        winner_miss_share=fmean(gap < 0 for gap in winner_gaps),
        agent_miss_share=fmean(gap < 0 for gap in agent_gaps),
        winner_bound_gap=fmean(winner_gaps),
        agent_bound_gap=fmean(agent_gaps),
        own_correlation=_mean_of_known([each.own_weighted for each in diagnostics]),
        clade_correlation=_mean_of_known([each.clade_weighted for each in diagnostics]),
    )


def _mean_of_known(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
