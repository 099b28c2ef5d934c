"""What each edit did: an agent against its parent, on the search trials that both ran."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from ...utils.formatting import counted
from ..stats.objectives import Pairs, decide, describe
from ..stats.paired import FEWEST_FAMILIES, TAIL, Conclusion
from .ledger import TrialRow
from .records import Verdict
from .state import measure_of

FALSE_CREDIT = 0.05  # the most that the chance may be of crediting any of a run's edits that did nothing


class Effect(TypedDict):
    """An agent's paired difference from its parent. Figures are in points, as a verdict's are."""

    agent: int
    parent: int
    result: Conclusion | Literal["too little"]
    pairs: int
    families: int
    inert: bool  # in every pair, one trial replayed the other from start to end
    summary: str
    difference: NotRequired[float]  # these three are absent where there is too little
    low: NotRequired[float]
    high: NotRequired[float]
    sealed: NotRequired[bool]  # the figures are the verdict's


def effect_of(
    agent: int,
    parent: int,
    trials: Sequence[TrialRow],
    families: Mapping[str, str],
    objective: str,
    tail: float = TAIL,
) -> Effect:
    """Compare two agents wherever `trials` has both on one task and repeat. `families` is by task name."""
    searched = [trial for trial in trials if trial.guides_search]
    pairs, rows = pairs_of(agent, parent, searched, families), _paired_rows(agent, parent, searched)
    basis = f"{counted(len(rows), 'paired trial')} in {counted(len(pairs), 'family', 'families')}"
    effect = Effect(
        agent=agent,
        parent=parent,
        result="too little",
        pairs=len(rows),
        families=len(pairs),
        inert=bool(rows) and all(_is_copy(*pair) for pair in rows),
        summary=f"too few trials to tell ({basis})",
    )
    if len(pairs) >= FEWEST_FAMILIES:
        decision = decide(objective, pairs, tail)
        points = decision.interval.in_points()
        effect["result"] = decision.result
        effect["difference"], effect["low"], effect["high"] = points.values()
        effect["summary"] = (
            f"{decision.result}, {describe(objective, decision.interval, 'interval')}; {basis}"
        )
    if effect["inert"]:
        effect["summary"] = f"inert ({basis})"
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
    steps = []
    while (parent := parents[winner]) is not None:
        steps.append((winner, parent))
        winner = parent
    return _effects(steps[::-1], len(parents) - 1, trials, families, objective)


def every_effect(
    parents: Sequence[int | None], trials: Sequence[TrialRow], families: Mapping[str, str], objective: str
) -> list[Effect]:
    """Return the effect of each agent but the seed, by the same rule as `lineage_effects`."""
    steps = [(agent, parent) for agent, parent in enumerate(parents) if parent is not None]
    return _effects(steps, len(steps), trials, families, objective)


def with_verdict(effect: Effect, verdict: Verdict) -> Effect:
    """Give a winner one edit from the seed the verdict's figures, if those decided it."""
    result = verdict["result"]
    is_only_edit = (effect["parent"], effect["agent"]) == (0, verdict.get("winner"))
    if not (is_only_edit and result) or result == "not shown":
        return effect
    return effect | {
        "result": result,
        "pairs": verdict["pairs"],
        "families": verdict["families"],
        "difference": verdict["difference"],
        "low": verdict["low"],
        "high": verdict["high"],
        "summary": f"{result}, by the verdict, which measured this edit alone",
        "inert": False,
        "sealed": True,
    }


def pairs_of(agent: int, other: int, trials: Sequence[TrialRow], families: Mapping[str, str]) -> Pairs:
    """Return each family's results for `other` and `agent`, where both ran one task and repeat."""
    pairs = defaultdict(list)
    for before, after in _paired_rows(agent, other, trials):
        pairs[families[before.task]].append((measure_of(before), measure_of(after)))
    return pairs


def _effects(
    steps: Sequence[tuple[int, int]],
    children: int,
    trials: Sequence[TrialRow],
    families: Mapping[str, str],
    objective: str,
) -> list[Effect]:
    own = defaultdict(list)
    for trial in trials:
        own[trial.agent].append(trial)
    tail = min(TAIL, FALSE_CREDIT / max(children, 1))
    return [effect_of(a, parent, own[parent] + own[a], families, objective, tail) for a, parent in steps]


def _is_copy(one: TrialRow, other: TrialRow) -> bool:
    is_alike = (one.steps, one.tokens, one.score) == (other.steps, other.tokens, other.score)
    return is_alike and 0 in (one.paid_share, other.paid_share)


def _paired_rows(agent: int, other: int, trials: Sequence[TrialRow]) -> list[tuple[TrialRow, TrialRow]]:
    before, after = _by_repeat(trials, other), _by_repeat(trials, agent)
    return [(before[key], after[key]) for key in sorted(before.keys() & after.keys())]


def _by_repeat(trials: Sequence[TrialRow], agent: int) -> dict[tuple[str, int, int], TrialRow]:
    seen: Counter[tuple[str, int]] = Counter()  # version 0.1.0 stored every search trial as repeat 0
    found = {}
    for trial in trials:
        if trial.agent == agent and trial.outcome != "unscored":
            found[trial.task, trial.repeat, seen[trial.task, trial.repeat]] = trial
            seen[trial.task, trial.repeat] += 1
    return found
