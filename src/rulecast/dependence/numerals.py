"""Codes that are stored as numbers, such as postcodes, whose order says little of their effect."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from rulecast.dependence.names import names_a_code
from rulecast.table.binning import FEW_CATEGORIES
from rulecast.table.cells import Cells, text_of
from rulecast.table.conforming import conform
from rulecast.table.schema import Column, Notation, Table, Values

LEAST_ROWS = 10  # For each code, on average. With fewer, a threshold can pool neighbouring codes.


def with_codes_as_categories(table: Table, keep: Collection[str]) -> Table:
    """Only names and counts decide, and never the outcomes."""
    changed, conversions, notes = {}, {}, list(table.notes)
    for column in table.columns:
        if column.name not in keep and (codes := _codes(table, column)):
            notation = Notation(missing=column.notation.missing)
            new = replace(column, kind="category", categories=codes, notation=notation)
            changed[column.name], conversions[column.name] = new, partial(_read, column, new)
            notes.append(
                f"Column {column.name!r} looks like codes, and is used as categories. To use it as"
                " a number, name it in keep (--keep)."
            )
    if not changed:
        return table
    columns = tuple(changed.get(column.name, column) for column in table.columns)
    return replace(table.converted(columns, conversions), notes=tuple(notes))


def _codes(table: Table, column: Column) -> tuple[str, ...]:
    if column.kind not in ("integer", "number") or column.formula or column.notation.formatted:
        return ()
    if not names_a_code(column.name):
        return ()
    codes = np.unique(table.values[column.name].present())
    if not FEW_CATEGORIES < len(codes) <= table.rows / LEAST_ROWS or (codes % 1).any():
        return ()
    return tuple(sorted(map(text_of, codes.tolist())))


def _read(old: Column, new: Column, values: Values) -> Values:
    return conform(Cells.of(old, values), new)
