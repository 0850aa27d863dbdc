"""What the search finds in shuffled labels: the test that a table holds any rule at all."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.search.coded import FEATURE
from rulecast.search.finder import Finder, Shape
from rulecast.search.folds import covered_sums, permutations, unsplit
from rulecast.search.lanes import WIDTH, Masks
from rulecast.search.merit import NEWTON, score_sums
from rulecast.search.sample import Sample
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
        sample = self.sample._replace(folds=unsplit(len(self.sample.real)))
        return Finder(sample, NEWTON, self.threads)

    @cached_property
    def shared_weights(self) -> NDArray[np.float32] | None:
        """The part of each row's weight that goes with its stratum, and so moves with its label."""
        strata = self.sample.target.strata
        means = np.bincount(strata, self.sample.weights) / np.maximum(np.bincount(strata), 1)
        shared = means.astype(np.float32)[strata]
        return shared if np.ptp(shared) else None

    def batch(self, index: int) -> NDArray[np.int32]:
        """Rows by lanes: the row whose label each takes. In lane 0 of batch 0, it is its own."""
        if index not in self.batches:
            rows = len(self.sample.real)
            if self.sample.grouped:
                batch = np.column_stack([self._by_groups() for _ in range(WIDTH)]).astype(np.int32)
            else:
                batch = permutations(self.random.random((rows, WIDTH)))
            if index == 0:
                batch[:, 0] = np.arange(rows)
            self.batches[index] = batch
        return self.batches[index]

    def _by_groups(self) -> NDArray[np.intp]:
        """Labels move in whole groups, so that the shuffled ones are as alike within a group."""
        groups = self.sample.groups
        count = len(sizes := np.bincount(groups))
        takers, givers = (
            np.lexsort((self.random.permutation(count)[groups], np.log2(sizes).astype(int)[groups]))
            for _ in range(2)
        )
        sources = np.empty_like(takers)
        sources[takers] = givers
        return sources

    def scores(self, label: int, index: int, longest: int, width: int) -> NDArray[np.float32]:
        """Lengths by lanes: the best score of a rule up to that length, in one batch."""
        sample, sources, weights = self.sample, self.batch(index), None
        if (shared := self.shared_weights) is not None:  # Left behind, it would mark the labels.
            weights = (sample.weights / shared)[:, None] * shared.take(sources)
        everywhere = sample.everywhere()
        self.finder.aim_at(sample.target.values(label).take(sources), everywhere, weights)
        found = self.finder.grow(label, everywhere, Shape(longest, width), RIDGE, rerank=True)
        best = np.zeros((longest, WIDTH), dtype=np.float32)
        best[: found.lengths[-1]] = found.scores.reshape(-1, width, WIDTH).max(axis=1, initial=0)
        return np.maximum.accumulate(best)

    def real_scores(self, label: int, covers: Masks) -> NDArray[np.float64]:
        """The same score, of lane 0's rules on the real labels."""
        finder, everywhere = self.finder, self.sample.everywhere()
        finder.aim_at(self.sample.target.values(label), everywhere)
        sums = covered_sums(finder.channels, np.vstack([everywhere, covers]), *finder.folds)
        return score_sums(NEWTON, RIDGE, sums[1:], sums[0, 0])[:, 0].clip(0).astype(np.float64)

    def feature_scores(self) -> NDArray[np.float32]:
        """Features by lanes: the best single condition, after a search of length 1."""
        return np.maximum(self.finder.offers[0, 0, :, FEATURE], 0)


def test_for_rules(shuffler: Shuffler, labels: Iterable[int], longest: int) -> Verdict:
    """A permutation test of the best rules of each label, and of all single conditions together."""
    labels, longest = list(labels), min(longest, 3)
    single = shuffler.scores(labels[0], 0, 1, 1)[0]
    luck = shuffler.feature_scores()[:, 1:].mean(axis=1)
    if _is_obvious(single) or any(
        _is_obvious(shuffler.scores(k, 0, longest, 1)[-1]) for k in labels
    ):
        return Verdict(True, luck)

    runs = []
    for index in range(RUNS // WIDTH):
        batch = []
        for label in labels:
            shuffler.scores(label, index, 1, 1)
            together = np.square(shuffler.feature_scores()).sum(axis=0) ** 0.5
            batch.append([together, *shuffler.scores(label, index, longest, WIDE_BEAM)])
        runs.append(np.array(batch))
        if _as_good(np.concatenate(runs, axis=2)) > MOST_AS_GOOD:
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
