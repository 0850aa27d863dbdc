"""The model file's own shapes, so that the classes in memory can change while a format does not.

Each record checks what its types do not say, and names the class in memory that has its fields.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta

from rulecast.errors import InputError
from rulecast.rules import detection, model, risks, rule
from rulecast.rules.dependence import Dependence
from rulecast.rules.rule_list import RuleList
from rulecast.rules.rule_set import RuleSet
from rulecast.rules.rule_sum import RuleSum
from rulecast.rules.scorecard import MAX_POINTS, Item, Scorecard, default_for
from rulecast.table import schema
from rulecast.table.frames import MAX_COLUMNS
from rulecast.table.schema import Kind, Label, Tick
from rulecast.table.target import MAX_AMOUNT, MAX_CLASSES
from rulecast.table.words import BOOLEANS

MAX_RULES = 100_000
MAX_CONDITIONS = 1_000  # In one rule.
MAX_SCORE = 1e12
MAX_NESTING = 8  # Of `parameters`; all else has a fixed shape.

Share = Annotated[float, Meta(ge=0, le=1)]
Score = Annotated[float, Meta(ge=-MAX_SCORE, le=MAX_SCORE)]
Cost = Annotated[float, Meta(ge=1e-300, le=1e300)]
Count = Annotated[int, Meta(ge=0, le=2**62)]
# A weight or an interval's end can lie well beyond the target's own values.
Amount = Annotated[float, Meta(ge=-1e6 * MAX_AMOUNT, le=1e6 * MAX_AMOUNT)]
Size = Annotated[float, Meta(ge=0, le=1e6 * MAX_AMOUNT)]


def require(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(fault)


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    made: ClassVar[Any]

    def check(self) -> None:
        for name in self.__struct_fields__:
            if name.endswith("interval"):
                low, high = getattr(self, name) or (0, 0)
                require(low <= high, "an interval ends before it starts")
                if (figure := name.removesuffix("_interval")) != name:
                    sound = (getattr(self, figure) is None) == (getattr(self, name) is None)
                    require(sound, f"{figure} goes with its interval")


class NotationRecord(Record):
    made = schema.Notation

    missing: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    unit: Literal["%", "$", "€", "£", "¥", "₹"] | None = None
    formatted: bool = False
    tick: Tick | None = None


class ColumnRecord(Record):
    made = schema.Column

    name: str
    kind: Kind
    position: Annotated[int, Meta(ge=0, le=2 * MAX_COLUMNS)]
    categories: tuple[str, ...] = ()
    partial: bool = False
    ranked: bool = False
    notation: NotationRecord = msgspec.field(default_factory=NotationRecord)
    span: tuple[float, float] | None = None
    binary: bool = False

    def check(self) -> None:
        expected = {"boolean": BOOLEANS, "category": self.categories}.get(self.kind, ())
        sound = self.categories == expected and _distinct(expected)
        require(sound, f"column {self.name!r} has the wrong categories")
        sound = self.kind == "category" or not self.ranked
        require(sound, f"column {self.name!r} is ranked, but holds no categories")
        sound = self.kind in ("number", "integer") or not self.binary
        require(sound, f"column {self.name!r} is binary, but holds no numbers")


class FormulaRecord(Record):
    """Text is a column's name, and a number a constant."""

    sign: schema.Sign
    left: "FormulaRecord | str | float"
    right: "FormulaRecord | str | float"


class DerivedRecord(Record):
    name: str
    formula: FormulaRecord


ValueRecord = int | float | Literal["inf", "-inf"]


class ThresholdRecord(Record, tag="threshold"):
    column: str
    operator: Literal["<=", ">", "<", ">="]
    value: ValueRecord
    missing: bool


class EqualityRecord(Record, tag="equality"):
    column: str
    values: Annotated[tuple[ValueRecord, ...], Meta(min_length=1)]
    negated: bool
    missing: bool


class MembershipRecord(Record, tag="membership"):
    column: str
    categories: Annotated[tuple[str, ...], Meta(min_length=1)]
    negated: bool
    missing: bool
    name: str = ""


class AbsenceRecord(Record, tag="absence"):
    column: str
    missing: bool


ConditionRecord = ThresholdRecord | EqualityRecord | MembershipRecord | AbsenceRecord
_Conditions = Annotated[tuple[ConditionRecord, ...], Meta(max_length=MAX_CONDITIONS)]


class _Figures(Record):
    made = rule.Figures

    precision: Share
    coverage: Share
    rows: Count


class _Forecast(Record):
    made = rule.Forecast

    precision: Share
    coverage: Share
    precision_interval: tuple[Share, Share]


class _Class(Record):
    made = detection.ClassForecast

    label: Label
    recall: Share | None
    recall_interval: tuple[Share, Share] | None
    precision: Share | None
    precision_interval: tuple[Share, Share] | None


