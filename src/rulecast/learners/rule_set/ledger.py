"""Lane 0's reading of the pool: its distinct rules, and their weights at each stage."""

from collections import Counter
from collections.abc import Iterable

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
    def __init__(self, sample: Sample, limits: Limits, per_label: int = RULES_PER_LABEL) -> None:
        self.sample, self.limits, self.labels = sample, limits, sample.target.labels
        self.choices: list[Choice] = []  # As they will be printed.
        self.rules, self.size = 0, 0  # Those now in the model, and their conditions.
        self._free = [per_label] * self.labels
        self._places: dict[tuple[int, bytes], int] = {}
        self._holders: Counter[int] = Counter()  # For each place in `choices`: its entries.
        self._entries: list[tuple[int, int]] = []  # Each one's label, and its place or -1.
        self._records: list[tuple[Floats, NDArray[np.float32]]] = []

    def enter(self, choice: Choice) -> None:
        """Follow the pool's next entry. One that splits the rows as an earlier does is merged."""
        place = -1
        if choice.lengths[0]:
            # Of two labels, a rule for one is the opposite rule for the other.
            opposite = self.labels == 2 and choice.label == 1
            key = choice.label - opposite, np.packbits(choice.cover & 1 != opposite).tobytes()
            place = self._places.setdefault(key, len(self.choices))
            if not self._holders[place]:
                self.choices[place : place + 1] = [self._as_printed(choice)]
            self._count(place, 1)
        self._entries.append((choice.label, place))

    def leave(self, entry: int) -> None:
        """Follow an entry whose weight has gone to zero for good."""
        if (place := self._entries[entry - self.labels][1]) >= 0:
            self._count(place, -1)

    def _count(self, place: int, change: int) -> None:
        self._holders[place] += change
        if self._holders[place] == (change > 0):
            self.rules += change
            self.size += change * self.choices[place].size(self.sample.bins)
            self._free[self.choices[place].label] -= change

    def is_full(self, label: int) -> bool:
        return self.limits.max_rules is None and self._free[label] <= 0

    def record(self, performance: Floats, weights: NDArray[np.float32]) -> None:
        """Note a stage, with the pool's weights."""
        self._records.append((performance, weights.copy()))

    def stages(self, wanted: Iterable[int]) -> tuple[list[Choice], list[Stage], int]:
        """The rules, some of the stages, and how many of the rules those use, which come first."""
        performances, pooled = zip(*(self._records[index] for index in wanted), strict=True)
        defaults, weights = self._merged(tuple(one[:, 0] for one in pooled))
        used = np.flatnonzero((weights >= LEAST_WEIGHT).any(axis=0))
        stages = []
        for index, own in enumerate(weights[:, used]):
            members = np.flatnonzero(own >= LEAST_WEIGHT)
            stated = tuple(defaults[index].tolist()), tuple(own[members].tolist())
            stage = Stage(len(members), performances[index], *stated, pooled[index])
            stages.append(stage._replace(members=tuple(members.tolist())))
        later = self.choices[used.max(initial=-1) + 1 :]
        return [self.choices[place] for place in used] + later, stages, len(used)

    def _merged(self, pooled: tuple[NDArray[np.float32], ...]) -> tuple[Floats, Floats]:
        """Stages by labels, and stages by rules: the defaults and the weights."""
        values = np.zeros((len(pooled), max(map(len, pooled))))
        for row, stage in zip(values, pooled, strict=True):
            row[: len(stage)] = stage
        defaults, weights = values[:, : self.labels], np.zeros((len(pooled), len(self.choices)))
        for (label, place), column in zip(self._entries, values.T[self.labels :], strict=False):
            if place >= 0:
                weights[:, place] += column
                defaults[:, label] += column * (label != self.choices[place].label)
        return defaults, weights

    def _as_printed(self, choice: Choice) -> Choice:
        if not reads_better_reversed(self.sample, choice) or self.is_full(1 - choice.label):
            return choice
        conditions = choice.conditions.copy()
        conditions[:, NEGATED] ^= 1
        other = choice._replace(label=1 - choice.label, conditions=conditions, cover=~choice.cover)
        least = self.limits.min_coverage
        return choice if least and printed_share(self.sample, other) < least else other
