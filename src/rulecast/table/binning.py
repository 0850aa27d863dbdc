"""Typed columns to small integer codes, which is all that the search sees.

Bins depend on the order of a column's values alone, so rescaling it changes no code.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel, pasted
from rulecast.table.schema import Column, Table, Values
from rulecast.threads import Threads

FEW_CATEGORIES = 32  # A column with more is ranked anew for each search: see `search.ranking`.
LEVELS = 127  # Of such a ranking.
SURPRISE = 20.0  # A one-class run gets an edge of its own when its chance is below exp(-20).


class Bins(NamedTuple):
    """Feature f has codes 0 to sizes[f] - 1 for values and sizes[f] for a missing one.

    The codes of a feature of `many` categories only tell rows apart. Its size is that of a ranking.
    """

    codes: NDArray[np.uint8]  # Features by rows.
    sizes: NDArray[np.int64]
    ordered: NDArray[np.bool_]
    has_missing: NDArray[np.bool_]
    many: NDArray[np.bool_]


def bin_table(table: Table, labels: NDArray[np.int64], threads: Threads) -> Bins:
    """One feature for each column."""
    codes = np.empty((len(table.columns), table.rows), dtype=np.uint8)
    shares = np.bincount(labels) / len(labels)
    most_bins = int(min(max(1.5 * math.sqrt(table.rows), 48), 128))

    def fill(column: Column, row: NDArray[np.uint8]) -> int:
        values = table.values[column.name]
        if has_many(column):
            row[:] = category_codes(column, values) % LEVELS
            return LEVELS
        if not (column.ordered or column.ranked):
            row[:] = category_codes(column, values)
            return len(column.categories)
        numbers = as_floats(values)
        return _bin(numbers, np.sort(numbers), labels, shares, most_bins, row)

    sizes = np.array(
        threads.for_columns(table.rows).map(fill, table.columns, codes), dtype=np.int64
    )
    ordered = np.array([one.ordered or one.ranked for one in table.columns], dtype=np.bool_)
    missing = codes == sizes.astype(np.uint8)[:, None]
    many = np.array([has_many(column) for column in table.columns], dtype=np.bool_)
    # On an empty column `is missing` would be a condition that holds for every row.
    return Bins(codes, sizes, ordered, missing.any(axis=1) & ~missing.all(axis=1), many)


def has_many(column: Column) -> bool:
    """Whether a column's conditions are lists of any length."""
    return len(column.categories) > FEW_CATEGORIES and not column.ranked


def category_codes(column: Column, values: Values) -> NDArray[Any]:
    """Each row's category, with the code after the last for a missing value."""
    if values.missing is None:
        return values.data
    return np.where(values.missing, np.intp(len(column.categories)), values.data)


def as_floats(values: Values) -> NDArray[np.float64]:
    """Numbers in the order of the values, with NaN for a missing one."""
    numbers = values.data.astype(np.float64)
    if values.data.dtype.kind != "f" and _is_huge(numbers):  # Neighbours may have become one float.
        numbers[:] = np.unique(values.data, return_inverse=True)[1]
    if values.missing is not None:
        numbers[values.missing] = np.nan
    return numbers


@kernel
def _is_huge(numbers: NDArray[np.float64]) -> bool:
    huge = False
    for row in range(len(numbers)):
        huge |= abs(numbers[row]) > 2.0**52
    return huge


@kernel
def _bin(
    numbers: NDArray[np.float64],
    ascending: NDArray[np.float64],
    labels: NDArray[np.int64],
    shares: NDArray[np.float64],
    most_bins: int,
    codes: NDArray[np.uint8],
) -> int:
    """Fill `codes`, and return the number of bins. It overwrites `ascending`."""
    count = len(ascending)
    while count and math.isnan(ascending[count - 1]):
        count -= 1
    ascending, edges = ascending[:count], _infinities(256)
    reach, ends = _infinities(2 * len(shares)), _infinities(2 + 2 * len(shares))
    ends[0], ends[1] = _pure_ends(numbers, ascending, labels, shares, reach)
    _islands(ascending, reach, shares, len(numbers), ends)
    for index in range(1, len(ends)):  # Few of them are finite, and a library sort compiles slowly.
        while index and ends[index] < ends[index - 1]:
            ends[index - 1], ends[index], index = ends[index], ends[index - 1], index - 1
    found = _edges(ascending, np.empty(count), most_bins, ends, edges)
    for row in range(len(numbers)):
        code = np.uint64(0)
        for power in range(7, -1, -1):  # A binary search with no branch to mispredict.
            step = np.uint64(1 << power)
            code += step * np.uint64(numbers[row] > edges[code + step - np.uint64(1)])
        codes[row] = np.uint64(found + 1) if math.isnan(numbers[row]) else code
    return found + 1