class _Flags(Record, kw_only=True):
    made: ClassVar[Any] = detection.Flags

    flagged: Share | None = None
    flagged_interval: tuple[Share, Share] | None = None
    recall: Share | None = None
    recall_interval: tuple[Share, Share] | None = None
    precision: Share | None = None
    precision_interval: tuple[Share, Share] | None = None
    specificity: Share | None = None
    specificity_interval: tuple[Share, Share] | None = None
    unflagged_rate: Share | None = None
    unflagged_rate_interval: tuple[Share, Share] | None = None
    gain: Amount | None = None
    gain_interval: tuple[Amount, Amount] | None = None


class _Accuracy(_Flags, kw_only=True):
    made = model.AccuracyForecast

    accuracy: Share
    interval: tuple[Share, Share]
    auc: Share | None = None
    auc_interval: tuple[Share, Share] | None = None
    by_class: tuple[_Class, ...] = ()
    label: Label | None = None
    leading: bool = False
    aimed: bool = False


class _Rule(Record):
    made = rule.Rule

    conditions: _Conditions
    label: Label
    weight: Score | None = None
    probabilities: tuple[Share, ...] | None = None
    train: _Figures | None = None
    forecast: _Forecast | None = None
    base_rate: Share | None = None
    p_value: Share | None = None
    measured_weight: Score | None = None
    guaranteed_precision: Share | None = None
    why_no_floor: str | None = None
    importance: Share | None = None
    theory_precision: Share | None = None


class _Item(_Rule):
    made: ClassVar[Any] = Item


class _Band(Record):
    made = risks.Band

    total: Annotated[int, Meta(ge=-MAX_POINTS * MAX_RULES, le=MAX_POINTS * MAX_RULES)]
    risk: Share
    interval: tuple[Share, Share] | None = None
    share: Share | None = None


class _Step(Record):
    made = model.Step

    rules: Count
    conditions: Count
    forecast: _Accuracy | None
    default: tuple[Score, ...]
    weights: tuple[Score, ...] = ()
    otherwise: Label | None = None
    costs: tuple[Cost, ...] = ()
    members: tuple[Count, ...] = ()  # Places in the file's `pool`.
    risks: tuple[_Band, ...] = ()


class _MeanFigures(Record):
    made = rule.MeanFigures

    mean: Amount
    coverage: Share
    rows: Count


class _MeanForecast(Record):
    made = rule.MeanForecast

    mean: Amount
    coverage: Share
    mean_interval: tuple[Amount, Amount]


class _Error(Record):
    made = model.ErrorForecast

    rmse: Size
    rmse_interval: tuple[Size, Size]
    r2: float
    r2_interval: tuple[float, float]


class _MeanRule(Record):
    made = rule.MeanRule

    conditions: _Conditions
    weight: Amount | None = None  # A rule of the pool has its weights in the path.
    direction: rule.Direction | None = None
    train: _MeanFigures | None = None
    forecast: _MeanForecast | None = None
    base_mean: Amount | None = None
    p_value: Share | None = None
    importance: Share | None = None


class _SumStep(Record):
    made = model.Step

    rules: Count
    conditions: Count
    forecast: _Error | None
    default: tuple[Amount]
    weights: tuple[Amount, ...] = ()
    otherwise: None = None
    costs: tuple[()] = ()
    members: tuple[Count, ...] = ()
    risks: tuple[()] = ()


class _Dependence(Record):
    made = Dependence

    copies: Count = 0
    groups: Count = 0
    groups_column: str | None = None
    in_time: bool = False
    time_column: str | None = None


class _File(Record, tag_field="kind", kw_only=True):
    format: int
    target: str | None
    rows: Count
    correction: str
    named: bool
    calibrated: bool = True
    dependence: _Dependence = msgspec.field(default_factory=_Dependence)
    weighted: bool = False
    weights_column: str | None = None
    gain_column: str | None = None
    parameters: dict[str, Any]
    notes: tuple[str, ...]
    columns: Annotated[tuple[ColumnRecord, ...], Meta(max_length=MAX_COLUMNS)]
    derived: Annotated[tuple[DerivedRecord, ...], Meta(max_length=MAX_COLUMNS)] = ()

    def check(self) -> None:
        require(_nested_within(self.parameters, MAX_NESTING), "parameters are nested too deeply")
        names = [one.name for one in self.columns] + [one.name for one in self.derived]
        require(_distinct(names), "two columns share a name")
        require(_distinct([one.position for one in self.columns]), "two columns share a place")

    def _check_path(self, path: Sequence[_Step | _SumStep], rules: int, pool: int) -> None:
        for step in path:
            weights = 0 if self.made.ordered else step.rules
            sound = len(step.weights) == weights
            require(sound, "a step of the path has the wrong number of weights")
            sound = step.rules == len(step.members) if step.members else step.rules <= rules
            require(sound, "a step of the path has more rules than the model")
            require(all(at < pool for at in step.members), "a step names no rule of the pool")


