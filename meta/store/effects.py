"""What each edit did: an agent against its parent, on the search trials that both ran."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from ..stats.objectives import Metrics, decide, describe
from ..stats.paired import FEWEST_FAMILIES, TAIL, Conclusion
from .ledger import TrialRow
from .state import measure_of

FALSE_CREDIT = 0.05  # the most that the chance may be of crediting any of a run's edits that did nothing


class Effect(TypedDict):
    """An agent's paired difference from its parent. Figures are in points, as a verdict's are."""

    agent: int
    parent: int
    result: Conclusion | Literal["too little"]
    pairs: int
    families: int
    summary: str
    difference: NotRequired[float]  # these three are absent where there is too little
    low: NotRequired[float]
    high: NotRequired[float]


def effect_of(
    agent: int,
    parent: int,
    trials: Sequence[TrialRow],
    families: Mapping[str, str],
    objective: str,
    tail: float = TAIL,
) -> Effect:
    """Compare two agents wherever `trials` has both on one task and repeat. `families` is by task name."""
    before, after = _by_repeat(trials, parent), _by_repeat(trials, agent)
    pairs = defaultdict(list)
    for key in sorted(before.keys() & after.keys()):
        pairs[families[key[0]]].append((before[key], after[key]))
    count = sum(map(len, pairs.values()))
    basis = f"paired trials: {count}, families: {len(pairs)}"
    effect = Effect(
        agent=agent,
        parent=parent,
        result="too little",
        pairs=count,
        families=len(pairs),
        summary=f"too little evidence ({basis})",
    )
    if len(pairs) >= FEWEST_FAMILIES:
        decision = decide(objective, pairs, tail)
        points = decision.interval.in_points()
        effect["result"] = decision.result
        effect["difference"], effect["low"], effect["high"] = points.values()
        effect["summary"] = (
            f"{decision.result}, {describe(objective, decision.interval, 'interval')}; {basis}"
        )
    return effect


def lineage_effects(
    winner: int,
    parents: Sequence[int | None],
    trials: Sequence[TrialRow],
    families: Mapping[str, str],
    objective: str,
) -> list[Effect]:
    """Return the effect of each step from the seed to the winner.

    These trials chose the steps from among all of the run's agents, so lucky ones are likelier to be here.
    The intervals are widened for that (Bonferroni's correction).
    """
    effects = []
    while (parent := parents[winner]) is not None:
        tail = min(TAIL, FALSE_CREDIT / (len(parents) - 1))
        effects.append(effect_of(winner, parent, trials, families, objective, tail))
        winner = parent
    return effects[::-1]


def _by_repeat(trials: Sequence[TrialRow], agent: int) -> dict[tuple[str, int, int], Metrics]:
    seen: Counter[tuple[str, int]] = Counter()  # version 0.1.0 stored every search trial as repeat 0
    found = {}
    for trial in trials:
        if trial.agent == agent and trial.guides_search:
            found[trial.task, trial.repeat, seen[trial.task, trial.repeat]] = measure_of(trial)
            seen[trial.task, trial.repeat] += 1
    return found
