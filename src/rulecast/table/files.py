"""CSV, TSV, Parquet and xlsx files, as a lazy DuckDB relation or as a `Table`."""

import glob
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from gzip import BadGzipFile
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from rulecast.errors import InputError
from rulecast.table.cells import Cells, read_cells
from rulecast.table.conforming import conform
from rulecast.table.frames import MAX_COLUMNS, as_table, positions_of, require_distinct
from rulecast.table.layout import MAX_LINE_BYTES, Layout, text_layout, workbook_layout
from rulecast.table.lazy import HEAD_ROWS, LazyValues
from rulecast.table.reading import Reading
from rulecast.table.schema import Column, Table, Values
from rulecast.table.spellings import Spellings, listed, literal, survey, trimmed
from rulecast.table.words import no_such_column
from rulecast.writing import PathLike

LAZY_CELLS = 100_000_000  # Past this, the numbers of a Parquet file stay on disk.
_ENCODING_ADVICE = "name its encoding with --encoding (cp1252 on Western Windows)"
_FLOATS = ("float", "double")
_SQL_TYPES = {"date": "DATE", "datetime": "TIMESTAMP"}


def read_table(
    path: PathLike,
    columns: Sequence[Column] | None = None,
    reading: Reading | None = None,
    *,
    named: bool | None = None,
    also: Sequence[str] = (),
    unused: Sequence[str] = (),
) -> Table:
    """A whole file, typed by what it holds, or a model's `columns` and those named in `also`.

    Rows of empty cells are left out, unless only a model's columns are asked for: a prediction
    is owed for each row. Columns named in `unused` come back empty, whatever they hold.
    """
    with open_table(path, reading, keep_empty_rows=columns is not None and not also) as file:
        if columns is None:
            expressions = file.inferred(file.names, unused)
            if file.delimiter is None and file.count() * len(file.names) > LAZY_CELLS:
                return _lazy_table(path, file, expressions)
            table = file.fetch(expressions)
            if not table.rows:
                raise InputError(f"{path} has a header but no rows")
            return table
        table = as_table(file.fetch(file.expressions(columns, named)), columns, named=True)
        if extra := [name for name in also if name not in table.values]:
            more = file.fetch(file.inferred(extra))
            return Table(table.columns + more.columns, {**table.values, **more.values}, more.rows)
        return table


