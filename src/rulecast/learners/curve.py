"""What a score flags and catches at each of its cut-offs, in every lane."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.next_period import flags_in_next_period
from rulecast.rules.detection import Flags
from rulecast.rules.intervals import REACH
from rulecast.search.lanes import BITS, WIDTH, Masks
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
        values = sample.target.values(census.label)
        amounts = [sample.real, sample.real * values]
        amounts += [] if self.gains is None else [sample.real * self.gains]
        amounts = [one.astype(float) for one in amounts]
        self.cuts, self.sums = [], []  # For each lane. Its sums are as `reckoned` takes them.
        for lane, own in enumerate(np.negative(scores.T, order="C")):
            levels, places = np.unique(own, return_inverse=True)
            levels = np.concatenate([levels[:1] - 2, levels, levels[-1:] + 2]).astype(float)
            self.cuts.append(-(levels[1:] + levels[:-1]) / 2)
            trained, tested = (masks >> lane & 1 for masks in sample.folds)
            # A level's four cells: rows in neither part, trained on, tested on, and both.
            cells, count = 4 * places + (4 + trained + 2 * tested), len(levels) - 1
            sums = np.zeros((3, count, 4))
            for total, amount in zip(sums, amounts, strict=False):
                total[:] = np.bincount(cells, amount, 4 * count).reshape(count, 4)
            self.sums.append((sums[..., 1:3] + sums[..., 3:]).transpose(2, 0, 1).cumsum(axis=-1))
        self.totals = np.stack([one[:, :2, -1] for one in self.sums], axis=-1)
        self.shares = [one[0, 0] / max(one[0, 0, -1], 1e-300) for one in self.sums]
        self.picks = np.array([nearest(own, self.shares[0]) for own in self.shares]).T
        self.flagged, self.precisions = self.forecast(self.picks)

    def forecast(self, picks: NDArray[np.intp]) -> tuple[Any, Any]:
        """The share flagged and the precision. The last axis of `picks` has each lane's cut-off."""
        chosen = [self.sums[lane][:, :2, picks[..., lane]] for lane in range(WIDTH)]
        sums = np.moveaxis(np.stack(chosen, axis=-1), (0, 1), (-3, -2))
        weight, hits = sums[..., 0, 0, 0], sums[..., 0, 1, 0]
        share = self.shares[0][picks[..., 0]]
        return reckoned(sums, self.totals, share, hits / np.maximum(weight, 1e-300))

    def thresholds(self, picks: NDArray[np.intp]) -> Floats:
        return np.array([cuts[pick] for cuts, pick in zip(self.cuts, picks, strict=True)])

    def point(self, place: int) -> Flags:
        if self.sample.times is not None or self.gains is not None:
            return self.flags(self.picks[place])
        return self.census.point(float(self.flagged[place]), float(self.precisions[place]))

    def flags(self, picks: NDArray[np.intp]) -> Flags:
        flagged: Masks = ((self.scores > self.thresholds(picks)) @ BITS).astype(np.uint16)
        gain = forecast_gain(self.sample, self.gains, flagged)
        found = self.census.point(*map(float, self.forecast(picks)), **gain)
        return flags_in_next_period(found, self.sample, self.census.label, flagged)

    def widest(self, least: float, start: float) -> tuple[float, float]:
        """The largest share from `start` on whose precision is surely `least`, and that precision.

        Where there is none, it is the share that comes nearest.
        """
        first = min(int(np.searchsorted(self.flagged, start)), len(self.flagged) - 1)
        shares, precisions = self.flagged[first:], self.precisions[first:].clip(0, 1)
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