class _ClassFile(_File, kw_only=True):
    classes: Annotated[tuple[Label, ...], Meta(min_length=1, max_length=MAX_CLASSES)]
    base_rates: tuple[Share, ...]
    forecast: _Accuracy | None
    default: tuple[Score, ...]
    rules: Annotated[tuple[_Rule, ...], Meta(max_length=MAX_RULES)]
    path: Annotated[tuple[_Step, ...], Meta(max_length=MAX_RULES + 1)]
    pool: Annotated[tuple[_Rule, ...], Meta(max_length=MAX_RULES)] = ()
    trade_off: tuple[_Flags, ...] = ()

    def check(self) -> None:
        super().check()
        require(_distinct(self.classes), "a class is listed twice")
        sound = len({isinstance(one, str) for one in self.classes}) == 1
        require(sound, "classes mix text and numbers")
        require(
            len(self.base_rates) == len(self.classes), "base_rates needs one value for each class"
        )
        self._check_answer(self.default, "default")
        for number, one in enumerate(self.rules + self.pool, 1):
            require(one.label in self.classes, f"rule {number} names no class: {one.label!r}")
        for step in self.path:
            self._check_answer(step.default, "a default in the path")
            self._check_answer(step.costs or step.default, "a step's costs")
        self._check_path(self.path, len(self.rules), len(self.pool))

    def _check_answer(self, numbers: Sequence[float], what: str) -> None:
        require(len(numbers) == len(self.classes), f"{what} needs one value for each class")


class _SetFile(_ClassFile, tag=RuleSet.kind, kw_only=True):
    made = RuleSet

    costs: tuple[Cost, ...] = ()
    measured_default: tuple[Score, ...] = ()

    def check(self) -> None:
        super().check()
        for name in ("costs", "measured_default"):
            self._check_answer(getattr(self, name) or self.default, name)
        for number, one in enumerate(self.rules, 1):
            sound = one.weight is not None and one.probabilities is None
            require(sound, f"rule {number} of a set needs a weight, and no probabilities")
            sound = (one.measured_weight is not None) == bool(self.measured_default)
            require(sound, f"rule {number}: measured_weight goes with measured_default")


class _CardFile(_ClassFile, tag=Scorecard.kind, kw_only=True):
    made = Scorecard

    label: Label
    rules: Annotated[tuple[_Item, ...], Meta(max_length=MAX_RULES)]
    pool: Annotated[tuple[_Item, ...], Meta(max_length=MAX_RULES)] = ()
    risks: tuple[_Band, ...] = ()

    def check(self) -> None:
        sound = len(self.classes) == 2 and self.label in self.classes
        require(sound, "a scorecard has two classes, of which label is one")
        super().check()
        items = self.rules + self.pool
        require({one.label for one in items} <= {self.label}, "an item is not for the card's label")
        for points in (
            *(one.weight for one in self.rules),
            *(x for one in self.path for x in one.weights),
        ):
            sound = points is not None and points == int(points) and abs(points) <= MAX_POINTS
            require(sound, f"an item's weight must be a whole number within ±{MAX_POINTS:,}")
        for bands in (self.risks, *(step.risks for step in self.path)):
            sound = all(low.total < high.total for low, high in pairwise(bands))
            require(sound, "the totals of the risks must rise")
        require(not any(step.costs for step in self.path), "a scorecard has no costs")

    def _check_answer(self, numbers: Sequence[float], what: str) -> None:
        super()._check_answer(numbers, what)
        code = self.classes.index(self.label)
        sound = tuple(numbers) == default_for(ceil(numbers[1 - code]), code)
        require(sound, f"{what} must be 0 for the label, and the cut-off less 0.5 for the other")


class _ListFile(_ClassFile, tag=RuleList.kind, kw_only=True):
    made = RuleList

    otherwise: Label | None = None

    def check(self) -> None:
        super().check()
        for number, one in enumerate(self.rules + self.pool, 1):
            self._check_answer(one.probabilities or (), f"the answer of rule {number}")
        for last in (self.otherwise, *(step.otherwise for step in self.path)):
            require(last is None or last in self.classes, f"otherwise names no class: {last!r}")

    def _check_answer(self, numbers: Sequence[float], what: str) -> None:
        super()._check_answer(numbers, what)
        sound = min(numbers) >= 0 and abs(sum(numbers) - 1) <= 1e-3 * len(numbers)
        require(sound, f"{what} must be probabilities that sum to 1")


class _SumFile(_File, tag=RuleSum.kind, kw_only=True):
    made = RuleSum

    notation: NotationRecord = msgspec.field(default_factory=NotationRecord)
    mean: Amount | None
    deviation: Size | None
    forecast: _Error | None
    default: tuple[Amount]
    rules: Annotated[tuple[_MeanRule, ...], Meta(max_length=MAX_RULES)]
    path: Annotated[tuple[_SumStep, ...], Meta(max_length=MAX_RULES + 1)]
    pool: Annotated[tuple[_MeanRule, ...], Meta(max_length=MAX_RULES)] = ()

    def check(self) -> None:
        super().check()
        for number, one in enumerate(self.rules, 1):
            require(one.weight is not None, f"rule {number} needs a weight")
        self._check_path(self.path, len(self.rules), len(self.pool))


File = _SetFile | _CardFile | _ListFile | _SumFile
FILES = {file.made.kind: file for file in (_SetFile, _CardFile, _ListFile, _SumFile)}


def _distinct(items: Sequence[object]) -> bool:
    return len(set(items)) == len(items)


def _nested_within(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_nested_within(item, depth - 1) for item in items)
