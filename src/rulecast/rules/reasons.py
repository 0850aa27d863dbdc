"""Why a row is flagged: the adverse rules that it meets, and the favourable rules that it fails.

A `Plan` holds all that can be worked out before a row is seen. NumPy and SQL then do the same few
steps on whole numbers, and so give the same reasons in the same order.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, product
from math import prod
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.rules.conditions import Absence, Condition, Equality, Membership, Threshold
from rulecast.rules.coverage import BLOCK_ROWS, all_hold
from rulecast.rules.flagging import flagged_classes
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule import Rule
from rulecast.rules.rule_list import RuleList
from rulecast.rules.wording import in_words
from rulecast.table.arithmetic import sources_of
from rulecast.table.schema import Label, Table
from rulecast.table.words import no_such_column

MOST_REASONS = 10  # Each is one more level of a query.
MOST_POINTS = 1000  # Those of a set's strongest rule.
MOST_WAYS = 8  # A condition, or a whole rule, has up to so many texts.
BY_DEFAULT = "no single rule applies: this is the model's default decision"

_OPPOSITES: dict[str, Any] = {"<=": ">", ">": "<=", "<": ">=", ">=": "<"}


@dataclass(frozen=True)
class Reasons:
    """Which reasons to give. Wherever one is taken, a whole number stands for its `top`.

    Attributes
    ----------
    top : int, default=4
        The most reasons for one row, up to 10.
    label : class, optional
        The prediction that needs reasons. By default, the `label` that the model was made for, or
        else every class but the usual one: the cheapest to miss, and of those the commonest.
    wording : dict, optional
        What to call each column, where its name would not do in a letter.
    """

    top: int = 4
    label: Label | None = None
    wording: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        top: Any = self.top
        if (
            not isinstance(top, Integral)
            or isinstance(top, bool)
            or not 1 <= int(top) <= MOST_REASONS
        ):
            raise InputError(f"reasons must be a count from 1 to {MOST_REASONS}, not {top!r}")


class Cause(NamedTuple):
    """One thing that can be said of a row. Causes of one `topic` make one reason together.

    It counts only for `outcomes`: predicted classes in a set, and deciding lines in a list.
    """

    ground: int  # Stands for its rule. Of one ground's causes, the first that holds is the row's.
    when: tuple[Condition, ...]
    text: str
    topic: frozenset[str]
    outcomes: tuple[int, ...]
    points: int


_BY_DEFAULT = Cause(0, (), BY_DEFAULT, frozenset(), (), 0)


@dataclass(frozen=True)
class Plan:
    """A topic's key is its points times `base`, plus `base` less its first cause's number, from 1.

    So keys sort topics by strength, and a key's remainder tells its text.
    """

    model: ClassModel
    top: int
    labels: tuple[Label, ...]  # The flagged classes.
    flagged: tuple[int, ...]  # The outcomes that predict them.
    causes: tuple[Cause, ...]

    @property
    def base(self) -> int:
        return len(self.causes) + 1

    @property
    def names(self) -> list[str]:
        return [f"reason_{place}" for place in range(1, self.top + 1)]

    def columns(self, table: Table) -> dict[str, NDArray[np.object_]]:
        """Each row's reasons, the strongest first, and None where it has no more."""
        texts = np.array([None, *(cause.text for cause in self.causes), _BY_DEFAULT.text], object)
        return dict(zip(self.names, texts[self._numbers(table).T], strict=True))

    def causes_of(self, row: Table) -> list[Cause]:
        causes = [*self.causes, _BY_DEFAULT]
        return [causes[number - 1] for number in self._numbers(row)[0].tolist() if number]

    def _numbers(self, table: Table) -> NDArray[np.int64]:
        """Rows by `top`: each cause's number, 0 for none, and `base` for the default."""
        result = np.zeros((table.rows, self.top), np.int64)
        outcomes = self._outcomes(table)
        flagged = np.flatnonzero(np.isin(outcomes, self.flagged))
        for start in range(0, len(flagged), BLOCK_ROWS):
            rows = flagged[start : start + BLOCK_ROWS]
            keys = np.sort(self._keys(table.take(rows), outcomes[rows]), axis=0)
            numbers = -keys[::-1][: self.top] % self.base
            numbers[0, numbers[0] == 0] = self.base
            result[rows] = numbers.T
        return result

    def _outcomes(self, table: Table) -> NDArray[np.intp]:
        model = self.model
        return model.deciders(table) if isinstance(model, RuleList) else model.predict_codes(table)

    def _keys(self, block: Table, outcomes: NDArray[np.intp]) -> NDArray[np.int64]:
        """Topics by rows, and enough zeros to fill the `top`."""
        topics = {topic: at for at, topic in enumerate({cause.topic for cause in self.causes})}
        points, first = np.zeros((2, len(topics) + self.top, block.rows), np.int64)
        waiting: dict[int, Any] = defaultdict(lambda: True)
        for number, cause in enumerate(self.causes, 1):
            holds, at = waiting[cause.ground] & all_hold(cause.when, block), topics[cause.topic]
            waiting[cause.ground] &= ~holds
            if cause.outcomes != self.flagged:
                holds &= np.isin(outcomes, cause.outcomes)
            points[at] += holds * cause.points
            first[at] = np.maximum(first[at], holds * (self.base - number))
        return np.asarray(points * self.base + first)


