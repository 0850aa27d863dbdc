"""What a model's rules cover and get right on a table, counted by period."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.models.sources import FileSource, Source, SparkSource, apply, is_path, is_spark
from rulecast.rules import scoring
from rulecast.rules.model import Model
from rulecast.table.cells import MICROSECONDS_PER_DAY, Cells, read_cells, text_of
from rulecast.table.conforming import conform
from rulecast.table.files import open_table
from rulecast.table.frames import as_table, unseen_counts
from rulecast.table.reading import Reading
from rulecast.table.schema import Column, Kind
from rulecast.table.words import BOOLEANS, no_such_column, some_of

Every = Literal["day", "week", "month", "quarter", "year"]
Integers = NDArray[np.int64]

MAX_PERIODS = 1_000
MAX_GROUPS = 500_000


@dataclass(frozen=True)
class Counts:
    """Each array has a row for each period; those of rules have a column for each rule."""

    periods: list[str]
    rows: Integers
    labelled: Integers
    correct: Integers
    by_class: Integers  # Over all periods. The last entry counts labels that are no class.
    covered: Integers
    covered_labelled: Integers
    hits: Integers
    unseen: dict[str, int]


class _Groups(NamedTuple):
    """Rows that share a label, a period and a prediction. In memory, each row is a group."""

    labels: Any
    periods: Any
    predicted: NDArray[np.intp]
    rows: Integers
    fired: NDArray[Any]
    unseen: dict[str, int]


def count(
    model: Model,
    X: Any,
    y: Any = None,
    by: Any = None,
    every: Every = "month",
    reading: Reading | None = None,
) -> Counts:
    """`y` and `by` are columns of `X` by name or, for a table in memory, one value for each row.

    Without `y`, the labels are in the column that the model was fitted to, if `X` has it.
    """
    if every not in ("day", "week", "month", "quarter", "year"):
        raise InputError(f"a period is a day, week, month, quarter or year, not {every!r}")
    if is_spark(X):
        groups = _queried(model, SparkSource(X), y, by)
    elif is_path(X):
        with open_table(X, reading, keep_empty_rows=False) as file:
            groups = _queried(model, FileSource(file), y, by)
    else:
        groups = _in_memory(model, X, y, by)
    if not len(groups.rows):
        raise InputError("the table has no rows")
    return _tally(model, groups, every)


def _in_memory(model: Model, X: Any, y: Any, by: Any) -> _Groups:
    table = as_table(X, scoring.used_columns(model), model.named)
    names = list(
        X if isinstance(X, Mapping) else getattr(X, "column_names", getattr(X, "columns", ()))
    )
    if y is None and model.target in names:
        y = model.target

    def column(given: Any, what: str) -> Cells | None:
        if isinstance(given, str):
            if given not in names:
                raise InputError(no_such_column([given], list(map(str, names))))
            given = X[given]
        elif len(getattr(given, "shape", ())) == 2 and given.shape[1] == 1:
            given = np.asarray(given)[:, 0]
        cells = None if given is None else read_cells(given)
        if cells and cells.values.data.shape != (table.rows,):
            raise InputError(f"{what} must hold one value for each of the {table.rows:,} rows")
        return cells

    return _Groups(
        column(y, "y"),
        column(by, "by"),
        scoring.predict_codes(model, table),
        np.ones(table.rows, dtype=np.int64),
        scoring.fired(model, table),
        {name: rows for name, rows in unseen_counts(table).items() if _has_categories(model, name)},
    )


def _has_categories(model: Model, name: str) -> bool:
    return any(column.name == name and column.categories for column in model.columns)


def _queried(model: Model, source: Source, y: Any, by: Any) -> _Groups:
    if not isinstance(y, str | None) or not isinstance(by, str | None):
        raise InputError("for a file or a Spark DataFrame, give the labels and periods by name")
    if y is None and model.target in source.names:
        y = model.target
    carried = {}
    if y is not None:
        (carried["label"],) = source.typed([_target(model, y, numbers=True)], named=True)
    if by is not None:
        carried["period"] = source.period(by)
    applied = apply(model, source, carried)
    keys = [applied.names.prediction, *carried]
    sums = [*applied.names.rules, *applied.unseen.values()]
    found = source.totals(applied.frame, keys, sums, MAX_GROUPS)
    if len(found) == MAX_GROUPS:
        raise InputError("the labels and periods take too many values: is one of them an ID?")
    values = {key: [row[place] for row in found] for place, key in enumerate(keys)}
    totals = np.array([row[len(keys) :] for row in found], np.int64).reshape(-1, 1 + len(sums))
    unseen = zip(applied.unseen, totals[:, 1 + len(model.rules) :].sum(axis=0), strict=True)
    codes = {label: code for code, label in enumerate(model.classes)}
    return _Groups(
        None if y is None else read_cells(values["label"]),
        None if by is None else read_cells(values["period"]),
        np.array([codes[label] for label in values[keys[0]]], np.intp),
        totals[:, 0],
        totals[:, 1 : 1 + len(model.rules)],
        {name: int(rows) for name, rows in unseen if rows},
    )


def _target(model: Model, name: str, numbers: bool = False) -> Column:
    """The labels as a column whose categories are the classes, or as the `numbers` they are."""
    first = model.classes[0]
    if numbers and not isinstance(first, str):
        kind: Kind = "boolean" if isinstance(first, bool) else "integer"
        return Column(name, kind, 0, BOOLEANS if kind == "boolean" else ())
    return Column(name, "category", 0, tuple(map(text_of, model.classes)))


def _label_codes(model: Model, labels: Cells | None, groups: int) -> NDArray[Any]:
    """Each group's class; their number for any other label, and -1 for none."""
    if labels is None:
        return np.full(groups, -1)
    target = _target(model, "")
    if model.classes == (False, True) and isinstance(model.classes[0], bool):
        target = _target(model, "", numbers=True)
    codes, missing = conform(labels, target)
    return (
        codes.astype(np.intp) if missing is None else np.where(missing, -1, codes.astype(np.intp))
    )


