"""The rows that a search sees, binned, and dealt into the folds that rerun it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.folds import ROUNDS, Folds, covered_sums, dealt, forward, unsplit
from rulecast.search.lanes import EVERY_LANE, Masks
from rulecast.search.passes import Elsewhere
from rulecast.search.periods import spans
from rulecast.search.target import Floats, Target
from rulecast.table.binning import Bins, bin_table, has_many
from rulecast.table.codes import first_rows, numbered
from rulecast.table.schema import Table
from rulecast.threads import Threads

BLOCKS, BLOCK_ROWS = 32, 10  # Rows in time fall into so many blocks, of at least so many.
JUDGED_FEATURES = 32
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
    copies: NDArray[np.intp] | None = None  # Equal where rows are. Each set lies in one group.
    times: NDArray[np.intp] | None = None  # Ranks, from the earliest.
    open_ended: NDArray[np.bool_] | None = None  # The columns that allow only `>`, for any label.
    elsewhere: Elsewhere | None = None  # If these rows are a sample, whose weights stand for all.

    @property
    def rows(self) -> int:
        """How many there are in all."""
        return self.elsewhere.rows.count if self.elsewhere else self.table.rows

    def take(self, rows: NDArray[np.intp]) -> "Examples":
        """Some rows, of which none is a copy of another."""
        groups = None if self.groups is None or self.groups is self.copies else self.groups[rows]
        times = None if self.times is None else self.times[rows]
        table, target, weights = self.table.take(rows), self.target.take(rows), self.weights[rows]
        return Examples(
            table, target, weights, groups, self.directions, None, times, self.open_ended
        )

    def originals(self) -> NDArray[np.intp]:
        """The first row of each set of copies."""
        if self.copies is None:
            return np.arange(self.table.rows)
        return first_rows(self.copies)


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
    times: NDArray[np.intp] | None = None

    @property
    def grouped(self) -> bool:
        """Whether any rows share a group."""
        return bool(self.groups.max() + 1 < len(self.groups))

    @property
    def independent(self) -> bool:
        return self.times is None and not self.grouped

    @property
    def scrutiny(self) -> float:
        """How many rows the reruns are tested on, as a share of what random folds would give."""
        if self.times is None:
            return 1.0
        return float(np.bitwise_count(self.folds.testing).mean()) / ROUNDS

    @property
    def alike(self) -> NDArray[np.intp]:
        """Equal for rows that must not confirm each other: groups, or else short spans of time."""
        return self.groups if self.times is None or self.grouped else blocks_of(self.times)

    def everywhere(self) -> Masks:
        """The cover of all rows, in all lanes."""
        return np.full(len(self.real), EVERY_LANE, dtype=np.uint16)

    def share(self, cover: Masks) -> float:
        """The share of the real rows that lane 0 covers."""
        return float((self.real * (cover & 1)).sum() / self.real.sum())

    def sums(self, label: int, covers: Masks) -> NDArray[np.float32]:
        """The `covered_sums` of the real weight, times a row's value to the powers 0, 1 and 2."""
        values, powers = self.target.values(label), np.empty((len(self.real), 3, 1), np.float32)
        powers[:, 0, 0], powers[:, 1, 0] = self.real, (weighted := self.real * values)
        powers[:, 2, 0] = weighted * values
        return covered_sums(powers, covers, *self.folds)


def likeness(target: Target, weights: Floats, groups: NDArray[np.intp]) -> float:
    """The correlation of the outcomes of two rows in one group, from 0 to 1."""
    squares, deviations = weights * weights, target.deviations(weights)
    mates = weights * np.bincount(groups, weights)[groups] - squares
    if not (if_all_alike := mates @ deviations) > 0:
        return 0.0
    shared = target.scatter(weights, groups) - squares @ deviations
    return float(np.clip(shared / if_all_alike, 0, 1))