class _Stance(NamedTuple):
    """A rule that counts against a row where it holds, if `adverse`, or else where it fails."""

    rule: Rule
    adverse: bool
    outcomes: range
    strength: float


def plan_reasons(model: Model, reasons: int | Reasons) -> Plan:
    asked = reasons if isinstance(reasons, Reasons) else Reasons(reasons)
    if not isinstance(model, ClassModel):
        raise InputError("reasons are for a flagged class, and this model predicts a number")
    known = [column.name for column in (*model.columns, *model.derived)]
    known += dict(model.parameters.get("derived") or ())
    if absent := [name for name in asked.wording if name not in known]:
        raise InputError(f"in the wording: {no_such_column(absent, known)}")
    labels = flagged_classes(model, asked.label)
    decisions = model.decisions if isinstance(model, RuleList) else model.classes
    flagged = tuple(outcome for outcome, label in enumerate(decisions) if label in labels)
    causes = _causes(model, labels, flagged, asked.wording)
    return Plan(model, int(asked.top), labels, flagged, tuple(causes))


def _causes(
    model: ClassModel, labels: Sequence[Label], flagged: Sequence[int], wording: Mapping[str, str]
) -> list[Cause]:
    stances = _in_list(model, labels) if isinstance(model, RuleList) else _in_set(model, labels)
    stances = [one for one in stances if one.rule.conditions]
    support, scale = _support(stances), max((one.strength for one in stances), default=0) or 1.0
    named = [*(_names(rule.conditions) for rule in model.rules), frozenset[str]()]
    causes = []
    for ground, (rule, adverse, reach, strength) in enumerate(stances):
        minded = sorted(rule.conditions, key=lambda part: -support[_favoured(part, adverse)])
        outcomes = tuple(outcome for outcome in flagged if outcome in reach)
        points = 0 if model.ordered else max(1, round(MOST_POINTS * strength / scale))
        for when in _ways_to_hold(rule) if adverse else _ways_to_fail(minded):
            topic, own = _names(when), outcomes
            # Many rules share columns, and a letter should not repeat itself.
            if model.ordered and not adverse:
                own = tuple(line for line in outcomes if not topic <= named[line])
            elif not model.ordered and len(topic) > 1:
                topic = _names([when[rule.conditions.index(minded[0])]])
            causes.append(Cause(ground, when, in_words(when, wording), topic, own, points))
    return causes if model.ordered else sorted(causes, key=lambda cause: len(cause.when))


def _names(conditions: Sequence[Condition]) -> frozenset[str]:
    return frozenset(part.column.name for part in conditions)


