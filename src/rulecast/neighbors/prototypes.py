"""A subset of rows that serves 1-NN as well as all of them, by complete cross-validation."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rulecast.compiling import kernel
from rulecast.errors import InputError
from rulecast.neighbors.checks import Booleans, Floats, Integers, check_table, check_train_size
from rulecast.neighbors.distances import Metric, shuffled_rows
from rulecast.neighbors.search import Index, Neighborhoods
from rulecast.neighbors.splits import RankLaw
from rulecast.neighbors.voting import class_shares

LEFT_OUT = 1e-4  # Of each row's error, while selecting.


@dataclass(frozen=True)
class Prototypes:
    """The chosen rows. The errors are of 1-NN, ties averaged, on folds the selection never saw.

    Attributes
    ----------
    rows : ndarray of int
        The rows kept.
    share : float
        Their share of all rows.
    error : float
        The error with the chosen rows alone.
    standard_error : float
        That of `error`.
    error_with_all_rows : float
        The error with no selection.
    """

    rows: Integers = field(repr=False)
    share: float
    error: float
    standard_error: float
    error_with_all_rows: float


class Lists(NamedTuple):
    """Each row's nearest rows, the rows that list each row, and the weight of each rank."""

    nearest: Integers
    start: Integers
    listers: Integers
    labels: Integers
    weights: Floats


def select_prototypes(
    X: ArrayLike,
    y: ArrayLike,
    train_size: float = 0.8,
    *,
    slack: float = 0.01,
    folds: int = 5,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Prototypes:
    """Delete rows, the most harmful first, while the error of 1-NN over all splits holds.

    Each class keeps at least one row.

    Parameters
    ----------
    X : array-like of shape (rows, features)
        The rows, or their distances if `metric` is "precomputed".
    y : array-like of shape (rows,)
        Their classes. A tied vote goes to the smallest.
    train_size : int or float, default=0.8
        The training rows: a count if an int, and a share if a float.
    slack : float, default=0.01
        A row goes if that adds no more than this many misclassified rows.
    folds : int, default=5
        The selection's own criterion flatters it, so the error is measured by selecting afresh
        within each of so many folds.
    metric : str or callable, default="euclidean"
        As in scikit-learn's `NearestNeighbors`.
    metric_params : dict, optional
        The metric's own arguments.
    random_state : int, default=0
        The seed.
    n_jobs : int, optional
        Threads, as in joblib.

    Returns
    -------
    Prototypes
        The rows kept, and their error.
    """
    distance = Metric(metric, metric_params)
    points, _, labels = check_table(X, y, metric)
    share = check_train_size(train_size, len(points)) / len(points)
    if not 2 <= folds <= len(points) // 2:
        raise InputError(f"folds must be from 2 to half of the {len(points)} rows, not {folds}.")
    if not slack >= 0:
        raise InputError(f"slack must be 0 or more, not {slack}.")
    order = shuffled_rows(points, labels, distance, random_state)

    def take(rows: Integers, columns: Integers) -> Floats:
        return points[np.ix_(rows, columns)] if distance.precomputed else points[rows]

    def select(rows: Integers) -> Integers:
        return rows[_select(take(rows, rows), labels[rows], distance, share, slack, n_jobs)]

    def mistakes(train: Integers, test: Integers) -> float:
        index = Index(take(train, train), labels[train], distance)
        votes = class_shares(index, take(test, train), 1, n_jobs=n_jobs)
        return len(test) - float(votes[labels[test, None] == np.arange(votes.shape[1])].sum())

    by_class = order[np.argsort(labels[order], kind="stable")]
    selected = unselected = 0.0
    for fold in range(folds):
        test = by_class[fold::folds]
        train = order[~np.isin(order, test)]
        selected += mistakes(select(train), test)
        unselected += mistakes(train, test)
    rows, total = np.sort(select(order)), len(points)
    error = selected / total
    spread = float(np.sqrt(error * (1 - error) / total))
    return Prototypes(rows, len(rows) / total, error, spread, unselected / total)


def _select(
    X: Floats, labels: Integers, metric: Metric, share: float, slack: float, n_jobs: int | None
) -> Booleans:
    """Search among the rows that remain, delete what can go, and repeat until none can."""
    law = RankLaw(len(X), min(max(int(share * len(X)), 1), len(X) - 1), np.array([1]))
    weights = law.weights(law.depths(LEFT_OUT))[:, 0].copy()
    kept = np.ones(len(X), bool)
    while True:
        # Lists longer than the weights let later neighbours move up as earlier ones go.
        nearest = _nearest_rows(
            Index(X, labels, metric, np.flatnonzero(kept)), 24 + 3 * len(weights), n_jobs
        )
        listed = np.argsort(nearest, axis=None, kind="stable")
        start = np.searchsorted(nearest.ravel()[listed], np.arange(len(X) + 1))
        lists = Lists(nearest, start, listed // nearest.shape[1], labels, weights)
        remaining = np.bincount(labels[kept], minlength=labels.max() + 1)
        before, last = kept.sum(), None
        while last != kept.sum():
            last = kept.sum()
            costs = _costs(lists, kept)
            candidates = np.flatnonzero(kept & (costs <= slack))
            candidates = candidates[np.argsort(costs[candidates].round(9), kind="stable")]
            _delete(candidates, lists, kept, remaining, slack)
        if last == before:
            return kept


def _nearest_rows(index: Index, depth: int, n_jobs: int | None) -> Integers:
    def rows(block: Neighborhoods) -> tuple[Integers, Integers]:
        return block.queries, index.first_rows(block, depth)

    nearest = np.empty((len(index.places), min(depth, len(index.members))), np.int64)
    for places, found in index.map(rows, index.places, depth, n_jobs):
        nearest[places] = found
    return nearest[index.place_of_row]


@kernel
def _costs(lists: Lists, kept: Booleans) -> Floats:
    costs = np.full(len(kept), np.inf)
    for row in range(len(kept)):
        if kept[row]:
            costs[row] = _cost(row, lists, kept)
    return costs


@kernel
def _delete(
    candidates: Integers, lists: Lists, kept: Booleans, remaining: Integers, slack: float
) -> None:
    """Delete each candidate in turn, if it can still go after those before it."""
    for row in candidates:
        if remaining[lists.labels[row]] > 1 and _cost(row, lists, kept) <= slack:
            kept[row] = False
            remaining[lists.labels[row]] -= 1


@kernel
def _cost(candidate: int, lists: Lists, kept: Booleans) -> float:
    """The rise in misclassified rows if the candidate went. Past a list's end, a row is wrong."""
    nearest, start, listers, labels, weights = lists
    cost = 0.0
    for row in listers[start[candidate] : start[candidate + 1]]:
        rank, passed = 0, 0
        for neighbor in nearest[row]:
            if neighbor == row or not kept[neighbor]:
                continue
            if rank - passed == len(weights):
                break
            if labels[neighbor] == labels[row]:
                cost += weights[rank] if rank < len(weights) else 0.0
                cost -= weights[rank - passed] if neighbor != candidate else 0.0
            passed += neighbor == candidate
            rank += 1
    return cost
