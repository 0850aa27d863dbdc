"""An ID that repeats, such as a customer's on each of their rows."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from rulecast.dependence.names import PERSON, words_of
from rulecast.table.cells import Cells
from rulecast.table.codes import Codes
from rulecast.table.schema import Column, Table
from rulecast.table.screening import is_saved_index
from rulecast.table.target import encode_groups

LEAST_GROUPS = 20
LEAST_SURPLUS = 0.05  # Fewer rows that repeat an ID move no figure.


def may_be_key(column: Column, identifiers: Collection[str]) -> bool:
    named = column.name in identifiers or bool(PERSON.fullmatch(words_of(column.name)))
    return named and column.kind in ("integer", "number", "category") and not column.ranked


def repeating_keys(
    table: Table, columns: Iterable[Column], identifiers: Collection[str]
) -> Iterator[tuple[str, Codes]]:
    """The name and the groups of each of these columns that is an ID and repeats."""
    for column in columns:
        # A saved index repeats where frames were stacked.
        if not may_be_key(column, identifiers) or is_saved_index(table, column):
            continue
        values = table.values[column.name]
        held = np.sort(values.present())
        if column.kind == "number" and (held != held.round()).any():
            continue
        surplus = np.count_nonzero(held[1:] == held[:-1])
        if surplus >= LEAST_SURPLUS * table.rows and len(held) - surplus >= LEAST_GROUPS:
            yield column.name, encode_groups(Cells.of(column, values))
