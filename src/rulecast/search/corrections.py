"""Predicted informativeness: what a rule's score is worth on rows that did not choose it."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.beam import Candidates
from rulecast.search.choice import Choice, Scores
from rulecast.search.coded import FEATURE, LONGEST_RULE, MEMBERS, NEGATED
from rulecast.search.forecast import Trials, forecast_rules, shortfall
from rulecast.search.lanes import WIDTH, Masks
from rulecast.search.merit import NEWTON, WORST, score_sums
from rulecast.search.sample import Sample
from rulecast.search.target import Estimate, Floats, Tally
from rulecast.search.vectors import above, load, store, where
from rulecast.theory.criteria import CRITERIA

MOST_THEORY_FEATURES = 8

Forecasts = list[tuple[Estimate, float]]  # Each rule's mean value, and its coverage.


class Uncorrected:
    """Takes the training figures at their word. The corrections below each build on it."""

    name: ClassVar[Any] = "none"
    checked = False  # Whether rows are held out, and the labels shuffled, to check the search.
    beam_width = 1  # The least that it can work with.

    def __init__(self, sample: Sample, criterion: int) -> None:
        self.sample, self.criterion = sample, criterion

    @staticmethod
    def scored_by(criterion: int) -> int:
        """The criterion that it uses where this one is asked for."""
        return criterion

    def predict(self, label: int, candidates: Candidates, among: Masks, ridge: float) -> Scores:
        """The predicted score of each candidate in each lane, or WORST where there is no rule."""
        return candidates.scores

    def forecast(self, choices: Sequence[Choice], trials: Trials) -> Forecasts:
        """For each tallied rule, given the choices behind the trials."""
        estimate = self.sample.target.estimate
        return [(estimate(one, one.mean, one.evidence), one.coverage) for one in trials.tallies]

    def theory_precision(self, choice: Choice, counted: Tally) -> float | None:
        """What the theory predicts of a rule, if the theory chose it."""
        return None


class Resampled(Uncorrected):
    """Takes off what the reruns lose on their held-out rows, in this and all earlier searches."""

    name: ClassVar[Any] = "resample"
    checked = True

    def __init__(self, sample: Sample, criterion: int) -> None:
        super().__init__(sample, criterion)
        self._gaps = np.zeros((2, LONGEST_RULE + 1))  # For each length, its `shortfall` so far.

    def predict(self, label: int, candidates: Candidates, among: Masks, ridge: float) -> Scores:
        misses, false_alarms = self._errors(label, candidates, among, ridge)
        # A Newton step follows the training gradient, and earns by the true one.
        if self.criterion == NEWTON:
            return _scaled(candidates.scores, candidates.sums, misses)
        sums, totals = candidates.sums.copy(), candidates.totals[0]
        sums[:, 0, 0] = np.maximum(sums[:, 0, 0] - misses, 0)
        sums[:, 0, 1] = np.minimum(sums[:, 0, 1] + false_alarms, totals[1])
        scores = score_sums(self.criterion, ridge, sums, totals)
        return np.where(candidates.scores > WORST / 2, scores, candidates.scores)

    def _errors(
        self, label: int, candidates: Candidates, among: Masks, ridge: float
    ) -> tuple[Scores, Scores]:
        """What luck added to each candidate's first channel, and took from its second."""
        optimism = _optimism(candidates, self.criterion == NEWTON, ridge, self._gaps)
        return optimism, optimism

    def forecast(self, choices: Sequence[Choice], trials: Trials) -> Forecasts:
        return forecast_rules(self.sample.target, trials)


