"""Conditions in plain words, for a person who has never seen the model."""

from collections.abc import Mapping, Sequence

from rulecast.display.formulas import bare_formula, describe_formula
from rulecast.rules.conditions import (
    Absence,
    Condition,
    Equality,
    Threshold,
    describe_value,
)
from rulecast.table.schema import Column

_NUMBERS = {"<=": "at most", "<": "below", ">=": "at least", ">": "above"}
_DATES = {"<=": "on or before", "<": "before", ">=": "on or after", ">": "after"}


def in_words(conditions: Sequence[Condition], wording: Mapping[str, str]) -> str:
    """Such as `age is above 20 and at most 35, and job is clerk or cook`.

    `wording` gives what to call a column, where that is not its name.
    """

    def called(name: str) -> str:
        return wording.get(name, name)

    said: dict[str, list[str]] = {}
    for condition in conditions:
        column = condition.column
        if isinstance(condition, Threshold) and condition.sides and column.name not in wording:
            subject, other = (describe_formula(side, called) for side in condition.sides)
            state = f"{_NUMBERS[condition.operator]} {other}"
        else:
            formula = column.name not in wording and bare_formula(column)
            subject = describe_formula(formula, called) if formula else called(column.name)
            state = _state(condition)
        either = condition.missing and not isinstance(condition, Absence)
        said.setdefault(subject, []).append(state + " or missing" * either)
    return ", and ".join(
        f"{subject} is {' and '.join(dict.fromkeys(states))}" for subject, states in said.items()
    )


def _state(condition: Condition) -> str:
    column = condition.column
    if isinstance(condition, Absence):
        absent, present = (
            ("not computable", "computable") if column.formula else ("missing", "given")
        )
        return absent if condition.missing else present
    if isinstance(condition, Threshold):
        words = _DATES if column.kind in ("date", "datetime") else _NUMBERS
        return f"{words[condition.operator]} {_amount(condition.value, column)}"
    if isinstance(condition, Equality):
        return _one_of([_amount(value, column) for value in condition.values], condition.negated)
    if condition.name:
        return f"{'not ' * condition.negated}on the list {condition.name}"
    return _one_of(condition.categories, condition.negated)


def _one_of(words: Sequence[str], negated: bool) -> str:
    *first, last = words
    listed = f"{', '.join(first)} or {last}" if first else last
    return f"not {listed}" if negated else listed


def _amount(value: int | float, column: Column) -> str:
    digits, unit = describe_value(value, column), column.notation.unit or ""
    return digits + unit if unit == "%" else unit + digits
