"""What the search finds in shuffled labels: the test that a table holds any rule at all."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from rulecast.search.coded import FEATURE
from rulecast.search.finder import Finder, Shape
from rulecast.search.folds import permutations, unsplit
from rulecast.search.lanes import WIDTH, LaneArray, Masks
from rulecast.search.merit import NEWTON, score_sums
from rulecast.search.periods import PERIODS
from rulecast.search.sample import Sample, blocks_of
from rulecast.table.codes import order_of
from rulecast.threads import Threads

RIDGE = 2.0
RUNS = 64  # The real labels, and 63 shuffles.
MOST_AS_GOOD = 1  # So pure noise passes with a chance of 2 in 64.
OBVIOUS = 8.0  # Standard deviations above 15 shuffles that settle the matter at once.
WIDE_BEAM = 4


class Verdict(NamedTuple):
    reliable: bool
    luck: NDArray[np.float32]  # Per feature: the mean score of its best condition, by chance.


@dataclass
class Shuffler:
    """Runs the search on the real labels and on shuffled ones, a set of labels in each lane."""

    sample: Sample
    random: np.random.Generator
    threads: Threads
    batches: dict[int, NDArray[np.int32]] = field(default_factory=dict)

    @cached_property
    def finder(self) -> Finder:
        folds, groups = unsplit(len(self.sample.real)), self.sample.alike
        sample = self.sample._replace(folds=folds, groups=groups, times=None)
        return Finder(sample, NEWTON, self.threads)

    @cached_property
    def shared_weights(self) -> NDArray[np.float32] | None:
        """The part of each row's weight that goes with its stratum, and so moves with its label."""
        strata, weights = self.sample.target.strata, self.sample.weights
        if (weights == weights[0]).all():
            return None
        means = np.bincount(strata, weights) / np.maximum(np.bincount(strata), 1)
        shared = means.astype(np.float32)[strata]
        return shared if np.ptp(shared) else None

    def batch(self, index: int) -> NDArray[np.int32]:
        """Rows by lanes: the row whose label each takes. In lane 0 of batch 0, it is its own."""
        if index not in self.batches:
            rows = len(self.sample.real)
            if self.sample.independent:
                batch = permutations(self.random.random((rows, WIDTH)))
            else:  # Given groups and time, the real labels must beat both kinds of shuffle.
                ways = [self._by_groups] * self.sample.grouped
                ways += [self._by_turning] * (self.sample.times is not None)
                batch = np.empty((rows, WIDTH), np.int32)
                for lane in range(WIDTH):
                    batch[:, lane] = ways[lane % len(ways)]()
            if index == 0:
                batch[:, 0] = np.arange(rows)
            self.batches[index] = batch
        return self.batches[index]

    def _by_groups(self) -> NDArray[np.intp]:
        """Labels move in whole groups, so that the shuffled ones are as alike within a group."""
        groups = self.sample.groups[self.in_order]
        count = len(sizes := np.bincount(groups))
        bands = np.log2(sizes).astype(int) * count
        keys = ((bands + self.random.permutation(count))[groups] for _ in range(2))
        takers, givers = map(order_of, keys)
        sources = np.empty_like(takers)
        sources[self.in_order[takers]] = self.in_order[givers]
        return sources

    def _by_turning(self) -> NDArray[np.intp]:
        """Labels move around a ring in time, either way, so that neighbours stay neighbours."""
        order, sources = self.in_order, np.empty_like(self.in_order)
        sources[order] = np.roll(
            order[:: self.random.choice([1, -1])], self.random.integers(len(order))
        )
        return sources

    @cached_property
    def in_order(self) -> NDArray[np.intp]:
        times = self.sample.times
        return np.arange(len(self.sample.real)) if times is None else order_of(times)

    @cached_property
    def tests(self) -> list["Shuffler"]:
        """Itself and, where rows depend on each other, the test of what sets neighbours apart."""
        if self.sample.independent:
            return [self]
        flipper = Flipper(self.sample, self.random, self.threads)
        varies = any(flipper.values(label).any() for label in range(self.sample.target.labels))
        return [self, flipper] if varies else [self]

    def values(self, label: int) -> NDArray[np.float32]:
        """In time, less their trend, which would match a feature's and break where it is turned."""
        values, order = self.sample.target.values(label), self.in_order
        if self.sample.times is None:
            return values
        trend = np.empty_like(values)
        trend[order] = uniform_filter1d(values[order], len(order) // PERIODS + 1)
        return values - trend

    def shuffled(self, label: int, index: int) -> tuple[LaneArray, LaneArray | None]:
        """Rows by lanes: the values in one batch, and the weights if they differ."""
        sources, weights = self.batch(index), None
        if (shared := self.shared_weights) is not None:  # Left behind, it would mark the labels.
            weights = (self.sample.weights / shared)[:, None] * shared.take(sources)
        return self.values(label).take(sources), weights

    def aim(self, label: int, index: int) -> None:
        """Turn the search to one batch of shuffles."""
        values, weights = self.shuffled(label, index)
        self.finder.aim_at(values, self.sample.everywhere(), weights)
        self.finder.pairs.clear()  # Each shuffle looks for its own.

    def scores(self, label: int, longest: int, width: int) -> NDArray[np.float32]:
        """Lengths by lanes: the best score of a rule up to that length, in the batch aimed at."""
        everywhere = self.sample.everywhere()
        found = self.finder.grow(label, everywhere, Shape(longest, width), RIDGE, rerank=True)
        within = found.lengths <= np.arange(1, longest + 1)[:, None]
        return np.asarray(np.where(within[:, :, None], found.scores, 0).max(axis=1, initial=0))

    def real_scores(self, label: int, covers: Masks) -> NDArray[np.float64]:
        """The same score, of lane 0's rules on the real labels."""
        finder, everywhere = self.finder, self.sample.everywhere()
        finder.aim_at(self.values(label), everywhere)
        sums = finder.sums(np.vstack([everywhere, covers]))
        return score_sums(NEWTON, RIDGE, sums[1:], sums[0, 0])[:, 0].clip(0).astype(np.float64)

    def feature_scores(self) -> NDArray[np.float32]:
        """Features by lanes: the best single condition, after a search of length 1."""
        return np.maximum(self.finder.offers[0, 0, :, FEATURE], 0)


class Flipper(Shuffler):
    """Asks only what tells apart the rows of one group, or of one block of time.

    Moving whole groups lets a feature that is constant in each, such as a day's weekday, score so
    high by luck that it hides a true rule on another. Here each value is taken from its group's
    mean, and a shuffle flips the sign of whole groups, which keeps all dependence within them.
    """

    @cached_property
    def clusters(self) -> list[NDArray[np.intp]]:
        """The last are flipped."""
        sample = self.sample
        blocks = [] if sample.times is None else [blocks_of(sample.times)]
        return blocks + [sample.groups] * sample.grouped

    def values(self, label: int) -> NDArray[np.float32]:
        values, weights = self.sample.target.values(label).astype(np.float64), self.sample.weights
        for groups in self.clusters:
            sizes = np.bincount(groups, weights) + 1e-30
            values -= (np.bincount(groups, weights * values) / sizes)[groups]
        values[np.abs(values) < 1e-6] = 0
        # Or a few wild groups would decide, and they have few ways to be flipped.
        variances = np.bincount(groups, weights * values**2) / sizes
        scales = 2 * np.sqrt(variances + variances.mean() / 4) + 1e-30
        return np.asarray(values / scales[groups], np.float32)

    def batch(self, index: int) -> NDArray[np.int32]:
        """Groups by lanes: the signs."""
        if index not in self.batches:
            shape = self.clusters[-1].max() + 1, WIDTH
            self.batches[index] = self.random.choice(np.array([1, -1], np.int32), shape)
            if index == 0:
                self.batches[index][:, 0] = 1
        return self.batches[index]

    def shuffled(self, label: int, index: int) -> tuple[LaneArray, LaneArray | None]:
        signs = self.batch(index).astype(np.float32)[self.clusters[-1]]
        return self.values(label)[:, None] * signs, None


def test_for_rules(shuffler: Shuffler, labels: Iterable[int], longest: int) -> Verdict:
    """A permutation test of the best rules of each label, and of all single conditions together."""
    labels, longest = list(labels), min(longest, 3)
    halved = shuffler.sample.grouped and shuffler.sample.times is not None  # Half of each kind.
    verdict = _test(shuffler, labels, longest, 0 if halved else MOST_AS_GOOD)
    for second in () if verdict.reliable else shuffler.tests[1:]:
        return _test(second, labels, longest, 0)._replace(luck=verdict.luck)
    return verdict


def _test(shuffler: Shuffler, labels: list[int], longest: int, most_as_good: int) -> Verdict:
    shuffler.aim(labels[0], 0)
    single = shuffler.scores(labels[0], 1, 1)[0]
    luck = shuffler.feature_scores()[:, 1:].mean(axis=1)
    if _is_obvious(single):
        return Verdict(True, luck)
    for label in labels:
        if label != labels[0]:
            shuffler.aim(label, 0)
        if _is_obvious(shuffler.scores(label, longest, 1)[-1]):
            return Verdict(True, luck)

    runs = []
    for index in range(RUNS // WIDTH):
        batch = []
        for label in labels:
            shuffler.aim(label, index)
            shuffler.scores(label, 1, 1)
            together = np.square(shuffler.feature_scores()).sum(axis=0) ** 0.5
            batch.append([together, *shuffler.scores(label, longest, WIDE_BEAM)])
        runs.append(np.array(batch))
        if _as_good(np.concatenate(runs, axis=2)) > most_as_good:
            return Verdict(False, luck)
    return Verdict(True, luck)


def _is_obvious(scores: NDArray[np.float32]) -> bool:
    real, shuffled = scores[0], scores[1:]
    return bool(real > shuffled.mean() + OBVIOUS * shuffled.std() and real > 2 * shuffled.max())


def _as_good(scores: NDArray[np.float32]) -> int:
    """How many shuffles match the real labels, given labels by statistics by runs."""
    scores = np.sqrt(scores)
    standard = (scores - scores.mean(axis=2, keepdims=True)) / (
        scores.std(axis=2, keepdims=True) + 1e-6
    )
    # Evidence adds up over the labels; of the statistics, the strongest speaks.
    pooled = np.square(np.maximum(standard, 0)).sum(axis=0).max(axis=0)
    return int(np.sum(pooled[1:] >= pooled[0] * (1 - 1e-4)))
