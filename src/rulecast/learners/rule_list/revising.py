"""One line's conditions, each chosen again given the rest of the list."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.learners.rule_list.lines import Conditions, Counts, Marks, lanes_of
from rulecast.search.beam import Scratch, condition_covers
from rulecast.search.coded import CUT, FEATURE, FIELDS
from rulecast.search.histograms import BLOCK, SLOTS, Rows, fill_histograms, fill_ranked, list_rows
from rulecast.search.lanes import WIDTH, LaneArray, Masks, all_but
from rulecast.search.merit import LIMITS, NET, WORST
from rulecast.search.ranking import Rankings
from rulecast.search.splitting import best_condition, best_list
from rulecast.search.vectors import above, load, put, single, spread, store, where
from rulecast.table.binning import Bins

TIE = 1e-4  # As a share of a gain: more than rounding can add to it.


class Stakes(NamedTuple):
    """What a line's conditions are chosen for."""

    channels: LaneArray  # One layer: each row's gain by the line, and its weight less that.
    rows: Masks  # The training rows that reach the line, and gain or lose by it.
    directions: NDArray[np.int8]
    price: float  # What a condition must earn.
    room: Counts  # The conditions that each lane may add.


@kernel
def revised(
    bins: Bins, rankings: Rankings, given: Conditions, sizes: Counts, stakes: Stakes, work: Scratch
) -> tuple[Conditions, Marks]:
    """Keep, swap or drop each condition, and try one more. A rule that then earns too little goes.

    It returns the conditions, and the slots that hold one.
    """
    conditions, counts, room, price = given.copy(), sizes.copy(), stakes.room.copy(), stakes.price
    filling = lanes_of(counts)
    holds = condition_covers(bins, rankings, conditions, filling)
    gains, best = np.zeros(WIDTH, np.float32), np.empty((2, FIELDS + 1, WIDTH), np.float32)
    free, limits = np.empty((1, WIDTH), np.float32), np.zeros((LIMITS, WIDTH), np.float32)
    for slot in range(len(counts)):
        lanes = int(np.int64(filling[max(slot - 1, 0)]))  # A lane's first empty slot counts too.
        for lane in range(WIDTH):
            free[0, lane] = room[lane] + counts[slot, lane]
        lanes &= above(load(free, 0), 0.5)
        if not lanes:
            continue
        rest = all_but(holds, slot, lanes)
        rows = work.rows[: list_rows(rest, stakes.rows, lanes, work.rows)]
        without, within = spread(0.0), spread(0.0)
        for row in rows:
            gain = where(rest[row] & stakes.rows[row], load(stakes.channels, 2 * row), 0.0)
            without, within = without + gain, within + where(holds[slot, row], gain, 0.0)
        _scan(bins, rankings, stakes, rest, rows, free, limits, work, best)
        changed = False
        for lane in range(WIDTH):
            if not lanes >> lane & 1:
                continue
            size, gains[lane] = counts[slot, lane], single(within, lane)
            kept = gains[lane] + TIE * abs(gains[lane]) - price * size
            swapped, others = best[0, FIELDS, lane], _size(counts, lane) - size
            if size and others and single(without, lane) >= max(kept, swapped):
                counts[slot, lane], gains[lane], changed = 0, single(without, lane), True
            elif swapped > kept:
                for field in range(FIELDS):
                    conditions[slot, field, lane] = np.floor(best[0, field, lane])
                place = rankings.places[conditions[slot, FEATURE, lane]]
                cut = conditions[slot, CUT, lane]
                counts[slot, lane] = 1 if place < 0 else rankings.sizes[place, cut, lane]
                gains[lane], changed = swapped + price * counts[slot, lane], True
            room[lane] += size - counts[slot, lane]
        if changed:
            one = slice(slot, slot + 1)
            renewed = condition_covers(bins, rankings, conditions[one], lanes_of(counts[one]))
            for row in range(len(rest)):
                holds[slot, row] = renewed[0, row]
    filled = np.empty(counts.shape, np.bool_)
    for lane in range(WIDTH):
        earns = gains[lane] > price * _size(counts, lane)
        for slot in range(len(counts)):
            filled[slot, lane] = earns and counts[slot, lane] > 0
    return conditions, filled


@inner
def _size(counts: Counts, lane: int) -> int:
    size = 0
    for slot in range(len(counts)):
        size += counts[slot, lane]
    return size


@inner
def _scan(
    bins: Bins,
    rankings: Rankings,
    stakes: Stakes,
    cover: Masks,
    rows: Rows,
    room: LaneArray,
    limits: LaneArray,
    work: Scratch,
    found: LaneArray,
) -> None:
    """Fill `found[0]` with each lane's best condition, and after its fields, its net gain."""
    best, offer, judge = found[0], found[1], (NET, 1e-6, limits, False)
    store(best, FIELDS, WORST)
    for start in range(0, len(bins.codes), BLOCK):
        block = start, min(start + BLOCK, len(bins.codes))
        fill_histograms(bins, block, stakes.channels, cover, stakes.rows, rows, work.histogram)
        for feature in range(*block):
            histogram = work.histogram[2 * SLOTS * (feature - start) :]
            place, size = rankings.places[feature], spread(1.0)
            if place >= 0:
                sizes = rankings.sizes[place]
                fill_ranked(
                    rankings.levels[place], stakes.channels, cover, stakes.rows, rows, histogram
                )
                best_list(judge, histogram, sizes, load(room, 0), offer)
                for lane in range(WIDTH):
                    size = where(1 << lane, sizes[int(offer[CUT, lane]), lane], size)
            elif bins.many[feature]:
                continue
            else:
                direction = stakes.directions[feature]
                best_condition(bins, feature, direction, judge, histogram, work.spare, offer)
            net = load(offer, FEATURE) - stakes.price * size
            better = above(net, load(best, FIELDS))
            store(offer, FEATURE, feature)
            store(offer, FIELDS, net)
            for field in range(FIELDS + 1):
                put(best, field, better, load(offer, field))
