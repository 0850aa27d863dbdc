"""Rows in groups, by the same route whether they lie in memory, in a file or in Spark."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple, get_args

import numpy as np

from rulecast.applying.labels import target_column
from rulecast.applying.new_rows import require_width, table_for
from rulecast.applying.sources import (
    MANY_RULES,
    FileSource,
    Source,
    apply,
    is_path,
    is_spark,
    quoted,
)
from rulecast.applying.spark import SparkSource
from rulecast.counting.batch import Batch, read_weights, require_weights
from rulecast.counting.beliefs import Numbers
from rulecast.counting.drawing import draw
from rulecast.counting.periods import (
    Every,
    Integers,
    TooManyError,
    in_days,
    is_timeless,
    period_codes,
)
from rulecast.errors import InputError
from rulecast.rules.model import Model
from rulecast.table.cells import Cells, read_cells
from rulecast.table.frames import frame_of
from rulecast.table.io.open_table import open_table
from rulecast.table.novelty import Novelty, novelties, novelty_notes, unseen_counts
from rulecast.table.schema import Column, Table

MAX_GROUPS = 500_000
CLUSTERED_GROUPS = 50_000  # Past so many, a query tells only a share of the clusters apart.
HELD_FLAGS = 200_000_000  # Rules times rows, where many rules take a file into memory.
THINNING = 8  # That share falls by this factor at each try.


class Results(NamedTuple):
    """A query's columns, as SQL."""

    label: str | None
    prediction: str
    rules: list[str]
    weight: str | None


# The SQL of what to group by, beside the period and the cluster, and of what to sum.
Question = Callable[[Results], tuple[list[str], list[str]]]


class Groups(NamedTuple):
    """In memory each row is a group, and is in `table`. Elsewhere a query answers a `Question`.

    A *cluster* is rows that may be alike: one customer's or, with no groups, those of one day.
    """

    batch: Batch  # Completed.
    periods: Integers  # Each group's place among `period_names`.
    period_names: list[str]
    clusters: Integers | None  # Each group's, or -1 where it is not known.
    unseen: dict[str, int]
    notes: tuple[str, ...]  # On how the rows were read, and on columns unlike those of training.
    labels: Cells | None
    table: Table | None = None
    weights: Numbers | None = None
    keys: Sequence[list[Any]] = ()
    sums: Numbers = np.empty((0, 0))  # Groups by sums.
    timeless: bool = False  # Whether the periods are in fact parts of a population, as regions are.


