"""Sixteen float32 values that move as one: a lane for each split of the rows.

Lane 0 trains on every row and the others on sampled splits, so one pass of vector arithmetic
runs the search and all its reruns. A *mask* is an integer with one bit per lane.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel

WIDTH = 16
EVERY_LANE = 2**WIDTH - 1
LANES = np.arange(WIDTH)
BITS = 1 << LANES

Lanes = Any  # One value per lane.
LaneArray = NDArray[np.float32]  # C-ordered, with one `Lanes` in each row.
Masks = NDArray[np.uint16]


def empty(*shape: int) -> LaneArray:
    """A lane array aligned to cache lines, since a straddling load costs double."""
    rows = math.prod(shape)
    spare = np.empty((rows + 1) * WIDTH, dtype=np.float32)
    start = -spare.ctypes.data % (4 * WIDTH) // 4
    return spare[start : start + rows * WIDTH].reshape(*shape, WIDTH)


def mask_of(lanes: NDArray[np.bool_]) -> Masks:
    """From whether something holds in each lane, along the last axis."""
    return np.asarray(lanes @ BITS, dtype=np.uint16)


@kernel
def all_but(holds: Masks, but: int, lanes: int) -> Masks:
    """The rows for which all the slots hold, leaving one out, in some lanes."""
    result = np.full(holds.shape[1], lanes, np.uint16)
    for slot in range(len(holds)):
        for row in range(len(result) if slot != but else 0):
            result[row] &= holds[slot, row]
    return result
