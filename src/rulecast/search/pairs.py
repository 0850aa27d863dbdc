"""Pairs of columns that matter together where neither does alone, as in an exclusive or.

A search that grows a rule one condition at a time sees nothing of them. So each column is cut in
half, and each lane tests every pair of halves for an interaction, by counting bits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.search.coded import CUT, FEATURE, FIELDS, MEMBERS, NEGATED
from rulecast.search.lanes import BITS, WIDTH, LaneArray, Lanes, Masks
from rulecast.search.vectors import above, larger, load, spread, store, where
from rulecast.table.binning import Bins

MOST_FEATURES = 256  # The work grows with their square.
MARGIN = 10.0  # Of χ², over what the luckiest pair would reach by chance.

Words = NDArray[np.uint64]  # A bit for each row.


class Pair(NamedTuple):
    """One in each lane. Its first condition has two sides, and the second cuts each in two."""

    first: NDArray[np.int32]  # Sides by fields by lanes.
    sides: Masks
    quarters: Masks  # The first side's two, then the second's.


class Halves:
    def __init__(self, bins: Bins, free: NDArray[np.bool_]) -> None:
        """Only the `free` features are paired: those that a rule may use in either direction."""
        self.features = np.flatnonzero(free & ~bins.many)[:MOST_FEATURES]
        self.conditions = np.full((len(self.features), FIELDS), -1, np.int32)
        self.conditions[:, FEATURE], self.conditions[:, NEGATED] = self.features, 0
        self.holds = _halve(bins, self.conditions)
        self.bits = _words(self.holds)

    def hidden_pair(self, channels: LaneArray, totals: LaneArray, training: Masks) -> Pair | None:
        """The pair that best tells the high rows, in the lanes that have one.

        A row is high if its first channel is above its second, each as a share of the `totals`.
        """
        if len(self.features) < 2:
            return None
        bar = 2 * math.log(len(self.features) ** 2 / 2) + MARGIN
        by_lane = np.empty((self.bits.shape[1], 2 * WIDTH), np.uint64)
        _fill_lanes(channels, totals, training, np.empty(64, np.uint64), by_lane)
        room = np.empty((3 * len(self.bits), WIDTH), np.float32)
        _strongest(self.bits, by_lane, bar, room, room[-2:].ravel())
        places = room[:2].astype(np.intp)
        if places.max() < 0:
            return None
        lanes = (BITS * (places[0] >= 0)).astype(np.uint16)
        first, second = np.einsum("l,hlr->hr", lanes, self.holds[places])
        sides = np.array([first, ~first & int(lanes.sum())])
        conditions = np.array([self.conditions[places[0]].T] * 2)
        conditions[1, NEGATED] = 1
        return Pair(conditions, sides, sides.repeat(2, axis=0) & np.array([second, ~second] * 2))


def _words(bits: NDArray[np.bool_]) -> Words:
    """With one more at the end, in which every bit is set."""
    words = np.full((len(bits) + 1, -(-bits.shape[1] // 64)), 2**64 - 1, np.uint64)
    packed = np.packbits(bits, axis=1, bitorder="little")
    words.view(np.uint8)[:-1, : packed.shape[1]] = packed
    return words


@kernel
def _halve(bins: Bins, conditions: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Complete each condition, as a cut at the median or the commonest category, and cover it."""
    holds = np.empty((len(conditions), bins.codes.shape[1]), dtype=np.bool_)
    counts = np.empty(256, dtype=np.int64)
    for place in range(len(conditions)):
        feature = conditions[place, FEATURE]
        codes, ordered = bins.codes[feature], bins.ordered[feature]
        for code in range(256):
            counts[code] = 0
        for code in codes:
            counts[code] += 1
        best, gap, below = 0, 2 * len(codes), 0
        for code in range(bins.sizes[feature]):
            below = below * ordered + counts[code]
            if abs(2 * below - len(codes)) < gap:
                best, gap = code, abs(2 * below - len(codes))
        conditions[place, CUT if ordered else MEMBERS] = best
        low = np.uint8(0 if ordered else best)
        for row in range(len(codes)):
            holds[place, row] = (codes[row] >= low) & (codes[row] <= np.uint8(best))
    return holds


