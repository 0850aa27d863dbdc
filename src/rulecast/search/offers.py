"""The best condition on each feature of a grid, from its histogram."""

import math

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.rules.conditions import MOST_MEMBERS
from rulecast.search.grid import MISSING
from rulecast.search.target import Floats

RIDGE = 1.0
BAND_WIDTHS = 1, 4, 16, 0  # In codes. Zero is any width.

Sums = NDArray[np.complex128]  # Of the gradient, plus i times the curvature.
Fields = NDArray[np.int64]
Judge = tuple[int, float, float]  # A label's sign, and the comb's curvature and jump.


@inner
def _score(total: complex, judge: Judge, bar: float) -> float:
    """Twice Bennett's exponent, or 0 where that is surely below the bar."""
    sign, curvature, jump = judge
    surplus, variance = total.real * sign, total.imag * (1 - total.imag / curvature) + RIDGE
    if surplus <= 0 or variance <= 0 or surplus * surplus <= bar * variance:
        return 0.0
    ratio = surplus * jump / variance
    return 2 * variance / jump**2 * ((1 + ratio) * math.log1p(ratio) - ratio)


@kernel
def scores_of(sums: Sums, sign: int, curvature: float, jump: float) -> Floats:
    scores = np.empty(len(sums))
    for index in range(len(sums)):
        scores[index] = _score(sums[index], (sign, curvature, jump), 0.0)
    return scores


@kernel
def offers(
    sums: Sums,
    sizes: NDArray[np.int64],
    ordered: NDArray[np.bool_],
    directions: NDArray[np.int8],
    judge: Judge,
) -> tuple[Floats, Fields]:
    """Each feature's best score, and its condition: a code, a side and whether it takes missing
    values; or some categories, of which each but the first has paid for its luck.
    """
    scores, fields = np.zeros(len(sums)), np.full((len(sums), MOST_MEMBERS), -1)
    for at in range(len(sums)):
        if ordered[at]:
            scores[at] = _best_cut(sums[at], sizes[at], directions[at], judge, fields[at])
        else:
            scores[at] = _best_members(sums[at], sizes[at], judge, fields[at])
    return scores, fields


@inner
def _best_cut(sums: Sums, size: int, direction: int, judge: Judge, best: Fields) -> float:
    top = 0.0
    for missing in range(2 if sums[MISSING].imag > 0 else 1):
        for above in range(2):
            if direction == 1 - 2 * above:
                continue
            total = sums[MISSING] * missing
            for taken in range(size + 1 - missing):
                score = _score(total, judge, top)
                if score > top:
                    top, best[1], best[2] = score, above, missing
                    best[0] = size - 1 - taken if above else taken - 1
                total += sums[size - 1 - taken if above else taken]
    return top


@inner
def _best_members(sums: Sums, size: int, judge: Judge, best: Fields) -> float:
    top, total = 0.0, 0j
    for member in range(MOST_MEMBERS):
        luck = 2 * member * math.log(size + 1)
        for place in range(size + 1):
            code = place if place < size else MISSING
            if code != best[0] and code != best[1] and code != best[2] and sums[code].imag > 0:
                score = _score(total + sums[code], judge, top) - luck
                if score > top:
                    top, best[member] = score, code
        if best[member] < 0:
            break
        total += sums[best[member]]
    return top


@kernel
def bands(
    sums: Sums, sizes: Fields, free: NDArray[np.bool_], judge: Judge
) -> tuple[Floats, Fields]:
    """On each `free` feature, the best run of codes that no cut from one end would show: its score,
    and its first and last code. It is a narrow one, or the one with the most surplus.
    """
    scores, fields = np.zeros(len(sums)), np.zeros((len(sums), 2), np.int64)
    for at in range(len(sums)):
        own, top = sums[at], 0.0
        for width in BAND_WIDTHS:
            total, first = 0j, 1
            for code in range(1, sizes[at] - 1 if free[at] else 0):
                if width and code > width:
                    total, first = total - own[first], first + 1
                elif not width and total.real * judge[0] < 0:
                    total, first = 0j, code
                total += own[code]
                score = _score(total, judge, top)
                if score > top:
                    top, fields[at, 0], fields[at, 1] = score, first, code
        scores[at] = top
    return scores, fields
