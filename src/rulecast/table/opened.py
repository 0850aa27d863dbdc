"""An open file, and the SQL that gives its columns their types."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, cast

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from rulecast.errors import InputError
from rulecast.table.cells import read_cells
from rulecast.table.conforming import conform
from rulecast.table.fetching import fetch_cells
from rulecast.table.frames import positions_of, require_distinct
from rulecast.table.reading import Reading
from rulecast.table.schema import Column, Table, Tick
from rulecast.table.spellings import Spellings, literal, survey
from rulecast.table.totals import is_sum_of_others
from rulecast.table.words import no_such_column

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

ROW_NUMBER = "row_number() OVER () - 1"
_FLOATS = ("float", "double")
_SQL_TYPES = {"date": "DATE", "datetime": "TIMESTAMP"}


@dataclass(frozen=True)
class Declared:
    """What a file says of its columns, by name, beyond the types that DuckDB sees."""

    categorical: frozenset[str] = frozenset()  # Categories, whatever their words look like.
    orders: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Lowest first.
    durations: Mapping[str, Tick] = field(default_factory=dict)  # Held as counts of these,
    periods: Mapping[str, Tick] = field(default_factory=dict)  # and as counts since 1970.
    indexes: frozenset[str] = frozenset()  # A data frame's row labels, saved with it.
    notes: tuple[str, ...] = ()  # What the user should hear of how the file was read.


@dataclass(frozen=True)
class TableFile:
    """An open file. `raw` holds its cells untouched, in columns called c0, c1 and so on."""

    connection: DuckDBPyConnection
    raw: DuckDBPyRelation
    names: list[str]
    reading: Reading
    delimiter: str | None  # None for Parquet, which has types of its own.
    declared: Declared = field(default_factory=Declared)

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
        types = self.raw.types
        spellings = self._spellings(
            [
                place
                for place, column in zip(places, columns, strict=True)
                if types[place].id == "varchar" and (self.delimiter or column.kind != "category")
            ]
        )
        found = {}
        for place, column in zip(places, columns, strict=True):
            with _about(self.names[place]):
                if place in spellings.forms:
                    sql = spellings.as_column(place, column)
                else:
                    sql = self._stored_as(place, types[place], column)
            sql_type = _SQL_TYPES.get(column.kind)
            found[column.name] = f"({sql})::{sql_type}" if sql_type else sql
        return found

    def inferred(self, names: Sequence[str], unused: Sequence[str] = ()) -> dict[str, str]:
        """The SQL that reads each of these columns as what it holds."""
        require_distinct(self.names, names)
        index = {name: place for place, name in enumerate(self.names)}
        if absent := [name for name in (*names, *unused, *self.reading.text) if name not in index]:
            raise InputError(no_such_column(absent, self.names))
        types = self.raw.types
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

    def only(self, rows: Sequence[int]) -> "TableFile":
        """The file with these rows alone, in its own order. They are counted from 0."""
        numbered = self.raw.limit(max(rows, default=-1) + 1).project(f"*, {ROW_NUMBER} AS place")
        # As one string, since a long list of literals is slow to bind.
        chosen = numbered.filter(f"place IN (SELECT unnest('{list(rows)}'::BIGINT[]))")
        return replace(self, raw=chosen.order("place").project("* EXCLUDE (place)"))

    def fetch(self, expressions: dict[str, str]) -> Table:
        """The table that these expressions give."""
        if not expressions:
            return Table((), {}, self.count())
        relation = self.select({f"c{place}": sql for place, sql in enumerate(expressions.values())})
        columns, values = list[Column](), {}
        for name, cells in zip(expressions, fetch_cells(self.connection, relation), strict=True):
            columns.append(Column(name, cells.kind, len(columns), cells.categories))
            values[name] = cells.values
        return Table(tuple(columns), values, len(cells.values.data))

    def _spellings(self, places: Sequence[int]) -> Spellings:
        forms = survey(self.connection, self.raw, places, self.reading)
        total = forms.get(0, {}).get("total")
        doubtful = self.delimiter and self.names[0] not in self.reading.text
        if doubtful and total and total.cells == 1 and is_sum_of_others(self.raw):
            raise InputError(
                f"column {self.names[0]!r}: the row {total.example!r} looks like a sum of the"
                " others. Remove it or, if it is data, use --text for the column"
            )
        asked = {place: forms[place] for place in places}
        return Spellings(asked, self.reading, self.delimiter or "")

    def _stored_as(self, place: int, stored: "DuckDBPyType", column: Column) -> str:
        """The SQL for a typed column of a Parquet file, which may not have the model's type."""
        sql, stored_type = _stored(place, stored), stored.id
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


def _stored(place: int, stored: "DuckDBPyType") -> str:
    """The SQL that gives a typed column as a data frame's would be read."""
    cell, stored_type = f"c{place}", stored.id
    if stored_type == "decimal":
        return _nearest_double(cell, cast(int, dict(stored.children)["scale"]))
    if stored_type.startswith("timestamp"):
        return f"{cell}::TIMESTAMP"
    if stored_type == "interval":
        return f"epoch({cell}) / 86400"
    whole = stored_type.endswith(("int", "integer"))
    plain = whole or stored_type in (*_FLOATS, "boolean", "date", "varchar")
    return cell if plain else f"{cell}::VARCHAR"


def _nearest_double(decimal: str, scale: int) -> str:
    """A direct cast is quick, but may miss the nearest double if there are over 15 digits."""
    direct, spelled = f"{decimal}::DOUBLE", f"{decimal}::VARCHAR::DOUBLE"
    if scale > 15:
        return spelled
    return f"CASE WHEN abs({direct}) < 1e{15 - scale} THEN {direct} ELSE {spelled} END"


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"column {name!r}: {error}") from None