@dataclass(frozen=True)
class TableFile:
    """An open file. `raw` holds its cells untouched, in columns called c0, c1 and so on."""

    connection: DuckDBPyConnection
    raw: DuckDBPyRelation
    names: list[str]
    reading: Reading
    delimiter: str | None  # None for Parquet, which has types of its own.

    def typed(self, columns: Sequence[Column], named: bool | None = None) -> DuckDBPyRelation:
        """The file under its own names, with a model's columns typed and the rest untouched."""
        places = positions_of(columns, self.names, len(self.names), named)
        selected = {name: f"c{place}" for place, name in enumerate(self.names)}
        for place in places:
            del selected[self.names[place]]
        return self.select(selected | self.expressions(columns, named))

    def select(self, expressions: dict[str, str]) -> DuckDBPyRelation:
        """A relation of SQL expressions over `raw`, by name."""
        quoted = ('"' + name.replace('"', '""') + '"' for name in expressions)
        return self.raw.project(", ".join(map("{} AS {}".format, expressions.values(), quoted)))

    def untouched(self, name: str) -> str:
        """The SQL for a column as the file has it."""
        if name not in self.names:
            raise InputError(no_such_column([name], self.names))
        require_distinct(self.names, [name])
        return f"c{self.names.index(name)}"

    def expressions(self, columns: Sequence[Column], named: bool | None = None) -> dict[str, str]:
        """The SQL that reads each of a model's columns as the model remembers it.

        Numbers come as DOUBLE or an integer type, dates as DATE or TIMESTAMP, booleans as
        BOOLEAN, and categories as VARCHAR. A missing value, NaN included, is NULL.
        """
        places = positions_of(columns, self.names, len(self.names), named)
        types = [kind.id for kind in self.raw.types]
        spellings = self._spellings(
            [
                place
                for place, column in zip(places, columns, strict=True)
                if types[place] == "varchar" and (self.delimiter or column.kind != "category")
            ]
        )
        found = {}
        for place, column in zip(places, columns, strict=True):
            with _about(self.names[place]):
                if place in spellings.forms:
                    sql = spellings.as_column(place, column)
                else:
                    sql = self._stored_as(place, types[place], column)
            cast = _SQL_TYPES.get(column.kind)
            found[column.name] = f"({sql})::{cast}" if cast else sql
        return found

    def inferred(self, names: Sequence[str], unused: Sequence[str] = ()) -> dict[str, str]:
        """The SQL that reads each of these columns as what it holds."""
        require_distinct(self.names, names)
        index = {name: place for place, name in enumerate(self.names)}
        if absent := [name for name in (*names, *unused, *self.reading.text) if name not in index]:
            raise InputError(no_such_column(absent, self.names))
        types = [kind.id for kind in self.raw.types]
        used = [index[name] for name in names if name not in unused]
        spellings = self._spellings(used if self.delimiter else [])
        found = {}
        for name in names:
            place, text = index[name], name in self.reading.text
            with _about(name):
                if name in unused:
                    found[name] = "NULL::FLOAT"
                elif self.delimiter:
                    found[name] = spellings.text(place) if text else spellings.inferred(place)
                else:
                    found[name] = f"c{place}::VARCHAR" if text else _stored(place, types[place])
        return found

    def count(self) -> int:
        """The number of rows."""
        return int(self.raw.count("*").fetchall()[0][0])

    def fetch(self, expressions: dict[str, str]) -> Table:
        """The table that these expressions give."""
        if not expressions:
            return Table((), {}, self.count())
        relation = self.select({f"c{place}": sql for place, sql in enumerate(expressions.values())})
        if any(kind.id == "hugeint" for kind in relation.types):  # NumPy would round these.
            relation = relation.project(
                ", ".join(
                    f"{name}::VARCHAR AS long_{name}" if kind.id == "hugeint" else name
                    for name, kind in zip(relation.columns, relation.types, strict=True)
                )
            )
        arrays, columns, values = relation.fetchnumpy(), [], {}
        for place, (name, key) in enumerate(zip(expressions, list(arrays), strict=True)):
            array = arrays.pop(key)
            cells = read_cells(array.astype(str) if key.startswith("long") else array)
            columns.append(Column(name, cells.kind, place, cells.categories))
            values[name] = cells.values
        return Table(tuple(columns), values, len(array))

    def _spellings(self, places: Sequence[int]) -> Spellings:
        return Spellings(survey(self.raw, places, self.reading), self.reading, self.delimiter or "")

    def _stored_as(self, place: int, stored_type: str, column: Column) -> str:
        """The SQL for a typed column of a Parquet file, which may not have the model's type."""
        sql = _stored(place, stored_type)
        if stored_type in _FLOATS:
            sql = f"nullif({sql}, 'NaN')"
        if (column.kind, stored_type) in (("category", "varchar"), ("boolean", "boolean")):
            return sql
        if column.ordered:
            first = self.raw.project(f"{sql} AS cell").filter("cell IS NOT NULL").limit(1)
            cells = read_cells(first.fetchnumpy()["cell"])
            conform(cells, column)  # Raises if these are dates and should be numbers, or so.
            if not len(cells.values.data):
                return "NULL::INTEGER" if column.kind in ("number", "integer") else "NULL"
            return f"{sql}::INTEGER" if stored_type == "boolean" else sql
        distinct = self.raw.project(f"{sql} AS cell").filter("cell IS NOT NULL").distinct()
        arrays = distinct.project("cell, cell::VARCHAR AS word").fetchnumpy()
        codes = conform(read_cells(arrays["cell"]), column).data
        cases = "".join(
            f" WHEN {literal(word)} THEN {literal(column.categories[code])}"
            for word, code in zip(arrays["word"], codes.tolist(), strict=True)
            if code < len(column.categories) and word != column.categories[code]
        )
        text = f"({sql})::VARCHAR"
        text = f"CASE {text}{cases} ELSE {text} END" if cases else text
        return f"({text})::BOOLEAN" if column.kind == "boolean" else text


