"""90% intervals for the difference between two decisions on the same rows.

Each row lies in one cell, by its two decisions. The cells' true shares are drawn from Jeffreys'
posterior, which adds half a row to each: so an empty cell, as a rare class often leaves, still
widens the interval. Arrays are indexed by the old flag and then the new one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.intervals import QUANTILE
from rulecast.rules.rule import Interval

Numbers = NDArray[np.float64]

DRAWS = 20_000
PRIOR_ROWS = 0.5


@dataclass(frozen=True)
class Difference:
    """A figure of each model. The 90% `interval` is for the true difference, new less old."""

    old: float
    new: float
    difference: float
    interval: Interval


def share_flagged(rows: Numbers) -> Difference | None:
    """Of all rows; or of one class's, which is the recall."""
    if not (total := rows.sum()):
        return None
    cells = _drawn(rows, np.random.default_rng(0))
    old, new = _flagged(rows) / total
    return _difference(old, new, (cells[0, 1] - cells[1, 0]) / cells.sum(axis=(0, 1)))


def precision(hits: Numbers, misses: Numbers) -> Difference | None:
    """None unless each model flags a row that has a label."""
    if not (flagged := _flagged(hits + misses)).all():
        return None
    random = np.random.default_rng(0)
    right, wrong = _flagged(_drawn(hits, random)), _flagged(_drawn(misses, random))
    (old, new), (before, after) = _flagged(hits) / flagged, right / (right + wrong)
    return _difference(old, new, after - before)


def total_gain(
    rows: Numbers, sums: Numbers, squares: Numbers, inflation: float = 1.0
) -> Difference | None:
    """The money of the flagged rows. A last axis parts the rows that lose, break even and win.

    Wins and losses are each a count times a mean size, of which either may be in doubt. The half
    row that is added to a cell has the sizes of all the rows of its sign. Each row is worth
    one in `inflation`.
    """
    if not (total := rows.sum()):
        return None
    old, new = _flagged(sums.sum(axis=2))
    rows, sums, squares = rows / inflation, sums / inflation, squares / inflation
    random, count = np.random.default_rng(0), rows + PRIOR_ROWS
    pooled = np.array([sums, squares]).sum(axis=(1, 2)) / np.maximum(rows.sum(axis=(0, 1)), 1)
    mean, square = (np.array([sums, squares]) + PRIOR_ROWS * pooled[:, None, None]) / count
    # A few rows seldom show a long tail, so a cell varies at least as all of its sign do.
    variation = np.maximum(_variation(mean, square), _variation(*pooled))
    # An inverse gamma with the mean's relative variance. It leans up, as most samples fall short.
    shape = 2 + (count / variation)[..., None]
    sizes = mean[..., None] * shape / random.gamma(shape, size=(*rows.shape, DRAWS))
    cells = _drawn(rows, random)
    money = (cells * sizes).sum(axis=2) * total / cells.sum(axis=(0, 1, 2))
    return _difference(old, new, money[0, 1] - money[1, 0])


def _variation(mean: Numbers, square: Numbers) -> Any:
    """The variance over the squared mean, kept above 0."""
    return np.maximum(square / np.where(mean, mean, 1) ** 2 - 1, 1e-12)


def _drawn(rows: Numbers, random: np.random.Generator) -> Numbers:
    """Numbers in proportion to the cells' true shares, with the draws along a last axis."""
    return random.gamma(rows[..., None] + PRIOR_ROWS, size=(*rows.shape, DRAWS))


def _flagged(cells: Numbers) -> Any:
    """The total over the rows that the old model flags, and over those that the new one does."""
    return np.array([cells[1].sum(axis=0), cells[:, 1].sum(axis=0)])


def _difference(old: float, new: float, draws: Numbers) -> Difference:
    change = float(new - old)
    low, high = np.quantile(draws, [1 - QUANTILE, QUANTILE]).tolist()
    return Difference(float(old), float(new), change, (min(low, change), max(high, change)))
