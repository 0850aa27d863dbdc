"""Rows ranked by how likely their label is wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecast.errors import InputError
from rulecast.neighbors.checks import Floats, Integers, check_table
from rulecast.neighbors.cross_validation import cross_validate
from rulecast.neighbors.distances import Metric
from rulecast.neighbors.search import Index
from rulecast.neighbors.voting import class_shares

ADVISERS = 10  # Neighbours that suggest another label.


@dataclass(frozen=True)
class Suspects:
    """Rows, the most suspect first. A score ranks: it is not the chance of a wrong label.

    Attributes
    ----------
    rows : ndarray of int
        The rows' numbers.
    score : ndarray
        The share of splits in which the row is misclassified.
    label : ndarray
        Its label.
    suggested : ndarray
        The commonest label among its ten nearest rows. It may be its own.
    """

    rows: Integers
    score: Floats
    label: NDArray[Any]
    suggested: NDArray[Any]


def suspect_rows(
    X: ArrayLike,
    y: ArrayLike,
    k: int = 1,
    train_size: float | None = None,
    *,
    count: int | None = None,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> Suspects:
    """Rank rows by their error over all splits with a small training set.

    A small training set asks a wide neighbourhood, the nearest rows most.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        The rows, or their distances if `metric` is "precomputed".
    y : array-like of shape (rows,)
        Their classes. A tied vote goes to the smallest.
    k : int, default=1
        The number of neighbours.
    train_size : int or float, optional
        A count or a share. By default a tenth of the rows, or three for each class if that is more.
    count : int, optional
        Keep only so many of the first rows.
    metric : str or callable, default="euclidean"
        As in scikit-learn's `NearestNeighbors`.
    metric_params : dict, optional
        The metric's own arguments.
    n_jobs : int, optional
        Threads, as in joblib.

    Returns
    -------
    Suspects
        The most suspect first.
    """
    distance = Metric(metric, metric_params)
    rows, classes, labels = check_table(X, y, metric)
    index = Index(rows, labels, distance)
    return rank_suspects(index, classes, k, train_size, count, n_jobs)


def rank_suspects(
    index: Index,
    classes: NDArray[Any],
    k: int = 1,
    train_size: float | None = None,
    count: int | None = None,
    n_jobs: int | None = None,
) -> Suspects:
    """`suspect_rows` on rows that are already indexed."""
    if count is not None and count < 0:
        raise InputError(f"count must be 0 or more, not {count}.")
    total = len(index.labels)
    if train_size is None:
        train_size = min(max(total // 10, 3 * len(classes), k), total - 1)
    result = cross_validate(index, classes, [k], train_size, tolerance=1e-6, n_jobs=n_jobs)
    score = result.row_error[:, 0]
    rows = np.lexsort((index.labels, index.place_of_row, -score))[:count]
    labels, voters = index.labels[rows], min(ADVISERS + 1, total)
    places, place_of_row = np.unique(index.place_of_row[rows], return_inverse=True)
    shares = class_shares(index, index.places[places], voters, n_jobs=n_jobs)[place_of_row]
    # Take the row's own vote back. Among more copies than voters, it had only a part of one.
    copies = index.sizes[index.site_of_row[rows]]
    shares[np.arange(len(rows)), labels] -= 1 / np.maximum(copies, voters)
    return Suspects(rows, score[rows], classes[labels], classes[shares.round(12).argmax(axis=1)])
