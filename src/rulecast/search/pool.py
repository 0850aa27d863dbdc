"""The rules that a set is made from, and each lane's selection among them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.search.lanes import EVERY_LANE, LaneArray, Masks, empty


class Pool(NamedTuple):
    """Each entry holds a rule for each lane. A lane selects those to which it gives a weight.

    The first entries, one for each label, cover every row: their weights are the defaults.
    """

    labels: NDArray[np.int64]
    covers: Masks  # Entries by rows.
    weights: LaneArray


def empty_pool(labels: int, rows: int, room: int) -> Pool:
    """The defaults, at zero, with room for so many rules."""
    size = labels + room
    pool = Pool(np.arange(size), np.empty((size, rows), np.uint16), empty(size))
    pool.covers[:labels], pool.weights[:] = EVERY_LANE, 0
    return pool


class Stage(NamedTuple):
    """Lane 0's model at one point of a fit, and how the reruns fared there."""

    rules: int
    performance: NDArray[np.float64]  # As its target's vote assesses it.
    # A set's alone. A list's answers come from its rules' figures on all the rows.
    default: tuple[float, ...] = ()
    weights: tuple[float, ...] = ()
    pooled: LaneArray | None = None  # The pool's weights, in all the lanes.
    moved: tuple[float, ...] = ()  # What was added to the defaults to make them a model's.
    members: tuple[int, ...] = ()  # The places of its rules among lane 0's.
