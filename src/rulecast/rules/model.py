"""What every fitted model holds and does. Each kind of model adds its own in a file of its own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rulecast.display.grid import grid
from rulecast.display.names import describe_label, quote
from rulecast.display.numbers import amount, counted, is_fine, percent
from rulecast.display.sheet import Sheet
from rulecast.errors import InputError
from rulecast.rules.captions import (
    base_rates,
    column_lines,
    count_of,
    figure_blocks,
    floor_blocks,
    floor_legend,
    legend,
)
from rulecast.rules.conditions import Mask
from rulecast.rules.coverage import Coverage
from rulecast.rules.dependence import Dependence
from rulecast.rules.detection import (
    FLAG_NAMES,
    ClassForecast,
    Flags,
    class_cells,
    describe_trade_off,
    flag_cells,
)
from rulecast.rules.importance import with_importances
from rulecast.rules.inputs import derived_in, inputs_of
from rulecast.rules.risks import Band
from rulecast.rules.rule import AnyRule, Interval, Rule
from rulecast.table.schema import Column, Label, Table

Numbers = NDArray[np.float64]

# How well a whole model does.
FIT_NAMES = {"accuracy": "accuracy", "auc": "AUC", "rmse": "RMSE", "r2": "R²"}


def describe_fit(key: str, value: float, doubt: float = 0.0) -> str:
    """One of the figures in `FIT_NAMES`, as text. `doubt` is the width of its interval."""
    if key in ("r2", "auc"):
        return f"{value:z.{3 if is_fine(value, doubt) else 2}f}"
    return percent(value, doubt) if key == "accuracy" else amount(value)


def _stated(key: str, value: float, interval: Interval) -> "Stated":
    doubt = interval[1] - interval[0]
    ends = " to ".join(describe_fit(key, end, doubt) for end in interval)
    return Stated(FIT_NAMES[key], describe_fit(key, value, doubt), ends)


class Stated(NamedTuple):
    """One figure of a whole model, and its 90% interval, as text."""

    name: str
    value: str
    interval: str


@dataclass(frozen=True)
class AccuracyForecast(Flags):
    """What to expect of a whole classifier on new rows, each figure with a 90% interval.

    `interval` is the accuracy's. The `Flags` speak of `label`: the class that the model was made
    for, or else the rarest. They are `leading` where accuracy says little, since the class is rare
    or the model is `aimed` at it. Of several classes, `auc` is the mean of each against the rest.
    """

    accuracy: float
    interval: Interval
    auc: float | None = None
    auc_interval: Interval | None = None
    by_class: tuple[ClassForecast, ...] = ()
    label: Label | None = None
    leading: bool = False
    aimed: bool = False

    @property
    def value(self) -> float:
        return self.accuracy

    def stated(self) -> list[Stated]:
        overall = [_stated("accuracy", self.accuracy, self.interval)]
        if self.auc is not None and self.auc_interval:
            overall.append(_stated("auc", self.auc, self.auc_interval))
        if not self.leading:
            return overall
        flags = [Stated(name, *self.shown(key)) for key, name in FLAG_NAMES.items()]
        return [one for one in flags if one.value] + overall[::-1]


@dataclass(frozen=True)
class ErrorForecast:
    """The root mean squared error and R² to expect on new rows, each with a 90% interval."""

    rmse: float
    rmse_interval: Interval
    r2: float
    r2_interval: Interval

    @property
    def value(self) -> float:
        """R², by which models are compared."""
        return self.r2

    @property
    def interval(self) -> Interval:
        return self.r2_interval

    def stated(self) -> list[Stated]:
        error = _stated("rmse", self.rmse, self.rmse_interval)
        return [error, _stated("r2", self.r2, self.r2_interval)]


@dataclass(frozen=True)
class Step:
    """A model of another size from the same fit. Each has more rules than the last.

    Its rules are its `members` or, if it has none, the model's first.
    """

    rules: int
    conditions: int
    forecast: AccuracyForecast | ErrorForecast | None
    default: tuple[float, ...]
    weights: tuple[float, ...] = ()  # One for each rule; none in a list.
    otherwise: Label | None = None  # A list's.
    costs: tuple[float, ...] = ()  # A set's, where an aim has set its cut-off.
    members: tuple[AnyRule, ...] = field(default=(), repr=False)
    risks: tuple[Band, ...] = field(default=(), repr=False)  # A scorecard's.


@dataclass(frozen=True)
class Model(ABC):
    """Rules and all that is needed to apply and describe them, as plain data.

    It is a `RuleSet` or a `RuleList` for classes, and a `RuleSum` for a number. The methods take
    a `Table` that holds the `used_columns`, and need NumPy alone.
    """

    kind: ClassVar[str]  # As the model file names it.
    title: ClassVar[str]
    ordered: ClassVar[bool] = False  # Whether only the first rule that holds acts on a row.

    columns: tuple[Column, ...]  # Every training column, in order, used by a rule or not.
    classes: tuple[Label, ...]  # None, for a number.
    default: tuple[float, ...]
    rules: tuple[AnyRule, ...]
    base_rates: tuple[float, ...]
    rows: int
    named: bool = True  # As in `Table`.
    target: str | None = None
    correction: str = "resample"
    forecast: AccuracyForecast | ErrorForecast | None = None
    path: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()  # Why there is no rule, columns left out, likely leaks.
    parameters: dict[str, Any] = field(default_factory=dict)  # The estimator's, as JSON values.
    calibrated: bool = True  # False while its numbers wait to be measured on labelled rows.
    dependence: Dependence = field(default_factory=Dependence)
    weighted: bool = False  # Whether the training rows had unequal weights.
    weights_column: str | None = None  # Where the weights came from, if it had a name,
    gain_column: str | None = None  # and the gains.

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", with_importances(self.rules))

    @cached_property
    def used_columns(self) -> tuple[Column, ...]:
        """The columns that some rule reads, itself or through a formula, in the model's order."""
        names = inputs_of(part for rule in self.rules for part in rule.conditions)
        return tuple(column for column in self.columns if column.name in names)

    @cached_property
    def derived(self) -> tuple[Column, ...]:
        """The columns that its rules compute from others. They are not among `columns`."""
        return tuple(derived_in(part for rule in self.rules for part in rule.conditions).values())

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage([rule.conditions for rule in self.rules])

    def names_in(self, given: Any) -> list[str]:
        """The columns that a parameter gives by name, by position or by a mask."""
        listed = given if isinstance(given, list) else [given]
        if listed and all(isinstance(one, bool) for one in listed):
            listed = [place for place, one in enumerate(listed) if one]
        by_place = {column.position: column.name for column in self.columns}
        return [str(by_place.get(one, one)) for one in listed if one is not None]

    def fired(self, table: Table) -> Mask:
        """Rows by rules: whether the rule acts on the row."""
        return self.coverage.matrix(table).T

    @abstractmethod
    def scores(self, table: Table) -> Numbers:
        """For each row, what the default and the rules add up to: by class, if there are any."""

    def contributions(self, table: Table) -> Numbers:
        """Rows by rules: what each added to its own score."""
        return np.where(self.fired(table), [rule.weight or 0.0 for rule in self.rules], 0.0)

    def smaller(self, max_rules: int | None = None, max_conditions: int | None = None) -> Self:
        """The largest model of the path with at most so many rules, and conditions in all."""
        steps = tuple(
            step
            for step in self.path
            if (max_rules is None or step.rules <= max_rules)
            and (max_conditions is None or step.conditions <= max_conditions)
        )
        if not steps:
            raise InputError("the model's path holds no model that small")
        step = steps[-1]
        return replace(self._at(step), default=step.default, forecast=step.forecast, path=steps)

    def _at(self, step: Step) -> Self:
        pairs = zip(step.members or self.rules[: step.rules], step.weights, strict=True)
        return replace(self, rules=tuple(replace(rule, weight=weight) for rule, weight in pairs))

    def __str__(self) -> str:
        return self._sheet().text()

    def _repr_html_(self) -> str:
        return self._sheet().html()

    def describe_floors(self) -> str:
        """The rules, each with the precision that is proven of it."""
        return self._sheet(floors=True).text()

    def _sheet(self, floors: bool = False) -> Sheet:
        proven = self.rules if floors or self.parameters.get("guaranteed") else ()
        remarks = [*floor_legend(proven), *([self.caution] if self.caution else [])]
        return Sheet(
            self._summary(),
            [self._phrases(rule) for rule in self.rules],
            [*figure_blocks(self.rules, self.correction), *floor_blocks(proven)],
            [*self.last_lines(), *column_lines(self.rules)],
            [*self.how_it_answers(), *legend(self.rules, self.correction), *remarks, *self.notes],
        )

    def _summary(self) -> list[str]:
        target = "" if self.target is None else f" for {quote(self.target)}"
        source = f", from {counted(self.rows, 'row')}" if self.rows else ""
        lines = [
            f"{self.title}{target}: {self._size()}{source}",
            *([self.baseline()] if self.rows else []),
        ]
        return [*lines, *self._forecast_lines()]

    def _size(self) -> str:
        conditions = sum(rule.size for rule in self.rules)
        return f"{count_of(len(self.rules), 'rule')}, {count_of(conditions, 'condition')}"

    @property
    def _when(self) -> str:
        return "in the next period" if self.dependence.in_time else "on new rows"

    def _forecast_lines(self) -> list[str]:
        what, lines = f"Forecast {{}} {self._when}", []
        if self.correction == "none":
            what = "Training {}, uncorrected"
        for name, value, interval in self.forecast.stated() if self.forecast else ():
            lines.append(f"{what.format(name)}: {value} (90% interval {interval})")
        return lines

    def _phrases(self, rule: Any) -> list[str]:
        return list(rule.phrases())

    def describe_path(self) -> str:
        """The smaller and larger models of the same fit: size against forecast."""
        headings, *cells = self._path_cells()
        lines = [["rules", "conditions", *headings, ""]]
        for step, own in zip(self.path, cells, strict=True):
            mark = "<- this model" if step.rules == len(self.rules) else ""
            lines.append([str(step.rules), str(step.conditions), *own, mark])
        return "\n".join(grid(lines, ">" * (len(headings) + 2) + "<"))

    def _path_cells(self) -> list[list[str]]:
        """Headings, then the forecast at each step."""
        kind = "training" if self.correction == "none" else "forecast"
        stated = [step.forecast.stated() if step.forecast else [] for step in self.path]
        names = [one.name for one in max(stated, key=len, default=[])]
        headings = [words for name in names for words in (f"{kind} {name}", "90% interval")]
        cells = ([cell for one in own for cell in one[1:]] for own in stated)
        return [headings, *(own or [""] * len(headings) for own in cells)]

    @property
    @abstractmethod
    def caution(self) -> str | None:
        """What every route must say of its results, unless it is `calibrated`."""

    @abstractmethod
    def baseline(self) -> str:
        """A sentence on the target over all the training rows."""

    @abstractmethod
    def answer_columns(self) -> dict[str, list[str]]:
        """What each rule answers, as the columns of a table."""

    @abstractmethod
    def last_lines(self) -> list[str]:
        """What the model starts from, or says of the rows that no rule covers."""

    @abstractmethod
    def how_it_answers(self) -> list[str]:
        """The sentences that say how its rules combine."""


