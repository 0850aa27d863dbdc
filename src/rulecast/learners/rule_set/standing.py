"""Whether a rule is true when read alone, and does not only offset other rules."""

import numpy as np
from numpy.typing import NDArray

from rulecast.search.finder import Fence
from rulecast.search.folds import Folds, covered_sums
from rulecast.search.lanes import LaneArray, Masks
from rulecast.search.sample import Sample
from rulecast.search.target import Singles
from rulecast.targets.classes import Classes

CLEARANCE = 1.5  # The standard errors by which its precision must be above its class's base rate,
PRIOR_ROWS = 4  # with so many more rows in that error, lest two or three rows make a rule.
MARGIN = 0.3  # The search adds no such rows, and aims so much higher instead.


class Standing:
    def __init__(self, sample: Sample) -> None:
        self.sample, self.folds = sample, Folds(sample.folds.training, 0 * sample.folds.testing)
        self._outcomes: dict[int, tuple[LaneArray, LaneArray]] = {}

    def alone(self, label: int, covers: Masks) -> NDArray[np.bool_]:
        """Covers by lanes, on each lane's training rows.

        A number's rule makes no claim about its rows, but only adds an amount.
        """
        channels, rate = self._outcomes.get(label) or self._outcomes_of(label)
        rows, hits = covered_sums(channels, covers, *self.folds)[:, 0].swapaxes(0, 1)
        if not isinstance(self.sample.target, Classes):
            return np.asarray(rows > 0)
        error = np.sqrt(rate * (1 - rate) * (rows + PRIOR_ROWS))
        return np.asarray(hits - rate * rows > CLEARANCE * error)

    def fence(self, label: int, least_coverage: float, strides: Singles) -> Fence | None:
        """Nearly the same, for the search."""
        if not isinstance(self.sample.target, Classes):
            return Fence(least_coverage, np.inf, 0.0, 0.0) if least_coverage else None
        rate = (self._outcomes.get(label) or self._outcomes_of(label))[1]
        return Fence(least_coverage, np.inf, rate, CLEARANCE + MARGIN, True, strides)

    def _outcomes_of(self, label: int) -> tuple[LaneArray, LaneArray]:
        real, values = self.sample.real, self.sample.target.values(label)
        channels = np.stack([real, real * values], axis=1)[:, :, None]
        rows, cases = covered_sums(channels, self.sample.everywhere()[None], *self.folds)[0, 0]
        self._outcomes[label] = channels, (cases / (rows + 1e-9)).clip(0, 1)
        return self._outcomes[label]
