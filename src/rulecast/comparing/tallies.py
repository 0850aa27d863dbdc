"""Rows in groups that two models treat alike, from memory, from a file or from Spark."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.applying.labels import cells_by_row
from rulecast.applying.new_rows import require_width, table_for
from rulecast.applying.sources import Applied, FileSource, Source, apply, quoted
from rulecast.comparing.likeness import Likeness
from rulecast.counting.grouping import MAX_GROUPS, cluster_codes, totals_by_cluster
from rulecast.errors import InputError, about_column
from rulecast.rules.conditions import Mask
from rulecast.rules.model import ClassModel
from rulecast.sql.dialects import conjunction
from rulecast.table.cells import Cells, read_cells
from rulecast.table.conforming import conform
from rulecast.table.frames import Frame, positions_of
from rulecast.table.novelty import Novelty, novelties
from rulecast.table.schema import Column, Table, Values

PACKED = 30  # Rules to one whole number.
SIDES = ("old_class", "new_class")


class JointTally(NamedTuple):
    """Each array has an entry for each group. In memory, each row is a group."""

    rows: NDArray[np.int64]
    predicted: NDArray[np.intp]  # The old model's classes, and then the new one's.
    labels: Cells | None
    gains: NDArray[np.float64] | None  # The sums, NaN for none, and then the sums of squares.
    novelties: list[Novelty]
    covers: Mask | None = None  # Rules by groups, for one of the models.
    clusters: NDArray[np.int64] | None = None


def in_memory(
    models: Sequence[ClassModel], X: Frame, y: Any, gain: Any, alike: Likeness
) -> list[JointTally]:
    """A tally with the old model's rules, one with the new model's, and one with the clusters."""
    given = y, gain, alike.source, *(model.target for model in models)
    aside = [one for one in given if isinstance(one, str)]
    tables, rows = [table_for(model, X, aside) for model in models], X.shape[0]
    amounts = None
    if (cells := cells_by_row(X, gain, rows, "gain")) is not None:
        with about_column(gain if isinstance(gain, str) else "gain"):
            amounts = conform(cells, Column("gain", "number", 0))
    clusters = cluster_codes(cells_by_row(X, alike.source, rows, "groups"), alike.by_day)
    return _by_row(models, tables, cells_by_row(X, y, rows, "y"), amounts, clusters)


def held(
    models: Sequence[ClassModel], source: FileSource, y: Any, gain: Any, alike: Likeness
) -> list[JointTally]:
    """The same, of a file that is read into memory."""
    _require_columns(models, source, y, gain, alike)
    file = source.file

    def cells(name: str | None) -> Cells | None:
        if name is None:
            return None
        found = file.fetch({name: source.period(name)})
        return Cells.of(found.columns[0], found.values[name])

    tables = [file.read(model.used_columns, model.named) for model in models]
    amounts = None if gain is None else file.read([Column(gain, "number", 0)], True).values[gain]
    clusters = cluster_codes(cells(alike.source), alike.by_day)
    return _by_row(models, tables, cells(y), amounts, clusters)


def _require_columns(
    models: Sequence[ClassModel], source: Source, y: Any, gain: Any, alike: Likeness
) -> None:
    if not all(isinstance(one, str | None) for one in (y, gain, alike.source)):
        raise InputError(
            "for a file or a Spark DataFrame, give the labels, gain and groups by name"
        )
    for model in models:
        require_width(model, source.names, len(source.names), (y, gain, alike.source, model.target))


def _by_row(
    models: Sequence[ClassModel],
    tables: Sequence[Table],
    labels: Cells | None,
    gain: Values | None,
    clusters: NDArray[np.int64] | None,
) -> list[JointTally]:
    gains = None
    if gain is not None:
        data, missing = gain
        amounts = np.where(False if missing is None else missing, np.nan, data.astype(np.float64))
        gains = np.array([amounts, amounts**2])
    pairs = list(zip(models, tables, strict=True))
    predicted = np.array([model.predict_codes(table) for model, table in pairs])
    shared = np.ones(tables[0].rows, np.int64), predicted, labels, gains
    return [
        *(
            JointTally(*shared, novelties(table), model.coverage.matrix(table))
            for model, table in pairs
        ),
        JointTally(*shared, [], clusters=clusters),
    ]


class Both:
    """One lazy frame, of each model's prediction and rules and, if `whole`, of all the columns."""

    def __init__(
        self,
        models: Sequence[ClassModel],
        source: Source,
        y: Any,
        gain: Any,
        alike: Likeness,
        whole: bool = False,
    ) -> None:
        _require_columns(models, source, y, gain, alike)
        self.models, self.source, self.frame, self._alike = models, source, source.frame, alike
        self._given = {} if y is None else {"label": source.period(y)}
        if alike.source is not None:
            self._given["cluster"] = source.period(alike.source)
        if gain is not None:
            (amount,) = source.typed([Column(gain, "number", 0)], named=True)
            self._given["gain"] = f"CAST({amount} AS DOUBLE)"
        width, new = len(source.names), models[1]
        places = (
            range(width)
            if whole
            else positions_of(new.used_columns, source.names, width, new.named)
        )
        carried = {f"c{place}": f"c{place}" for place in places} | self._given
        self._applied: list[Applied] = []
        self._keys: list[list[str]] = []
        for side, model in zip(SIDES, models, strict=True):
            applied = apply(model, source, carried, frame=self.frame)
            packed = {f"{side}_rules_{at}": sql for at, sql in enumerate(self._packed(applied))}
            added = {side: quoted(applied.names.prediction, source.dialect), **packed}
            added |= {f"{side}_novelty_{at}": sql for at, sql in enumerate(applied.sums)}
            shown = [*carried, *(f"{sql} AS {name}" for name, sql in added.items())]
            self.frame = source.select(applied.frame, shown)
            carried = {name: name for name in (*carried, *added)}
            self._applied.append(applied)
            self._keys.append(list(packed))

    def _packed(self, applied: Applied) -> list[str]:
        dialect = self.source.dialect
        tests = [conjunction(rule.conditions, dialect).sql(dialect) for rule in applied.model.rules]
        bits = [
            f"CASE WHEN {test} THEN {1 << at % PACKED} ELSE 0 END" for at, test in enumerate(tests)
        ]
        return [" + ".join(bits[start : start + PACKED]) for start in range(0, len(bits), PACKED)]

    def tallies(self) -> list[JointTally]:
        """As `in_memory` gives, less the covers of rules that hold in too many combinations."""
        found = [self._grouped(side, self._keys[side]) or self._grouped(side) for side in (0, 1)]
        found.append(self._grouped(0, clustered=True) if "cluster" in self._given else found[0])
        if None in found:
            raise InputError("the labels take too many values: is that column an ID?")
        return list(filter(None, found))

    def _grouped(
        self, side: int, packed: list[str] | None = None, clustered: bool = False
    ) -> JointTally | None:
        applied, has_gain = self._applied[side], "gain" in self._given
        keys = [
            *SIDES,
            *["label"] * ("label" in self._given),
            *(packed or ()),
            *["SIGN(gain)"] * has_gain,
        ]
        strange = [f"{SIDES[side]}_novelty_{at}" for at in range(len(applied.sums))]
        sums = [*["gain", "gain * gain"] * has_gain, *strange]
        if clustered:
            found = totals_by_cluster(self.source, self.frame, keys, sums)
        else:
            found = self.source.totals(self.frame, keys, sums, MAX_GROUPS)
        if len(found) == MAX_GROUPS:
            return None
        keys += ["cluster"] * clustered
        cells = {name: [row[at] for row in found] for at, name in enumerate([*keys, "rows", *sums])}
        predicted = [
            [model.classes.index(label) for label in cells[name]]
            for name, model in zip(SIDES, self.models, strict=True)
        ]
        covers = None
        if packed is not None:
            bits = np.array([cells[name] for name in packed], np.int64).reshape(
                len(packed), len(found)
            )
            rules = range(len(applied.model.rules))
            covers = np.array([bits[at // PACKED] >> at % PACKED & 1 for at in rules], np.bool_)
        return JointTally(
            np.array(cells["rows"], np.int64),
            np.array(predicted, np.intp),
            read_cells(cells["label"]) if "label" in cells else None,
            np.array([cells[name] for name in sums[:2]], np.float64) if has_gain else None,
            applied.novelties([sum(cells[name]) for name in strange]),
            covers,
            cluster_codes(read_cells(cells["cluster"]) if clustered else None, self._alike.by_day),
        )
