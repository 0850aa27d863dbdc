"""A fitted model as plain data."""

from dataclasses import dataclass, field
from typing import Any, Literal

from rulecast.rules.rule import Rule
from rulecast.table.schema import Column, Label

UNCALIBRATED = "The probabilities are not measured chances: measure the rules on labelled rows."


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
    otherwise: Label | None = None


@dataclass(frozen=True)
class Model:
    """Rules and all that is needed to apply and describe them.

    In a set, a class's score is its `default` plus the weights of its rules that fire, and the
    probabilities are the softmax of the scores. The prediction is the class of highest score plus
    log cost; of equals, the first. Once a person's weights are measured they still decide, but
    the probabilities come from `measured_default` and each rule's `measured_weight`.

    In a list, the first rule that fires predicts its label and gives the probabilities. Rows that
    no rule covers get the class `otherwise`, and the probabilities in `default`.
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
    costs: tuple[float, ...] = ()  # A set's: of missing each class. None are needed if all equal.
    measured_default: tuple[float, ...] = ()
    otherwise: Label | None = None  # A list's. None stands for the likeliest class of `default`.
    calibrated: bool = True  # Whether the probabilities are chances estimated from labelled rows.

    @property
    def decisions(self) -> tuple[Label, ...]:
        """What a list predicts: by each rule, and then where no rule holds."""
        last = self.otherwise
        if last is None:
            last = self.classes[self.default.index(max(self.default))]
        return (*(rule.label for rule in self.rules), last)

    def __str__(self) -> str:
        from rulecast.rules.text import describe_model

        return describe_model(self)

    def _repr_html_(self) -> str:
        from rulecast.rules.notebook import model_html

        return model_html(self)
