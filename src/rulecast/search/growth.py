"""The search: a beam of rules, grown one condition at a time, in every lane at once.

It sums two channels in each bin and scores them with a criterion. The channels are the weights of
positive and of negative rows or, for `NEWTON`, the gradient and the curvature of a loss.

A condition is seven integers, indexed by the names below. It holds for the codes up to CUT and
for its MEMBERS or, if NEGATED, for all others.

These kernels share a file because Numba's cache does not notice edits to a callee elsewhere.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.lanes import (
    EVERY_LANE,
    WIDTH,
    LaneArray,
    Lanes,
    Masks,
    above,
    larger,
    load,
    spread,
    store,
    where,
    zeros,
)
from rulecast.table.binning import Bins
from rulecast.theory.criteria import M_ESTIMATE, informativeness, m_estimate

FEATURE, CUT, NEGATED, MEMBERS, FIELDS = 0, 1, 2, 3, 7
MOST_MEMBERS = FIELDS - MEMBERS
NEWTON = -1
WORST = -1e30  # The score of a rule that is not allowed, or of an empty place in the beam.
QUORUM = 5  # Reruns grow on without lane 0 only where this many of them want to.
BLOCK = 4  # Features summed in one pass over the rows: their histograms fit the first cache.
SLOTS = 260  # Bins for each; not a power of two, or they would contend for the same cache sets.

# The rows of a table of limits. The first two hold the channels' totals over the training rows.
LEAST_WEIGHT, MOST_WEIGHT, LEAST_PRECISION, CAUTION, LIMITS = 2, 3, 4, 5, 6


class Goal(NamedTuple):
    """What makes a rule good."""

    # Two rows for each row of the table. Where limits apply, as many again follow, which hold
    # the row's real weight and, if it is of the rule's class, that weight once more.
    channels: LaneArray
    # One table of limits, or two: those that hold as a rule grows, then those on a finished rule.
    limits: NDArray[np.float32]
    criterion: int
    ridge: float
    handicaps: NDArray[np.float32]  # Per feature: what it gains by luck alone.
    directions: NDArray[np.int8]  # Per feature: 1 allows only `>`, and -1 only `<=`.


class Shape(NamedTuple):
    """How far to search."""

    longest: int
    width: int = 1
    least_gain: float = 0.0  # A rule grows on only while each condition adds this to its score.


class Candidates(NamedTuple):
    """The beams of all lengths. Each place holds a rule for each lane, or the score WORST."""

    rules: NDArray[np.int32]  # Places, conditions, fields, lanes.
    lengths: NDArray[np.int64]
    scores: NDArray[np.float32]
    covers: Masks
    sums: NDArray[np.float32]  # As `channel_sums` gives them.
    totals: NDArray[np.float32]  # The same, over all the rows that were open to the search.


class Workspace(NamedTuple):
    rows: NDArray[np.uint32]
    histogram: LaneArray
    sums: LaneArray  # The channels of each candidate, laid out as in the histogram.
    merits: LaneArray  # Their scores.
    best: LaneArray  # For each feature, its best condition; the score stands in for FEATURE.


def workspace(bins: Bins) -> Workspace:
    features, rows = bins.codes.shape
    return Workspace(
        np.empty(rows + 1, dtype=np.uint32),
        zeros(4 * BLOCK * SLOTS),
        zeros(4 * SLOTS),
        zeros(2 * SLOTS),
        zeros(FIELDS * features),
    )


@kernel
def grow(
    bins: Bins, goal: Goal, shape: Shape, training: Masks, among: Masks, work: Workspace
) -> tuple[Any, ...]:
    """Search the rows `among`. A row that no lane trains on is skipped, but still covered.

    Returns the fields of `Candidates`: Numba can crash on Ctrl-C while it builds a named tuple.
    """
    width, stages = shape.width, len(goal.limits)
    # Place 0 holds the empty rule. Then come the finished rules, and any that are yet to grow.
    places = 1 + stages * shape.longest * width
    rules = np.zeros((places, shape.longest, FIELDS, WIDTH), dtype=np.int32)
    scores = np.full((places, WIDTH), WORST, dtype=np.float32)
    covers = np.zeros((places, len(among)), dtype=np.uint16)
    for row in range(len(among)):
        covers[0, row] = among[row]
    totals = channel_sums(goal.channels, covers[:1], training)[0]
    for stage in range(stages):
        store(goal.limits[stage], 0, load(totals, 0))
        store(goal.limits[stage], 1, load(totals, 1))

    growing = np.zeros(places, dtype=np.int64)  # For each place, the lanes whose rule grows on.
    growing[0], parents, weakest = EVERY_LANE, (0, 1), spread(WORST)
    for length in range(1, shape.longest + 1):
        for stage in range(stages - 1, -1, -1):
            first = 1 + ((stages - 1 - stage) * shape.longest + length - 1) * width
            children = (first, first + width)
            beam = (rules, scores, covers, growing)
            _extend(bins, goal, goal.limits[stage], training, beam, parents, children, length, work)
        needed = larger(weakest + shape.least_gain, WORST / 2)
        parents, weakest, lanes = children, spread(-WORST), 0
        for place in range(first, first + width):
            score = load(scores, place)
            growing[place] = above(score, needed)
            weakest = where(growing[place] & above(weakest, score), score, weakest)
            lanes |= growing[place]
        voices = 0
        for lane in range(WIDTH):
            voices += lanes >> lane & 1
        if lanes & 1 == 0 and voices < QUORUM:
            break
    found = slice(1, 1 + length * width)
    lengths = np.empty(length * width, dtype=np.int64)
    for place in range(len(lengths)):
        lengths[place] = 1 + place // width
    sums = channel_sums(goal.channels, covers[found], training)
    return rules[found], lengths, scores[found], covers[found], sums, totals


@kernel
def _extend(
    bins: Bins,
    goal: Goal,
    limits: LaneArray,
    training: Masks,
    beam: tuple[NDArray[np.int32], NDArray[np.float32], Masks, NDArray[np.int64]],
    parents: tuple[int, int],
    children: tuple[int, int],
    length: int,
    work: Workspace,
) -> None:
    """Fill a range of places with the best rules that add a condition to a parent, and beat it."""
    rules, scores, covers, growing = beam
    first, stop = children
    origins = np.zeros((len(scores), WIDTH), dtype=np.int32)
    ranks = np.full((len(scores), WIDTH), WORST, dtype=np.float32)
    best, bar = work.best, spread(WORST)
    for parent in range(parents[0], parents[1]):
        if growing[parent] == 0:
            continue
        _scan(bins, goal, limits, covers[parent], training, growing[parent], work)
        floor = load(scores, parent)
        floor = larger(floor + 1e-5 * larger(floor, 0.0 - floor), WORST / 2)
        for feature in range(len(bins.sizes)):
            score, handicap = load(best, FIELDS * feature), goal.handicaps[feature]
            lanes = growing[parent] & above(score, floor) & above(score - handicap, bar)
            for place in range(first, stop):  # The same conditions in another order score alike.
                gap = load(scores, place) - score
                lanes &= above(larger(gap, 0.0 - gap), 2e-6 * larger(score, 0.0 - score))
            for place in range(first, stop if lanes else 0):  # Each lane replaces its weakest.
                taken = lanes & ~above(load(ranks, place), bar)
                lanes &= ~taken
                store(ranks, place, where(taken, score - handicap, load(ranks, place)))
                store(scores, place, where(taken, score, load(scores, place)))
                for lane in range(WIDTH if taken else 0):
                    if taken >> lane & 1:
                        origins[place, lane] = parent
                        condition = rules[place, length - 1]
                        condition[FEATURE, lane] = feature
                        for field in range(1, FIELDS):
                            condition[field, lane] = np.floor(best[FIELDS * feature + field, lane])
            bar = spread(-WORST)
            for place in range(first, stop):
                bar = where(above(bar, load(ranks, place)), load(ranks, place), bar)

    for place in range(first, stop):
        for lane in range(WIDTH):
            if scores[place, lane] > WORST / 2:
                origin, rule = origins[place, lane], rules[place]
                for earlier in range(length - 1):
                    for field in range(FIELDS):
                        rule[earlier, field, lane] = rules[origin, earlier, field, lane]
                _cover(bins.codes, rule[length - 1], lane, covers[origin], covers[place])


@kernel
def _cover(
    codes: NDArray[np.uint8], condition: NDArray[np.int32], lane: int, among: Masks, cover: Masks
) -> None:
    """Copy a lane's bit from `among` to `cover` where its condition holds."""
    column, cut = codes[condition[FEATURE, lane]], np.int16(condition[CUT, lane])
    a, b = np.int16(condition[MEMBERS, lane]), np.int16(condition[MEMBERS + 1, lane])
    c, d = np.int16(condition[MEMBERS + 2, lane]), np.int16(condition[MEMBERS + 3, lane])
    inside = np.uint16(0 if condition[NEGATED, lane] else 1 << lane)
    outside = np.uint16(inside ^ (1 << lane))
    for row in range(len(cover)):
        code = np.int16(column[row])
        holds = (code <= cut) | (code == a) | (code == b) | (code == c) | (code == d)
        cover[row] |= among[row] & (inside if holds else outside)


