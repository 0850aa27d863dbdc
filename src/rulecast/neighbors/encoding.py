"""A raw table as points, with a sentence on each thing that was done to it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.neighbors.checks import Floats
from rulecast.table.schema import Table, Values
from rulecast.table.words import some_of

MOST_CATEGORIES = 100

CONSTANT = "Left out, as constant or empty"
SCALED = "Scaled to mean 0 and standard deviation 1"
CLIPPED = "Infinities set to the largest or smallest finite value"
FILLED = "Missing values set to the median, and a distance of 1 from it"
ONE_HOT = "One-hot, so that different values, or a value and a missing one, are 1 apart"
POOLED = f"Values rarer than the {MOST_CATEGORIES} commonest taken as one"


def encode(table: Table, names: Sequence[str]) -> tuple[Floats, list[str]]:
    """The named columns as a matrix. Neither the labels nor any order affects it."""
    parts: list[NDArray[Any]] = []
    steps: dict[str, list[str]] = defaultdict(list)
    for column in sorted(table.columns, key=lambda column: column.name):
        if column.name in names:
            convert = _numbers if column.ordered else _categories
            columns, done = convert(table.values[column.name])
            parts += columns
            for step in done if columns else [CONSTANT]:
                steps[step].append(column.name)
    if not parts:
        raise InputError("no column is left that varies, so all rows are at the same distance")
    notes = [f"{step}: {some_of(columns)}." for step, columns in steps.items()]
    return np.column_stack(parts).astype(np.float64, copy=False), notes


def _numbers(values: Values) -> tuple[list[NDArray[Any]], list[str]]:
    data = np.array(values.data, dtype=np.float64)
    missing = np.zeros(len(data), bool) if values.missing is None else values.missing
    finite = np.sort(data[~missing & np.isfinite(data)])  # Sorted, so that sums round one way.
    columns, done = [], []
    if len(finite) and finite[0] < finite[-1]:
        done += [SCALED, CLIPPED] if len(finite) < np.count_nonzero(~missing) else [SCALED]
        unit = 2.0 ** (np.frexp(np.abs(finite).max())[1] - 1)  # Squares must not overflow.
        data, finite = data.clip(finite[0], finite[-1]) / unit, finite / unit
        data[missing] = np.median(finite)
        columns.append((data - finite.mean()) / finite.std())
    if missing.any() and not missing.all():
        columns.append(missing)
        done.append(FILLED)
    return columns, done


def _categories(values: Values) -> tuple[list[NDArray[Any]], list[str]]:
    codes = values.data if values.missing is None else np.where(values.missing, -1, values.data)
    levels, counts = np.unique(codes, return_counts=True)
    if len(levels) <= 2:
        return [codes == level for level in levels[1:]], [ONE_HOT]
    common = levels[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]]
    columns, done = [codes == level for level in common], [ONE_HOT]
    if len(common) < len(levels):
        columns.append(~np.isin(codes, common))
        done.append(POOLED)
    return [column * np.sqrt(0.5) for column in columns], done
