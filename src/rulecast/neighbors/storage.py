"""The file of a kNN model: JSON that holds the training rows. Loading runs no code."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from rulecast.errors import InputError, about_column
from rulecast.neighbors.checks import LARGEST_K, Ties
from rulecast.neighbors.choosing import Distance
from rulecast.neighbors.distances import Metric
from rulecast.neighbors.encoding import Encoding, Scaling
from rulecast.neighbors.model import NeighborsModel
from rulecast.neighbors.vectors import read_vectors
from rulecast.rules.records import ColumnRecord, Record, Share, require
from rulecast.rules.storage import FORMAT, column_record, read_format, restored
from rulecast.table.cells import mask_or_none
from rulecast.table.schema import Column, Label, Table, Values
from rulecast.writing import PathLike, write_text

_Cell = float | Literal["inf", "-inf"] | list[float] | None


class _NeighborsFile(Record):
    format: int
    kind: Literal["neighbors"]
    holds: str
    target: str | None
    classes: tuple[Label, ...]
    k: Annotated[int, Meta(ge=1, le=LARGEST_K)]
    ties: Ties
    metric: str
    scaling: Scaling
    weights: dict[str, Annotated[float, Meta(ge=1e-6, le=1)]] | None
    error: Share
    named: bool
    width: int
    columns: Annotated[tuple[ColumnRecord, ...], Meta(min_length=1)]
    labels: list[Annotated[int, Meta(ge=0, le=2**31)]]
    values: dict[str, list[_Cell]]

    def check(self) -> None:
        require(len(set(self.classes)) == len(self.classes), "a class is listed twice")
        sound = len({isinstance(one, str) for one in self.classes}) == 1
        require(sound, "classes mix text and numbers")
        sound = set(self.labels) == set(range(len(self.classes)))
        require(sound, "labels must number the classes, from 0")
        require(self.k <= len(self.labels), "k is above the number of rows")
        names = sorted(column.name for column in self.columns)
        require(names == sorted(self.values), "values needs one list for each column")
        sound = self.weights is None or names == sorted(self.weights)
        require(sound, "weights needs one for each column")
        for name, cells in self.values.items():
            require(len(cells) == len(self.labels), f"column {name!r} needs a value for each row")


def holds(model: NeighborsModel) -> str:
    """What whoever gets the file must know."""
    return f"all {model.table.rows:,} training rows and their labels: guard it as you do the data"


def save(model: NeighborsModel, path: PathLike) -> None:
    """Write a model atomically, with a field on each line."""
    table, distance = model.table, model.distance
    fields = {
        "format": FORMAT,
        "kind": "neighbors",
        "holds": holds(model),
        "target": model.target,
        "classes": model.classes.tolist(),
        "k": model.k,
        "ties": model.ties,
        "metric": model.metric.name,
        "scaling": distance.encoding.scaling,
        "weights": None if distance.weights is None else model.weights,
        "error": model.error,
        "named": table.named,
        "width": model.width,
        "columns": list(map(column_record, table.columns)),
        "labels": model.labels.tolist(),
        "values": {one.name: _cells(table.values[one.name]) for one in table.columns},
    }
    lines = (f'  "{name}": {msgspec.json.encode(value).decode()}' for name, value in fields.items())
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def load(path: PathLike) -> NeighborsModel:
    """Read a model. A damaged or newer file is an InputError that names the fault."""
    try:
        return _model(read_format(Path(path).read_bytes(), _NeighborsFile)[1])
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None


def _cells(values: Values) -> list[_Cell]:
    cells = values.data.tolist()
    for row in np.flatnonzero(np.isinf(values.data)):
        cells[row] = str(cells[row])
    for row in () if values.missing is None else np.flatnonzero(values.missing):
        cells[row] = None
    return list(cells)


def _values(column: Column, cells: list[_Cell]) -> Values:
    if column.ordered and any(isinstance(cell, list) for cell in cells):
        require(not any(isinstance(cell, str) for cell in cells), "it mixes lists with text")
        found = read_vectors(cells)
        assert found is not None
        return found
    require(not any(isinstance(cell, list) for cell in cells), "categories cannot be lists")
    data = np.array(cells, np.float64)
    missing = np.isnan(data)
    data[missing] = 0
    if not column.ordered:
        known = np.isin(data[~missing], np.arange(len(column.categories))).all()
        require(known, "a value is not among its categories")
    return Values(data, mask_or_none(missing))


def _model(file: _NeighborsFile) -> NeighborsModel:
    file.check()
    metric, columns, values = Metric(file.metric), restored(file.columns), {}
    require(not metric.takes_arrays, f"the metric {file.metric!r} does not apply to a table")
    for column in columns:
        with about_column(column.name):
            values[column.name] = _values(column, file.values[column.name])
    table = Table(columns, values, len(file.labels), file.named)
    encoding = Encoding(table, file.scaling)
    require(len(encoding.names) == len(columns), "a column does not vary")
    weights = file.weights and np.array([file.weights[name] for name in encoding.names])
    return NeighborsModel(
        table,
        file.width,
        file.target,
        np.array(file.classes, object if isinstance(file.classes[0], str) else None),
        np.array(file.labels),
        Distance(encoding, weights if isinstance(weights, np.ndarray) else None),
        metric,
        file.k,
        file.ties,
        file.error,
    )
