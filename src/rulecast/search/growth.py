"""The search: a beam of rules, grown one condition at a time, in every lane at once.

It sums two channels in each bin and scores them with a criterion. The channels are the weights of
positive and of negative rows or, for `NEWTON`, the gradient and the curvature of a loss.

A condition is seven integers, indexed by the names below. It holds for the codes up to CUT and
for its MEMBERS or, if NEGATED, for all others.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel, pasted
from rulecast.search.lanes import (
    EVERY_LANE,
    WIDTH,
    LaneArray,
    Lanes,
    Masks,
    above,
    add_pair,
    empty,
    larger,
    list_lanes,
    load,
    magnitude,
    pooled,
    single,
    spread,
    store,
    unzip,
    where,
)
from rulecast.search.layout import MOST_MEMBERS, SLOTS, Blocks
from rulecast.table.binning import Bins
from rulecast.theory.criteria import M_ESTIMATE, informativeness, m_estimate

FEATURE, CUT, NEGATED, MEMBERS = range(4)
FIELDS = MEMBERS + MOST_MEMBERS
NEWTON = -1
WORST = -1e30  # The score of a rule that is not allowed, or of an empty place in the beam.
QUORUM = 5  # Reruns grow on without lane 0 only where this many of them want to.
BLOCK = 8  # The most features summed in one pass over the rows: more would spill the first cache.
LAYER = 2 * SLOTS * BLOCK  # Where limits apply, their histograms follow the channels'.

# The rows of a table of limits. The first two hold the channels' totals over the training rows.
LEAST_WEIGHT, MOST_WEIGHT, LEAST_PRECISION, CAUTION, LIMITS = 2, 3, 4, 5, 6


Rows = NDArray[np.uint32]


class Goal(NamedTuple):
    """What makes a rule good, and how far to search for one."""

    # Two rows for each mask in `training`. Where limits apply, as many again follow, which hold
    # the row's real weight and, if it is of the rule's class, that weight once more.
    channels: LaneArray
    training: Masks  # A row that no lane trains on is skipped, but still covered.
    # One table of limits, or two: those that hold as a rule grows, then those on a finished rule.
    limits: NDArray[np.float32]
    criterion: int
    ridge: float
    handicaps: NDArray[np.float32]  # Per feature: what it gains by luck alone.
    directions: NDArray[np.int8]  # Per feature: 1 allows only `>`, and -1 only `<=`.
    longest: int
    width: int
    least_gain: float  # A rule grows on only while each condition adds this to its score.


class Candidates(NamedTuple):
    """The beams of all lengths. Each place holds a rule for each lane, or the score WORST."""

    rules: NDArray[np.int32]  # Places, conditions, fields, lanes.
    lengths: NDArray[np.int64]
    scores: NDArray[np.float32]
    covers: Masks
    sums: NDArray[np.float32]  # As `channel_sums` gives them.
    totals: NDArray[np.float32]  # The same, over all the rows that were open to the search.


class Scratch(NamedTuple):
    """One thread's memory."""

    rows: Rows
    histogram: LaneArray
    spare: LaneArray


def scratch(rows: int) -> Scratch:
    return Scratch(np.empty(rows + WIDTH, np.uint32), empty(2 * LAYER), empty(SLOTS + MOST_MEMBERS))


# Rules, scores and covers as in `Candidates`, the lanes whose rule grows on, and the totals.
# Place 0 holds the empty rule. Then come the finished rules, and any that are yet to grow.
Beam = tuple[NDArray[np.int32], NDArray[np.float32], Masks, NDArray[np.int64], NDArray[np.float32]]
# Parents, stages, features, fields, lanes: the best condition to add, with its score for FEATURE.
Offers = NDArray[np.float32]
# The criterion, its ridge, a table of limits, and whether those apply.
Judge = tuple[int, float, LaneArray, bool]


