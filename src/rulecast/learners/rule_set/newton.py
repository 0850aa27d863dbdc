"""One Newton step on several weights of a vote together, in every lane."""

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.search.histograms import Rows, list_rows
from rulecast.search.lanes import EVERY_LANE, WIDTH, LaneArray, Lanes, Masks
from rulecast.search.pool import Pool
from rulecast.search.vectors import larger, load, magnitude, spread, store, total, where

SWEEPS = 12
BLOCK = 128  # The rows whose channels stay in the first cache while every entry reads them.


@kernel
def newton_steps(
    channels: LaneArray,
    training: Masks,
    pool: Pool,
    entries: NDArray[np.int64],
    ridge: float,
    longest: float,
) -> tuple[LaneArray, LaneArray, float]:
    """The steps; for each pair of entries up to the diagonal, the curvature on both's rows; and
    how long a lane's longest step would have been, on average.

    The first entry is the default of the label that the channels are for. A rule for another label
    counts against it. No rule's weight goes below zero, and no step is longer than `longest`.
    """
    count = len(entries)
    gradients = np.zeros((count, WIDTH), dtype=np.float32)
    shared = np.zeros((count * count, WIDTH), dtype=np.float32)  # The curvature of each pair.
    own, kept = np.empty((BLOCK, WIDTH), np.float32), np.empty(BLOCK, np.uint32)
    rows = np.empty(len(training) + 1, np.uint32)
    rows = rows[: list_rows(training, training, EVERY_LANE, rows)]
    for start in range(0, len(rows), BLOCK):
        for place in range(count):
            cover, gradient, size = pool.covers[entries[place]], load(gradients, place), 0
            for at in rows[start : start + BLOCK]:
                mask = cover[at] & training[at]
                gradient = where(mask, gradient + load(channels, 2 * at), gradient)
                store(own, size, where(mask, load(channels, 2 * at + 1), 0.0))
                kept[np.uint64(size)] = at
                size += mask != 0
            store(gradients, place, gradient)
            for other in range(1, place + 1):
                pair, both = (
                    count * place + other,
                    _sum(own, kept[:size], pool.covers[entries[other]]),
                )
                store(shared, pair, load(shared, pair) + both)
            if not place:
                store(shared, 0, load(shared, 0) + _sum(own, kept[:size], cover))
    for place in range(1, count):  # The default covers every row.
        store(shared, count * place, load(shared, (count + 1) * place))

    steps = np.zeros((count, WIDTH), dtype=np.float32)
    whole, most = load(shared, 0) + 1e-6, spread(0.0)
    for _ in range(SWEEPS):
        for place in range(1, count):  # The default follows each step, or they would zigzag.
            sign = 1.0 if pool.labels[entries[place]] == entries[0] else -1.0
            part, slope = load(shared, count * place) / whole, load(gradients, place)
            slope -= part * load(gradients, 0)
            for other in range(1, count):
                both = load(shared, count * max(place, other) + min(place, other))
                slope -= (both - part * load(shared, count * other)) * load(steps, other)
            weight = load(pool.weights, entries[place]) + load(steps, place) * sign
            curvature = larger(load(shared, count * place) * (1.0 - part), 0.0) + ridge
            step = larger((slope * sign - ridge * weight) / curvature, 0.0 - weight)
            store(steps, place, load(steps, place) + step * sign)
    slope = load(gradients, 0)
    for place in range(1, count):
        slope -= load(shared, count * place) * load(steps, place)
    store(steps, 0, slope / whole)
    for place in range(count):
        most = larger(most, magnitude(load(steps, place)))
    for place in range(count):
        sign = 1.0 if pool.labels[entries[place]] == entries[0] else -1.0
        store(steps, place, load(steps, place) * sign * (longest / larger(most, longest)))
    return steps, shared, total(most) / WIDTH


@inner
def _sum(values: LaneArray, rows: Rows, cover: Masks) -> Lanes:
    """Of these rows' values, where they are covered. Two sums need not wait for each other."""
    even = odd = spread(0.0)
    for half in range(len(rows) >> 1):
        even = where(cover[rows[2 * half]], even + load(values, 2 * half), even)
        odd = where(cover[rows[2 * half + 1]], odd + load(values, 2 * half + 1), odd)
    if len(rows) & 1:
        even = where(cover[rows[-1]], even + load(values, len(rows) - 1), even)
    return even + odd
