"""The range that each column of some rules had in training, by which new data is judged."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rulecast.rules.rule import AnyRule, SomeRule
from rulecast.table.schema import Column, Table


def with_spans(rules: Sequence[SomeRule], table: Table) -> list[SomeRule]:
    """The rules, with a `span` on each of their numeric or dated columns that the table has."""
    columns = {}
    for column in {
        part.column.name: part.column for rule in rules for part in rule.conditions
    }.values():
        known = column.ordered and not column.span and column.name in table.values
        if known and (extent := table.values[column.name].extent()):
            columns[column.name] = replace(column, span=_outward(*extent))
    return [
        replace(
            rule,
            conditions=tuple(
                replace(part, column=columns.get(part.column.name, part.column))
                for part in rule.conditions
            ),
        )
        for rule in rules
    ]


def as_in_rules(columns: Sequence[Column], rules: Sequence[AnyRule]) -> tuple[Column, ...]:
    """The columns, each as the rules have it if they use it."""
    used = {part.column.name: part.column for rule in rules for part in rule.conditions}
    return tuple(used.get(column.name, column) for column in columns)


def _outward(low: float, high: float) -> tuple[float, float]:
    """To two digits, so that the model file gives away nobody's exact figure."""

    def down(end: float) -> float:
        size = min(abs(end), high / 2 - low / 2) or abs(end)
        if not 1e-300 < size < 1e300:
            return end
        power = math.floor(math.log10(size)) - 1
        return float(f"{math.floor(end / 10.0**power)}e{power}")

    return min(down(low), low), max(-down(-high), high)
