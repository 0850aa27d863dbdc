"""Columns whose cells are lists of numbers, such as embeddings.

Their `Values` hold a matrix, with a line for each row.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from rulecast.errors import InputError
from rulecast.table.cells import Cells, UnusableCell, mask_or_none, read_cells
from rulecast.table.schema import Values

_LIST = re.compile(r"\s*\[[\s\d.,eE+-]*\]\s*")  # As JSON, DuckDB and NumPy print one.
MOST_TAGS = 100  # Lists of unequal lengths, as text, may be the categories of a column.


def may_hold_vectors(series: Any) -> bool:
    """By its first cell that is not missing."""
    if isinstance(series, Cells):
        return bool(series.categories) and bool(_LIST.fullmatch(series.categories[0]))
    if getattr(getattr(series, "dtype", None), "kind", "O") in "biufmM":
        return False
    for cell in series:
        cell = cell.as_py() if hasattr(cell, "as_py") else cell
        if isinstance(cell, str):
            return bool(_LIST.fullmatch(cell))
        if hasattr(cell, "__len__") or not _is_missing(cell):
            return hasattr(cell, "__len__") and not isinstance(cell, dict | bytes)
    return False


def read_vectors(series: Any, width: int | None = None) -> Values | None:
    """None for text that is categories after all, unless a model expects lists of this `width`."""
    if not isinstance(series, Cells):
        cells = series.to_pylist() if hasattr(series, "to_pylist") else _as_list(series)
        if not any(isinstance(cell, str) for cell in cells):
            return _stacked(cells, width)
        series = read_cells(cells)
    codes, missing = series.values
    if missing is not None and missing.all():
        return _stacked([None] * len(codes), width)
    try:
        if not series.categories:
            raise InputError("it holds single values, and not lists of numbers")
        distinct = _stacked(list(map(_parsed, series.categories)), width).take(codes)
    except InputError:
        if width is None and len(series.categories) <= MOST_TAGS:
            return None
        raise
    absent = [mask for mask in (missing, distinct.missing) if mask is not None]
    return Values(distinct.data, np.any(absent, axis=0) if absent else None)


def _as_list(series: Any) -> list[Any]:
    return series.to_list() if hasattr(series, "to_list") else list(series)


def _is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _parsed(word: str) -> list[str] | None:
    if word.strip() and not _LIST.fullmatch(word):
        raise InputError(f"it holds {word[:40]!r} among lists of finite numbers")
    return word.strip().strip("[]").replace(",", " ").split()


def _stacked(cells: Sequence[Any], width: int | None) -> Values:
    """An empty list is a missing one."""
    sizes = [len(one) if hasattr(one, "__len__") else not _is_missing(one) for one in cells]
    lengths = np.array(sizes, np.int64)
    usual = width or int(np.bincount(lengths[lengths > 0], minlength=2)[1:].argmax()) + 1
    if (odd := lengths[(lengths > 0) & (lengths != usual)]).size:
        raise InputError(f"its lists must all hold {usual:,} numbers, and one holds {odd[0]:,}")
    data = np.zeros((len(cells), usual))
    try:
        for row in np.flatnonzero(lengths).tolist():
            data[row] = np.asarray(cells[row], np.float64)
    except (TypeError, ValueError):
        raise UnusableCell("its lists must hold numbers, and nothing else") from None
    if not np.isfinite(data).all():
        raise InputError("its lists must hold finite numbers, with none missing")
    return Values(data, mask_or_none(lengths == 0))
