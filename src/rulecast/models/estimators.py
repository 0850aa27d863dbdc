"""The scikit-learn estimators: thin wrappers that fit, and then hold, a plain `Model`."""

import warnings
from dataclasses import dataclass
from typing import Any, Self, cast, overload

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from rulecast.errors import InputError
from rulecast.models.base import RuleEstimator
from rulecast.models.parameters import (
    CardParameters,
    ClassParameters,
    ListParameters,
    parameters_of,
)
from rulecast.models.renumbering import refuse_renumbered_classes
from rulecast.rules import storage
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.reasons import Reasons, plan_reasons
from rulecast.rules.risks import Band
from rulecast.rules.rule_sum import RuleSum
from rulecast.rules.scorecard import Scorecard
from rulecast.writing import PathLike


@dataclass(kw_only=True, eq=False, repr=False)
class _RuleClassifier(ClassifierMixin, RuleEstimator[ClassModel], ClassParameters):  # type: ignore[misc]
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        gain: Any = None,
        baseline: Any = None,
    ) -> Self:
        """Learn rules from a table.

        Parameters
        ----------
        X : table
            A data frame, an Arrow table or an array, as it is: no encoding or imputing is needed.
            Or a Spark DataFrame, a DuckDB relation or a Polars LazyFrame, which is never held
            whole. The other arguments may then be names of its columns.
        y : array-like of shape (n_rows,)
            Each row's class.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts. Only the ratios matter.
        groups : array-like of shape (n_rows,) or False, optional
            As in `RuleSetClassifier.fit`.
        gain : array-like of shape (n_rows,), optional
            What flagging each row as `label` won, or lost if below 0. The aim is the most gain.
        baseline : rules, str or array-like of shape (n_rows,), optional
            For a list with an aim: what to add to. Rules, as a list model or as `read_rules` takes
            them, stay at the head of the list. Scores, as a column or its name, are a column that
            the rules start from. The budget counts the baseline's flags too.

        Returns
        -------
        self
            The fitted estimator.
        """
        from rulecast.models.learning import learn  # Only fitting needs Numba.

        if baseline is not None and self.kind != "list":
            raise InputError("baseline needs a RuleListClassifier")
        given = X, y, sample_weight, groups, self.get_params()
        return self._hold(*learn(self.kind, *given, gain=gain, baseline=baseline))

    def _hold(self, model: ClassModel, classes: NDArray[Any] | None = None) -> Self:
        if classes is None:
            classes = np.array(model.classes, object if isinstance(model.classes[0], str) else None)
        self.classes_ = classes
        return super()._hold(model)

    @overload
    def predict(self, X: Any) -> NDArray[Any]: ...
    @overload
    def predict(self, X: Any, *, reasons: int | Reasons) -> dict[str, NDArray[Any]]: ...
    def predict(self, X: Any, *, reasons: int | Reasons | None = None) -> Any:
        """Decide each row's class. Class weights and limits count in the decision.

        Parameters
        ----------
        X : table
            New rows, with the columns that the rules use.
        reasons : int or Reasons, optional
            How many reasons to give for each flagged row.

        Returns
        -------
        ndarray of shape (n_rows,), or dict of them
            One of `classes_` for each row. With `reasons`, the columns `prediction`, `reason_1`
            and so on, which are None where a row has no more.
        """
        table = self._table(X)
        predicted = self.classes_.take(self.model_.predict_codes(table))
        if reasons is None:
            return predicted
        return {"prediction": predicted} | plan_reasons(self.model_, reasons).columns(table)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Estimate each class's chance. Class weights and limits do not move it.

        Parameters
        ----------
        X : table
            New rows, with the columns that the rules use.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. Each row sums to 1.
        """
        table = self._table(X)
        if self.model_.caution:
            warnings.warn(self.model_.caution, stacklevel=2)
        return self.model_.probabilities(table)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Score each class, so that the predicted one has the highest.

        Parameters
        ----------
        X : table
            New rows, with the columns that the rules use.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            For two, the second's score less the first's.
        """
        table = self._table(X)
        scores = self.model_.decision_scores(table)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def __sklearn_clone__(self) -> Any:
        refuse_renumbered_classes(self.get_params())
        return super().__sklearn_clone__()


