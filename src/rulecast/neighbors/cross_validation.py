"""Complete cross-validation of kNN: the mean test error over all splits, from one search."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecast.errors import InputError
from rulecast.neighbors.checks import (
    Floats,
    Integers,
    Ties,
    check_choice,
    check_groups,
    check_k,
    check_positions,
    check_table,
    check_train_size,
)
from rulecast.neighbors.distances import Metric
from rulecast.neighbors.group_splits import TESTS, group_errors
from rulecast.neighbors.losses import Tested, make_schedule, vote_errors
from rulecast.neighbors.luck import optimism
from rulecast.neighbors.search import Index, Neighborhoods, count_classes
from rulecast.neighbors.splits import RankLaw

TOLERANCE = 1e-12
TESTED_AT_ONCE = 512  # Between these, Python can answer Ctrl-C.


@dataclass(frozen=True)
class CompleteCV:
    """Mean test errors over all splits. The last axis of every array follows `k`.

    Each exact value lies between the one given and that plus `truncation`.

    Attributes
    ----------
    k : ndarray of int
        The numbers of neighbours.
    train_size : int
        The training rows of each split, or its training groups.
    error : ndarray
        The mean test error.
    truncation : ndarray
        The most that the neighbours left out could add.
    depth : ndarray of int
        How many neighbours of each row were used.
    row_error : ndarray
        The error on each row.
    classes : ndarray
        The classes, sorted.
    class_error : ndarray
        The error on each class.
    profile : ndarray
        P(k, m) in row m - 1; NaN below k and past the depth. With groups it has no rows.
    sampling_error : ndarray
        The standard error that sampling adds to `error`. It is 0 where that is exact, as it always
        is without groups.
    groups : ndarray of int or None
        Each row's group, if any rows share one.
    """

    k: Integers
    train_size: int
    error: Floats
    truncation: Floats = field(repr=False)
    depth: Integers = field(repr=False)
    row_error: Floats = field(repr=False)
    classes: NDArray[Any] = field(repr=False)
    class_error: Floats = field(repr=False)
    profile: Floats = field(repr=False)
    sampling_error: Floats = field(repr=False)
    groups: Integers | None = field(repr=False)

    @property
    def best_k(self) -> int:
        """The smallest k whose error is the lowest, but for rounding."""
        highest = self.error + self.truncation
        return int(self.k[highest <= highest.min() + 10 * TOLERANCE].min())

    @property
    def best_error(self) -> float:
        """The error of the best k."""
        return float(self.error[self.k == self.best_k][0])

    @property
    def best_row_error(self) -> Floats:
        """Each row's error under the best k."""
        return self.row_error[:, np.argmax(self.k == self.best_k)]

    @property
    def optimism(self) -> float:
        """An estimate of how much `best_error` is flattered by being the lowest of several.

        It is a bootstrap of the rows, or groups, in its normal approximation.
        """
        return optimism(self.row_error, self.groups)


@dataclass(frozen=True)
class LearningCurve:
    """Mean test errors over all splits: a row for each training size and a column for each k.

    Where k is above the training size, the error is NaN.

    Attributes
    ----------
    train_sizes : ndarray of int
        The training sizes.
    k : ndarray of int
        The numbers of neighbours.
    error : ndarray
        The mean test errors.
    truncation : ndarray
        The most that the neighbours left out could add.
    """

    train_sizes: Integers
    k: Integers
    error: Floats
    truncation: Floats = field(repr=False)


def complete_cv(
    X: ArrayLike,
    y: ArrayLike,
    k: int | Iterable[int] | None = None,
    train_size: float = 0.9,
    ties: Ties = "average",
    *,
    groups: Any = None,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    prototypes: ArrayLike | None = None,
    tolerance: float = TOLERANCE,
    depth: int | None = None,
    n_jobs: int | None = None,
) -> CompleteCV:
    """The mean test error of kNN over every way to choose `train_size` training rows.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        The rows, or their distances if `metric` is "precomputed".
    y : array-like of shape (rows,)
        Their classes. A tied vote goes to the smallest.
    k : int or iterable of int, optional
        One or more numbers of neighbours. None means 1 to 30, as far as the training size allows.
    train_size : int or float, default=0.9
        The training rows, or groups: a count if an int, and a share if a float.
    ties : {"average", "index"}, default="average"
        Average over every order of equally distant rows, or take the lower index first.
    groups : array-like of shape (rows,), optional
        Rows of one group stay on one side of every split. The error is then exact for k = 1, and
        for any k if the splits are few. Elsewhere it comes from sampled splits.
    metric : str or callable, default="euclidean"
        As in scikit-learn's `NearestNeighbors`.
    metric_params : dict, optional
        The metric's own arguments.
    prototypes : array-like, optional
        The only rows that may vote. Fewer than k of them in training counts as an error.
    tolerance : float, default=1e-12
        Look at enough neighbours to leave out no more than this.
    depth : int, optional
        Look at this many neighbours instead.
    n_jobs : int, optional
        Threads, as in joblib.

    Returns
    -------
    CompleteCV
        The errors of each k.
    """
    distance = Metric(metric, metric_params)
    rows, classes, labels = check_table(X, y, metric)
    kept = None if prototypes is None else check_positions(prototypes, len(rows), "prototypes")
    index = Index(rows, labels, distance, kept, check_groups(groups, len(rows)))
    return cross_validate(index, classes, k, train_size, ties, tolerance, depth, n_jobs)


