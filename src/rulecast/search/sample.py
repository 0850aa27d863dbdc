"""The rows that a search sees, binned, and dealt into the splits that rerun it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.lanes import EVERY_LANE, WIDTH, Masks, load, store, where
from rulecast.table.binning import Bins, bin_table
from rulecast.table.schema import Table
from rulecast.threads import Threads

ROUNDS, FOLDS = 3, 5  # They fill the lanes beside lane 0.
MOST_ROWS = 50_000
MOST_SCORES = 2_000_000  # Rows times classes: each takes 64 bytes in a vote.


class Examples(NamedTuple):
    """A training table, and what is known of each row beside its columns."""

    table: Table
    labels: NDArray[np.int64]
    weights: NDArray[np.float64]  # Sample weights: how many real rows each stands for.
    costs: NDArray[np.float64]  # Class weights, one for each class.
    groups: NDArray[np.intp] | None
    variances: NDArray[np.float64]  # Each row's part in the variance of a weighted sum.
    base_rates: NDArray[np.float64]


class Sample(NamedTuple):
    table: Table
    order: NDArray[np.intp]  # The table's row behind each row of all that follows.
    bins: Bins
    labels: NDArray[np.int64]
    costs: NDArray[np.float64]
    # Both are scaled so that they count about as many rows as would carry the same evidence.
    weights: NDArray[np.float32]  # Times the class weights: what the learner fits.
    real: NDArray[np.float32]  # What a forecast speaks of.
    groups: NDArray[np.intp]
    training: Masks

    @property
    def classes(self) -> int:
        return len(self.costs)

    @property
    def grouped(self) -> bool:
        """Whether any rows share a group."""
        return bool(self.groups.max() + 1 < len(self.groups))

    def share(self, cover: Masks) -> float:
        """The share of the real rows that lane 0 covers."""
        return _share(self.real, cover)


def variances(
    labels: NDArray[np.int64], weights: NDArray[np.float64], groups: NDArray[np.intp] | None
) -> NDArray[np.float64]:
    """Squared weights, plus each row's covariance with the rest of its group."""
    squares = weights * weights
    if groups is None:
        return squares
    mates = weights * np.bincount(groups, weights)[groups] - squares
    if not mates.sum() > 0:
        return squares
    cells = np.unique(groups * (labels.max() + 1) + labels, return_inverse=True)[1]
    alike = (np.square(np.bincount(cells, weights)).sum() - squares.sum()) / mates.sum()
    by_chance = np.square(np.bincount(labels, weights) / weights.sum()).sum()
    return np.asarray(squares + np.clip((alike - by_chance) / (1 - by_chance), 0, 1) * mates)


