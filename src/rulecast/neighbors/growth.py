"""How the error falls as the training rows grow."""

from dataclasses import dataclass

import numpy as np

from rulecast.neighbors.checks import Floats, Ties
from rulecast.neighbors.cross_validation import (
    CompleteCV,
    LearningCurve,
    cross_validate,
    curve_from_profile,
    largest_k,
)
from rulecast.neighbors.luck import standard_error
from rulecast.neighbors.search import Index
from rulecast.neighbors.splits import RankLaw

NOTICEABLE = 0.002  # A smaller change of the error is not worth a sentence.
TESTED_ROWS = 5000  # A small training set needs a deep search, so a large table tests a sample.
TOLERANCE = 1e-4
GROUP_SIZES = 4  # With groups, each point of the curve takes splits of its own.
TESTS = 200_000


@dataclass(frozen=True)
class MoreData:
    """What the last doubling of the training rows did for the error."""

    half_size: int
    error_at_half: float
    gain: float
    helps: bool  # Whether the gain is noticeable, and over three standard errors.


def growth(
    index: Index, cv: CompleteCV, ties: Ties, random_state: int, n_jobs: int | None
) -> tuple[MoreData, LearningCurve, Floats]:
    """The verdict, a curve from a quarter of the training size, and the compactness profile."""
    rows, size = len(index.labels), max(cv.train_size // 2, 1)
    count = TESTED_ROWS if index.groups is None else TESTED_ROWS // GROUP_SIZES
    by_content = np.lexsort((index.labels, index.place_of_row))
    tested = np.random.default_rng(random_state).permutation(by_content)[:count]
    # Fewer rows want a smaller k, so a few of those stand beside the best.
    k = np.unique([1, cv.best_k // 4 | 1, cv.best_k // 2 | 1, cv.best_k])
    k = k[k <= largest_k(index, size)]
    smallest = max(size // 2, 1)

    def at(size: int, index: Index = index, depth: int | None = None) -> CompleteCV:
        fitting = k[k <= largest_k(index, size)]
        return cross_validate(
            index, cv.classes, fitting, size, ties, TOLERANCE, depth, n_jobs, tested, TESTS
        )

    if index.groups is None:
        law = RankLaw(rows, max(smallest, k[-1]), k)
        half = single = at(size, depth=max(int(law.depths(TOLERANCE).max()), 50))
        sizes = np.unique(np.linspace(smallest, rows - 1, 16).astype(np.int64))
        curve = curve_from_profile(half, rows, sizes)
    else:
        half = at(size)
        alone = Index(index.places[index.place_of_row], index.labels, index.metric)
        single = at(rows - 1, alone, max(int(k[-1]), 50))
        sizes = np.unique(np.linspace(smallest, index.units - 1, GROUP_SIZES).astype(np.int64))
        error = np.full((len(sizes), len(k)), np.nan)
        for line, one in zip(error, sizes.tolist(), strict=True):
            line[k <= largest_k(index, one)] = at(one).error
        curve = LearningCurve(sizes, k, error, np.zeros_like(error))

    # What the sample's rows say of the whole table's is their change, and not their level.
    shift = cv.best_error - cv.best_row_error[tested].mean()
    gains = half.best_row_error - cv.best_row_error[tested]
    gain = float(gains.mean())
    # Three, because choosing k flatters the larger size more: two was passed by pure noise.
    helps = gain > max(NOTICEABLE, 3 * standard_error(gains, half.groups))
    curve = LearningCurve(sizes, k, (curve.error + shift).clip(0, 1), curve.truncation)
    return MoreData(size, cv.best_error + gain, gain, helps), curve, single.profile[:, 0]
