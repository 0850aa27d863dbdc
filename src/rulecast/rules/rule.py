"""A rule, with what was measured and what is forecast about it.

`Rule` speaks of a class, and `MeanRule` of a number. Code that serves both reads `value`,
`interval` and `base`, where each has names of its own for users.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeVar

from rulecast.display.names import describe_label
from rulecast.display.numbers import amount, exact, percent, signed
from rulecast.rules.conditions import Condition, Mask, bulk_of, describe_conditions
from rulecast.rules.coverage import all_hold
from rulecast.rules.inputs import inputs_of
from rulecast.table.frames import as_table
from rulecast.table.schema import Label

INTERVAL_LEVEL = 0.9

Direction = Literal["high", "low"]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Figures:
    """What a rule did on labelled rows. Coverage is a share of all rows."""

    precision: float
    coverage: float
    rows: int

    @property
    def value(self) -> float:
        return self.precision


@dataclass(frozen=True)
class Forecast:
    """What to expect on new rows. The 90% interval is for the rule's true precision."""

    precision: float
    coverage: float
    precision_interval: Interval

    @property
    def value(self) -> float:
        return self.precision

    @property
    def interval(self) -> Interval:
        return self.precision_interval


@dataclass(frozen=True)
class MeanFigures:
    """The target's mean on the labelled rows that a rule covered, and their share of all rows."""

    mean: float
    coverage: float
    rows: int

    @property
    def value(self) -> float:
        return self.mean


@dataclass(frozen=True)
class MeanForecast:
    """What to expect on new rows. The 90% interval is for the true mean, and may be uneven."""

    mean: float
    coverage: float
    mean_interval: Interval

    @property
    def value(self) -> float:
        return self.mean

    @property
    def interval(self) -> Interval:
        return self.mean_interval


@dataclass(frozen=True)
class _Conditional:
    conditions: tuple[Condition, ...]

    def __str__(self) -> str:
        return " ".join(self.phrases())

    @property
    def size(self) -> int:
        """The conditions that it counts as: a list counts one for every four categories."""
        return sum(map(bulk_of, self.conditions))

    def covers(self, X: Any) -> Mask:
        """Find the rows that meet every condition.

        Parameters
        ----------
        X : table
            Any table that `fit` takes.

        Returns
        -------
        ndarray of bool
            One value for each row.
        """
        columns = tuple(inputs_of(self.conditions).values())
        return all_hold(self.conditions, as_table(X, columns))

    def phrases(self) -> list[str]:
        """Such as `if 20 < age <= 35`, `and owner is no`, `then bad, weight 0.8`."""
        first, *rest = describe_conditions(self.conditions) or ["always"]
        return [f"if {first}", *(f"and {phrase}" for phrase in rest), f"then {self._answer()}"]

    @property
    def doubt(self) -> float:
        """The width of its forecast's interval, or 0. It sets the digits that are printed."""
        forecast = getattr(self, "forecast", None)
        return float(forecast.interval[1] - forecast.interval[0]) if forecast else 0.0

    def shown(self, value: float) -> str:
        """A precision or a mean of this rule, as text."""
        raise NotImplementedError

    def span(self, interval: Iterable[float]) -> str:
        return " to ".join(map(self.shown, interval))

    def _answer(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Rule(_Conditional):
    """If all `conditions` hold, then `label`.

    In a set, the figures describe every row that the rule covers, and `weight` is added to
    the score of `label`. In a list they describe the rows that reach it, and `probabilities`
    are each class's chance there. A rule that a person wrote or edited has no figures.
    """

    figure: ClassVar[str] = "precision"
    base_name: ClassVar[str] = "base rate"

    label: Label
    weight: float | None = None
    probabilities: tuple[float, ...] | None = None
    train: Figures | None = None
    forecast: Forecast | None = None
    base_rate: float | None = None  # The share of `label` among all training rows.
    p_value: float | None = None  # From `find_rules` alone; it allows for the search.
    measured_weight: float | None = None  # See `RuleSet`.
    guaranteed_precision: float | None = None  # A proven floor, at 95% for all rules at once.
    why_no_floor: str | None = None  # A sentence, where a fit's rows allow no floor.
    importance: float | None = field(default=None, compare=False)  # See `with_importances`.
    theory_precision: float | None = None  # What the theory predicts, if its correction chose it.

    @property
    def lift(self) -> float | None:
        """Forecast precision over the base rate."""
        if self.forecast is None or not self.base_rate:
            return None
        return self.forecast.precision / self.base_rate

    @property
    def base(self) -> float | None:
        return self.base_rate

    @property
    def stands_alone(self) -> bool:
        """Whether it belongs to no model, as the rules of `find_rules` do."""
        return self.weight is None and self.probabilities is None

    def shown(self, value: float) -> str:
        return percent(value, self.doubt)

    def _answer(self) -> str:
        weight = (
            "" if self.weight is None else f", weight {score(self.weight, self.measured_weight)}"
        )
        return describe_label(self.label) + weight


@dataclass(frozen=True)
class MeanRule(_Conditional):
    """If all `conditions` hold, then add `weight`; or, standing alone, the target is `direction`.

    The figures are of the target itself, on every row that the rule covers.
    """

    figure: ClassVar[str] = "mean"
    base_name: ClassVar[str] = "overall mean"
    guaranteed_precision: ClassVar[None] = None
    theory_precision: ClassVar[None] = None
    why_no_floor: ClassVar[str] = "The target is a number, so its rules have no precision."

    weight: float | None = None  # Of either sign, in the target's units.
    direction: Direction | None = None
    train: MeanFigures | None = None
    forecast: MeanForecast | None = None
    base_mean: float | None = None  # The target's mean over all training rows.
    p_value: float | None = None  # From `find_rules` alone; it allows for the search.
    importance: float | None = field(default=None, compare=False)  # See `with_importances`.

    @property
    def lift(self) -> float | None:
        """Forecast mean over the overall mean, where the two have one sign."""
        if self.forecast is None or not self.base_mean:
            return None
        ratio = self.forecast.mean / self.base_mean
        return ratio if ratio >= 0 else None

    @property
    def base(self) -> float | None:
        return self.base_mean

    @property
    def stands_alone(self) -> bool:
        """Whether it belongs to no model, as the rules of `find_rules` do."""
        return self.weight is None

    def shown(self, value: float) -> str:
        return amount(value, self.doubt)

    def _answer(self) -> str:
        return str(self.direction) if self.weight is None else signed(self.weight)


AnyRule = Rule | MeanRule
SomeRule = TypeVar("SomeRule", bound=AnyRule)


def score(written: float, measured: float | None) -> str:
    """A set's weight or default, as text."""
    return exact(written) + ("" if measured is None else f" (measured {exact(measured)})")
