"""Columns that are computed from others, by rules that every SQL engine can follow too.

All arithmetic is in doubles. The result is missing where an input is, and where a divisor is zero.
An input, a product or a quotient is missing beyond `LARGEST`, and zero below `SMALLEST`. So no
step can leave the range of a double, where some engines raise an error and others do not.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.table.cells import mask_or_none
from rulecast.table.lazy import LazyTable, LazyValues
from rulecast.table.schema import Column, Formula, Operand, Sign, Table, Values

LARGEST, SMALLEST = 1e100, 1e-100
MAX_OPERANDS = 50
SUMS = ("+", "-")
NO_PLACE = -1  # A derived column's position: no table of the user's holds it.

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def combined(sign: Sign, left: Operand, right: Operand) -> Formula | float:
    """Two constants become one, so that no engine works them out in a type of its own."""
    for constant in (left, right):
        if isinstance(constant, float) and constant and not SMALLEST <= abs(constant) <= LARGEST:
            raise InputError(f"a constant in a formula is 0, or from {SMALLEST} to {LARGEST}")
    if sign == "/" and right == 0:
        raise InputError("the formula divides by zero")
    if isinstance(left, float) and isinstance(right, float):
        return float(_OPERATORS[sign](left, right))
    formula = Formula(sign, left, right)
    if sum(1 for _ in _operands(formula)) > MAX_OPERANDS:
        raise InputError(f"the formula is past the limit of {MAX_OPERANDS} columns and constants")
    return formula


def derived_column(name: str, formula: Operand) -> Column:
    """The column that a formula gives, once its columns' kinds are seen to fit."""
    if not isinstance(formula, Formula):
        raise InputError(f"{name!r} needs a formula: arithmetic on one column or more")
    if _dates_in(formula):
        raise InputError("a formula must give a number: subtract one date from another, for days")
    return Column(name, "number", NO_PLACE, formula=formula)


def _dates_in(operand: Operand) -> int:
    """The dates that are added, less those that are subtracted."""
    if isinstance(operand, Column) and operand.kind in ("category", "datetime"):
        holds = "categories" if operand.kind == "category" else "times of day"
        raise InputError(
            f"{operand.name!r} holds {holds}, so it can be compared with constants alone"
        )
    if not isinstance(operand, Formula):
        return int(isinstance(operand, Column) and operand.kind == "date")
    left, right = _dates_in(operand.left), _dates_in(operand.right)
    if operand.sign not in SUMS and (left or right):
        raise InputError("a date cannot be multiplied or divided: subtract another from it first")
    return left - right if operand.sign == "-" else left + right


def _operands(operand: Operand) -> Iterator[Column | float]:
    if isinstance(operand, Formula):
        yield from _operands(operand.left)
        yield from _operands(operand.right)
    else:
        yield operand


def sources_of(operand: Operand) -> list[Column]:
    """The columns of a user's table that a formula reads, or that a column stands for."""
    if isinstance(operand, Column) and not operand.formula:
        return [operand]
    formula = operand.formula if isinstance(operand, Column) and operand.formula else operand
    return list({one.name: one for one in _operands(formula) if isinstance(one, Column)}.values())


def with_sources(operand: Operand, change: Callable[[Column], Operand]) -> Any:
    """The formula with something else in place of each of its columns."""
    if isinstance(operand, Formula):
        sides = (with_sources(side, change) for side in (operand.left, operand.right))
        return combined(operand.sign, *sides)
    return change(operand) if isinstance(operand, Column) else operand


def values_of(column: Column, table: Table) -> Values:
    """A column's cells. A derived one is computed, unless the table holds it already."""
    if column.formula is None or column.name in table.values:
        return table.values[column.name]
    data = _computed(column.formula, table)
    return Values(data, mask_or_none(np.isnan(data)))


def _computed(operand: Operand, table: Table) -> Any:
    """NaN stands for a missing value."""
    if isinstance(operand, Column):
        data, missing = table.values[operand.name]
        unknown = data > 1 if operand.kind == "boolean" else False  # Neither true nor false.
        absent = unknown if missing is None else unknown | missing
        return _bounded(np.where(absent, np.nan, data.astype(np.float64)))
    if not isinstance(operand, Formula):
        return operand
    left, right = _computed(operand.left, table), _computed(operand.right, table)
    if operand.sign == "/":
        right = np.where(right == 0, np.nan, right)
    result = _OPERATORS[operand.sign](left, right)
    return result if operand.sign in SUMS else _bounded(result)


def _bounded(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    size = np.abs(numbers)
    numbers[size < SMALLEST] = 0
    numbers[size > LARGEST] = np.nan
    return numbers


def uncomputable_rows(column: Column, table: Table) -> int:
    """How many rows have all of a derived column's inputs, and yet no value."""
    lost = values_of(column, table).missing
    for source in sources_of(column):
        absent = table.values[source.name].missing
        lost = lost if lost is None or absent is None else lost & ~absent
    return 0 if lost is None else int(np.count_nonzero(lost))


def with_derived(table: Table, derived: Sequence[Column]) -> Table:
    """The table with these columns after its own. One that stays in its file still does."""
    columns, added = (*table.columns, *derived), {column.name: column for column in derived}
    if not isinstance(table, LazyTable):
        values = {column.name: values_of(column, table) for column in derived}
        return replace(table, columns=columns, values={**table.values, **values})

    def read(name: str) -> Values:
        return values_of(added[name], table) if name in added else table.values[name]

    def pick(wanted: Sequence[Column], places: NDArray[Any]) -> Table:
        sources = {source.name: source for column in wanted for source in sources_of(column)}
        rows = table.values.pick(list(sources.values()), places)
        values = {column.name: values_of(column, rows) for column in wanted}
        return replace(rows, columns=tuple(wanted), values=values)

    return replace(table, columns=columns, values=LazyValues(columns, table.rows, read, pick))