class RuleSetClassifier(_RuleClassifier):
    """Rules that vote with weights, each with a forecast of how it will hold on new data.

    Parameters
    ----------
    max_rules : int, optional
        The most rules in all. By default, up to 20 for each class.
    max_conditions : int, default=5
        The most conditions in one rule.
    max_total_conditions : int, optional
        The most conditions in all rules together.
    min_coverage : float, default=0
        The least share of the training rows that a rule covers.
    criterion : str, default="newton"
        A rule's score: the fall in logistic loss, or a name in `rulecast.theory.CRITERIA`. The
        corrections "bound" and "expected" work on counts, and so take "gain" for "newton".
    correction : {"resample", "bound", "expected", "none"}, default="resample"
        How a rule's score is corrected for the search.
    class_weight : dict or "balanced", optional
        The cost of missing each class.
    label : class, optional
        The class that the aims below and `forecast_` speak of. By default, the rarest.
    alert_budget : float, optional
        Set the cut-off to flag at most this share of rows, in training and by the forecast.
    min_recall : float, optional
        Set it to flag the fewest rows at which the recall's whole interval reaches this.
    min_precision : float, optional
        Set it to flag the most rows at which the precision's whole interval reaches this.
    derived : dict, optional
        More columns to make rules on, each a name and its formula: {"load": "debt / income"}. The
        model computes them itself.
    ignore : list of str, int or bool, optional
        Columns to make no rule on.
    keep : list of str, int or bool, optional
        Columns to use although they look like IDs or times.
    time : str, int or False, optional
        The column that orders the rows. No rule uses it, and the forecasts are for the next period.
        By default, the fit looks for one, and for a series in the rows' order. False says that
        there is none.
    missing : list or dict, optional
        Codes that stand for a missing value, such as -999: a list for all columns, or a dict of
        them by column. The model remembers them.
    monotone : dict, optional
        Columns whose higher values only raise (+1) or lower (-1) the odds of `label` or, if none is
        given, of the second of two classes in sorted order.
    n_jobs : int, optional
        Threads, or -1 for all. The result does not depend on them.
    random_state : int, default=0
        The seed of the sampled splits.
    progress : bool, default=True
        Whether a long fit shows a bar on a terminal or in a notebook.

    Attributes
    ----------
    rules_ : Rules
        The rules, each with its `weight`, its `train` figures and its `forecast`.
    forecast_ : AccuracyForecast or None
        What to expect on new rows: `accuracy`, `auc`, `by_class` and, for `label`, `flagged`,
        `precision`, `recall`, `specificity`, `unflagged_rate` and `gain`. None with the correction
        "none".
    path_ : tuple of Step
        The size and forecast of smaller and larger models from the same fit. See `smaller`.
    model_ : RuleSet
        The whole model, as plain data.
    classes_ : ndarray
        The classes, sorted.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of str
        Their names, if they had any.

    Examples
    --------
    >>> import numpy as np, rulecast as rc
    >>> X = np.random.default_rng(0).integers(10, size=(500, 3))
    >>> model = rc.RuleSetClassifier().fit(X, np.where(X[:, 0] > 6, "bad", "good"))
    >>> print(*model.rules_[0].conditions)
    x0 > 6
    >>> model.predict([[9, 0, 0], [2, 0, 0]]).tolist()
    ['bad', 'good']
    """

    kind = "set"


