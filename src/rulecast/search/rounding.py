"""How far a threshold may move, for the sake of a rounder number."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.search.target import Floats, Singles

MOST_MOVED = 0.02  # Of the rows on the cut's smaller side.
MOST_LOST = 2.0  # Of the log-likelihood, beyond one standard deviation of that loss.


class Outcomes(NamedTuple):
    """For each searched row: its value for the rule's label, and its weight in the rule."""

    values: Singles
    weights: Singles


def leeway(
    numbers: Floats, codes: NDArray[np.uint8], low: int, high: int, outcomes: Outcomes
) -> tuple[int, int]:
    """The rows that a cut must lie between, given the two between which it was found.

    It stays in their bins, moves few rows, and moves none that clearly belong where they are. So a
    hard cut-off stays exact.
    """
    values, weights = outcomes
    sides = numbers <= numbers[low], numbers >= numbers[high]
    powers = np.stack([weights, weights * values, weights * values * values])
    rows, sums, squares = (powers @ np.stack(sides, axis=1).astype(np.float32)).astype(float)
    if rows.min() <= 0:
        return low, high
    means = sums / rows
    variance = max((squares / rows - means * means).min(), 0)
    ends = []
    for own, nearest in enumerate((low, high)):
        near = np.flatnonzero(sides[own] & (codes == codes[nearest]) & (weights > 0))
        if not len(near):
            return low, high
        near = near[np.argsort(numbers[near] * (2 * own - 1), kind="stable")]
        gaps = (values[near] - means[1 - own]) ** 2 - (values[near] - means[own]) ** 2
        moved = np.cumsum(weights[near])
        noise = abs(means[1] - means[0]) * np.sqrt(variance * moved)
        stays = np.cumsum(weights[near] * gaps) / 2 > variance * MOST_LOST + noise
        stays |= moved > MOST_MOVED * rows.min()
        stays[-1] = True
        ends.append(int(near[stays.argmax()]))
    return ends[0], ends[1]


def digits(value: float) -> int:
    """Its significant digits."""
    return len(repr(abs(value)).partition("e")[0].replace(".", "").strip("0"))