def _in_set(model: ClassModel, labels: Sequence[Label]) -> list[_Stance]:
    """A rule's strength is how far it puts a row behind the average training row."""
    stances = []
    for rule, code in zip(model.rules, model.rule_codes, strict=True):
        if rule.weight:
            own = rule.label in labels
            adverse = (rule.weight > 0) == own
            share = 1 - _coverage(rule) if adverse else _coverage(rule)
            outcomes = range(code, code + 1) if own else range(len(model.classes))
            stances.append(_Stance(rule, adverse, outcomes, abs(rule.weight) * share))
    return sorted(stances, key=lambda one: -one.strength)


def _in_list(model: RuleList, labels: Sequence[Label]) -> list[_Stance]:
    """The rule that decides, and those next below it that agree; then the rules above that clear.

    Of the last kind, the one that clears the most rows comes first.
    """
    adverse, favourable, lines = [], [], len(model.decisions)
    for label, run in groupby(range(len(model.rules)), lambda line: model.rules[line].label):
        first, *_ = own = list(run)
        for line, rule in zip(own, model.rules[first:], strict=False):
            if label in labels:
                adverse.append(_Stance(rule, True, range(first, line + 1), _coverage(rule)))
            else:
                favourable.append(_Stance(rule, False, range(line + 1, lines), _coverage(rule)))
    return adverse + sorted(favourable, key=lambda one: -one.strength)


def _coverage(rule: Rule) -> float:
    return rule.train.coverage if rule.train else 0.5


def _favoured(condition: Condition, adverse: bool) -> tuple[str, int]:
    """Its column, and whether it favours high values, low ones, or neither."""
    sign = condition.operator[0] if isinstance(condition, Threshold) else ""
    if isinstance(condition, Equality) and condition.is_flag:
        sign = "<>"[bool(condition.values[0]) != condition.negated]
    return condition.column.name, ((sign == ">") - (sign == "<")) * (-1 if adverse else 1)


def _support(stances: Sequence[_Stance]) -> dict[tuple[str, int], float]:
    """For each side of each column, how strongly all the rules together favour it."""
    support: dict[tuple[str, int], float] = defaultdict(float)
    for rule, adverse, _, strength in stances:
        for name, side in (_favoured(part, adverse) for part in rule.conditions):
            support[name, side] += strength
            support[name, -side] -= strength * abs(side)
    return support


def _ways_to_hold(rule: Rule) -> Iterator[tuple[Condition, ...]]:
    ways: list[list[Condition]] = []
    for part in rule.conditions:
        own = _ways(part)
        ways.append(own if len(own) * prod(map(len, ways)) <= MOST_WAYS else [part])
    return product(*ways)


def _ways_to_fail(conditions: Sequence[Condition]) -> Iterator[tuple[Condition]]:
    for part in conditions:
        opposite = replace(part, missing=not part.missing)
        if isinstance(opposite, Threshold):
            opposite = replace(opposite, operator=_OPPOSITES[opposite.operator])
        elif not isinstance(opposite, Absence):
            opposite = replace(opposite, negated=not opposite.negated)
        yield from ((way,) for way in _ways(opposite))


def _ways(part: Condition) -> list[Condition]:
    """How a condition can hold, the plainest first.

    A letter should say that a value is low, or that it is missing, and not that it is either.
    """
    column, present = part.column, replace(part, missing=False)
    ways: list[Condition] = [] if isinstance(part, Absence) and part.missing else [present]
    if isinstance(part, Membership):
        listed = set(part.categories)
        own = [one for one in column.categories if (one in listed) != part.negated]
        if len(own) < MOST_WAYS:  # A negation also holds of a category that is new to the model.
            ways = [*(Membership(column, (one,)) for one in own), *ways * part.negated]
    if isinstance(part, Equality) and part.is_flag and part.negated:
        ways.insert(0, Equality(column, (1 - part.values[0],)))
    absent = dict.fromkeys((*sources_of(column), column)) if part.missing else ()
    return [*ways, *map(Absence, absent)]
