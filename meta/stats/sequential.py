"""A group-sequential test: it looks at the pairs at planned counts, and stops once more would not help.

Each look spends part of the error rate (Lan and DeMets), so all of its intervals hold together, whichever
look is the last. They are Jennison and Turnbull's repeated confidence intervals.
"""

from collections.abc import Callable, Sequence
from math import isclose, sqrt
from statistics import NormalDist

import numpy as np

from .kinds import Pair, compare
from .objectives import Comparison, Ending
from .paired import FEWEST_FAMILIES, TAIL, Interval

FIRST_LOOK = 60  # pairs; a suite of under twice as many tasks first has one pair for each family
MOST_REPEATS = 5
SURE_LOOKS = 4  # however small the budget, the test may grow to this many times its first look
LAST_TAIL = 0.012  # about what the last look is left with
USEFUL = 0.03  # a smaller difference is not worth more trials
LEAST_HOPE = 0.3  # it gives up when a decision by the last look is less likely than this

_NORMAL = NormalDist()
_EDGES = np.linspace(6, -6, 241)  # of the cells in which a z statistic's distribution is tracked
_CELLS = (_EDGES[1:] + _EDGES[:-1]) / 2


def plan_looks(tasks: int, families: int, budget: int) -> list[int]:
    """Return the number of pairs at each look: 1, 2, 3, 5, 8... times the first, up to about `budget`."""
    first = max(families, min(tasks, FIRST_LOOK)) if tasks < 2 * FIRST_LOOK else FIRST_LOOK
    if families < FEWEST_FAMILIES:  # no number of repeats could decide it
        return [first]
    most = min(MOST_REPEATS * tasks, max(SURE_LOOKS * first, budget))
    looks = [first, 2 * first]
    while 1.2 * (following := looks[-1] + looks[-2]) < most:
        looks.append(following)
    return [*looks, most]


def run_test(
    objective: str, looks: Sequence[int], pairs_up_to: Callable[[int], Sequence[Pair]]
) -> Comparison | None:
    """Take looks until one ends the test. `pairs_up_to(n)` gives the first n pairs, or fewer at a cap."""
    intervals: list[Interval] = []
    spent: list[float] = []
    for count in looks:
        if not (pairs := pairs_up_to(count)):
            break
        interval = compare(objective, pairs).decision.interval
        repeats_agree = bool(intervals) and len(pairs) == count and _is_same(interval, intervals[-1])
        share = 1 if repeats_agree else count / looks[-1]
        intervals.append(interval)
        spent.append(TAIL * sqrt(share))
        comparison = compare(objective, pairs, _nominal_tail([each.error for each in intervals], spent))
        ending: Ending
        if len(pairs) < count:
            ending = "cap"
        elif count == looks[-1]:
            ending = "limit"
        elif comparison.is_clear:
            ending = "clear"
        elif not any(_differs(objective, pair) for pair in pairs):
            ending = "alike"
        elif repeats_agree:
            ending = "repeated"
        elif count > looks[0] and _is_futile(comparison.decision.interval, share):
            ending = "futile"
        else:
            continue
        return comparison._replace(ending=ending)
    return None


def _is_same(one: Interval, other: Interval) -> bool:
    return isclose(one.difference, other.difference) and isclose(one.error, other.error)


def _differs(objective: str, pair: Pair) -> bool:
    first, second = pair.first, pair.second
    return first.score != second.score or (objective != "pass" and first.cost != second.cost)


def _is_futile(interval: Interval, share: float) -> bool:
    """Tell whether any difference is too small to matter, or too unlikely to show in the pairs to come."""
    if interval.low > -USEFUL and interval.high < USEFUL and interval.result == "not shown":
        return True
    lead = abs(interval.difference) / interval.error + _NORMAL.inv_cdf(LAST_TAIL) * sqrt(share)
    return _NORMAL.cdf(lead / sqrt(1 - share)) < LEAST_HOPE


def _nominal_tail(errors: Sequence[float], spent: Sequence[float]) -> float:
    """Return the latest look's tail, given each look's standard error and the error rate spent by then.

    Two looks' statistics correlate as the ratio of their standard errors. This follows the distribution of
    the statistic from look to look, less the part that would have stopped.
    """
    if len(spent) == 1:
        return spent[0]
    mass = np.full(len(_CELLS), 1 / len(_CELLS))
    for look, allowed in enumerate(np.diff(spent, prepend=0)):
        correlation = min(errors[look] / errors[look - 1], 0.9999) if look else 0
        moves = np.exp(-((_CELLS[:, None] - correlation * _CELLS) ** 2) / (2 - 2 * correlation**2))
        above = np.cumsum(moves / moves.sum(axis=0) @ mass)
        boundary = np.interp(allowed, above, _EDGES[1:])
        mass = np.diff(np.maximum(above - allowed, 0), prepend=0)
    return min(_NORMAL.cdf(-float(boundary)), spent[-1])