def group_rows(model: Model, batch: Batch, question: Question) -> Groups:
    if batch.every not in get_args(Every):
        raise InputError(f"a period is a day, week, month, quarter or year, not {batch.every!r}")
    if is_spark(batch.X):
        return _queried(model, SparkSource(batch.X), batch, question)
    if is_path(batch.X) and len(model.rules) > MANY_RULES:
        drawn = draw(model, batch, HELD_FLAGS // len(model.rules))
        if drawn.table.rows == drawn.rows:
            groups = _held(model, drawn.batch, drawn.table, drawn.cells)
            return groups._replace(notes=(*drawn.table.notes, *groups.notes))
    if is_path(batch.X):
        with open_table(batch.X, batch.reading, keep_empty_rows=False) as file:
            groups = _queried(model, FileSource(file), batch, question)
            return groups._replace(notes=(*file.declared.notes, *groups.notes))
    X = frame_of(batch.X)
    batch = batch._replace(X=X).completed(model, X.names or ())
    table = table_for(model, X, [*batch.names, model.target])
    return _held(model, batch, table, batch.cells(table.rows))


def _held(model: Model, batch: Batch, table: Table, cells: dict[str, Cells]) -> Groups:
    groups = _groups(model, batch, cells, table.rows, table.rows, novelties(table))
    weights = read_weights(cells["weights"], table.rows) if "weights" in cells else None
    return groups._replace(table=table, weights=weights)


def _queried(model: Model, source: Source, batch: Batch, question: Question) -> Groups:
    batch = batch.completed(model, source.names)
    batch.require_names()
    require_width(model, source.names, len(source.names), batch.names)
    applied = apply(model, source, carried := _carried(model, source, batch))
    prediction, *rules = (
        quoted(name, source.dialect) for name in (applied.names.prediction, *applied.names.rules)
    )
    label, weight = (name if name in carried else None for name in ("label", "weight"))
    asked, sums = question(Results(label, prediction, rules, weight))
    sound = "weight >= 0 AND weight < CAST('inf' AS DOUBLE)"
    checks = [f"CASE WHEN {sound} THEN 0 ELSE 1 END", "weight"] if weight else ["0", "1"]
    distinct = {sql: at for at, sql in enumerate(dict.fromkeys([*sums, *checks, *applied.sums]), 1)}
    keys = [*asked, *["period"] * ("period" in carried)]
    if "cluster" in carried:
        found = totals_by_cluster(source, applied.frame, keys, list(distinct))
    else:
        found = source.totals(applied.frame, keys, list(distinct), MAX_GROUPS)
    if len(found) == MAX_GROUPS and rules and rules[0] in keys:
        raise InputError(f"the rules fire in too many ways: measure on under {MAX_GROUPS:,} rows")
    if len(found) == MAX_GROUPS:
        raise TooManyError("the labels and periods take too many values: is one of them an ID?")
    keys += ["cluster"] * ("cluster" in carried)
    values = {key: [row[place] for row in found] for place, key in enumerate(keys)}
    totals = np.array([[one or 0 for one in row[len(keys) :]] for row in found], np.float64)
    totals = totals.reshape(len(found), 1 + len(distinct))
    own, checked, strange = (
        totals[:, [distinct[sql] for sql in part]] for part in (sums, checks, applied.sums)
    )
    rows, (faulty, total) = int(totals[:, 0].sum()), checked.sum(axis=0)
    require_weights(faulty, total, rows)
    fields = {"label": "y", "period": "by", "cluster": "groups" if batch.groups else "time"}
    cells = {field: read_cells(values[key]) for key, field in fields.items() if key in values}
    novel = applied.novelties(strange.sum(axis=0).tolist())
    groups = _groups(model, batch, cells, len(found), rows, novel)
    return groups._replace(keys=[values[key] for key in asked], sums=own)


def _carried(model: Model, source: Source, batch: Batch) -> dict[str, str]:
    carried = {}
    if batch.y is not None:
        (carried["label"],) = source.typed([target_column(model, batch.y)], named=True)
    if batch.by is not None:
        carried["period"] = source.period(batch.by)
    if batch.weights is not None:
        (weight,) = source.typed([Column(batch.weights, "number", 0)], named=True)
        carried["weight"] = f"CAST({weight} AS DOUBLE)"
    if (cluster := batch.groups or batch.time) is not None:
        carried["cluster"] = source.period(cluster)
    return carried


def totals_by_cluster(source: Source, frame: Any, keys: list[str], sums: list[str]) -> Any:
    """The groups, with the cluster as a last key: of as many clusters as there is room for."""
    for tries in count():
        share = THINNING**tries
        key = f"CASE WHEN hash(cluster) % {share} = 0 THEN cluster END"
        most = CLUSTERED_GROUPS if share < CLUSTERED_GROUPS else MAX_GROUPS
        found = source.totals(frame, [*keys, key], sums, most)
        if len(found) < most or most == MAX_GROUPS:
            return found


def _groups(
    model: Model,
    batch: Batch,
    cells: dict[str, Cells],
    groups: int,
    rows: int,
    novel: list[Novelty],
) -> Groups:
    if not rows:
        raise InputError("the table has no rows")
    names, periods = period_codes(cells.get("by"), groups, batch.every)
    clusters = cluster_codes(cells.get("groups") or cells.get("time"), "groups" not in cells)
    notes = tuple(novelty_notes(novel, rows))
    found = Groups(batch, periods, names, clusters, unseen_counts(novel), notes, cells.get("y"))
    return found._replace(timeless="by" in cells and is_timeless(model, batch.by, cells["by"]))


def cluster_codes(cells: Cells | None, by_day: bool) -> Integers | None:
    """A code for each group of rows or each day, or -1 where that is missing."""
    if cells is None:
        return None
    data, missing = (in_days(cells) if by_day else cells).values
    codes = np.unique(data, return_inverse=True)[1]
    return codes if missing is None else np.where(missing, -1, codes)


def number_in(results: Results) -> str:
    """The SQL of a numeric target, which is NULL where it is missing."""
    if results.label is None:
        return "CAST(NULL AS DOUBLE)"
    number = f"CAST({results.label} AS DOUBLE)"
    return f"(CASE WHEN isnan({number}) THEN NULL ELSE {number} END)"
