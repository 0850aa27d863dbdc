"""One comparison on one column. Each says what it does with a missing value."""

from dataclasses import dataclass
from itertools import compress
from typing import Literal, cast

import numpy as np
from numpy.typing import NDArray

from rulecast.table.schema import Column, Values

Mask = NDArray[np.bool_]
_COMPARE = {"<=": np.less_equal, ">": np.greater, "<": np.less, ">=": np.greater_equal}


class _Printed:
    def __str__(self) -> str:
        from rulecast.rules.text import describe_condition

        return describe_condition(cast("Condition", self))


@dataclass(frozen=True)
class Threshold(_Printed):
    """`column <= value` and its kin. Dates are counted as in `Values`."""

    column: Column
    operator: Literal["<=", ">", "<", ">="]
    value: int | float
    missing: bool = False

    def covers(self, values: Values) -> Mask:
        # A bare Python float would be rounded to a float32 column's precision; SQL would not.
        value = np.float64(self.value) if values.data.dtype.kind == "f" else self.value
        return _with_missing(_COMPARE[self.operator](values.data, value), values, self.missing)


@dataclass(frozen=True)
class Membership(_Printed):
    """`column is one of categories`, or is none of them. An unseen category is none of them."""

    column: Column
    categories: tuple[str, ...]
    negated: bool = False
    missing: bool = False

    def covers(self, values: Values) -> Mask:
        inside = np.zeros(len(values.data), dtype=np.bool_)
        for category in self.categories:
            inside |= values.data == self.column.categories.index(category)
        return _with_missing(~inside if self.negated else inside, values, self.missing)


def ranks(column: Column, operator: str, rank: int, missing: bool) -> Membership:
    """Such as `grade >= C`: the categories of a ranked column on one side of the one at `rank`."""
    inside = _COMPARE[operator](np.arange(len(column.categories)), rank)
    return Membership(column, tuple(compress(column.categories, inside)), False, missing)


@dataclass(frozen=True)
class Absence(_Printed):
    """`column is missing` or, where `missing` is false, `column is not missing`."""

    column: Column
    missing: bool = True

    def covers(self, values: Values) -> Mask:
        return _with_missing(np.full(len(values.data), not self.missing), values, self.missing)


Condition = Threshold | Membership | Absence


def _with_missing(covered: Mask, values: Values, missing: bool) -> Mask:
    if values.missing is None:
        return covered
    return covered | values.missing if missing else covered & ~values.missing