@dataclass(kw_only=True, eq=False, repr=False)
class RuleListClassifier(ListParameters, _RuleClassifier):
    """Ordered rules, of which the first that matches decides, each with its forecast.

    With an aim for one class it learns a *policy*: a few rules that are chosen together, by default
    with 12 conditions in all. `criterion` and `beam_width` then have no effect. A rare class that
    is the `label`, or that `class_weight` favours, gets a policy too.

    Parameters
    ----------
    max_rules : int, optional
        The most rules in all. By default, up to 40 for each class.
    label : class, optional
        The one class to make rules for, and that `monotone` speaks of.
    min_precision : float, optional
        The least precision of a rule, which its whole forecast interval must reach.
    guaranteed : bool, default=False
        Whether `min_precision` is judged on each rule's `guaranteed_precision` instead.
    alert_budget : float, optional
        The largest share of rows to flag as `label` (by default, the rarest class), both in
        training and by the forecast. The aim is to catch the most within it.
    min_recall : float, optional
        The aim is to flag the fewest rows at which the recall's whole interval reaches this.
    criterion : str, default="m_estimate"
        A rule's score: "newton", or a name in `rulecast.theory.CRITERIA`.
    beam_width : int, default=2
        How many rules of each length the search keeps.
    guided : bool, default=True
        Whether to learn from the probabilities of a rule set, fitted first, in place of the noisy
        labels. It applies only with the correction "resample".
    max_conditions, max_total_conditions, min_coverage, correction, class_weight
        As in `RuleSetClassifier`.
    derived, ignore, keep, time, missing, monotone, n_jobs, random_state, progress
        As in `RuleSetClassifier`.

    Attributes
    ----------
    rules_ : Rules
        The rules in order. Each one's figures describe the rows that reach it.
    model_ : RuleList
        The whole model, as plain data.
    forecast_, path_, classes_, n_features_in_, feature_names_in_
        As in `RuleSetClassifier`.

    Examples
    --------
    >>> import numpy as np, rulecast as rc
    >>> X = np.random.default_rng(0).integers(10, size=(500, 3))
    >>> y = np.where((X[:, 0] > 6) & (X[:, 1] > 4), "bad", "good")
    >>> alerts = rc.RuleListClassifier(label="bad", alert_budget=0.2).fit(X, y)
    >>> print(alerts.rules_[0])
    if x0 > 6 and x1 > 4 then bad
    """

    kind = "list"


