"""What a model and each of its rules do on a batch, by period.

A *cover* is some rows: `ALL`, those on which rule 1, 2 and so on acts, or the `REST`. A *cell* is
the rows that share a period, a cluster and an outcome. A query sums each cover by cell, and in
memory NumPy gives the same sums.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from rulecast.applying.labels import amounts, label_codes
from rulecast.counting.averages import Average, Averager
from rulecast.counting.batch import Batch
from rulecast.counting.beliefs import Numbers
from rulecast.counting.grouping import Groups, Results, group_rows, number_in
from rulecast.counting.periods import Integers
from rulecast.errors import InputError
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule_sum import RuleSum
from rulecast.table.words import some_of

ALL, REST = 0, -1


class BatchCounts:
    """`outcomes` has a code for each of the `groups`. The first `blank` codes have no label."""

    def __init__(
        self, model: Model, batch: Batch, groups: Groups, outcomes: Integers, blank: int
    ) -> None:
        self.groups, self._covers = groups, len(model.rules) + 2
        periods, clusters = groups.periods, groups.clusters
        if table := groups.table:
            self._fired = model.fired(table).T
            keys = outcomes
            for more in (periods, *(() if clusters is None else [clusters + 1])):
                keys = keys * (more.max() + 1) + more
            first, self._cells = _distinct(keys)
            outcomes, periods = outcomes[first], periods[first]
            clusters = None if clusters is None else clusters[first]
        self.outcomes, self.known = outcomes, outcomes >= blank
        self.period_names = [] if groups.batch.by is None else groups.period_names
        grouped = groups.batch.groups is not None
        # Rows whose groups are not given are taken to repeat as those of training did.
        self.repeats = 1.0 if grouped or batch.groups is False else repeats_in_training(model)
        self.averager = Averager(
            periods, len(self.period_names), clusters, not grouped, self.repeats
        )
        self._all = self._sizes(ALL)
        self.rows, self.labelled = self.averager.totals(
            np.array([self._all[0], self._all[0] * self.known])
        ).astype(np.int64)

    def coverage(self, cover: int) -> Average:
        """The cover's share of all the rows, labelled or not."""
        return self.averager.share(self._sizes(cover), self._all)

    def _sizes(self, cover: int) -> Numbers:
        """By cell, the sums of the cover's weights to the powers 0, 1 and 2."""
        if self.groups.table:
            return self._summed(self._rows(cover))
        return self._queried(cover % self._covers)[:, 0]

    def _rows(self, cover: int) -> Any:
        if cover == ALL:
            return slice(None)
        return np.flatnonzero(~self._fired.any(axis=0) if cover == REST else self._fired[cover - 1])

    def _summed(self, rows: Any, values: Numbers | None = None) -> Numbers:
        """In memory: by cell, the sums of the values times the weights to the powers 0, 1 and 2."""
        cells, weights, count = self._cells[rows], self.groups.weights, len(self.outcomes)
        plain = np.bincount(cells, values, count).astype(np.float64)
        if weights is None:
            return np.array([plain] * 3)
        once = weights[rows] * (1 if values is None else values)
        return np.array(
            [plain, *(np.bincount(cells, one, count) for one in (once, once * weights[rows]))]
        )

    def _queried(self, place: int) -> Numbers:
        """The sums that `_sums_of` asked for in this place: by power of the weight, and by term."""
        return np.asarray(self.groups.sums.T.reshape(self._covers, 3, 1, -1)[place])


class ClassCounts(BatchCounts):
    """A label that is none of the model's classes has their number as its code."""

    def __init__(self, model: ClassModel, batch: Batch) -> None:
        def question(results: Results) -> tuple[list[str], list[str]]:
            sums = [sql for flag in _flags(results) for sql in _sums_of(results, [flag])]
            return [results.prediction, *([results.label] if results.label else [])], sums

        groups, count = group_rows(model, batch, question), len(model.classes)
        labels = label_codes(model, groups.labels, len(groups.periods))
        if groups.table:
            predicted = model.predict_codes(groups.table)
        else:
            codes = {label: code for code, label in enumerate(model.classes)}
            predicted = np.array([codes[one] for one in groups.keys[0]])
        # Cells without a label are told apart by their prediction too.
        super().__init__(model, batch, groups, (labels + 1) * count + predicted, count)
        self.labels, self.predicted = self.outcomes // count - 1, self.outcomes % count
        known = self.known
        self.by_class = np.bincount(self.labels[known], self._all[0, known], count + 1)
        if self.by_class[-1] and not self.by_class[:-1].any() and count > 1:
            raise InputError(f"no label is one of the model's classes, {some_of(model.classes)}")

    def rate(self, cover: int, code: int) -> Average:
        """A class's share of the cover's labelled rows."""
        sizes = (self._all if cover == ALL else self._sizes(cover)) * self.known
        return self.averager.share(sizes * (self.labels == code), sizes)

    def share(self, cells: Any, among: Any) -> Average:
        """Of the rows `among` some cells, the share that lie in these cells."""
        return self.averager.share(self._all * (cells & among), self._all * among)


