"""The paired test behind every verdict. Its unit of evidence is the family, not the trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean
from typing import Literal

Conclusion = Literal["improved", "not shown", "worse"]

TAIL = 0.025  # the chance that the truth lies below a 95% interval, and that it lies above
# A few families that agree do not prove that all would. Two pseudo-observations, +1 and -1, each of up
# to this weight, stop the interval from collapsing.
PSEUDO_COUNT = 0.5
# Fewer families cannot be convincing: four coins all land heads one time in 16.
FEWEST_FAMILIES = 5
# For planning: the variance of one pair's difference, and of the true difference between families.
PAIR_VARIANCE, FAMILY_VARIANCE = 0.22, 0.02


@dataclass(frozen=True)
class Interval:
    """A mean difference, from -1 to 1, and its 95% interval."""

    difference: float
    low: float
    high: float
    families: int
    error: float = 1.0  # the standard error

    @property
    def result(self) -> Conclusion:
        if self.low > 0:
            return "improved"
        return "worse" if self.high < 0 else "not shown"

    def in_points(self, scale: int = 100) -> dict[str, float]:
        return {name: round(scale * getattr(self, name), 3) for name in ("difference", "low", "high")}


def paired(
    differences: Mapping[str, Sequence[float]], tail: float = TAIL, *, pseudo_count: float | None = None
) -> Interval:
    """Return Student's t interval on the families' mean differences. Each family counts once."""
    means = [fmean(pairs) for pairs in differences.values() if len(pairs)]
    if len(means) < 2:
        return Interval(sum(means, 0.0), -1.0, 1.0, len(means))
    difference = fmean(means)
    if pseudo_count is None:
        # Repeats make the differences smaller, and full weight would then swamp them.
        pseudo_count = PSEUDO_COUNT * fmean([1, *(mean**2 for mean in means if mean)])
    size = len(means) + 2 * pseudo_count
    centre = sum(means) / size
    squares = sum((mean - centre) ** 2 for mean in means) + 2 * pseudo_count * (1 + centre**2)
    error = _error(squares, size)
    margin = _quantile(size, tail) * error
    low, high = max(centre - margin, -1.0), min(centre + margin, 1.0)
    if len(means) < FEWEST_FAMILIES:
        low, high = min(low, 0.0), max(high, 0.0)
    return Interval(difference, min(low, difference), max(high, difference), len(means), error)


def smallest_gain(families: int, repeats: int, tail: float = TAIL) -> float:
    """Return the true gain, from 0 to 1, that shows about half the time with `repeats` pairs per family."""
    if families < FEWEST_FAMILIES or repeats < 1:
        return 1.0
    pseudo_count = PSEUDO_COUNT / repeats
    size = families + 2 * pseudo_count
    squares = (families - 1) * (PAIR_VARIANCE / repeats + FAMILY_VARIANCE) + 2 * pseudo_count
    return min(_quantile(size, tail) * _error(squares, size) * size / families, 1.0)


def _error(squares: float, size: float) -> float:
    return sqrt(squares / (size - 1) / size)


def _quantile(size: float, tail: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(size - 1, 1 - tail))
