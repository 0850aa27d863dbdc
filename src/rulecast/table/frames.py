"""Data frames, arrays and lists of rows to a `Table`."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.table.cells import FLOATS, Cells, read_cells
from rulecast.table.conforming import conform
from rulecast.table.schema import Column, Table, Values
from rulecast.table.words import no_such_column, some_of

MAX_COLUMNS = 100_000


class _Frame(NamedTuple):
    names: list[str] | None
    shape: tuple[int, int]
    select: Callable[[Sequence[int]], Sequence[Any]]  # Positions to what `read_cells` takes.


def as_table(X: Any, columns: Sequence[Column] | None = None, named: bool | None = None) -> Table:
    """Typed columns from a pandas, Polars or Arrow frame, an array, rows, or a dict of columns.

    Without `columns`, each column's kind follows from what it holds. With a model's `columns`,
    those alone are read, and as the model remembers them. `named` is the model's; see
    `positions_of`. Arrays of numbers are not copied.
    """
    if isinstance(X, Table) and (columns is None or X.columns == tuple(columns)):
        return X
    frame = _frame(X)
    rows, width = frame.shape
    positions: Sequence[int]
    if columns is None:
        _require_cells(frame)
        positions = range(width)
        names = frame.names or [f"x{position}" for position in positions]
    else:
        positions = positions_of(columns, frame.names, width, named)
        names = [column.name for column in columns]

    found, values = [], {}
    for place, (name, series) in enumerate(zip(names, frame.select(positions), strict=True)):
        try:
            cells = read_cells(series)
            values[name] = cells.values if columns is None else conform(cells, columns[place])
        except InputError as error:
            raise type(error)(f"column {name!r}: {error}") from None
        if values[name].data.shape != (rows,):
            raise InputError(f"column {name!r} does not have one value for each of {rows} rows")
        if columns is None:
            found.append(Column(name, cells.kind, place, cells.categories))
    return Table(tuple(columns or found), values, rows, frame.names is not None)


def positions_of(
    columns: Sequence[Column], names: Sequence[str] | None, width: int, named: bool | None = None
) -> list[int]:
    """Where a model's columns are in a new table: by name, unless either side has no names.

    Where `named` is not given, columns called x0, x1 and so on are taken to come from an array,
    unless the table has such names too.
    """
    if names is not None and not named:
        made_up = all(column.name == f"x{column.position}" for column in columns)
        if named is None:
            by_name = not made_up or any(re.fullmatch(r"x\d+", name) for name in names)
        else:
            by_name = {"x0", *(column.name for column in columns)} <= set(names)
        names = names if by_name else None
    if names is None:
        if beyond := [column for column in columns if column.position >= width]:
            raise InputError(
                f"the table has {width} columns, but the model reads {beyond[0].name!r}"
                f" from column {beyond[0].position + 1}"
            )
        return [column.position for column in columns]

    index = {name: position for position, name in enumerate(names)}
    if absent := [column.name for column in columns if column.name not in index]:
        raise InputError(no_such_column(absent, names))
    if len(index) < width:
        require_distinct(names, [column.name for column in columns])
    return [index[column.name] for column in columns]


def require_distinct(names: Sequence[str], needed: Sequence[str]) -> None:
    counts = Counter(names)
    if repeated := [name for name in dict.fromkeys(needed) if counts[name] > 1]:
        raise InputError(f"more than one column is named {some_of(repeated)}: rename one")


def unseen_counts(table: Table) -> dict[str, int]:
    """For a table read by a model's columns: how many rows hold a category new to the model."""
    counts = {}
    for column in table.columns:
        if column.tells_unseen:
            data, missing = table.values[column.name]
            unseen = data == len(column.categories)
            if count := np.count_nonzero(unseen if missing is None else unseen & ~missing):
                counts[column.name] = int(count)
    return counts


