"""The search: a beam of rules, grown one condition at a time, in every lane at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel, pasted
from rulecast.rules.conditions import MOST_MEMBERS
from rulecast.search.coded import CUT, FEATURE, FIELDS, MEMBERS, NEGATED
from rulecast.search.folds import covered_sums
from rulecast.search.histograms import (
    BLOCK,
    LAYER,
    SLOTS,
    Rows,
    fill_histograms,
    fill_ranked,
    list_rows,
)
from rulecast.search.lanes import EVERY_LANE, WIDTH, LaneArray, Lanes, Masks, empty
from rulecast.search.merit import WORST
from rulecast.search.ranking import Levels, Rankings
from rulecast.search.splitting import best_condition, best_list
from rulecast.search.vectors import above, larger, load, magnitude, put, spread, store, where
from rulecast.table.binning import Bins


class Goal(NamedTuple):
    """What makes a rule good, and how far to search for one."""

    # Layers, rows, channels, lanes. Where limits apply, a second layer holds each row's real
    # weight, and that weight times the row's value.
    channels: LaneArray
    training: Masks  # A row that no lane trains on is skipped, but still covered.
    testing: Masks
    # One table of limits, or two: those that hold as a rule grows, then those on a finished rule.
    limits: NDArray[np.float32]
    criterion: int
    ridge: float
    handicaps: NDArray[np.float32]  # Per feature: what it gains by luck alone.
    directions: NDArray[np.int8]  # Per feature: 1 allows only `>`, and -1 only `<=`.
    rankings: Rankings
    stem: Masks  # The rows that pass any conditions which the rule has already.
    longest: int
    width: int
    least_gain: float  # A rule grows on only while each condition adds this to its score.
    largest: float  # The most conditions that a rule may count as, with its lists in full.


class Candidates(NamedTuple):
    """The beams of all lengths. Each place holds a rule for each lane, or the score WORST."""

    rules: NDArray[np.int32]  # Places, conditions, fields, lanes.
    lengths: NDArray[np.int64]
    scores: NDArray[np.float32]
    covers: Masks
    sums: NDArray[np.float32]  # As `covered_sums` gives them.
    totals: NDArray[np.float32]  # The same, over all the rows that were open to the search.
    rankings: Rankings


class Scratch(NamedTuple):
    """One thread's memory."""

    rows: Rows
    histogram: LaneArray
    spare: LaneArray


def scratch(rows: int) -> Scratch:
    return Scratch(np.empty(rows + 1, np.uint32), empty(2 * LAYER), empty(SLOTS + MOST_MEMBERS))


# Rules, scores and covers as in `Candidates`, the lanes whose rule grows on, and the totals.
# Place 0 holds the empty rule. Then come the finished rules, and any that are yet to grow.
Beam = tuple[NDArray[np.int32], NDArray[np.float32], Masks, NDArray[np.int64], NDArray[np.float32]]
# Parents, stages, features, fields, lanes: the best condition to add, with its score for FEATURE.
Offers = NDArray[np.float32]


@kernel
def grow(bins: Bins, goal: Goal, among: Masks, offers: Offers, work: Scratch) -> tuple[Any, ...]:
    """Search the rows `among`, on one thread."""
    beam = plant(goal, among)
    for length in range(1, goal.longest + 1):
        scan(bins, goal, beam, length, offers, work, (0, 1))
        if not extend(bins, goal, beam, length, offers):
            break
    return harvest(goal, beam, length)


@pasted
def plant(goal: Goal, among: Masks) -> Beam:
    places = 1 + len(goal.limits) * goal.longest * goal.width
    rules = np.zeros((places, goal.longest, FIELDS, WIDTH), dtype=np.int32)
    scores = np.full((places, WIDTH), WORST, dtype=np.float32)
    covers = np.zeros((places, len(among)), dtype=np.uint16)
    growing = np.zeros(places, dtype=np.int64)
    growing[0] = EVERY_LANE
    for row in range(len(among)):
        covers[0, row] = among[row]
    totals = covered_sums(goal.channels[0], covers[:1], goal.training, goal.testing)[0]
    for row in range(len(among)):
        covers[0, row] &= goal.stem[row]
    for stage in range(len(goal.limits)):
        store(goal.limits[stage], 0, load(totals, 0))
        store(goal.limits[stage], 1, load(totals, 1))
    return rules, scores, covers, growing, totals


