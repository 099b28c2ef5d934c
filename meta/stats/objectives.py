"""What a run tries to improve: the search's reward, the verdict's rule, and its result in words."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple, TypedDict

from ...errors import UserError
from ...utils.formatting import counted
from .paired import TAIL, Conclusion, Interval, paired

OBJECTIVES = ("pass", "cost", "utility")
UNITS = {"pass": " points", "cost": "% of cost saved", "utility": " points of utility"}
# Under `cost`, the measured pass rate may fall by this much and still count as the same.
PASS_TOLERANCE = 0.02
# SICA caps cost and time at $10 and 300 s. A multiple of the seed's suits any model.
UTILITY_CAP = 4
# Cost and time seldom swing from one end of their scale to the other, as a pass does.
SMOOTH_PSEUDO_COUNT = 0.02
MOST_FAMILIES = 1000  # that it makes sense to advise


class Metrics(NamedTuple):
    """One trial, or a mean of trials."""

    score: float  # from 0 to 1
    cost: float  # dollars, or tokens for a free model
    seconds: float


Pairs = Mapping[str, Sequence[tuple[Metrics, Metrics]]]


class Decision(NamedTuple):
    """Whether B beat A on the objective, with the intervals that decided it."""

    result: Conclusion
    interval: Interval  # of the objective; under `cost`, the share saved
    passes: Interval


def reward(objective: str, trial: Metrics, reference: Metrics) -> float:
    """Return a trial's reward, from 0 to 1. `reference` has the seed's mean cost and seconds."""
    if objective == "pass":
        return trial.score
    cost = _ratio(trial.cost, reference.cost)
    if objective == "cost":  # only a pass earns anything, so giving up early is worthless
        return trial.score * (0.5 + 0.5 / (1 + cost))
    thrift = max(1 - cost / UTILITY_CAP, 0)
    speed = max(1 - _ratio(trial.seconds, reference.seconds) / UTILITY_CAP, 0)
    return 0.5 * trial.score + 0.25 * thrift + 0.25 * speed


def decide(objective: str, pairs: Pairs, tail: float = TAIL) -> Decision:
    """Decide whether B is better than A, from each family's (A, B) pairs."""
    if objective not in OBJECTIVES:
        raise UserError(f"There is no objective named {objective!r}. Choose one of: {', '.join(OBJECTIVES)}.")
    pairs = {family: rows for family, rows in pairs.items() if rows}
    passes = paired(_differences(pairs, lambda trial: trial.score), tail)
    if objective == "pass" or not pairs:
        return Decision(passes.result, passes, passes)
    before = mean(a for rows in pairs.values() for a, _ in rows)
    after = mean(b for rows in pairs.values() for _, b in rows)
    if objective == "utility":
        gains = _differences(pairs, lambda trial: reward(objective, trial, before))
        interval = paired(gains, tail, pseudo_count=SMOOTH_PSEUDO_COUNT)
        holds_up = passes.result != "worse"
    else:
        savings = {family: [_saving(rows)] for family, rows in pairs.items()}
        interval = paired(savings, tail, pseudo_count=SMOOTH_PSEUDO_COUNT)
        if passes.result == "worse":
            return Decision("worse", interval, passes)
        holds_up = after.cost < before.cost and round(passes.difference, 9) >= -PASS_TOLERANCE
    if interval.result == "improved" and not (holds_up and after.score > 0):
        return Decision("not shown", interval, passes)  # it saved only by passing less
    return Decision(interval.result, interval, passes)


