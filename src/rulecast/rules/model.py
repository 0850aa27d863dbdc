"""A fitted model as plain data."""

from dataclasses import dataclass, field
from typing import Any, Literal

from rulecast.rules.rule import Rule
from rulecast.table.schema import Column, Label


@dataclass(frozen=True)
class AccuracyForecast:
    """The accuracy to expect of a whole model on new rows, with a 90% interval."""

    accuracy: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Step:
    """A smaller model from the same fit: the first `rules` rules, with its own numbers."""

    rules: int
    conditions: int
    forecast: AccuracyForecast | None
    default: tuple[float, ...]
    weights: tuple[float, ...] = ()  # One per rule in a set; none in a list.


@dataclass(frozen=True)
class Model:
    """Rules and all that is needed to apply and describe them.

    In a set, a class's score is its `default` plus the weights of its rules that fire, and the
    probabilities are the softmax of the scores. In a list, the first rule that fires gives the
    probabilities, and `default` holds those of the rows that no rule covers. The prediction is
    the most probable class; of equals, the first.
    """

    kind: Literal["set", "list"]
    columns: tuple[Column, ...]  # Every training column, in order, used by a rule or not.
    classes: tuple[Label, ...]
    default: tuple[float, ...]
    rules: tuple[Rule, ...]
    base_rates: tuple[float, ...]
    rows: int
    named: bool = True  # As in `Table`.
    target: str | None = None
    correction: str = "resample"
    forecast: AccuracyForecast | None = None
    path: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()  # Why there is no rule, columns left out, likely leaks.
    parameters: dict[str, Any] = field(default_factory=dict)  # The estimator's, as JSON values.

    def __str__(self) -> str:
        from rulecast.rules.text import describe_model

        return describe_model(self)

    def _repr_html_(self) -> str:
        from rulecast.rules.notebook import model_html

        return model_html(self)
