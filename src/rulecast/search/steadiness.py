"""The preference for rules that hold in every period."""

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.beam import Candidates, Goal
from rulecast.search.lanes import LaneArray, Masks, empty
from rulecast.search.merit import NEWTON, WORST, score_sums
from rulecast.search.vectors import load, store, where

SHORT_PERIODS = 6  # So that the shortest rerun trains on three.
WARINESS = 2.0  # A gain that varies between periods by its own size counts 1 / (1 + this).


def steadied(found: Candidates, goal: Goal, among: Masks, periods: NDArray[np.intp]) -> Candidates:
    """The candidates, scored on the part of their gain that does not come and go."""
    covers = np.vstack([among, found.covers])
    sums = empty(periods.max() + 1, len(covers), 2)
    sums.fill(0)
    _add_by_period(sums, goal.channels[0], covers, goal.training, periods)
    first, second = sums[:, :, 0], sums[:, :, 1]
    moved = found.sums.copy()
    if goal.criterion == NEWTON:
        kept = np.where(found.scores > 0, _steadiness(first, second), np.float32(1))
        moved[:, 0, 0] *= kept**0.5
        return found._replace(sums=moved, scores=found.scores * kept)
    # The channels are the positive and the negative rows: turn the unsteady surplus negative.
    rate = found.totals[0, 0] / (found.totals[0].sum(axis=0) + 1e-9)
    kept = _steadiness(first, (first + second) * rate * (1 - rate))
    surplus = np.maximum(moved[:, 0, 0] - rate * moved[:, 0].sum(axis=1), 0) * (1 - kept**0.5)
    moved[:, 0, 0] -= surplus
    moved[:, 0, 1] += surplus
    scores = score_sums(goal.criterion, goal.ridge, moved, found.totals[0])
    return found._replace(
        sums=moved, scores=np.where(found.scores > WORST / 2, scores, found.scores)
    )


@kernel
def _add_by_period(
    sums: LaneArray, channels: LaneArray, covers: Masks, training: Masks, periods: NDArray[np.intp]
) -> None:
    """Add each cover's training rows to `sums`: periods by covers by two channels by lanes."""
    for row in range(len(training)):
        one, two = load(channels, 2 * row), load(channels, 2 * row + 1)
        for index in range(len(covers)):
            inside, at = (
                covers[index, row] & training[row],
                2 * (periods[row] * len(covers) + index),
            )
            store(sums, at, load(sums, at) + where(inside, one, 0.0))
            store(sums, at + 1, load(sums, at + 1) + where(inside, two, 0.0))


def _steadiness(gradients: LaneArray, variances: LaneArray) -> LaneArray:
    """Rules by lanes, from 0 to 1, given periods by covers by lanes. Cover 0 is of all rows."""
    total, whole = gradients[:, :1], variances[:, :1] + 1e-9
    gradients, variances = gradients[:, 1:], variances[:, 1:]
    # Each is set against its own period, so that a rule gains nothing by falling in a bad one.
    shares, parts = variances / whole, whole / whole.sum(axis=0)
    gains, noise = gradients - shares * total, variances * (1 - shares)
    gain = np.maximum(gains.sum(axis=0), 0)
    pooled = gradients.sum(axis=0) - (shares * parts).sum(axis=0) * total.sum(axis=0)
    scatter = ((gains - parts * gain) ** 2 - noise * (1 - parts)) / np.maximum(parts, 0.05)
    spread = scatter.sum(axis=0).clip(0) / np.maximum(1 - (parts**2).sum(axis=0), 0.25)
    own = np.minimum(gain / np.maximum(pooled, 1e-9), 1)
    return np.asarray(own * gain**2 / (gain**2 + WARINESS * spread + 1e-20), np.float32)
