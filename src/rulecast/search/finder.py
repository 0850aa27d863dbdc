"""Finding one rule for one class, and judging it by its predicted informativeness."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search import growth
from rulecast.search.growth import NEWTON, WORST, Candidates, Goal, Shape, channel_sums
from rulecast.search.lanes import EVERY_LANE, WIDTH, LaneArray, Masks, zeros
from rulecast.search.sample import Sample

Scores = NDArray[np.float32]  # Candidates by lanes.
# The search aims inside a limit, since the forecast that judges a rule is made later. It clears
# `min_precision` by standard errors and `alert_budget` by a share, both more with more `caution`.
CLEARANCE, MORE_CLEARANCE, BUDGET_MARGIN = 2.3, 0.6, 0.03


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
        self.limits = np.zeros((1 + settings.strict, growth.LIMITS, WIDTH), dtype=np.float32)
        self.work = growth.workspace(self.sample.bins)
        self.everywhere = np.full(self.rows, EVERY_LANE, dtype=np.uint16)
        self.no_handicaps = np.zeros(len(settings.directions), dtype=np.float32)

    def aim_at(
        self, positive: NDArray[Any], among: Masks, weights: LaneArray | None = None
    ) -> None:
        """Fill the channels for telling rows apart, with no earlier rule taken into account."""
        weights = self.sample.weights[:, None] if weights is None else weights
        channels = self.channels[: 2 * self.rows]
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
        shape: Shape,
        ridge: float,
        *,
        handicaps: NDArray[np.float32] | None = None,
        training: Masks | None = None,
        budget: Any = 1.0,
    ) -> Candidates:
        """Search the rows `among`, for the channels as they stand.

        `budget` is the largest share of all rows that a rule may cover, in each lane.
        """
        sample, settings = self.sample, self.settings
        if len(self.channels) > 2 * self.rows:
            self._set_limits(label, budget)
        directions = settings.directions if label == settings.label else -settings.directions
        handicaps = self.no_handicaps if handicaps is None else handicaps
        goal = Goal(self.channels, self.limits, settings.criterion, ridge, handicaps, directions)
        training = sample.training if training is None else training
        return Candidates(*growth.grow(sample.bins, goal, shape, training, among, self.work))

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
        real[0::2] = sample.real[:, None]
        real[1::2] = (sample.real * (sample.labels == label))[:, None]
        weight = channel_sums(real, self.everywhere[None], sample.training)[0, 0]
        self.limits[:, growth.LEAST_WEIGHT] = settings.min_coverage * weight
        self.limits[:, growth.MOST_WEIGHT] = np.inf
        clearance = CLEARANCE + MORE_CLEARANCE * settings.caution
        margin = 1 - BUDGET_MARGIN * (1 + settings.caution)
        finished, precision = self.limits[-1], settings.min_precision
        finished[growth.MOST_WEIGHT] = np.where(budget < 1, budget * weight * margin, np.inf)
        finished[growth.LEAST_PRECISION] = precision
        finished[growth.CAUTION] = clearance**2 * precision * (1 - precision)
