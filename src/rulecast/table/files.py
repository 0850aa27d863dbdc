"""A file as a `Table`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.table.describing import codes_by_column, described
from rulecast.table.frames import as_table
from rulecast.table.io.fetching import coded, fetch_cells
from rulecast.table.io.open_table import open_table
from rulecast.table.io.table_file import ROW_NUMBER, TableFile
from rulecast.table.lazy import LazyTable, LazyValues
from rulecast.table.reading import Reading
from rulecast.table.schema import Column, Table, Values
from rulecast.table.spellings import Typed
from rulecast.table.words import some_of
from rulecast.writing import PathLike

LAZY_CELLS = 100_000_000  # Past this, the columns of a Parquet file stay on disk.


def read_table(
    path: PathLike,
    columns: Sequence[Column] | None = None,
    reading: Reading | None = None,
    *,
    named: bool | None = None,
    unused: Sequence[str] = (),
) -> Table:
    """A whole file, typed by what it holds, or a model's `columns` alone.

    Rows of empty cells are left out, unless only a model's columns are asked for: a prediction
    is owed for each row. Columns named in `unused` come back empty, whatever they hold.
    """
    with open_table(path, reading, keep_empty_rows=columns is not None) as file:
        if columns is not None:
            return file.read(columns, named)
        typed = file.inferred(file.names, unused)
        expressions = {name: one.sql for name, one in typed.items()}
        if file.in_place and file.count() * len(file.names) > LAZY_CELLS:
            table = _lazy_table(path, file, expressions)
        else:
            table = file.fetch(expressions)
    if not table.rows:
        raise InputError(f"{path} has a header but no rows")
    return _described(table, file, typed)


def _described(table: Table, file: TableFile, typed: Mapping[str, Typed]) -> Table:
    """The table with all that its file and the user say of it."""
    reading, declared = file.reading, file.declared
    notations = [one.notation for one in typed.values()]
    notes = [*declared.notes, *_guesses(typed)]
    if reading.decimal and not any(one.decimal == reading.decimal for one in notations):
        notes.append(f"--decimal {reading.decimal} has no effect: no number is written so.")
    if reading.date_order and not any(one.date_order == reading.date_order for one in notations):
        notes.append(f"--date-order {reading.date_order} has no effect: no date is written so.")
    columns = tuple(replace(one, notation=typed[one.name].notation) for one in table.columns)
    table = replace(table, columns=columns, indexes=declared.indexes, notes=tuple(notes))
    # A text file's columns are typed by now; other files' text is typed as a data frame's is.
    untyped = () if file.delimiter else typed.keys() - {*declared.categorical, *reading.text}
    return described(
        table,
        codes_by_column(reading.missing, file.names),
        untyped,
        {**declared.orders, **reading.order},
        {name: one.codes for name, one in typed.items()},
    )


def _guesses(typed: Mapping[str, Typed]) -> list[str]:
    guessed = [name for name in typed if typed[name].guess]
    return [f"In {some_of(guessed)}, {typed[guessed[0]].guess}."] if guessed else []


def _lazy_table(path: PathLike, file: TableFile, expressions: dict[str, str]) -> Table:
    """A Parquet file too large to hold. Only the kinds and categories of its columns are kept."""
    columns, rows = _columns(file, expressions), file.count()
    texts = {column.name for column in columns if column.kind == "category"}

    def read(name: str) -> Values:
        with open_table(path, file.reading) as again:
            if name not in texts:
                return again.fetch({name: expressions[name]}).values[name]
            # A fetch would first copy the text, to save a second read that is cheap in Parquet.
            text = again.select({"place": ROW_NUMBER, "cell": expressions[name]})
            return coded(again.connection, text, rows).values

    def pick(columns: Sequence[Column], places: NDArray[Any]) -> Table:
        ascending, order = np.unique(places, return_inverse=True)
        wanted = {column.name: expressions[column.name] for column in columns}
        with open_table(path, file.reading) as again:
            rows = again.only(ascending.tolist()).fetch(wanted).take(order)
        return as_table(rows, columns, named=True)

    return LazyTable(columns, LazyValues(columns, rows, read, pick), rows)


def _columns(file: TableFile, expressions: dict[str, str]) -> tuple[Column, ...]:
    """The columns that a fetch of all rows would give, from the few cells that settle them."""
    columns = list(file.only([0]).fetch(expressions).columns)
    for place, (name, sql) in enumerate(expressions.items()):
        relation = file.select({"cell": sql})
        match relation.types[0].id:
            case "varchar":
                telling = relation.distinct()
            case "timestamp":
                telling = relation.filter("cell <> cell::DATE").limit(1)
            case _:
                continue
        (cells,) = fetch_cells(file.connection, telling)
        columns[place] = cells.column(name, place)
    return tuple(columns)