def blocks_of(times: NDArray[np.intp]) -> NDArray[np.intp]:
    """Short spans of time, whose rows may be alike as those of a group are."""
    return spans(times, min(BLOCKS, len(times) // BLOCK_ROWS + 2))


def draw_sample(
    examples: Examples,
    random: np.random.Generator,
    threads: Threads,
    split: bool,
    share: float = 1.0,
) -> Sample:
    """Without `split`, the lanes are copies of lane 0. It has this `share` of the usual size."""
    categories = max(len(one.categories) * has_many(one) for one in examples.table.columns)
    wanted = min(sample_size(categories), MOST_SCORES // examples.target.labels)
    rows, real = drawn_rows(examples, random, int(share * wanted))
    if len(rows) < examples.table.rows:
        examples = examples.take(rows)
    table, target, _, groups, directions, _, times, open_ended, _ = examples
    bins = bin_table(table, target.strata, threads)

    # Sorting by content first makes the fit independent of the order of the rows.
    digests = _digests(bins.codes, target.keys(), real.view(np.int64))
    ties = [one for one in (groups, times) if one is not None]
    order = np.lexsort((*ties, digests)) if ties else np.argsort(digests)
    random.shuffle(order)
    bins = bins._replace(codes=bins.codes.take(order, axis=1))
    target, real = target.take(order), real[order]
    groups, times = (None if one is None else numbered(one[order]) for one in (groups, times))
    clusters = [] if groups is None else [groups]
    clusters += [] if times is None else [blocks_of(times)]
    weights = _as_evidence(target, real * target.costs[target.strata], clusters, bins)
    evidence = weights
    if clusters or (target.costs != 1).any():
        # What the rows of a span share is in the spread between periods, which is added later.
        evidence = _as_evidence(target, real, [] if groups is None else [groups])
    groups = np.arange(table.rows) if groups is None else groups
    if not split:
        folds = unsplit(table.rows)
    else:
        folds = (
            dealt(target.strata, groups, random)
            if times is None
            else forward(times, groups, random)
        )
    if open_ended is not None:
        directions = np.where(open_ended & (directions == 0), 1, directions).astype(np.int8)
    return Sample(
        table, rows, order, bins, directions, target, weights, evidence, groups, folds, times
    )


def evidence_of(examples: Examples) -> NDArray[np.float32]:
    """The `Sample.weights` that all the rows would have, were they independent."""
    target = examples.target
    return _as_evidence(target, examples.weights * target.costs[target.strata], [])


def worth_of(target: Target, weights: NDArray[np.floating]) -> float:
    """How many rows of equal weight would tell as much as these, were they independent."""
    return float(_as_evidence(target, weights.astype(np.float64), []).sum())


def sample_size(categories: int) -> int:
    """Of a table whose longest list of categories has so many."""
    return min(max(ROWS_PER_CATEGORY * categories, MOST_ROWS), 8 * MOST_ROWS)


def drawn_rows(
    examples: Examples, random: np.random.Generator, most: int
) -> tuple[NDArray[np.intp], Floats]:
    """About `most` rows, with no copies, and weights that stand for all."""
    target, weights = examples.target, examples.weights
    rows = examples.originals()
    if examples.copies is not None:
        weights = np.asarray(np.bincount(examples.copies, weights), np.float64)
        weights /= weights.max()
    if len(rows) <= most:
        return rows, weights
    strata = target.strata[rows]
    counts, whole = np.bincount(strata), np.bincount(strata, weights)
    # A row is as much likelier as it is heavier than its stratum's mean. A few heavy rows can
    # decide a fit on all the rows, and a sample that missed them would forecast another table.
    least = chances_of(counts, most)[strata]
    hefts = (weights / (whole / counts.clip(1))[strata]).astype(np.float32).clip(1, 1 / least)
    kept = random.random(len(rows), np.float32) < least * hefts
    raised, strata = weights[kept] / hefts[kept], strata[kept]
    # Each stratum keeps its very weight, or a recall would be off by the luck of the draw.
    return rows[kept], raised * whole[strata] / np.bincount(strata, raised)[strata]


def chances_of(counts: NDArray[np.intp], most: int) -> NDArray[np.float32]:
    """Each stratum's chance of being drawn. Rare ones, which hold the signal, are kept whole."""
    quota = most / len(counts)
    for _ in range(8):
        quota += (most - np.minimum(counts, quota).sum()) / max(np.sum(counts > quota), 1)
    return np.minimum(1, quota / np.maximum(counts, 1)).astype(np.float32)


def surprises(target: Target, weights: Floats, shares: Floats) -> Floats:
    """Each row's squared distance from the mean of the others, given its share of all weight."""
    return np.asarray(target.deviations(weights) / (1 + 1e-9 - shares) ** 2 + 1e-30)


def _as_evidence(
    target: Target, weights: Floats, clusters: list[NDArray[np.intp]], bins: Bins | None = None
) -> NDArray[np.float32]:
    """Weights scaled so that a sum of residuals has the variance that its weight suggests.

    The sum is over all rows or, given `bins`, over those of a typical condition. What the rows of a
    cluster share cancels in a condition that cuts through it.
    """
    deviations = weights * surprises(target, weights, weights / weights.sum())
    shared = 0.0
    for groups in clusters:
        mates = np.bincount(groups, weights)[groups] - weights
        alike = likeness(target, weights, groups) * (1 if bins is None else _uncut(bins, groups))
        shared = max(shared, alike * float(mates @ deviations))
    scale = deviations.sum() / ((weights * deviations).sum() + shared)
    return np.asarray(weights * scale, dtype=np.float32)


def _uncut(bins: Bins, groups: NDArray[np.intp]) -> float:
    """The features' mean correlation between two rows of one group."""
    sizes, found = np.bincount(groups).astype(np.float64), []
    for codes in bins.codes[:: 1 + len(bins.codes) // JUDGED_FEATURES]:
        centred = codes - codes.mean()
        if (squares := centred @ centred) > 0:
            shared = np.square(np.bincount(groups, centred)).sum() - squares
            found.append(shared / (squares * (sizes @ sizes / len(groups) - 1) + 1e-30))
    return float(np.mean(np.clip(found or [1], 0, 1)))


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