def _require_cells(frame: _Frame) -> None:
    rows, width = frame.shape
    if not rows:
        raise InputError("the table has no rows")
    if not width:
        raise InputError(
            f"the table has no columns: 0 feature(s) (shape={frame.shape})"
            " while a minimum of 1 is required."
        )
    if width > MAX_COLUMNS:
        raise InputError(f"the table has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    if frame.names:
        require_distinct(frame.names, frame.names)


def _frame(X: Any) -> _Frame:
    if isinstance(X, Table):
        return _table_frame(X)
    if isinstance(X, np.ndarray):
        return _array_frame(X)
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(X):
        raise InputError("sparse input is not supported: make it dense with X.toarray()")
    if isinstance(X, Mapping):
        return _mapping_frame(X)
    if isinstance(X, list | tuple):
        if X and all(isinstance(row, Mapping) for row in X):
            keys = dict.fromkeys(key for row in X for key in row)
            return _mapping_frame({key: [row.get(key) for row in X] for key in keys})
        if len({len(row) for row in X if isinstance(row, list | tuple | np.ndarray)}) > 1:
            raise InputError("the rows differ in length")
        return _array_frame(np.array(X, dtype=object))
    if (pandas := sys.modules.get("pandas")) and isinstance(X, pandas.DataFrame):
        return _pandas_frame(X)
    return _other_frame(X)


def _table_frame(table: Table) -> _Frame:
    def cells(column: Column) -> Cells:
        return Cells(column.kind, table.values[column.name], column.categories)

    # Its columns may be a model's subset, so their names say more than their order does.
    names = [column.name for column in table.columns]
    made_up = not table.named and names == [f"x{place}" for place in range(len(names))]
    return _Frame(
        None if made_up else names,
        (table.rows, len(names)),
        lambda positions: [cells(table.columns[position]) for position in positions],
    )


def _mapping_frame(X: Mapping[Any, Any]) -> _Frame:
    series = list(X.values())
    if any(isinstance(one, str) or not hasattr(one, "__len__") for one in series):
        raise InputError("a dict must hold whole columns; to give one row, put it in a list")
    shape = (len(series[0]) if series else 0, len(series))
    return _Frame(list(map(str, X)), shape, lambda positions: [series[at] for at in positions])


def _array_frame(array: NDArray[Any]) -> _Frame:
    if array.dtype.names and array.ndim == 1:
        return _mapping_frame({name: array[name] for name in array.dtype.names})
    if array.shape == (0,):
        raise InputError("the table has no rows")
    if array.ndim != 2:
        raise InputError(
            f"expected a 2D table of rows and columns, got a {array.ndim}D array. Reshape your"
            " data: X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row"
        )
    if isinstance(array, np.matrix):
        array = np.asarray(array)

    def select(positions: Sequence[int]) -> list[Any]:
        # One pass in memory order is far quicker than a strided pass for each of many columns.
        plain = array.dtype in FLOATS and not np.ma.isMaskedArray(array)
        if not (plain and array.size and 16 * len(positions) >= array.shape[1]):
            return [array[:, at] for at in positions]
        if not np.isnan(array.min()):
            return [Cells("number", Values(array[:, at], None)) for at in positions]
        missing = np.isnan(array)
        holed = missing.any(axis=0)
        return [
            Cells("number", Values(array[:, at], missing[:, at] if holed[at] else None))
            for at in positions
        ]

    return _Frame(None, (array.shape[0], array.shape[1]), select)


def _pandas_frame(frame: Any) -> _Frame:
    labels = frame.columns.tolist()

    def select(positions: Sequence[int]) -> list[Any]:
        if positions == range(len(labels)):
            return [series for _, series in frame.items()]
        if frame.columns.is_unique:
            return [frame[labels[at]] for at in positions]
        return [frame.iloc[:, at] for at in positions]

    unnamed = labels == list(range(len(labels)))  # What pandas calls the columns of an array.
    return _Frame(None if unnamed else list(map(str, labels)), frame.shape, select)


def _other_frame(X: Any) -> _Frame:
    import narwhals as nw

    if isinstance(X, str) or hasattr(X, "__fspath__"):
        raise InputError("expected a table, got a path: read the file first")
    if (arrow := sys.modules.get("pyarrow")) and isinstance(X, arrow.RecordBatch):
        X = arrow.table(X)  # narwhals passes a batch by, and as an array it would lose its names.
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return _array_frame(np.asarray(X))
    names = frame.columns
    return _Frame(
        names, frame.shape, lambda positions: [frame.get_column(names[at]) for at in positions]
    )