@pasted
def harvest(goal: Goal, beam: Beam, length: int) -> tuple[Any, ...]:
    """The arrays of `Candidates`: Numba can crash on Ctrl-C while it builds a named tuple."""
    rules, scores, covers, _, totals = beam
    found = slice(1, 1 + length * goal.width)
    lengths = np.empty(length * goal.width, dtype=np.int64)
    for place in range(len(lengths)):
        lengths[place] = 1 + place // goal.width
    sums = covered_sums(goal.channels[0], covers[found], goal.training, goal.testing)
    return rules[found], lengths, scores[found], covers[found], sums, totals


@inner
def _places(goal: Goal, stage: int, length: int) -> tuple[int, int]:
    """Where the beam holds the rules of one length, under one table of limits."""
    first = 1 + ((len(goal.limits) - 1 - stage) * goal.longest + length - 1) * goal.width
    return (first, first + goal.width) if length else (0, 1)


@pasted
def extend(bins: Bins, goal: Goal, beam: Beam, length: int, offers: Offers) -> bool:
    """After a `scan`, take the best rules of this length into the beam. False if none grows on."""
    rules, scores, covers, growing, _ = beam
    parents = _places(goal, 0, length - 1)
    picks = np.empty((goal.width, 3, WIDTH), dtype=np.float32)
    for stage in range(len(goal.limits)):
        first, stop = _places(goal, stage, length)
        _admit(goal, beam, parents, offers, stage, scores[first:stop], picks)
        for place in range(first, stop):
            for lane in range(WIDTH):
                if scores[place, lane] > WORST / 2:
                    origin = int(picks[place - first, 1, lane])
                    feature = int(picks[place - first, 2, lane])
                    for earlier in range(length - 1):
                        for field in range(FIELDS):
                            rules[place, earlier, field, lane] = rules[origin, earlier, field, lane]
                    for field in range(FEATURE + 1, FIELDS):
                        offer = offers[origin - parents[0], stage, feature, field, lane]
                        rules[place, length - 1, field, lane] = np.floor(offer)
                    rules[place, length - 1, FEATURE, lane] = feature
                    added = rules[place, length - 1]
                    _cover(bins, goal.rankings, added, covers[origin], covers[place], lane)

    weakest = spread(-WORST if length > 1 else WORST)
    for place in range(*parents):
        score = load(scores, place)
        weakest = where(growing[place] & above(weakest, score), score, weakest)
    lanes = 0
    for place in range(*_places(goal, 0, length)):
        growing[place] = above(load(scores, place), larger(weakest + goal.least_gain, WORST / 2))
        growing[place] &= above(_room(goal, rules[place], length), 0.5)
        lanes |= growing[place]
    return lanes != 0


@inner
def _room(goal: Goal, rule: NDArray[np.int32], length: int) -> Lanes:
    """The conditions that a rule may yet count as, beyond those that it has."""
    room, sizes = spread(goal.largest - length), goal.rankings.sizes
    for index in range(length if len(sizes) else 0):
        for lane in range(WIDTH):
            place = goal.rankings.places[rule[index, FEATURE, lane]]
            if place >= 0:
                room = room - where(1 << lane, sizes[place, rule[index, CUT, lane], lane] - 1, 0.0)
    return room


@inner
def _admit(
    goal: Goal,
    beam: Beam,
    parents: tuple[int, int],
    offers: Offers,
    stage: int,
    scores: LaneArray,
    picks: NDArray[np.float32],
) -> None:
    """The best offers that beat their parent: `scores`, and each one's rank, parent and feature."""
    _, earlier, _, growing, _ = beam
    bar = spread(WORST)
    for place in range(len(scores)):
        store(picks, 3 * place, bar)
    for parent in range(*parents):
        floor, offered = load(earlier, parent), offers[parent - parents[0], stage]
        floor = larger(floor + 1e-5 * magnitude(floor), WORST / 2)
        for feature in range(len(offered) if growing[parent] else 0):
            score = load(offered, FIELDS * feature)
            rank = score - goal.handicaps[feature]
            lanes = growing[parent] & above(score, floor) & above(rank, bar)
            if not lanes:
                continue
            for place in range(len(scores)):  # The same conditions in another order score alike.
                lanes &= above(magnitude(load(scores, place) - score), 2e-6 * magnitude(score))
            least = spread(-WORST)
            for place in range(len(scores)):  # Each lane replaces its weakest.
                taken = lanes & ~above(load(picks, 3 * place), bar)
                lanes &= ~taken
                put(scores, place, taken, score)
                put(picks, 3 * place, taken, rank)
                put(picks, 3 * place + 1, taken, spread(parent))
                put(picks, 3 * place + 2, taken, spread(feature))
                least = where(above(least, load(picks, 3 * place)), load(picks, 3 * place), least)
            bar = least


