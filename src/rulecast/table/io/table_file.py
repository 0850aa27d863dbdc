"""An open file, and the SQL that gives its columns their types."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from rulecast.errors import InputError, about_column
from rulecast.table.cells import read_cells
from rulecast.table.conforming import conform
from rulecast.table.describing import codes_by_column
from rulecast.table.forms import Forms, Text, survey
from rulecast.table.frames import as_table, positions_of, require_distinct
from rulecast.table.io.casting import as_categories, as_values, stored_as_typed, with_codes
from rulecast.table.io.fetching import FEW_ROWS, fetch_cells
from rulecast.table.io.stacking import MANY_COLUMNS, MOST_ROWS, Stacks
from rulecast.table.reading import Reading
from rulecast.table.schema import Column, Notation, Table, Tick
from rulecast.table.spellings import Spellings, Typed, text_of_column
from rulecast.table.totals import is_sum_of_others
from rulecast.table.words import no_such_column

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

ROW_NUMBER = "row_number() OVER () - 1"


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
    in_place: bool = False  # Parquet that needed no copy, and so is cheap to open again.
    most_rows: int | None = None  # What its size allows, where to count would take a pass.

    @cached_property
    def long(self) -> bool:
        """Whether it may have so many rows that a query costs less than Python does."""
        return self.rows_at_most > FEW_ROWS

    @cached_property
    def rows_at_most(self) -> int:
        return self.most_rows or self.count()

    @cached_property
    def _stacks(self) -> Stacks:
        return Stacks(self.connection, self.raw)

    def _pays_to_stack(self, columns: int) -> bool:
        return columns >= max(MANY_COLUMNS, len(self.names) / 4) and self.rows_at_most <= MOST_ROWS

    @cached_property
    def _surveyed(self) -> dict[Text, Forms]:
        return {}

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
        codes, types = codes_by_column(self.reading.missing, self.names), self.raw.types
        wanted = {
            place: with_codes(column, codes.get(self.names[place], ()))
            for place, column in zip(places, columns, strict=True)
        }
        spellings = self._spellings(
            {
                place: text_of_column(f"c{place}", column)
                for place, column in wanted.items()
                if column.ordered and types[place].id == "varchar"
            }
        )
        texts = {
            place: f"({self._stored(place, types[place]).sql})::VARCHAR"
            for place, column in wanted.items()
            if not column.ordered
        }
        lists = ", ".join(f"list(DISTINCT {text})" for text in texts.values())
        words = (
            dict(zip(texts, self.raw.aggregate(lists).fetchall()[0], strict=True)) if lists else {}
        )
        found = {}
        for place, column in wanted.items():
            with about_column(self.names[place]):
                if not column.ordered:
                    verbatim = types[place].id == "varchar" and not self.delimiter
                    sql = as_categories(texts[place], words[place] or [], column, verbatim)
                elif place in spellings.columns:
                    sql = as_values(self.raw, spellings.as_column(place, column), column)
                else:
                    sql = as_values(self.raw, self._stored_as(place, types[place], column), column)
            found[column.name] = sql
        return found

    def read(
        self, columns: Sequence[Column], named: bool | None = None, part: "TableFile | None" = None
    ) -> Table:
        """A model's columns in memory: all rows, or a `part`, read in the light of all."""
        clean = [replace(column, notation=Notation()) for column in columns]
        table = as_table((part or self).fetch(self.expressions(columns, named)), clean, named=True)
        return replace(table, columns=tuple(columns), notes=self.declared.notes)

    def inferred(self, names: Sequence[str], unused: Collection[str] = ()) -> dict[str, Typed]:
        """The SQL that reads each of these columns as what it holds."""
        require_distinct(self.names, names)
        index = {name: place for place, name in enumerate(self.names)}
        declared = (*self.declared.categorical, *self.declared.orders)
        as_text = dict.fromkeys((*self.reading.text, *self.reading.order, *declared))
        if absent := [name for name in (*names, *unused, *as_text) if name not in index]:
            raise InputError(no_such_column(absent, self.names))
        codes, types = codes_by_column(self.reading.missing, self.names), self.raw.types
        used = [name for name in names if name not in unused and self.delimiter]
        spellings = self._spellings(
            {index[name]: Text(f"c{index[name]}", codes.get(name, ())) for name in used}
        )
        found = {}
        for name in names:
            place = index[name]
            with about_column(name):
                if name in unused:
                    found[name] = Typed("NULL::FLOAT")
                elif self.delimiter:
                    typed = (spellings.categories if name in as_text else spellings.inferred)(place)
                    found[name] = typed._replace(codes=spellings.codes_seen(place))
                elif name in as_text:
                    found[name] = Typed(f"({self._stored(place, types[place]).sql})::VARCHAR")
                else:
                    found[name] = self._stored(place, types[place])
        return found

    def count(self) -> int:
        """The number of rows."""
        return int(self.raw.count("*").fetchall()[0][0])

    def only(self, rows: Sequence[int]) -> "TableFile":
        """The file with these rows alone, in its own order. They are counted from 0."""
        numbered = self.raw.limit(max(rows, default=-1) + 1).project(f"*, {ROW_NUMBER} AS place")
        # As one string, since a long list of literals is slow to bind.
        chosen = numbered.filter(f"place IN (SELECT unnest('{list(rows)}'::BIGINT[]))")
        raw = chosen.order("place").project("* EXCLUDE (place)")
        return replace(self, raw=raw, most_rows=len(rows) + 1)

    def fetch(self, expressions: dict[str, str]) -> Table:
        """The table that these expressions give."""
        if not expressions:
            return Table((), {}, self.count())
        found = self._stacks.fetch(expressions) if self._pays_to_stack(len(expressions)) else {}
        if rest := [name for name in expressions if name not in found]:
            relation = self.select({f"c{at}": expressions[name] for at, name in enumerate(rest)})
            found |= zip(rest, fetch_cells(self.connection, relation, self.long), strict=True)
        columns = tuple(found[name].column(name, at) for at, name in enumerate(expressions))
        values = {name: found[name].values for name in expressions}
        return Table(columns, values, len(values[columns[0].name].data))

    def _spellings(self, texts: Mapping[int, Text]) -> Spellings:
        known = self._surveyed
        new = {place: text for place, text in texts.items() if text not in known}
        totals = self.delimiter is not None and not known  # One search for them is enough.
        untouched = self.delimiter and all(text.cell == f"c{at}" for at, text in new.items())
        raw = (
            self._stacks.of("VARCHAR") if untouched and self._pays_to_stack(len(new)) else self.raw
        )
        found = survey(self.connection, raw, new, totals, bool(new) and self.long)
        total = found.get(0, {}).get("total")
        doubtful = self.delimiter and self.names[0] not in self.reading.text
        if doubtful and total and total.cells == 1 and is_sum_of_others(self.raw):
            raise InputError(
                f"column {self.names[0]!r}: the row {total.example!r} looks like a sum of the"
                " others. Remove it or, if it is data, use --text for the column"
            )
        known |= {text: found[place] for place, text in new.items()}
        forms = {place: known[text] for place, text in texts.items()}
        return Spellings(self.raw, texts, forms, self.reading, self.delimiter)

    def _stored(self, place: int, stored: "DuckDBPyType") -> Typed:
        name, declared = self.names[place], self.declared
        ticks = declared.durations.get(name), declared.periods.get(name)
        return stored_as_typed(f"c{place}", stored, *ticks)

    def _stored_as(self, place: int, stored: "DuckDBPyType", column: Column) -> Typed:
        """A typed column, checked to be numbers or dates as the model's is."""
        typed = self._stored(place, stored)
        if typed.notation.tick and column.kind == "integer" and not column.span:
            return Typed(f"c{place}")  # A model of format 1 was fitted on the ticks themselves.
        first = self.raw.project(f"{typed.sql} AS cell").filter("cell IS NOT NULL").limit(1)
        cells = read_cells(first.fetchnumpy()["cell"])
        conform(cells, replace(column, notation=Notation()))  # Raises if it is the wrong kind.
        if not len(cells.values.data):
            return Typed("NULL::INTEGER" if column.kind in ("number", "integer") else "NULL")
        return Typed(f"{typed.sql}::INTEGER") if stored.id == "boolean" else typed
