"""The money that flagging some rows will win or lose on new ones."""

from typing import Any

import numpy as np

from rulecast.rules.intervals import equal_rows, mean_interval
from rulecast.search.folds import covered_sums
from rulecast.search.lanes import Masks
from rulecast.search.sample import Sample
from rulecast.search.target import Floats
from rulecast.targets.detection import SPREAD, between


def forecast_gain(sample: Sample, gains: Floats | None, flagged: Masks) -> dict[str, Any]:
    """The fields of `Flags` for the gain, if there is one, given the rows that each lane flags."""
    if gains is None:
        return {}
    if not (flagged & 1).any():
        return {"gain": 0.0, "gain_interval": (0.0, 0.0)}
    scale, real = np.abs(gains).max() or 1.0, sample.real.astype(float)
    powers = real[:, None] * (gains[:, None] / scale) ** np.arange(4)
    covers = np.array([flagged, sample.everywhere()])
    sums = covered_sums(powers[..., None].astype(np.float32), covers, *sample.folds).astype(float)
    own = sums[0, 0, :, 0] / sums[1, 0, 0, 0]
    trained, held = sums[0, :, :, 1:].sum(axis=-1) / sums[1, :, :1, 1:].sum(axis=-1)
    # The moments of a row's gain, which is 0 unless it is flagged.
    first, second, third = (own[1:] + held[1:]) / 2
    variance, skew = second - first**2, third - 3 * first * second + 2 * first**3
    rows = min(real.sum(), equal_rows(real)) / SPREAD
    gain = between(held[1], trained[1], own[1], variance / rows)
    low, high = mean_interval(gain, variance, skew, rows)
    return {"gain": float(gain * scale), "gain_interval": (float(low * scale), float(high * scale))}
