"""The scikit-learn estimators: thin wrappers that fit, and then hold, a plain `Model`."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from rulecast.applying.new_rows import table_for, warn_of_novelties
from rulecast.errors import InputError
from rulecast.models.renumbering import refuse_renumbered_classes
from rulecast.rules import storage
from rulecast.rules.listing import Rules
from rulecast.rules.model import AccuracyForecast, ClassModel, Model, Step
from rulecast.rules.rule import Rule
from rulecast.table.frames import frame_of
from rulecast.table.schema import Label, Table
from rulecast.writing import PathLike

if TYPE_CHECKING:
    from rulecast.rules.explanation import Explanation

Columns = Iterable[str | int] | None


@dataclass(kw_only=True, eq=False, repr=False)
class _RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    kind: ClassVar[str]

    max_rules: int | None = None
    max_conditions: int = 5
    max_total_conditions: int | None = None
    min_coverage: float = 0.0
    criterion: str = "newton"
    correction: str = "resample"
    class_weight: Mapping[Label, float] | str | None = None
    ignore: Columns = None
    keep: Columns = None
    missing: Any = None
    monotone: Mapping[str | int, int] | None = None
    n_jobs: int | None = None
    random_state: Any = 0
    progress: bool = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn rules from a table as it is: no encoding or imputing is needed.

        Rows that share a value of `groups`, such as a customer's, stay on one side of each split.
        """
        from rulecast.models.learning import learn  # Only fitting needs Numba.

        model, classes = learn(self.kind, X, y, sample_weight, groups, self.get_params())
        return self._hold(model, classes)

    def _hold(self, model: ClassModel, classes: NDArray[Any] | None = None) -> Self:
        if classes is None:
            classes = np.array(model.classes, object if isinstance(model.classes[0], str) else None)
        self.model_, self.classes_ = model, classes
        self.n_features_in_ = len(model.columns)
        if model.named:
            self.feature_names_in_ = np.array([column.name for column in model.columns], object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    @property
    def _fitted(self) -> ClassModel:
        check_is_fitted(self, "model_")
        return self.model_

    @property
    def rules_(self) -> Rules[Rule]:
        """The rules, as a sequence that prints as a table."""
        return Rules(self._fitted.rules, model=self.model_)

    @property
    def forecast_(self) -> AccuracyForecast | None:
        """The accuracy to expect of the whole model on new rows."""
        return self._fitted.forecast

    @property
    def path_(self) -> tuple[Step, ...]:
        """Size against forecast accuracy, for each model that the fit passed through."""
        return self._fitted.path

    def smaller(
        self, max_rules: int | None = None, max_total_conditions: int | None = None
    ) -> "_RuleClassifier":
        """A fitted copy, cut back along `path_` with no new search."""
        model = self._fitted.smaller(max_rules, max_total_conditions)
        return type(self)(**self.get_params())._hold(model, self.classes_)

    def _table(self, X: Any) -> Table:
        model, frame = self._fitted, frame_of(X)
        if not frame.named and frame.shape[1] != self.n_features_in_ and not isinstance(X, Table):
            raise InputError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting"
                f" {self.n_features_in_} features as input"
            )
        table = table_for(model, X if isinstance(X, Table) else frame)
        warn_of_novelties(table)
        return table

    def predict(self, X: Any) -> NDArray[Any]:
        table = self._table(X)
        return self.classes_.take(self.model_.predict_codes(table))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        table = self._table(X)
        if self.model_.caution:
            warnings.warn(self.model_.caution, stacklevel=2)
        return self.model_.probabilities(table)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Each class's score or, for two classes, the log-odds of the second."""
        table = self._table(X)
        scores = self.model_.decision_scores(table)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def explain(self, X: Any) -> "Explanation":
        """For each row: the rules that fired, what each added, and its forecast."""
        from rulecast.rules.explanation import explain

        return explain(self._fitted, self._table(X))

    def to_sql(self, table: str = "data", dialect: str = "duckdb", **options: Any) -> str:
        """A SELECT that predicts as `predict` does, in a column `prediction`."""
        from rulecast.sql.query import to_sql

        return to_sql(self._fitted, table, dialect, **options)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, atomically. `rulecast.load` reads it back."""
        storage.save(self._fitted, path)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return dict(super()._repr_mimebundle_(**options))
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def _repr_html_(self) -> Any:
        return self.model_._repr_html_ if hasattr(self, "model_") else super()._repr_html_

    def __sklearn_clone__(self) -> Any:
        refuse_renumbered_classes(self.get_params())
        return super().__sklearn_clone__()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class RuleSetClassifier(_RuleClassifier):
    """Rules that vote with weights, each with a forecast of how it will hold on new data.

    Parameters
    ----------
    max_rules : the most rules in all. By default, up to 20 for each class.
    max_conditions : the most conditions in one rule.
    max_total_conditions : the most conditions in all rules together.
    min_coverage : the least share of the training rows that a rule covers.
    criterion : "newton", the fall in logistic loss, or a name in `rulecast.theory.CRITERIA`.
    correction : how a rule's score is corrected for the search: "resample", "bound",
        "expected" or "none".
    class_weight : the cost of missing each class, as a dict, or "balanced".
    ignore : columns to make no rule on.
    keep : columns to use although they look like IDs.
    missing : codes that stand for a missing value, such as -999: a list for all columns, or a
        dict of them by column. The model remembers them.
    monotone : columns whose higher values only raise (+1) or lower (-1) the odds of the second
        of two classes.
    n_jobs : threads. The result does not depend on them.
    random_state : the seed of the sampled splits.
    progress : whether a long fit shows a bar on a terminal or in a notebook.
    """

    kind = "set"


@dataclass(kw_only=True, eq=False, repr=False)
class RuleListClassifier(_RuleClassifier):
    """Ordered rules, of which the first that matches decides, each with its forecast.

    It takes the parameters of `RuleSetClassifier`, with up to 40 rules for each class, and these.

    Parameters
    ----------
    label : the one class to make rules for, and that `monotone` speaks of.
    min_precision : the least precision of a rule, which its whole forecast interval must reach.
    alert_budget : the largest share of rows to flag as `label` (by default, the rarest class),
        both in training and by the forecast.
    beam_width : how many rules of each length the search keeps.
    guided : whether to learn from the probabilities of a rule set, fitted first, in place of the
        noisy labels. It applies only with the correction "resample".
    """

    kind = "list"

    label: Label | None = None
    min_precision: float | None = None
    alert_budget: float | None = None
    criterion: str = "m_estimate"
    beam_width: int = 2
    guided: bool = True


def from_model(model: Model) -> RuleSetClassifier | RuleListClassifier:
    """The fitted estimator that holds a plain model."""
    assert isinstance(model, ClassModel)
    estimator = RuleListClassifier() if model.ordered else RuleSetClassifier()
    known = estimator.get_params()
    saved = {name: value for name, value in model.parameters.items() if name in known}
    # JSON keys are text, so mappings are kept as pairs.
    saved |= {
        name: dict(saved[name])
        for name in ("class_weight", "monotone", "missing")
        if isinstance(saved.get(name), list) and all(isinstance(one, list) for one in saved[name])
    }
    estimator.set_params(**saved)
    return estimator._hold(model)


def load(path: PathLike) -> RuleSetClassifier | RuleListClassifier:
    """Read a model file. It is checked, and it runs no code."""
    return from_model(storage.load(path))