@kernel
def grow(
    bins: Bins, blocks: Blocks, goal: Goal, among: Masks, offers: Offers, work: Scratch
) -> tuple[Any, ...]:
    """Search the rows `among`, on one thread."""
    beam = plant(blocks, goal, among)
    for length in range(1, goal.longest + 1):
        scan(bins, blocks, goal, beam, length, offers, work, (0, 1))
        if not extend(bins, blocks, goal, beam, length, offers):
            break
    return harvest(blocks, goal, beam, length)


@kernel
def plant(blocks: Blocks, goal: Goal, among: Masks) -> Beam:
    places = 1 + len(goal.limits) * goal.longest * goal.width
    rules = np.zeros((places, goal.longest, FIELDS, WIDTH), dtype=np.int32)
    scores = np.full((places, WIDTH), WORST, dtype=np.float32)
    covers = np.zeros((places, len(among)), dtype=np.uint16)
    growing = np.zeros(places, dtype=np.int64)
    growing[0] = EVERY_LANE
    for row in range(len(among)):
        covers[0, row] = among[row]
    totals = channel_sums(goal.channels, covers[:1], goal.training, _is_sharded(blocks))[0]
    for stage in range(len(goal.limits)):
        store(goal.limits[stage], 0, load(totals, 0))
        store(goal.limits[stage], 1, load(totals, 1))
    return rules, scores, covers, growing, totals


@kernel
def harvest(blocks: Blocks, goal: Goal, beam: Beam, length: int) -> tuple[Any, ...]:
    """The fields of `Candidates`: Numba can crash on Ctrl-C while it builds a named tuple."""
    rules, scores, covers, _, totals = beam
    found = slice(1, 1 + length * goal.width)
    lengths = np.empty(length * goal.width, dtype=np.int64)
    for place in range(len(lengths)):
        lengths[place] = 1 + place // goal.width
    sums = channel_sums(goal.channels, covers[found], goal.training, _is_sharded(blocks))
    return rules[found], lengths, scores[found], covers[found], sums, totals


@inner
def _is_sharded(blocks: Blocks) -> bool:
    return len(blocks.starts) > 0


@inner
def _largest(blocks: Blocks, block: int) -> Any:
    """The feature that stands for a block."""
    return blocks.features[blocks.starts[block + 1] - 1]


@inner
def _places(goal: Goal, stage: int, length: int) -> tuple[int, int]:
    """Where the beam holds the rules of one length, under one table of limits."""
    first = 1 + ((len(goal.limits) - 1 - stage) * goal.longest + length - 1) * goal.width
    return (first, first + goal.width) if length else (0, 1)


@kernel
def extend(bins: Bins, blocks: Blocks, goal: Goal, beam: Beam, length: int, offers: Offers) -> bool:
    """After a `scan`, take the best rules of this length into the beam. False if none grows on."""
    rules, scores, covers, growing, _ = beam
    parents = _places(goal, 0, length - 1)
    picks = np.empty((goal.width, 3, WIDTH), dtype=np.float32)
    shard = covers.shape[1] * _is_sharded(blocks)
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
                    for field in range(FIELDS):
                        offer = offers[origin - parents[0], stage, feature, field, lane]
                        rules[place, length - 1, field, lane] = (
                            np.floor(offer) if field else feature
                        )
                    _cover(bins.codes, rules, covers, origin, place, length - 1, lane, shard)

    weakest = spread(-WORST if length > 1 else WORST)
    for place in range(*parents):
        score = load(scores, place)
        weakest = where(growing[place] & above(weakest, score), score, weakest)
    lanes = voices = 0
    for place in range(*_places(goal, 0, length)):
        growing[place] = above(load(scores, place), larger(weakest + goal.least_gain, WORST / 2))
        lanes |= growing[place]
    for lane in range(WIDTH):
        voices += lanes >> lane & 1
    return lanes & 1 == 1 or voices >= QUORUM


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
                _put(scores, place, taken, score)
                _put(picks, 3 * place, taken, rank)
                _put(picks, 3 * place + 1, taken, spread(parent))
                _put(picks, 3 * place + 2, taken, spread(feature))
                least = where(above(least, load(picks, 3 * place)), load(picks, 3 * place), least)
            bar = least