@kernel
def condition_covers(
    bins: Bins, rankings: Rankings, conditions: NDArray[np.int32], lanes: Masks
) -> Masks:
    """The cover of each condition alone, in its `lanes`. In the others, it holds for all rows."""
    everywhere = np.full(bins.codes.shape[1], EVERY_LANE, dtype=np.uint16)
    covers = np.empty((len(lanes), len(everywhere)), dtype=np.uint16)
    for place in range(len(lanes)):
        for row in range(len(everywhere)):
            covers[place, row] = ~lanes[place]
        for lane in range(WIDTH):
            if lanes[place] >> lane & 1:
                _cover(bins, rankings, conditions[place], everywhere, covers[place], lane)
    return covers


@inner
def _cover(
    bins: Bins,
    rankings: Rankings,
    condition: NDArray[np.int32],
    among: Masks,
    cover: Masks,
    lane: int,
) -> None:
    """Copy a lane's bit from the cover of a rule's origin to its own, where its condition holds."""
    feature = condition[FEATURE, lane]
    if bins.many[feature]:
        levels = rankings.levels[rankings.places[feature]]
        return _cover_list(levels, condition[CUT, lane], among, cover, lane)
    column = bins.codes[feature]
    cut = np.int16(condition[CUT, lane])
    a, b = np.int16(condition[MEMBERS, lane]), np.int16(condition[MEMBERS + 1, lane])
    c, d = np.int16(condition[MEMBERS + 2, lane]), np.int16(condition[MEMBERS + 3, lane])
    inside = np.uint16(0 if condition[NEGATED, lane] else 1 << lane)
    outside = np.uint16(inside ^ (1 << lane))
    for row in range(len(cover)):
        code = np.int16(column[row])
        holds = (code <= cut) | (code == a) | (code == b) | (code == c) | (code == d)
        cover[row] |= among[row] & (inside if holds else outside)


@inner
def _cover_list(levels: Levels, cut: int, among: Masks, cover: Masks, lane: int) -> None:
    for row in range(len(cover)):
        cover[row] |= among[row] & np.uint16(np.uint16(levels[row, lane] > cut) << lane)


@pasted
def scan(
    bins: Bins,
    goal: Goal,
    beam: Beam,
    length: int,
    offers: Offers,
    work: Scratch,
    share: tuple[int, int],
) -> None:
    """Each growing rule's offers, for one share of the features: part k of n."""
    rules, _, covers, growing, _ = beam
    places, levels, sizes = goal.rankings.places, goal.rankings.levels, goal.rankings.sizes
    (part, parts), features = share, len(bins.codes)
    first, stop = _places(goal, 0, length - 1)
    for parent in range(first, stop):
        if not growing[parent]:
            continue
        cover = covers[parent]
        rows = work.rows[: list_rows(cover, goal.training, growing[parent], work.rows)]
        start, end = features * part // parts, features * (part + 1) // parts
        while start < end:
            block = start, start + (end - start) // ((end - start + BLOCK - 1) // BLOCK)
            fill_histograms(bins, block, goal.channels, cover, goal.training, rows, work.histogram)
            for feature in range(*block):
                place = places[feature]
                if place >= 0:
                    histogram = work.histogram[2 * SLOTS * (feature - start) :]
                    fill_ranked(levels[place], goal.channels, cover, goal.training, rows, histogram)
            for stage in range(len(goal.limits)):
                judge = goal.criterion, goal.ridge, goal.limits[stage], len(goal.channels) > 1
                for feature in range(*block):
                    histogram = work.histogram[2 * SLOTS * (feature - start) :]
                    best = offers[parent - first, stage, feature]
                    direction, place = goal.directions[feature], places[feature]
                    if place >= 0:
                        room = _room(goal, rules[parent], length - 1)
                        best_list(judge, histogram, sizes[place], room, best)
                    elif bins.many[feature]:
                        store(best, FEATURE, WORST)
                    else:
                        best_condition(bins, feature, direction, judge, histogram, work.spare, best)
            start = block[1]
