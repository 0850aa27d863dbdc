"""Every row of a large table, at one byte a cell, and the rows that conditions cover there."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Absence, Condition, Membership, Threshold, ranks
from rulecast.table.lazy import LazyTable, Shelf
from rulecast.table.schema import Column, Table
from rulecast.threads import Threads

OTHER, MISSING = 254, 255  # The codes after those of values. OTHER is another feature's category.
MOST_FEATURES = 16  # Of one column of categories, whose commonest get a code.
BLOCK_CELLS = 200_000  # An array may lie row by row, so all its columns are read while in cache.
KEPT_COVERS = 128

Bits = NDArray[np.uint8]  # One for each row, the first one lowest.
Rows = NDArray[np.uint32]
Conjunction = tuple[Condition, ...]

# For each byte of a cover: the places of its set bits, and their number.
_SET = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_PLACES, _COUNTS = np.argsort(1 - _SET, kind="stable").astype(np.uint32), _SET.sum(axis=1)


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
    def __init__(self, table: Table, sample: Table, threads: Threads) -> None:
        """The bins hold equal shares of the `sample`."""
        self.table, self.threads = table, threads
        self.features = [
            Feature(place, column, marks)
            for place, column in enumerate(table.columns)
            for marks in _marks(column, table, sample)
        ]
        self.codes = np.empty((len(self.features), table.rows), np.uint8)
        self.first = {one.column.name: at for at, one in reversed(list(enumerate(self.features)))}
        self._kept: dict[Condition, Bits] = {}
        self._everywhere = np.packbits(np.ones(table.rows, np.bool_), bitorder="little")
        self._edges = [_padded(one.marks) for one in self.features]
        lazy = isinstance(table, LazyTable)
        self.values = Shelf(table).values if lazy else table.values.__getitem__
        step = table.rows if lazy else max(BLOCK_CELLS // len(self.features), 4096)
        threads.map(self._fill, (slice(at, at + step) for at in range(0, table.rows, step)))

    def _fill(self, rows: slice) -> None:
        for feature, edges, codes in zip(self.features, self._edges, self.codes, strict=True):
            data, missing = self.table.values[feature.column.name].take(rows)
            if feature.ordered:
                _bin(data.astype(np.float64), edges, codes[rows])
            else:
                lookup = np.full(len(feature.column.categories) + 1, OTHER, np.uint8)
                lookup[feature.marks] = np.arange(len(feature.marks))
                codes[rows] = lookup.take(data, mode="clip")
            if missing is not None:
                codes[rows][missing] = MISSING

    def bits(self, condition: Condition) -> Bits:
        """Not an `lru_cache`, whose cycle would keep the codes alive after the search."""
        bits = self._kept.pop(condition, None)
        self._kept[condition] = bits = self._bits(condition) if bits is None else bits
        if len(self._kept) > KEPT_COVERS:
            del self._kept[next(iter(self._kept))]
        return bits

    def _bits(self, condition: Condition) -> Bits:
        name = condition.column.name
        if not isinstance(condition, Threshold):
            return np.packbits(condition.covers(self.values(name)), bitorder="little")
        codes, marks = self.codes[self.first[name]], self.features[self.first[name]].marks
        code = int(marks.searchsorted(condition.value))
        covered = codes > code if condition.operator[0] == ">" else codes <= code
        covered = covered | (codes == MISSING) if condition.missing else covered & (codes < MISSING)
        if condition.operator in ("<", ">=") or condition.value not in marks[code : code + 1]:
            split = self.rows(self.between(self.first[name], code, code))
            covered[split] = condition.covers(self.values(name).take(split))
        return np.packbits(covered, bitorder="little")

    def cover(self, conditions: Conjunction) -> Bits:
        return reduce(np.bitwise_and, map(self.bits, conditions), self._everywhere)

    def rows(self, cover: Bits) -> Rows:
        rows = np.empty(np.bitwise_count(cover).sum(dtype=int) + 8, np.uint32)
        return rows[: _list(cover, _PLACES, _COUNTS, rows)]

    def between(self, feature: int, first: int, last: int) -> Bits:
        """The rows that have one of a run of codes."""
        inside = self.codes[feature] - np.uint8(first) <= last - first
        return np.packbits(inside, bitorder="little")

    def histograms(
        self, rows: Rows, slopes: NDArray[np.complex64], features: slice = slice(None)
    ) -> NDArray[np.complex128]:
        """Features by codes: the sum of the `slopes` of these rows, in double precision."""
        codes = self.codes[features]
        sums, size = np.zeros((len(codes), 256), np.complex128), self.threads.size
        shares = [slice(len(codes) * k // size, len(codes) * (k + 1) // size) for k in range(size)]
        self.threads.map(lambda own: _sum(codes[own], rows, slopes, sums[own]), shares)
        return sums

    def cost(self, condition: Condition) -> float:
        """Twice the logarithm of the number of conditions like it: what luck may add to a χ²."""
        column, count = condition.column, len(self.features)
        if isinstance(condition, Membership) and not column.ranked:
            members = len(condition.categories) + condition.missing
            return 2 * (math.log(count) + members * math.log(len(column.categories) + 1))
        return 2 * math.log(count * 4 * (len(self.features[self.first[column.name]].marks) + 1))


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


def _padded(marks: NDArray[Any]) -> NDArray[np.float64]:
    return np.append(marks, np.full(256 - len(marks), np.inf))


@kernel
def _bin(numbers: NDArray[np.float64], edges: NDArray[np.float64], codes: Bits) -> None:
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


@kernel
def _list(cover: Bits, places: Rows, counts: NDArray[np.uint64], rows: Rows) -> int:
    """It writes eight rows for each byte, and keeps those that count: no branch to mispredict."""
    count = np.uint64(0)
    for index in range(len(cover)):
        byte, start = cover[index], np.uint32(8 * index)
        for bit in range(8):
            rows[count + np.uint64(bit)] = start + places[byte, bit]
        count += counts[byte]
    return int(count)


@kernel
def _sum(codes: Bits, rows: Rows, slopes: NDArray[np.complex64], sums: NDArray[Any]) -> None:
    gathered, places = np.empty(4096, np.complex128), np.empty(4096, np.uint64)
    for start in range(0, len(rows), 4096):
        count = min(4096, len(rows) - start)
        for index in range(count):
            places[index] = rows[start + index]
            gathered[index] = slopes[places[index]]
        for first in range(0, len(codes), 4):
            block, own = codes[first : first + 4], sums[first : first + 4]
            for index in range(count):
                at, slope = places[index], gathered[index]
                for offset in range(4):
                    if offset < len(block):  # With a constant range, the loop is unrolled.
                        own[offset, block[offset, at]] += slope
