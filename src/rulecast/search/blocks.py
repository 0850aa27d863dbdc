"""Some of a large table's rows, and those among them that conditions cover."""

import math
from collections.abc import Callable
from functools import reduce
from threading import Lock
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Condition, Threshold
from rulecast.search.grid import MISSING, Bits, Conjunction, Grid
from rulecast.search.target import Floats, Singles, Target
from rulecast.table.schema import Values
from rulecast.threads import ALONE, Threads

KEPT_COVERS = 128
RUN = 32  # The bytes of a cover that are kept or passed over together, where rows are thinned.
STRETCH_ROWS = 65_536  # So many stay in the cache, and are worth a thread's while.

Places = NDArray[np.uint32]
Slopes = NDArray[np.complex64]  # For each row: a loss's gradient, plus i times its curvature.

# For each byte of a cover: the places of its set bits, and their number.
_SET = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_PLACES, _COUNTS = np.argsort(1 - _SET, kind="stable").astype(np.uint32), _SET.sum(axis=1)


class Spared(NamedTuple):
    """A rule in `Among.unless` that keeps its rows from the later ones, as in a list."""

    conditions: Conjunction


Unless = tuple[Conjunction | Spared, ...]


class Among(NamedTuple):
    """The rows that meet the `conditions`, and that none of the rules `unless` covers."""

    conditions: Conjunction = ()
    unless: Unless = ()
    flipped: tuple[int, ...] = ()  # The IDs of single rows that count as on the other side.


class Loss(Protocol):
    """A model so far, as plain data that can be compared."""

    def slopes(self, block: "Block") -> Slopes: ...


class Facts(NamedTuple):
    """What is known of each row of a block, beside its cells."""

    target: Target
    weights: Floats
    evidence: Singles  # The weights that a search fits: see `sample.evidence_of`.
    groups: NDArray[np.int64] | None = None  # Each group has one number, in all blocks.
    # Rows of spans of time: those of `sample.blocks_of`, and on an engine those of a `Calendar`.
    spans: NDArray[np.uint8] | None = None
    ids: NDArray[np.int64] | None = None  # By default, the rows' places.


