"""One comparison on one column. Each says what it does with a missing value."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rulecast.display.formulas import bare_formula, describe_column, describe_formula
from rulecast.display.names import quote
from rulecast.display.numbers import exact
from rulecast.table.schema import Column, Operand, Values

MOST_MEMBERS = 4  # So many categories count as one condition.

Mask = NDArray[np.bool_]
_COMPARE = {"<=": np.less_equal, ">": np.greater, "<": np.less, ">=": np.greater_equal}


@dataclass(frozen=True)
class Threshold:
    """`column <= value` and its kin. Dates are counted as in `Values`."""

    column: Column
    operator: Literal["<=", ">", "<", ">="]
    value: int | float
    missing: bool = False

    def covers(self, values: Values) -> Mask:
        covered = _COMPARE[self.operator](values.data, _widened(self.value, values))
        return _with_missing(covered, values, self.missing)

    def __str__(self) -> str:
        if sides := self.sides:
            left, right = map(describe_formula, sides)
        else:
            left, right = describe_column(self.column), self.bound
        return _or_missing(f"{left} {self.operator} {right}", self.missing)

    @property
    def bound(self) -> str:
        """The value as text."""
        return describe_value(self.value, self.column)

    @property
    def sides(self) -> tuple[Operand, Operand] | None:
        """`debt > 2 * income` is held as a difference that is above zero. These are its sides."""
        formula = bare_formula(self.column)
        if not formula or formula.sign != "-" or self.value != 0:
            return None
        left, right = formula.left, formula.right
        # Alone on the right, a name in quotes could be read back as a number or a date.
        doubtful = isinstance(right, Column) and quote(right.name) != right.name
        return None if doubtful or float in (type(left), type(right)) else (left, right)


@dataclass(frozen=True)
class Equality:
    """A number or a date is one of `values`, or is none of them."""

    column: Column
    values: tuple[int | float, ...]
    negated: bool = False
    missing: bool = False

    @property
    def is_flag(self) -> bool:
        """Whether it tests a number for 0, or for 1."""
        return self.values in ((0,), (1,)) and self.column.kind in ("number", "integer")

    def covers(self, values: Values) -> Mask:
        inside = np.zeros(len(values.data), dtype=np.bool_)
        for value in self.values:
            inside |= values.data == _widened(value, values)
        return _with_missing(~inside if self.negated else inside, values, self.missing)

    def __str__(self) -> str:
        listed = ", ".join(describe_value(value, self.column) for value in self.values)
        test = f"{'not in' if self.negated else 'in'} ({listed})"
        if self.is_flag:
            test = f"{'is not' if self.negated else 'is'} {listed}"
        elif len(self.values) == 1:
            test = f"{'<>' if self.negated else '='} {listed}"
        return _or_missing(f"{describe_column(self.column)} {test}", self.missing)


def describe_value(value: int | float, column: Column) -> str:
    if column.kind == "date":
        return str(np.datetime64(int(value), "D"))
    if column.kind == "datetime":
        return str(np.datetime64(int(value), "us")).removesuffix(".000000")
    return exact(value)


def _widened(value: int | float, values: Values) -> int | float:
    """A bare Python float would be rounded to a float32 column's precision; SQL would not."""
    return np.float64(value) if values.data.dtype.kind == "f" else value


@dataclass(frozen=True)
class Membership:
    """`column is one of categories`, or is none of them. An unseen category is none of them.

    With a `name`, it prints that, and its model prints the list of categories below the rules.
    """

    column: Column
    categories: tuple[str, ...]
    negated: bool = False
    missing: bool = False
    name: str = field(default="", compare=False)

    @cached_property
    def _lookup(self) -> Mask:
        """For each of the column's categories, and then for an unseen one: whether it is listed."""
        own = set(self.categories)
        return np.array([*(one in own for one in self.column.categories), False])

    @property
    def size(self) -> int:
        """The conditions that it counts as in a model's size."""
        return 1 if self._end() else size_of(len(self.categories))

    def covers(self, values: Values) -> Mask:
        if len(self.categories) > MOST_MEMBERS:
            inside = self._lookup.take(values.data, mode="clip")
        else:  # A few comparisons are quicker.
            inside = np.zeros(len(values.data), dtype=np.bool_)
            for category in self.categories:
                inside |= values.data == self.column.categories.index(category)
        return _with_missing(~inside if self.negated else inside, values, self.missing)

    def __str__(self) -> str:
        return _or_missing(f"{quote(self.column.name)} {self._test()}", self.missing)

    def _test(self) -> str:
        operator, own = "not in" if self.negated else "in", self.categories
        if self.name:
            return f"{operator} {quote(self.name)}"
        words = list(map(str if self.column.kind == "boolean" else quote, own))
        if len(own) == 1:
            return f"is not {words[0]}" if self.negated else f"is {words[0]}"
        return self._end() or f"{operator} ({', '.join(words)})"

    def _end(self) -> str | None:
        """Such as `>= C`, if it takes one end of a ranked column."""
        own, every = self.categories, self.column.categories
        if self.column.ranked and not self.negated:
            if own == every[-len(own) :]:
                return f">= {quote(own[0])}"
            if own == every[: len(own)]:
                return f"<= {quote(own[-1])}"
        return None


def bulk_of(condition: "Condition") -> int:
    """The conditions that it counts as."""
    return condition.size if isinstance(condition, Membership) else 1


def size_of(categories: int) -> int:
    """The conditions that a list of so many categories counts as."""
    return max(-(-int(categories) // MOST_MEMBERS), 1)


def ranks(column: Column, operator: str, rank: int, missing: bool) -> Membership:
    """Such as `grade >= C`: the categories of a ranked column on one side of the one at `rank`."""
    inside = _COMPARE[operator](np.arange(len(column.categories)), rank)
    return Membership(column, tuple(compress(column.categories, inside)), False, missing)


@dataclass(frozen=True)
class Absence:
    """`column is missing` or, where `missing` is false, `column is not missing`."""

    column: Column
    missing: bool = True

    def covers(self, values: Values) -> Mask:
        return _with_missing(np.full(len(values.data), not self.missing), values, self.missing)

    def __str__(self) -> str:
        return f"{describe_column(self.column)} is {'missing' if self.missing else 'not missing'}"


Condition = Threshold | Equality | Membership | Absence


def describe_conditions(conditions: Sequence[Condition]) -> list[str]:
    """A phrase for each condition, with two thresholds on a column as one: `20 < age <= 35`."""
    phrases, waiting = [], list(conditions)
    while waiting:
        first = waiting.pop(0)
        others = [other for other in waiting if isinstance(other, Threshold)]
        if isinstance(first, Threshold) and (
            opposite := [
                other
                for other in others
                if other.column.name == first.column.name and other.operator[0] != first.operator[0]
            ]
        ):
            waiting.remove(opposite[0])
            high, low = sorted((first, opposite[0]), key=lambda part: part.operator)
            above = f"{low.bound} {low.operator.replace('>', '<')}"
            test = f"{above} {describe_column(low.column)} {high.operator} {high.bound}"
            phrases.append(_or_missing(test, low.missing and high.missing))
        else:
            phrases.append(str(first))
    return phrases


def _or_missing(test: str, missing: bool) -> str:
    return f"({test} or missing)" if missing else test


def _with_missing(covered: Mask, values: Values, missing: bool) -> Mask:
    if values.missing is None:
        return covered
    return covered | values.missing if missing else covered & ~values.missing
