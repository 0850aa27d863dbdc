"""The best condition on one feature, from its histogram."""

from rulecast.compiling import inner
from rulecast.rules.conditions import MOST_MEMBERS
from rulecast.search.coded import CUT, FEATURE, FIELDS, MEMBERS, NEGATED
from rulecast.search.histograms import LAYER, SLOTS
from rulecast.search.lanes import EVERY_LANE, LaneArray, Lanes
from rulecast.search.merit import NEWTON, WORST, Judge, Sums, merit_of
from rulecast.search.vectors import above, larger, load, magnitude, put, spread, store, where
from rulecast.table.binning import Bins


@inner
def best_condition(
    bins: Bins,
    feature: int,
    direction: int,
    judge: Judge,
    histogram: LaneArray,
    spare: LaneArray,
    best: LaneArray,
) -> None:
    """Fill `best` with each lane's condition, field by field, and with its score for FEATURE."""
    criterion, ridge, limits, limited = judge
    size, has_missing = bins.sizes[feature], bins.has_missing[feature]
    store(best, FEATURE, WORST)
    if not bins.ordered[feature]:
        _best_set(judge, histogram, size, has_missing, spare, best)
    elif criterion == NEWTON and not limited:  # Given constants, it compiles to a tighter loop.
        plain = NEWTON, ridge, limits, False
        _best_threshold(plain, histogram, size, has_missing, direction, best)
    else:
        _best_threshold(judge, histogram, size, has_missing, direction, best)


@inner
def best_list(
    judge: Judge, histogram: LaneArray, sizes: LaneArray, room: Lanes, best: LaneArray
) -> None:
    """As `best_condition`, among the lists of a ranking whose `sizes` fit in the `room`."""
    sums, top, cut, size = _nothing(), spread(WORST), spread(0.0), spread(0.0)
    for level in range(len(sizes), 0, -1):
        sums = _plus(judge, sums, histogram, level, EVERY_LANE)
        own = load(sizes, level - 1)
        merit = where(above(own, room), WORST, merit_of(judge, sums))
        better = above(merit, top) | ~above(top, merit) & above(
            size, own
        )  # Of equals, the shorter.
        top, cut, size = larger(merit, top), where(better, level - 1, cut), where(better, own, size)
    store(best, FEATURE, top)
    store(best, CUT, cut)
    store(best, NEGATED, 1.0)
    for field in range(MEMBERS, FIELDS):
        store(best, field, -1.0)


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
                merit = merit_of(judge, sums)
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
            put(best, CUT, better, size - 1 - middle if negated else middle - 1.0)
            put(best, NEGATED, better, spread(negated))
            for field in range(MEMBERS, FIELDS):
                put(best, field, better, spread(size if with_missing != negated else -1))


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
    for code in range(size + 1):
        all_first += load(histogram, 2 * code)
        all_second += load(histogram, 2 * code + 1) + load(histogram, 2 * code) * counted
    named = size + has_missing
    store(best, CUT, -1.0)
    for negated in range(2):
        for code in range(size + 1):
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
            for code in range(size + 1):  # A category that has been picked falls below WORST.
                put(promise, code, above(spread(0.5), magnitude(pick - code)), spread(2 * WORST))
                picked = above(spread(WORST), load(promise, code))
                sums = _plus(judge, sums, histogram, code, ~picked if negated else picked)
            merit, so_far = merit_of(judge, sums), load(best, FEATURE)
            better = above(merit, so_far + 1e-5 * magnitude(so_far)) & above(pick, -1.0)
            put(best, FEATURE, better, merit)
            put(best, NEGATED, better, spread(negated))
            for member in range(MOST_MEMBERS):
                put(best, MEMBERS + member, better, load(picks, min(member, place)))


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
