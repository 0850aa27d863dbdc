"""What the search finds in shuffled labels: the test that a table holds any rule at all."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.search.finder import Finder, Settings
from rulecast.search.growth import FIELDS, NEWTON, Shape
from rulecast.search.lanes import EVERY_LANE, WIDTH
from rulecast.search.sample import Sample

RIDGE = 2.0
RUNS = 64  # The real labels, and 63 shuffles.
MOST_AS_GOOD = 1  # So pure noise passes with a chance of 2 in 64.
OBVIOUS = 8.0  # Standard deviations above 15 shuffles that settle the matter at once.
WIDE_BEAM = 4


class Verdict(NamedTuple):
    reliable: bool
    obvious: bool
    luck: NDArray[np.float32]  # Per feature: the mean score of its best condition, by chance.


class Shuffler:
    """Runs the search on the real labels and on shuffled ones, a set of labels in each lane."""

    def __init__(self, sample: Sample, settings: Settings, random: np.random.Generator) -> None:
        training = np.full(len(sample.labels), EVERY_LANE, dtype=np.uint16)
        free = replace(settings.unlimited(), criterion=NEWTON)
        self.finder = Finder(sample._replace(training=training), free)
        self.sample, self.random = sample, random
        self.group_count = int(sample.groups.max()) + 1
        # The part of a row's weight that goes with its class, and so moves with its label.
        means = np.bincount(sample.labels, sample.weights) / np.maximum(
            np.bincount(sample.labels), 1
        )
        self.by_class = means.astype(np.float32)[sample.labels]
        self.sources: list[NDArray[np.intp]] = []

    def batch(self, index: int) -> NDArray[np.intp]:
        """Rows by lanes: the row that each takes its label from. Run 0 leaves them in place."""
        while len(self.sources) <= index:
            sources = np.array([self._shuffle() for _ in range(WIDTH)]).T
            if not self.sources:
                sources[:, 0] = np.arange(len(sources))
            self.sources.append(sources)
        return self.sources[index]

    def _shuffle(self) -> NDArray[np.intp]:
        """Labels move in whole groups, so that the shuffled ones are as alike within a group."""
        groups, count = self.sample.groups, self.group_count
        if count == len(groups):
            return self.random.permutation(count)
        sizes = np.bincount(groups)
        takers, givers = (
            np.lexsort((self.random.permutation(count)[groups], np.log2(sizes).astype(int)[groups]))
            for _ in range(2)
        )
        sources = np.empty_like(takers)
        sources[takers] = givers
        return sources

    def scores(self, label: int, index: int, longest: int, width: int) -> NDArray[np.float32]:
        """Lengths by lanes: the best score of a rule up to that length, in one batch."""
        finder = self.finder
        sources, weights = self.batch(index), None
        if np.ptp(self.by_class):  # Left behind, it would mark the rows of the real labels.
            weights = (self.sample.weights / self.by_class)[:, None] * self.by_class[sources]
        finder.aim_at((self.sample.labels == label)[sources], finder.everywhere, weights)
        found = finder.grow(label, finder.everywhere, Shape(longest, width), RIDGE)
        best = np.zeros((longest, WIDTH), dtype=np.float32)
        np.maximum.at(best, found.lengths - 1, found.scores)
        return np.maximum.accumulate(best)

    def feature_scores(self) -> NDArray[np.float32]:
        """Features by lanes: the best single condition, after a search of length 1."""
        return np.maximum(self.finder.work.best[::FIELDS], 0)


def test_for_rules(shuffler: Shuffler, labels: Iterable[int], longest: int) -> Verdict:
    """A permutation test of the best rules of each class, and of all single conditions together."""
    labels, longest = list(labels), min(longest, 3)
    single = shuffler.scores(labels[0], 0, 1, 1)[0]
    luck = shuffler.feature_scores()[:, 1:].mean(axis=1)
    if _is_obvious(single) or any(
        _is_obvious(shuffler.scores(k, 0, longest, 1)[-1]) for k in labels
    ):
        return Verdict(True, True, luck)

    runs = []
    for index in range(RUNS // WIDTH):
        batch = []
        for label in labels:
            shuffler.scores(label, index, 1, 1)
            together = np.square(shuffler.feature_scores()).sum(axis=0) ** 0.5
            batch.append([together, *shuffler.scores(label, index, longest, WIDE_BEAM)])
        runs.append(np.array(batch))
        if _as_good(np.concatenate(runs, axis=2)) > MOST_AS_GOOD:
            return Verdict(False, False, luck)
    return Verdict(True, False, luck)


def _is_obvious(scores: NDArray[np.float32]) -> bool:
    real, shuffled = scores[0], scores[1:]
    return bool(real > shuffled.mean() + OBVIOUS * shuffled.std() and real > 2 * shuffled.max())


def _as_good(scores: NDArray[np.float32]) -> int:
    """How many shuffles match the real labels, given classes by statistics by runs."""
    scores = np.sqrt(scores)
    standard = (scores - scores.mean(axis=2, keepdims=True)) / (
        scores.std(axis=2, keepdims=True) + 1e-6
    )
    # Evidence adds up over the classes; of the statistics, the strongest speaks.
    pooled = np.square(np.maximum(standard, 0)).sum(axis=0).max(axis=0)
    return int(np.sum(pooled[1:] >= pooled[0] * (1 - 1e-4)))


def p_values(
    shuffler: Shuffler, label: int, scores: NDArray[np.float32], longest: int, width: int
) -> NDArray[np.float64]:
    """The chance that the same search finds a score as high in shuffled labels.

    The best score of a search follows a Gumbel law, which carries the tail past the shuffles.
    """
    batches = [shuffler.scores(label, index, longest, width)[-1] for index in range(2)]
    best = np.concatenate(batches)[1:].astype(np.float64)
    scale = best.std(ddof=1) * np.sqrt(6) / np.pi + 1e-9
    excess = (scores - best.mean()) / scale + np.euler_gamma
    # The scale is itself an estimate, which thickens the tail from exponential to a power.
    degrees = len(best) / 2
    rate = np.exp(-degrees * np.log1p(np.maximum(excess, 0) / degrees) - np.clip(excess, -9, 0))
    return np.asarray(-np.expm1(-rate))
