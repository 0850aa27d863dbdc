"""A rule's score, from the sums of two channels over its rows.

The channels are the gradient and the curvature of a loss for `NEWTON`, and the weights of positive
and of negative rows for the theory's criteria.
"""

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.search.lanes import WIDTH, LaneArray, Lanes
from rulecast.search.vectors import above, larger, load, magnitude, single, spread, store, where
from rulecast.theory.criteria import M_ESTIMATE, informativeness, m_estimate

NEWTON = -1
NET = -2  # A policy's: the first channel less a toll on the rows' weight, which is their sum.
WORST = -1e30  # The score of a rule that is not allowed, or of an empty place in the beam.
# The rows of a table of limits. The first two hold the channels' totals over the training rows.
LEAST_WEIGHT, MOST_WEIGHT, LEAST_PRECISION, CAUTION, LIMITS = 2, 3, 4, 5, 6
FREE_WEIGHT, STIFFNESS = MOST_WEIGHT, CAUTION  # `NET` reads these two rows as its toll.

Judge = tuple[int, float, LaneArray, bool]  # The criterion, its ridge, limits, and if they apply.
Sums = tuple[Lanes, Lanes, Lanes, Lanes]  # Of the two channels, and of the two that limits are on.


@inner
def merit_of(judge: Judge, sums: Sums) -> Lanes:
    criterion, ridge, limits, limited = judge
    first, second, weight, hits = sums
    if criterion == NEWTON:
        merit = _newton(ridge, first, second, limits)
    elif criterion == NET:
        merit = _net(first, first + second, limits)
    else:
        merit = _counted(criterion, ridge, first, second, limits)
    if not limited:
        return merit
    surplus = hits - load(limits, LEAST_PRECISION) * weight
    refused = above(load(limits, LEAST_WEIGHT), weight) | above(0.0, surplus)
    refused |= above(weight, load(limits, MOST_WEIGHT))
    refused |= above(load(limits, CAUTION) * weight, surplus * surplus)
    return where(refused, WORST, merit)


@inner
def _newton(ridge: float, gradient: Lanes, curvature: Lanes, totals: LaneArray) -> Lanes:
    """The default is refitted too: it takes up the mean, and moves the other rows back."""
    share = curvature * (1.0 / load(totals, 1))
    gradient = gradient - share * load(totals, 0)
    merit = gradient * magnitude(gradient) / (curvature * (1.0 - share) + ridge)
    return where(above(curvature, 0.0), merit, WORST)


@inner
def _net(value: Lanes, weight: Lanes, limits: LaneArray) -> Lanes:
    excess = larger(weight - load(limits, FREE_WEIGHT), 0.0)
    merit = value - load(limits, STIFFNESS) * excess * excess
    return where(above(weight, load(limits, LEAST_WEIGHT)), merit, WORST)


@inner
def _counted(criterion: int, ridge: float, p: Lanes, n: Lanes, totals: LaneArray) -> Lanes:
    """A criterion of (p, n), with ties going to the larger p - n. `ridge` is the m-estimate's m."""
    rows = load(totals, 0) + load(totals, 1)
    if criterion == M_ESTIMATE:  # The list's default, so it is worth its own vector path.
        merit: Lanes = m_estimate(p, n, load(totals, 0) / rows, ridge)
    else:
        merit = spread(0.0)
        for lane in range(WIDTH):
            own, other = np.float64(single(p, lane)), np.float64(single(n, lane))
            positives, negatives = np.float64(totals[0, lane]), np.float64(totals[1, lane])
            score = informativeness(criterion, own, other, positives, negatives)
            merit = where(1 << lane, score, merit)
    merit += magnitude(merit) * (p - n) * (1e-3 / rows)
    return where(above(p + n, 0.0), merit, WORST)


@kernel
def score_sums(
    criterion: int, ridge: float, sums: NDArray[np.float32], totals: LaneArray
) -> LaneArray:
    """The scores of rules, given their `covered_sums`."""
    scores = np.empty((len(sums), WIDTH), dtype=np.float32)
    judge = criterion, ridge, totals, False
    for index in range(len(sums)):
        first, second = load(sums[index, 0], 0), load(sums[index, 0], 1)
        store(scores, index, merit_of(judge, (first, second, first, second)))
    return scores