@inner
def _put(array: LaneArray, row: int, lanes: int, value: Lanes) -> None:
    store(array, row, where(lanes, value, load(array, row)))


@inner
def _cover(
    codes: NDArray[np.uint8],
    rules: NDArray[np.int32],
    covers: Masks,
    origin: int,
    place: int,
    last: int,
    lane: int,
    shard: int,
) -> None:
    """Copy a lane's bit from the cover of a rule's origin to its own, where its condition holds."""
    condition, among, cover = rules[place, last], covers[origin], covers[place]
    column = codes[condition[FEATURE, lane], lane * shard :]
    cut = np.int16(condition[CUT, lane])
    a, b = np.int16(condition[MEMBERS, lane]), np.int16(condition[MEMBERS + 1, lane])
    c, d = np.int16(condition[MEMBERS + 2, lane]), np.int16(condition[MEMBERS + 3, lane])
    inside = np.uint16(0 if condition[NEGATED, lane] else 1 << lane)
    outside = np.uint16(inside ^ (1 << lane))
    for row in range(min(len(cover), len(column))):
        code = np.int16(column[row])
        holds = (code <= cut) | (code == a) | (code == b) | (code == c) | (code == d)
        cover[row] |= among[row] & (inside if holds else outside)


@pasted
def scan(
    bins: Bins,
    blocks: Blocks,
    goal: Goal,
    beam: Beam,
    length: int,
    offers: Offers,
    work: Scratch,
    share: tuple[int, int],
) -> None:
    """Each growing rule's offers, for one share of the features: part k of n."""
    _, _, covers, growing, _ = beam
    (part, parts), sharded = share, _is_sharded(blocks)
    items = len(blocks.starts) - 1 if sharded else len(bins.codes)
    first, stop = _places(goal, 0, length - 1)
    for parent in range(first, stop):
        if not growing[parent]:
            continue
        cover = covers[parent]
        rows = work.rows[: _list_rows(cover, goal.training, growing[parent], sharded, work.rows)]
        start, end = items * part // parts, items * (part + 1) // parts
        while start < end:
            count = (end - start) // ((end - start + BLOCK - 1) // BLOCK)
            if sharded:
                _sum_shards(bins, blocks, goal, rows, start, count, work.histogram)
            else:
                _sum_lanes(bins, goal, cover, rows, start, count, work.histogram)
            for stage in range(len(goal.limits)):
                best = offers[parent - first, stage]
                for item in range(start, start + count):
                    feature = _largest(blocks, item) if sharded else item
                    _best(bins, goal, stage, feature, item - start, work, best)
                    if sharded:
                        _hand_out(bins, blocks, item, best)
            start += count


@inner
def _list_rows(cover: Masks, training: Masks, lanes: int, sharded: bool, rows: Rows) -> int:
    count = 0
    for row in range(len(cover)):
        mask = cover[row] & training[row] & lanes
        if sharded:
            count = list_lanes(rows, count, WIDTH * row, mask)
        else:
            rows[count] = row
            count += mask != 0
    return count


