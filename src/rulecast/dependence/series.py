"""A series whose only sign of time is the order of its rows.

Neighbours are alike in other files too. In a sorted one, a column runs one way, and rows a tenth
of the file apart are nearly as alike as neighbours. In one that is listed by region or household,
a few columns stand still and then jump. In a series, columns creep and wander off.
"""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from rulecast.table.codes import Codes, codes_of
from rulecast.table.schema import Table

LEAST_ROWS, JUDGED_ROWS = 40, 20_000
NEAR = 8  # Rows at most so far apart are neighbours.
CLEAR = 4.0  # Standard errors of the correlation of neighbours' outcomes,
FAINT = 0.1  # which is at least this.
SLOW = 0.5  # The least correlation of a wandering column from row to row,
FADING = 0.15  # and what it loses at least over a tenth of the file.
ADDING = 2.5  # Four steps of a smooth column go so far, squared, in units of one step.
VERY_SLOW = 0.9  # One such smooth column is enough. Of others, it takes a third of the numbers,
MOST = 0.75  # or this share if they are rough.
LONG_RUN = 10  # Of groups that come in shorter runs, the first rows stand for all.
FEW_RUNS = 4  # A column that changes no more often may be a switch that was thrown.
ONE_WAY = 0.9  # The share of its steps that a column takes one way, if sorted within another.


def is_series(table: Table, outcomes: NDArray[np.int64], groups: Codes | None) -> bool:
    """`outcomes` are classes or ranks. That the rows of one group are alike makes no series."""
    rows = np.arange(min(table.rows, JUDGED_ROWS))
    if groups is not None:
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        if len(starts) * LONG_RUN > table.rows:
            rows = starts[:JUDGED_ROWS]
        elif not _carries_over(outcomes, starts[1:]):
            return False
    if len(rows) < LEAST_ROWS or not _persists(outcome := outcomes[rows]):
        return False
    if _runs_if_sorted(outcomes):
        return False
    head = table if len(rows) == table.rows else table.take(rows)
    columns = [(one.ordered, codes_of(head.values[one.name])) for one in table.columns]
    varied = [codes for _, codes in columns if codes.any()]
    if not any(_correlation(one, 1) > SLOW for one in varied):
        return False
    numbers = [codes for ordered, codes in columns if ordered and codes.max() >= FEW_RUNS]
    runs = list(map(_runs_if_sorted, varied))
    if max(runs, default=0) > FEW_RUNS or any(map(_goes_one_way, [outcome, *numbers])):
        return False
    # What goes with a sorted column, such as size with species, changes with it and no more.
    if switches := [np.diff(one, prepend=0) != 0 for one in compress(varied, runs)]:
        parts = np.cumsum(np.any(switches, axis=0))
        sizes = np.bincount(parts).clip(1)
        numbers = [one - (np.bincount(parts, one) / sizes)[parts] for one in numbers]
    creeping = [one for one in numbers if _creeps(one)]
    smooth = [_correlation(one, 1) for one in creeping if _is_smooth(one)]
    if smooth and (len(smooth) >= len(numbers) / 3 or max(smooth) > VERY_SLOW):
        return True
    if len(creeping) >= max(MOST * len(numbers), 2):  # A series that is measured with noise.
        return True
    # Columns of few values cannot creep. Then nearly all must wander, with none sorted.
    return len(varied) > 1 and not switches and sum(map(_wanders, varied)) >= 0.9 * len(varied)


def _correlation(codes: Codes, *lags: int) -> float:
    """One less half the mean squared step, in variances. A trend does not distort it.

    Of several lags, it is the mean.
    """
    centred, squares = codes - codes.sum() / len(codes), 0.0
    for lag in lags:
        steps = centred[lag:] - centred[:-lag]
        squares += steps.dot(steps) / len(steps) / len(lags)
    return float(1 - squares / (2 * centred.dot(centred) / len(codes) + 1e-300))


def _persists(codes: Codes) -> bool:
    error, first = len(codes) ** -0.5, _correlation(codes, 1)
    if first < error or first > max(CLEAR * error, FAINT):  # Most tables are settled at once.
        return bool(first >= error)
    mean = _correlation(codes, *range(1, NEAR + 1))
    return bool(mean > max(CLEAR * error / NEAR**0.5, FAINT))


def _carries_over(codes: Codes, starts: Codes) -> bool:
    """Whether each run of a group takes up where the last one stopped, as weeks do."""
    steps = (codes[starts] - codes[starts - 1]).astype(np.float64)
    correlation = 1 - steps @ steps / max(len(steps), 1) / (2 * codes.var() + 1e-300)
    return bool(len(steps) and correlation > min(CLEAR / len(steps) ** 0.5, SLOW))


def _creeps(codes: Codes) -> bool:
    return _wanders(codes) and bool(np.mean(np.diff(codes) != 0) > 0.5)


def _is_smooth(codes: Codes) -> bool:
    """Whether its steps add up. In a file listed by region, a far row is as alike as the next."""
    return 1 - _correlation(codes, 4) > ADDING * (1 - _correlation(codes, 1))


def _wanders(codes: Codes) -> bool:
    if (near := _correlation(codes, 1)) <= SLOW:
        return False
    noise = CLEAR * (2 * max(1 - near, 0) / len(codes)) ** 0.5
    return bool(near - _correlation(codes, len(codes) // 10) > max(FADING, noise))


def _runs_if_sorted(codes: NDArray[np.int64]) -> int:
    """Its runs of equal values, if values repeat and each has one run; or else 0."""
    runs = int(np.count_nonzero(codes[1:] != codes[:-1])) + 1
    is_sorted = runs < ONE_WAY * len(codes) and runs == np.count_nonzero(np.bincount(codes))
    return runs if is_sorted else 0


def _goes_one_way(codes: NDArray[np.int64]) -> bool:
    up, down = np.count_nonzero(codes[1:] > codes[:-1]), np.count_nonzero(codes[1:] < codes[:-1])
    return bool(up + down > FEW_RUNS and max(up, down) > ONE_WAY * (up + down))