def _period_codes(cells: Cells | None, groups: int, every: Every) -> tuple[list[str], Integers]:
    """The periods' names in order, and each group's place among them."""
    if cells is None:
        return ["all"], np.zeros(groups, dtype=np.int64)
    data, missing = cells.values
    present = np.ones(groups, dtype=np.bool_) if missing is None else ~missing
    data = data[present]
    if cells.kind in ("date", "datetime"):
        days = data // MICROSECONDS_PER_DAY if cells.kind == "datetime" else data
        data = _period_starts(days, every)
    distinct, places = np.unique(data, return_inverse=True)
    if len(distinct) > MAX_PERIODS:
        raise InputError(f"there are {len(distinct):,} periods; the limit is {MAX_PERIODS:,}")
    if cells.categories:
        names = [cells.categories[code] for code in distinct]
    elif distinct.dtype.kind == "M" and every == "quarter":
        names = [f"{start.year}-Q{start.month // 3 + 1}" for start in distinct.tolist()]
    else:
        names = list(map(text_of, distinct))
    codes = np.full(groups, len(names))
    codes[present] = places
    return names + ["missing"] * (not present.all()), codes


def _period_starts(days: Integers, every: Every) -> NDArray[np.datetime64]:
    if every == "week":
        days = days - (days + 3) % 7  # Weeks start on Monday, and 1970 began on a Thursday.
    unit = {"day": "D", "week": "D", "year": "Y"}.get(every, "M")
    starts = days.astype("datetime64[D]").astype(f"datetime64[{unit}]")
    return (starts.view(np.int64) // 3 * 3).view(starts.dtype) if every == "quarter" else starts


def _tally(model: Model, groups: _Groups, every: Every) -> Counts:
    labels = _label_codes(model, groups.labels, len(groups.rows))
    names, periods = _period_codes(groups.periods, len(groups.rows), every)
    labelled = labels >= 0
    by_class = np.bincount(labels[labelled], groups.rows[labelled], len(model.classes) + 1)
    if by_class[-1] and not by_class[:-1].any() and len(model.classes) > 1:
        raise InputError(f"no label is one of the model's classes, {some_of(model.classes)}")

    def totals(rows: Any, weights: NDArray[Any], wanted: Any) -> Integers:
        """By period: all the weights, those with a label, and those with the wanted label."""
        state = labelled[rows].astype(np.intp) + (labels[rows] == wanted)
        sums = np.bincount(3 * periods[rows] + state, weights[rows], 3 * len(names))
        return sums.reshape(-1, 3)[:, ::-1].cumsum(axis=1).T[::-1].astype(np.int64)

    by_rule = np.zeros((3, len(names), len(model.rules)), dtype=np.int64)
    for index, (rule, fired) in enumerate(zip(model.rules, groups.fired.T, strict=True)):
        by_rule[..., index] = totals(np.flatnonzero(fired), fired, model.classes.index(rule.label))
    rows, known, correct = totals(slice(None), groups.rows, groups.predicted)
    covered, covered_labelled, hits = by_rule
    classes = by_class.astype(np.int64)
    return Counts(
        names, rows, known, correct, classes, covered, covered_labelled, hits, groups.unseen
    )