@inner
def _sum_lanes(
    bins: Bins, goal: Goal, cover: Masks, rows: Rows, start: int, count: int, histogram: LaneArray
) -> None:
    """The histograms of some features, one after another."""
    codes, training = bins.codes[start : start + count], goal.training
    for layer in range(len(goal.channels) // (2 * len(cover))):
        sums, values = histogram[LAYER * layer :], goal.channels[2 * len(cover) * layer :]
        for offset in range(count):
            _clear(sums[2 * SLOTS * offset :], bins.sizes[start + offset])
        for index in range(len(rows)):
            at = rows[index]
            mask = cover[at] & training[at]
            first = where(mask, load(values, 2 * at), 0.0)
            second = where(mask, load(values, 2 * at + 1), 0.0)
            for offset in range(BLOCK):
                if offset < count:  # With a constant range, the loop is unrolled.
                    slot = 2 * (SLOTS * offset + int(np.int64(codes[offset, at])))
                    store(sums, slot, load(sums, slot) + first)
                    store(sums, slot + 1, load(sums, slot + 1) + second)


@inner
def _sum_shards(
    bins: Bins, blocks: Blocks, goal: Goal, rows: Rows, start: int, count: int, histogram: LaneArray
) -> None:
    """The histograms of some blocks, one after another, with a feature in each lane."""
    low, high, size = blocks.starts[start], blocks.starts[start + count], 2 * len(goal.training)
    places = blocks.places[low:high]
    for layer in range(len(goal.channels) // size):
        sums, values = histogram[LAYER * layer :], goal.channels[size * layer :]
        for offset in range(count):
            _clear(sums[2 * SLOTS * offset :], bins.sizes[_largest(blocks, start + offset)])
        for index in range(len(rows)):
            at = np.int64(rows[index])
            row, shard, codes = 2 * (at >> 4), at & 15, blocks.codes[at, low:high]
            first, second = values[row, shard], values[row + 1, shard]
            for feature in range(len(places)):
                pair = places[feature] + WIDTH * (codes[feature] - SLOTS * start)
                add_pair(sums, pair, first, second)
        for offset in range(count):
            for code in range(bins.sizes[_largest(blocks, start + offset)] + 2):
                unzip(sums, 2 * (SLOTS * offset + code))


@inner
def _hand_out(bins: Bins, blocks: Blocks, block: int, best: NDArray[np.float32]) -> None:
    """A block's last feature holds the offers of all, lane by lane. Give each its own."""
    features = blocks.features[blocks.starts[block] : blocks.starts[block + 1]]
    for lane in range(len(features)):
        last = bins.sizes[features[lane]] - 1
        raised = bins.sizes[features[-1]] - 1 - last
        for field in range(FIELDS):
            value = best[features[-1], field, lane]
            if field == CUT or field >= MEMBERS:
                value = value - raised if value >= last + raised else min(value, last - 1)
            store(best, FIELDS * features[lane] + field, value)


@inner
def _clear(histogram: LaneArray, size: int) -> None:
    for slot in range(2 * size + 4):
        store(histogram, slot, 0.0)


@inner
def _best(
    bins: Bins,
    goal: Goal,
    stage: int,
    feature: int,
    offset: int,
    work: Scratch,
    offers: Offers,
) -> None:
    histogram, spare, best = work.histogram[2 * SLOTS * offset :], work.spare, offers[feature]
    limited = len(goal.channels) > 2 * len(goal.training)
    judge = goal.criterion, goal.ridge, goal.limits[stage], limited
    size, has_missing = bins.sizes[feature], bins.has_missing[feature]
    store(best, FEATURE, WORST)
    if not bins.ordered[feature]:
        _best_set(judge, histogram, size, has_missing, spare, best)
        return
    if goal.criterion == NEWTON and not limited:  # Given constants, it compiles to a tighter loop.
        judge = NEWTON, goal.ridge, goal.limits[stage], False
        _best_threshold(judge, histogram, size, has_missing, goal.directions[feature], best)
    else:
        _best_threshold(judge, histogram, size, has_missing, goal.directions[feature], best)


@inner
def _best_threshold(
    judge: Judge,
    histogram: LaneArray,
    size: int,
    has_missing: bool,
    direction: int,
    best: LaneArray,
) -> None:
    for with_missing in range(1 + has_missing):
        for negated in range(2):
            if direction == 1 - 2 * negated:
                continue
            # Candidate c takes c bins from one end. With none or all, it only asks if missing.
            sums = _plus(judge, _nothing(), histogram, size, EVERY_LANE * with_missing)
            top, low, high = load(best, FEATURE), spread(-1.0), spread(-1.0)
            code, step = (size - 1, -1) if negated else (0, 1)
            if not with_missing:
                sums, code = _plus(judge, sums, histogram, code, EVERY_LANE), code + step
            taken, tied = spread(1 - with_missing), spread(-WORST)
            for _ in range(size - (not has_missing)):
                merit = _merit(judge, sums)
                better = above(merit, top)
                # While the first run of best cuts goes on, `tied` is their merit.
                tied = where(better, merit, where(above(top, merit), -WORST, tied))
                top, low = larger(merit, top), where(better, taken, low)
                high = where(above(tied, merit), high, taken)
                sums = _plus(judge, sums, histogram, max(code, 0), EVERY_LANE)
                code, taken = code + step, taken + 1.0
            better = above(low, -1.0)
            middle = (low + high) * 0.5  # Of a run of equal cuts, this leaves the widest margin.
            store(best, FEATURE, top)
            _put(best, CUT, better, size - 1 - middle if negated else middle - 1.0)
            _put(best, NEGATED, better, spread(negated))
            for field in range(MEMBERS, FIELDS):
                _put(best, field, better, spread(size if with_missing != negated else -1))


@inner
def _best_set(
    judge: Judge,
    histogram: LaneArray,
    size: int,
    has_missing: bool,
    spare: LaneArray,
    best: LaneArray,
) -> None:
    """Try the one to four most promising categories in, and the least promising out."""
    criterion, ridge, _, _ = judge
    promise, picks = spare, spare[SLOTS:]
    all_first, all_second = spread(0.0), spread(1e-9)
    counted = criterion != NEWTON
    for code in range(size + 2):
        all_first += load(histogram, 2 * code)
        all_second += load(histogram, 2 * code + 1) + load(histogram, 2 * code) * counted
    named = size + has_missing
    store(best, CUT, -1.0)
    for negated in range(2):
        for code in range(size + 2):
            first = load(histogram, 2 * code)
            mass = load(histogram, 2 * code + 1) + first * counted
            surplus = (first - all_first / all_second * mass) / (mass + ridge) * (1 - 2 * negated)
            store(promise, code, where(above(mass, 0.0) * (code < named), surplus, WORST))
        for place in range(min(MOST_MEMBERS, named // 2)):
            top, pick = spread(WORST), spread(-1.0)
            for code in range(named):
                pick = where(above(load(promise, code), top), code, pick)
                top = larger(top, load(promise, code))
            store(picks, place, pick)
            sums = _nothing()
            for code in range(size + 2):  # A category that has been picked falls below WORST.
                _put(promise, code, above(spread(0.5), magnitude(pick - code)), spread(2 * WORST))
                picked = above(spread(WORST), load(promise, code))
                sums = _plus(judge, sums, histogram, code, ~picked if negated else picked)
            merit, so_far = _merit(judge, sums), load(best, FEATURE)
            better = above(merit, so_far + 1e-5 * magnitude(so_far)) & above(pick, -1.0)
            _put(best, FEATURE, better, merit)
            _put(best, NEGATED, better, spread(negated))
            for member in range(MOST_MEMBERS):
                _put(best, MEMBERS + member, better, load(picks, min(member, place)))


Sums = tuple[Lanes, Lanes, Lanes, Lanes]  # Of the two channels, and of the two that limits are on.


@inner
def _nothing() -> Sums:
    return spread(0.0), spread(0.0), spread(0.0), spread(0.0)


@inner
def _plus(judge: Judge, sums: Sums, histogram: LaneArray, code: int, lanes: int) -> Sums:
    first, second, weight, hits = sums
    first += where(lanes, load(histogram, 2 * code), 0.0)
    second += where(lanes, load(histogram, 2 * code + 1), 0.0)
    if judge[3]:
        weight += where(lanes, load(histogram, LAYER + 2 * code), 0.0)
        hits += where(lanes, load(histogram, LAYER + 2 * code + 1), 0.0)
    return first, second, weight, hits


@inner
def _merit(judge: Judge, sums: Sums) -> Lanes:
    criterion, ridge, limits, limited = judge
    first, second, weight, hits = sums
    if criterion == NEWTON:
        merit = _newton(ridge, first, second, limits)
    else:
        merit = _counted(criterion, ridge, first, second, limits)
    if not limited:
        return merit
    surplus = hits - load(limits, LEAST_PRECISION) * weight
    refused = above(load(limits, LEAST_WEIGHT), weight) | above(0.0, surplus)
    refused |= above(weight, load(limits, MOST_WEIGHT))
    refused |= above(load(limits, CAUTION) * weight, surplus * surplus)
    return where(refused, WORST, merit)


@inner
def _newton(ridge: float, gradient: Lanes, curvature: Lanes, totals: LaneArray) -> Lanes:
    """The default is refitted too: it takes up the mean, and moves the other rows back."""
    share = curvature * (1.0 / load(totals, 1))
    gradient = gradient - share * load(totals, 0)
    merit = gradient * magnitude(gradient) / (curvature * (1.0 - share) + ridge)
    return where(above(curvature, 0.0), merit, WORST)


@inner
def _counted(criterion: int, ridge: float, p: Lanes, n: Lanes, totals: LaneArray) -> Lanes:
    """A criterion of (p, n), with ties going to the larger p - n. `ridge` is the m-estimate's m."""
    rows = load(totals, 0) + load(totals, 1)
    if criterion == M_ESTIMATE:  # The list's default, so it is worth its own vector path.
        merit: Lanes = m_estimate(p, n, load(totals, 0) / rows, ridge)
    else:
        merit = spread(0.0)
        for lane in range(WIDTH):
            own, other = np.float64(single(p, lane)), np.float64(single(n, lane))
            positives, negatives = np.float64(totals[0, lane]), np.float64(totals[1, lane])
            score = informativeness(criterion, own, other, positives, negatives)
            merit = where(1 << lane, score, merit)
    merit += magnitude(merit) * (p - n) * (1e-3 / rows)
    return where(above(p + n, 0.0), merit, WORST)


@kernel
def score_sums(
    criterion: int, ridge: float, sums: NDArray[np.float32], totals: LaneArray
) -> LaneArray:
    """The scores of rules, given rules by channels by lanes."""
    scores = np.empty((len(sums), WIDTH), dtype=np.float32)
    for index in range(len(sums)):
        first, second = load(sums[index], 0), load(sums[index], 1)
        store(
            scores, index, _merit((criterion, ridge, totals, False), (first, second, first, second))
        )
    return scores


@kernel
def channel_sums(
    channels: LaneArray, covers: Masks, training: Masks, sharded: bool
) -> NDArray[np.float32]:
    """For each cover: both channels over its training rows, then over its held-out rows."""
    result = np.empty((len(covers), 4, WIDTH), dtype=np.float32)
    rows = np.empty(len(training) + 1, dtype=np.uint32)
    for index in range(len(covers)):
        count = 0
        for row in range(len(training)):
            rows[count] = row
            count += (covers[index, row] != 0) & (training[row] != 0)
        first, second, held_first, held_second = _nothing()
        for place in range(count):
            at = rows[place]
            inside, outside = covers[index, at] & training[at], covers[index, at] & ~training[at]
            first += where(inside, load(channels, 2 * at), 0.0)
            second += where(inside, load(channels, 2 * at + 1), 0.0)
            held_first += where(outside, load(channels, 2 * at), 0.0)
            held_second += where(outside, load(channels, 2 * at + 1), 0.0)
        for row, value in enumerate((first, second, held_first, held_second)):
            store(result, 4 * index + row, pooled(value, sharded))
    return result
