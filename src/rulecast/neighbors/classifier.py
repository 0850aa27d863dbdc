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

    The parameters are those of `complete_cv`. With `ties="average"`, rows tied for the last of
    the k places share those votes evenly, so no prediction depends on the order of the rows.

    Attributes
    ----------
    k_ : the chosen k.
    best_score_ : its accuracy over all splits.
    cv_results_ : the `CompleteCV` of every k that was tried.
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
        metric = Metric(self.metric, self.metric_params)
        self._index = Index(*self._training_rows(X, y), metric)
        self.cv_results_ = cross_validate(
            self._index, self.classes_, self.k, self.train_size, self.ties, n_jobs=self.n_jobs
        )
        self.k_ = self.cv_results_.best_k
        self.best_score_ = 1 - self.cv_results_.best_error
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the k votes."""
        queries = self._queries(X)
        return class_shares(self._index, queries, self.k_, self.ties, self.n_jobs)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        winners = self.predict_proba(X).argmax(axis=1)
        predictions: NDArray[Any] = self.classes_[winners]
        return predictions
