"""Predicted informativeness: what a rule's score is worth on rows that did not choose it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.search.finder import Candidates, Settings
from rulecast.search.growth import FEATURE, MEMBERS, NEGATED, NEWTON, WORST, score_counts
from rulecast.search.lanes import WIDTH, Masks
from rulecast.search.sample import Sample
from rulecast.theory.criteria import CRITERIA

CORRECTIONS = ("resample", "bound", "expected", "none")
MEMORY = 0.9  # The reruns of one search are too few, so those of earlier ones count too.
MOST_THEORY_FEATURES = 8


@dataclass
class Corrector:
    """Predicts scores by the user's `correction`, and learns from each search that it sees."""

    sample: Sample
    settings: Settings

    def __post_init__(self) -> None:
        # For each length: how far held-out rates fell short, and that in standard errors of 1.
        self._shortfalls = np.zeros((2, self.settings.max_conditions + 1))
        self._families: dict[Any, tuple[float, float]] = {}

    def predict(
        self, label: int, candidates: Candidates, among: Masks, ridge: float
    ) -> NDArray[np.float32]:
        """Candidates by lanes: the predicted score, or WORST where there is no rule."""
        if self.settings.correction == "none":
            return candidates.scores
        first, second = candidates.sums[:, 0], candidates.sums[:, 1]
        totals, newton = candidates.totals, self.settings.criterion == NEWTON
        if self.settings.correction == "resample":
            misses = false_alarms = self._resampled(candidates, ridge)
        else:
            shares = np.array(
                [self.shares(label, rule[:, :, 0], among) for rule in candidates.rules]
            )
            # In a logistic fit, the gradients' sizes sum to about twice the curvature.
            mass = 2 * totals[1] if newton else totals[0] + totals[1]
            misses, false_alarms = shares[:, :1] * mass, shares[:, 1:] * mass
            misses = misses + false_alarms if newton else misses
        if newton:  # The step is taken from the training gradient, and earns by the predicted one.
            scores = candidates.scores * (1 - misses / np.maximum(first, 1e-9) * (first > 0))
        else:
            counts = np.empty((len(first), 2, WIDTH), dtype=np.float32)
            counts[:, 0] = np.maximum(first - misses, 0)
            counts[:, 1] = np.minimum(second + false_alarms, totals[1])
            scores = np.empty_like(candidates.scores)
            score_counts(self.settings.criterion, ridge, counts.reshape(-1, WIDTH), totals, scores)
        return np.where(candidates.scores > WORST / 2, scores, candidates.scores)

    def _resampled(self, candidates: Candidates, ridge: float) -> NDArray[Any]:
        """How much of each candidate's first channel is luck, going by the reruns of its length."""
        first, mass, held_first, held_mass = candidates.sums.transpose(1, 0, 2)
        if self.settings.criterion == NEWTON:
            noise = np.sqrt(mass + ridge)
            # Held-out gradients do not sum to zero, and the default would absorb that.
            held_first = held_first - held_mass * candidates.totals[2] / (
                candidates.totals[3] + 1e-9
            )
        else:
            noise = np.sqrt((first + 1) * (mass + 1) / (first + mass + 2))
            mass, held_mass = first + mass, held_first + held_mass
        # Each rerun counts by its standard error, so that a tiny rule weighs as much as a large one.
        ratio = held_mass / (mass + 1e-9)
        found = ((ratio * first - held_first) / noise).sum(axis=1), ratio.sum(axis=1)
        size = self._shortfalls.shape[1]
        self._shortfalls *= MEMORY
        self._shortfalls += [np.bincount(candidates.lengths, part, size) for part in found]
        optimism = np.maximum.accumulate(self._shortfalls[0] / (self._shortfalls[1] + 1e-9))
        return np.asarray(optimism[candidates.lengths, None] * noise)

    def shares(
        self, label: int, conditions: NDArray[np.int32], among: Masks
    ) -> tuple[float, float] | None:
        """The theory's two corrections, for the family of all rules on these features and signs."""
        if self.settings.correction not in ("bound", "expected"):
            return None
        from rulecast.theory.predicted import count_corrections

        bins, rows = self.sample.bins, np.flatnonzero(among & 1)
        family: dict[tuple[int, ...], Any] = {}
        for condition in conditions[:MOST_THEORY_FEATURES]:
            feature, members = int(condition[FEATURE]), condition[MEMBERS:]
            codes, negated = bins.codes[feature, rows], int(condition[NEGATED])
            if bins.ordered[feature]:
                family[feature, negated] = codes
            else:  # The set of categories is taken as given: one column of in and out.
                family[feature, negated, *members.tolist()] = ~np.isin(codes, members)
        key = (label, len(rows), frozenset(family))
        if key not in self._families:
            names = {code: name for name, code in CRITERIA.items()}
            correction: Any = self.settings.correction
            self._families[key] = count_corrections(
                np.column_stack(list(family.values())).astype(np.int64),
                self.sample.labels[rows] == label,
                [">=" if part[1] else "<=" for part in family],
                correction,
                names.get(self.settings.criterion, "accuracy"),
            )
        return self._families[key]