def cross_validate(
    index: Index,
    classes: NDArray[Any],
    k: int | Iterable[int] | None,
    train_size: float,
    ties: Ties = "average",
    tolerance: float = TOLERANCE,
    depth: int | None = None,
    n_jobs: int | None = None,
    tested: Integers | None = None,
    tests: int = TESTS,
) -> CompleteCV:
    """`complete_cv` on rows that are already indexed. Its means are over the `tested` rows.

    With groups, about so many `tests` of a row are made on sampled splits.
    """
    check_choice(ties, "ties", get_args(Ties))
    if not 0 <= tolerance < 1:
        raise InputError(f"tolerance must be at least 0 and below 1, not {tolerance}.")
    rows, groups = len(index.labels), index.groups
    tested = np.arange(rows) if tested is None else tested
    size = check_train_size(train_size, index.units, groups is not None)
    asked = check_k(k, largest_k(index, size))
    rising, places = np.unique(asked, return_inverse=True)
    if groups is None:
        law = RankLaw(rows, size, rising)
        depths = _depths(law, rows, tolerance, depth)
        weights, truncation, sampling = (
            law.weights(depths),
            law.left_out(depths),
            np.zeros(len(rising)),
        )
        row_error, profile = _errors(index, tested, rising, depths, weights, ties, n_jobs)
        error, ranks = (weights * profile).sum(axis=0), np.arange(1, len(profile) + 1)[:, None]
        profile = np.where((ranks >= rising) & (ranks <= depths), profile, np.nan)
    elif depth is None:
        row_error, sampling, truncation, reached = group_errors(
            index, tested, rising, size, ties, tolerance, n_jobs, tests
        )
        error, profile = np.sort(row_error, axis=0).mean(axis=0), row_error[:0]
        depths = np.full(len(rising), reached)
    else:
        raise InputError("depth cannot be set with groups, which are searched as deep as needed.")
    labels = index.labels[tested]
    sums = np.column_stack([np.bincount(labels, own, len(classes)) for own in row_error.T])
    return CompleteCV(
        k=asked,
        train_size=size,
        error=error.clip(0, 1)[places],
        truncation=truncation[places],
        depth=depths[places],
        row_error=row_error[:, places],
        classes=classes,
        class_error=sums[:, places] / np.bincount(labels, None, len(classes)).clip(1)[:, None],
        profile=profile[:, places],
        sampling_error=sampling[places],
        groups=None if groups is None else groups[tested],
    )


def largest_k(index: Index, train_size: int) -> int:
    """The fewest rows that a split trains on."""
    if index.groups is None:
        return train_size
    return int(np.sort(np.bincount(index.groups))[:train_size].sum())


def _depths(law: RankLaw, rows: int, tolerance: float, depth: int | None) -> Integers:
    if depth is None:
        return np.maximum.accumulate(law.depths(tolerance))
    if not isinstance(depth, Integral) or depth < law.k[-1]:
        raise InputError(f"depth must be a whole number, at least k={law.k[-1]}, not {depth}.")
    return np.full(len(law.k), min(depth, rows - 1))


