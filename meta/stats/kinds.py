"""Comparing two agents on each kind of task, so that a gain on one cannot hide a loss on another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .objectives import Comparison, Decision, Metrics, decide, mean
from .paired import TAIL

PLANTED = "planted"  # an agent can gain on these just by undoing the way that they are made


class Pair(NamedTuple):
    """Two agents' trials of one task."""

    family: str
    kind: str
    first: Metrics
    second: Metrics


def compare(objective: str, pairs: Sequence[Pair], tail: float = TAIL) -> Comparison:
    """Decide whether the second agent is better, overall and on each kind of task."""

    def on(some: Iterable[Pair]) -> Decision:
        families = defaultdict(list)
        for pair in some:
            families[pair.family].append((pair.first, pair.second))
        return decide(objective, families, tail)

    decision = on(pairs)
    names = sorted({pair.kind for pair in pairs})
    kinds = {name: on(p for p in pairs if p.kind == name) if names[1:] else decision for name in names}
    rest = on(pair for pair in pairs if pair.kind != PLANTED) if PLANTED in names and names[1:] else None
    guards = [rest.interval, rest.passes] if rest else []
    losers = [name for name in names if kinds[name].result == "worse"]
    # Any drop at all would refuse half of the harmless winners, and only a certain one few of the harmful.
    if not losers and any(guard.difference < -guard.error for guard in guards):
        losers = [name for name in names if name != PLANTED]
    note = ""
    if decision.result == "improved" and losers:
        decision = decision._replace(result="not shown")
        note = f"because it did worse on {' and '.join(losers)} tasks"
    elif decision.result == "improved" and PLANTED in names and not _carries_over(kinds[PLANTED], rest):
        note = "on planted bugs alone"
    in_doubt = any(guard.difference < 0 for guard in [*guards, decision.passes])
    settled = any(each.result == "worse" for each in [decision, *(kinds.values() if note else [])])
    return Comparison(
        decision,
        len(pairs),
        mean(pair.first for pair in pairs),
        mean(pair.second for pair in pairs),
        kinds,
        note,
        is_clear=settled or (decision.result == "improved" and not in_doubt),
    )


def _carries_over(planted: Decision, rest: Decision | None) -> bool:
    """Tell whether the other kinds show a gain of their own, or at least half of that on planted bugs."""
    if not rest:
        return False
    return rest.result == "improved" or rest.interval.difference >= planted.interval.difference / 2