class Block:
    def __init__(
        self,
        grid: Grid,
        codes: NDArray[np.uint8],
        values: Callable[[str], Values],
        facts: Facts,
        threads: Threads = ALONE,
    ) -> None:
        """`values` gives a column's own cells, which tell apart the rows of one code."""
        self.grid, self.codes, self.values, self.facts = grid, codes, values, facts
        self.threads, self.size = threads, len(facts.weights)
        self.slopes: Slopes = np.zeros(0, np.complex64)
        self.memory: dict[Any, Any] = {}  # Whatever a loss keeps from one pass to the next.
        self._loss: Loss | None = None
        self._everywhere = np.packbits(np.ones(self.size, np.bool_), bitorder="little")
        self._kept: dict[Any, Bits] = {}
        self._latest: tuple[Unless, Bits] = (), self._everywhere
        self._lock = Lock()

    def aim(self, loss: Loss | None) -> None:
        if loss is not None and loss != self._loss:
            self.slopes = np.zeros(0, np.complex64)  # The old ones would add to the peak.
            self.slopes, self._loss = loss.slopes(self), loss

    def cover(self, among: Among) -> Bits:
        cover = reduce(np.bitwise_and, map(self.bits, among.conditions), self._everywhere)
        if among.unless:
            unless, left = self._latest  # Most questions share it, and a long one is slow to hash.
            if unless is not among.unless:
                left = self._recalled(among.unless, self._left)
                self._latest = among.unless, left
            cover = cover & left
        if among.flipped:
            flipped = np.zeros(self.size, np.bool_)
            flipped[self.find(np.array(among.flipped), self.facts.ids)[0]] = True
            cover = cover ^ np.packbits(flipped, bitorder="little")
        return cover

    def stretches(self) -> list[slice]:
        return [slice(at, at + STRETCH_ROWS) for at in range(0, self.size, STRETCH_ROWS)]

    def rows(self, among: Among) -> Places:
        return listed(self.cover(among))

    def find(self, wanted: NDArray[Any], keys: NDArray[Any] | None) -> tuple[Any, Any]:
        """The rows whose key, by default their place, is among the sorted `wanted`; and where."""
        if keys is None:
            return wanted, np.arange(len(wanted))
        places = wanted.searchsorted(keys).clip(max=len(wanted) - 1)
        rows = np.flatnonzero(wanted[places] == keys)
        return rows, places[rows]

    def between(self, feature: int, first: int, last: int) -> Bits:
        """The rows that have one of a run of codes, which may go on from `MISSING` to 0."""
        inside = self.codes[feature] - np.uint8(first) <= (last - first) % 256
        return np.packbits(inside, bitorder="little")

    def bits(self, condition: Condition) -> Bits:
        return self._recalled(condition, self._bits)

    def _recalled(self, key: Any, make: Callable[[Any], Bits]) -> Bits:
        """Not an `lru_cache`, whose cycle would keep the codes alive after the search."""
        bits = self._kept.get(key)
        bits = make(key) if bits is None else bits
        with self._lock:
            self._kept.pop(key, None)
            self._kept[key] = bits
            if len(self._kept) > KEPT_COVERS:
                del self._kept[next(iter(self._kept))]
        return bits

    def whole(self, conditions: Conjunction) -> Bits:
        """A rule's cover, which is at hand if `covers_of` was last asked for it."""
        known = self.memory.get("covers", {}).get(among := Among(conditions))
        return self.cover(among) if known is None else known

    def _left(self, rules: Unless) -> Bits:
        left = self._everywhere
        for own in reversed(rules):
            if isinstance(own, Spared):
                left = left | self.whole(own.conditions)
            else:
                left = left & ~self.whole(own)
        return left

    def _bits(self, condition: Condition) -> Bits:
        name = condition.column.name
        if not isinstance(condition, Threshold) or name not in self.grid.first:
            return np.packbits(condition.covers(self.values(name)), bitorder="little")
        at, missing = self.grid.first[name], condition.missing
        marks = self.grid.features[at].marks
        code = int(marks.searchsorted(condition.value))
        if condition.operator[0] == ">":
            bits = self.between(at, code + 1, MISSING - (not missing))
        else:
            bits = self.between(at, MISSING * missing, code)
        if condition.operator in ("<", ">=") or condition.value not in marks[code : code + 1]:
            split = listed(self.between(at, code, code))
            _assign(bits, split, condition.covers(self.values(name).take(split)))
        return bits


def listed(cover: Bits, most: float = math.inf) -> Places:
    """A cover's rows. Of more than `most`, those in evenly spaced runs, which share cache lines."""
    whole = len(cover) // 8 * 8
    count = int(np.bitwise_count(cover[:whole].view(np.uint64)).sum())
    count += int.from_bytes(cover[whole:].tobytes(), "little").bit_count()
    rows, step = np.empty(count + 8, np.uint32), RUN * (1 + int(count / (most + 1)))
    return rows[: _list(cover, step, _PLACES, _COUNTS, rows)]


@kernel
def _list(cover: Bits, step: int, places: Places, counts: NDArray[np.uint64], rows: Places) -> int:
    """It writes eight rows for each byte, and keeps those that count: no branch to mispredict."""
    count = np.uint64(0)
    for first in range(0, len(cover), step):
        run = cover[first : first + RUN]
        for index in range(len(run)):
            byte, start = run[index], np.uint32(8 * (first + index))
            for bit in range(8):
                rows[count + np.uint64(bit)] = start + places[byte, bit]
            count += counts[byte]
    return int(count)


@kernel
def _assign(cover: Bits, rows: Places, covered: NDArray[np.bool_]) -> None:
    for index, row in enumerate(rows):
        cover[row >> 3] = cover[row >> 3] & ~(1 << (row & 7)) | covered[index] << (row & 7)
