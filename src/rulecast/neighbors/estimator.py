"""What the two classifiers share: scikit-learn's contract, and their metric."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from rulecast.neighbors.checks import Floats, Integers, check_rows, check_table


class DistanceClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    metric: Any
    classes_: NDArray[Any]

    def _training_rows(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Integers]:
        rows = validate_data(self, X, dtype=np.float64, ensure_all_finite=False)
        rows, self.classes_, labels = check_table(rows, column_or_1d(y, warn=True), self.metric)
        return rows, labels

    def _queries(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=False)
        return check_rows(rows, self.metric)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags
