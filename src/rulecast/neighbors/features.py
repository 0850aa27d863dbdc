"""A user's table as the columns that a distance is made of: in training, and for new rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rulecast.errors import InputError, about_column
from rulecast.neighbors.distances import distinct_rows
from rulecast.neighbors.vectors import may_hold_vectors, read_vectors
from rulecast.table.cells import Cells, empty_cells
from rulecast.table.frames import Frame, as_table, frame_of, positions_of
from rulecast.table.io.table_file import TableFile
from rulecast.table.schema import Column, Table, Values
from rulecast.table.screening import identifier_columns, numbers_as_text
from rulecast.table.words import no_such_column


class Features(NamedTuple):
    """A training table. In `whole`, a list of numbers is a code, equal where the lists are."""

    whole: Table
    vectors: dict[str, Values]
    used: tuple[str, ...]
    identifiers: dict[str, str]  # Columns that look like IDs, ignored or not, with a sentence.
    notes: dict[str, str]  # By the column that each speaks of.

    def coded(self) -> Table:
        """The columns in use."""
        used = set(self.used)
        columns = tuple(one for one in self.whole.columns if one.name in used)
        return replace(self.whole, columns=columns)

    def table(self) -> Table:
        """The same, with each list of numbers as it is."""
        values = {name: self.vectors.get(name) or self.whole.values[name] for name in self.used}
        return Table(self.coded().columns, values, self.whole.rows, self.whole.named)


def read_features(X: Any, ignore: Sequence[str] = (), keep: Sequence[str] = ()) -> Features:
    """All columns but the IDs and those to `ignore`."""
    ignore, keep = ([one] if isinstance(one, str) else list(one) for one in (ignore, keep))
    whole, vectors = _with_vectors(X, ignore)
    names = [column.name for column in whole.columns]
    if absent := [name for name in (*ignore, *keep) if name not in names]:
        raise InputError(no_such_column(absent, names))
    # An array has no names, and whoever made it meant every column of numbers to count.
    doubted = tuple(
        one
        for one in whole.columns
        if one.name not in (*keep, *vectors) and (whole.named or not one.ordered)
    )
    identifiers = identifier_columns(replace(whole, columns=doubted))
    used = tuple(name for name in names if name not in ignore and name not in identifiers)
    notes = {name: note for name, note in identifiers.items() if name not in ignore}
    features = Features(whole, vectors, used, identifiers, notes)
    return features._replace(notes=notes | numbers_as_text(features.coded()))


def _with_vectors(X: Any, ignore: Sequence[str]) -> tuple[Table, dict[str, Values]]:
    frame = frame_of(X)
    series, vectors = list(frame.select(range(frame.shape[1]))), dict[int, Values]()
    for place in [place for place, one in enumerate(series) if may_hold_vectors(one)]:
        name = frame.names[place] if frame.named and frame.names else f"x{place}"
        if name in ignore:
            series[place] = empty_cells(frame.shape[0])
            continue
        with about_column(name):
            if (found := read_vectors(series[place])) is not None:
                codes = distinct_rows(found.data)[1]
                vectors[place] = found
                series[place] = Cells("number", Values(codes + 0.5, found.missing))
    table = as_table(X if isinstance(X, Table) else frame._replace(select=lambda _: series))
    if isinstance(X, Table):  # It keeps what its file said of it.
        columns, values = list(table.columns), dict(table.values)
        for place in vectors:
            columns[place] = series[place].column(columns[place].name, columns[place].position)
            values[columns[place].name] = series[place].values
        table = Table(tuple(columns), values, X.rows, X.named, X.indexes, table.notes)
    return table, {table.columns[place].name: found for place, found in vectors.items()}


def new_rows(training: Table, source: Frame | TableFile) -> Table:
    """The columns of a training table, read from new rows as they were read then."""
    plain = [one for one in training.columns if training.values[one.name].data.ndim == 1]
    listed = [one for one in training.columns if training.values[one.name].data.ndim == 2]
    if isinstance(source, Frame):
        table = as_table(source, plain, training.named)
        places = positions_of(listed, source.names, source.shape[1], training.named)
        series = source.select(places)
    else:
        table, series = source.read(plain, training.named), _as_text(source, listed, training.named)
    values = dict(table.values)
    for column, one in zip(listed, series, strict=True):
        with about_column(column.name):
            found = read_vectors(one, training.values[column.name].data.shape[1])
        assert found is not None
        values[column.name] = found
    return replace(table, values=values)


def _as_text(file: TableFile, columns: Sequence[Column], named: bool) -> list[Cells]:
    places = positions_of(columns, file.names, len(file.names), named)
    table = file.fetch({f"c{place}": f"c{place}::VARCHAR" for place in places})
    return [Cells.of(column, table.values[column.name]) for column in table.columns]
