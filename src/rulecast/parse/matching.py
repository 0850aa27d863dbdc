"""Written comparisons matched to columns, which are known or else guessed from the values."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rulecast.display.formulas import describe_formula
from rulecast.errors import InputError
from rulecast.parse.drafts import Definition, DraftCondition, Listing, Value
from rulecast.rules.conditions import Absence, Condition, Equality, Membership, Threshold, ranks
from rulecast.table.arithmetic import derived_column, sources_of, with_sources
from rulecast.table.cells import MICROSECONDS_PER_DAY, read_cells, text_of
from rulecast.table.conforming import conform
from rulecast.table.schema import Column, Kind, Operand
from rulecast.table.words import BOOLEANS, no_such_column, number_in, some_of

_SETS = ("in", "not in")


class Schema:
    """The columns that rules may name. Categories new to a column are added if `growing`."""

    def __init__(self, columns: Sequence[Column], growing: bool) -> None:
        self.columns = {column.name: column for column in columns}
        self.derived: dict[str, Column] = {}
        self.notes: list[str] = []
        self._growing = growing

    @classmethod
    def guessed(
        cls, tests: Sequence[DraftCondition], definitions: Sequence[Definition]
    ) -> "Schema":
        by_name: dict[str, list[DraftCondition]] = {}
        computed = set()
        written: list[DraftCondition | Definition] = [*tests, *definitions]
        for test in written:
            if isinstance(test, DraftCondition) and not test.formula:
                by_name.setdefault(test.name, []).append(test)
            for source in sources_of(test.formula or 0.0):
                by_name.setdefault(source.name, [])
                computed.add(source.name)
        for definition in definitions:
            by_name.pop(definition.name, None)
        from_array = all(re.fullmatch(r"x(0|[1-9][0-9]{0,4})", name) for name in by_name)
        columns = []
        for place, (name, own) in enumerate(by_name.items()):
            kind = _kind(own)
            kind = "number" if name in computed and kind == "category" else kind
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

    def define(self, name: str, formula: Any) -> Column:
        """Add a derived column. Its formula may name those that were added before it."""
        formula, known = self._matched(formula), self.columns.get(name)
        if known and known.formula and describe_formula(known.formula) == describe_formula(formula):
            return known  # A fit has derived it too.
        if known or name in self.derived:
            raise InputError(f"there is a column {name!r} already: give the formula another name")
        self.derived[name] = derived_column(name, formula)
        return self.derived[name]

    def _matched(self, formula: Operand) -> Any:
        def source(written: Column) -> Operand:
            column = self.named(written.name)
            return column.formula or column

        return with_sources(formula, source)

    def admit(self, test: DraftCondition) -> None:
        """Check a comparison's column and categories. Do so for all before `conditions`."""
        column = self._column(test)
        if column.kind != "category" or test.operator not in _SETS:
            return
        known = set(column.categories)
        for word in self._words(test, column):
            if word not in known:
                known.add(word)
                if column.ranked or not (self._growing or column.partial):
                    raise test.place.error(_no_such_category(column, word))
                if not column.partial:
                    absent = f"{column.name!r} has no category {word!r}"
                    self.notes.append(f"Line {test.place.line}: in the data, {absent}.")
                column = replace(column, categories=(*column.categories, word))
        self.columns[column.name] = column

    def conditions(self, test: DraftCondition) -> tuple[Condition, ...]:
        """The condition that a comparison comes to: one, unless no day can equal its time."""
        column, missing = self._column(test), test.or_missing
        if not test.values:
            return (Absence(column, test.operator == "missing"),)
        if column.ranked and test.operator not in _SETS:
            return (self._ranks(test, column),)
        if not column.ordered:
            if test.operator not in _SETS:
                raise test.place.error(f"{column.name!r} holds categories, which have no order")
            words = tuple(dict.fromkeys(self._words(test, column)))
            return (Membership(column, words, test.operator == "not in", missing, test.list_name),)

        def threshold(operator: Any, value: int | float) -> Threshold:
            if column.kind == "date":  # Round to the day on the side that keeps the same days.
                up = operator in ("<", ">=")
                value = -(-value // MICROSECONDS_PER_DAY) if up else value // MICROSECONDS_PER_DAY
            return Threshold(column, operator, value, missing)

        first, *_ = limits = sorted({_limit(value, column, test) for value in test.values})
        if test.operator not in _SETS:
            return (threshold(test.operator, first),)
        if column.kind == "date":
            days = (divmod(limit, MICROSECONDS_PER_DAY) for limit in limits)
            limits = [day for day, time in days if not time]
        if limits:
            return (Equality(column, tuple(limits), test.operator == "not in", missing),)
        if test.operator == "in":
            return threshold(">=", first), threshold("<=", first)
        return () if missing else (Absence(column, False),)

    def _ranks(self, test: DraftCondition, column: Column) -> Membership:
        (word,) = self._words(test, column)
        if word not in column.categories:
            raise test.place.error(_no_such_category(column, word))
        side = ranks(column, test.operator, column.categories.index(word), test.or_missing)
        if not side.categories:
            raise test.place.error(f"no category of {column.name!r} is {test.operator} {word!r}")
        return side

    def _column(self, test: DraftCondition | Listing) -> Column:
        with test.place.blamed():
            if not (isinstance(test, DraftCondition) and test.formula):
                return self.named(test.name)
            formula = self._matched(test.formula)
            known = self.derived.get(name := describe_formula(formula))
            return known if known and known.formula == formula else self.define(name, formula)

    def named(self, name: str) -> Column:
        """The column of this name, in any case if that leaves no doubt, as SQL ignores it."""
        if column := self.columns.get(name) or self.derived.get(name):
            return column
        columns = self.columns | self.derived
        alike = [one for one in columns if one.casefold() == name.casefold()]
        if len(alike) == 1:
            return columns[alike[0]]
        hint = ". To subtract, put spaces around the minus" * (name.split("-")[0] in columns)
        raise InputError(no_such_column([name], list(columns)) + hint)

    def _words(self, test: DraftCondition, column: Column) -> list[str]:
        words, known = [], set(column.categories)
        for value in test.values:
            if isinstance(value, str) and value in known:  # A list can hold thousands.
                words.append(value)
                continue
            (code,) = conform(read_cells([value]), column).data.tolist()
            if code == len(column.categories) and column.kind == "boolean":
                raise test.place.error(f"{column.name!r} is true or false, not {value!r}")
            words.append((*column.categories, text_of(value))[code])
        return words


def _no_such_category(column: Column, word: str) -> str:
    return f"{column.name!r} has no category {word!r}; it has {some_of(column.categories)}"


def _kind(tests: Sequence[DraftCondition]) -> Kind:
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


def _limit(value: Value, column: Column, test: DraftCondition) -> int | float:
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
