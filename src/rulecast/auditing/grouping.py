"""Newer rows in groups, by the same route whether they lie in memory, in a file or in Spark."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from rulecast.applying.labels import cells_by_row, given_or_target, labels_in_memory, target_column
from rulecast.applying.new_rows import require_width, table_for
from rulecast.applying.sources import FileSource, Source, apply, is_path, is_spark, quoted
from rulecast.applying.spark import SparkSource
from rulecast.auditing.periods import Every, Integers, period_codes
from rulecast.errors import InputError
from rulecast.rules.model import Model
from rulecast.table.cells import Cells, read_cells
from rulecast.table.frames import frame_of
from rulecast.table.io.open_table import open_table
from rulecast.table.novelty import Novelty, novelties, novelty_notes, unseen_counts
from rulecast.table.reading import Reading
from rulecast.table.schema import Table

MAX_GROUPS = 500_000


class Batch(NamedTuple):
    """`y` and `by` are columns of `X` by name or, for a table in memory, one value for each row.

    Without `y`, the labels are in the column that the model was fitted to, if `X` has it.
    """

    X: Any
    y: Any = None
    by: Any = None
    every: Every = "month"
    reading: Reading | None = None


class Results(NamedTuple):
    """A query's columns, as SQL."""

    label: str | None
    prediction: str
    rules: list[str]


# The SQL of what to group by, beside the period, and of what to sum.
Question = Callable[[Results], tuple[list[str], list[str]]]


class Groups(NamedTuple):
    """In memory each row is a group, and is in `table`. Elsewhere a query answers a `Question`."""

    sizes: Integers
    periods: Integers  # Each group's place among `period_names`.
    period_names: list[str]
    unseen: dict[str, int]
    notes: tuple[str, ...]  # On how the rows were read, and on columns unlike those of training.
    table: Table | None = None
    labels: Cells | None = None
    keys: Sequence[list[Any]] = ()
    sums: NDArray[np.float64] = np.empty((0, 0))  # Groups by sums.

    def by_period(self, values: NDArray[Any], among: Any = slice(None)) -> NDArray[np.float64]:
        """The totals of one value for each group, or for each of those `among` them."""
        return np.bincount(self.periods[among], values, len(self.period_names)).astype(np.float64)


def group_rows(model: Model, batch: Batch, question: Question) -> Groups:
    if batch.every not in get_args(Every):
        raise InputError(f"a period is a day, week, month, quarter or year, not {batch.every!r}")
    if is_spark(batch.X):
        return _queried(model, SparkSource(batch.X), batch, question)
    if is_path(batch.X):
        with open_table(batch.X, batch.reading, keep_empty_rows=False) as file:
            groups = _queried(model, FileSource(file), batch, question)
            return groups._replace(notes=(*file.declared.notes, *groups.notes))
    X, y, by = frame_of(batch.X), batch.y, batch.by
    table = table_for(model, X, [name for name in (y, by, model.target) if isinstance(name, str)])
    labels, periods = (
        labels_in_memory(model, X, y, table.rows),
        cells_by_row(X, by, table.rows, "by"),
    )
    groups = _groups(np.ones(table.rows, np.int64), periods, batch.every, novelties(table))
    return groups._replace(table=table, labels=labels)


def _queried(model: Model, source: Source, batch: Batch, question: Question) -> Groups:
    y, by = batch.y, batch.by
    if not isinstance(y, str | None) or not isinstance(by, str | None):
        raise InputError("for a file or a Spark DataFrame, give the labels and periods by name")
    y = given_or_target(model, y, source.names)
    require_width(model, source.names, len(source.names), (y, by))
    carried = {}
    if y is not None:
        (carried["label"],) = source.typed([target_column(model, y)], named=True)
    if by is not None:
        carried["period"] = source.period(by)
    applied = apply(model, source, carried)
    prediction, *rules = (
        quoted(name, source.dialect) for name in (applied.names.prediction, *applied.names.rules)
    )
    asked, sums = question(Results(None if y is None else "label", prediction, rules))
    keys = [*asked, *(() if by is None else ["period"])]
    found = source.totals(applied.frame, keys, [*sums, *applied.sums], MAX_GROUPS)
    if len(found) == MAX_GROUPS and rules and rules[0] in keys:
        raise InputError(f"the rules fire in too many ways: measure on under {MAX_GROUPS:,} rows")
    if len(found) == MAX_GROUPS:
        raise InputError("the labels and periods take too many values: is one of them an ID?")
    values = [[row[place] for row in found] for place in range(len(keys))]
    totals = np.array([[one or 0 for one in row[len(keys) :]] for row in found], np.float64)
    sizes, own, strange = np.hsplit(
        totals.reshape(len(found), 1 + len(sums) + len(applied.sums)), [1, 1 + len(sums)]
    )
    periods = None if by is None else read_cells(values[-1])
    novel = applied.novelties(strange.sum(axis=0).tolist())
    groups = _groups(sizes[:, 0].astype(np.int64), periods, batch.every, novel)
    labels = read_cells(values[keys.index("label")]) if "label" in keys else None
    return groups._replace(labels=labels, keys=values[: len(asked)], sums=own)


def _groups(sizes: Integers, periods: Cells | None, every: Every, novel: list[Novelty]) -> Groups:
    if not sizes.any():
        raise InputError("the table has no rows")
    names, codes = period_codes(periods, len(sizes), every)
    notes = tuple(novelty_notes(novel, int(sizes.sum())))
    return Groups(sizes, codes, names, unseen_counts(novel), notes)


class Observed(NamedTuple):
    """What the rules did on a batch, by period. A first row for all periods leads each array.

    The arrays from `covered` on have a column for each rule.
    """

    groups: Groups
    rows: Integers
    labelled: Integers
    fits: list[dict[str, float | None]]  # The whole model's figures, by name.
    covered: Integers
    known: Integers  # The covered rows that have a label.
    totals: NDArray[Any]  # The hits among them, or the sum of the target.
    p_values: NDArray[np.float64]  # Of each rule's test against its forecast; NaN for no test.
    near: NDArray[np.bool_]  # Whether it lies near enough to the forecast to be said to hold.
    notes: tuple[str, ...] = ()


def with_whole(by_period: NDArray[Any], batch: Batch) -> NDArray[Any]:
    """The total over the periods, and then each of them if any were asked for."""
    whole: NDArray[Any] = by_period.sum(axis=0, keepdims=True)
    return whole if batch.by is None else np.concatenate([whole, by_period])


def distinct_firings(fired: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Each way in which the rules fire, and each group's place among those."""
    ways, places = np.unique(np.packbits(fired > 0, axis=1), axis=0, return_inverse=True)
    return np.unpackbits(ways, axis=1, count=fired.shape[1]).view(np.bool_), places.ravel()
