"""Rows ranked by how likely their label is wrong."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulecast.compiling import kernel
from rulecast.errors import InputError
from rulecast.neighbors.checks import (
    Floats,
    Integers,
    check_groups,
    check_k,
    check_labels,
    check_table,
    check_train_size,
)
from rulecast.neighbors.distances import Metric
from rulecast.neighbors.fitting import AnyScaling, Prepared, Request, prepare
from rulecast.neighbors.search import Index, Neighborhoods, Sites, count_classes
from rulecast.neighbors.splits import RankLaw
from rulecast.table.frames import require_same_order

TRAINING_SHARE = 0.125
LEFT_OUT = 0.01  # Of a row's votes.
POOLED_ROWS = 10_000  # A larger table has only its chosen distance searched.
WORST_RIVAL = 1.25  # Times the chosen distance's error.


@dataclass(frozen=True)
class Suspects:
    """Rows, the most suspect first. A score ranks: it is not the chance of a wrong label.

    Attributes
    ----------
    rows : ndarray of int
        The rows' numbers.
    score : ndarray
        1 if no neighbour speaks for the row's class, and 0.5 if as many do as is usual for it.
    label : ndarray
        Its label.
    suggested : ndarray
        The class that they speak for most, against what is usual for each. It may be its own.
    """

    rows: Integers
    score: Floats
    label: NDArray[Any]
    suggested: NDArray[Any]


def suspect_rows(
    X: Any,
    y: ArrayLike,
    k: int = 1,
    train_size: float | None = None,
    *,
    count: int | None = None,
    groups: Any = None,
    scaling: AnyScaling = "auto",
    weigh_columns: bool = True,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> Suspects:
    """Rank rows by how much their neighbours speak for another class, given each class's rate.

    The votes are those of all splits with a small training set. That asks a wide neighbourhood,
    the nearest rows most.

    Parameters
    ----------
    X : table
        Columns of any type, or the rows' distances if `metric` is "precomputed".
    y : array-like of shape (rows,)
        Their classes.
    k : int, default=1
        The number of neighbours.
    train_size : int or float, optional
        A count or a share. By default an eighth of the rows, or three for each class if that is
        more.
    count : int, optional
        Keep only so many of the first rows.
    groups : array-like of shape (rows,) or False, optional
        Rows of one group do not speak for each other. By default, groups are looked for.
    scaling, weigh_columns, metric, metric_params
        As in `NeighborsClassifierCV`.
    n_jobs : int, optional
        Threads, as in joblib.

    Returns
    -------
    Suspects
        The most suspect first.
    """
    require_same_order(X, y=y)
    distance = Metric(metric, metric_params)
    if distance.takes_arrays:
        rows, classes, labels = check_table(X, y, metric)
        indexes: Iterable[Index] = [
            Index(rows, labels, distance, groups=check_groups(groups, len(rows)))
        ]
    else:
        classes, labels = check_labels(y)
        request = Request(
            metric=distance, scaling=scaling, weigh_columns=weigh_columns, n_jobs=n_jobs
        )
        indexes = advisers(prepare(X, labels, groups, request))
    return rank_suspects(indexes, classes, k, train_size, count, n_jobs)


def advisers(prepared: Prepared) -> Iterable[Index]:
    """The chosen distance, and its close rivals, since each is misled by other rows."""
    yield (index := prepared.index)
    (chosen, *others), errors = prepared.selection.distances, prepared.selection.errors
    for distance in others if prepared.table.rows <= POOLED_ROWS else ():
        if errors[distance.name] <= WORST_RIVAL * errors[chosen.name]:
            points = distance.points(prepared.table)
            yield Index(points, index.labels, index.metric, groups=index.groups)


def rank_suspects(
    indexes: Iterable[Index],
    classes: NDArray[Any],
    k: int = 1,
    train_size: float | None = None,
    count: int | None = None,
    n_jobs: int | None = None,
) -> Suspects:
    """`suspect_rows` on rows that are already indexed, under one distance or several."""
    if count is not None and count < 0:
        raise InputError(f"count must be 0 or more, not {count}.")
    others = iter(indexes)
    labels = (index := next(others)).labels
    total, own = len(labels), (np.arange(len(labels)), labels)
    if train_size is None:
        train_size = min(max(int(TRAINING_SHARE * total), 3 * len(classes), k), total - 1)
    size = check_train_size(train_size, total)
    law = RankLaw(total, size, np.arange(1, check_k(k, size).max() + 1))
    weights = law.weights(law.depths(LEFT_OUT)).sum(axis=1)
    votes = _votes(index, weights, n_jobs) + sum(_votes(one, weights, n_jobs) for one in others)

    votes += 1e-15  # A row that has no voter leans nowhere.
    shares, counts = votes / votes.sum(axis=1, keepdims=True), np.bincount(labels)
    # A row of a rare class gets few votes even when it is right. But a class that gets less than
    # its share of the table is scattered, and its rows are suspect indeed.
    usual = np.maximum(np.bincount(labels, shares[own]) / counts, counts / total)
    support = (shares / usual).round(12)  # Or the order of a sum would settle draws.
    suggested, score = support.argmax(axis=1), 1 / (1 + support[own])
    rows = np.lexsort((labels, index.place_of_row, -score))[:count]
    return Suspects(rows, score[rows], classes[labels[rows]], classes[suggested[rows]])


def _votes(index: Index, weights: Floats, n_jobs: int | None) -> Floats:
    """Rows by classes: what each hears from its neighbours, and from those that it is near to."""
    sites, entry_of_row = count_classes(index.site_of_row, index.kinds())
    votes, grouped = np.zeros((len(sites.size), index.classes)), index.groups is not None
    mates = 1 if index.groups is None else int(np.quantile(np.bincount(index.groups), 0.9))
    depth, reached = len(weights) + min(mates, 500), np.append(0, np.cumsum(weights))
    for block in index.map(lambda block: block, index.places, depth, n_jobs):
        _exchange(block, sites, reached, depth, grouped, votes)
    return votes[entry_of_row]


@kernel
def _exchange(
    block: Neighborhoods, sites: Sites, reached: Floats, depth: int, grouped: bool, votes: Floats
) -> None:
    """Add the votes between each row and its neighbours. Tied rows share their places' weights."""
    (start, kind, size), classes, last = sites, votes.shape[1], len(reached) - 1
    for line, query in enumerate(block.queries):
        neighbors, ranks = block.sites[line], block.ranks[line]
        for own in range(start[query], start[query + 1]):
            own_group, own_label = divmod(kind[own], classes)
            passed = seen = first = 0
            while passed < last and seen < depth and first < len(neighbors):
                end, tied = first, 0
                while end < len(neighbors) and ranks[end] == ranks[first]:
                    for entry in range(start[neighbors[end]], start[neighbors[end] + 1]):
                        seen += size[entry]
                        if not grouped or kind[entry] // classes != own_group:
                            tied += size[entry] - (entry == own)
                    end += 1
                weight = (reached[min(passed + tied, last)] - reached[passed]) / max(tied, 1)
                for site in neighbors[first:end]:
                    for entry in range(start[site], start[site + 1]):
                        group, label = divmod(kind[entry], classes)
                        if not grouped or group != own_group:
                            votes[own, label] += weight * (size[entry] - (entry == own))
                            votes[entry, own_label] += weight * (size[own] - (entry == own))
                passed, first = passed + tied, end
