"""What is strange in new data, given what a model knows of its columns."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rulecast.table.cells import MICROSECONDS_PER_DAY
from rulecast.table.schema import Column, Table


class Novelty(NamedTuple):
    """One column of new rows. `present` and `inside` may stop counting at one."""

    column: Column
    unseen: int  # Rows with a category new to the model.
    present: int
    inside: int  # Rows within the range of training, or all if that is not known.


def novelties(table: Table) -> list[Novelty]:
    """For a table that was read by a model's columns."""
    found = []
    for column in table.columns:
        values, (low, high) = table.values[column.name], column.span or (-np.inf, np.inf)
        unseen = values.outside_binary() if column.binary else 0
        if column.tells_unseen:
            unseen = int(np.count_nonzero(values.present() == len(column.categories)))
        first = table.rows and (values.missing is None or not values.missing[0])
        if first and low <= values.data.item(0) <= high:
            present = inside = 1  # The first row mostly settles it.
        else:
            data = values.present()
            present, inside = len(data), int(np.count_nonzero((low <= data) & (data <= high)))
        found.append(Novelty(column, unseen, present, inside))
    return found


def unseen_counts(found: Iterable[Novelty]) -> dict[str, int]:
    return {one.column.name: one.unseen for one in found if one.unseen}


def novelty_notes(found: Iterable[Novelty], rows: int) -> tuple[str, ...]:
    """A sentence for each column that is wholly empty, or wholly outside the range of training."""
    notes = []
    for column, _, present, inside in found:
        if not present and rows > 1:  # A lone row may well lack a value.
            notes.append(
                f"Column {column.name!r} is empty in all {rows:,} rows, and the model uses it."
            )
        elif present and not inside and column.span:
            low, high = (_shown(end, column) for end in column.span)
            notes.append(
                f"Column {column.name!r} lies wholly outside its range in training,"
                f" about {low} to {high}."
            )
    return tuple(notes)


def _shown(value: float, column: Column) -> str:
    if column.kind not in ("date", "datetime"):
        return f"{value:.12g}"
    days = value // MICROSECONDS_PER_DAY if column.kind == "datetime" else value
    return str(np.datetime64(int(days), "D"))
