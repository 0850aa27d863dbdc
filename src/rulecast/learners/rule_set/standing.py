"""Whether a rule is true when read alone, and does not only offset other rules."""

from typing import Any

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
    """A number's rule only adds an amount, and claims nothing of its rows, so any will do."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.folds = sample, Folds(sample.folds.training, 0 * sample.folds.testing)
        self.judged = isinstance(sample.target, Classes)
        # What a group's rows share moves a rule and the base rate alike. The weights allow for it.
        self.unit = min(1.0, float(sample.real.sum() / sample.weights.sum())) ** 0.5
        self._outcomes: dict[int, tuple[LaneArray, LaneArray]] = {}

    def alone(self, label: int, covers: Masks, strict: Any = True) -> NDArray[np.bool_]:
        """Covers by lanes, on each lane's training rows. Unless `strict`, any lift will do."""
        channels, rate = self._outcomes_of(label)
        rows, hits = covered_sums(channels, covers, *self.folds)[:, 0].swapaxes(0, 1)
        if not self.judged:
            return np.asarray(rows > 0)
        error = self.unit * np.sqrt(rate * (1 - rate) * (rows + PRIOR_ROWS))
        return np.asarray(hits - rate * rows > strict * CLEARANCE * error)

    def fence(
        self, label: int, least_coverage: float, strides: Singles, strict: Any
    ) -> Fence | None:
        """Nearly the same, for the search."""
        if not self.judged:
            return Fence(least_coverage, np.inf, 0.0, 0.0) if least_coverage else None
        rate, clearance = self._outcomes_of(label)[1], self.unit * (CLEARANCE + MARGIN)
        return Fence(least_coverage, np.inf, rate, strict * clearance, True, strides)

    def _outcomes_of(self, label: int) -> tuple[LaneArray, LaneArray]:
        """Each row's weight and its weight as a case, and each lane's base rate."""
        if label not in self._outcomes:
            real, everywhere = self.sample.real, self.sample.everywhere()[None]
            channels = np.stack([real, real * self.sample.target.values(label)], axis=1)[:, :, None]
            rows, cases = covered_sums(channels, everywhere, *self.folds)[0, 0]
            self._outcomes[label] = channels, (cases / (rows + 1e-9)).clip(0, 1)
        return self._outcomes[label]
