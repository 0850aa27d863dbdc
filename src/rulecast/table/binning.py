"""Typed columns to small integer codes, which is all that the search sees.

Bins depend on the order of a column's values alone, so rescaling it changes no code.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.table.schema import Column, Table, Values

MOST_CATEGORIES = 248  # Rarer ones share a bin that no condition names.
SURPRISE = 20.0  # A one-class run gets an edge of its own when its chance is below exp(-20).


class Bins(NamedTuple):
    """Feature f has codes 0 to sizes[f] - 1 for values and sizes[f] for a missing one.

    The next code, sizes[f] + 1, is for categories too rare to name.
    """

    codes: NDArray[np.uint8]  # Features by rows.
    sizes: NDArray[np.int64]
    ordered: NDArray[np.bool_]
    has_missing: NDArray[np.bool_]


def bin_table(
    table: Table, labels: NDArray[np.int64], map: Callable[..., Iterable[Any]] = map
) -> Bins:
    """One feature for each column. `map` may spread the columns over threads."""
    codes = np.empty((len(table.columns), table.rows), dtype=np.uint8)
    shares = np.bincount(labels) / len(labels)
    most_bins = int(np.clip(1.5 * math.sqrt(table.rows), 48, 128))

    def fill(column: Column, row: NDArray[np.uint8]) -> int:
        values = table.values[column.name]
        if not column.ordered:
            named, count = named_categories(column, values), len(column.categories)
            code_of = np.full(count + 1, len(named) + 1, dtype=np.uint8)
            code_of[named], code_of[count] = np.arange(len(named)), len(named)
            row[:] = code_of[_filled(values, count)]
            return len(named)
        numbers = _as_floats(values)
        edges = _edges(np.sort(numbers), most_bins, _pure_ends(numbers, labels, shares))
        _assign(numbers, edges, row)
        return len(edges) + 1

    sizes = np.array(list(map(fill, table.columns, codes)), dtype=np.int64)
    ordered = np.array([column.ordered for column in table.columns], dtype=np.bool_)
    return Bins(codes, sizes, ordered, (codes == sizes.astype(np.uint8)[:, None]).any(axis=1))


def named_categories(column: Column, values: Values) -> NDArray[np.intp]:
    """The category behind each code of an unordered column."""
    count = len(column.categories)
    if count <= MOST_CATEGORIES:
        return np.arange(count)
    frequency = np.bincount(_filled(values, count), minlength=count)[:count]
    return np.sort(np.argsort(-frequency, kind="stable")[:MOST_CATEGORIES])


def _filled(values: Values, filler: int) -> NDArray[Any]:
    if values.missing is None:
        return values.data
    return np.where(values.missing, np.intp(filler), values.data)


def _as_floats(values: Values) -> NDArray[np.float64]:
    data = values.data
    if data.dtype.kind in "iu" and max(int(data.max()), -int(data.min())) > 2**52:
        data = np.unique(data, return_inverse=True)[1]  # Else neighbours would round to one float.
    numbers = data.astype(np.float64)
    if values.missing is not None:
        numbers[values.missing] = np.nan
    return numbers


@kernel
def _pure_ends(
    numbers: NDArray[np.float64], labels: NDArray[np.int64], shares: NDArray[np.float64]
) -> tuple[float, float]:
    """Edges that close a long run of one class at the low and the high end, or NaN.

    They let a hard cut-off be found exactly. This is the only look at the labels outside the
    resampled search; it is taken only where chance is ruled out, and can flatter by about a row.
    """
    ends = np.full(2, np.nan)
    for end in range(2):
        sign = 1.0 - 2.0 * end
        first, label = np.inf, 0
        for row in range(len(numbers)):
            if sign * numbers[row] < first:
                first, label = sign * numbers[row], labels[row]
        stop = np.inf
        for row in range(len(numbers)):
            if (labels[row] != label) & (sign * numbers[row] < stop):
                stop = sign * numbers[row]
        run = 0
        for row in range(len(numbers)):
            run += sign * numbers[row] < stop
        if run * -math.log(shares[label]) > SURPRISE:
            ends[end] = -stop if end else np.nextafter(stop, -np.inf)
    return ends[0], ends[1]


@kernel
def _edges(
    ascending: NDArray[np.float64], most_bins: int, required: tuple[float, float]
) -> NDArray[np.float64]:
    """The largest value of each bin but the last. Bins hold near-equal shares of the rows."""
    count = len(ascending)
    while count and math.isnan(ascending[count - 1]):
        count -= 1
    # A value that fills more than a bin counts as one bin, and leaves the rest to the others.
    distinct, mass = np.empty(count), np.zeros(count)
    size = 0
    for row in range(count):
        if row == 0 or ascending[row] != ascending[row - 1]:
            distinct[size] = ascending[row]
            size += 1
        mass[size - 1] += 1
    share = count / most_bins
    for _ in range(8):
        total = 0.0
        for index in range(size):
            total += min(mass[index], share)
        share = max(total / most_bins, 1.0)

    edges = np.empty(254)
    found, filled = 0, 0.0
    for index in range(size - 1):
        low, high = distinct[index], distinct[index + 1]
        filled += mass[index]
        full = filled + mass[index + 1] / 2 > share
        closes = full or low <= required[0] < high or low <= required[1] < high
        if closes and found < len(edges):
            edges[found] = low
            found, filled = found + 1, 0.0
    return edges[:found]


@kernel
def _assign(
    numbers: NDArray[np.float64], edges: NDArray[np.float64], codes: NDArray[np.uint8]
) -> None:
    for row in range(len(numbers)):
        code = 0
        for edge in range(len(edges)):  # Vectorised counting beats a branching binary search.
            code += numbers[row] > edges[edge]
        codes[row] = len(edges) + 1 if math.isnan(numbers[row]) else code
