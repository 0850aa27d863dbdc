"""What the search and the learners need to know of a target. `rulecast.targets` has the kinds.

A rule speaks for a *label*: a class, or the low or the high side of a number. Each row has a
*value* for each label, and a good rule covers rows of high value. Values have a variance of a
quarter or less, as a class's 0 and 1 do, so that one ridge suits all targets.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.conditions import Condition
from rulecast.rules.model import AccuracyForecast, ErrorForecast, Model
from rulecast.rules.rule import AnyRule
from rulecast.search.choice import Choice
from rulecast.search.folds import Folds
from rulecast.search.lanes import LaneArray
from rulecast.search.pool import Pool, Stage

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]


class Estimate(NamedTuple):
    """A mean, its 90% interval, and the independent rows that would give so wide an interval."""

    value: float
    interval: tuple[float, float]
    evidence: float


class Tally(NamedTuple):
    """A rule, and what it does on the whole training table."""

    label: int
    conditions: tuple[Condition, ...]
    moments: Floats  # The means of its rows' values, of their squares and of their cubes.
    coverage: float
    rows: int
    evidence: float  # As many independent, unweighted rows would tell as much.
    by_stratum: Floats  # The covered weight.
    cover: NDArray[np.uint8]  # A bit for each row of the examples.
    # If most rows stay in an engine: how it was asked for these, and their `swings.by_span`.
    among: Any = None
    by_span: Floats | None = None

    @property
    def mean(self) -> float:
        return float(self.moments[0])


class Vote(Protocol):
    """The scores that a pool's rules give each row in each lane, under a target's loss."""

    pool: Pool
    length_power: float  # A rule's score is divided by its length to this power.
    sharpness: float = 1.0  # The first deviation of the noise over today's, where it scales scores.
    tempers: bool = False  # Whether a search's channels hold wild rows back, as no weight may.
    longest_step: float  # A Newton step on a weight is trusted only so far.
    tolerance: float  # The share by which the held-out loss may rise again before the set ends.

    def ridge(self, unexplained: float, easing: float = 1.0) -> float:
        """The penalty on a weight, once this share of the first held-out loss is left.

        Its part that holds back noise is multiplied by `easing`.
        """

    def fill_channels(
        self, label: int, newton: bool, turn: int, channels: LaneArray, folds: Folds
    ) -> Singles:
        """The loss's gradient and curvature, or else the gradient split by its sign.

        With a `turn` of 0 or more, it may temper the gradient, or thin the `folds` and let some
        rows stand for others. It returns how many rows each stands for.
        """

    def move(self, entries: NDArray[np.int64], steps: LaneArray) -> None:
        """Add to weights, in each lane. Past two labels, the entries must all be for one."""

    def learn_from(self, teacher: Any, trust: float) -> None:
        """Fit to another vote's answers, by this share, and to the outcomes by the rest."""

    def assess(self) -> tuple[float, Floats]:
        """The reruns' held-out loss, and the performance that `Target.forecast` takes."""

    def opinions(self) -> Singles:
        """Labels by rows: each row's expected value, by the reruns that held it out."""


class Target(Protocol):
    """The rows' outcomes."""

    labels: int  # How many there are.
    strata: NDArray[np.int64]  # Rows of like outcome, which folds and samples share out evenly.
    costs: Floats  # For each stratum: how much more its rows weigh in a fit.
    neutral: tuple[float, float]  # The mean and mean square of a value that nothing is known of.
    smoothing: float = 1.0  # How far a rule's mean is drawn toward that, and toward all rows' mean.
    notes: tuple[str, ...] = ()

    def take(self, rows: NDArray[np.intp]) -> Self:
        """The same target, on some of its rows."""

    def of(self, outcomes: NDArray[Any]) -> Self:
        """The same target, on other rows of its table."""

    def restated(self, sums: Floats) -> Self:
        """With the rates or the mean of a larger table: strata by its weight and `statistics`."""

    def in_full(self, label: int) -> Singles:
        """The `values`, with the long tail that the search clips: often what moves in time."""
        return self.values(label)

    def keys(self) -> NDArray[np.int64]:
        """Integers that are equal where the outcomes are."""

    def values(self, label: int) -> Singles:
        """Each row's value, as the search sees it."""

    def deviations(self, weights: Floats) -> Floats:
        """Each row's squared distance from the weighted mean outcome."""

    def scatter(self, weights: Floats, groups: NDArray[np.intp]) -> float:
        """The sum of the squares of each group's total weighted distance from that mean."""

    def statistics(self, weights: Floats) -> list[Floats]:
        """What to sum over a rule's rows, beside their weight, for `moments`."""

    def moments(self, labels: NDArray[np.intp], sums: Floats) -> Floats:
        """Each rule's sums of its values' first three powers.

        `sums` is rules by strata by their weight and statistics.
        """

    def tilt(self, labels: Any, means: Any) -> Any:
        """How many times more rules of these means tell than the spread of their weights says."""
        return 1.0

    def estimate(self, tally: Tally, value: float, evidence: float) -> Estimate:
        """A forecast of a rule's mean value, with its interval."""

    def rule(self, tally: Tally, estimate: Estimate, coverage: float) -> AnyRule:
        """A rule with its figures, in the user's terms."""

    def vote(self, weights: Singles, real: Singles, folds: Folds, room: int) -> Vote:
        """The vote of the defaults alone, with room for so many rules."""

    def stated(self, stages: list[Stage], rules: list[Choice], real: Singles) -> list[Stage]:
        """A vote's stages with their numbers as a model prints them, given its rules."""

    def forecast(self, performance: Floats, evidence: float) -> AccuracyForecast | ErrorForecast:
        """What to expect of a whole model on new rows."""

    def rule_set(self, rules: Sequence[Any], **fields: Any) -> Model:
        """The model in which these rules vote, given the fields that every model has."""
