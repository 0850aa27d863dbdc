"""The stages of a vote, played again in every lane, to see what each decided and how it ranked."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.folds import Folds
from rulecast.search.lanes import WIDTH, LaneArray, Masks
from rulecast.search.pool import Pool, Stage
from rulecast.search.sample import Sample
from rulecast.search.target import Floats, Singles
from rulecast.search.vectors import above, larger, load, spread, store, where
from rulecast.targets.detection import Outlook, area_under_roc, reckoned

# Odds are ranked in bins, by the exponent and the first four bits of their float32.
BINS, DROPPED_BITS = 640, 19
FIRST_BIN = (127 << 4) - BINS // 2


def replayed(
    sample: Sample, pool: Pool, stages: Sequence[Stage], leans: Floats
) -> list[tuple[Outlook, Floats]]:
    """Each stage's outlook, and its accuracy: the reruns' held out and in training, and its own.

    `leans` is stages by classes by lanes: what is added to the pool's scores before a decision.
    """
    target, before = sample.target, np.zeros((len(pool.weights), WIDTH), np.float32)
    odds = np.ones((target.labels, len(sample.real), WIDTH), np.float32)
    sums = np.zeros((len(stages), target.labels, 2, 2, WIDTH), np.float32)
    # Two reruns may score the same rows apart, so each ranks its own. Many classes lack the room.
    ranks, areas = np.empty((2, target.labels, WIDTH if target.labels == 2 else 1, BINS)), []
    chances = (1 / target.costs).astype(np.float32)
    for stage, lean, counts in zip(stages, leans.clip(-60, 60), sums, strict=True):
        assert stage.pooled is not None
        entries = len(stage.pooled)
        _advance(pool.labels, pool.covers, np.exp(stage.pooled - before[:entries]), odds)
        before[:entries] = stage.pooled
        factors = np.exp(lean).astype(np.float32)
        _count(odds, factors, chances, target.strata, sample.real, sample.folds, counts, ranks)
        areas.append(_areas(ranks) if stage.rules else [0.5] * len(odds))
    counted = sums.astype(float)
    everywhere = sample.everywhere()[None]
    totals = np.array([sample.sums(k, everywhere)[0, :, :2] for k in range(target.labels)], float)
    rows, (weight, hits) = totals[0, :, 0], np.moveaxis(counted[:, :, 0, :, 0], -1, 0)
    own = (weight / rows[0, 0]).clip(0, 1), hits / (weight + 1e-300)
    shares, precisions = reckoned(counted, totals, *own)
    trained, held = (counted[:, :, :, 1, 1:].sum(axis=(1, 3)) / rows[:, 1:].sum(axis=1)).T
    accuracies = np.column_stack([held, trained, hits.sum(axis=1) / rows[0, 0]])
    return list(
        zip(map(Outlook, shares.tolist(), precisions.tolist(), areas), accuracies, strict=True)
    )


def _areas(ranks: Floats) -> list[float]:
    """Each class's AUC, over the lanes. Of two, only one was ranked, as the other's is the same."""
    two = len(ranks[0]) == 2
    others, cases = ranks[:, 1:] if two else ranks
    pairs = cases.sum(axis=-1) * others.sum(axis=-1) + 1e-300
    areas: list[float] = np.average(area_under_roc(cases, others), -1, pairs).tolist()
    return areas * (1 + two)


def scores_at(pool: Pool, stage: Stage, labels: int) -> Singles:
    """Classes by rows by lanes."""
    assert stage.pooled is not None
    odds = np.ones((labels, pool.covers.shape[1], WIDTH), np.float32)
    _advance(pool.labels, pool.covers, np.exp(stage.pooled), odds)
    return np.asarray(np.log(odds.clip(1e-30, 1e30)))


@kernel
def _advance(labels: NDArray[np.int64], covers: Masks, factors: LaneArray, odds: LaneArray) -> None:
    rows = covers.shape[1]
    for entry in range(len(factors)):
        factor, start = load(factors, entry), labels[entry] * rows
        for row in range(rows if above(factor, 1.0) | above(1.0, factor) else 0):
            store(
                odds, start + row, load(odds, start + row) * where(covers[entry, row], factor, 1.0)
            )


@kernel
def _count(
    odds: LaneArray,
    factors: LaneArray,
    chances: Singles,
    codes: NDArray[np.int64],
    real: Singles,
    folds: Folds,
    counts: LaneArray,
    ranks: Floats,
) -> None:
    """Add to `counts` as `reckoned` takes them, and fill `ranks` with the held-out rows' weight.

    A row is ranked for its own class and for one rival, which stands for all of them.
    """
    classes, rows = len(odds), len(codes)
    ratios = np.empty((2, WIDTH), dtype=np.float32)
    bits = ratios.view(np.int32)
    ranks[:] = 0
    for row in range(rows):
        whole = most = spread(0.0)
        for label in range(classes):
            value = load(odds, label * rows + row) * load(factors, label)
            whole, most = whole + value * chances[label], larger(most, value)
        training, testing, waiting = folds.training[row], folds.testing[row], 2**WIDTH - 1
        for label in range(classes):
            wins = waiting & ~above(most, load(odds, label * rows + row) * load(factors, label))
            waiting &= ~wins
            for part in range(1 + (label == codes[row]) if wins else 0):
                at = 4 * label + part
                store(counts, at, load(counts, at) + where(wins & training, real[row], 0.0))
                store(counts, at + 2, load(counts, at + 2) + where(wins & testing, real[row], 0.0))
        for own in range(2):
            label = codes[row] if own else (codes[row] + 1 + row % (classes - 1)) % classes
            if classes == 2 and label == 0:
                continue
            value = load(odds, label * rows + row) * load(factors, label) * chances[label]
            store(ratios, own, value / larger(whole - value, 1e-7 * whole))
            lanes = np.int64(testing) >> 1 << 1
            while lanes:
                lowest = lanes & -lanes
                lanes ^= lowest
                lane = (np.float32(lowest).view(np.int32) >> 23) - 127
                place = (bits[own, lane] >> DROPPED_BITS) - FIRST_BIN
                ranks[own, label, lane * (classes == 2), min(max(place, 0), BINS - 1)] += real[row]