def families_needed(objective: str, pairs: Pairs, tail: float) -> int | None:
    """Return how many families with these same results would show a gain, in whole copies of them."""

    def shows(copies: int) -> bool:
        copied = {f"{copy} {family}": rows for family, rows in pairs.items() for copy in range(copies)}
        return decide(objective, copied, tail).result == "improved"

    choices = range(2, MOST_FAMILIES // max(len(pairs), 1) + 1)
    found = bisect_left(choices, True, key=shows)
    return choices[found] * len(pairs) if found < len(choices) else None


def _differences(pairs: Pairs, value: Callable[[Metrics], float]) -> dict[str, list[float]]:
    return {family: [value(b) - value(a) for a, b in rows] for family, rows in pairs.items()}


def _saving(rows: Sequence[tuple[Metrics, Metrics]]) -> float:
    """Return B's saving as a share of the higher cost, which lies from -1 to 1 and treats both alike."""
    before, after = sum(a.cost for a, _ in rows), sum(b.cost for _, b in rows)
    return (before - after) / (max(before, after) or 1)


def _ratio(value: float, reference: float) -> float:
    return value / reference if reference > 0 else 1.0


Ending = Literal["clear", "alike", "repeated", "futile", "limit", "cap"]
_ENDINGS: dict[Ending, str] = {
    "clear": " It stopped there, since the answer was clear.",
    "alike": " It stopped there, since no pair differed.",
    "repeated": " It stopped there, since repeats gave the same results.",
    "futile": " It stopped there, since more trials were unlikely to show a useful difference.",
    "limit": "",
    "cap": " A cap cut it short.",
}


class Comparison(NamedTuple):
    decision: Decision
    pairs: int
    first: Metrics  # means over the complete pairs
    second: Metrics
    kinds: Mapping[str, Decision] = {}
    note: str = ""  # what the kinds add to the result
    is_clear: bool = False
    ending: Ending = "limit"


class ComparisonData(TypedDict, total=False):
    """A comparison as it is stored and printed. Differences are in points, from -100 to 100."""

    result: Conclusion | None
    objective: str
    difference: float
    low: float
    high: float
    passes: dict[str, float]  # the same three figures for the pass rate, whatever the objective
    kinds: dict[str, dict[str, float | str]]  # each kind's result, those three figures, and its families
    note: str  # what the kinds add to the result, as the summary words it
    complete: bool  # false if a cap ended it
    ending: Ending
    families: int
    pairs: int
    scores: list[float]
    costs: list[float]
    summary: str
    explanation: str


def mean(measures: Iterable[Metrics]) -> Metrics:
    return Metrics(*map(fmean, zip(*measures, strict=True)))


def comparison_data(comparison: Comparison, objective: str, names: tuple[str, str]) -> ComparisonData:
    """Return the comparison's figures and its wording. `names` are those of A and B."""
    decision = comparison.decision
    interval = decision.interval
    points = interval.in_points()
    result = f"{decision.result} {comparison.note}".strip()
    return {
        "result": decision.result,
        "objective": objective,
        "difference": points["difference"],
        "low": points["low"],
        "high": points["high"],
        "passes": decision.passes.in_points(),
        "kinds": {
            kind: {"result": each.result, **each.interval.in_points(), "families": each.interval.families}
            for kind, each in comparison.kinds.items()
        },
        "note": comparison.note,
        "complete": comparison.ending != "cap",
        "ending": comparison.ending,
        "families": interval.families,
        "pairs": comparison.pairs,
        "scores": [comparison.first.score, comparison.second.score],
        "costs": [comparison.first.cost, comparison.second.cost],
        "summary": f"{result}, {describe(objective, interval)}",
        "explanation": _explain(comparison, objective, names),
    }


def _explain(comparison: Comparison, objective: str, names: tuple[str, str]) -> str:
    first, second, decision = comparison.first, comparison.second, comparison.decision
    text = (
        f"{names[1].capitalize()} scored {second.score:.0%} and {names[0]} {first.score:.0%}, "
        f"over {counted(comparison.pairs, 'paired trial')} in "
        f"{counted(decision.interval.families, 'family', 'families')}: {describe('pass', decision.passes)}."
    )
    text += _ENDINGS[comparison.ending]
    if objective != "pass":
        text += f" On the objective: {describe(objective, decision.interval)}."
    if len(comparison.kinds) > 1:
        for kind, each in comparison.kinds.items():
            text += f" On {kind} tasks: {describe(objective, each.interval)}."
    if first.cost:
        text += f" {names[1].capitalize()} spent {second.cost / first.cost:.2f} times as much per trial."
    return text


def describe(objective: str, interval: Interval, name: str = "95% interval") -> str:
    """Return a difference and its interval in words, in the objective's unit."""
    low, difference, high = (100 * value for value in (interval.low, interval.difference, interval.high))
    return f"{difference:+.1f}{UNITS[objective]} ({name} {low:+.1f} to {high:+.1f})"