@pasted
def _infinities(count: int) -> NDArray[np.float64]:
    """`np.full` compiles slowly."""
    numbers = np.empty(count)
    for place in range(count):
        numbers[place] = np.inf
    return numbers


@inner
def _pure_ends(
    numbers: NDArray[np.float64],
    ascending: NDArray[np.float64],
    labels: NDArray[np.int64],
    shares: NDArray[np.float64],
    reach: NDArray[np.float64],
) -> tuple[float, float]:
    """Edges that close a long run of one class at the low and the high end, or inf.

    They let a hard cut-off be found exactly. This is the only look at the labels outside the
    resampled search; it is taken only where chance is ruled out, and can flatter by about a row.
    """
    for row in range(len(numbers)):  # Each class's least value, and minus its greatest.
        at = np.uint64(2 * labels[row])
        if numbers[row] < reach[at]:
            reach[at] = numbers[row]
        if -numbers[row] < reach[at + np.uint64(1)]:
            reach[at + np.uint64(1)] = -numbers[row]
    low = high = np.inf
    for end in range(2):
        label, stop, run = 0, np.inf, 0
        for other in range(1, len(shares)):
            stop = min(stop, max(reach[2 * other + end], reach[2 * label + end]))
            label = other if reach[2 * other + end] < reach[2 * label + end] else label
        while run < len(ascending) and (-ascending[-1 - run] if end else ascending[run]) < stop:
            run += 1
        if run * -math.log(shares[label]) > SURPRISE:
            low, high = (low, -stop) if end else (ascending[run - 1], high)
    return low, high


@inner
def _islands(
    ascending: NDArray[np.float64],
    reach: NDArray[np.float64],
    shares: NDArray[np.float64],
    rows: int,
    ends: NDArray[np.float64],
) -> None:
    """The same at both ends of a class that has a range of values to itself."""
    for label in range(len(shares)):
        first, count = _count_below(ascending, reach[2 * label]), shares[label] * rows
        last = _count_below(ascending, np.nextafter(-reach[2 * label + 1], np.inf))
        surprise = (last - first - 1) * math.log(len(ascending) / count)
        if last - first < count + 0.5 and surprise > SURPRISE:
            ends[2 * label + 2], ends[2 * label + 3] = ascending[first - 1], ascending[last - 1]


@inner
def _count_below(ascending: NDArray[np.float64], value: float) -> int:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low


@inner
def _edges(
    values: NDArray[np.float64],
    mass: NDArray[np.float64],
    most_bins: int,
    required: NDArray[np.float64],
    edges: NDArray[np.float64],
) -> int:
    """Fill in the largest value of each bin but the last. Bins hold near-equal shares of rows."""
    size = start = 0
    for row in range(len(values)):  # Each distinct value, and how often it occurs.
        last = row + 1 == len(values) or values[row] != values[row + 1]
        values[size], mass[size] = values[row], row + 1 - start
        size, start = size + last, row + 1 if last else start
    # A value that fills more than a bin counts as one bin, and leaves the rest to the others.
    share = len(values) / most_bins
    for _ in range(8):
        total, before = 0.0, share
        for index in range(size):
            total += min(mass[index], share)
        share = max(total / most_bins, 1.0)
        if share == before:
            break

    found, filled, due = 0, 0.0, 0
    for index in range(size - 1):
        low, high = values[index], values[index + 1]
        filled += mass[index]
        closes = filled + mass[index + 1] / 2 > share
        while due < len(required) and required[due] < high:
            closes, due = True, due + 1
        if closes and found < 254:
            edges[found] = low
            found, filled = found + 1, 0.0
    return found
