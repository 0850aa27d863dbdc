"""A numeric target. A row's value for "high" is its number, standardised; for "low", minus that."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.rules.intervals import REACH, mean_interval
from rulecast.rules.model import ErrorForecast
from rulecast.rules.rule import Direction, Interval, MeanFigures, MeanForecast, MeanRule
from rulecast.rules.rule_sum import RuleSum
from rulecast.search.choice import Choice
from rulecast.search.folds import Folds
from rulecast.search.forecast import FITTED
from rulecast.search.pool import Stage
from rulecast.search.target import Estimate, Floats, Singles, Tally, Target
from rulecast.table.codes import numbered
from rulecast.table.target import encode_numbers
from rulecast.targets.least_squares import FARTHEST, LeastSquares

DIRECTIONS: tuple[Direction, ...] = "low", "high"  # The labels.
BANDS = 10  # The strata, by rank.
STRAYS, GAP = 3, 3.0  # Up to so many values are capped, if so many times as far out as all others.
# The variance of a model's forecast error, and of its R², in units of that of a mean over the rows.
ERROR_SPREADS = np.array([2.0, 3.0])
LARGEST = 1e45  # Of a standardised value, so that its sixth power stays finite.


class Numbers(Target):
    """Rules and weights are fitted to capped values. All figures are of the true ones."""

    labels, neutral, smoothing = 2, (0.0, 0.25), 0.4

    def __init__(self, numbers: Floats, weights: Floats) -> None:
        ascending = np.sort(numbers)
        self.range = float(ascending[0]), float(ascending[-1])
        self._edges = np.unique(ascending[np.arange(1, BANDS) * len(numbers) // BANDS])
        self.costs, self._ordinary = np.ones(len(self._edges) + 1), _ordinary_range(ascending)
        capped = numbers.clip(*self._ordinary)
        self.mean, self.deviation = _mean_and_deviation(numbers, weights)
        self.centre, deviation = _mean_and_deviation(capped, weights)
        self.scale = 2 * (deviation or self.deviation) or 1.0
        if self.range[1] - self.range[0] > LARGEST * self.scale:
            raise InputError(
                f"the target runs from {self.range[0]:g} to {self.range[1]:g}: check its ends"
            )
        self._hold(numbers)
        if self.is_stray.any():
            strays = ", ".join(f"{one:g}" for one in np.unique(numbers[self.is_stray]))
            self.notes = (
                f"The target holds {strays}, far from all its other values. The rules were fitted"
                " as if it held the nearest of those instead, but the figures count it in full.",
            )

    @property
    def decimals(self) -> int:
        """Of a model's amounts."""
        return 3 - math.floor(math.log10(self.scale))

    def _hold(self, numbers: Floats) -> None:
        capped, self.strata = numbers.clip(*self._ordinary), np.searchsorted(self._edges, numbers)
        self.true = (numbers - self.centre) / self.scale
        self.capped = ((capped - self.centre) / self.scale).astype(np.float32)
        self.is_stray = capped != numbers

    def of(self, outcomes: NDArray[Any]) -> Self:
        part = copy(self)
        part._hold(encode_numbers(outcomes))
        return part

    def restated(self, sums: Floats) -> Self:
        whole, (mean, squares) = copy(self), (sums[:, 1:3].sum(axis=0) / sums[:, 0].sum()).tolist()
        whole.mean = self.centre + self.scale * mean
        whole.deviation = self.scale * math.sqrt(max(squares - mean**2, 0))
        return whole

    def in_full(self, label: int) -> Singles:
        return np.asarray(self.capped if label else -self.capped)

    def take(self, rows: NDArray[np.intp]) -> Self:
        part = copy(self)
        part.strata, part.true = self.strata[rows], self.true[rows]
        part.capped, part.is_stray = self.capped[rows], self.is_stray[rows]
        return part

    def keys(self) -> NDArray[np.int64]:
        # Ranks, since the last digits of a standardised value follow the order of the rows.
        return numbered(self.true)

    def values(self, label: int) -> Singles:
        return np.asarray(self.capped.clip(-FARTHEST / 2, FARTHEST / 2) * (2 * label - 1))

    def deviations(self, weights: Floats) -> Floats:
        return np.square(self.capped - _mean(self.capped, weights))  # type: ignore[no-any-return]

    def scatter(self, weights: Floats, groups: NDArray[np.intp]) -> float:
        distances = self.capped - _mean(self.capped, weights)
        return float(np.square(np.bincount(groups, weights * distances)).sum())

    def statistics(self, weights: Floats) -> list[Floats]:
        first = weights * self.true
        return [first, first * self.true, first * self.true * self.true]

    def moments(self, labels: NDArray[np.intp], sums: Floats) -> Floats:
        return np.asarray(sums[:, :, 1:].sum(axis=1) * (2 * labels[:, None] - 1) ** np.arange(1, 4))

    def estimate(self, tally: Tally, value: float, evidence: float) -> Estimate:
        mean, squares, cubes = tally.moments.tolist()
        variance, third = max(squares - mean**2, 0), cubes - 3 * mean * squares + 2 * mean**3
        # The rows that smooth the mean add their variance, so that equal values leave some doubt.
        added = FITTED.prior_rows * self.smoothing
        variance += added * (self.neutral[1] + mean**2) / (tally.evidence + added)
        # A search that avoids a long tail by luck lowers the variance along with the mean.
        variance += max(third / variance * (value - mean), 0)
        low, high = mean_interval(value, variance, third, max(evidence, 1))
        return Estimate(value, (min(float(low), value), max(float(high), value)), evidence)

    def rule(self, tally: Tally, estimate: Estimate, coverage: float) -> MeanRule:
        values = np.array([tally.mean, estimate.value, *estimate.interval]) * (2 * tally.label - 1)
        mean, forecast, *ends = (self.centre + self.scale * values).clip(*self.range).tolist()
        return MeanRule(
            tally.conditions,
            direction=DIRECTIONS[tally.label],
            train=MeanFigures(mean, tally.coverage, tally.rows),
            forecast=MeanForecast(forecast, coverage, (min(ends), max(ends))),
            base_mean=self.mean,
        )

    def vote(self, weights: Singles, real: Singles, folds: Folds, room: int) -> LeastSquares:
        excess = np.where(self.is_stray, self.true - self.capped, 0)
        return LeastSquares(self.capped, excess, weights, folds, room)

    def stated(self, stages: list[Stage], rules: list[Choice], real: Singles) -> list[Stage]:
        decimals = self.decimals
        units = np.array([2 * rule.label - 1 for rule in rules]) * self.scale
        return [
            stage._replace(
                default=(round(self.centre + self.scale * (high - low), decimals),),
                weights=tuple(
                    round(one, decimals)
                    for one in (units[list(stage.members)] * stage.weights).tolist()
                ),
            )
            for stage in stages
            for low, high in [stage.default]
        ]

    def forecast(self, performance: Floats, evidence: float) -> ErrorForecast:
        """The intervals hold both for new rows that have such strays, and for those that do not."""
        values, variances, thirds = performance.transpose(2, 0, 1)
        lows, highs = mean_interval(
            values, variances, thirds, np.maximum(evidence / ERROR_SPREADS, 1)
        )
        # Balanced folds hide the error in the default, which is up to about this share.
        highs = np.maximum(highs, values) * (1 + REACH**2 / evidence)
        ends = lows.clip(0, values).min(axis=0), highs.max(axis=0)
        errors, shares = np.transpose([values[-1], *ends])
        rmse, low, high = (self.scale * errors**0.5).tolist()
        r2, top, bottom = (1 - shares).tolist()
        return ErrorForecast(rmse, (low, high), r2, (bottom, top))

    def rule_set(self, rules: Sequence[Any], **fields: Any) -> RuleSum:
        rules = tuple(replace(rule, direction=None) for rule in rules)  # Its weight has the sign.
        return RuleSum(rules=rules, mean=self.mean, deviation=self.deviation, **fields)


def _mean(values: NDArray[Any], weights: Floats) -> Any:
    return (values * weights).sum() / weights.sum()


def _mean_and_deviation(numbers: Floats, weights: Floats) -> tuple[float, float]:
    unit = float(np.ptp(numbers)) or 1.0  # Tiny numbers would have squares of zero.
    shifted = (numbers - numbers[0]) / unit  # Equal numbers then have an exact mean.
    mean = _mean(shifted, weights)
    variance = _mean(np.square(shifted - mean), weights)
    return float(numbers[0] + unit * mean), unit * math.sqrt(variance)


def _ordinary_range(ascending: Floats) -> Interval:
    """The least and the greatest value, apart from any strays."""
    median, count = ascending[len(ascending) // 2], min(STRAYS, len(ascending) // 20)
    ends = np.concatenate([ascending[: count + 1], ascending[count + 1 :][-count - 1 :]])
    distances = np.sort(np.abs(ends - median))[-count - 1 :]
    reach = distances[np.append(distances[1:] > GAP * distances[:-1], True).argmax()]
    inside = ends[np.abs(ends - median) <= reach]
    return min(inside.min(), ascending[count]), max(inside.max(), ascending[-count - 1])
