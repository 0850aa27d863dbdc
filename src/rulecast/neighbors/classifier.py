"""kNN that picks its own k by complete cross-validation."""

from collections.abc import Iterable
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray

from rulecast.neighbors.checks import Floats, Ties
from rulecast.neighbors.cross_validation import cross_validate
from rulecast.neighbors.distances import Metric
from rulecast.neighbors.estimator import DistanceClassifier
from rulecast.neighbors.search import Index
from rulecast.neighbors.voting import class_shares


class NeighborsClassifierCV(DistanceClassifier):
    """k nearest neighbours, with the k whose mean error over all splits is lowest.

    With `ties="average"`, rows tied for the last of the k places share those votes evenly, so no
    prediction depends on the order of the rows.

    Parameters
    ----------
    k : int or iterable of int, optional
        One or more numbers of neighbours. None means 1 to 30, as far as the training size allows.
    train_size : int or float, default=0.9
        The training rows: a count if an int, and a share if a float.
    ties : {"average", "index"}, default="average"
        Average over every order of equally distant rows, or take the lower index first.
    metric : str or callable, default="euclidean"
        As in scikit-learn's `NearestNeighbors`.
    metric_params : dict, optional
        The metric's own arguments.
    n_jobs : int, optional
        Threads, as in joblib.

    Attributes
    ----------
    k_ : int
        The chosen k.
    best_score_ : float
        Its accuracy over all splits.
    cv_results_ : CompleteCV
        The errors of every k that was tried.
    """

    def __init__(
        self,
        k: int | Iterable[int] | None = None,
        train_size: float = 0.9,
        ties: Ties = "average",
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.train_size = train_size
        self.ties = ties
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the rows, and choose k.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The rows, or their distances if `metric` is "precomputed".
        y : array-like of shape (rows,)
            Their classes. A tied vote goes to the smallest.

        Returns
        -------
        self
            The fitted estimator.
        """
        metric = Metric(self.metric, self.metric_params)
        self._index = Index(*self._training_rows(X, y), metric)
        self.cv_results_ = cross_validate(
            self._index, self.classes_, self.k, self.train_size, self.ties, n_jobs=self.n_jobs
        )
        self.k_ = self.cv_results_.best_k
        self.best_score_ = 1 - self.cv_results_.best_error
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the k votes.

        Parameters
        ----------
        X : array-like of shape (queries, features)
            The rows to judge, or their distances to the training rows.

        Returns
        -------
        ndarray
            Queries by classes.
        """
        queries = self._queries(X)
        return class_shares(self._index, queries, self.k_, self.ties, self.n_jobs)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with the most votes.

        Parameters
        ----------
        X : array-like of shape (queries, features)
            The rows to judge, or their distances to the training rows.

        Returns
        -------
        ndarray
            A class for each query.
        """
        winners = self.predict_proba(X).argmax(axis=1)
        predictions: NDArray[Any] = self.classes_[winners]
        return predictions