def _lazy_table(path: PathLike, file: TableFile, expressions: dict[str, str]) -> Table:
    """A Parquet file too large to hold: text is kept as small codes, and numbers on disk."""
    columns, held = [], {}
    for place, (name, sql) in enumerate(expressions.items()):
        relation = file.select({"cell": sql})
        stored_type = relation.types[0].id
        if stored_type in _FLOATS or stored_type.endswith(("int", "integer")):
            columns.append(Column(name, "integer" if "int" in stored_type else "number", place))
            continue
        if stored_type == "varchar":
            cells = _coded(file.connection, relation, f"words{place}")
        else:
            cells = read_cells(relation.fetchnumpy()["cell"])
        columns.append(Column(name, cells.kind, place, cells.categories))
        held[name] = cells.values

    def read(name: str) -> Values:
        with open_table(path, file.reading) as again:
            return again.fetch({name: expressions[name]}).values[name]

    stored = {name: sql for name, sql in expressions.items() if name not in held}
    heads = replace(file, raw=file.raw.limit(HEAD_ROWS)).fetch(stored).values
    return Table(tuple(columns), LazyValues(held, heads, read), file.count())


def _coded(connection: DuckDBPyConnection, relation: DuckDBPyRelation, name: str) -> Cells:
    """A column of text, without a Python string for each row."""
    distinct = relation.filter("cell IS NOT NULL").distinct().fetchall()
    words = tuple(sorted(word for (word,) in distinct))
    if not words:
        return read_cells(relation.project("NULL::FLOAT AS cell").fetchnumpy()["cell"])
    connection.execute(f"CREATE TYPE {name} AS ENUM ({listed(words)})")
    codes = relation.project(f"enum_code(cell::{name}) AS code").fetchnumpy()["code"]
    data, missing = read_cells(codes).values
    return Cells("category", Values(data if missing is None else data * ~missing, missing), words)


def _stored(place: int, stored_type: str) -> str:
    """The SQL that gives a typed column as a data frame's would be read."""
    cell = f"c{place}"
    if stored_type == "decimal":
        return f"{cell}::VARCHAR::DOUBLE"  # The nearest double, which a direct cast may miss.
    if stored_type.startswith("timestamp"):
        return f"{cell}::TIMESTAMP"
    if stored_type == "interval":
        return f"epoch({cell}) / 86400"
    plain = stored_type in (*_FLOATS, "boolean", "date", "varchar") or stored_type.endswith(
        ("int", "integer")
    )
    return cell if plain else f"{cell}::VARCHAR"


@contextmanager
def open_table(
    path: PathLike, reading: Reading | None = None, *, keep_empty_rows: bool = True
) -> Iterator[TableFile]:
    """Open a local file, or a folder of Parquet files. Its relations work inside the block.

    DuckDB reads lazily, so a fault in the file that shows inside the block is an InputError too.
    """
    reading = reading or Reading()
    with tempfile.TemporaryDirectory(prefix="rulecast-") as folder, _connect(folder) as connection:
        with _faults(path, opening=True):
            file = _open(connection, Path(path), reading, Path(folder), keep_empty_rows)
        with _faults(path, opening=False):
            yield file


def _connect(scratch: str) -> DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,
            "temp_directory": scratch,
        }
    )
    # DuckDB turns a long IN list into a join, after which its threads' rows come in any order.
    connection.execute("SET disabled_optimizers = 'in_clause'")
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def _open(
    connection: DuckDBPyConnection, path: Path, reading: Reading, scratch: Path, keep_empty: bool
) -> TableFile:
    if path.is_dir():
        parts = [
            part
            for part in sorted(path.rglob("*.parquet"))
            if part.is_file() and not part.name.startswith((".", "_"))
        ]
        if not parts:
            raise InputError("it is a folder with no Parquet file in it")
        return _open_parquet(connection, parts, reading, partitioned=True)
    if not path.is_file():  # A pipe can be read only once.
        with path.open("rb") as pipe, (scratch / "pipe").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        path = scratch / "pipe"
    with path.open("rb") as stream:
        signature = stream.read(4)
    if signature == b"PAR1":
        return _open_parquet(connection, [path], reading, partitioned=False)
    workbook = signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    layout = (workbook_layout if workbook else text_layout)(path, reading, scratch)
    return _open_text(connection, layout, reading, keep_empty)


