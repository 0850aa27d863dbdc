"""The search of all the rows of a large table, in one lane.

No rerun checks it. Instead a rule must score more than the luckiest of all rules of its shape would
by chance: a union bound over the grid's conditions, with Bennett's tail, which also holds for a few
rows of a rare class. It starts from narrow stems as well as from the best single conditions, and so
finds a pocket that shows in neither of its columns alone.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.conditions import Condition, Threshold
from rulecast.search.blocks import Among, Loss, Spared, Unless
from rulecast.search.grid import MISSING, Conjunction
from rulecast.search.offers import RIDGE, bands, offers, scores_of
from rulecast.search.passes import AllRows, Result, Search
from rulecast.search.questions import Histograms, Spread, Sums, Total
from rulecast.search.significance import LEAST_LOG
from rulecast.search.target import Floats

LEVEL = 0.002  # The chance that a search of all rows adds a rule to pure noise.
NARROW = 32  # A tail holds one row in so many, and a wider stem is judged on as many rows.
PLENTY = 20_000  # Fewer rows are never thinned.
MOST_STEMS, MOST_PASSES = 1_500, 8  # Narrow stems: their number, and their rows in whole tables.
BAND_LUCK = 5.0  # The χ² by which the best of so many more candidates leads by chance.
FEWEST_SPANS = 8  # Of time, over which a rule's rows must spread.


class Lead(NamedTuple):
    """Where a rule may be grown from."""

    score: float
    label: int
    conditions: Conjunction


class Comb:
    """It scores rules by the slopes of the loss that it is aimed at. Of two labels, the gradient
    is the second's. Scores are near χ².
    """

    def __init__(self, rows: AllRows, directions: NDArray[np.int8], binary: bool = False) -> None:
        """`directions` are the sample's. A `binary` row's gradient is one of two values."""
        self.binary = binary
        self.rows, self.grid, self.labels = rows, rows.grid, len(directions)
        features = self.grid.features
        self.loss: Loss | None = None
        self.unless: Unless = ()
        self.curvature = self.jump = 1.0  # Of all its rows; and about the most that one row adds.
        self._drift, self._scale = 0.0, 1.0
        self.directions = directions[:, [one.place for one in features]].copy()
        self._sizes = np.array([len(one.marks) + one.ordered for one in features])
        self._ordered = np.array([one.ordered for one in features])

    def aim(
        self,
        loss: Loss,
        unless: Sequence[Conjunction | Spared] = (),
        total: complex | None = None,
        variance: float = 1.0,
    ) -> None:
        """From here on it searches the rows that none of the rules `unless` covers.

        It takes a pass, if the `total` of those rows' slopes is not known. The slopes are divided
        by the `variance` that a gradient has for each unit of curvature.
        """
        self.loss, self.unless, self._scale = loss, tuple(unless), 1 / variance
        if total is None:
            (total,) = self.rows.summed([Total(self.among(()))], loss)
        self._drift = total.real / (total.imag + 1e-30)
        self.curvature = total.imag / variance + 1e-30
        self.jump = self.rows.evidence / self.rows.count / variance**0.5

    def run(self, searches: Iterable[Search[Result]]) -> list[Result]:
        return self.rows.run(searches, self.loss)

    def among(self, conditions: Conjunction) -> Among:
        return Among(conditions, self.unless)

    def levelled(self, sums: Any) -> Any:
        """Sums of slopes as they are scored: the default has made all gradients sum to zero."""
        return (sums - self._drift * np.imag(sums)) * self._scale

    def sign(self, label: int) -> int:
        return -1 if self.labels == 2 and label == 0 else 1

    def scores(self, label: int, sums: Any) -> Any:
        """Of `levelled` sums."""
        sums = np.atleast_1d(np.asarray(sums, np.complex128))
        return scores_of(sums, self.sign(label), self.curvature, self.jump)

    def thinned(self, conditions: Conjunction, parts: int) -> Histograms:
        """On no more rows than one of so many parts of the table, if that is many."""
        return Histograms(self.among(conditions), max(1 / parts, PLENTY / self.rows.count))

    def leads(
        self, labels: Sequence[int], stems: Sequence[Conjunction], longest: int, narrow: bool
    ) -> list[Lead]:
        """The best cut or band on each feature, and the best to add to each stem. Best first."""
        (sums,) = self.rows.summed([Histograms(self.among(()))], self.loss)
        asked = [self.thinned(stem, NARROW) for stem in stems]
        asked += self.narrow(labels, sums) if narrow and longest > 1 else ()
        found = self.starts(labels, sums, longest)
        for own in self.run(self.extended(labels, one, longest) for one in asked):
            found += own
        return sorted(found, key=lambda lead: -lead.score)

    def starts(self, labels: Sequence[int], sums: Sums, longest: int) -> list[Lead]:
        """From the histograms of all its rows: the best condition or band on each feature."""
        sums, found = self.levelled(sums), list[Lead]()
        for label in labels:
            scores, fields = self._offers(label, sums)
            own = self._bands(label, (), sums) if longest > 1 else {}
            for at in np.flatnonzero(scores > 0).tolist():
                if at not in own or own[at].score < scores[at]:
                    own[at] = Lead(scores[at], label, (self._condition(at, fields[at]),))
            found += own.values()
        return found

    def narrow(self, labels: Sequence[int], sums: Sums) -> list[Histograms]:
        """From the same: those to ask for within narrow stems."""
        stems = self._narrow(labels, self.levelled(sums))
        return [Histograms(self.among((stem,))) for stem in stems]

    def extended(
        self, labels: Sequence[int], asked: Histograms, longest: int
    ) -> Search[list[Lead]]:
        (sums,) = yield [asked]
        return self.within(labels, asked.among.conditions, sums, longest)

    def within(
        self, labels: Sequence[int], stem: Conjunction, sums: Sums, longest: int
    ) -> list[Lead]:
        """From a stem's histograms: the best condition to add to it, and the best band."""
        sums, found = self.levelled(sums), list[Lead]()
        for label in labels:
            score, condition = self.best(label, sums)
            if all(self.allows(label, part) for part in stem):
                found += [Lead(score, label, joined(stem, condition))] if score > 0 else ()
                found += self._bands(label, stem, sums).values() if len(stem) + 1 < longest else ()
        return found

    def _bands(self, label: int, stem: Conjunction, sums: Sums) -> dict[int, Lead]:
        """By feature: the best within a stem, or with no stem the best on each."""
        free = self._ordered & (self.directions[label] == 0)
        judge = self.sign(label), self.curvature, self.jump
        (scores, fields), found = bands(sums, self._sizes, free, judge), {}
        for at in [int(scores.argmax())] if stem else range(len(scores)):
            if scores[at]:
                (first, last), cut = fields[at].tolist(), self.grid.features[at].cut
                both = joined(joined(stem, cut(first - 1, True, False)), cut(last, False, False))
                found[at] = Lead(scores[at] - BAND_LUCK, label, both)
        return found

    def _narrow(self, labels: Sequence[int], sums: Sums) -> Iterator[Condition]:
        """The tails of each order, and the small categories. If too many, those that show most."""
        stems, share = [], self.curvature / NARROW
        for at, feature in enumerate(self.grid.features):
            own, size = sums[at], len(feature.marks)
            ranges = [(code, code) for code in [*range(size * (not feature.ordered)), MISSING]]
            if feature.ordered:
                below = own[: size + 1].imag.cumsum()
                low, high = below.searchsorted([share, below[-1] - share]).tolist()
                ranges += [(0, low)] * (low < size) + [(min(high + 1, size), size)] * (size > 0)
            for first, last in ranges:
                total = own[first : last + 1].sum()
                if 0 < total.imag < 4 * share:
                    shown = max(self.scores(label, total)[0] for label in labels)
                    stems.append((-shown, at, first, last, total.imag))
        left = MOST_PASSES * self.curvature
        for _, at, first, last, taken in sorted(stems)[:MOST_STEMS]:
            feature = self.grid.features[at]
            if (left := left - taken) < 0:
                return
            if feature.ordered and first != MISSING:
                yield feature.cut(first - 1 if first else last, first > 0, False)
            else:
                yield feature.among([first])

    def allows(self, label: int, condition: Condition) -> bool:
        if not (direction := self.directions[label, self.grid.first[condition.column.name]]):
            return True
        above = isinstance(condition, Threshold) and condition.operator[0] == ">"
        return isinstance(condition, Threshold) and above == (direction > 0)

    def _offers(self, label: int, sums: Sums) -> tuple[Floats, NDArray[np.int64]]:
        judge = self.sign(label), self.curvature, self.jump
        return offers(sums, self._sizes, self._ordered, self.directions[label], judge)

    def _condition(self, at: int, fields: NDArray[np.int64]) -> Condition:
        feature, own = self.grid.features[at], fields.tolist()
        if feature.ordered:
            return feature.cut(own[0], own[1] == 1, own[2] == 1)
        return feature.among([code for code in own if code >= 0])

    def best(self, label: int, sums: Sums) -> tuple[float, Condition]:
        """The best condition in `levelled` histograms, and its score."""
        scores, fields = self._offers(label, sums)
        at = int(scores.argmax())
        return float(scores[at]), self._condition(at, fields[at])

    def chance(self, conditions: Conjunction, surprise: float) -> float:
        """About the most that the chance can be of so great a `surprise` by luck, for any rule."""
        rules = sum(map(self.grid.cost, conditions)) / 2 + math.log(self.labels << len(conditions))
        return math.exp(min(max(rules - surprise, LEAST_LOG), 0))

    def surprise(self, label: int, conditions: Conjunction) -> Search[float]:
        """Minus the logarithm of the chance that luck gives this one rule so high a score.

        The variance is the largest of what the loss expects and what the rows, their groups and
        their spans of time show.
        """
        ((raw, products, ends, groups, spans),) = yield [Spread(self.among(conditions))]
        total, sign = self.levelled(raw), self.sign(label)
        if (surplus := total.real * sign) <= 0:
            return 0.0
        step = raw.real / (raw.imag + 1e-30)  # What is left after it is the rows' own scatter.
        scatter = products @ [1, -2 * step, step**2] * self._scale**2
        if self.binary:  # Only weights can add to it. A pocket's own cases would hide it.
            scatter = min(scatter, total.imag * (max(ends.high, 0) - min(ends.low, 0)))
        variances = [
            total.imag * (1 - total.imag / self.curvature),
            scatter,
            np.square(self.levelled(groups).real).sum(),
        ]
        if np.ndim(spans):
            if (count := spans.imag.sum() ** 2 / (spans.imag @ spans.imag + 1e-30)) < FEWEST_SPANS:
                return 0.0
            scatter = np.square((spans.real - step * spans.imag) * self._scale).sum()
            variances.append(scatter * count / (count - 2))
        jump = max(self.jump, (ends.high if sign > 0 else -ends.low) * self._scale)
        variance = (max(variances) + RIDGE) / jump**2
        ratio = surplus / jump / variance
        return float(variance * ((1 + ratio) * math.log1p(ratio) - ratio))


def joined(conditions: Conjunction, added: Condition) -> Conjunction:
    """A threshold takes the place of one on the same side of its column."""

    def side(part: Condition) -> Any:
        return (part.column.name, part.operator[0]) if isinstance(part, Threshold) else part

    return (*(part for part in conditions if side(part) != side(added)), added)
