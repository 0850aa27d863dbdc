"""How a mean moved from period to period, and so how far the next period's may lie from it.

The next period is taken as one more draw like the earlier ones, so it gets Student's interval for a
new observation. A share is first put on the arcsine scale, where its noise is the same throughout.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from rulecast.rules.intervals import QUANTILE
from rulecast.rules.rule import Interval
from rulecast.search.periods import PERIODS, spans

THIRDS = 3  # Four periods may agree by luck, so spans a third as long have a say too.
# Variances between spans, over what sampling explains: from "it stands still" to "it drifts".
STILL, DRIFTING = 1.3, 2.0


class Calendar(NamedTuple):
    """Each row's weight, its period, and its shorter span."""

    weights: NDArray[np.float64]
    periods: NDArray[np.intp]
    thirds: NDArray[np.intp]

    @classmethod
    def of(cls, weights: NDArray[np.float64], times: NDArray[np.intp]) -> Self:
        return cls(weights, spans(times, PERIODS), spans(times, THIRDS * PERIODS))

    def take(self, rows: NDArray[Any]) -> "Calendar":
        return Calendar(*(part[rows] for part in self))


class _Scatter(NamedTuple):
    filled: int  # The spans that have rows.
    variance: float  # Between their means,
    noise: float  # and what sampling alone would give.
    latest: float  # How far the last one truly lies from the others.


def by_span(values: NDArray[Any], calendar: Calendar) -> NDArray[np.float64]:
    """For the periods, and for their thirds: each one's sums of w, wv, w² and wv²."""
    weights, weighted = calendar.weights, calendar.weights * values
    summed, count = (weights, weighted, weights * weights, weighted * values), THIRDS * PERIODS
    return np.array([[np.bincount(own, one, count) for one in summed] for own in calendar[1:]])


class Swing:
    """Of the mean of some rows' values, which are 0 and 1 for a `share`."""

    def __init__(self, sums: NDArray[np.float64], share: bool) -> None:
        """The `sums` are `by_span`."""
        self.share = share
        self.long, self.short = (_scatter(own, share) for own in sums)

    @property
    def excess(self) -> float:
        """About 1 where nothing but sampling moves the mean."""
        return sum(one.variance / (one.noise + 1e-30) for one in (self.long, self.short)) / 2

    def reach(self, drift: float, heed: float) -> float:
        """Half the width of the interval, with this much `heed` paid to the shorter spans.

        Under `drift`, a swing that the periods are too small to prove is likelier real than not,
        so it is not put down to sampling.
        """
        long, short = self.long, self.short
        if long.filled < 2:  # Nothing shows that it holds at any other time.
            return np.pi / 2 if self.share else 2 * long.noise**0.5
        kept = drift * long.noise
        own, third = (max(one.variance - one.noise + kept, 0) for one in (long, short))
        variance = ((1 - heed) * own + heed * third) * (1 + 1 / long.filled)
        return float(stdtrit(long.filled - 1, QUANTILE) * variance**0.5)


def drift_of(swings: Sequence[Swing]) -> float:
    """From 0 to 1: how plainly these means, taken together, move with time."""
    excess = np.mean([one.excess for one in swings if one.long.filled > 1] or [0])
    return float(np.clip((excess - STILL) / (DRIFTING - STILL), 0, 1))


def widened(
    value: float, interval: Interval, reach: float, share: bool, shift: float = 0.0
) -> tuple[float, Interval]:
    """The `reach` adds to each side as an independent error does, and all moves by `shift`."""
    if not (reach or shift):
        return value, interval
    points = np.array([value, *interval])
    centre, low, high = np.arcsin(np.sqrt(points.clip(0, 1))) if share else points
    points = (
        centre + shift + np.hypot([0, centre - low, high - centre], [0, reach, reach]) * [0, -1, 1]
    )
    moved, low, high = (np.sin(points.clip(0, np.pi / 2)) ** 2 if share else points).tolist()
    value = moved if shift else value
    return value, (min(low, value), max(high, value))


def _scatter(sums: NDArray[np.float64], share: bool) -> _Scatter:
    sizes, totals, squares, powers = sums
    held = sizes > 0
    if (count := int(np.count_nonzero(held))) == 0:
        return _Scatter(0, 0.0, 0.0, 0.0)
    means, rows = totals[held] / sizes[held], sizes[held] ** 2 / squares[held]
    unit = max(float(powers.sum() / sizes.sum() - (totals.sum() / sizes.sum()) ** 2), 0.0)
    if count == 1:
        return _Scatter(1, 0.0, unit, 0.0)
    noise = unit / rows
    if share and unit:  # As Anscombe's, for few rows.
        means = np.arcsin(np.sqrt((means * rows + 3 / 8) / (rows + 3 / 4)))
        noise = 0.25 / (rows + 0.5)
    true = 0.0
    for _ in range(3):  # A span of few rows counts for less, as far as sampling is what moves it.
        trust = 1 / (noise + true + 1e-30)
        trust /= trust.sum()
        gaps = means - trust @ means
        variance, usual = float(trust @ gaps**2) * count / (count - 1), float(trust @ noise)
        true = max(variance - usual, 0)
    return _Scatter(count, variance, usual, float(gaps[-1] * true / (true + noise[-1] + 1e-30)))
