"""A CSV, TSV, Parquet or xlsx file as a `Table`."""

from collections.abc import Sequence
from dataclasses import replace

from rulecast.errors import InputError
from rulecast.table.fetching import fetch_cells
from rulecast.table.frames import as_table
from rulecast.table.lazy import HEAD_ROWS, LazyValues
from rulecast.table.opened import TableFile, is_numeric
from rulecast.table.opening import open_table
from rulecast.table.reading import Reading
from rulecast.table.schema import Column, Table, Values
from rulecast.writing import PathLike

LAZY_CELLS = 100_000_000  # Past this, the numbers of a Parquet file stay on disk.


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
        if columns is None:
            expressions = file.inferred(file.names, unused)
            if file.delimiter is None and file.count() * len(file.names) > LAZY_CELLS:
                return _lazy_table(path, file, expressions)
            table = file.fetch(expressions)
            if not table.rows:
                raise InputError(f"{path} has a header but no rows")
            return table
        return as_table(file.fetch(file.expressions(columns, named)), columns, named=True)


def _lazy_table(path: PathLike, file: TableFile, expressions: dict[str, str]) -> Table:
    """A Parquet file too large to hold: text is kept as small codes, and numbers on disk."""
    columns, held = [], {}
    for place, (name, sql) in enumerate(expressions.items()):
        relation = file.select({"cell": sql})
        stored_type = relation.types[0].id
        if is_numeric(stored_type):
            columns.append(Column(name, "integer" if "int" in stored_type else "number", place))
            continue
        (cells,) = fetch_cells(file.connection, relation)
        columns.append(Column(name, cells.kind, place, cells.categories))
        held[name] = cells.values

    def read(name: str) -> Values:
        with open_table(path, file.reading) as again:
            return again.fetch({name: expressions[name]}).values[name]

    stored = {name: sql for name, sql in expressions.items() if name not in held}
    heads = replace(file, raw=file.raw.limit(HEAD_ROWS)).fetch(stored).values
    return Table(tuple(columns), LazyValues(held, heads, read), file.count())
