"""A vote's weights on two classes, rounded to small whole points in every lane."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.folds import Folds, covered_sums
from rulecast.search.lanes import EVERY_LANE, WIDTH, Masks
from rulecast.search.sample import Sample
from rulecast.search.target import Floats, Singles
from rulecast.targets.detection import area_under_roc
from rulecast.targets.risks import lines

MOST_POINTS = 5
LARGEST = np.arange(1, MOST_POINTS + 0.5, 0.2)  # What the strongest item is scaled to, in turn.
POINT_PRICE = 0.003  # The share of the scores' variance that is given up for one point less.


class Pointed(NamedTuple):
    points: NDArray[np.int64]  # Items by lanes.
    # For each lane, the line from its total to the log odds on its training rows.
    intercepts: Floats
    slopes: Floats
    kept: float  # The share of that slope which holds on held-out rows.
    area: float  # Under the ROC curve, on those rows.


def pointed(sample: Sample, label: int, covers: Masks, weights: Floats) -> Pointed:
    """`weights` is items by lanes: what each adds to the log odds of `label`."""
    points = whole_points(_covariances(sample, covers), weights.T).T.copy()
    lowest, highest = points.clip(None, 0).sum(axis=0).min(), points.clip(0).sum(axis=0).max()
    sums = np.zeros((2, 2, WIDTH, highest - lowest + 1))
    _sum_by_total(
        covers, points, lowest, sample.real, sample.target.values(label), sample.folds, sums
    )
    totals = np.tile(np.arange(lowest, highest + 1.0), (WIDTH, 1))
    intercepts, slopes = lines(totals, *sums[0]).T
    odds = (intercepts[:, None] + slopes[:, None] * totals)[1:].reshape(1, -1)
    # A rerun with no item tells nothing of how a slope holds.
    held = (sums[1, :, 1:] * points.T[1:].any(axis=1, keepdims=True)).reshape(2, 1, -1)
    kept = lines(odds, *held)[0, 1] if held.any() else 1.0
    # Totals tie often, so only rows of one rerun are compared: the others' lines would break ties.
    rows, cases = sums[1, :, 1:]
    pairs = cases.sum(axis=1) * (rows - cases).sum(axis=1) + 1e-300
    area = np.average(area_under_roc(cases, rows - cases), weights=pairs)
    return Pointed(points, intercepts, slopes, float(np.clip(kept, 0, 1)), float(area))


def whole_points(covariances: Floats, weights: Floats) -> NDArray[np.int64]:
    """Lanes by items: the small points whose total follows the weighted score most closely."""
    if not weights.size:
        return np.zeros(weights.shape, np.int64)
    spreads = np.sqrt(np.einsum("lii->li", covariances).clip(0))
    likeness = covariances / (spreads[:, :, None] * spreads[:, None] + 1e-12)
    # An item that splits the rows as an earlier one does gives its weight to that.
    same = np.abs(likeness) > 1 - 1e-5
    first = same & (same.cumsum(axis=1) == 1)
    weights = np.einsum("lij,lj->li", first * np.sign(likeness), weights)
    units = weights / (np.abs(weights).max(axis=1, keepdims=True) + 1e-300)
    tried = np.rint(units[:, None] * LARGEST[:, None])
    moved = tried @ covariances
    shared = (moved @ units[:, :, None])[:, :, 0]
    whole = (units[:, None] @ covariances @ units[:, :, None])[:, 0]
    explained = shared**2 / (np.einsum("lti,lti->lt", moved, tried) * whole + 1e-300)
    best = (explained - POINT_PRICE * LARGEST.round()).argmax(axis=1)
    return np.asarray(tried[np.arange(len(tried)), best], np.int64)


def _covariances(sample: Sample, covers: Masks) -> Floats:
    """Lanes by items by items, over each lane's training rows."""
    covers = np.vstack([np.full(len(sample.real), EVERY_LANE, np.uint16), covers])
    channel, shares = sample.weights[:, None, None], np.empty((WIDTH, len(covers), len(covers)))
    for at, cover in enumerate(covers):
        sums = covered_sums(channel, covers[at:] & cover, *sample.folds)[:, 0, 0].T
        shares[:, at, at:] = shares[:, at:, at] = sums
    shares /= shares[:, :1, :1] + 1e-300
    return shares[:, 1:, 1:] - shares[:, :1, 1:] * shares[:, 1:, :1]


@kernel
def _sum_by_total(
    covers: Masks,
    points: NDArray[np.int64],
    lowest: int,
    real: Singles,
    values: Singles,
    folds: Folds,
    sums: Floats,
) -> None:
    """Fill `sums`: training and held-out rows; their weight and their cases; lanes; totals."""
    places = np.empty(WIDTH, dtype=np.int64)
    for row in range(len(real)):
        for lane in range(WIDTH):
            places[lane] = -lowest
        for item in range(len(covers)):
            for lane in range(WIDTH):
                places[lane] += (covers[item, row] >> lane & 1) * points[item, lane]
        for side, mask in enumerate((folds.training[row], folds.testing[row])):
            for lane in range(WIDTH):
                if mask >> lane & 1:
                    sums[side, 0, lane, places[lane]] += real[row]
                    sums[side, 1, lane, places[lane]] += real[row] * values[row]
