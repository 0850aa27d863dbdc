"""The preference for rules that hold in every period."""

import numpy as np
from numpy.typing import NDArray

from rulecast.search.beam import Candidates, Goal
from rulecast.search.folds import covered_sums
from rulecast.search.lanes import LaneArray, Masks
from rulecast.search.merit import NEWTON, WORST, score_sums

SHORT_PERIODS = 6  # So that the shortest rerun trains on three.
WARINESS = 2.0  # A gain that varies between periods by its own size counts 1 / (1 + this).


def steadied(found: Candidates, goal: Goal, among: Masks, periods: NDArray[np.intp]) -> Candidates:
    """The candidates, scored on the part of their gain that does not come and go."""
    covers, none = np.vstack([among, found.covers]), np.zeros_like(among)
    sums = np.array(
        [
            covered_sums(goal.channels[0], covers, goal.training * (periods == period), none)[:, 0]
            for period in range(periods.max() + 1)
        ]
    )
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
