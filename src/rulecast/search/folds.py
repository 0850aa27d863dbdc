"""Which rows each lane trains on, and which it is tested on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.lanes import EVERY_LANE, WIDTH, Masks
from rulecast.search.vectors import load, spread, store, where

ROUNDS, FOLDS = 3, 5  # They fill the lanes beside lane 0.
# In time, each rerun trains on a share of the rows in this range, and is tested on so many more.
ORIGINS, AHEAD = (0.55, 0.95), 0.1


class Folds(NamedTuple):
    """Two masks for each row. A lane that is in neither leaves the row out."""

    training: Masks
    testing: Masks


def unsplit(rows: int) -> Folds:
    """Every lane trains on all the rows, and is tested on the same."""
    return Folds(np.full(rows, EVERY_LANE, np.uint16), np.full(rows, EVERY_LANE, np.uint16))


def dealt(
    strata: NDArray[np.int64], groups: NDArray[np.intp], random: np.random.Generator
) -> Folds:
    """Lane 0 trains on all. Each other lane holds out a fifth of each stratum, in whole groups."""
    draws = random.random((ROUNDS, groups.max() + 1)).T.copy()
    testing = _deal(strata, int(strata.max()) + 1, groups, permutations(draws))
    return Folds(~testing, testing)


def forward(
    times: NDArray[np.intp], groups: NDArray[np.intp], random: np.random.Generator
) -> Folds:
    """Lane 0 trains on all. Each other lane trains up to some time, and is tested on what follows.

    A group that has rows on both sides of that time keeps those of one side only.
    """
    ordered, shares = np.sort(times), np.linspace(*ORIGINS, WIDTH - 1)
    second = ordered[np.searchsorted(ordered, ordered[0], side="right") % len(times)]
    starts = np.maximum(ordered[(shares * len(times)).astype(int)], second)
    ends = ordered[(np.minimum(shares + AHEAD, 1) * (len(times) - 1)).astype(int)]
    training, testing = np.ones(len(times), np.uint16), np.zeros(len(times), np.uint16)
    turns = random.permutation(groups.max() + 1)[groups]
    for lane, (start, end) in enumerate(zip(starts, np.maximum(starts, ends), strict=True), 1):
        before, after = times < start, (times >= start) & (times <= end)
        both = (np.bincount(groups, before) * np.bincount(groups, after) > 0)[groups]
        held = (turns + lane) % ROUNDS == 0
        training |= (before & ~(both & held)).astype(np.uint16) << lane
        testing |= (after & ~(both & ~held)).astype(np.uint16) << lane
    return Folds(training, testing)


@kernel
def permutations(draws: NDArray[np.float64]) -> NDArray[np.int32]:
    """A Fisher-Yates shuffle of the row numbers for each column of uniform draws."""
    shuffled = np.empty(draws.shape, dtype=np.int32)
    for row in range(len(draws)):
        for column in range(draws.shape[1]):
            other = np.uint32(draws[row, column] * (row + 1))
            shuffled[row, column] = shuffled[other, column]
            shuffled[other, column] = row
    return shuffled


@kernel
def _deal(
    strata: NDArray[np.int64], count: int, groups: NDArray[np.intp], orders: NDArray[np.int32]
) -> Masks:
    """Deal the groups into folds, stratum by stratum, in a column of `orders` for each round."""
    group_strata = np.empty(len(orders), dtype=np.int64)
    for row in range(len(strata)):
        group_strata[groups[row]] = strata[row]
    held, starts = np.zeros(len(orders), dtype=np.uint16), np.zeros(count + 1, dtype=np.uint32)
    for group in range(len(orders)):
        starts[group_strata[group] + 1] += 1
    for stratum in range(count):  # Each starts at the fold where the last one stops.
        starts[stratum + 1] += starts[stratum]
    for turn in range(ROUNDS):
        places = starts.copy()
        for drawn in orders[:, turn]:
            held[drawn] |= 1 << 1 + turn * FOLDS + places[group_strata[drawn]] % FOLDS
            places[group_strata[drawn]] += 1
    testing = np.empty(len(strata), dtype=np.uint16)
    for row in range(len(strata)):
        testing[row] = held[groups[row]]
    return testing


@kernel
def covered_sums(
    channels: NDArray[np.float32], covers: Masks, training: Masks, testing: Masks
) -> NDArray[np.float32]:
    """Covers, by training and testing rows, by channels, by lanes.

    `channels` is rows by channels by lanes, or by 1 where all lanes have the same numbers.
    """
    count, by_lane = channels.shape[1], channels.shape[2] > 1
    result = np.empty((len(covers), 2, count, WIDTH), dtype=np.float32)
    rows = np.empty(len(training) + 1, dtype=np.uint32)
    for index in range(len(covers)):
        covered = 0
        for row in range(len(training)):
            rows[covered] = row
            covered += covers[index, row] & (training[row] | testing[row]) != 0
        for first in range(0, count, 2):  # Two at a time, so that no addition waits for another.
            second = min(first + 1, count - 1)
            trained, trained_too = spread(0.0), spread(0.0)
            held, held_too = spread(0.0), spread(0.0)
            for place in range(covered):
                at = np.int64(rows[place])
                if by_lane:
                    one, two = (
                        load(channels, count * at + first),
                        load(channels, count * at + second),
                    )
                else:
                    one, two = spread(channels[at, first, 0]), spread(channels[at, second, 0])
                inside, outside = covers[index, at] & training[at], covers[index, at] & testing[at]
                trained += where(inside, one, 0.0)
                trained_too += where(inside, two, 0.0)
                held += where(outside, one, 0.0)
                held_too += where(outside, two, 0.0)
            store(result, 2 * count * index + first, trained)
            store(result, 2 * count * index + second, trained_too)
            store(result, 2 * count * index + count + first, held)
            store(result, 2 * count * index + count + second, held_too)
    return result
