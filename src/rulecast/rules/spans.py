"""The range that each column of some rules had in training, by which new data is judged."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rulecast.rules.inputs import inputs_of, on_columns
from rulecast.rules.rule import AnyRule, SomeRule
from rulecast.table.arithmetic import sources_of
from rulecast.table.schema import Column, Table


def with_spans(rules: Sequence[SomeRule], table: Table) -> list[SomeRule]:
    """The rules, with a `span` on each of their numeric or dated columns that the table has."""
    columns: dict[str, Column] = {}
    parts = {id(part): part for rule in rules for part in rule.conditions}  # Rules share them.
    for part in parts.values():
        for column in sources_of(part.column):
            if column.span or column.binary or column.name not in columns:
                columns[column.name] = column if column.span else with_span(column, table)
    spanned = dict(zip(parts, on_columns(parts.values(), columns), strict=True))
    return [
        replace(rule, conditions=tuple([spanned[id(part)] for part in rule.conditions]))
        for rule in rules
    ]


def with_span(column: Column, table: Table) -> Column:
    known = column.ordered and column.name in table.values
    extent = known and table.values[column.name].extent()
    return replace(column, span=_outward(*extent)) if extent else column


def as_in_rules(columns: Sequence[Column], rules: Sequence[AnyRule]) -> tuple[Column, ...]:
    """The columns, less the derived ones, each as the rules have it if they use it."""
    used = inputs_of(part for rule in rules for part in rule.conditions)
    return tuple(used.get(column.name, column) for column in columns if not column.formula)


def _outward(low: float, high: float) -> tuple[float, float]:
    """To two digits, so that the model file gives away nobody's exact figure."""

    def down(end: float) -> float:
        size = min(abs(end), high / 2 - low / 2) or abs(end)
        if not 1e-300 < size < 1e300:
            return end
        power = math.floor(math.log10(size)) - 1
        return float(f"{math.floor(end / 10.0**power)}e{power}")

    return min(down(low), low), max(-down(-high), high)
