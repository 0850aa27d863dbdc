"""A file as a `Table`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.table.describing import codes_by_column, described
from rulecast.table.frames import as_table
from rulecast.table.io.fetching import FEW_ROWS, coded, fetch_cells
from rulecast.table.io.open_table import open_table
from rulecast.table.io.table_file import ROW_NUMBER, TableFile
from rulecast.table.lazy import HEAD_ROWS, LazyTable, LazyValues, ScratchFile
from rulecast.table.reading import Reading
from rulecast.table.schema import Column, Table, Values
from rulecast.table.spellings import Typed
from rulecast.table.words import some_of
from rulecast.writing import PathLike

Names = Collection[str] | Callable[[str], bool]  # Or a test of a name.

LAZY_CELLS = 100_000_000  # Past this, a file's columns stay on disk.
DISTINCT = 0.99  # Text with so large a share of different values names its rows, and groups none.


def read_table(
    path: PathLike,
    columns: Sequence[Column] | None = None,
    reading: Reading | None = None,
    *,
    named: bool | None = None,
    unused: Names = (),
    kept: Names | None = None,
    held_cells: int | None = None,
) -> Table:
    """A whole file, typed by what it holds, or a model's `columns` alone.

    Rows of empty cells are left out, unless only a model's columns are asked for: a prediction
    is owed for each row. Columns named in `unused` come back empty, whatever they hold. Given
    `kept`, so do the IDs of a long file that it does not name. Past `held_cells`, or else
    `LAZY_CELLS`, each column is read when it is asked for.
    """
    with open_table(path, reading, keep_empty_rows=columns is not None) as file:
        if columns is not None:
            return file.read(columns, named)
        typed = file.inferred(file.names, _listed(unused, file))
        expressions = {name: one.sql for name, one in typed.items()}
        unread = frozenset() if kept is None else _identifiers(file, expressions, kept)
        expressions |= dict.fromkeys(unread, "NULL::FLOAT")
        most = LAZY_CELLS if held_cells is None else held_cells
        rows = most // len(file.names)
        if file.rows_at_most <= rows or file.count() <= rows:
            table = file.fetch(expressions)
        elif file.in_place:
            table = _lazy_table(path, file, expressions)
        else:
            table = _lazy_copy(file, expressions)
    if not table.rows:
        raise InputError(f"{path} has a header but no rows")
    return as_declared(replace(table, unread=unread), file, typed)


def _listed(names: Names, file: TableFile) -> Collection[str]:
    return dict.fromkeys(filter(names, file.names) if callable(names) else names)


def as_declared(table: Table, file: TableFile, typed: Mapping[str, Typed]) -> Table:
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


def _identifiers(file: TableFile, expressions: Mapping[str, str], kept: Names) -> frozenset[str]:
    """The columns of text that differ in nearly every row, found without holding their words."""
    declared = (*file.declared.categorical, *file.declared.orders, *file.reading.order)
    spoken_of = {*_listed(kept, file), *declared}
    if not file.long or file.raw.limit(1, FEW_ROWS).count("*").fetchall() == [(0,)]:
        return frozenset()
    found, types = set(), file.select(dict(expressions)).types
    for (name, sql), kind in zip(expressions.items(), types, strict=True):
        if kind.id != "varchar" or name in spoken_of:
            continue
        cells = file.select({"cell": sql}).filter("cell IS NOT NULL")
        head = cells.limit(HEAD_ROWS).fetchall()
        # Typed as in a frame, since text may hold numbers or times.
        if head and len(as_table(head).columns[0].categories) > DISTINCT * HEAD_ROWS:
            digests = cells.project("hash(cell) AS digest").fetchnumpy()["digest"]
            digests.sort()
            if np.mean(digests[1:] != digests[:-1]) > DISTINCT:
                found.add(name)
    return frozenset(found)


def _lazy_copy(file: TableFile, expressions: dict[str, str]) -> Table:
    """A file that is slow to read again streams into Parquet, which lasts as long as the table."""
    places = [f"c{place}" for place in range(len(expressions))]
    typed = file.select(dict(zip(places, expressions.values(), strict=True)))
    # Parquet would round a whole number of 128 bits.
    casts = [("::VARCHAR", "::HUGEINT") if one.id == "hugeint" else ("", "") for one in typed.types]
    stored = (f"{place}{cast} AS {place}" for place, (cast, _) in zip(places, casts, strict=True))
    restored = (place + cast for place, (_, cast) in zip(places, casts, strict=True))
    copy = ScratchFile()
    typed.project(", ".join(stored)).write_parquet(str(copy), row_group_size=FEW_ROWS)
    with open_table(copy) as again:
        return _lazy_table(copy, again, dict(zip(expressions, restored, strict=True)))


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
