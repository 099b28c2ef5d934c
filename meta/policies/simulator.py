"""Simulated worlds, and running the product's own policies on them."""

import heapq
import multiprocessing
import signal
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import exp, hypot, sqrt, tanh
from pathlib import Path
from statistics import fmean, stdev
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import PydanticCustomError

from ...config import parse, read_toml
from . import REPLAY_AWARE, make_policy
from .base import EDIT_COST, Action, Edit, Policy, Result, SearchHistory
from .counts import Diagnostic, diagnose

HERITABILITY, QUIRK_KEPT = 0.8, 0.9
BREAKAGE_SD = 2.0
OVERFIT_TASKS = 3

Sd = Annotated[float, Field(ge=0, le=20)]
Share = Annotated[float, Field(ge=0, le=1)]

_NORMAL = np.linspace(-6, 6, 601)
_NORMAL_WEIGHTS = np.exp(-(_NORMAL**2) / 2) / np.exp(-(_NORMAL**2) / 2).sum()
WORSE = -1.0  # a gain below this many points counts as worse than the seed


class World(BaseModel):
    """The contents of a world file, which docs/search.md explains. Abilities are in logits."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    tasks: Annotated[int, Field(ge=2, le=100_000)]
    spread: Sd
    seed_rate: Annotated[float, Field(ge=0.001, le=0.999)]
    drift: Annotated[float, Field(ge=-20, le=20)]
    step: Sd
    broken: Share
    heredity: Sd
    saturation: Share
    quirk: Sd
    overfit: Sd
    edit_cost: Annotated[int, Field(ge=1, le=100_000)] = EDIT_COST
    late: Share = 0.0
    reach: Share = 0.4
    tail: Share = 0.6

    @field_validator("*", mode="before")
    @classmethod
    def _require_number(cls, value: object) -> object:
        if isinstance(value, bool | str):
            raise PydanticCustomError("number", "Give a number, without quotes")
        return value

    def true_rate(self, ability: float) -> float:
        """Return the pass rate on fresh tasks."""
        logits = ability + hypot(self.spread, self.quirk) * _NORMAL
        return float(_NORMAL_WEIGHTS @ (0.5 + 0.5 * np.tanh(logits / 2)))

    def seed_ability(self) -> float:
        low, high = -200.0, 200.0
        while high - low > 1e-6:
            middle = (low + high) / 2
            low, high = (middle, high) if self.true_rate(middle) < self.seed_rate else (low, middle)
        return low


class Course(NamedTuple):
    """How an agent's trial on one stream goes, whether or not it has been run."""

    draw: float
    passed: bool
    opening: int  # the earliest ancestor, or itself, with the same first request
    whole: int  # the earliest with the same requests throughout


class Population:
    """One draw of a world's tasks, and the hidden truth about each agent made in it."""

    def __init__(self, world: World, seed: int) -> None:
        self.world = world
        # Edits have a stream of their own, so that policies given one seed meet the same edits.
        self.edits, self.trials, self.coupling = np.random.default_rng([seed, 1]).spawn(3)
        self.difficulties = self.edits.normal(0, world.spread, world.tasks)
        self.holdout = [task % 2 == 1 for task in range(world.tasks)]
        self.abilities, self.heritable_effects = [world.seed_ability()], [0.0]
        self.quirks = [self.edits.normal(0, world.quirk, world.tasks)]
        self.late_parents: dict[int, int] = {}  # of the agents whose edit acts after the first reply
        self._repeats: Counter[tuple[int, int]] = Counter()  # by agent and task
        self._courses: dict[tuple[int, int], dict[int, Course]] = defaultdict(dict)  # by stream and agent
        self._ran: dict[tuple[int, int], list[int]] = defaultdict(list)  # by stream

    def trial(self, agent: int, task: int) -> Result:
        """Run the agent's next repeat of the task. It pays only for what no relative has run before."""
        repeat = self._repeats[agent, task]
        self._repeats[agent, task] += 1
        courses, ran = self._courses[task, repeat], self._ran[task, repeat]
        course = self._course(agent, task, courses)
        copy_of = next((other for other in ran if courses[other].whole == course.whole), None)
        opened = any(courses[other].opening == course.opening for other in ran)
        cost = 0.0 if copy_of is not None else self.world.tail if opened else 1.0
        ran.append(agent)
        return Result(agent, task, float(course.passed), repeat, cost, copy_of)

    def _course(self, agent: int, task: int, courses: dict[int, Course]) -> Course:
        """Return the agent's course on a stream. First add those that it inherits from to `courses`."""
        lineage = [agent]
        while lineage[-1] not in courses and lineage[-1] in self.late_parents:
            lineage.append(self.late_parents[lineage[-1]])
        for each in reversed(lineage):
            if each in courses:
                continue
            parent = courses[self.late_parents[each]] if each in self.late_parents else None
            inherited = parent if parent and self.coupling.random() >= self.world.reach else None
            draw = inherited.draw if inherited else self.trials.random()
            logit = self.abilities[each] - self.difficulties[task] + self.quirks[each][task]
            passed = draw < 0.5 + 0.5 * tanh(logit / 2)
            whole = inherited.whole if inherited and inherited.passed == passed else each
            courses[each] = Course(draw, passed, parent.opening if parent else each, whole)
        return courses[agent]

    def duration(self, task: int, reward: float) -> float:
        """Return a trial's time, which is about 1. Easy tasks and passes take less."""
        hardness = self.difficulties[task] / (self.world.spread or 1)
        return exp(0.5 * hardness + 0.7 * (0.5 - reward) + self.trials.normal(0, 0.3))

    def edit(self, parent: int) -> None:
        world, random, ability = self.world, self.edits, self.abilities[parent]
        heritable = self.heritable_effects[parent]
        mean = world.drift + heritable - world.saturation * (ability - self.abilities[0])
        breakage = abs(random.normal(0, BREAKAGE_SD))
        harm = breakage if random.random() < world.broken else 0
        self.abilities.append(ability + random.normal(mean, world.step) - harm)
        self.heritable_effects.append(random.normal(HERITABILITY * heritable, world.heredity))
        quirks = random.normal(QUIRK_KEPT * self.quirks[parent], sqrt(1 - QUIRK_KEPT**2) * world.quirk)
        quirks[random.permutation(range(0, world.tasks, 2))[:OVERFIT_TASKS]] += world.overfit
        if self.coupling.random() < world.late:
            self.late_parents[len(self.quirks)] = parent
        self.quirks.append(quirks)

    def true_rate(self, agent: int) -> float:
        return self.world.true_rate(self.abilities[agent])

    def gain(self, agent: int) -> float:
        """Return the agent's true gain over the seed, in points."""
        return 100 * (self.true_rate(agent) - self.true_rate(0))