@kernel
def _fill_lanes(
    channels: LaneArray, totals: LaneArray, training: Masks, masks: Words, by_lane: Words
) -> None:
    """For each word: each lane's training rows, and then those of them that are high.

    `masks` is room to work in.
    """
    first, second, last = load(totals, 0), load(totals, 1), len(training) - 1
    for word in range(len(by_lane)):
        for bit in range(64):
            row = min(64 * word + bit, last)
            high = above(load(channels, 2 * row) * second, load(channels, 2 * row + 1) * first)
            trains = np.int64(training[row]) * (64 * word + bit <= last)
            masks[bit] = trains | (trains & high) << WIDTH
        for place in range(2 * WIDTH):
            bits = np.uint64(0)
            for bit in range(64):
                bits |= (masks[bit] >> np.uint64(place) & np.uint64(1)) << np.uint64(bit)
            by_lane[word, place] = bits


@inner
def _count(first: Words, second: Words, by_lane: Words, sums: LaneArray) -> tuple[Lanes, Lanes]:
    """Each lane's rows that are in both, and the high ones. `sums` is room to work in."""
    store(sums, 0, 0.0)
    store(sums, 1, 0.0)
    for place in range(len(first)):
        both, own = first[place] & second[place], by_lane[place]
        for lane in range(len(own)):  # The compiler knows these steps for one instruction.
            word = both & own[lane]
            word -= word >> np.uint64(1) & np.uint64(0x5555555555555555)
            twos = np.uint64(0x3333333333333333)
            word = (word & twos) + (word >> np.uint64(2) & twos)
            word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
            count = np.multiply(word, np.uint64(0x0101010101010101)) >> np.uint64(56)
            sums[lane] += np.float32(np.int32(count))
    return load(sums, 0), load(sums, 1)


@kernel
def _strongest(halves: Words, by_lane: Words, bar: float, room: LaneArray, sums: LaneArray) -> None:
    """Start `room` with the two places of each lane's pair of highest χ² above the bar, or -1.

    Until then it holds each half's rows, its high rows and its own χ². The last half is all rows.
    """
    all_rows, all_hits = _count(halves[-1], halves[-1], by_lane, sums)
    rate = all_hits * _inverse(all_rows)
    variance, best, first, second = rate * (1.0 - rate), spread(bar), spread(-1.0), spread(-1.0)
    for one in range(len(halves) - 1):
        n, k = _count(halves[one], halves[one], by_lane, sums)
        surplus = k - n * rate
        alone = surplus * surplus * all_rows * _inverse(variance * n * (all_rows - n))
        store(room, 3 * one, n)
        store(room, 3 * one + 1, k)
        store(room, 3 * one + 2, alone)
        for other in range(one):
            m, j = load(room, 3 * other), load(room, 3 * other + 1)
            both, caught = _count(halves[one], halves[other], by_lane, sums)
            a, b = _inverse(both), _inverse(all_rows - n - m + both)
            c, d = _inverse(n - both), _inverse(m - both)
            contrast = caught * a + (all_hits - k - j + caught) * b
            contrast -= (k - caught) * c + (j - caught) * d
            score = contrast * contrast * _inverse(variance * (a + b + c + d))
            better = above(score, larger(best, larger(alone, load(room, 3 * other + 2))))
            best = where(better, score, best)
            first, second = where(better, one, first), where(better, other, second)
    store(room, 0, first)
    store(room, 1, second)


@inner
def _inverse(value: Lanes) -> Lanes:
    """Finite, so that an empty quarter gives a huge error and a score near 0."""
    return 1.0 / larger(value, 1e-9)
