"""Written arithmetic, before its names are matched to a table's columns."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from rulecast.display.formulas import describe_formula
from rulecast.parse.drafts import Draft, DraftCondition, Operator, Place, Value
from rulecast.table.arithmetic import combined
from rulecast.table.schema import Column, Formula, Operand, Sign
from rulecast.table.words import moment_in, number_in

Side = Column | Formula | Value  # Of a comparison. Text and dates stand only alone.

_MIRRORS = str.maketrans("<>", "><")


def unmatched(name: str) -> Column:
    """A column of which only the name is known as yet."""
    return Column(name, "number", 0)


def arithmetic(sign: Sign, left: Side, right: Side, place: Place) -> Formula | float:
    operands = _operand(left, place), _operand(right, place)
    with place.blamed():
        return combined(sign, *operands)


def negative(side: Side, place: Place) -> Side:
    return -side if isinstance(side, int | float) else arithmetic("*", -1, side, place)


def _operand(side: Side, place: Place) -> Operand:
    if isinstance(side, str | dt.date):
        raise place.error(f"arithmetic takes columns and numbers, not {str(side)[:40]!r}")
    return side if isinstance(side, Column | Formula) else float(side)


def comparison(place: Place, subject: Side, operator: Any, *values: Value) -> DraftCondition:
    """A column, or a formula, against constants."""
    if isinstance(subject, Formula):
        return DraftCondition(place, describe_formula(subject), operator, values, formula=subject)
    if not isinstance(subject, Column):
        raise place.error(f"expected a column, found {str(subject)[:60]!r}")
    return DraftCondition(place, subject.name, operator, values)


def sides_compared(place: Place, left: Side, operator: Operator, right: Side) -> DraftCondition:
    """Where both sides hold columns, their difference is compared with zero."""
    if not isinstance(right, Column | Formula):
        return comparison(place, left, operator, right)
    if not isinstance(left, Column | Formula):
        return comparison(place, right, operator.translate(_MIRRORS), left)
    return comparison(place, arithmetic("-", left, right, place), operator, 0)


def settle_doubts(draft: Draft, columns: Sequence[Column] | None) -> None:
    """Decide whether the lone word on the right of each comparison is a column, or a value."""
    names = {one.name.casefold() for one in columns or ()}
    names |= {one.name.casefold() for one in draft.definitions}
    worded = {one.name.casefold() for one in draft.orders}
    worded |= {one.name.casefold() for one in columns or () if not one.ordered}

    def settled(test: DraftCondition) -> DraftCondition:
        if not test.doubtful or test.name.casefold() in worded:
            return test
        word = str(test.values[0])
        # With no table to ask, `a = b` is taken to name a category, and `a < b` a column.
        spelled = number_in(word, codes=True) is not None or moment_in(word) is not None
        guessed = not spelled and (columns is not None or test.operator not in ("in", "not in"))
        if word.casefold() not in names and not guessed:
            return test
        left, right = unmatched(test.name), unmatched(word)
        found = sides_compared(test.place, left, test.operator, right)
        return found._replace(or_missing=test.or_missing)

    for rule in draft.rules:
        rule.alternatives[:] = [tuple(map(settled, tests)) for tests in rule.alternatives]
