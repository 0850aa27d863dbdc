"""Finding one rule for one class, and judging it by its predicted informativeness."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.search import growth
from rulecast.search.growth import FIELDS, NEWTON, WORST, Beam, Goal
from rulecast.search.lanes import BITS, EVERY_LANE, WIDTH, LaneArray, Masks, zeros
from rulecast.search.sample import Sample, channel_sums

LANES = np.arange(WIDTH)
CONFIDENCE = 2.3  # Standard errors by which a candidate must clear `min_precision` in the search.


@dataclass(frozen=True)
class Settings:
    """A user's wishes, checked, and in the search's own terms."""

    criterion: int
    correction: str
    max_conditions: int
    directions: NDArray[np.int8]  # Per feature, for rules that speak for `label`.
    label: int  # The class whose odds `directions` speak of.
    only: int | None = None  # The one class to make rules for.
    max_rules: int | None = None
    max_total_conditions: int | None = None
    min_coverage: float = 0.0
    min_precision: float = 0.0
    alert_budget: float = 1.0
    beam_width: int = 1
    guided: bool = False

    def unlimited(self) -> "Settings":
        """The same, less the limits on a rule's coverage and precision."""
        return replace(self, min_coverage=0.0, min_precision=0.0, alert_budget=1.0)

    @property
    def strict(self) -> bool:
        """Whether a limit applies that a rule can meet by growing."""
        return self.min_precision > 0 or self.alert_budget < 1

    @property
    def flags_only(self) -> bool:
        """Whether only a rule may predict the class `only`, and the default may not."""
        return self.strict and self.only is not None


class Candidates(NamedTuple):
    """Rules of all lengths. Each is a rule for each lane, or has the score WORST there."""

    rules: list[NDArray[np.int32]]  # Each is conditions by fields by lanes.
    lengths: NDArray[np.int64]
    scores: NDArray[np.float32]
    covers: Masks
    sums: NDArray[np.float32]  # As `channel_sums` gives them.
    totals: NDArray[np.float32]  # The same, over all the rows that were open to the search.


class Choice(NamedTuple):
    """Each lane's rule, taken from among candidates."""

    label: int
    conditions: NDArray[np.int32]  # Lane 0's: conditions by fields.
    lengths: NDArray[np.int64]  # 0 in a lane that has none.
    cover: Masks
    scores: NDArray[np.float32]


def choose(label: int, candidates: Candidates, picks: NDArray[np.intp], valid: Any) -> Choice:
    """Take candidate picks[lane] in each lane where `valid` is true."""
    lanes = np.bincount(picks, BITS * valid).astype(np.uint16)
    cover = np.bitwise_or.reduce(candidates.covers[: len(lanes)] & lanes[:, None])
    scores = np.where(valid, candidates.scores[picks, LANES], 0)
    conditions = candidates.rules[picks[0]][:, :, 0]
    return Choice(label, conditions, candidates.lengths[picks] * valid, cover, scores)


