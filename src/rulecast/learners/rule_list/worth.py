"""Sums over what each row is worth in each lane. The `values` are a `Guide`'s, or one class's."""

import numpy as np

from rulecast.compiling import kernel
from rulecast.learners.rule_list.lines import Counts
from rulecast.search.lanes import WIDTH, LaneArray, Masks
from rulecast.search.target import Singles
from rulecast.search.vectors import above, load, magnitude, put, spread, store, where


@kernel
def class_sums(values: LaneArray, cover: Masks) -> LaneArray:
    """Classes by lanes: what some rows would be worth, were they all given that class."""
    sums = np.empty((len(values), WIDTH), np.float32)
    for label in range(len(values)):
        total = spread(0.0)
        for row in range(len(cover)):
            if cover[row]:
                total += where(cover[row], load(values, label * len(cover) + row), 0.0)
        store(sums, label, total)
    return sums


@kernel
def overwrite(worth: LaneArray, values: LaneArray, cover: Masks) -> None:
    for row in range(len(cover)):
        if cover[row]:
            put(worth, row, cover[row], load(values, row))


@kernel
def fill_default(worth: LaneArray, values: LaneArray, default: Counts, cover: Masks) -> None:
    """Give some rows each lane's `default` class."""
    for label in range(len(values)):
        lanes = 0
        for lane in range(WIDTH):
            lanes |= (default[lane] == label) << lane
        for row in range(len(cover) if lanes else 0):
            put(worth, row, cover[row] & lanes, load(values, label * len(cover) + row))


@kernel
def contrast(
    own: LaneArray,
    now: LaneArray,
    reach: Masks,
    training: Masks,
    shares: LaneArray,
    sums: LaneArray,
) -> tuple[Masks, float]:
    """Fill in each row's two worths together, and its `own` share of that.

    It returns the rows on which they differ, and lane 0's `own` worth on those.
    """
    differing, stake = np.empty(len(reach), np.uint16), 0.0
    for row in range(len(reach)):
        one, other = load(own, row), load(now, row)
        differing[row] = reach[row] & above(magnitude(one - other), 0.0)
        both = where(differing[row], one + other, 0.0)
        store(sums, row, both)
        store(shares, row, where(differing[row], one / both, 0.0))
        stake += own[row, 0] * (differing[row] & training[row] & 1)
    return differing, stake


@kernel
def fill_gains(
    own: LaneArray, below: LaneArray, weights: Singles, rows: Masks, channels: LaneArray
) -> Masks:
    """It returns those of the `rows` that gain or lose."""
    moved = np.zeros(len(rows), np.uint16)
    for row in range(len(rows)):
        if rows[row]:
            gain = load(own, row) - load(below, row)
            store(channels, 2 * row, gain)
            store(channels, 2 * row + 1, weights[row] - gain)
            moved[row] = rows[row] & above(magnitude(gain), 0.0)
    return moved
