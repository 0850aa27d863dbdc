"""The record of a growing rule set: lane 0's distinct rules, and their weights at each stage."""

from bisect import bisect_left
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from rulecast.search.corrections import Corrector
from rulecast.search.decoding import Decoder, reads_better_reversed
from rulecast.search.finder import Choice, Settings
from rulecast.search.forecast import drawn_to_own
from rulecast.search.growth import FEATURE, NEGATED
from rulecast.search.lanes import EVERY_LANE
from rulecast.search.layout import Layout
from rulecast.search.outcome import (
    Opinions,
    Outcome,
    Stage,
    counts,
    found_of,
    trial_of,
)
from rulecast.search.sample import Sample

RULES_PER_CLASS = 20  # Unless the user gives `max_rules`.
DECIMALS = 3  # Of weights, so that the printed model is the model.


class Ledger:
    def __init__(self, sample: Sample, settings: Settings, layout: Layout) -> None:
        self.sample, self.settings, self.layout = sample, settings, layout
        self.everywhere = np.full(len(sample.labels), EVERY_LANE, dtype=np.uint16)
        self.totals = counts(sample, self.everywhere)
        self.choices: list[Choice] = []
        self.labels: list[int] = []  # The class that each will be printed for.
        self.size = 0  # Their conditions.
        self._per_class = [0] * sample.classes
        self._places: dict[tuple[int, bytes], int] = {}
        self._voters: list[tuple[int, int]] = []  # Each one's class, and its place in `choices`.
        self._records: list[tuple[int, list[float], NDArray[np.float32]]] = []

    def enter(self, choice: Choice) -> None:
        """Add a voter. One that splits the rows as an earlier rule does is merged into it."""
        # Of two classes, a rule for one is the opposite rule for the other.
        paired = self.sample.classes == 2
        key = (
            0 if paired else choice.label,
            self.layout.key(choice.cover, paired and choice.label == 1),
        )
        if key not in self._places:
            self._places[key] = len(self.choices)
            choice = choice._replace(cover=self.layout.by_row(choice.cover))
            self.choices.append(choice)
            self.labels.append(choice.label ^ self._is_reversed(choice))
            self._per_class[self.labels[-1]] += 1
            ordered = self.sample.bins.ordered
            # Two thresholds on one side of one column will be printed as one.
            self.size += len(
                {
                    (part[FEATURE], part[NEGATED]) if ordered[part[FEATURE]] else tuple(part)
                    for part in choice.conditions.tolist()
                }
            )
        self._voters.append((choice.label, self._places[key]))

    def is_full(self, label: int) -> bool:
        return self.settings.max_rules is None and self._per_class[label] >= RULES_PER_CLASS

    def record(self, right: list[float], weights: NDArray[np.float32]) -> None:
        """Note a stage: `assess`'s right answers, and lane 0's defaults and voters' weights."""
        self._records.append((len(self.choices), right, weights.copy()))

    def outcome(self, last: int, corrector: Corrector, opinions: Opinions) -> Outcome:
        """The rules up to a stage, less those whose weight is zero there."""
        records = self._records[: last + 1]
        count, decoder = records[-1][0], Decoder(self.sample)
        printed = list(map(_as_printed, self.choices[:count], self.labels)) + self.choices[count:]
        defaults, weights = self._merged([record[2] for record in records], count)
        active = weights[-1] > 0
        trained_rows, held_rows = (self.totals[:, :, 1:].sum(axis=(1, 2)) + 1e-9).tolist()
        rows, stages = float(self.totals[0, :, 0].sum()), []
        whole = weights[:, ~active].sum(axis=1) == 0  # Else a stage leans on a dropped rule.
        places = np.flatnonzero(active).tolist()
        answers = zip(records, defaults.tolist(), weights[:, active].tolist(), strict=True)
        for (rules, (held, trained, own), _), default, row in compress(answers, whole):
            kept = bisect_left(places, rules)
            accuracies = drawn_to_own(own / rows, held / held_rows, trained / trained_rows, rows)
            stages.append(Stage(kept, *accuracies, tuple(default), tuple(row[:kept])))
        found = []
        for place, weight in zip(places, stages[-1].weights, strict=True):
            choice = self.choices[place]
            shares = corrector.shares(choice.label, choice.conditions, self.everywhere)
            found.append(found_of(decoder, printed[place], shares, opinions, weight=weight))
        tried = [printed[place] for place in places] + printed[count:]
        rerun = self.settings.correction != "none"
        return Outcome(
            found, stages, [trial_of(self.sample, one, self.totals) for one in tried if rerun]
        )

    def _merged(
        self, stages: list[NDArray[np.float32]], rules: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Stages by classes, and stages by rules: the defaults and the weights."""
        classes = self.sample.classes
        values = np.zeros((len(stages), len(stages[-1])))
        for row, stage in zip(values, stages, strict=True):
            row[: len(stage)] = stage
        defaults, weights = values[:, :classes], np.zeros((len(stages), rules))
        for (label, place), column in zip(self._voters, values.T[classes:], strict=False):
            weights[:, place] += column
            if label != self.labels[place]:
                defaults[:, label] += column
        defaults = defaults - defaults.min(axis=1, keepdims=True)
        return defaults.round(DECIMALS), weights.round(DECIMALS)

    def _is_reversed(self, choice: Choice) -> bool:
        return (
            reads_better_reversed(self.sample, choice)
            and not self.is_full(1 - choice.label)
            and self.sample.share(~choice.cover) >= self.settings.min_coverage
        )


def _as_printed(choice: Choice, label: int) -> Choice:
    if label == choice.label:
        return choice
    conditions = choice.conditions.copy()
    conditions[:, NEGATED] ^= 1
    return choice._replace(label=label, conditions=conditions, cover=~choice.cover)