@kernel
def _scan(
    bins: Bins,
    goal: Goal,
    limits: LaneArray,
    cover: Masks,
    training: Masks,
    lanes: int,
    work: Workspace,
) -> None:
    """For each feature and lane, the best condition to add on the covered training rows."""
    rows, histogram, codes, channels = work.rows, work.histogram, bins.codes, goal.channels
    count = 0
    for row in range(len(cover)):
        rows[count] = row
        count += cover[row] & training[row] & lanes != 0
    layers, last = len(channels) // (2 * len(cover)), len(codes) - 1
    for start in range(0, len(codes), BLOCK):
        for layer in range(layers):
            sums, values = (
                histogram[2 * SLOTS * BLOCK * layer :],
                channels[2 * len(cover) * layer :],
            )
            for offset in range(BLOCK):
                for slot in range(2 * bins.sizes[min(start + offset, last)] + 4):
                    store(sums, 2 * SLOTS * offset + slot, 0.0)
            for index in range(count):
                at = rows[index]
                mask = cover[at] & training[at]
                first = where(mask, load(values, 2 * at), 0.0)
                second = where(mask, load(values, 2 * at + 1), 0.0)
                for offset in range(BLOCK):
                    code = codes[np.uint64(min(start + offset, last)), at]
                    slot = 2 * (SLOTS * offset + int(np.int64(code)))
                    store(sums, slot, load(sums, slot) + first)
                    store(sums, slot + 1, load(sums, slot + 1) + second)
        for feature in range(start, min(start + BLOCK, len(codes))):
            sums = histogram[2 * SLOTS * (feature - start) :]
            best = work.best[FIELDS * feature :]
            size, has_missing = bins.sizes[feature], bins.has_missing[feature]
            store(best, FEATURE, WORST)
            if bins.ordered[feature]:
                direction = goal.directions[feature]
                _best_threshold(
                    goal, limits, sums, size, has_missing, direction, layers, work, best
                )
            else:
                _best_set(goal, limits, sums, size, has_missing, layers, work, best)


