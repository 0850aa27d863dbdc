"""Finding one rule for one class, and judging it by its predicted informativeness."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search import growth
from rulecast.search.growth import NEWTON, WORST, Candidates, Goal, channel_sums
from rulecast.search.lanes import (
    EVERY_LANE,
    WIDTH,
    LaneArray,
    Masks,
    empty,
    fetch,
    larger,
    spread,
    store,
    where,
)
from rulecast.search.layout import Layout
from rulecast.search.sample import Sample
from rulecast.threads import ALONE, Threads

Scores = NDArray[np.float32]  # Candidates by lanes.
# The search aims inside a limit, since the forecast that judges a rule is made later. It clears
# `min_precision` by standard errors and `alert_budget` by a share, both more with more `caution`.
CLEARANCE, MORE_CLEARANCE, BUDGET_MARGIN = 2.3, 0.6, 0.03
SHARED_CELLS = 800_000  # On a smaller scan, waking another thread costs what it saves.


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
    caution: int = 0

    def unlimited(self) -> "Settings":
        """The same, less the limits on a rule's coverage and precision."""
        return replace(self, min_coverage=0.0, min_precision=0.0, alert_budget=1.0)

    def room(self, used: int) -> int:
        """The most conditions that the next rule may have, after so many in all."""
        if self.max_total_conditions is None:
            return self.max_conditions
        return min(self.max_conditions, self.max_total_conditions - used)

    @property
    def strict(self) -> bool:
        """Whether a limit applies that a rule can meet by growing."""
        return self.min_precision > 0 or self.alert_budget < 1

    @property
    def flags_only(self) -> bool:
        """Whether only a rule may predict the class `only`, and the default may not."""
        return self.strict and self.only is not None


class Shape(NamedTuple):
    """How far to search; see `Goal`."""

    longest: int
    width: int = 1
    least_gain: float = 0.0


class Choice(NamedTuple):
    """Each lane's rule, taken from among candidates."""

    label: int
    merit: float  # The mean over the lanes, or -inf where lane 0 has no rule.
    conditions: NDArray[np.int32]  # Lane 0's: conditions by fields.
    lengths: NDArray[np.int64]  # 0 in a lane that has none.
    cover: Masks


def choose(label: int, candidates: Candidates, worth: Scores, merits: Scores) -> Choice:
    """Take each lane's candidate of most `worth`, which is WORST for those that will not do."""
    pick, merit, lengths, cover = _choose(candidates.lengths, candidates.covers, worth, merits)
    return Choice(label, merit, candidates.rules[pick, : lengths[0], :, 0], lengths, cover)


@kernel
def _choose(
    lengths: NDArray[np.int64], covers: Masks, worth: Scores, merits: Scores
) -> tuple[int, float, NDArray[np.int64], Masks]:
    lanes, chosen = np.zeros(len(covers), dtype=np.uint16), np.zeros(WIDTH, dtype=np.int64)
    total, count = 0.0, 0
    for lane in range(WIDTH - 1, -1, -1):
        pick = 0
        for place in range(len(covers)):
            pick = place if worth[place, lane] > worth[pick, lane] else pick
        if worth[pick, lane] > WORST / 2:
            lanes[pick] |= 1 << lane
            chosen[lane] = lengths[pick]
            total, count = total + merits[pick, lane], count + 1
    cover = np.zeros(covers.shape[1], dtype=np.uint16)
    for place in range(len(covers)):
        taken = lanes[place]
        for row in range(len(cover) if taken else 0):
            cover[row] |= covers[place, row] & taken
    return pick, total / count if chosen[0] else -np.inf, chosen, cover


@kernel
def _aim(
    positive: LaneArray, weights: LaneArray, training: Masks, newton: bool, channels: LaneArray
) -> LaneArray:
    """Returns the share of positives among each lane's training rows."""
    hits, weight = spread(0.0), spread(0.0)
    for row in range(len(training)):
        trained = where(training[row], fetch(weights, row), 0.0)
        hits, weight = hits + fetch(positive, row) * trained, weight + trained
    rate = hits / larger(weight, 1e-9)
    for row in range(len(training)):
        own, weight = fetch(positive, row), fetch(weights, row)
        store(channels, 2 * row, (own - rate if newton else own) * weight)
        store(channels, 2 * row + 1, (rate * (1.0 - rate) if newton else 1.0 - own) * weight)
    rates = np.empty(WIDTH, dtype=np.float32)
    store(rates, 0, rate)
    return rates


