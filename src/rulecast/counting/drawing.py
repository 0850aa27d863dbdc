"""A batch's rows in memory: all of them, or the same random ones each time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from rulecast.applying.labels import target_column
from rulecast.applying.new_rows import require_width
from rulecast.applying.sources import is_path, is_spark
from rulecast.counting.batch import Batch, read_weights
from rulecast.counting.beliefs import Numbers
from rulecast.errors import InputError
from rulecast.rules.inputs import on_columns
from rulecast.rules.model import Model
from rulecast.table.cells import Cells, read_cells, text_of
from rulecast.table.frames import as_table, by_position, frame_of, positions_of
from rulecast.table.io.open_table import open_table
from rulecast.table.schema import Column, Table

Held = TypeVar("Held", bound=Model)


class Drawn(NamedTuple):
    batch: Batch  # Completed.
    table: Table
    cells: dict[str, Cells]  # By the batch's field.
    rows: int  # Of the whole batch.

    @property
    def weights(self) -> Numbers:
        return read_weights(self.cells.get("weights"), self.table.rows)

    def read_by(self, model: Held) -> Held:
        """The model, with its rules on this table's columns. It predicts as it did."""
        own = {column.name: column for column in self.table.columns}
        rules = (replace(one, conditions=on_columns(one.conditions, own)) for one in model.rules)
        columns = {column.name: column for column in model.columns} | own
        return replace(model, columns=tuple(columns.values()), rules=tuple(rules))

    def at_most(self, most: int) -> "Drawn":
        """So many random rows, in their order."""
        if self.table.rows <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(self.table.rows, most, False)))

    def take(self, rows: np.ndarray) -> "Drawn":
        cells = {key: one._replace(values=one.values.take(rows)) for key, one in self.cells.items()}
        return self._replace(table=self.table.take(rows), cells=cells)


def draw(model: Model, batch: Batch, most: int, wide: bool = False) -> Drawn:
    """The columns that the rules use, in about `most` rows of a file or of a Spark DataFrame.

    A `wide` table has all the columns that a new rule could use, with any new categories.
    """
    if is_path(batch.X):
        return _from_file(model, batch, most, wide)
    if is_spark(batch.X):
        rows = batch.X.count()
        part = batch.X.sample(min(most / max(rows, 1), 1.0), seed=0).toArrow()
        drawn = draw(model, batch._replace(X=part), most, wide)
        return drawn._replace(batch=drawn.batch._replace(X=batch.X), rows=rows)
    X = frame_of(batch.X)
    batch = batch._replace(X=X).completed(model, X.names or ())
    require_width(model, X.names, X.shape[1], [*batch.names, model.target])
    columns: Sequence[Column] = model.used_columns
    if wide:
        known, new = _candidates(model, batch, X.names, X.shape[1])
        columns = [
            _with_categories(one, read_cells(*X.select([place]))) if _open(one) else one
            for place, one in known.items()
        ]
        for place, name in new.items():
            (column,) = as_table({name: X.select([place])[0]}).columns
            columns.append(column)
        columns = _placed(model, columns)
    # Taking every row reads, once, the columns that a very large file left on disk.
    table = as_table(X, columns, model.named).take(slice(None))
    return Drawn(batch, replace(table, named=model.named), batch.cells(table.rows), table.rows)


def _from_file(model: Model, batch: Batch, most: int, wide: bool) -> Drawn:
    with open_table(batch.X, batch.reading, keep_empty_rows=False) as file:
        batch, part, rows = batch.completed(model, file.names), file, file.count()
        batch.require_names()
        require_width(model, file.names, len(file.names), batch.names)
        if not rows:
            raise InputError("the table has no rows")
        if rows > most:
            numbered = file.raw.project("*, row_number() OVER () AS number")
            part = replace(file, raw=numbered.filter(f"hash(number) % {rows} < {most}"))

        def inferred(names: Sequence[str]) -> dict[str, Cells]:
            typed = file.inferred(list(dict.fromkeys(names))) if names else {}
            found = part.fetch({name: one.sql for name, one in typed.items()})
            return {
                one.name: Cells.of(one, found.values[one.name])._replace(
                    notation=typed[one.name].notation
                )
                for one in found.columns
            }

        columns: Sequence[Column] = model.used_columns
        if wide:
            known, new = _candidates(model, batch, file.names, len(file.names))
            seen = inferred([*(file.names[at] for at in known if _open(known[at])), *new.values()])
            columns = [
                _with_categories(one, seen[file.names[place]]) if _open(one) else one
                for place, one in known.items()
            ]
            columns = _placed(
                model, [*columns, *(seen[one].column(one, 0) for one in new.values())]
            )
        table = replace(file.read(columns, model.named, part), named=model.named)
        others = {field: name for field, name in batch.given.items() if field != "y"}
        found = inferred(list(others.values()))
        cells = {field: found[name] for field, name in others.items()}
        if batch.y is not None:
            labels = file.read([target_column(model, batch.y)], True, part)
            cells["y"] = Cells.of(labels.columns[0], labels.values[batch.y])
    return Drawn(batch, table, cells, rows)


def _candidates(
    model: Model, batch: Batch, names: Sequence[str] | None, width: int
) -> tuple[dict[int, Column], dict[int, str]]:
    """By their place in the data: the model's columns, and the names of any that it never saw.

    A fit has seen every column that it may use. Rules that a person wrote know only their own.
    """
    if names is None or by_position(model.columns, names, model.named):
        return {one.position: one for one in model.columns if one.position < width}, {}
    places = {name: place for place, name in enumerate(names)}
    used = {one.name for one in model.used_columns}
    positions_of(model.used_columns, names, width, True)  # It names any that is absent.
    aside = {one for field, one in batch.given.items() if field != "by" and isinstance(one, str)}
    aside = {*aside, model.target or ""} - used - {model.dependence.time_column}
    offered = places.keys() - aside
    known = {places[one.name]: one for one in model.columns if one.name in offered}
    taken = {*aside, *(one.name for one in (*model.columns, *model.derived))}
    return known, {places[one]: one for one in names if not model.path and one not in taken}


def _open(column: Column) -> bool:
    """Whether newer rows may add to its categories."""
    return column.kind == "category" and not column.ranked


def _with_categories(column: Column, cells: Cells) -> Column:
    found = cells.categories or tuple(map(text_of, np.unique(cells.values.present())))
    return replace(column, categories=tuple(sorted({*column.categories, *found})), partial=False)


def _placed(model: Model, columns: Sequence[Column]) -> list[Column]:
    """The columns that are new to the model come after its own."""
    own, last = (
        {one.name for one in model.columns},
        max((c.position for c in model.columns), default=-1),
    )
    return [
        one if one.name in own else replace(one, position=last + place)
        for place, one in enumerate(columns, 1)
    ]
