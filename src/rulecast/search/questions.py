"""What a search can ask of all the rows. No answer grows with their number."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.blocks import Among, Block, Places, Slopes, listed
from rulecast.search.grid import Bits
from rulecast.search.sample import BLOCKS
from rulecast.search.target import Floats
from rulecast.table.schema import Column
from rulecast.threads import ALONE

Sums = NDArray[np.complex128]  # Of the gradient, plus i times the curvature.

ROWS, WEIGHT, SQUARES, GAIN = range(4)  # The columns of `Counts`.
BUCKETS = 4096  # Of a `sketch`, whose error is then about 2%.
STEPS = 1024  # Of a `Zoom`.


@dataclass(frozen=True)
class Ends:
    """The least and the greatest of some values. The sum of two holds both."""

    low: Any
    high: Any

    def __add__(self, other: "Ends") -> "Ends":
        return Ends(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


class Lift(NamedTuple):
    """A rule whose weight is taken off the slopes, as far as their curvature tells."""

    among: Among = Among()
    weight: float = 0.0


@dataclass(frozen=True)
class Counts:
    """For each stratum, which is a class if there are any: `ROWS`, `WEIGHT`, `SQUARES`, `GAIN`."""

    among: Among

    def __call__(self, block: Block) -> Floats:
        return counts_of(block, block.rows(self.among))


@dataclass(frozen=True)
class Overlaps:
    """Rules by rules: the number of rows in both."""

    rules: tuple[Among, ...]

    def __call__(self, block: Block) -> NDArray[np.int64]:
        covers = np.array([block.cover(one) for one in self.rules])
        return np.array([np.bitwise_count(covers & one).sum(axis=1, dtype=int) for one in covers])


@dataclass(frozen=True)
class Total:
    """The sum of the slopes."""

    among: Among

    def __call__(self, block: Block) -> complex:
        return _moments(block.slopes, block.rows(self.among))[0]


@dataclass(frozen=True)
class Squares:
    """The sum of g²/h, for slopes g + ih: under a squared loss, of the weighted squared errors."""

    among: Among

    def __call__(self, block: Block) -> float:
        return _squares(block.slopes, block.rows(self.among))


@dataclass(frozen=True)
class Histograms:
    """Features by codes: the sum of the slopes, over evenly spaced runs of rows that are about so
    large a share of the table at most.
    """

    among: Among
    share: float = 1.0

    def __call__(self, block: Block) -> Sums:
        cover, codes = block.cover(self.among), block.codes
        rows = listed(cover, self.share * block.size)
        sums = np.zeros((len(codes), 256), np.complex128)
        threads = ALONE if self.among.conditions else block.threads  # Only then is it asked alone.
        threads.map(
            lambda own: _sum(codes[own], rows, block.slopes, sums[own]), threads.shares(len(codes))
        )
        return sums


@dataclass(frozen=True)
class Profile:
    """The histogram of one feature."""

    among: Among
    feature: int
    lift: Lift

    def __call__(self, block: Block) -> Sums:
        cover, sums = block.cover(self.among), np.zeros((2, 256), np.complex128)
        lifted = block.cover(self.lift.among) if self.lift.weight else cover
        _profile(block.codes[self.feature], listed(cover), lifted, block.slopes, sums)
        return np.asarray(sums.sum(axis=0) + self.lift.weight * sums[1].imag)


@dataclass(frozen=True)
class Zoom:
    """A run of a column's codes, cut into `STEPS` equal steps from `low` to `high`.

    It gives each step's sum of slopes, and the `Ends` of its values. The first step and the last
    take in all values beyond.
    """

    among: Among
    column: Column
    codes: tuple[int, int]
    low: float
    high: float
    lift: Lift

    def __call__(self, block: Block) -> tuple[Sums, Ends]:
        feature = block.grid.first[self.column.name]
        rows = listed(block.cover(self.among) & block.between(feature, *self.codes))
        values = block.values(self.column.name).data[rows]
        values = values.astype(np.result_type(block.grid.features[feature].marks, values))
        slopes = block.slopes[rows].astype(np.complex128)
        if self.lift.weight:
            lifted = block.cover(self.lift.among)[rows >> 3] >> (rows & 7) & 1
            slopes += self.lift.weight * lifted * slopes.imag
        with np.errstate(over="ignore"):
            shares = (values / 2 - self.low / 2) / max(self.high / 2 - self.low / 2, 1e-300)
        steps = np.ceil(shares.clip(0, 1 + 1 / STEPS) * (STEPS - 2)).clip(max=STEPS - 1).astype(int)
        whole = np.iinfo(values.dtype) if values.dtype.kind != "f" else None
        least, most = (whole.min, whole.max) if whole else (-np.inf, np.inf)
        ends = Ends(np.full(STEPS, most, values.dtype), np.full(STEPS, least, values.dtype))
        np.minimum.at(ends.low, steps, values)
        np.maximum.at(ends.high, steps, values)
        return _by(steps, slopes, STEPS), ends


@dataclass(frozen=True)
class Spread:
    """How the slopes scatter: their sum; the sums of g², gh and h² for slopes g + ih; the `Ends`
    of g; the `sketch` of their groups; and their sum in each span of time.
    """

    among: Among

    def __call__(self, block: Block) -> tuple[complex, Floats, Ends, Any, Any]:
        rows, facts = block.rows(self.among), block.facts
        total, *products, low, high = _moments(block.slopes, rows)
        groups = 0 if facts.groups is None else sketch(facts.groups[rows], block.slopes[rows])
        spans = 0 if facts.spans is None else _by(facts.spans[0, rows], block.slopes[rows], BLOCKS)
        return total, np.array(products), Ends(low, high), groups, spans


def counts_of(block: Block, rows: Places) -> Floats:
    target, weights = block.facts[:2]
    gains, sums = getattr(target, "gains", None), np.zeros((len(target.costs), 4))
    _count(rows, target.strata, weights, weights[:0] if gains is None else gains, sums)
    return sums


def covers_of(block: Block, rules: tuple[Among, ...]) -> list[Bits]:
    """A model's rules are asked for in pass after pass, so the block keeps their covers."""
    kept = block.memory.setdefault("covers", {})
    covers = block.threads.map(lambda one: kept[one] if one in kept else block.cover(one), rules)
    block.memory["covers"] = dict(zip(rules, covers, strict=True))
    return covers


