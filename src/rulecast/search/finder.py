"""One search for one label: its memory, its channels and its threads."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.search import beam, merit
from rulecast.search.beam import Candidates, Goal
from rulecast.search.coded import FIELDS
from rulecast.search.folds import Folds, covered_sums
from rulecast.search.lanes import BITS, WIDTH, LaneArray, Lanes, Masks, empty
from rulecast.search.merit import NEWTON
from rulecast.search.pairs import Halves, Pair
from rulecast.search.periods import spans
from rulecast.search.ranking import Ranker, Rankings
from rulecast.search.sample import Sample
from rulecast.search.steadiness import SHORT_PERIODS, steadied
from rulecast.search.vectors import larger, load, spread, store, where
from rulecast.threads import ALONE, Threads

SHARED_CELLS = 400_000  # On a smaller scan, waking another thread costs what it saves.
ANY_SIZE = 1e9  # Finite, since inf is the size of a list that is not offered.


class Shape(NamedTuple):
    """How far to search; see `Goal`."""

    longest: int
    width: int = 1
    least_gain: float = 0.0
    largest: float = ANY_SIZE


class Fence(NamedTuple):
    """What a rule must meet on its lane's training rows."""

    least_coverage: float
    most_coverage: Any  # One number, or one for each lane.
    least_precision: Any  # Likewise.
    clearance: Any  # The standard errors by which its precision lies above the least.
    throughout: bool = False  # Whether it must meet them all as it grows, and not only at the end.
    strides: Any = 1  # Where rows are thinned: how many each stands for.


