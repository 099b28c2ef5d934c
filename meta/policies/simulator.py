"""Simulated worlds, and running the product's own policies on them."""

import heapq
import multiprocessing
import signal
import tomllib
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from difflib import get_close_matches
from itertools import count
from math import exp, hypot, sqrt, tanh
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from ...errors import UserError
from . import make_policy
from .base import EDIT_COST, Action, Edit, Policy, Result, SearchHistory
from .counts import Diagnostic, diagnose

PROMISE_KEPT, QUIRK_KEPT = 0.8, 0.9
BREAKAGE_SD = 2.0
OVERFIT_TASKS = 3

# The lowest and highest value of each parameter.
RANGES = {
    "tasks": (2, 100_000),
    "seed_rate": (0.001, 0.999),
    "drift": (-20, 20),
    "broken": (0, 1),
    "saturation": (0, 1),
    "edit_cost": (1, 100_000),
} | dict.fromkeys(("spread", "step", "heredity", "quirk", "overfit"), (0, 20))

_NORMAL = np.linspace(-6, 6, 601)
_NORMAL_WEIGHTS = np.exp(-(_NORMAL**2) / 2) / np.exp(-(_NORMAL**2) / 2).sum()
WORSE = -1.0  # points


@dataclass(frozen=True)
class World:
    """docs/search.md explains the parameters. Skills and difficulties are in logits."""

    tasks: int
    spread: float
    seed_rate: float
    drift: float
    step: float
    broken: float
    heredity: float
    saturation: float
    quirk: float
    overfit: float
    edit_cost: int = EDIT_COST

    def true_rate(self, skill: float) -> float:
        """The pass rate on fresh tasks."""
        logits = skill + hypot(self.spread, self.quirk) * _NORMAL
        return float(_NORMAL_WEIGHTS @ (0.5 + 0.5 * np.tanh(logits / 2)))

    def seed_skill(self) -> float:
        low, high = -200.0, 200.0
        while high - low > 1e-6:
            middle = (low + high) / 2
            low, high = (middle, high) if self.true_rate(middle) < self.seed_rate else (low, middle)
        return low


class Population:
    """One draw of a world's tasks, and the hidden truth about each agent made in it."""

    def __init__(self, world: World, seed: int) -> None:
        self.world = world
        # Edits have a stream of their own, so that policies given one seed meet the same luck in them.
        self.edits, self.trials = np.random.default_rng([seed, 1]).spawn(2)
        self.difficulties = self.edits.normal(0, world.spread, world.tasks)
        self.holdout = [task % 2 == 1 for task in range(world.tasks)]
        self.skills, self.promises = [world.seed_skill()], [0.0]
        self.quirks = [self.edits.normal(0, world.quirk, world.tasks)]

    def attempt(self, agent: int, task: int) -> float:
        logit = self.skills[agent] - self.difficulties[task] + self.quirks[agent][task]
        return float(self.trials.random() < 0.5 + 0.5 * tanh(logit / 2))

    def duration(self, task: int, reward: float) -> float:
        """About 1. Easy tasks come back first, and passes before failures."""
        hardness = self.difficulties[task] / (self.world.spread or 1)
        return exp(0.5 * hardness + 0.7 * (0.5 - reward) + self.trials.normal(0, 0.3))

    def edit(self, parent: int) -> None:
        world, random, skill = self.world, self.edits, self.skills[parent]
        mean = world.drift + self.promises[parent] - world.saturation * (skill - self.skills[0])
        harm = abs(random.normal(0, BREAKAGE_SD)) * (random.random() < world.broken)
        self.skills.append(skill + random.normal(mean, world.step) - harm)
        self.promises.append(random.normal(PROMISE_KEPT * self.promises[parent], world.heredity))
        quirks = random.normal(QUIRK_KEPT * self.quirks[parent], sqrt(1 - QUIRK_KEPT**2) * world.quirk)
        quirks[random.permutation(range(0, world.tasks, 2))[:OVERFIT_TASKS]] += world.overfit
        self.quirks.append(quirks)

    def true_rate(self, agent: int) -> float:
        return self.world.true_rate(self.skills[agent])

    def gain(self, agent: int) -> float:
        """Over the seed, in points."""
        return 100 * (self.true_rate(agent) - self.true_rate(0))


def load_world(path: Path) -> World:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read the world file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}. Write lines such as `step = 0.45`.") from error
    for key, value in values.items():
        if key not in RANGES:
            close = get_close_matches(key.lower(), RANGES, n=1)
            hint = f"Did you mean `{close[0]}`?" if close else f"The keys are: {', '.join(RANGES)}."
            raise UserError(f"{path} has an unknown key, `{key}`. {hint}")
        (low, high), whole = RANGES[key], key in ("tasks", "edit_cost")
        if type(value) not in (int, float) or not low <= value <= high or (whole and value % 1):
            kind = "a whole number" if whole else "a number"
            raise UserError(f"In {path}, `{key}` is {value!r}. It must be {kind} from {low} to {high}.")
        values[key] = int(value) if whole else float(value)
    required = [field.name for field in fields(World) if field.default is MISSING]
    if missing := [key for key in required if key not in values]:
        raise UserError(f"{path} lacks {', '.join(missing)}. Add a line `KEY = NUMBER` for each.")
    return World(**values)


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
        history = SearchHistory(
            population.holdout, [*range(self.world.tasks)], self.budget, self.world.edit_cost
        )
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


def search(policy: Policy, population: Population, history: SearchHistory, workers: int) -> float:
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
