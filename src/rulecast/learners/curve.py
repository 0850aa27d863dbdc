"""What a score flags and catches at each of its cut-offs, in every lane."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.learners.next_period import flags_in_next_period
from rulecast.rules.detection import Flags
from rulecast.rules.intervals import REACH
from rulecast.search.lanes import BITS, LANES, WIDTH, Masks
from rulecast.search.sample import Sample
from rulecast.search.target import Floats
from rulecast.targets.detection import Census, reckoned
from rulecast.targets.gains import forecast_gain

SHARES = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)  # Of the printed trade-off.


class Curve:
    """A *point* is one of lane 0's cut-offs, from none flagged to all.

    Each rerun takes the cut-off of its own that flags the nearest share of its training rows.
    """

    def __init__(self, sample: Sample, census: Census, scores: NDArray[Any]) -> None:
        """`scores` is rows by lanes."""
        self.sample, self.census, self.scores = sample, census, scores
        self.gains: Floats | None = getattr(sample.target, "gains", None)
        negated = np.negative(scores.T, dtype=np.float64, order="C")
        gains = np.zeros(len(scores)) if self.gains is None else self.gains
        values = sample.target.values(census.label)
        amounts = np.column_stack([sample.real, sample.real * values, sample.real * gains])
        # Lanes by points. The sums are as `reckoned` takes them, and then those of the gains.
        self.cuts = np.empty((WIDTH, len(scores) + 1))
        self.sums, last = np.empty((*self.cuts.shape, 2, 3)), np.empty(WIDTH, np.int64)
        _run_down(negated, negated.argsort(), amounts, *sample.folds, self.cuts, self.sums, last)
        self.totals = self._sums_at(last)
        weights = (own[: end + 1, 0, 0] for own, end in zip(self.sums, last.tolist(), strict=True))
        self.shares = [one / max(one[-1], 1e-300) for one in weights]
        self.picks = np.array([nearest(own, self.shares[0]) for own in self.shares]).T

    @cached_property
    def forecasts(self) -> tuple[Floats, Floats]:
        """The `forecast` at each point."""
        return self.forecast(self.picks)

    def forecast(self, picks: NDArray[np.intp]) -> tuple[Any, Any]:
        """The share flagged and the precision. The last axis of `picks` has each lane's cut-off."""
        sums = self._sums_at(picks)
        weight, hits = sums[..., 0, 0, 0], sums[..., 0, 1, 0]
        share = self.shares[0][picks[..., 0]]
        return reckoned(sums, self.totals, share, hits / np.maximum(weight, 1e-300))

    def _sums_at(self, picks: NDArray[np.intp]) -> Floats:
        picked = self.sums.reshape(-1, 2, 3).take(LANES * self.sums.shape[1] + picks, axis=0)
        return np.moveaxis(picked[..., :2], -3, -1).copy()

    def thresholds(self, picks: NDArray[np.intp]) -> Floats:
        return self.cuts[LANES, picks]

    def point(self, place: int) -> Flags:
        if self.sample.times is not None or self.gains is not None:
            return self.flags(self.picks[place])
        return self.census.point(*(float(one[place]) for one in self.forecasts))

    def flags(self, picks: NDArray[np.intp]) -> Flags:
        flagged: Masks = ((self.scores > self.thresholds(picks)) @ BITS).astype(np.uint16)
        gain = forecast_gain(self.sample, self.gains, flagged)
        found = self.census.point(*map(float, self.forecast(picks)), **gain)
        return flags_in_next_period(found, self.sample, self.census.label, flagged)

    def widest(self, least: float, start: float) -> tuple[float, float]:
        """The largest share from `start` on whose precision is surely `least`, and that precision.

        Where there is none, it is the share that comes nearest.
        """
        shares, precisions = self.forecasts
        first = min(int(np.searchsorted(shares, start)), len(shares) - 1)
        shares, precisions = shares[first:], precisions[first:].clip(0, 1)
        rows = shares * self.totals[0, 0, 0] + 1
        lows = precisions - REACH * np.sqrt(precisions * (1 - precisions) / rows)
        place = np.flatnonzero(lows >= min(least, lows.max()))[-1]
        return float(shares[place]), float(precisions[place])

    def trade_off(self) -> tuple[Flags, ...]:
        points = np.unique(nearest(self.shares[0], np.array(SHARES)))
        inner = points[(points > 0) & (points < len(self.picks) - 1)]
        return tuple(self.point(point) for point in inner)


def nearest(ascending: Floats, wanted: Floats) -> NDArray[np.intp]:
    return np.asarray(np.searchsorted((ascending[1:] + ascending[:-1]) / 2, wanted))


@kernel
def _run_down(
    negated: Floats,
    order: NDArray[np.intp],
    amounts: Floats,
    training: Masks,
    testing: Masks,
    cuts: Floats,
    sums: Floats,
    last: NDArray[np.int64],
) -> None:
    """Take each lane's rows from its highest score down, and note a point wherever that falls."""
    for lane in range(WIDTH):
        point, level = 0, negated[lane, order[lane, 0]] - 2
        for part in range(3):
            sums[lane, 0, 0, part] = sums[lane, 0, 1, part] = 0.0
        for place in range(order.shape[1]):
            row = np.uint64(order[lane, place])
            before, falls = point, place == 0 or negated[lane, row] != level
            cuts[lane, point] = -(level + negated[lane, row]) / 2  # The last to be written stays.
            point, level = point + falls, negated[lane, row]
            trained, tested = training[row] >> lane & 1, testing[row] >> lane & 1
            for part in range(3):
                amount = amounts[row, part]
                sums[lane, point, 0, part] = sums[lane, before, 0, part] + trained * amount
                sums[lane, point, 1, part] = sums[lane, before, 1, part] + tested * amount
        cuts[lane, point], last[lane] = -level - 1, point