def sketch(groups: NDArray[np.int64], values: NDArray[Any]) -> NDArray[Any]:
    """Sums whose squares add up, on average, to the squares of each group's sum of `values`.

    Groups that share a bucket have random signs, so their products cancel. Groups that are
    numbered below `BUCKETS` share none.
    """
    mixed = groups.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return _by(groups % BUCKETS, np.where(mixed.view(np.int64) < 0, -values, values), BUCKETS)


def _by(places: NDArray[Any], values: NDArray[Any], count: int) -> NDArray[Any]:
    sums = np.bincount(places, values.real, count)
    return sums + 1j * np.bincount(places, values.imag, count) if np.iscomplexobj(values) else sums


@kernel
def _count(
    rows: Places, strata: NDArray[np.int64], weights: Floats, gains: Floats, sums: Floats
) -> None:
    for row in rows:
        own, weight = np.uint64(strata[row]), weights[row]
        sums[own, ROWS] += 1
        sums[own, WEIGHT] += weight
        sums[own, SQUARES] += weight * weight
        if len(gains):
            sums[own, GAIN] += weight * gains[row]


@kernel
def _moments(slopes: Slopes, rows: Places) -> tuple[complex, float, float, float, float, float]:
    total, squares, products, bends, low, high = 0j, 0.0, 0.0, 0.0, 0.0, 0.0
    for row in rows:
        gradient, bend = np.float64(slopes[row].real), np.float64(slopes[row].imag)
        total += slopes[row]
        squares, products = squares + gradient * gradient, products + gradient * bend
        bends, low, high = bends + bend * bend, min(low, gradient), max(high, gradient)
    return total, squares, products, bends, low, high


@kernel
def _squares(slopes: Slopes, rows: Places) -> float:
    total = 0.0
    for row in rows:
        total += np.float64(slopes[row].real) ** 2 / (slopes[row].imag + 1e-30)
    return total


@kernel
def _profile(codes: Bits, rows: Places, lifted: Bits, slopes: Slopes, sums: Sums) -> None:
    for row in rows:
        sums[np.uint64(lifted[row >> 3] >> (row & 7) & 1), codes[row]] += slopes[row]


@kernel
def _sum(codes: Bits, rows: Places, slopes: Slopes, sums: Sums) -> None:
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