def draw_sample(
    examples: Examples, random: np.random.Generator, threads: Threads, split: bool
) -> Sample:
    """Without `split`, lane 0 alone has training rows."""
    table, labels, real, costs, groups, *_ = examples
    most = min(MOST_ROWS, MOST_SCORES // len(costs))
    if len(labels) > most:
        chances = _chances(np.bincount(labels), most)
        rows = np.flatnonzero(random.random(len(labels), np.float32) < chances[labels])
        table, labels = table.take(rows), labels[rows]
        real, groups = real[rows] / chances[labels], None if groups is None else groups[rows]
    bins = bin_table(table, labels, threads)

    # Sorting by content first makes the fit independent of the order of the rows.
    digests = _digests(bins.codes, labels, real.view(np.int64))
    order = np.argsort(digests) if groups is None else np.lexsort((groups, digests))
    random.shuffle(order)
    bins = bins._replace(codes=bins.codes.take(order, axis=1))
    labels, real = labels[order], real[order]
    groups = None if groups is None else np.unique(groups[order], return_inverse=True)[1]
    weights = _as_evidence(labels, real * costs[labels], groups)
    evidence = weights if (costs == 1).all() else _as_evidence(labels, real, groups)
    groups = np.arange(len(labels)) if groups is None else groups
    training = np.ones(len(labels), np.uint16)
    if split:
        draws = random.random((ROUNDS, groups.max() + 1))
        orders = shuffles(np.arange(draws.shape[1], dtype=np.int32), draws.T.copy())
        training = _deal(labels, len(costs), groups, orders)
    return Sample(table, order, bins, labels, costs, weights, evidence, groups, training)


def _chances(counts: NDArray[np.intp], most: int) -> NDArray[np.float32]:
    """Each class's chance of being drawn. Rare classes, which hold the signal, are kept whole."""
    quota = most / len(counts)
    for _ in range(8):
        quota += (most - np.minimum(counts, quota).sum()) / max(np.sum(counts > quota), 1)
    return np.minimum(1, quota / np.maximum(counts, 1)).astype(np.float32)


def _as_evidence(
    labels: NDArray[np.int64], weights: NDArray[np.float64], groups: NDArray[np.intp] | None
) -> NDArray[np.float32]:
    """Weights scaled so that a sum of residuals has the variance that its weight suggests."""
    shares = np.bincount(labels, weights) / weights.sum()
    residuals = (1 - 2 * shares + np.square(shares).sum())[labels]
    scale = (weights * residuals).sum() / (variances(labels, weights, groups) * residuals).sum()
    return np.asarray(weights * scale, dtype=np.float32)


@kernel
def shuffles(items: NDArray[np.int32], draws: NDArray[np.float64]) -> NDArray[np.int32]:
    """A Fisher-Yates shuffle of the items for each column of uniform draws."""
    shuffled = np.empty(draws.shape, dtype=np.int32)
    for row in range(len(items)):
        for column in range(draws.shape[1]):
            other = np.uint32(draws[row, column] * (row + 1))
            shuffled[row, column] = shuffled[other, column]
            shuffled[other, column] = items[row]
    return shuffled


@kernel
def _deal(
    labels: NDArray[np.int64], classes: int, groups: NDArray[np.intp], orders: NDArray[np.int32]
) -> Masks:
    """Deal whole groups into folds, class by class, in a column of `orders` for each round."""
    count = len(orders)
    group_labels = np.empty(count, dtype=np.int64)
    for row in range(len(labels)):
        group_labels[groups[row]] = labels[row]
    held, dealt = np.zeros(count, dtype=np.uint16), np.zeros(classes + 1, dtype=np.uint32)
    for group in range(count):
        dealt[group_labels[group] + 1] += 1
    for label in range(classes):  # Each class starts at the fold where the last one stops.
        dealt[label + 1] += dealt[label]
    for turn in range(ROUNDS):
        places = dealt.copy()
        for drawn in orders[:, turn]:
            held[drawn] |= 1 << 1 + turn * FOLDS + places[group_labels[drawn]] % FOLDS
            places[group_labels[drawn]] += 1
    training = np.empty(len(labels), dtype=np.uint16)
    for row in range(len(labels)):
        training[row] = EVERY_LANE ^ held[groups[row]]
    return training


@kernel
def _digests(
    codes: NDArray[np.uint8], labels: NDArray[np.int64], weights: NDArray[np.int64]
) -> NDArray[np.int64]:
    digests = np.empty(len(labels), dtype=np.int64)
    for row in range(len(labels)):
        digests[row] = weights[row] % (2**42 - 11) + labels[row]
    for feature in range(len(codes)):
        for row in range(len(labels)):
            mixed = (digests[row] ^ digests[row] >> 21) * 1_000_003 + codes[feature, row]
            digests[row] = mixed & (2**43 - 1)
    return digests


@kernel
def _share(weights: NDArray[np.float32], cover: Masks) -> float:
    covered = whole = 0.0
    for row in range(len(cover)):
        covered, whole = covered + weights[row] * (cover[row] & 1), whole + weights[row]
    return covered / whole


@kernel
def class_sums(
    labels: NDArray[np.int64],
    weights: NDArray[np.float32],
    classes: int,
    cover: Masks,
    training: Masks,
) -> NDArray[np.float32]:
    """Each class's weight among the covered training rows, then among the covered held-out rows."""
    result = np.zeros((2, classes, WIDTH), dtype=np.float32)
    trained, held = result[0], result[1]
    for row in range(len(cover)):
        if cover[row]:
            label, weight = labels[row], weights[row]
            inside, outside = cover[row] & training[row], cover[row] & ~training[row]
            store(trained, label, load(trained, label) + where(inside, weight, 0.0))
            store(held, label, load(held, label) + where(outside, weight, 0.0))
    return result
