"""Predicted informativeness: what a rule's score is worth on rows that did not choose it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.finder import Scores, Settings
from rulecast.search.growth import (
    FEATURE,
    MEMBERS,
    NEGATED,
    NEWTON,
    WORST,
    Candidates,
    score_sums,
)
from rulecast.search.lanes import WIDTH, Masks, above, load, store, where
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
        # For each length: the held-out shortfalls in standard errors, and the evidence for them.
        self._gaps = np.zeros((2, self.settings.max_conditions + 1))
        self._families: dict[Any, tuple[float, float]] = {}

    def predict(self, label: int, candidates: Candidates, among: Masks, ridge: float) -> Scores:
        """The predicted score of each candidate in each lane, or WORST where there is no rule."""
        correction, criterion = self.settings.correction, self.settings.criterion
        if correction == "none":
            return candidates.scores
        if correction == "resample":
            misses = false_alarms = _optimism(candidates, criterion == NEWTON, ridge, self._gaps)
        else:
            pairs = zip(candidates.rules[..., 0], candidates.lengths, strict=True)
            shares = [self.shares(label, rule[:length], among) for rule, length in pairs]
            # In a logistic fit, the gradients' sizes sum to about twice the curvature.
            mass = candidates.totals[1] + candidates.totals[int(criterion == NEWTON)]
            misses, false_alarms = np.array(shares, dtype=np.float32).T[:, :, None] * mass
            misses = misses + false_alarms if criterion == NEWTON else misses
        first = candidates.sums[:, 0]
        if criterion == NEWTON:
            # The step follows the training gradient, and earns by the true one.
            return _scaled(candidates.scores, candidates.sums, misses)
        counts = np.empty((len(first), 2, WIDTH), dtype=np.float32)
        counts[:, 0] = np.maximum(first - misses, 0)
        counts[:, 1] = np.minimum(candidates.sums[:, 1] + false_alarms, candidates.totals[1])
        scores = score_sums(criterion, ridge, counts, candidates.totals)
        return np.where(candidates.scores > WORST / 2, scores, candidates.scores)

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


@kernel
def _optimism(
    candidates: Candidates, newton: bool, ridge: float, gaps: NDArray[np.float64]
) -> Scores:
    """How much of each candidate's first channel is luck, going by the reruns of its length."""
    sums, totals, lengths = candidates.sums, candidates.totals, candidates.lengths
    optimism = np.empty((len(lengths), WIDTH), dtype=np.float32)
    for length in range(gaps.shape[1]):
        gaps[0, length] *= MEMORY
        gaps[1, length] *= MEMORY
    for place in range(len(lengths)):
        for lane in range(WIDTH):
            first, mass = sums[place, 0, lane], sums[place, 1, lane]
            held_first, held_mass = sums[place, 2, lane], sums[place, 3, lane]
            if newton:
                noise = math.sqrt(mass + ridge)
                # Held-out gradients do not sum to zero, and the default would absorb that.
                held_first -= held_mass * totals[2, lane] / (totals[3, lane] + 1e-9)
            else:
                noise = math.sqrt((first + 1) * (mass + 1) / (first + mass + 2))
                mass, held_mass = first + mass, held_first + held_mass
            ratio = held_mass / (mass + 1e-3)
            gaps[0, lengths[place]] += (ratio * first - held_first) / noise
            gaps[1, lengths[place]] += ratio
            optimism[place, lane] = noise
    luck = 0.0
    for place in range(len(lengths)):  # A longer rule never has less.
        luck = max(luck, gaps[0, lengths[place]] / (gaps[1, lengths[place]] + 1e-9))
        store(optimism, place, load(optimism, place) * luck)
    return optimism


@kernel
def _scaled(scores: Scores, sums: NDArray[np.float32], optimism: Scores) -> Scores:
    """Newton scores, cut by the share of their gradient that is luck."""
    scaled = np.empty((len(scores), WIDTH), dtype=np.float32)
    for place in range(len(scores)):
        score, gradient = load(scores, place), load(sums[place], 0)
        left = 1.0 - load(optimism, place) / gradient
        store(scaled, place, where(above(score, 0.0) & above(gradient, 1e-6), score * left, score))
    return scaled