def load_world(path: Path) -> World:
    return parse(World, read_toml(path), str(path))


@dataclass(frozen=True)
class Outcome:
    """The result of one simulated run."""

    gain: float  # the winner's true pass rate less the seed's, in points
    winner: int
    bound_gaps: list[float]  # each agent's true pass rate less its lower bound, in points
    time: float  # a typical trial takes 1
    diagnostic: Diagnostic | None


@dataclass(frozen=True)
class Summary:
    """Statistics over many simulated runs."""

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
    """A policy on a world, to be run with any seed."""

    world: World
    policy: str
    budget: int
    workers: int = 1
    n_per_eval: int = 5

    def run(self, seed: int) -> Outcome:
        population = Population(self.world, seed)
        policy = make_policy(self.policy, seed, n_per_eval=self.n_per_eval)
        history = SearchHistory(
            population.holdout, [*range(self.world.tasks)], self.budget, self.world.edit_cost
        )
        time = search(policy, population, history, self.workers, self.policy in REPLAY_AWARE)
        winner, standings = policy.select(history), policy.standings(history)
        gaps = [100 * (population.true_rate(agent) - bound) for agent, (_, bound) in enumerate(standings)]
        return Outcome(population.gain(winner), winner, gaps, time, diagnose(history))

    def run_many(self, seeds: Sequence[int], processes: int = 1) -> list[Outcome]:
        """Run once for each seed. The outcomes do not depend on the number of processes."""
        if min(processes, len(seeds)) <= 1:
            return [self.run(seed) for seed in seeds]
        ignore_interrupt = (signal.SIGINT, signal.SIG_IGN)  # the parent takes it, and ends the pool
        context = multiprocessing.get_context("spawn")
        with context.Pool(min(processes, len(seeds)), signal.signal, ignore_interrupt) as pool:
            return pool.map(self.run, seeds)


def search(
    policy: Policy, population: Population, history: SearchHistory, workers: int, replay_aware: bool = True
) -> float:
    """Play the driver's part on a simulated clock, and return the time at which the policy stops asking."""
    now, order = 0.0, count()
    endings: list[tuple[float, int, Action, Result | None]] = []
    while True:
        while len(endings) < workers and (action := policy.next(history)):
            if isinstance(action, Edit):
                result, duration = None, float(history.edit_cost)
            else:
                result = population.trial(action.agent, action.task)
                duration = result.cost * population.duration(action.task, result.reward)
            history.running.append(action)
            heapq.heappush(endings, (now + duration, next(order), action, result))
        if not endings:
            return now
        now, _, action, result = heapq.heappop(endings)
        history.running.remove(action)
        if isinstance(action, Edit):
            population.edit(action.parent)
            history.parents.append(action.parent)
        elif result:
            history.results.append(result if replay_aware else result._replace(cost=1.0))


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