class Finder:
    """The search's memory. It serves one search at a time."""

    def __init__(
        self,
        sample: Sample,
        settings: Settings,
        threads: Threads = ALONE,
        layout: Layout | None = None,
    ) -> None:
        self.sample, self.settings, self.layout = sample, settings, layout or Layout(sample)
        self.threads = threads
        self.training = self.layout.training.copy()  # Its user may thin it between searches.
        self.rows = len(self.training)
        layers = 2 if settings.strict or settings.min_coverage > 0 else 1
        self.channels = empty(2 * layers * self.rows)
        self.limits = np.zeros((1 + settings.strict, growth.LIMITS, WIDTH), dtype=np.float32)
        self.offers = np.empty(0, dtype=np.float32)
        self.scratches = [growth.scratch(len(sample.labels))]
        self.everywhere = np.full(self.rows, EVERY_LANE, dtype=np.uint16)
        self.no_handicaps = np.zeros(len(settings.directions), dtype=np.float32)

    def aim_at(
        self, positive: NDArray[Any], among: Masks, weights: LaneArray | None = None
    ) -> None:
        """Fill the channels for telling rows apart, with no earlier rule taken into account."""
        self.rate = _aim(
            positive.astype(np.float32, copy=False).reshape(self.rows, -1),
            self.layout.spread(self.sample.weights) if weights is None else weights,
            among & self.training,
            self.settings.criterion == NEWTON,
            self.channels,
        )

    def grow(
        self,
        label: int,
        among: Masks,
        shape: Shape,
        ridge: float,
        *,
        handicaps: NDArray[np.float32] | None = None,
        budget: Any = 1.0,
    ) -> Candidates:
        """Search the rows `among`, for the channels as they stand.

        `budget` is the largest share of all rows that a rule may cover, in each lane.
        """
        settings, bins, blocks = self.settings, self.sample.bins, self.layout.blocks
        if len(self.channels) > 2 * self.rows:
            self._set_limits(label, budget)
        if len(self.offers) < shape.width:
            size = (shape.width, len(self.limits), len(bins.codes), growth.FIELDS)
            self.offers = empty(math.prod(size)).reshape(*size, WIDTH)
        goal = Goal(
            self.channels,
            self.training,
            self.limits,
            settings.criterion,
            ridge,
            self.no_handicaps if handicaps is None else handicaps,
            settings.directions if label == settings.label else -settings.directions,
            *shape,
        )
        if self.threads.size > 1 and self.layout.work * shape.width >= SHARED_CELLS:
            return self._grow_together(goal, among)
        return Candidates(*growth.grow(bins, blocks, goal, among, self.offers, self.scratches[0]))

    def _grow_together(self, goal: Goal, among: Masks) -> Candidates:
        """As `growth.grow`, with each thread scanning a share of the features."""
        bins, blocks, parts = self.sample.bins, self.layout.blocks, self.threads.size
        while len(self.scratches) < parts:
            self.scratches.append(growth.scratch(len(self.sample.labels)))
        beam, shares = growth.plant(blocks, goal, among), [(part, parts) for part in range(parts)]
        for length in range(1, goal.longest + 1):
            scan = partial(growth.scan, bins, blocks, goal, beam, length, self.offers)
            self.threads.map(scan, self.scratches, shares)
            if not growth.extend(bins, blocks, goal, beam, length, self.offers):
                break
        return Candidates(*growth.harvest(blocks, goal, beam, length))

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

    def _set_limits(self, label: int, budget: Any) -> None:
        sample, settings = self.sample, self.settings
        real = self.channels[2 * self.rows :]
        real[0::2] = self.layout.spread(sample.real)
        real[1::2] = self.layout.spread(sample.real * (sample.labels == label))
        weight = channel_sums(real, self.everywhere[None], self.training, self.layout.sharded)[0, 0]
        self.limits[:, growth.LEAST_WEIGHT] = settings.min_coverage * weight
        self.limits[:, growth.MOST_WEIGHT] = np.inf
        clearance = CLEARANCE + MORE_CLEARANCE * settings.caution
        margin = 1 - BUDGET_MARGIN * (1 + settings.caution)
        finished, precision = self.limits[-1], settings.min_precision
        finished[growth.MOST_WEIGHT] = np.where(budget < 1, budget * weight * margin, np.inf)
        finished[growth.LEAST_PRECISION] = precision
        finished[growth.CAUTION] = clearance**2 * precision * (1 - precision)