@kernel
def _best_threshold(
    goal: Goal,
    limits: LaneArray,
    histogram: LaneArray,
    size: int,
    has_missing: bool,
    direction: int,
    layers: int,
    work: Workspace,
    best: LaneArray,
) -> None:
    sums, merits = work.sums, work.merits
    for with_missing in range(1 + has_missing):
        for negated in range(2):
            if direction == 1 - 2 * negated:
                continue
            # Candidate c takes c bins from one end. With none or all, it only asks if missing.
            for layer in range(layers):
                source, target = 2 * SLOTS * BLOCK * layer, 2 * SLOTS * layer
                first = load(histogram, source + 2 * size) * with_missing
                second = load(histogram, source + 2 * size + 1) * with_missing
                for taken in range(size + 1):
                    store(sums, target + 2 * taken, first)
                    store(sums, target + 2 * taken + 1, second)
                    code = max(size - 1 - taken, 0) if negated else taken
                    first += load(histogram, source + 2 * code)
                    second += load(histogram, source + 2 * code + 1)
            stop = size + (has_missing and not with_missing)
            _score(goal, limits, sums, stop, layers, merits)
            top = spread(WORST)
            for taken in range(1 - with_missing, stop):
                top = larger(top, load(merits, taken))
            if not above(top, load(best, FEATURE)):
                continue
            low, high, end = spread(0.0), spread(0.0), spread(stop - 1)
            for taken in range(stop - 1, -with_missing, -1):  # To the first run of best cuts.
                worse = above(top, load(merits, taken))
                low, high = where(worse, low, taken), where(worse, high, end)
                end = where(worse, taken - 1, end)
            better = above(top, load(best, FEATURE))
            member = size if with_missing != negated else -1
            store(best, FEATURE, larger(top, load(best, FEATURE)))
            middle = (low + high) * 0.5  # Of a run of equal cuts, this leaves the widest margin.
            cut = size - 1 - middle if negated else middle - 1.0
            store(best, CUT, where(better, cut, load(best, CUT)))
            store(best, NEGATED, where(better, negated, load(best, NEGATED)))
            for field in range(MEMBERS, FIELDS):
                store(best, field, where(better, member, load(best, field)))


