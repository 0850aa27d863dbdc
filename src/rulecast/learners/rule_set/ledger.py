"""Lane 0's reading of the pool: its distinct rules, and their weights at each stage."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.limits import Limits
from rulecast.search.choice import Choice
from rulecast.search.coded import NEGATED
from rulecast.search.decoding import printed_share, reads_better_reversed
from rulecast.search.pool import Stage
from rulecast.search.sample import Sample
from rulecast.search.target import Floats

RULES_PER_LABEL = 20  # Unless the user gives `max_rules`.
LEAST_WEIGHT = 1e-3  # Less would not show in print.


class Ledger:
    def __init__(self, sample: Sample, limits: Limits) -> None:
        self.sample, self.limits, self.labels = sample, limits, sample.target.labels
        self.choices: list[Choice] = []  # As they will be printed.
        self.size = 0  # Their conditions.
        self._per_label = [0] * self.labels
        self._places: dict[tuple[int, bytes], int] = {}
        self._entries: list[tuple[int, int]] = []  # Each one's label, and its place in `choices`.
        self._records: list[tuple[int, Floats, NDArray[np.float32]]] = []

    def enter(self, choice: Choice) -> None:
        """Follow the pool's next entry. One that splits the rows as an earlier does is merged."""
        # Of two labels, a rule for one is the opposite rule for the other.
        opposite = self.labels == 2 and choice.label == 1
        key = choice.label - opposite, np.packbits(choice.cover & 1 != opposite).tobytes()
        if key not in self._places:
            self._places[key] = len(self.choices)
            self.choices.append(self._as_printed(choice))
            self._per_label[self.choices[-1].label] += 1
            self.size += choice.size(self.sample.bins)
        self._entries.append((choice.label, self._places[key]))

    def is_full(self, label: int) -> bool:
        return self.limits.max_rules is None and self._per_label[label] >= RULES_PER_LABEL

    def record(self, performance: Floats, weights: NDArray[np.float32]) -> None:
        """Note a stage, with the pool's weights."""
        self._records.append((len(self.choices), performance, weights.copy()))

    def path(self, last: int) -> tuple[list[Choice], list[Stage]]:
        """The rules that have a weight at a stage, then the later ones; and the stages up to it."""
        counts, performances, pooled = zip(*self._records[: last + 1], strict=True)
        defaults, weights = self._merged(tuple(one[:, 0] for one in pooled), counts[-1])
        weights[weights < LEAST_WEIGHT] = 0
        active = weights[-1] > 0
        places, stages = np.flatnonzero(active).tolist(), []
        whole = np.flatnonzero(weights @ ~active == 0)  # The other stages lean on a dropped rule.
        # Of several stages with the same rules, the last has the best weights.
        for kept, index in {bisect_left(places, counts[at]): at for at in whole}.items():
            default, own = defaults[index].tolist(), weights[index, active][:kept].tolist()
            stages.append(
                Stage(kept, performances[index], tuple(default), tuple(own), pooled[index])
            )
        return [self.choices[place] for place in places] + self.choices[counts[-1] :], stages

    def _merged(self, pooled: tuple[NDArray[np.float32], ...], rules: int) -> tuple[Floats, Floats]:
        """Stages by labels, and stages by rules: the defaults and the weights."""
        values = np.zeros((len(pooled), len(pooled[-1])))
        for row, stage in zip(values, pooled, strict=True):
            row[: len(stage)] = stage
        defaults, weights = values[:, : self.labels], np.zeros((len(pooled), rules))
        for (label, place), column in zip(self._entries, values.T[self.labels :], strict=False):
            weights[:, place] += column
            if label != self.choices[place].label:
                defaults[:, label] += column
        return defaults, weights

    def _as_printed(self, choice: Choice) -> Choice:
        if not reads_better_reversed(self.sample, choice) or self.is_full(1 - choice.label):
            return choice
        conditions = choice.conditions.copy()
        conditions[:, NEGATED] ^= 1
        other = choice._replace(label=1 - choice.label, conditions=conditions, cover=~choice.cover)
        least = self.limits.min_coverage
        return choice if least and printed_share(self.sample, other) < least else other
