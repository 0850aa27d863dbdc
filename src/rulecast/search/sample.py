"""The rows that a search sees, binned, and dealt into the folds that rerun it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.folds import Folds, covered_sums, dealt, unsplit
from rulecast.search.lanes import EVERY_LANE, Masks
from rulecast.search.target import Floats, Target
from rulecast.table.binning import Bins, bin_table, has_many
from rulecast.table.schema import Table
from rulecast.threads import Threads

MOST_ROWS = 50_000
ROWS_PER_CATEGORY = 50  # Each is ranked by its own rows, so many categories raise that, to 8 times.
MOST_SCORES = 2_000_000  # Rows times labels: each takes 64 bytes in a vote.


class Examples(NamedTuple):
    """A training table, and what is known of each row beside its columns."""

    table: Table
    target: Target
    weights: Floats  # Sample weights: how many real rows each stands for.
    groups: NDArray[np.intp] | None
    directions: NDArray[np.int8]  # Labels by columns: 1 allows only `>`, and -1 only `<=`.


class Sample(NamedTuple):
    table: Table
    drawn: NDArray[np.intp]  # The row of the `Examples` behind each of the table's.
    order: NDArray[np.intp]  # The table's row behind each row of all that follows.
    bins: Bins
    directions: NDArray[np.int8]
    target: Target
    # Both are scaled so that they count about as many rows as would carry the same evidence.
    weights: NDArray[np.float32]  # Times the target's costs: what the learner fits.
    real: NDArray[np.float32]  # What a forecast speaks of.
    groups: NDArray[np.intp]
    folds: Folds

    @property
    def grouped(self) -> bool:
        """Whether any rows share a group."""
        return bool(self.groups.max() + 1 < len(self.groups))

    def everywhere(self) -> Masks:
        """The cover of all rows, in all lanes."""
        return np.full(len(self.real), EVERY_LANE, dtype=np.uint16)

    def share(self, cover: Masks) -> float:
        """The share of the real rows that lane 0 covers."""
        return float((self.real * (cover & 1)).sum() / self.real.sum())

    def sums(self, label: int, covers: Masks) -> NDArray[np.float32]:
        """The `covered_sums` of the real weight, times a row's value to the powers 0, 1 and 2."""
        return covered_sums(_powers(self.real, self.target.values(label)), covers, *self.folds)


def variances(target: Target, weights: Floats, groups: NDArray[np.intp] | None) -> Floats:
    """Each row's part in the variance of a weighted sum, its covariance with its group included."""
    squares = weights * weights
    if groups is None:
        return squares
    mates = weights * np.bincount(groups, weights)[groups] - squares
    deviations = target.deviations(weights)
    if not (if_all_alike := mates.sum() * np.average(deviations, weights=weights)) > 0:
        return squares
    shared = target.scatter(weights, groups) - (squares * deviations).sum()
    return np.asarray(squares + np.clip(shared / if_all_alike, 0, 1) * mates)


def draw_sample(
    examples: Examples, random: np.random.Generator, threads: Threads, split: bool
) -> Sample:
    """Without `split`, the lanes are copies of lane 0."""
    table, target, real, groups, directions = examples
    categories = max(len(one.categories) * has_many(one) for one in table.columns)
    wanted = min(max(ROWS_PER_CATEGORY * categories, MOST_ROWS), 8 * MOST_ROWS)
    most, rows = min(wanted, MOST_SCORES // target.labels), np.arange(table.rows)
    if table.rows > most:
        chances = _chances(np.bincount(target.strata), most)
        rows = np.flatnonzero(random.random(table.rows, np.float32) < chances[target.strata])
        table, target = table.take(rows), target.take(rows)
        real, groups = real[rows] / chances[target.strata], None if groups is None else groups[rows]
    bins = bin_table(table, target.strata, threads)

    # Sorting by content first makes the fit independent of the order of the rows.
    digests = _digests(bins.codes, target.keys(), real.view(np.int64))
    order = np.argsort(digests) if groups is None else np.lexsort((groups, digests))
    random.shuffle(order)
    bins = bins._replace(codes=bins.codes.take(order, axis=1))
    target, real = target.take(order), real[order]
    groups = None if groups is None else np.unique(groups[order], return_inverse=True)[1]
    weights = _as_evidence(target, real * target.costs[target.strata], groups)
    evidence = weights if (target.costs == 1).all() else _as_evidence(target, real, groups)
    groups = np.arange(table.rows) if groups is None else groups
    folds = dealt(target.strata, groups, random) if split else unsplit(table.rows)
    return Sample(table, rows, order, bins, directions, target, weights, evidence, groups, folds)


def _chances(counts: NDArray[np.intp], most: int) -> NDArray[np.float32]:
    """Each stratum's chance of being drawn. Rare ones, which hold the signal, are kept whole."""
    quota = most / len(counts)
    for _ in range(8):
        quota += (most - np.minimum(counts, quota).sum()) / max(np.sum(counts > quota), 1)
    return np.minimum(1, quota / np.maximum(counts, 1)).astype(np.float32)


def _as_evidence(
    target: Target, weights: Floats, groups: NDArray[np.intp] | None
) -> NDArray[np.float32]:
    """Weights scaled so that a sum of residuals has the variance that its weight suggests."""
    deviations = target.deviations(weights) + 1e-30
    scale = (weights * deviations).sum() / (variances(target, weights, groups) * deviations).sum()
    return np.asarray(weights * scale, dtype=np.float32)


@kernel
def _digests(
    codes: NDArray[np.uint8], keys: NDArray[np.int64], weights: NDArray[np.int64]
) -> NDArray[np.int64]:
    digests = np.empty(len(keys), dtype=np.int64)
    for row in range(len(keys)):
        digests[row] = weights[row] % (2**42 - 11) + keys[row] % (2**42 - 17)
    for feature in range(len(codes)):
        for row in range(len(keys)):
            mixed = (digests[row] ^ digests[row] >> 21) * 1_000_003 + codes[feature, row]
            digests[row] = mixed & (2**43 - 1)
    return digests


@kernel
def _powers(weights: NDArray[np.float32], values: NDArray[np.float32]) -> NDArray[np.float32]:
    powers = np.empty((len(values), 3, 1), dtype=np.float32)
    for row in range(len(values)):
        powers[row, 0, 0] = weights[row]
        powers[row, 1, 0] = weights[row] * values[row]
        powers[row, 2, 0] = weights[row] * values[row] * values[row]
    return powers
