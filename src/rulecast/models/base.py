"""What the estimators share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from rulecast.applying.new_rows import table_for, warn_of_novelties
from rulecast.errors import InputError
from rulecast.models.parameters import Parameters
from rulecast.rules import storage
from rulecast.rules.listing import Rules
from rulecast.rules.model import Model, Step
from rulecast.rules.reasons import Reasons
from rulecast.table.frames import frame_of
from rulecast.table.schema import Table
from rulecast.writing import PathLike

if TYPE_CHECKING:
    from rulecast.rules.explanation import Explanation

Held = TypeVar("Held", bound=Model)


@dataclass(kw_only=True, eq=False, repr=False)
class RuleEstimator(BaseEstimator, Parameters, Generic[Held]):  # type: ignore[misc]
    kind: ClassVar[str]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn rules from a table.

        Parameters
        ----------
        X : table
            A data frame, an Arrow table or an array, as it is: no encoding or imputing is needed.
            Or a Spark DataFrame, a DuckDB relation or a Polars LazyFrame, which is never held
            whole. The other arguments may then be names of its columns.
        y : array-like of shape (n_rows,)
            Each row's class or, for a regressor, its number.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts. Only the ratios matter.
        groups : array-like of shape (n_rows,) or False, optional
            Rows that share a value, such as a customer's, stay on one side of each split. By
            default, the fit looks for copies, for an ID that repeats, and for the traces of a join.
            False declares the rows independent.

        Returns
        -------
        self
            The fitted estimator.
        """
        from rulecast.models.learning import learn  # Only fitting needs Numba.

        return self._hold(*learn(self.kind, X, y, sample_weight, groups, self.get_params()))

    def _hold(self, model: Held, classes: NDArray[Any] | None = None) -> Self:
        self.model_ = model
        self.n_features_in_ = len(model.columns)
        if model.named:
            self.feature_names_in_ = np.array([column.name for column in model.columns], object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    @property
    def _fitted(self) -> Held:
        check_is_fitted(self, "model_")
        return self.model_

    @property
    def rules_(self) -> Rules[Any]:
        """The rules, as a sequence that prints as a table."""
        return Rules(self._fitted.rules, model=self.model_)

    @property
    def forecast_(self) -> Any:
        """The accuracy, or the error and R², to expect of the whole model on new rows."""
        return self._fitted.forecast

    @property
    def path_(self) -> tuple[Step, ...]:
        """Size against forecast, for models of the same fit: smaller, this one, and larger."""
        return self._fitted.path

    def smaller(
        self, max_rules: int | None = None, max_total_conditions: int | None = None
    ) -> Self:
        """Take a model from `path_`, with no new search. It may be larger than this one.

        Parameters
        ----------
        max_rules, max_total_conditions : int, optional
            The most rules, and the most conditions in all of them.

        Returns
        -------
        estimator
            A fitted copy that holds the largest such model, with its own weights and forecast.
        """
        model = self._fitted.smaller(max_rules, max_total_conditions)
        return type(self)(**self.get_params())._hold(model, getattr(self, "classes_", None))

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

    def explain(self, X: Any, reasons: int | Reasons | None = None) -> "Explanation":
        """Say why each row gets its prediction.

        Parameters
        ----------
        X : table
            New rows, with the columns that the rules use.
        reasons : int or Reasons, optional
            The reasons to give for a flagged row. By default, up to four.

        Returns
        -------
        Explanation
            For each row: the rules that fired, what each added, its forecast, and any `reasons`.
        """
        from rulecast.rules.explanation import explain

        return explain(self._fitted, self._table(X), reasons)

    def to_sql(self, table: str = "data", dialect: str = "duckdb", **options: Any) -> str:
        """Write the model as SQL.

        Parameters
        ----------
        table : str, default="data"
            The table to select from.
        dialect : str, default="duckdb"
            The engine's name.
        **options
            Those of `rulecast.sql.query.to_sql`.

        Returns
        -------
        str
            A SELECT that predicts as `predict` does, in a column `prediction`.
        """
        from rulecast.sql.query import to_sql

        return to_sql(self._fitted, table, dialect, **options)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, atomically. `rulecast.load` reads it back.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        storage.save(self._fitted, path)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not hasattr(self, "model_"):
            return dict(super()._repr_mimebundle_(**options))
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def _repr_html_(self) -> Any:
        return self.model_._repr_html_ if hasattr(self, "model_") else super()._repr_html_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
