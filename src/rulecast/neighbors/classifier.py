"""kNN that picks its own distance and k by complete cross-validation."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from rulecast.errors import InputError
from rulecast.neighbors import storage
from rulecast.neighbors.checks import Floats, Ties, check_groups, check_labels
from rulecast.neighbors.cross_validation import cross_validate
from rulecast.neighbors.distances import Metric, takes_arrays
from rulecast.neighbors.estimator import DistanceClassifier
from rulecast.neighbors.fitting import AnyScaling, Request, fit_model, prepare
from rulecast.neighbors.model import NeighborsModel
from rulecast.neighbors.search import Index
from rulecast.neighbors.voting import class_shares
from rulecast.table.frames import frame_of, require_same_order
from rulecast.table.schema import Table
from rulecast.writing import PathLike


class NeighborsClassifierCV(DistanceClassifier):
    """k nearest neighbours on a raw table, with the distance and k whose error is lowest.

    With `ties="average"`, rows tied for the last of the k places share those votes evenly, so no
    prediction depends on the order of the rows.

    Parameters
    ----------
    k : int or iterable of int, optional
        One or more numbers of neighbours. None means 1 to 30, as far as the training size allows.
    train_size : int or float, default=0.9
        The training rows, or groups: a count if an int, and a share if a float.
    ties : {"average", "index"}, default="average"
        Average over every order of equally distant rows, or take the lower index first.
    scaling : {"auto", "standard", "rank", "none"}, default="auto"
        How to scale the columns of numbers. "auto" tries the other three. An array without names
        stays as it is, unless another distance is clearly better.
    weigh_columns : bool, default=True
        Whether to try a weight for each column, learned from the labels.
    ignore : sequence of str, optional
        Columns to leave out.
    keep : sequence of str, optional
        Columns to use although they look like IDs.
    metric : str or callable, default="euclidean"
        As in scikit-learn's `NearestNeighbors`. A function, a metric with `metric_params`,
        "precomputed", "haversine" and "nan_euclidean" take an array of numbers as it is.
    metric_params : dict, optional
        The metric's own arguments.
    random_state : int, default=0
        Deals the rows into the folds that check the weights.
    n_jobs : int, optional
        Threads, as in joblib.

    Attributes
    ----------
    k_ : int
        The chosen k.
    scaling_ : str
        The chosen scaling.
    column_weights_ : dict
        Each column's weight, the heaviest first.
    error_ : float
        The error to expect on new rows, with all these choices allowed for.
    best_score_ : float
        The accuracy of the chosen model over all splits. The choices flatter it.
    cv_results_ : CompleteCV
        The errors of every k, under the chosen distance.
    notes_ : list of str
        The columns that were left out, the groups that were found, and likely leaks.
    """

    def __init__(
        self,
        k: int | Iterable[int] | None = None,
        train_size: float = 0.9,
        ties: Ties = "average",
        *,
        scaling: AnyScaling = "auto",
        weigh_columns: bool = True,
        ignore: Sequence[str] = (),
        keep: Sequence[str] = (),
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.train_size = train_size
        self.ties = ties
        self.scaling = scaling
        self.weigh_columns = weigh_columns
        self.ignore = ignore
        self.keep = keep
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, groups: Any = None) -> Self:
        """Store the rows, and choose the distance and k.

        Parameters
        ----------
        X : table
            Columns of any type, or the rows' distances if `metric` is "precomputed".
        y : array-like of shape (rows,)
            Their classes. A tied vote goes to the smallest.
        groups : array-like of shape (rows,) or False, optional
            Rows of one group stay on one side of every split. By default, groups are looked for:
            an ID that repeats, copies and near-copies. False says that there are none.

        Returns
        -------
        self
            The fitted estimator.
        """
        require_same_order(X, y=y)
        options = self.get_params()
        options["metric"] = metric = Metric(self.metric, options.pop("metric_params"))
        if metric.takes_arrays:
            self._fit_array(X, y, groups, metric)
        else:
            X = X if isinstance(X, Table) else frame_of(X)
            classes, labels = check_labels(column_or_1d(y, warn=True))
            prepared = prepare(X, labels, groups, Request(**options))
            model, self.cv_results_ = fit_model(prepared, classes, getattr(y, "name", None))
            self._hold(model).notes_ = prepared.notes
            if prepared.table.named:
                self.feature_names_in_ = np.array(frame_of(X).names, object)
        self.best_score_ = 1 - self.cv_results_.best_error
        return self

    def _fit_array(self, X: Any, y: ArrayLike, groups: Any, metric: Metric) -> None:
        if self.scaling not in ("auto", "none") or self.ignore:
            raise InputError("this metric takes an array as it is, with no scaling and no ignore")
        rows, labels = self._training_rows(X, y)
        self._model: NeighborsModel | None = None
        self._index = Index(rows, labels, metric, groups=check_groups(groups, len(rows)))
        self.cv_results_ = cv = cross_validate(
            self._index, self.classes_, self.k, self.train_size, self.ties, n_jobs=self.n_jobs
        )
        self.k_, self.error_ = cv.best_k, cv.best_error + cv.optimism
        self.scaling_, self.column_weights_ = "none", dict[str, float]()
        self.notes_ = list[str]()

    def _hold(self, model: NeighborsModel) -> Self:
        self.__dict__.pop("feature_names_in_", None)
        self._model, self.classes_, self.n_features_in_ = model, model.classes, model.width
        self.k_, self.error_ = model.k, model.error
        self.scaling_, self.column_weights_ = model.distance.encoding.scaling, model.weights
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the k votes.

        Parameters
        ----------
        X : table
            The rows to judge, or their distances to the training rows.

        Returns
        -------
        ndarray
            Queries by classes.
        """
        check_is_fitted(self)
        if self._model is None:
            return class_shares(self._index, self._queries(X), self.k_, self.ties, self.n_jobs)
        return self._model.shares(self._model.read(X), self.n_jobs)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes.

        Parameters
        ----------
        X : table
            The rows to judge, or their distances to the training rows.

        Returns
        -------
        ndarray
            A class for each query.
        """
        winners = self.predict_proba(X).argmax(axis=1)
        predictions: NDArray[Any] = self.classes_[winners]
        return predictions

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `load` and `rulecast predict`. It holds the training rows.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        check_is_fitted(self)
        if self._model is None:
            raise InputError("a model whose metric takes an array as it is cannot be saved")
        storage.save(self._model, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if not takes_arrays(self.metric, self.metric_params):
            tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def load(path: PathLike) -> NeighborsClassifierCV:
    """Read a model from `NeighborsClassifierCV.save` or `rulecast neighbors -o`. It runs no code.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    NeighborsClassifierCV
        Fitted, but without `cv_results_`, `best_score_` and `notes_`.
    """
    model = storage.load(path)
    return NeighborsClassifierCV(ties=model.ties, metric=model.metric.name)._hold(model)