class Finder:
    """It serves one search at a time: fill the `channels`, then `grow`."""

    def __init__(self, sample: Sample, criterion: int, threads: Threads = ALONE) -> None:
        self.sample, self.criterion, self.threads = sample, criterion, threads
        self.folds = Folds(*map(np.copy, sample.folds))  # Its user may thin them between searches.
        self._layers = empty(2, len(sample.real), 2)
        self.channels = self._layers[0]
        self.offers = np.empty((0, 0), dtype=np.float32)
        self._periods = None if sample.times is None else spans(sample.times, SHORT_PERIODS)
        self._scratches = [beam.scratch(len(sample.real))]
        self._no_handicaps = np.zeros(len(sample.bins.codes), dtype=np.float32)
        self._ranker = Ranker(sample.table, sample.order, sample.alike, sample.folds.training)
        self.pairs: dict[int, Pair | None] = {}  # For each label, by its first search's channels.
        self._rankings: dict[tuple[int, bool], Rankings] = {}

    def aim_at(self, values: NDArray[Any], among: Masks, weights: LaneArray | None = None) -> None:
        """Fill the channels for finding rows of high value, with no earlier rule in view.

        Values and weights are given for each row, or for each row and lane.
        """
        weights = self.sample.weights if weights is None else weights
        values, weights = (
            np.ascontiguousarray(one, np.float32).reshape(len(among), -1)
            for one in (values, weights)
        )
        training, newton = among & self.folds.training, self.criterion == NEWTON
        self.mean, self.variance = _aim(values, weights, training, newton, self.channels)

    def _rank(self, label: int, by_channels: bool, fine: bool) -> Rankings:
        sample, ranker = self.sample, self._ranker
        if not ranker.cells:
            return ranker.nothing
        if by_channels:
            return ranker.rank(self.channels, self.folds.training, self.criterion != NEWTON, fine)
        if (label, fine) not in self._rankings:
            channels = empty(len(sample.real), 2)
            channels[:, 0] = (sample.real * sample.target.values(label))[:, None]
            channels[:, 1] = sample.real[:, None]
            self._rankings[label, fine] = ranker.rank(channels, sample.folds.training, False, fine)
        return self._rankings[label, fine]

    def grow(
        self,
        label: int,
        among: Masks,
        shape: Shape,
        ridge: float,
        fence: Fence | None = None,
        handicaps: NDArray[np.float32] | None = None,
        rerank: bool = False,
        stem: Masks | None = None,
    ) -> Candidates:
        """Search the rows `among`, for the channels as they stand.

        With a `stem`, the cover of some conditions, it finds those to add, and scores the whole.

        Many categories are ranked by the real labels of all rows or, with `rerank`, by the
        channels. A guide's labels will not do: each row's own label has shaped the others'.
        """
        bins, limits = self.sample.bins, self._limits(label, fence)
        if len(self.offers) < shape.width or self.offers.shape[1] < len(limits):
            self.offers = empty(shape.width, len(limits), len(bins.codes), FIELDS)
        fine = len(limits) > 1 or shape.largest < ANY_SIZE
        goal = Goal(
            self._layers[: 2 if fence else 1],
            self.folds.training,
            self.folds.testing,
            limits,
            self.criterion,
            ridge,
            self._no_handicaps if handicaps is None else handicaps,
            self.sample.directions[label],
            self._rank(label, rerank, fine),
            among if stem is None else stem,
            *shape,
        )
        found = self._run(goal, among)
        if stem is None and min(shape.longest, shape.largest) > 1:
            found = self._with_pair(label, goal, among, found)
        return found if self._periods is None else steadied(found, goal, among, self._periods)

    def _run(self, goal: Goal, among: Masks) -> Candidates:
        bins = self.sample.bins
        if self.threads.size > 1 and bins.codes.size * goal.width >= SHARED_CELLS:
            return self._grow_together(goal, among)
        fields = beam.grow(bins, goal, among, self.offers, self._scratches[0])
        return Candidates._make((*fields, goal.rankings))

    @cached_property
    def _halves(self) -> Halves:
        return Halves(self.sample.bins, np.count_nonzero(self.sample.directions, axis=0) == 0)

    def _with_pair(self, label: int, goal: Goal, among: Masks, found: Candidates) -> Candidates:
        """Add the rules that grow from a hidden pair of columns, while it still beats the rest."""
        if label not in self.pairs:
            training = self.sample.folds.training & among
            self.pairs[label] = self._halves.hidden_pair(self.channels, found.totals[0], training)
        if (pair := self.pairs[label]) is None:
            return found
        sums = self.sums(pair.quarters & among)
        scores = merit.score_sums(self.criterion, goal.ridge, sums, found.totals[0])
        if not (scores.max(axis=0) > found.scores.max(axis=0)).any():
            return found
        second = scores.argmax(axis=0) >= 2
        lanes = np.uint16(second @ BITS)
        stem = pair.sides[0] & ~lanes | pair.sides[1] & lanes
        rest = goal._replace(stem=stem, longest=goal.longest - 1, largest=goal.largest - 1)
        more = self._run(rest, among)
        first = np.broadcast_to(np.where(second, *pair.first[::-1]), more.rules[:, :1].shape)
        more = more._replace(rules=np.hstack([first, more.rules]), lengths=more.lengths + 1)
        order = np.argsort(np.append(found.lengths, more.lengths), kind="stable")
        fields: Any = zip(found[:5], more[:5], strict=True)
        return Candidates._make((*(np.concatenate(both)[order] for both in fields), *found[5:]))

    def sums(self, covers: Masks) -> NDArray[np.float32]:
        """The `covered_sums` of the channels as they stand."""
        return covered_sums(self.channels, covers, *self.folds)

    def _grow_together(self, goal: Goal, among: Masks) -> Candidates:
        """As `beam.grow`, with each thread scanning a share of the features."""
        bins, parts = self.sample.bins, self.threads.size
        while len(self._scratches) < parts:
            self._scratches.append(beam.scratch(len(among)))
        planted, shares = beam.plant(goal, among), [(part, parts) for part in range(parts)]
        for length in range(1, goal.longest + 1):
            scan = partial(beam.scan, bins, goal, planted, length, self.offers)
            self.threads.map(scan, self._scratches, shares)
            if not beam.extend(bins, goal, planted, length, self.offers):
                break
        return Candidates._make((*beam.harvest(goal, planted, length), goal.rankings))

    def covered(self, candidates: Candidates) -> tuple[LaneArray, LaneArray]:
        """After `aim_at`: each rule's weighted sum of values, and its weight."""
        total, weight = candidates.sums[:, 0, 0], candidates.sums[:, 0, 1]
        if self.criterion != NEWTON:
            return total, weight + total
        weight = weight / np.maximum(self.variance, 1e-9)
        return total + self.mean * weight, weight

    def enriched(self, candidates: Candidates) -> NDArray[np.bool_]:
        """After `aim_at`: whether a rule's mean is above that of all open rows."""
        total, weight = self.covered(candidates)
        bar = self.mean * weight
        return np.asarray(
            (total > bar + 1e-5 * np.abs(bar)) & (candidates.scores > merit.WORST / 2)
        )

    def _limits(self, label: int, fence: Fence | None) -> NDArray[np.float32]:
        """A table for a growing rule and, if growing can meet more, one for a finished rule."""
        if fence is None:
            return np.zeros((1, merit.LIMITS, WIDTH), dtype=np.float32)
        sample, real, precision = self.sample, self._layers[1], fence.least_precision
        values = sample.target.values(label) * np.any(precision)
        _spread_out(sample.real * fence.strides, values, real)
        weight = covered_sums(real, sample.everywhere()[None], *self.folds)[0, 0, 0]
        growable = np.any(precision) or np.isfinite(fence.most_coverage).any()
        stages = 1 + bool(growable and not fence.throughout)
        limits = np.zeros((stages, merit.LIMITS, WIDTH), dtype=np.float32)
        limits[:, merit.LEAST_WEIGHT] = fence.least_coverage * weight
        limits[:, merit.MOST_WEIGHT] = np.inf
        limits[-1, merit.MOST_WEIGHT] = fence.most_coverage * (weight + 1e-30)
        limits[-1, merit.LEAST_PRECISION] = precision
        limits[-1, merit.CAUTION] = fence.clearance**2 * precision * (1 - precision)
        return limits


@kernel
def _spread_out(
    weights: NDArray[np.float32], values: NDArray[np.float32], layer: LaneArray
) -> None:
    for row in range(len(weights)):
        store(layer, 2 * row, weights[row])
        store(layer, 2 * row + 1, weights[row] * values[row])


@kernel
def _aim(
    values: LaneArray, weights: LaneArray, training: Masks, newton: bool, channels: LaneArray
) -> LaneArray:
    """Returns the mean and the variance of the values, over each lane's training rows."""
    whole = first = second = spread(0.0)
    for row in range(len(training)):
        value, weight = _fetch(values, row), where(training[row], _fetch(weights, row), 0.0)
        whole, first, second = (
            whole + weight,
            first + weight * value,
            second + weight * value * value,
        )
    mean = first / larger(whole, 1e-9)
    variance = larger(second / larger(whole, 1e-9) - mean * mean, 0.0)
    for row in range(len(training)):
        value, weight = _fetch(values, row), _fetch(weights, row)
        store(channels, 2 * row, (value - mean if newton else value) * weight)
        store(channels, 2 * row + 1, (variance if newton else 1.0 - value) * weight)
    moments = np.empty((2, WIDTH), dtype=np.float32)
    store(moments, 0, mean)
    store(moments, 1, variance)
    return moments


@inner
def _fetch(array: NDArray[np.float32], row: int) -> Lanes:
    """As `load`, from an array that may have one column for all the lanes."""
    return load(array, row) if array.shape[1] > 1 else spread(array[row, 0])
