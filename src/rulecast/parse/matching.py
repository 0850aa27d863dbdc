"""Written comparisons matched to columns, which are known or else guessed from the values."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from rulecast.parse.drafts import Comparison, Listing, Value
from rulecast.rules.conditions import Absence, Condition, Membership, Threshold, ranks
from rulecast.table.cells import MICROSECONDS_PER_DAY, read_cells, text_of
from rulecast.table.conforming import conform
from rulecast.table.schema import Column, Kind
from rulecast.table.words import BOOLEANS, no_such_column, number_in, some_of

_SETS = ("in", "not in")


class Schema:
    """The columns that rules may name. Categories new to a column are added if `growing`."""

    def __init__(self, columns: Sequence[Column], growing: bool) -> None:
        self.columns = {column.name: column for column in columns}
        self.notes: list[str] = []
        self._growing = growing

    @classmethod
    def guessed(cls, tests: Sequence[Comparison]) -> "Schema":
        by_name: dict[str, list[Comparison]] = {}
        for test in tests:
            by_name.setdefault(test.name, []).append(test)
        from_array = all(re.fullmatch(r"x(0|[1-9][0-9]{0,4})", name) for name in by_name)
        columns = []
        for place, (name, own) in enumerate(by_name.items()):
            kind = _kind(own)
            words = tuple(sorted({text_of(value) for test in own for value in test.values}))
            categories = {"boolean": BOOLEANS, "category": words}.get(kind, ())
            position = int(name[1:]) if from_array else place
            columns.append(Column(name, kind, position, categories, partial=kind == "category"))
        return cls(columns, growing=True)

    def rank(self, order: Listing) -> None:
        """Give a column's categories an order, unless it has that one already."""
        column, words = self._column(order), tuple(dict.fromkeys(map(text_of, order.values)))
        if column.ranked and column.categories != words:
            raise order.place.error(f"the order of {column.name!r} is {some_of(column.categories)}")
        if column.kind == "category" and (lacking := set(column.categories) - set(words)):
            raise order.place.error(
                f"the order of {column.name!r} lacks {some_of(sorted(lacking))}"
            )
        self.columns[column.name] = replace(
            column, kind="category", categories=words, partial=False, ranked=True
        )

    def add_codes(self, codes: Listing) -> None:
        column = self._column(codes)
        missing = tuple(dict.fromkeys([*column.notation.missing, *map(text_of, codes.values)]))
        self.columns[column.name] = replace(
            column, notation=replace(column.notation, missing=missing)
        )

    def admit(self, test: Comparison) -> None:
        """Check a comparison's column and categories. Do so for all before `conditions`."""
        column = self._column(test)
        if column.kind != "category" or test.operator not in _SETS:
            return
        for word in self._words(test, column):
            if word not in column.categories:
                if column.ranked or not (self._growing or column.partial):
                    raise test.place.error(_no_such_category(column, word))
                if not column.partial:
                    absent = f"{column.name!r} has no category {word!r}"
                    self.notes.append(f"Line {test.place.line}: in the data, {absent}.")
                column = replace(column, categories=(*column.categories, word))
        self.columns[column.name] = column

    def conditions(self, test: Comparison) -> list[tuple[Condition, ...]]:
        """The alternatives that make up a comparison: `n is not 3` is `n < 3` or `n > 3`."""
        column, missing = self._column(test), test.or_missing
        if not test.values:
            return [(Absence(column, test.operator == "missing"),)]
        if column.ranked and test.operator not in _SETS:
            return [(self._ranks(test, column),)]
        if not column.ordered:
            if test.operator not in _SETS:
                raise test.place.error(f"{column.name!r} holds categories, which have no order")
            words = tuple(dict.fromkeys(self._words(test, column)))
            return [(Membership(column, words, test.operator == "not in", missing),)]

        def threshold(operator: Any, value: int | float) -> Threshold:
            if column.kind == "date":  # Round to the day on the side that keeps the same days.
                up = operator in ("<", ">=")
                value = -(-value // MICROSECONDS_PER_DAY) if up else value // MICROSECONDS_PER_DAY
            return Threshold(column, operator, value, missing)

        limits = sorted({_limit(value, column, test) for value in test.values})
        if test.operator == "in":
            return [(threshold(">=", limit), threshold("<=", limit)) for limit in limits]
        if test.operator == "not in":
            gaps = [(threshold(">", low), threshold("<", high)) for low, high in pairwise(limits)]
            return [(threshold("<", limits[0]),), *gaps, (threshold(">", limits[-1]),)]
        return [(threshold(test.operator, limits[0]),)]

    def _ranks(self, test: Comparison, column: Column) -> Membership:
        (word,) = self._words(test, column)
        if word not in column.categories:
            raise test.place.error(_no_such_category(column, word))
        side = ranks(column, test.operator, column.categories.index(word), test.or_missing)
        if not side.categories:
            raise test.place.error(f"no category of {column.name!r} is {test.operator} {word!r}")
        return side

    def _column(self, test: Comparison | Listing) -> Column:
        if test.name in self.columns:
            return self.columns[test.name]
        alike = [name for name in self.columns if name.casefold() == test.name.casefold()]
        if len(alike) != 1:  # SQL ignores case.
            raise test.place.error(no_such_column([test.name], list(self.columns)))
        return self.columns[alike[0]]

    def _words(self, test: Comparison, column: Column) -> list[str]:
        words = []
        for value in test.values:
            (code,) = conform(read_cells([value]), column).data.tolist()
            if code == len(column.categories) and column.kind == "boolean":
                raise test.place.error(f"{column.name!r} is true or false, not {value!r}")
            words.append((*column.categories, text_of(value))[code])
        return words


def _no_such_category(column: Column, word: str) -> str:
    return f"{column.name!r} has no category {word!r}; it has {some_of(column.categories)}"


def _kind(tests: Sequence[Comparison]) -> Kind:
    values = [value for test in tests for value in test.values]
    if any(isinstance(value, dt.date) for value in values):
        return "date" if all(type(value) is dt.date for value in values) else "datetime"
    if values and all(isinstance(value, bool) for value in values):
        return "boolean"
    bounds = [test.values[0] for test in tests if test.values and test.operator not in _SETS]
    if not values or (not bounds and any(isinstance(value, str) for value in values)):
        return "category"
    if bounds and isinstance(bounds[0], str) and number_in(bounds[0]) is None:
        return "datetime"  # SQL writes dates as text.
    huge = any(isinstance(value, int) and abs(value) >= 2**53 for value in values)
    return "integer" if huge else "number"


def _limit(value: Value, column: Column, test: Comparison) -> int | float:
    """A number as it is, and a date or a time in microseconds."""
    if column.kind in ("number", "integer"):
        number = number_in(value, codes=True) if isinstance(value, str) else value
        if isinstance(number, int | float):
            exact = isinstance(number, int) and column.kind == "integer" and abs(number) <= 2**64
            return int(number) if exact else float(number)
        raise test.place.error(f"{column.name!r} holds numbers, and {str(value)!r} is not one")
    try:
        moment = dt.datetime.fromisoformat(str(value) if isinstance(value, str | dt.date) else "")
    except ValueError:
        raise test.place.error(
            f"{column.name!r} is compared with {value!r}, which is not a date such as 2024-01-31."
            f" If it is a category, add a last line such as `order {test.name} (low, high)`"
        ) from None
    epoch = dt.datetime(1970, 1, 1, tzinfo=dt.UTC if moment.tzinfo else None)
    return (moment - epoch) // dt.timedelta(microseconds=1)
