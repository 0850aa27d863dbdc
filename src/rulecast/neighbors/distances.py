"""A metric, and whole rows of the distance matrix under it, a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import DistanceMetric, pairwise_distances
from sklearn.neighbors import VALID_METRICS

from rulecast.compiling import kernel
from rulecast.errors import InputError
from rulecast.neighbors.checks import Floats, Integers, check_choice

# Distances this close, relative to their size, are equal but for rounding. Otherwise the order
# of the columns, which is the order of a sum, would decide which neighbour is nearer.
TIE_TOLERANCE = 1e-11
BLOCK_DISTANCES = 1 << 21


@dataclass(frozen=True)
class Metric:
    """A scikit-learn metric: its name or a function, and its parameters."""

    name: Any = "euclidean"
    parameters: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if not callable(self.name):
            check_choice(
                self.name, "metric", sorted(set().union(*VALID_METRICS.values()) - {"pyfunc"})
            )

    @property
    def precomputed(self) -> bool:
        return bool(self.name == "precomputed")

    @property
    def takes_arrays(self) -> bool:
        return takes_arrays(self.name, self.parameters)

    @property
    def euclidean(self) -> bool:
        if self.name == "minkowski":
            return self.parameters in (None, {}, {"p": 2})
        return self.name in ("euclidean", "l2")

    def tied_up_to(self, distances: Floats) -> Floats:
        """The largest values that count as equal to these distances."""
        # These two are one minus a number near one: their rounding does not shrink with them.
        rounding = 1e-14 if self.name in ("cosine", "correlation") else 0.0
        return distances * (1 + TIE_TOLERANCE) + rounding


def takes_arrays(name: Any, parameters: dict[str, Any] | None) -> bool:
    """Whether a metric gives the columns a meaning of its own, which encoding would spoil."""
    own = ("precomputed", "haversine", "mahalanobis", "seuclidean", "nan_euclidean")
    return callable(name) or bool(parameters) or name in own


def check_distances(distances: Floats) -> Floats:
    if not np.isfinite(distances).all():
        raise InputError("The metric gives NaN or infinity for some pair of rows.")
    return distances


def distinct_rows(X: Floats) -> tuple[Integers, Integers]:
    """One row number for each distinct row, and each row's place among those.

    Their order depends on the values alone, so what follows it ignores the order of the rows.
    """
    whole_rows = np.ascontiguousarray(X + 0.0).view(f"V{8 * X.shape[1]}")  # -0.0 + 0.0 is 0.0.
    _, first, places = np.unique(whole_rows.ravel(), return_index=True, return_inverse=True)
    return first, places


def shuffled_rows(X: Floats, labels: Integers, metric: Metric, random_state: int) -> Integers:
    """Row numbers in a random order that is the same however the table was sorted."""
    places = np.arange(len(X)) if metric.precomputed else distinct_rows(X)[1]
    return np.random.default_rng(random_state).permutation(np.lexsort((labels, places)))


def distance_blocks(
    queries: Floats, X: Floats, metric: Metric, chosen: Integers | None = None
) -> Iterator[tuple[Integers, Floats]]:
    """Row numbers of some queries, with their distances to every row of X."""
    chosen = np.arange(len(queries)) if chosen is None else chosen
    step = max(16, BLOCK_DISTANCES // len(X))
    if metric.euclidean:
        center = X.mean(axis=0)
        centered = X - center
        norms = np.einsum("ij,ij->i", centered, centered)
    for start in range(0, len(chosen), step):
        rows = chosen[start : start + step]
        block = queries[rows]
        if metric.euclidean:
            moved = block - center
            distances = moved @ centered.T
            _finish_euclidean(distances, block, X, np.einsum("ij,ij->i", moved, moved), norms)
        elif metric.precomputed:
            distances = block
        else:
            distances = _pairwise(block, X, metric)
        yield rows, check_distances(distances)


def _pairwise(queries: Floats, X: Floats, metric: Metric) -> Floats:
    parameters = metric.parameters or {}
    if callable(metric.name) or metric.name in VALID_METRICS["brute"]:
        distances = pairwise_distances(queries, X, metric=metric.name, **parameters)
    else:
        distances = DistanceMetric.get_metric(metric.name, **parameters).pairwise(queries, X)
    return np.ascontiguousarray(distances, dtype=np.float64)


@kernel
def _finish_euclidean(
    products: Floats, queries: Floats, X: Floats, query_norms: Floats, norms: Floats
) -> None:
    """Turn dot products into distances, summing afresh wherever cancellation lost digits."""
    for query in range(len(queries)):
        for row in range(len(X)):
            size = query_norms[query] + norms[row]
            squared = size - 2 * products[query, row]
            if squared < 1e-3 * size:
                squared = 0.0
                for column in range(X.shape[1]):
                    squared += (queries[query, column] - X[row, column]) ** 2
            products[query, row] = np.sqrt(squared)
