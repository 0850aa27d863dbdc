"""Data frames, arrays and lists of rows to a `Table`."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.table.cells import FLOATS, Cells, periods_as_text, read_cells
from rulecast.table.conforming import conform
from rulecast.table.describing import codes_by_column, described
from rulecast.table.schema import Column, Table, Values
from rulecast.table.words import no_such_column, some_of

MAX_COLUMNS = 100_000


class Frame(NamedTuple):
    """Any library's table behind one face."""

    names: list[str] | None
    shape: tuple[int, int]
    select: Callable[[Sequence[int]], Sequence[Any]]  # Positions to what `read_cells` takes.
    index: Any = None  # pandas' row labels.
    numbered: bool = False  # The names are the 0, 1, 2 that pandas gives an array's columns.

    @property
    def named(self) -> bool:
        return self.names is not None and not self.numbered


def as_table(
    X: Any, columns: Sequence[Column] | None = None, named: bool | None = None, missing: Any = None
) -> Table:
    """Typed columns from a pandas, Polars or Arrow frame, an array, rows, or a dict of columns.

    Without `columns`, each column's kind follows from what it holds, less the `missing` codes.
    With a model's `columns`, those alone are read, and as the model remembers them. `named` is
    the model's; see `positions_of`. Arrays of numbers are not copied.
    """
    if isinstance(X, Table) and columns is None:
        return described(X, codes_by_column(missing, [column.name for column in X.columns]))
    if isinstance(X, Table) and X.columns == tuple(columns or ()):
        return X
    frame = frame_of(X)
    rows, width = frame.shape
    positions: Sequence[int]
    if columns is None:
        _require_cells(frame)
        positions = range(width)
        names = (frame.named and frame.names) or [f"x{position}" for position in positions]
    else:
        positions = positions_of(columns, frame.names, width, named)
        names = [column.name for column in columns]

    found, values, untyped = [], {}, set()
    for place, (name, series) in enumerate(zip(names, frame.select(positions), strict=True)):
        try:  # Not `about_column`, which would slow the prediction of one row.
            as_text = columns is not None and columns[place].kind not in ("date", "datetime")
            cells = read_cells(periods_as_text(series) if as_text else series)
            values[name] = cells.values if columns is None else conform(cells, columns[place])
        except InputError as error:
            raise type(error)(f"column {name!r}: {error}") from None
        if values[name].data.shape != (rows,):
            raise InputError(f"column {name!r} does not have one value for each of {rows} rows")
        if columns is None:
            found.append(cells.column(name, place))
            if cells.untyped:
                untyped.add(name)
    if columns is not None:
        return Table(tuple(columns), values, rows, frame.named)
    table = Table(tuple(found), values, rows, frame.named)
    return described(table, codes_by_column(missing, names), untyped)


def positions_of(
    columns: Sequence[Column], names: Sequence[str] | None, width: int, named: bool | None = None
) -> list[int]:
    """Where a model's columns are in a new table: by name, unless either side has no names.

    Where `named` is not given, columns called x0, x1 and so on are taken to come from an array,
    unless the table has such names too.
    """
    wanted = _names_in(columns, names, named)
    if wanted is None or names is None:
        if beyond := [column for column in columns if column.position >= width]:
            raise InputError(
                f"the table has {width} columns, but the model reads {beyond[0].name!r}"
                f" from column {beyond[0].position + 1}"
            )
        return [column.position for column in columns]

    index = {name: position for position, name in enumerate(names)}
    if absent := [name for name in wanted if name not in index]:
        raise InputError(no_such_column(absent, names))
    if len(index) < width:
        require_distinct(names, wanted)
    return [index[name] for name in wanted]


def by_position(columns: Sequence[Column], names: Sequence[str] | None, named: bool) -> bool:
    """Whether `positions_of` has only the order of the columns to go by."""
    return _names_in(columns, names, named) is None


def _names_in(
    columns: Sequence[Column], names: Sequence[str] | None, named: bool | None
) -> list[str] | None:
    """What a new table calls a model's columns, if it calls them anything."""
    own = [column.name for column in columns]
    if names is None:
        return None
    made_up = all(column.name == f"x{column.position}" for column in columns)
    if named or (named is None and not made_up):
        return None if _are_numbers(names) and not set(own) <= set(names) else own
    if "0" in names and not _are_numbers(names):  # pandas' own 0, 1, 2, in another order.
        return [str(column.position) for column in columns]
    if named is None:
        return own if any(re.fullmatch(r"x\d+", name) for name in names) else None
    return own if {"x0", *own} <= set(names) else None


def _are_numbers(names: Sequence[str]) -> bool:
    return all(name == str(position) for position, name in enumerate(names))


def require_same_order(X: Any, **series: Any) -> None:
    """Rows are paired by position, so pandas objects must not say that they are in two orders."""
    rows: Any = getattr(X, "index", None)
    for name, one in series.items() if hasattr(rows, "equals") else ():
        own: Any = getattr(one, "index", None)
        differs = hasattr(own, "equals") and len(own) == len(rows) and not own.equals(rows)
        if differs and own.isin(rows).all() and rows.isin(own).all():
            raise InputError(
                f"X and {name} have the same index in different orders. Use {name}.loc[X.index] to"
                f" pair their rows by index, or {name}.to_numpy() to pair them by position"
            )


def require_distinct(names: Sequence[str], needed: Sequence[str]) -> None:
    counts = Counter(names)
    if repeated := [name for name in dict.fromkeys(needed) if counts[name] > 1]:
        raise InputError(f"more than one column is named {some_of(repeated)}: rename one")


def _require_cells(frame: Frame) -> None:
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


def frame_of(X: Any) -> Frame:
    """A lazy table is collected, once."""
    if isinstance(X, Frame):
        return X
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


def _table_frame(table: Table) -> Frame:
    def cells(column: Column) -> Cells:
        return Cells.of(column, table.values[column.name])

    # Its columns may be a model's subset, so their names say more than their order does.
    names = [column.name for column in table.columns]
    made_up = not table.named and names == [f"x{place}" for place in range(len(names))]
    return Frame(
        None if made_up else names,
        (table.rows, len(names)),
        lambda positions: [cells(table.columns[position]) for position in positions],
    )


def _mapping_frame(X: Mapping[Any, Any]) -> Frame:
    series = list(X.values())
    if any(isinstance(one, str) or not hasattr(one, "__len__") for one in series):
        raise InputError("a dict must hold whole columns; to give one row, put it in a list")
    shape = (len(series[0]) if series else 0, len(series))
    return Frame(list(map(str, X)), shape, lambda positions: [series[at] for at in positions])


def _array_frame(array: NDArray[Any]) -> Frame:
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

    return Frame(None, (array.shape[0], array.shape[1]), select)


def _pandas_frame(frame: Any) -> Frame:
    labels = frame.columns.to_numpy(object).tolist()
    # pandas' own way to a column's values is private, but a series takes twenty times as long.
    column = getattr(frame, "_get_column_array", lambda at: frame.iloc[:, at])
    numbered = labels == list(range(len(labels)))
    names, shape = list(map(str, labels)), frame.shape
    return Frame(names, shape, lambda positions: [*map(column, positions)], frame.index, numbered)


def _other_frame(X: Any) -> Frame:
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
    return Frame(
        names, frame.shape, lambda positions: [frame.get_column(names[at]) for at in positions]
    )
