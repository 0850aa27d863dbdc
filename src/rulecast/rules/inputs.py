"""The columns behind some rules: those that a table must hold, and those derived from them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from rulecast.rules.conditions import Condition
from rulecast.table.arithmetic import sources_of, with_sources
from rulecast.table.schema import Column


def inputs_of(conditions: Iterable[Condition]) -> dict[str, Column]:
    """The columns that a table must hold, by name."""
    return {source.name: source for part in conditions for source in sources_of(part.column)}


def derived_in(conditions: Iterable[Condition]) -> dict[str, Column]:
    """The columns that are computed, by name."""
    return {part.column.name: part.column for part in conditions if part.column.formula}


def on_columns(
    conditions: Iterable[Condition], columns: Mapping[str, Column]
) -> tuple[Condition, ...]:
    """The conditions, with these columns in place of those of their names, in formulas too."""

    def changed(column: Column) -> Column:
        if column.name in columns or not column.formula:
            return columns.get(column.name, column)
        return replace(column, formula=with_sources(column.formula, changed))

    return tuple(replace(part, column=changed(part.column)) for part in conditions)
