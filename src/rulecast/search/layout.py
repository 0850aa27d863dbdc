"""How rows lie in the lanes.

With reruns, every lane sees every row. Without them 15 lanes would idle, so the rows are *sharded*:
each lane holds a sixteenth of them, and sums are pooled. Every lane then finds the same rules.
"""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.lanes import BITS, EVERY_LANE, WIDTH, Masks
from rulecast.search.sample import Sample
from rulecast.table.binning import Bins

MOST_MEMBERS = 4  # Categories in one condition.
SLOTS = 260  # Bins in a histogram; not a power of two, or several would contend for the cache.
_LANE_BITS = BITS.astype(np.uint16)


class Blocks(NamedTuple):
    """Where rows are sharded, the search scores a block of features at once, one in each lane.

    A block's features differ in size alone. Each one's codes from its last value on are raised,
    so that they end where those of the block's last and largest do.
    """

    codes: NDArray[np.uint8]  # Rows, as they lie in the lanes, by `features`.
    features: NDArray[np.int64]
    places: NDArray[np.int64]  # Of each one's first bin, were all blocks' histograms in a row.
    starts: NDArray[np.int64]  # Of each block among `features`, then their end. Empty if unsharded.


UNSHARDED = Blocks(np.empty((0, 0), np.uint8), *[np.empty(0, np.int64)] * 3)


class Layout:
    """Every row in every lane."""

    sharded, blocks = False, UNSHARDED

    def __init__(self, sample: Sample) -> None:
        self.training = sample.training
        self.work = sample.bins.codes.size  # Of one scan, in cells.

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each row, as `fetch` reads it."""
        return values.reshape(*values.shape, 1)

    def masks(self, flags: NDArray[np.bool_]) -> Masks:
        """A flag for each row, as masks."""
        return flags * np.uint16(EVERY_LANE)

    def by_row(self, cover: Masks) -> Masks:
        """A mask for each row, of which bit 0 is the model's."""
        return cover

    def key(self, cover: Masks, opposite: bool) -> bytes:
        """The same for covers in which the model has the same rows, or `opposite` ones."""
        return _bits(cover, opposite).tobytes()


class Shards(Layout):
    """Lane k holds the k-th sixteenth of the rows."""

    sharded = True

    def __init__(self, sample: Sample, directions: NDArray[np.int8]) -> None:
        self.rows = len(sample.labels)
        self.training = self.masks(np.ones(self.rows, dtype=np.bool_))
        self.work = sample.bins.codes.size // 5  # About as long as so many unsharded cells take.
        self.blocks = self._blocks(sample.bins, directions)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        padded = np.zeros((*values.shape[:-1], self.rows + -self.rows % WIDTH), values.dtype)
        padded[..., : self.rows] = values
        return padded.reshape(*values.shape[:-1], WIDTH, -1).swapaxes(-1, -2).copy()

    def masks(self, flags: NDArray[np.bool_]) -> Masks:
        return np.asarray(self.spread(flags) @ _LANE_BITS)

    def by_row(self, cover: Masks) -> Masks:
        return _by_row(cover)[: self.rows]

    def key(self, cover: Masks, opposite: bool) -> bytes:
        return (cover ^ self.training if opposite else cover).tobytes()

    def _blocks(self, bins: Bins, directions: NDArray[np.int8]) -> Blocks:
        members = np.minimum((bins.sizes + bins.has_missing) // 2, MOST_MEMBERS) * ~bins.ordered
        traits = np.array([bins.sizes > 1, members, directions, bins.has_missing, bins.ordered])
        features = np.lexsort((bins.sizes, *traits))
        starts = [0]
        for _, alike in groupby(traits.T[features].tolist()):
            first, count = starts[-1], len(list(alike))
            parts = -(-count // WIDTH)
            starts += [first + count * (part + 1) // parts for part in range(parts)]
        bounds = np.array(starts, dtype=np.int64)
        sizes, codes = bins.sizes[features, None].astype(np.uint8), bins.codes[features]
        blocks = np.arange(len(starts) - 1).repeat(bounds[1:] - bounds[:-1])
        places = blocks * (SLOTS * WIDTH) + np.arange(len(features)) - bounds[blocks]
        codes += (codes >= sizes - 1) * (sizes[bounds[blocks + 1] - 1] - sizes)
        return Blocks(
            self.spread(codes).reshape(len(features), -1).T.copy(), features, places, bounds
        )


@kernel
def _by_row(cover: Masks) -> Masks:
    rows = np.empty((WIDTH, len(cover)), dtype=np.uint16)
    for lane in range(WIDTH):
        for row in range(len(cover)):
            rows[lane, row] = cover[row] >> lane & 1
    return rows.ravel()


@kernel
def _bits(cover: Masks, opposite: bool) -> NDArray[np.uint8]:
    """Lane 0's rows, a bit each."""
    bits = np.zeros((len(cover) + 7) // 8, dtype=np.uint8)
    for bit in range(8):
        rows = cover[bit * len(bits) : (bit + 1) * len(bits)]
        for row in range(len(rows)):
            bits[row] |= (rows[row] & 1 ^ opposite) << bit
    return bits
