"""The bins of a large table's columns, by which each cell becomes one byte."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Absence, Condition, Membership, Threshold, ranks
from rulecast.table.lazy import LazyTable
from rulecast.table.schema import Column, Table
from rulecast.threads import Threads

OTHER, MISSING = 254, 255  # The codes after those of values. OTHER is another feature's category.
MOST_FEATURES = 16  # Of one column of categories, whose commonest get a code.
SLICE_CELLS = 200_000  # An array may lie row by row, so all its columns are read while in cache.

Bits = NDArray[np.uint8]  # One for each row, the first one lowest.
Conjunction = tuple[Condition, ...]


class Feature(NamedTuple):
    place: int  # Of its column in the table.
    column: Column
    marks: NDArray[Any]  # For each code: the largest value that it takes, or its category.

    @property
    def ordered(self) -> bool:
        return self.column.ordered or self.column.ranked

    def cut(self, code: int, above: bool, missing: bool) -> Condition:
        """One side of the end of a code. With no value on that side, it only asks if missing."""
        if not 0 <= code < len(self.marks):
            return Absence(self.column, missing)
        if self.column.ranked:
            return ranks(self.column, ">" if above else "<=", self.marks.item(code), missing)
        return Threshold(self.column, ">" if above else "<=", self.marks.item(code), missing)

    def among(self, codes: list[int]) -> Condition:
        listed = sorted(self.marks[code] for code in codes if code != MISSING)
        names = tuple(self.column.categories[one] for one in listed)
        if not names:
            return Absence(self.column)
        return Membership(self.column, names, False, MISSING in codes)


class Grid:
    def __init__(self, table: Table, sample: Table) -> None:
        """The bins hold equal shares of the `sample`."""
        self.features = [
            Feature(place, column, marks)
            for place, column in enumerate(table.columns)
            for marks in _marks(column, table, sample)
        ]
        self.first: dict[str, int] = {
            one.column.name: at for at, one in reversed(list(enumerate(self.features)))
        }

    def feature_of(self, column: Column) -> Feature:
        """Its first, if it has several."""
        return self.features[self.first[column.name]]

    def coded(self, table: Table, threads: Threads) -> NDArray[np.uint8]:
        """Features by rows."""
        coded = np.empty((len(self.features), table.rows), np.uint8)
        padded = [_padded(one.marks) for one in self.features]

        def fill(rows: slice) -> None:
            for feature, edges, codes in zip(self.features, padded, coded, strict=True):
                data, missing = table.values[feature.column.name].take(rows)
                if feature.ordered:
                    _bin(data.astype(edges.dtype), edges, codes[rows])
                else:
                    lookup = np.full(len(feature.column.categories) + 1, OTHER, np.uint8)
                    lookup[feature.marks] = np.arange(len(feature.marks))
                    codes[rows] = lookup.take(data, mode="clip")
                if missing is not None:
                    codes[rows][missing] = MISSING

        lazy = isinstance(table, LazyTable)
        step = table.rows if lazy else max(SLICE_CELLS // len(self.features), 4096)
        threads.map(fill, (slice(at, at + step) for at in range(0, table.rows, step)))
        return coded

    def cost(self, condition: Condition) -> float:
        """Twice the logarithm of the number of conditions like it: what luck may add to a χ²."""
        column, count = condition.column, len(self.features)
        if isinstance(condition, Membership) and not column.ranked:
            members = len(condition.categories) + condition.missing
            return 2 * (math.log(count) + members * math.log(len(column.categories) + 1))
        return 2 * math.log(count * 4 * (len(self.feature_of(column).marks) + 1))


def _marks(column: Column, table: Table, sample: Table) -> list[NDArray[Any]]:
    if column.ordered or column.ranked:
        values = np.sort(sample.values[column.name].present())
        values = values[np.isfinite(values)]
        places = np.linspace(0, len(values) - 1, min(OTHER - 1, len(values))).astype(int)
        marks = np.unique(values[places])
        return [marks.astype(np.float64) if marks.dtype.kind == "f" else marks]
    known = np.arange(len(column.categories))
    if len(known) > OTHER * MOST_FEATURES:
        counts = np.bincount(table.values[column.name].present(), minlength=len(known))
        known = np.argsort(-counts, kind="stable")[: OTHER * MOST_FEATURES]
    return [known[start : start + OTHER] for start in range(0, max(len(known), 1), OTHER)]


def _padded(marks: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers stay whole, since floats would merge those past 2⁵³."""
    whole = marks.dtype.kind in "iu" and marks.itemsize == 8
    edges = np.full(256, np.iinfo(marks.dtype).max, marks.dtype) if whole else np.full(256, np.inf)
    edges[: len(marks)] = marks
    return edges


@kernel
def _bin(numbers: NDArray[Any], edges: NDArray[Any], codes: Bits) -> None:
    """Every eighth edge is compared with many numbers at once. A binary search does the rest."""
    passed = np.empty(512, np.uint64)
    for start in range(0, len(numbers), 512):
        own, found = numbers[start : start + 512], codes[start : start + 512]
        for row in range(len(own)):
            passed[row] = 0
        for coarse in range(7, 255, 8):
            edge = edges[coarse]
            for row in range(len(own)):
                passed[row] += np.uint64(8) * np.uint64(own[row] > edge)
        for row in range(len(own)):
            code = passed[row]
            for step in (np.uint64(4), np.uint64(2), np.uint64(1)):
                code += step * np.uint64(own[row] > edges[code + step - np.uint64(1)])
            found[row] = code
