"""The search of all the rows of a large table, in one lane.

No rerun checks it. Instead a rule must score more than the luckiest of all rules of its shape would
by chance: a union bound over the grid's conditions, with Bennett's tail, which also holds for a few
rows of a rare class. It starts from narrow stems as well as from the best single conditions, and so
finds a pocket that shows in neither of its columns alone.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Condition, Threshold
from rulecast.search.decoding import as_flag, placed
from rulecast.search.grid import MISSING, OTHER, Bits, Conjunction, Grid, Rows
from rulecast.search.offers import RIDGE, best_band, offers, scores_of
from rulecast.search.sample import Examples, Sample, blocks_of
from rulecast.search.significance import LEAST_LOG
from rulecast.search.target import Floats
from rulecast.table.schema import Values
from rulecast.threads import Threads

LEVEL = 0.002  # The chance that a search of all rows adds a rule to pure noise.
PATIENCE = 5  # So many leads in a row may come to nothing.
NARROW = 32  # A tail holds one row in so many, and a wider stem is judged on as many rows.
BROAD = 8  # Likewise, to propose a rule's next condition. All its rows then judge that.
PLENTY = 20_000  # Fewer rows are never thinned.
MOST_STEMS, MOST_PASSES = 1_500, 8  # Narrow stems: their number, and their rows in whole tables.
FEWEST_ROWS = 20  # Of a stem.
BAND_LUCK = 5.0  # The χ² by which the best of so many more candidates leads by chance.
LEEWAY = 3.0  # The χ² that a threshold may give up, to stay where it is or to be a round number.
FEWEST_SPANS = 8  # Of time, over which a rule's rows must spread.


class Lead(NamedTuple):
    """Where a rule may be grown from."""

    score: float
    label: int
    conditions: Conjunction


class Comb:
    """Its user fills the `slopes`: a loss's gradient, which sums to zero, plus i times its
    curvature. Of two labels, the gradient is the second's. Scores are near χ².
    """

    def __init__(self, examples: Examples, sample: Sample, threads: Threads) -> None:
        self.examples, self.grid = examples, Grid(examples.table, sample.table, threads)
        features, self.labels = self.grid.features, examples.target.labels
        self.slopes = np.zeros(examples.table.rows, np.complex64)
        self.curvature = self.jump = 1.0  # Of all the rows; and about the most that one row adds.
        self._directions = sample.directions[:, [one.place for one in features]].copy()
        self._sizes = np.array([len(one.marks) + one.ordered for one in features])
        self._ordered = np.array([one.ordered for one in features])
        self._spans = None if examples.times is None else blocks_of(examples.times)

    def sign(self, label: int) -> int:
        return -1 if self.labels == 2 and label == 0 else 1

    def total(self, rows: Rows) -> complex:
        return _total(self.slopes, rows)

    def scores(self, label: int, sums: Any) -> Any:
        sums = np.atleast_1d(np.asarray(sums, np.complex128))
        return scores_of(sums, self.sign(label), self.curvature, self.jump)

    def score(self, label: int, conditions: Conjunction) -> float:
        return float(self.scores(label, self.total(self.rows(conditions)))[0])

    def rows(self, conditions: Conjunction) -> Rows:
        return self.grid.rows(self.grid.cover(conditions))

    def shift(self, cover: Bits, amount: float | None = None) -> tuple[float, float]:
        """Follow a step in a rule's weight, by default the best, with the default making up for it.

        Returns both steps.
        """
        rows = self.grid.rows(cover)
        total = self.total(rows)
        share = total.imag / self.curvature
        if amount is None:
            amount = total.real / (total.imag * (1 - share) + RIDGE)
        _shift(self.slopes, rows, amount, -amount * share)
        return amount, -amount * share

    def leads(
        self, labels: Sequence[int], stems: Sequence[Conjunction], longest: int, narrow: bool
    ) -> list[Lead]:
        """The best condition on each feature, and the best to add to each stem. The best first."""
        everywhere = self.rows(())
        sums, found = self.grid.histograms(everywhere, self.slopes), []
        for label in labels:
            scores, fields = self._offers(label, sums)
            found += [
                Lead(scores[at], label, (self._condition(at, fields[at]),))
                for at in np.flatnonzero(scores > 0).tolist()
            ]
            found += self._bands(label, (), sums) if longest > 1 else ()
        narrowest = self._narrow(labels, sums) if narrow and longest > 1 else ()
        for stem, rows in chain(self._thinned(stems), narrowest):
            own = self.grid.histograms(rows, self.slopes)
            for label in labels:
                score, condition = self._best(label, own)
                if score > 0 and all(self._allows(label, part) for part in stem):
                    found.append(Lead(score, label, _joined(stem, condition)))
                    found += self._bands(label, stem, own) if len(stem) + 1 < longest else ()
        return sorted(found, key=lambda lead: -lead.score)

    def _bands(self, label: int, stem: Conjunction, sums: Any) -> list[Lead]:
        free = self._ordered & (self._directions[label] == 0)
        judge = self.sign(label), self.curvature, self.jump
        score, at, first, last = best_band(sums, self._sizes, free, judge)
        if not score:
            return []
        cut = self.grid.features[at].cut
        both = _joined(_joined(stem, cut(first - 1, True, False)), cut(last, False, False))
        return [Lead(score - BAND_LUCK, label, both)]

    def _thinned(self, stems: Sequence[Conjunction]) -> Iterator[tuple[Conjunction, Rows]]:
        for stem in stems:
            yield stem, self._some(self.rows(stem), NARROW)

    def _some(self, rows: Rows, parts: int) -> Rows:
        """Evenly spaced, and no more than one of so many parts of the table, if that is many."""
        return rows[:: 1 + len(rows) // max(len(self.slopes) // parts, PLENTY)].copy()

    def _narrow(self, labels: Sequence[int], sums: Any) -> Iterator[tuple[Conjunction, Rows]]:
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
                    stems.append((-shown, at, first, last))
        left = MOST_PASSES * len(self.slopes)
        for _, at, first, last in sorted(stems)[:MOST_STEMS]:
            feature = self.grid.features[at]
            rows = self.grid.rows(self.grid.between(at, first, last))
            if (left := left - len(rows)) < 0:
                return
            if len(rows) < FEWEST_ROWS:
                continue
            if feature.ordered and first != MISSING:
                yield (feature.cut(first - 1 if first else last, first > 0, False),), rows
            else:
                yield (feature.among([first]),), rows

    def _allows(self, label: int, condition: Condition) -> bool:
        at = self.grid.first[condition.column.name]
        if not (direction := self._directions[label, at]):
            return True
        return isinstance(condition, Threshold) and (condition.operator[0] == ">") == (
            direction > 0
        )

    def _offers(self, label: int, sums: Any) -> tuple[Floats, NDArray[np.int64]]:
        judge = self.sign(label), self.curvature, self.jump
        return offers(sums, self._sizes, self._ordered, self._directions[label], judge)

    def _condition(self, at: int, fields: NDArray[np.int64]) -> Condition:
        feature, own = self.grid.features[at], fields.tolist()
        if feature.ordered:
            return feature.cut(own[0], own[1] == 1, own[2] == 1)
        return feature.among([code for code in own if code >= 0])

    def _best(self, label: int, sums: Any) -> tuple[float, Condition]:
        scores, fields = self._offers(label, sums)
        at = int(scores.argmax())
        return float(scores[at]), self._condition(at, fields[at])

    def grown(self, lead: Lead, longest: int, price: float) -> Conjunction:
        """The lead with its cuts at their best, and the conditions that earn their `price`."""
        label, conditions = lead.label, self.tuned(lead.label, lead.conditions, price, False)
        while len(conditions) < longest:
            rows = self.rows(conditions)
            sums = self.grid.histograms(self._some(rows, BROAD), self.slopes)
            score, condition = self._best(label, sums)
            if not score:
                break
            before = self.scores(label, self.total(rows))[0]
            gain = self.score(label, (*conditions, condition)) - before
            if gain < max(price, self.grid.cost(condition)):
                break
            longer = self.tuned(label, _joined(conditions, condition), price, False)
            conditions, grew = longer, len(longer) > len(conditions)
            if not grew:
                break
        return conditions

    def tuned(self, label: int, conditions: Conjunction, price: float, exact: bool) -> Conjunction:
        """Move each threshold to its best place, on the grid or `exact`, or drop it if needless."""
        kept = list(conditions)
        for condition in conditions:
            index = kept.index(condition)
            others = (*kept[:index], *kept[index + 1 :])
            if isinstance(condition, Threshold):
                score, without, kept[index] = self._moved(label, others, condition, exact)
            elif others:
                score, without = self.score(label, tuple(kept)), self.score(label, others)
            if others and score - without < price:
                del kept[index]
        return tuple(kept)

    def _moved(
        self, label: int, others: Conjunction, condition: Threshold, exact: bool
    ) -> tuple[float, float, Condition]:
        """The best score with the threshold, the score without it, and the threshold."""
        grid, at = self.grid, self.grid.first[condition.column.name]
        rows, marks = self.rows(others), grid.features[at].marks
        sums = grid.histograms(rows, self.slopes, slice(at, at + 1))[0]
        above, below = condition.operator[0] == ">", sums[:MISSING].cumsum()

        def beside(lower: Any) -> Any:
            inside = below[-1] - lower if above else lower
            return self.scores(label, inside + sums[MISSING] * condition.missing)

        scores, without = beside(below[: len(marks)]), self.scores(label, sums.sum())[0]
        if not len(scores) or scores.max() <= 0:
            return 0.0, without, condition
        code = int(scores.argmax())
        if not exact:
            return scores[code], without, grid.features[at].cut(code, above, condition.missing)
        first = max(code - 1, 0)
        near = grid.rows(grid.cover(others) & grid.between(at, first, min(code + 2, OTHER)))
        values, places = np.unique(
            grid.values(condition.column.name).data[near], return_inverse=True
        )
        if len(values) < 2:
            return scores[code], without, condition
        own = self.slopes[near]
        steps = np.bincount(places, own.real) + 1j * np.bincount(places, own.imag)
        fine = beside(below[first] - sums[first] + steps.cumsum()[:-1])
        best = int(fine.argmax())
        now = np.count_nonzero(condition.covers(Values(values, None)) != above) - 1
        stays = 0 <= now < len(fine) and fine[now] > fine[best] - LEEWAY
        if stays and condition.value not in marks:  # A mark is a row's value, and no round number.
            return fine[best], without, condition
        worse = np.flatnonzero(fine < fine[best] - LEEWAY)
        low = int(worse[worse < best].max(initial=-1)) + 1
        high = int(worse[worse > best].min(initial=len(fine)))
        coded = replace(condition, operator=">" if above else "<=")
        return fine[best], without, placed(coded, values.item(low), values.item(high))

    def printed(self, conditions: Conjunction) -> Conjunction:
        """With no "or missing" that lets no row in, and with `is 1` for a flag."""
        parts = list(conditions)
        for index, part in enumerate(parts):
            at = self.grid.first[part.column.name]
            if isinstance(part, Threshold) and part.missing:
                seen = (self.grid.codes[at, self.rows(conditions)] == MISSING).any()
                parts[index] = replace(part, missing=bool(seen))
            if len(self.grid.features[at].marks) <= 2 and not self._directions[:, at].any():
                parts[index] = as_flag(parts[index], self.grid.table)
        return tuple(parts)

    def chance(self, label: int, conditions: Conjunction) -> float:
        """About the most that the chance can be of so high a score by luck, for any rule."""
        rules = sum(map(self.grid.cost, conditions)) / 2 + math.log(self.labels << len(conditions))
        return math.exp(min(max(rules - self.surprise(label, conditions), LEAST_LOG), 0))

    def surprise(self, label: int, conditions: Conjunction) -> float:
        """Minus the logarithm of that chance for this rule alone.

        The variance is the largest of what the loss expects and what the rows, their groups and
        their spans of time show.
        """
        rows, groups = self.rows(conditions), self.examples.groups
        total, own = self.total(rows), self.slopes[rows].astype(np.complex128)
        if (surplus := total.real * self.sign(label)) <= 0:
            return 0.0
        misfits = own.real - own.imag * (total.real / (total.imag + 1e-30))
        variances = [total.imag * (1 - total.imag / self.curvature), float(misfits @ misfits)]
        if groups is not None:
            variances.append(np.square(np.bincount(groups[rows], own.real)).sum())
        if self._spans is not None:
            sizes = np.bincount(self._spans[rows], own.imag)
            if (spans := sizes.sum() ** 2 / (sizes @ sizes + 1e-30)) < FEWEST_SPANS:
                return 0.0
            scatter = np.square(np.bincount(self._spans[rows], misfits)).sum()
            variances.append(scatter * spans / (spans - 2))
        jump = max(self.jump, float((own.real * self.sign(label)).max()))
        variance = (max(variances) + RIDGE) / jump**2
        ratio = surplus / jump / variance
        return variance * ((1 + ratio) * math.log1p(ratio) - ratio)


def _joined(conditions: Conjunction, added: Condition) -> Conjunction:
    """A threshold takes the place of one on the same side of its column."""

    def side(part: Condition) -> Any:
        return (part.column.name, part.operator[0]) if isinstance(part, Threshold) else part

    return (*(part for part in conditions if side(part) != side(added)), added)


@kernel
def _total(slopes: NDArray[np.complex64], rows: Rows) -> complex:
    total = 0j
    for row in rows:
        total += slopes[row]
    return total


@kernel
def _shift(slopes: NDArray[np.complex64], rows: Rows, inside: float, everywhere: float) -> None:
    for row in rows:
        slopes[row] -= inside * slopes[row].imag
    for row in range(len(slopes)):
        slopes[row] -= np.float32(everywhere) * slopes[row].imag