@dataclass(kw_only=True, eq=False, repr=False)
class ScorecardClassifier(CardParameters, _RuleClassifier):
    """A few items of one condition, whose small whole points add up to a risk. For two classes.

    Parameters
    ----------
    max_rules : int, default=7
        The most items.
    label : class, optional
        The class that points count toward, and that the aims speak of. By default, the rarer.
    alert_budget, min_recall, min_precision, class_weight
        As in `RuleSetClassifier`. They set the total from which `label` is predicted.
    max_total_conditions, min_coverage, criterion, correction
        As in `RuleSetClassifier`.
    derived, ignore, keep, time, missing, monotone, n_jobs, random_state, progress
        As in `RuleSetClassifier`.

    Attributes
    ----------
    rules_ : Rules
        The items, each with its `points`, its `train` figures and its `forecast`.
    risks_ : tuple of Band
        The table from total to risk: each line's `total`, `risk`, 90% `interval` and `share`.
    cut_off_ : int
        The least total at which it predicts `label`.
    model_ : Scorecard
        The whole model, as plain data.
    forecast_, path_, classes_, n_features_in_, feature_names_in_
        As in `RuleSetClassifier`.

    Examples
    --------
    >>> import numpy as np, rulecast as rc
    >>> X = np.random.default_rng(0).integers(10, size=(500, 3))
    >>> card = rc.ScorecardClassifier(max_rules=1).fit(X, np.where(X[:, 0] > 6, "bad", "good"))
    >>> print(card.rules_[0])
    if x0 > 6 then 1 point
    >>> card.total_points([[9, 0, 0], [2, 0, 0]]).tolist()
    [1, 0]
    """

    kind = "scorecard"

    @property
    def risks_(self) -> tuple[Band, ...]:
        """The table from total to risk."""
        return cast(Scorecard, self._fitted).risks

    @property
    def cut_off_(self) -> int:
        """The least total at which it predicts its class."""
        return cast(Scorecard, self._fitted).cut_off

    def total_points(self, X: Any) -> NDArray[np.int64]:
        """Add up the points of the items that hold.

        Parameters
        ----------
        X : table
            New rows, with the columns that the items use.

        Returns
        -------
        ndarray of shape (n_rows,)
            Each row's total.
        """
        return cast(Scorecard, self._fitted).totals(self._table(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class RuleSetRegressor(RegressorMixin, RuleEstimator[RuleSum]):  # type: ignore[misc]
    """Rules that add up to a number, each with a forecast of its rows' mean on new data.

    Parameters
    ----------
    max_rules : int, optional
        The most rules in all. By default, up to 20 that raise the number and 20 that lower it.
    max_conditions : int, default=5
        The most conditions in one rule.
    max_total_conditions : int, optional
        The most conditions in all rules together.
    min_coverage : float, default=0
        The least share of the training rows that a rule covers.
    correction : {"resample", "none"}, default="resample"
        How a rule's score is corrected for the search.
    monotone : dict, optional
        Columns whose higher values only raise (+1) or lower (-1) the prediction.
    derived, ignore, keep, time, missing, n_jobs, random_state, progress
        As in `RuleSetClassifier`.

    Attributes
    ----------
    rules_ : Rules
        The rules, each with its `weight`, `train.mean`, `forecast.mean` and
        `forecast.mean_interval`.
    forecast_ : ErrorForecast or None
        The `rmse` and `r2` to expect on new rows. None with the correction "none".
    model_ : RuleSum
        The whole model, as plain data.
    path_, n_features_in_, feature_names_in_
        As in `RuleSetClassifier`.

    Examples
    --------
    >>> import numpy as np, rulecast as rc
    >>> X = np.random.default_rng(0).integers(10, size=(500, 3))
    >>> model = rc.RuleSetRegressor().fit(X, np.where(X[:, 0] > 6, 40, 10))
    >>> print(*model.rules_[0].conditions)
    x0 > 6
    >>> model.predict([[9, 0, 0], [2, 0, 0]]).round().tolist()
    [40.0, 10.0]
    """

    kind = "sum"

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Add the weights of the rules that hold to the default.

        Parameters
        ----------
        X : table
            New rows, with the columns that the rules use.

        Returns
        -------
        ndarray of shape (n_rows,)
            Each row's predicted number.
        """
        table = self._table(X)
        if self.model_.caution:
            warnings.warn(self.model_.caution, stacklevel=2)
        return self.model_.scores(table)


Estimator = RuleSetClassifier | RuleListClassifier | RuleSetRegressor | ScorecardClassifier
BY_KIND: dict[str, Any] = {
    one.kind: one
    for one in (RuleSetClassifier, RuleListClassifier, RuleSetRegressor, ScorecardClassifier)
}


def from_model(model: Model) -> Estimator:
    """Wrap a plain model in a fitted estimator.

    Parameters
    ----------
    model : Model
        Such as `read_rules` and `measure` return.

    Returns
    -------
    RuleSetClassifier, RuleListClassifier, ScorecardClassifier or RuleSetRegressor
        With the parameters that the model was fitted with.
    """
    estimator: Estimator = BY_KIND[model.kind](**parameters_of(model))
    return estimator._hold(model)  # type: ignore[arg-type]


def load(path: PathLike) -> Estimator:
    """Read a model file. It is checked, and it runs no code.

    Parameters
    ----------
    path : str or path
        A JSON file that `save` or `rulecast fit` wrote.

    Returns
    -------
    RuleSetClassifier, RuleListClassifier, ScorecardClassifier or RuleSetRegressor
        The fitted estimator.
    """
    return from_model(storage.load(path))
