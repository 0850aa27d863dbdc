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
from rulecast.search.lanes import BITS, WIDTH, LaneArray, Masks
from rulecast.search.vectors import above, load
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
        by_lane = np.empty((2, WIDTH, self.bits.shape[1]), np.uint64)
        _fill_lanes(channels, totals, training, np.zeros((2, 64), np.uint64), by_lane)
        places = _strongest(self.bits, by_lane[0], by_lane[1], bar)
        if places.max() < 0:
            return None
        lanes = (BITS * (places[0] >= 0)).astype(np.uint16)
        first, second = np.einsum("l,hlr->hr", lanes, self.holds[places])
        sides = np.array([first, ~first & int(lanes.sum())])
        conditions = np.array([self.conditions[places[0]].T] * 2)
        conditions[1, NEGATED] = 1
        return Pair(conditions, sides, sides.repeat(2, axis=0) & np.array([second, ~second] * 2))


def _words(bits: NDArray[np.bool_]) -> Words:
    words = np.zeros((len(bits), -(-bits.shape[1] // 64)), np.uint64)
    packed = np.packbits(bits, axis=1, bitorder="little")
    words.view(np.uint8)[:, : packed.shape[1]] = packed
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
    """Each lane's training rows, and those of them that are high. `masks` is room to work in."""
    first, second, last = load(totals, 0), load(totals, 1), len(training) - 1
    for word in range(by_lane.shape[2]):
        for bit in range(64):
            row = min(64 * word + bit, last)
            high = above(load(channels, 2 * row) * second, load(channels, 2 * row + 1) * first)
            trains = training[row] * (64 * word + bit <= last)
            masks[0, bit], masks[1, bit] = trains, trains & high
        for kind in range(2):
            for lane in range(WIDTH):
                bits = np.uint64(0)
                for bit in range(64):
                    bits |= (masks[kind, bit] >> np.uint64(lane) & np.uint64(1)) << np.uint64(bit)
                by_lane[kind, lane, word] = bits


@inner
def _count(first: Words, second: Words, third: Words) -> float:
    """The rows that are in all three. The compiler knows these steps for one instruction."""
    count = np.uint64(0)
    for place in range(len(first)):
        word = first[place] & second[place] & third[place]
        word -= word >> np.uint64(1) & np.uint64(0x5555555555555555)
        twos = np.uint64(0x3333333333333333)
        word = (word & twos) + (word >> np.uint64(2) & twos)
        word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
        count += np.multiply(word, np.uint64(0x0101010101010101)) >> np.uint64(56)
    return float(count)


@kernel
def _strongest(halves: Words, training: Words, cases: Words, bar: float) -> NDArray[np.int64]:
    """Two by lanes: the places of the pair of highest χ² above the bar, or -1."""
    places = np.full((2, WIDTH), -1, dtype=np.int64)
    counts = np.empty((len(halves), 3))  # Each half's rows, its cases, and its own χ².
    for lane in range(WIDTH):
        rows, hits, best = training[lane], cases[lane], bar
        all_rows, all_hits = _count(rows, rows, rows), _count(hits, hits, hits)
        variance = all_hits / all_rows * (1 - all_hits / all_rows)
        for one in range(len(halves)):
            n, k = _count(halves[one], rows, rows), _count(halves[one], hits, hits)
            alone = (k - n * all_hits / all_rows) ** 2 / (variance * n * (1 - n / all_rows))
            counts[one, 0], counts[one, 1], counts[one, 2] = n, k, alone
            for other in range(one):
                m, j = counts[other, 0], counts[other, 1]
                both = _count(halves[one], halves[other], rows)
                caught = _count(halves[one], halves[other], hits)
                neither = all_rows - n - m + both
                contrast = caught / both + (all_hits - k - j + caught) / neither
                contrast -= (k - caught) / (n - both) + (j - caught) / (m - both)
                error = variance * (1 / both + 1 / neither + 1 / (n - both) + 1 / (m - both))
                score = contrast**2 / error  # With an empty quarter it is NaN, and is passed over.
                if score > best and score > alone and score > counts[other, 2]:
                    best, places[0, lane], places[1, lane] = score, one, other
    return places