class NumberCounts(BatchCounts):
    """The target is summed less each cover's centre, so that a large common part costs no digits.

    `highest` is the highest power to sum.
    """

    def __init__(
        self, model: RuleSum, batch: Batch, centres: Sequence[float], highest: int = 2
    ) -> None:
        self._centres, self._highest = centres, highest

        def question(results: Results) -> tuple[list[str], list[str]]:
            target = number_in(results)
            gaps = [f"({target} - CAST('{float(one)!r}' AS DOUBLE))" for one in centres]
            pairs = zip(_flags(results), gaps, strict=True)
            sums = [
                sql
                for flag, gap in [*pairs, ("1", f"POWER({target} - {results.prediction}, 2)")]
                for sql in _sums_of(
                    results, [" * ".join([flag, *[gap] * power]) for power in range(highest + 1)]
                )
            ]
            return [f"({target} IS NOT NULL)"], sums

        groups = group_rows(model, batch, question)
        if table := groups.table:
            self._target = amounts(model, groups.labels, table.rows)
            self._errors = (self._target - model.scores(table)) ** 2
            known = ~np.isnan(self._target)
        else:
            known = np.array(groups.keys[0], np.bool_)
        super().__init__(model, batch, groups, known.astype(np.int64), 1)

    def mean(self, cover: int) -> Average:
        """The target's, over the cover's labelled rows."""
        return self.averager.mean(self._powers(cover)[:, :3], self._centres[cover])

    def third_moment(self, cover: int) -> float:
        """About the cover's centre, over all periods."""
        weight, *_, cubes = self._powers(cover)[1].sum(axis=1)
        return float(cubes / weight)

    def squared_error(self) -> Average:
        if self.groups.table:
            return self.averager.mean(self._checked(self._moments(slice(None), self._errors)))
        return self.averager.mean(self._checked(self._queried(-1)))

    def _powers(self, cover: int) -> Numbers:
        if not self.groups.table:
            return self._checked(self._queried(cover % self._covers))
        rows = self._rows(cover)
        return self._checked(self._moments(rows, self._target[rows] - self._centres[cover]))

    def _moments(self, rows: Any, values: Numbers) -> Numbers:
        values = np.where(np.isnan(values), 0, values)
        with np.errstate(over="ignore", invalid="ignore"):
            sums = [self._summed(rows, values**power) for power in range(self._highest + 1)]
        return np.stack(sums, axis=1)

    def _checked(self, powers: Numbers) -> Numbers:
        if not np.isfinite(powers).all():
            raise InputError("the target holds an infinite value, or one too large to sum")
        return np.asarray(powers * self.known)

    def _queried(self, place: int) -> Numbers:
        shape = self._covers + 1, 3, self._highest + 1, -1
        return np.asarray(self.groups.sums.T.reshape(shape)[place])


def repeats_in_training(model: Model) -> float:
    """The mean size of a group, or of a set of copies, among the training rows."""
    distinct = model.dependence.groups or model.rows - model.dependence.copies
    return max(model.rows / distinct, 1.0) if distinct > 0 else 1.0


def _flags(results: Results) -> list[str]:
    """For each cover, the SQL that is 1 on its rows."""
    any_rule = f"GREATEST(0, 0, {', '.join(results.rules)})" if results.rules else "0"
    return ["1", *results.rules, f"(1 - {any_rule})"]


def _sums_of(results: Results, terms: list[str]) -> list[str]:
    """Each term, times the weight to the powers 0, 1 and 2."""
    weights = [[results.weight] * power if results.weight else [] for power in range(3)]
    return [" * ".join([*factors, term]) for factors, term in product(weights, terms)]


def _distinct(keys: Integers) -> tuple[Integers, Integers]:
    """A row of each distinct key, and each row's place among those."""
    if keys.max() > 4 * len(keys):
        return np.unique(keys, return_index=True, return_inverse=True)[1:]
    rows = np.full(keys.max() + 1, -1)  # Few keys need no sort.
    rows[keys] = np.arange(len(keys))
    return rows[rows >= 0], (np.cumsum(rows >= 0) - 1)[keys]
