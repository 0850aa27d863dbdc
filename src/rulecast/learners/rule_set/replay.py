"""The stages of a vote, played again in every lane, to see what each decided and how it ranked."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.search.lanes import WIDTH, LaneArray, Masks, empty
from rulecast.search.pool import Pool, Stage
from rulecast.search.sample import Sample
from rulecast.search.target import Floats, Singles, Target
from rulecast.search.vectors import above, larger, load, spread, store, where
from rulecast.targets.detection import Outlook, reckoned

# Odds are ranked in bins, by the exponent and the first four bits of their float32.
BINS, DROPPED_BITS = 640, 19
FIRST_BIN = (127 << 4) - BINS // 2
BLOCK_ROWS = 256  # Their odds stay in cache while all the rules act on them.


def replayed(
    sample: Sample, pool: Pool, stages: Sequence[Stage], leans: Floats
) -> list[tuple[Outlook, Floats]]:
    """Each stage's outlook, and its accuracy: the reruns' held out and in training, and its own.

    `leans` is stages by classes by lanes: what is added to the pool's scores before a decision.
    """
    target, before = sample.target, np.zeros((len(pool.weights), WIDTH), np.float32)
    odds = empty(target.labels, len(sample.real))
    odds[:] = 1
    sums = np.zeros((len(stages), target.labels, 2, 2, WIDTH), np.float32)
    # Two reruns may score the same rows apart, so each ranks its own. Many classes lack the room.
    rankings = WIDTH if target.labels == 2 else target.labels
    ranks, pairs = np.zeros((BINS, 2, rankings)), np.zeros((len(stages), 3, rankings))
    chances = (1 / target.costs).astype(np.float32)
    rows = target.strata, _ranked_for(target), sample.real, *sample.folds
    factors = np.exp(leans.clip(-60, 60)).astype(np.float32)
    ratios = np.empty(WIDTH, np.float32)
    work = ratios, ratios.view(np.int32), ranks
    for stage, factor, counts, found in zip(stages, factors, sums, pairs, strict=True):
        assert stage.pooled is not None
        entries = len(stage.pooled)
        _advance(pool.labels, pool.covers, np.exp(stage.pooled - before[:entries]), odds)
        before[:entries] = stage.pooled
        _count(odds, factor, chances, *rows, *work, counts, found)
    areas = _areas(pairs, target.labels)
    areas[[not stage.rules for stage in stages]] = 0.5
    counted = sums.astype(float)
    everywhere = sample.everywhere()[None]
    totals = np.array([sample.sums(k, everywhere)[0, :, :2] for k in range(target.labels)], float)
    weights, (weight, hits) = totals[0, :, 0], np.moveaxis(counted[:, :, 0, :, 0], -1, 0)
    own = (weight / weights[0, 0]).clip(0, 1), hits / (weight + 1e-300)
    shares, precisions = reckoned(counted, totals, *own)
    trained, held = (counted[:, :, :, 1, 1:].sum(axis=(1, 3)) / weights[:, 1:].sum(axis=1)).T
    accuracies = np.column_stack([held, trained, hits.sum(axis=1) / weights[0, 0]])
    outlooks = map(Outlook, shares.tolist(), precisions.tolist(), areas.tolist())
    return list(zip(outlooks, accuracies, strict=True))


def _ranked_for(target: Target) -> NDArray[np.int64]:
    """Each row's classes to be ranked for: its own, and one rival that stands for all of them.

    Of two classes the second will do, as the other's AUC is the same.
    """
    codes, classes = target.strata, target.labels
    if classes == 2:
        return np.ones((len(codes), 1), np.int64)
    return np.column_stack([(codes + 1 + np.arange(len(codes)) % (classes - 1)) % classes, codes])


def _areas(pairs: Floats, classes: int) -> Floats:
    """Stages by classes: the AUC, from the `pairs` that `_count` fills."""
    others, cases, ordered = pairs.swapaxes(0, 1)
    ordered, every = ordered + 0.5e-300, others * cases + 1e-300
    if classes == 2:
        return np.asarray((ordered.sum(axis=1) / every.sum(axis=1))[:, None].repeat(2, axis=1))
    return np.asarray(ordered / every)


def scores_at(pool: Pool, stage: Stage, labels: int) -> Singles:
    """Classes by rows by lanes."""
    assert stage.pooled is not None
    odds = np.ones((labels, pool.covers.shape[1], WIDTH), np.float32)
    _advance(pool.labels, pool.covers, np.exp(stage.pooled), odds)
    return np.asarray(np.log(odds.clip(1e-30, 1e30)))


@kernel
def _advance(labels: NDArray[np.int64], covers: Masks, factors: LaneArray, odds: LaneArray) -> None:
    rows = covers.shape[1]
    for first in range(0, rows, BLOCK_ROWS):
        for label in range(len(odds)):
            for entry in range(len(factors)):
                factor = load(factors, entry)
                if labels[entry] != label or not above(factor, 1.0) | above(1.0, factor):
                    continue
                for row in range(first, min(first + BLOCK_ROWS, rows)):
                    change = where(covers[entry, np.uint64(row)], factor, 1.0)
                    store(odds, label * rows + row, load(odds, label * rows + row) * change)


@kernel
def _count(
    odds: LaneArray,
    factors: LaneArray,
    chances: Singles,
    codes: NDArray[np.int64],
    ranked_for: NDArray[np.int64],
    real: Singles,
    training: Masks,
    testing: Masks,
    ratios: LaneArray,
    bits: NDArray[np.int32],
    ranks: Floats,
    counts: LaneArray,
    pairs: Floats,
) -> None:
    """Add to `counts` as `reckoned` takes them.

    Add to `pairs` each ranking's held-out others and cases, and their pairs that are in order.
    `ratios`, its `bits`, and `ranks`, which is left empty, are room to work in.
    """
    classes, rows, least, greatest = len(odds), len(codes), BINS, 0
    for row in range(rows):
        whole = most = spread(0.0)
        for label in range(classes):
            value = load(odds, label * rows + row) * load(factors, label)
            whole, most = whole + value * chances[label], larger(most, value)
        code, weight, waiting, right = codes[row], real[row], 2**WIDTH - 1, 0
        trained, tested = training[row], testing[row]
        for label in range(classes):
            wins = waiting & ~above(most, load(odds, label * rows + row) * load(factors, label))
            waiting, right = waiting & ~wins, wins if label == code else right
            _add(counts, 4 * label, wins & trained, wins & tested, weight)
        _add(counts, 4 * code + 1, right & trained, right & tested, weight)
        for turn in range(ranked_for.shape[1]):
            label = ranked_for[row, turn]
            value = load(odds, label * rows + row) * load(factors, label) * chances[label]
            store(ratios, 0, value / larger(whole - value, 1e-7 * whole))
            lanes, own = np.int64(tested) >> 1 << 1, np.uint64(label == code)
            while lanes:
                lowest = lanes & -lanes
                lanes ^= lowest
                lane = np.uint64((np.float32(lowest).view(np.int32) >> 23) - 127)
                place = min(max((bits[lane] >> DROPPED_BITS) - FIRST_BIN, 0), BINS - 1)
                least, greatest = min(least, place), max(greatest, place)
                ranks[np.uint64(place), own, lane if classes == 2 else np.uint64(label)] += weight
    for place in range(least, greatest + 1):
        for ranking in range(pairs.shape[1]):
            others, cases = ranks[place, 0, ranking], ranks[place, 1, ranking]
            pairs[2, ranking] += cases * (pairs[0, ranking] + others / 2)
            pairs[0, ranking] += others
            pairs[1, ranking] += cases
            ranks[place, 0, ranking] = ranks[place, 1, ranking] = 0.0


@inner
def _add(counts: LaneArray, at: int, trained: int, tested: int, weight: float) -> None:
    store(counts, at, load(counts, at) + where(trained, weight, 0.0))
    store(counts, at + 2, load(counts, at + 2) + where(tested, weight, 0.0))