def _errors(
    index: Index,
    wanted: Integers,
    k: Integers,
    depths: Integers,
    weights: Floats,
    ties: Ties,
    n_jobs: int | None,
) -> tuple[Floats, Floats]:
    """Each wanted row's error for each k, and the mean of P(k, m)."""
    schedule = make_schedule(k, depths, weights)
    reach, classes = int(depths[-1]) + 1, index.classes  # A row finds itself too.
    sites, own_site = index.voters(reach, ties)
    labels, own_site = index.labels[wanted], own_site[wanted]
    places, place_of_row = np.unique(index.place_of_row[wanted], return_inverse=True)
    queries = index.places if len(places) == len(index.places) else index.places[places]
    # Rows at one place have one fate if they are alike in class and in their own site.
    fates, fate_of_row = count_classes(place_of_row, labels + classes * (own_site + 1))
    example = np.empty(len(fates.size), np.int64)
    example[fate_of_row] = np.arange(len(labels))

    def score(block: Neighborhoods) -> tuple[Integers, Floats, Floats]:
        block = index.break_ties(block, reach, ties)
        first, counts = fates.start[block.queries], np.diff(fates.start)[block.queries]
        query = np.repeat(np.arange(len(counts)), counts)
        chosen = np.arange(len(query)) + (first - np.cumsum(counts) + counts)[query]
        rows = example[chosen]
        tested = Tested(query, labels[rows], own_site[rows], fates.size[chosen])
        errors, profile = np.zeros((len(rows), len(k))), np.zeros_like(weights)
        for start in range(0, len(rows), TESTED_AT_ONCE):
            part = slice(start, start + TESTED_AT_ONCE)
            some = Tested(*(column[part] for column in tested))
            errors[part], total = vote_errors(
                block.sites, block.ranks, sites, some, schedule, classes
            )
            profile += total
        return chosen, errors, profile

    errors, profile = np.empty((len(example), len(k))), np.zeros_like(weights)
    for chosen, block_errors, block_profile in index.map(score, queries, reach, n_jobs):
        errors[chosen] = block_errors
        profile += block_profile
    return errors.clip(0, 1)[fate_of_row], (profile / len(labels)).clip(0, 1)


def learning_curve(
    X: ArrayLike,
    y: ArrayLike,
    k: int | Iterable[int] = 1,
    train_sizes: Iterable[float] | None = None,
    ties: Ties = "average",
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    prototypes: ArrayLike | None = None,
    tolerance: float = TOLERANCE,
    n_jobs: int | None = None,
) -> LearningCurve:
    """`complete_cv` at many training sizes, from one search.

    The smallest size sets the depth of the search, so the whole curve takes time, but not memory,
    in proportion to the square of the rows.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        The rows, or their distances if `metric` is "precomputed".
    y : array-like of shape (rows,)
        Their classes. A tied vote goes to the smallest.
    k : int or iterable of int, default=1
        One or more numbers of neighbours.
    train_sizes : iterable, optional
        Counts or shares; by default, every size from k up.
    ties : {"average", "index"}, default="average"
        Average over every order of equally distant rows, or take the lower index first.
    metric : str or callable, default="euclidean"
        As in scikit-learn's `NearestNeighbors`.
    metric_params : dict, optional
        The metric's own arguments.
    prototypes : array-like, optional
        The only rows that may vote. Fewer than k of them in training counts as an error.
    tolerance : float, default=1e-12
        Look at enough neighbours to leave out no more than this.
    n_jobs : int, optional
        Threads, as in joblib.

    Returns
    -------
    LearningCurve
        The errors by size and by k.
    """
    distance = Metric(metric, metric_params)
    rows, classes, labels = check_table(X, y, metric)
    kept = None if prototypes is None else check_positions(prototypes, len(rows), "prototypes")
    given = [len(rows) - 1] if train_sizes is None else list(train_sizes)
    if not given:
        raise InputError("train_sizes is empty.")
    sizes = np.array([check_train_size(size, len(rows)) for size in given])
    asked = check_k(k, sizes.max())
    if train_sizes is None:
        sizes = np.arange(asked.min(), len(rows))
    smallest = max(sizes.min(), asked.max())
    depth = len(rows) if smallest > sizes.min() else None
    index = Index(rows, labels, distance, kept)
    result = cross_validate(index, classes, asked, smallest, ties, tolerance, depth, n_jobs)
    return curve_from_profile(result, len(rows), sizes)


def curve_from_profile(result: CompleteCV, rows: int, sizes: Integers) -> LearningCurve:
    """The errors at other training sizes. Below the result's own size, the truncation grows."""
    error, truncation = np.full((2, len(sizes), len(result.k)), np.nan)
    profile = np.nan_to_num(result.profile)
    for place, size in enumerate(sizes):
        fits = result.k <= size
        if fits.any():
            law = RankLaw(rows, size, result.k[fits])
            weights = law.weights(result.depth[fits])
            error[place, fits] = (weights * profile[: len(weights), fits]).sum(axis=0)
            truncation[place, fits] = law.left_out(result.depth[fits])
    return LearningCurve(sizes, result.k, error, truncation)
