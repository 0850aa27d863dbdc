"""The channels' sums in each bin of a feature, over the rows that a rule covers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner
from rulecast.search.lanes import WIDTH, LaneArray, Masks
from rulecast.search.vectors import load, store, where
from rulecast.table.binning import LEVELS, Bins

SLOTS = 260  # Bins in a histogram; not a power of two, or several would contend for the cache.
BLOCK = 8  # The most features summed in one pass over the rows: a row's codes then fill a word.
LAYER = 2 * SLOTS * BLOCK  # Where limits apply, their histograms follow the channels'.

Rows = NDArray[np.uint32]


@inner
def list_rows(cover: Masks, training: Masks, lanes: int, rows: Rows) -> int:
    """Start `rows` with the covered rows that any of these lanes trains on, and count them."""
    count = 0
    for row in range(len(cover)):
        rows[count] = row
        count += cover[row] & training[row] & lanes != 0
    return count


@inner
def fill_histograms(
    bins: Bins,
    features: tuple[int, int],
    channels: LaneArray,
    cover: Masks,
    training: Masks,
    rows: Rows,
    histogram: LaneArray,
) -> None:
    """The histograms of a range of up to BLOCK features, one after another."""
    start, count = features[0], features[1] - features[0]
    codes = bins.codes[start : start + count]
    for layer in range(len(channels)):
        sums, values = histogram[LAYER * layer :], channels[layer]
        for offset in range(count):
            for slot in range(2 * bins.sizes[start + offset] + 2):
                store(sums, 2 * SLOTS * offset + slot, 0.0)
        for index in range(len(rows)):
            at = rows[index]
            mask = cover[at] & training[at]
            first = where(mask, load(values, 2 * at), 0.0)
            second = where(mask, load(values, 2 * at + 1), 0.0)
            word: Any = 0  # All its codes are read first, so that no read waits for a write.
            for offset in range(BLOCK):
                if offset < count:  # With a constant range, the loop is unrolled.
                    word |= np.int64(codes[offset, at]) << 8 * offset
            for offset in range(BLOCK):
                if offset < count:
                    slot = 2 * (SLOTS * offset + (word >> 8 * offset & 255))
                    store(sums, slot, load(sums, slot) + first)
                    store(sums, slot + 1, load(sums, slot + 1) + second)


@inner
def fill_ranked(
    levels: NDArray[np.uint8],
    channels: LaneArray,
    cover: Masks,
    training: Masks,
    rows: Rows,
    histogram: LaneArray,
) -> None:
    """The histogram of a feature whose codes differ from lane to lane."""
    for layer in range(len(channels)):
        sums, values = histogram[LAYER * layer :], channels[layer]
        for slot in range(2 * LEVELS):
            store(sums, slot, 0.0)
        for index in range(len(rows)):
            at = rows[index]
            mask = cover[at] & training[at]
            for lane in range(WIDTH):
                slot, counts = 2 * int(np.int64(levels[at, lane])), np.float32(mask >> lane & 1)
                sums[slot, lane] += counts * values[at, 0, lane]
                sums[slot + 1, lane] += counts * values[at, 1, lane]