@kernel
def _best_set(
    goal: Goal,
    limits: LaneArray,
    histogram: LaneArray,
    size: int,
    has_missing: bool,
    layers: int,
    work: Workspace,
    best: LaneArray,
) -> None:
    """Try the one to four most promising categories in, and the least promising out."""
    sums, merits = work.sums, work.merits
    promise, picks = merits[SLOTS:], merits[2 * SLOTS - MOST_MEMBERS :]
    all_first, all_second = spread(0.0), spread(1e-9)
    counted = goal.criterion != NEWTON
    for code in range(size + 2):
        all_first += load(histogram, 2 * code)
        all_second += load(histogram, 2 * code + 1) + load(histogram, 2 * code) * counted
    named = size + has_missing
    places = min(MOST_MEMBERS, named // 2)
    store(best, CUT, -1.0)
    for negated in range(2):
        for code in range(named):
            first = load(histogram, 2 * code)
            mass = load(histogram, 2 * code + 1) + first * counted
            surplus = (first - all_first / all_second * mass) / (mass + goal.ridge)
            store(promise, code, where(above(mass, 0.0), surplus * (1 - 2 * negated), WORST))
        for place in range(places):
            top, pick = spread(WORST), spread(-1.0)
            for code in range(named):
                pick = where(above(load(promise, code), top), code, pick)
                top = larger(top, load(promise, code))
            store(picks, place, pick)
            for layer in range(layers):
                source = 2 * SLOTS * BLOCK * layer
                first, second = spread(0.0), spread(0.0)
                for code in range(size + 2):
                    other = above(pick, code) | above(code, pick)
                    store(promise, code, where(other, load(promise, code), WORST))
                    for earlier in range(place):
                        other &= above(load(picks, earlier), code) | above(
                            code, load(picks, earlier)
                        )
                    taken = other if negated else ~other
                    first += where(taken, load(histogram, source + 2 * code), 0.0)
                    second += where(taken, load(histogram, source + 2 * code + 1), 0.0)
                store(sums, 2 * (SLOTS * layer + place), first)
                store(sums, 2 * (SLOTS * layer + place) + 1, second)
        _score(goal, limits, sums, places, layers, merits)
        for place in range(places):
            merit, so_far = load(merits, place), load(best, FEATURE)
            better = above(merit, so_far + 1e-5 * larger(so_far, 0.0 - so_far))
            better &= above(load(picks, place), -1.0)
            store(best, FEATURE, where(better, merit, so_far))
            store(best, NEGATED, where(better, negated, load(best, NEGATED)))
            for member in range(MOST_MEMBERS):
                pick = load(picks, min(member, place))
                store(best, MEMBERS + member, where(better, pick, load(best, MEMBERS + member)))


@kernel
def _score(
    goal: Goal, limits: LaneArray, sums: LaneArray, count: int, layers: int, merits: LaneArray
) -> None:
    if goal.criterion == NEWTON:
        share = 1.0 / load(limits, 1)
        for index in range(count):
            gradient, curvature = load(sums, 2 * index), load(sums, 2 * index + 1)
            # The default is refitted too: it takes up the mean, and moves the other rows back.
            gradient -= curvature * share * load(limits, 0)
            stiffness = curvature * (1.0 - curvature * share) + goal.ridge
            merit = gradient * larger(gradient, 0.0 - gradient) / stiffness
            store(merits, index, where(above(curvature, 0.0), merit, WORST))
    else:
        score_counts(goal.criterion, goal.ridge, sums, limits, merits[:count])
    for index in range(count * (layers - 1)):
        weight, hits = load(sums, 2 * (SLOTS + index)), load(sums, 2 * (SLOTS + index) + 1)
        surplus = hits - load(limits, LEAST_PRECISION) * weight
        refused = above(load(limits, LEAST_WEIGHT), weight) | above(0.0, surplus)
        refused |= above(weight, load(limits, MOST_WEIGHT))
        refused |= above(load(limits, CAUTION) * weight, surplus * surplus)
        store(merits, index, where(refused, WORST, load(merits, index)))


@kernel
def score_counts(
    criterion: int, ridge: float, counts: LaneArray, totals: LaneArray, merits: LaneArray
) -> None:
    """A criterion of (p, n) in every lane, with ties going to the larger p - n.

    The m of the m-estimate is `ridge`.
    """
    total = load(totals, 0) + load(totals, 1)
    prior, tie = load(totals, 0) / total, 1e-3 / total
    for index in range(len(merits)):
        p, n = load(counts, 2 * index), load(counts, 2 * index + 1)
        if criterion == M_ESTIMATE:  # The list's default, so it is worth its own vector path.
            merit: Lanes = m_estimate(p, n, prior, ridge)
        else:
            for lane in range(WIDTH):
                own, other = float(counts[2 * index, lane]), float(counts[2 * index + 1, lane])
                positives, negatives = float(totals[0, lane]), float(totals[1, lane])
                merits[index, lane] = informativeness(criterion, own, other, positives, negatives)
            merit = load(merits, index)
        merit += larger(merit, 0.0 - merit) * (p - n) * tie
        store(merits, index, where(above(p + n, 0.0), merit, WORST))


@kernel
def channel_sums(channels: LaneArray, covers: Masks, training: Masks) -> NDArray[np.float32]:
    """For each cover: both channels over its training rows, then over its held-out rows."""
    result = np.empty((len(covers), 4, WIDTH), dtype=np.float32)
    rows, count = np.empty(len(training) + 1, dtype=np.uint32), 0
    for row in range(len(training)):
        rows[count] = row
        count += training[row] != 0
    for index in range(len(covers)):
        first, second, held_first, held_second = spread(0.0), spread(0.0), spread(0.0), spread(0.0)
        for place in range(count):
            at = rows[place]
            inside, outside = covers[index, at] & training[at], covers[index, at] & ~training[at]
            first += where(inside, load(channels, 2 * at), 0.0)
            second += where(inside, load(channels, 2 * at + 1), 0.0)
            held_first += where(outside, load(channels, 2 * at), 0.0)
            held_second += where(outside, load(channels, 2 * at + 1), 0.0)
        for row, value in enumerate((first, second, held_first, held_second)):
            store(result[index], row, value)
    return result