class Bounded(Resampled):
    """Corrects a rule's counts by the theory's bound, for the family on its features and signs."""

    name: ClassVar[Any] = "bound"
    beam_width = 2  # The theory corrects for given features, so it needs several sets of them.

    def __init__(self, sample: Sample, criterion: int) -> None:
        super().__init__(sample, criterion)
        self._families: dict[Any, tuple[float, float]] = {}

    @staticmethod
    def scored_by(criterion: int) -> int:
        """The theory corrects counts, which a Newton score lacks. The thesis pairs it with gain."""
        return CRITERIA["gain"] if criterion == NEWTON else criterion

    def _errors(
        self, label: int, candidates: Candidates, among: Masks, ridge: float
    ) -> tuple[Scores, Scores]:
        pairs = zip(candidates.rules[..., 0], candidates.lengths, strict=True)
        shares = [self._shares(label, rule[:length], among) for rule, length in pairs]
        mass = candidates.totals[0].sum(axis=0)
        misses, false_alarms = np.array(shares, dtype=np.float32).T[:, :, None] * mass
        return misses, false_alarms

    def theory_precision(self, choice: Choice, counted: Tally) -> float | None:
        misses, false_alarms = self._shares(choice.label, choice.conditions, choice.among)
        reach = self.sample.share(choice.among)
        right = max(counted.mean * counted.coverage - misses * reach, 0)
        wrong = (1 - counted.mean) * counted.coverage + false_alarms * reach
        return float(right / (right + wrong or 1))

    def _shares(
        self, label: int, conditions: NDArray[np.int32], among: Masks
    ) -> tuple[float, float]:
        """The corrections to the misses and the false alarms, as shares of the open rows."""
        from rulecast.theory.predicted import count_corrections

        bins, rows = self.sample.bins, np.flatnonzero(among & 1)
        family: dict[tuple[int, ...], Any] = {}
        for condition in conditions[:MOST_THEORY_FEATURES]:
            feature, members = int(condition[FEATURE]), condition[MEMBERS:]
            codes, negated = bins.codes[feature, rows], int(condition[NEGATED])
            if bins.many[feature]:  # Its rows were ranked without their own labels.
                continue
            if bins.ordered[feature]:
                family[feature, negated] = codes
            else:  # The set of categories is taken as given: one column of in and out.
                family[feature, negated, *members.tolist()] = ~np.isin(codes, members)
        if not family:
            return 0.0, 0.0
        key = (label, len(rows), frozenset(family))
        if key not in self._families:
            names = {code: name for name, code in CRITERIA.items()}
            self._families[key] = count_corrections(
                np.column_stack(list(family.values())).astype(np.int64),
                self.sample.target.values(label)[rows] == 1,
                [">=" if part[1] else "<=" for part in family],
                self.name,
                names[self.criterion],
            )
        return self._families[key]


class Expected(Bounded):
    """The same, by the theory's expected overfitting."""

    name = "expected"


CORRECTIONS = {kind.name: kind for kind in (Resampled, Bounded, Expected, Uncorrected)}


@kernel
def _optimism(candidates: Candidates, newton: bool, ridge: float, gaps: Floats) -> Scores:
    """How much of each candidate's first channel is luck, going by the reruns of its length."""
    sums, totals, lengths = candidates.sums, candidates.totals, candidates.lengths
    optimism = np.empty((len(lengths), WIDTH), dtype=np.float32)
    for place in range(len(lengths)):
        for lane in range(WIDTH):
            first, mass = sums[place, 0, 0, lane], sums[place, 0, 1, lane]
            held_first, held_mass = sums[place, 1, 0, lane], sums[place, 1, 1, lane]
            if newton:
                noise = math.sqrt(mass + ridge)
                # Held-out gradients do not sum to zero, and the default would absorb that.
                held_first -= held_mass * totals[1, 0, lane] / (totals[1, 1, lane] + 1e-9)
            else:
                noise = math.sqrt((first + 1) * (mass + 1) / (first + mass + 2))
                mass, held_mass = first + mass, held_first + held_mass
            gap, evidence = shortfall(first, mass + 1e-3, held_first, held_mass, noise)
            gaps[0, lengths[place]] += gap
            gaps[1, lengths[place]] += evidence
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
        score, gradient = load(scores, place), load(sums, 4 * place)
        left = 1.0 - load(optimism, place) / gradient
        store(scaled, place, where(above(score, 0.0) & above(gradient, 1e-6), score * left, score))
    return scaled