def _local(path: Path) -> str:
    """An absolute path, which DuckDB can take neither for a URL nor for a pattern."""
    return glob.escape(os.path.abspath(path))


def _open_parquet(
    connection: DuckDBPyConnection, parts: Sequence[Path], reading: Reading, partitioned: bool
) -> TableFile:
    source = (
        f"read_parquet([{listed(map(_local, parts))}], union_by_name = {partitioned},"
        f" hive_partitioning = {partitioned})"
    )
    names = connection.sql(f"FROM {source}").columns
    places = ", ".join(f"c{place}" for place in range(len(names)))
    return TableFile(connection, connection.sql(f"FROM {source} t({places})"), names, reading, None)


def _open_text(
    connection: DuckDBPyConnection, layout: Layout, reading: Reading, keep_empty: bool
) -> TableFile:
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(f"it has {len(layout.names):,} columns; the limit is {MAX_COLUMNS:,}")
    cells = [f"c{place}" for place in range(len(layout.names))]
    raw = connection.sql(f"""
        FROM read_csv({literal(_local(layout.path))}, auto_detect = false, header = false,
            columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}},
            delim = {literal(layout.delimiter)}, quote = '"', escape = '"', skip = {layout.skipped},
            compression = '{"gzip" if layout.gzipped else "none"}', hive_partitioning = false,
            max_line_size = {MAX_LINE_BYTES})""")
    if not keep_empty:
        first, whole = trimmed("c0"), trimmed(f"concat({', '.join(cells)})")
        raw = raw.filter(f"CASE WHEN {first} <> '' THEN true ELSE {whole} <> '' END")

    # Spreadsheets leave columns with neither a name nor a value.
    nameless = [cell for cell, name in zip(cells, layout.names, strict=True) if not name]
    unused = set()
    if nameless:
        (counts,) = raw.aggregate(", ".join(map("count({})".format, nameless))).fetchall()
        unused = {cell for cell, count in zip(nameless, counts, strict=True) if not count}
    kept = [place for place, cell in enumerate(cells) if cell not in unused]
    if unused:
        raw = raw.project(", ".join(f"c{old} AS c{new}" for new, old in enumerate(kept)))
    names = [layout.names[old] or f"column{new}" for new, old in enumerate(kept)]
    return TableFile(connection, raw, names, reading, layout.delimiter)


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"column {name!r}: {error}") from None


@contextmanager
def _faults(path: PathLike, opening: bool) -> Iterator[None]:
    """Say what is wrong with a file in one line, with its name."""
    own = (InputError, EOFError, BadGzipFile, zlib.error, UnicodeError, LookupError)
    caught = (duckdb.Error, *own) if opening else (duckdb.Error,)
    try:
        yield
    except (duckdb.InterruptException, RuntimeError) as error:
        if "interrupt" in str(error).lower():  # How DuckDB reports Ctrl-C.
            raise KeyboardInterrupt from None
        raise
    except caught as error:
        if isinstance(error, duckdb.IOException) and "write" in str(error):
            raise OSError(_cause(error)) from None
        raise InputError(f"cannot read {path}: {_cause(error)}") from None


def _cause(error: BaseException) -> str:
    text = str(error)
    if isinstance(error, UnicodeError) or "Invalid unicode" in text:
        return f"it is not {getattr(error, 'encoding', 'utf-8')} text: {_ENCODING_ADVICE}"
    if "state machine" in text:
        return "its line ends or quotation marks change part way through"
    if line := re.search(r"CSV Error on Line: (\d+)", text):
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text):
            more = "more" if int(counts[2]) > int(counts[1]) else "fewer"
            return f"line {line[1]} has {more} cells than the header's {counts[1]}"
        if "quote" in text:
            return f"line {line[1]} has a quotation mark that is not closed or not doubled"
    return re.sub(r"^[\w ]+ Error: ", "", text.partition("\n")[0])
