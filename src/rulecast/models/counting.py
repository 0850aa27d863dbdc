"""What a model's rules cover and get right on a table, counted by period."""

from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.models.labels import (
    cells_by_row,
    given_or_target,
    label_codes,
    labels_in_memory,
    target_column,
)
from rulecast.models.new_rows import require_width, table_for
from rulecast.models.periods import Every, Integers, period_codes
from rulecast.models.sources import FileSource, Source, apply, is_path, is_spark
from rulecast.models.spark import SparkSource
from rulecast.rules import scoring
from rulecast.rules.conditions import Mask
from rulecast.rules.model import Model
from rulecast.table.cells import read_cells
from rulecast.table.frames import frame_of
from rulecast.table.novelty import Novelty, novelties, novelty_notes, unseen_counts
from rulecast.table.opening import open_table
from rulecast.table.reading import Reading
from rulecast.table.words import some_of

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
    notes: tuple[str, ...]  # On how the rows were read, and on columns unlike those of training.


class _Groups(NamedTuple):
    """Rows that share a label, a period and a prediction. In memory, each row is a group."""

    labels: Any
    periods: Any
    predicted: NDArray[np.intp]
    rows: Integers
    fired: NDArray[Any]
    novelties: list[Novelty]
    notes: tuple[str, ...] = ()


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
    if every not in get_args(Every):
        raise InputError(f"a period is a day, week, month, quarter or year, not {every!r}")
    return _tally(model, _grouped(model, X, y, by, reading), every)


def firings(model: Model, X: Any, y: Any, reading: Reading | None) -> tuple[Mask, Integers]:
    """Each way in which the rules fire on the labelled rows, and its rows by class.

    The last class stands for labels that are none of the model's.
    """
    groups = _grouped(model, X, y, None, reading, by_rule=True)
    labels = label_codes(model, groups.labels, len(groups.rows))
    known = labels >= 0
    packed = np.packbits(groups.fired[known] > 0, axis=1)
    ways, places = np.unique(packed, axis=0, return_inverse=True)
    counts = np.zeros((len(ways), len(model.classes) + 1), np.int64)
    np.add.at(counts, (places.ravel(), labels[known]), groups.rows[known])
    return np.unpackbits(ways, axis=1, count=len(model.rules)).view(np.bool_), counts


def _grouped(
    model: Model, X: Any, y: Any, by: Any, reading: Reading | None, by_rule: bool = False
) -> _Groups:
    if is_spark(X):
        groups = _queried(model, SparkSource(X), y, by, by_rule)
    elif is_path(X):
        with open_table(X, reading, keep_empty_rows=False) as file:
            groups = _queried(model, FileSource(file), y, by, by_rule)
            groups = groups._replace(notes=file.declared.notes)
    else:
        groups = _in_memory(model, X, y, by)
    if not len(groups.rows):
        raise InputError("the table has no rows")
    return groups


def _in_memory(model: Model, X: Any, y: Any, by: Any) -> _Groups:
    X = frame_of(X)
    table = table_for(model, X, [name for name in (y, by, model.target) if isinstance(name, str)])
    return _Groups(
        labels_in_memory(model, X, y, table.rows),
        cells_by_row(X, by, table.rows, "by"),
        scoring.predict_codes(model, table),
        np.ones(table.rows, dtype=np.int64),
        scoring.fired(model, table),
        novelties(table),
    )


def _queried(model: Model, source: Source, y: Any, by: Any, by_rule: bool) -> _Groups:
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
    keys = [applied.names.prediction, *carried, *(applied.names.rules if by_rule else ())]
    sums = [*applied.names.rules, *applied.sums]
    found = source.totals(applied.frame, keys, sums, MAX_GROUPS)
    if len(found) == MAX_GROUPS and by_rule:
        raise InputError(f"the rules fire in too many ways: measure on under {MAX_GROUPS:,} rows")
    if len(found) == MAX_GROUPS:
        raise InputError("the labels and periods take too many values: is one of them an ID?")
    values = {key: [row[place] for row in found] for place, key in enumerate(keys)}
    totals = np.array([row[len(keys) :] for row in found], np.int64).reshape(-1, 1 + len(sums))
    codes = {label: code for code, label in enumerate(model.classes)}
    return _Groups(
        None if y is None else read_cells(values["label"]),
        None if by is None else read_cells(values["period"]),
        np.array([codes[label] for label in values[keys[0]]], np.intp),
        totals[:, 0],
        totals[:, 1 : 1 + len(model.rules)],
        applied.novelties(totals[:, 1 + len(model.rules) :].sum(axis=0).tolist()),
    )


def _tally(model: Model, groups: _Groups, every: Every) -> Counts:
    labels = label_codes(model, groups.labels, len(groups.rows))
    names, periods = period_codes(groups.periods, len(groups.rows), every)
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
    unseen = unseen_counts(groups.novelties)
    notes = (*groups.notes, *novelty_notes(groups.novelties, int(rows.sum())))
    return Counts(
        names, rows, known, correct, classes, covered, covered_labelled, hits, unseen, notes
    )
