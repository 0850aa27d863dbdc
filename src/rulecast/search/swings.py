"""How a mean moved from period to period, and so how far the next period's may lie from it.

The next period is taken as one more draw like the earlier ones, so it gets Student's interval for a
new observation. A share is first put on the arcsine scale, where its noise is the same throughout.
"""

import math
from collections.abc import Sequence
from operator import mul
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
        self.long, self.short = (_scatter(own, share) for own in sums.tolist())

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
    excesses = [one.excess for one in swings if one.long.filled > 1] or [0]
    return min(max((sum(excesses) / len(excesses) - STILL) / (DRIFTING - STILL), 0.0), 1.0)


def widened(
    value: float, interval: Interval, reach: float, share: bool, shift: float = 0.0
) -> tuple[float, Interval]:
    """The `reach` adds to each side as an independent error does, and all moves by `shift`."""
    if not (reach or shift):
        return value, interval
    centre, low, high = (_angle(one) if share else one for one in (value, *interval))
    sides = 0.0, -math.hypot(centre - low, reach), math.hypot(high - centre, reach)
    points = (float(centre + shift + side) for side in sides)
    moved, low, high = map(_share, points) if share else points
    value = moved if shift else value
    return value, (min(low, value), max(high, value))


def _angle(share: float) -> float:
    return math.asin(math.sqrt(min(max(share, 0.0), 1.0)))


def _share(angle: float) -> float:
    return math.sin(min(max(angle, 0.0), math.pi / 2)) ** 2


def _scatter(sums: list[list[float]], share: bool) -> _Scatter:
    """On so few numbers, lists are quicker than arrays."""
    held = [
        (total / size, size * size / square)
        for size, total, square, _ in zip(*sums, strict=True)
        if square > 0
    ]
    if (count := len(held)) == 0:
        return _Scatter(0, 0.0, 0.0, 0.0)
    size, total, _, power = map(sum, sums)
    unit = max(power / size - (total / size) ** 2, 0.0)
    if count == 1:
        return _Scatter(1, 0.0, unit, 0.0)
    if share and unit:  # As Anscombe's, for few rows.
        means = [_angle((mean * rows + 3 / 8) / (rows + 3 / 4)) for mean, rows in held]
        noise = [0.25 / (rows + 0.5) for _, rows in held]
    else:
        means, noise = [mean for mean, _ in held], [unit / rows for _, rows in held]
    true = 0.0
    for _ in range(3):  # A span of few rows counts for less, as far as sampling is what moves it.
        trust = [1 / (one + true + 1e-30) for one in noise]
        centre, usual = _average(means, trust), _average(noise, trust)
        variance = _average([(mean - centre) ** 2 for mean in means], trust) * count / (count - 1)
        true = max(variance - usual, 0.0)
    latest = (means[-1] - centre) * true / (true + noise[-1] + 1e-30)
    return _Scatter(count, variance, usual, latest)


def _average(values: list[float], weights: list[float]) -> float:
    return float(sum(map(mul, values, weights)) / sum(weights))
