"""Tayanov's classifier (5): compare the classes' densities of distance at one point, θ."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from rulecast.compiling import kernel
from rulecast.errors import InputError
from rulecast.neighbors.checks import Floats, Integers
from rulecast.neighbors.distances import Metric, distance_blocks, shuffled_rows
from rulecast.neighbors.estimator import DistanceClassifier

TUNING_ROWS = 2000
BANDWIDTHS = 2.0 ** -np.arange(0, 9, 0.5)  # As shares of the typical distance.


class DensityRatioClassifier(DistanceClassifier):
    """The class c with the largest ln s_c + ln p_c(θ).

    s_c is the size of the class, and p_c a Gaussian kernel estimate of the density of the
    distances from the query to its rows.

    Parameters
    ----------
    theta : float, default=0.0
        The distance at which densities are compared, in the unit of the distances.
    bandwidth : float or "auto", default="auto"
        In the same unit, and one for all classes. "auto" takes the one with the best leave-one-out
        Brier score, on up to 2,000 rows.
    threshold : float or array-like, default=0.0
        For two classes, what the log ratio of the second to the first must exceed. For any number
        of classes, one value for each, taken off its score. It moves `predict` and
        `decision_function`, and leaves `predict_proba` alone.
    metric : str or callable, default="euclidean"
        As in scikit-learn's `NearestNeighbors`.
    metric_params : dict, optional
        The metric's own arguments.
    random_state : int, default=0
        Picks the rows that tune the bandwidth on a larger table.

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth in use.
    """

    bandwidth_: float
    _metric: Metric
    _rows: Floats
    _columns: Integers
    _starts: Integers

    def __init__(
        self,
        theta: float = 0.0,
        bandwidth: float | Literal["auto"] = "auto",
        threshold: float | ArrayLike = 0.0,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: int = 0,
    ) -> None:
        self.theta = theta
        self.bandwidth = bandwidth
        self.threshold = threshold
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the rows, and choose the bandwidth.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The rows, or their distances if `metric` is "precomputed".
        y : array-like of shape (rows,)
            Their classes.

        Returns
        -------
        self
            The fitted estimator.
        """
        if not isinstance(self.theta, Real) or not 0 <= float(self.theta) < np.inf:
            raise InputError(f"theta must be a distance, 0 or more, not {self.theta!r}.")
        self._metric = Metric(self.metric, self.metric_params)
        rows, labels = self._training_rows(X, y)
        self._thresholds()
        order = shuffled_rows(rows, labels, self._metric, self.random_state)
        # Rows go class by class. `_columns` puts precomputed distances in the same order.
        self._columns = order[np.argsort(labels[order], kind="stable")]
        self._rows = (
            self._columns[:, None] * 1.0 if self._metric.precomputed else rows[self._columns]
        )
        self._starts = np.concatenate([[0], np.cumsum(np.bincount(labels))])
        if self.bandwidth == "auto":
            self.bandwidth_ = self._tune(rows, labels, order[:TUNING_ROWS])
        elif isinstance(self.bandwidth, Real) and 0 < float(self.bandwidth) < np.inf:
            self.bandwidth_ = float(self.bandwidth)
        else:
            raise InputError(f"bandwidth must be 'auto' or above 0, not {self.bandwidth!r}.")
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Scores less the thresholds. For two classes, the second's less the first's.

        Parameters
        ----------
        X : array-like of shape (queries, features)
            The rows to judge, or their distances to the training rows.

        Returns
        -------
        ndarray
            Queries by classes; for two classes, one value for each query.
        """
        scores = self._scores(X) - self._thresholds()
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the size times the density.

        Parameters
        ----------
        X : array-like of shape (queries, features)
            The rows to judge, or their distances to the training rows.

        Returns
        -------
        ndarray
            Queries by classes.
        """
        probabilities: Floats = softmax(self._scores(X), axis=1)
        return probabilities

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of highest score less threshold.

        Parameters
        ----------
        X : array-like of shape (queries, features)
            The rows to judge, or their distances to the training rows.

        Returns
        -------
        ndarray
            A class for each query.
        """
        scores = self._scores(X) - self._thresholds()
        best = scores.max(axis=1, keepdims=True)
        # A draw goes to the smallest label, whichever way the sums happened to round.
        winners = np.argmax(scores >= best - 1e-11 * (1 + np.abs(best)), axis=1)
        predictions: NDArray[Any] = self.classes_[winners]
        return predictions

    def _thresholds(self) -> Floats:
        values, classes = np.asarray(self.threshold, dtype=float), len(self.classes_)
        if values.ndim == 0 and (classes == 2 or values == 0):
            values = np.append(np.zeros(classes - 1), values)
        if values.shape != (classes,) or not np.isfinite(values).all():
            raise InputError(f"threshold needs one finite value for each of the {classes} classes.")
        return values

    def _offsets(self, queries: Floats, chosen: Integers) -> Iterator[tuple[Integers, Floats]]:
        """Blocks of |distance - θ|, from the chosen queries to the rows in class order."""
        for rows, distances in distance_blocks(queries, self._rows, self._metric, chosen):
            if self._metric.precomputed:
                distances = np.take(distances, self._columns, axis=1)
            yield rows, np.abs(distances - self.theta) if self.theta else distances

    def _scores(self, X: ArrayLike) -> Floats:
        queries = self._queries(X)
        scores = np.empty((len(queries), len(self.classes_)))
        for rows, offsets in self._offsets(queries, np.arange(len(queries))):
            scores[rows] = _log_sums(offsets, self._starts, self.bandwidth_, 1)[0]
        return scores

    def _tune(self, X: Floats, labels: Integers, chosen: Integers) -> float:
        position = np.argsort(self._columns)
        typical, losses = 0.0, np.zeros(len(BANDWIDTHS))
        for rows, offsets in self._offsets(X, chosen):
            if not typical and offsets.any():
                typical = float(np.median(offsets[offsets > 0]))
            offsets[np.arange(len(rows)), position[rows]] = np.inf  # Leave each row out.
            scores = _log_sums(offsets, self._starts, typical or 1.0, len(BANDWIDTHS))
            misses = softmax(scores, axis=2)
            misses[:, np.arange(len(rows)), labels[rows]] -= 1
            losses += (misses**2).sum(axis=(1, 2))
        return (typical or 1.0) * float(BANDWIDTHS[np.argmax(losses <= losses.min() + 1e-9)])


@kernel
def _log_sums(offsets: Floats, starts: Integers, widest: float, bandwidths: int) -> Floats:
    """ln Σ exp(-offset² / 2h²) by bandwidth, query and class. Each h is the last over √2."""
    scores = np.empty((bandwidths, len(offsets), len(starts) - 1))
    weights = np.empty(offsets.shape[1])
    for query in range(len(offsets)):
        for label in range(len(starts) - 1):
            members = offsets[query, starts[label] : starts[label + 1]]
            nearest = np.inf
            for offset in members:
                nearest = min(nearest, offset)
            lead = 0.5 * (nearest / widest) ** 2
            count = 0
            for offset in members:  # Relative to the largest term, so that the sum is at least 1.
                exponent = lead - 0.5 * (offset / widest) ** 2
                if exponent > -40:
                    weights[count] = np.exp(exponent)
                    count += 1
            for step in range(bandwidths):
                total, kept = 0.0, 0
                for place in range(count):
                    weight = weights[place]
                    total += weight
                    weights[kept] = weight * weight  # Its weight at the next bandwidth.
                    kept += weight > 1e-9
                scores[step, query, label] = np.log(total) - lead * 2.0**step
                count = kept
    return scores
