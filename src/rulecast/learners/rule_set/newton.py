"""One Newton step on several weights of a vote together, in every lane."""

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.lanes import WIDTH, LaneArray, Masks
from rulecast.search.pool import Pool
from rulecast.search.vectors import larger, load, magnitude, spread, store, where

SWEEPS = 12


@kernel
def newton_steps(
    channels: LaneArray,
    training: Masks,
    pool: Pool,
    entries: NDArray[np.int64],
    ridge: float,
    longest: float,
) -> tuple[LaneArray, LaneArray]:
    """The steps, and for each pair of entries up to the diagonal, the curvature on both's rows.

    The first entry is the default of the label that the channels are for. A rule for another label
    counts against it. No rule's weight goes below zero, and no step is longer than `longest`.
    """
    count = len(entries)
    gradients = np.zeros((count, WIDTH), dtype=np.float32)
    shared = np.zeros((count * count, WIDTH), dtype=np.float32)  # The curvature of each pair.
    masks, places = np.empty(count, dtype=np.uint16), np.empty(count, dtype=np.int64)
    for row in range(len(training)):
        if not training[row]:
            continue
        active = 0
        for place in range(count):
            masks[active], places[active] = pool.covers[entries[place], row] & training[row], place
            active += masks[active] != 0
        for one in range(active):
            place, mask = places[one], masks[one]
            store(
                gradients, place, load(gradients, place) + where(mask, load(channels, 2 * row), 0)
            )
            own = where(mask, load(channels, 2 * row + 1), 0.0)
            for other in range(one + 1):
                at = count * place + places[other]
                store(shared, at, load(shared, at) + where(masks[other], own, 0.0))

    steps = np.zeros((count, WIDTH), dtype=np.float32)
    whole, most = load(shared, 0) + 1e-6, spread(longest)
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
        store(steps, place, load(steps, place) * sign * (longest / most))
    return steps, shared