@dataclass(frozen=True)
class ClassModel(Model):
    """A model that decides on a class, and apart from that, gives each class's chance."""

    rules: tuple[Rule, ...]
    forecast: AccuracyForecast | None = None
    # What a rule set's score would flag and catch at several cut-offs: its own, or a guide's.
    trade_off: tuple[Flags, ...] = ()

    @abstractmethod
    def predict_codes(self, table: Table) -> NDArray[np.intp]:
        """Each row's predicted class, as an index into `classes`."""

    @abstractmethod
    def probabilities(self, table: Table) -> Numbers:
        """Rows by classes; each row sums to 1."""

    @abstractmethod
    def decision_scores(self, table: Table) -> Numbers:
        """Rows by classes: `scores`, moved so that the predicted class has the highest."""

    @cached_property
    def rule_codes(self) -> list[int]:
        """Each rule's class, as an index into `classes`."""
        codes = {label: code for code, label in enumerate(self.classes)}
        return [codes[rule.label] for rule in self.rules]

    @property
    def caution(self) -> str | None:
        if self.calibrated:
            return None
        return "The probabilities are not measured chances: measure the rules on labelled rows."

    def answer_columns(self) -> dict[str, list[str]]:
        return {"class": [describe_label(rule.label) for rule in self.rules]}

    def _at(self, step: Step) -> Self:
        whole = step.rules == len(self.rules)
        return replace(super()._at(step), trade_off=self.trade_off if whole else ())

    def _forecast_lines(self) -> list[str]:
        if not (self.forecast and self.forecast.leading and self.forecast.label is not None):
            return super()._forecast_lines()
        rows = [[name, value, f"({ends})"] for name, value, ends in self.forecast.stated()]
        label = describe_label(self.forecast.label)
        title = f"Forecast of flagging {label} {self._when}, with 90% intervals:"
        return [title, *(f"  {line}" for line in grid(rows, "<><"))]

    def describe_path(self) -> str:
        """With them, the forecast by class, and the trade-off between flagged and caught."""
        parts, forecast = [super().describe_path().splitlines()], self.forecast
        if forecast and forecast.by_class:
            parts.append(["This model, by class", *grid(class_cells(forecast.by_class), "<>>>>")])
        if forecast and self.trade_off and forecast.label is not None:
            what = "for a full rule set, which short rules may not reach"
            what = what if self.ordered else "at other cut-offs"
            parts.append(describe_trade_off(forecast.label, self.trade_off, what))
        return "\n\n".join(map("\n".join, parts))

    def _path_cells(self) -> list[list[str]]:
        if not (self.forecast and self.forecast.leading):
            return super()._path_cells()
        forecasts: list[Any] = [step.forecast for step in self.path]
        areas = [describe_fit("auc", one.auc) if one and one.auc else "" for one in forecasts]
        return [
            [*row, area] for row, area in zip(flag_cells(forecasts), ["AUC", *areas], strict=True)
        ]

    def baseline(self) -> str:
        return base_rates(dict(zip(self.classes, self.base_rates, strict=True)))
