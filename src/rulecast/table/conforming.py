"""New cells read as a model's column says, whatever type they came in."""

import datetime as dt
from collections.abc import Callable
from typing import Any

import numpy as np

from rulecast.errors import InputError
from rulecast.table.cells import (
    MICROSECONDS_PER_DAY,
    Cells,
    from_numbers,
    read_cells,
    spread,
    text_of,
)
from rulecast.table.schema import Column, Values
from rulecast.table.words import TRUTH, is_blank, number_in

_NUMBERS = ("number", "integer")
_MOMENTS = ("date", "datetime")


def conform(cells: Cells, column: Column) -> Values:
    """The values that `column`'s conditions can be tested on."""
    data, missing = cells.values
    if column.kind in _NUMBERS and cells.kind in (*_NUMBERS, "boolean"):
        return cells.values
    if cells.kind == column.kind and cells.categories == column.categories:
        return cells.values
    if not len(data) or (missing is not None and missing.all()):
        return Values(np.zeros(len(data), dtype=np.int64), missing)
    if not column.ordered:
        return _as_categories(cells, column)
    if cells.kind == "category":
        return conform(_parsed(cells, column), column)
    if cells.kind in _MOMENTS and column.kind == "date":
        return Values(data // MICROSECONDS_PER_DAY, missing)
    if cells.kind in _MOMENTS and column.kind == "datetime":
        return Values(data * MICROSECONDS_PER_DAY, missing)
    raise InputError(f"it holds {cells.kind}s, but the model was fitted on {column.kind}s")


def _parsed(cells: Cells, column: Column) -> Cells:
    numeric = column.kind in _NUMBERS
    items: list[Any] = []
    for word in cells.categories:
        item = number_in(word, codes=True) if numeric else _moment_in(word)
        if item is None and not is_blank(word):
            wanted = "numbers" if numeric else "dates, such as 2024-01-31"
            raise InputError(f"it holds {word!r}, but the model was fitted on {wanted}")
        items.append(item)
    return spread(from_numbers(items) if numeric else read_cells(items), *cells.values)


def _moment_in(word: str) -> dt.datetime | None:
    try:
        return dt.datetime.fromisoformat(word.strip())
    except ValueError:
        return None


def _as_categories(cells: Cells, column: Column) -> Values:
    data, missing = cells.values
    if cells.kind in ("category", "boolean"):
        words = list(cells.categories)
    else:
        distinct, data = np.unique(data, return_inverse=True)
        if cells.kind in _MOMENTS:
            unit = "datetime64[D]" if cells.kind == "date" else "datetime64[us]"
            distinct = distinct.astype(unit).astype(object)
        words = list(map(text_of, distinct))

    unseen = len(column.categories)
    index = dict(zip(column.categories, range(unseen), strict=True))
    codes = [index.get(word, unseen) for word in words]
    # A reader may have made 7 of "007", or True of "TRUE": find the category that it came from.
    if unseen in codes and (meaning := _meaning(cells, column)):
        known: dict[object, int] = {}
        for word, code in index.items():
            known[meaning(word)] = unseen if meaning(word) in known else code
        known[None] = unseen
        codes = [index.get(word, known.get(meaning(word), unseen)) for word in words]
    return Values(np.array([*codes, unseen], dtype=np.int32)[data], missing)


def _meaning(cells: Cells, column: Column) -> Callable[[str], object] | None:
    if "boolean" in (cells.kind, column.kind):
        return lambda word: TRUTH.get(word.strip().lower())
    if cells.kind in _NUMBERS:
        return lambda word: number_in(word, codes=True)
    return _moment_in if cells.kind in _MOMENTS else None