@dataclass
class Finder:
    """The search's memory. It serves one thread."""

    sample: Sample
    settings: Settings
    channels: LaneArray = field(init=False)

    def __post_init__(self) -> None:
        settings = self.settings
        self.rows = len(self.sample.labels)
        layers = 2 if settings.strict or settings.min_coverage > 0 else 1
        self.channels = zeros(2 * layers * self.rows)
        self.work = growth.workspace(self.sample.bins)
        self.everywhere = np.full(self.rows, EVERY_LANE, dtype=np.uint16)
        self.no_handicaps = np.zeros(len(settings.directions), dtype=np.float32)

    def aim_at(self, positive: NDArray[np.bool_], among: Masks) -> None:
        """Fill the channels for telling rows apart, with no earlier rule taken into account."""
        weights, channels = self.sample.weights[:, None], self.channels[: 2 * self.rows]
        np.multiply(positive, weights, out=channels[0::2])
        np.subtract(weights, channels[0::2], out=channels[1::2])
        p, n = channel_sums(channels, among[None], self.sample.training)[0, :2]
        self.rate = rate = p / np.maximum(p + n, 1e-9)
        if self.settings.criterion == NEWTON:
            channels[0::2] -= rate * weights
            np.multiply(rate * (1 - rate), weights, out=channels[1::2])

    def grow(
        self,
        label: int,
        among: Masks,
        longest: int,
        width: int,
        ridge: float,
        *,
        handicaps: NDArray[np.float32] | None = None,
        least_gain: float = 0.0,
        budget: Any = 1.0,
    ) -> Candidates:
        """The beams of each length, on the rows `among`, for the channels as they stand.

        A rule grows on only while each condition adds `least_gain`. `budget` is the largest share
        of the rows that a rule may cover, in each lane.
        """
        sample, settings = self.sample, self.settings
        totals = channel_sums(self.channels, among[None], sample.training)[0]
        limits = np.zeros((6, WIDTH), dtype=np.float32)
        limits[:2] = totals[:2]
        directions = settings.directions if label == settings.label else -settings.directions
        handicaps = self.no_handicaps if handicaps is None else handicaps
        goal = final = Goal(self.channels, limits, settings.criterion, ridge, handicaps, directions)
        if len(self.channels) > 2 * self.rows:
            final = self._limited(goal, label, budget)
        beams = list(self._beams(goal, final, among, longest, width, least_gain))
        covers = np.concatenate([beam.covers for beam in beams])
        return Candidates(
            [rule for beam in beams for rule in beam.rules],
            np.arange(1, len(beams) + 1).repeat(width),
            np.concatenate([beam.scores for beam in beams]),
            covers,
            channel_sums(self.channels, covers, sample.training),
            totals,
        )

    def enriched(self, candidates: Candidates, majority: bool) -> NDArray[np.bool_]:
        """After `aim_at`: whether the class is commoner than among all open rows, or most rows."""
        first, second = candidates.sums[:, 0], candidates.sums[:, 1]
        if self.settings.criterion == NEWTON:
            weight = second / np.maximum(self.rate * (1 - self.rate), 1e-9)
            p = first + self.rate * weight
        else:
            p, weight = first, first + second
        least = np.maximum(self.rate, 0.5) if majority else self.rate
        return np.asarray(p > least * weight * (1 + 1e-5))

    def _limited(self, goal: Goal, label: int, budget: Any) -> Goal:
        """Give `goal` the limit that a rule must meet as it grows; return one with all limits."""
        sample, settings = self.sample, self.settings
        real = self.channels[2 * self.rows :]
        real[0::2], real[1::2] = (
            sample.real[:, None],
            (sample.real * (sample.labels == label))[:, None],
        )
        weight = channel_sums(real, self.everywhere[None], sample.training)[0, 0]
        goal.limits[growth.LEAST_WEIGHT] = settings.min_coverage * weight
        goal.limits[growth.MOST_WEIGHT] = np.inf
        if not settings.strict:
            return goal
        limits, precision = goal.limits.copy(), settings.min_precision
        limits[growth.MOST_WEIGHT] = np.where(budget < 1, budget * weight, np.inf)
        limits[growth.LEAST_PRECISION] = precision
        limits[growth.CAUTION] = CONFIDENCE**2 * precision * (1 - precision)
        return goal._replace(limits=limits)

    def _beams(
        self, goal: Goal, final: Goal, among: Masks, longest: int, width: int, least_gain: float
    ) -> Iterator[Beam]:
        """A rule may pass through a stage that breaks a limit, but only `final` ones are given."""
        start = np.full((1, WIDTH), WORST / 4, dtype=np.float32)
        parents = Beam(np.empty((1, 0, FIELDS, WIDTH), dtype=np.int32), start, among[None])
        for _ in range(longest):
            children = self._extended(goal, parents, width)
            yield children if final is goal else self._extended(final, parents, width)
            growing = children.scores >= parents.scores.min(axis=0) + least_gain
            growing &= children.scores > WORST / 2
            if not growing.any():
                return
            parents = children._replace(
                scores=np.where(growing, children.scores, np.float32(WORST))
            )

    def _extended(self, goal: Goal, parents: Beam, width: int) -> Beam:
        children = Beam(
            np.zeros((width, parents.rules.shape[1] + 1, FIELDS, WIDTH), dtype=np.int32),
            np.full((width, WIDTH), WORST, dtype=np.float32),
            np.zeros((width, self.rows), dtype=np.uint16),
        )
        growth.extend(self.sample.bins, goal, self.sample.training, parents, children, self.work)
        return children
