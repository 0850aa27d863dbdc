"""Weighted means by period, each with the number of independent rows that it is worth."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from rulecast.counting.beliefs import Numbers
from rulecast.counting.periods import Integers

TAIL = 0.002  # About where an audit's tests read a distribution. Few clusters make it heavier.
FEW_DAYS = 5  # Fewer do not show how days differ. The forecast's own interval then speaks of it.


class Average(NamedTuple):
    """Each field has an entry for all the rows, and then one for each period."""

    rows: Any
    total: Any  # The plain sum of the values.
    weight: Any
    value: Any  # NaN where no row has any weight.
    variance: Any  # Of one row's value.
    evidence: Any

    def whole(self) -> "Average":
        """The entries for all the rows, as plain numbers."""
        return Average(*(float(one[0]) for one in self))


class Averager:
    """Of rows that come in cells, each of one period and one cluster.

    `by_day` says that the clusters are days. With no clusters, each row is worth one in `repeats`.
    """

    def __init__(
        self,
        periods: Integers,
        count: int,
        clusters: Integers | None,
        by_day: bool = False,
        repeats: float = 1.0,
    ) -> None:
        # Each cell counts for the whole and, if there are any periods, once more for its own.
        places = np.array([0 * periods, 1 + periods][: 1 + bool(count)])
        cells = np.broadcast_to(np.arange(len(periods)), places.shape)
        self._periods = _adder(places.ravel(), cells.ravel(), (1 + count, len(periods)))
        self._by_day, self._repeats, self._clusters = by_day, repeats, None
        if clusters is not None and (known := clusters >= 0).any():
            pairs = (clusters[known] * (1 + count) + places[:, known]).ravel()
            distinct, units = np.unique(pairs, return_inverse=True)
            self._clusters = _adder(units, cells[:, known].ravel(), (len(distinct), len(periods)))
            self._owners = distinct % (1 + count)

    def totals(self, values: Numbers) -> Numbers:
        """By period, of values that have a last axis of cells."""
        return _added(self._periods, values)

    def share(self, part: Numbers, whole: Numbers) -> Average:
        """Each is, by cell, the sums of the weights to the powers 0, 1 and 2."""
        return self.mean(np.stack([whole, part, part], axis=1))

    def mean(self, powers: Numbers, centre: float = 0.0) -> Average:
        """`powers[j, k]` is each cell's sum of weight ** j * (value - centre) ** k."""
        sums = self.totals(powers)
        (rows, total, _), (weight, first, second), squares = sums
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = first / weight
            variance = np.maximum(second / weight - mean**2, 0)
            # Weights that go with the outcome can cost more than their spread alone suggests.
            noise = np.fmax(squares[0], np.where(variance > 0, _about(squares, mean) / variance, 0))
            evidence = np.nan_to_num(weight * (weight / noise) / self._inflation(powers, mean))
        evidence = np.maximum(evidence, weight > 0)
        return Average(rows, total + centre * rows, weight, mean + centre, variance, evidence)

    def _inflation(self, powers: Numbers, mean: Numbers) -> Any:
        """How many times the variance of each mean is that of independent rows."""
        if self._clusters is None:
            return self._repeats
        (weight, total, _), squares = _added(self._clusters, powers[1:])
        own = mean[self._owners]
        parts = (total - own * weight) ** 2, _about(squares, own), weight, weight**2, squares[0]
        between, within, whole, sizes, single = (
            np.bincount(self._owners, np.nan_to_num(part), len(mean)) for part in parts
        )
        clusters, if_all_alike = whole**2 / sizes, np.fmax(sizes / single, 1)
        freedom = np.maximum(clusters - 1, 1e-3)
        doubt = clusters / freedom * (stdtrit(np.maximum(freedom, 1), TAIL) / ndtri(TAIL)) ** 2
        # Where the values are all equal, nothing shows that a cluster's rows are not one.
        measured = np.where((within > 0) & (clusters > 1.5), between / within * doubt, np.inf)
        inflation = np.clip(measured, 1, if_all_alike)
        return np.where(clusters >= FEW_DAYS, inflation, 1) if self._by_day else inflation


def _about(powers: Numbers, mean: Numbers) -> Any:
    """A sum of squares about the mean, from the sums of the powers 0, 1 and 2."""
    return powers[2] - 2 * mean * powers[1] + mean**2 * powers[0]


def _adder(totals: Any, cells: Any, shape: tuple[int, int]) -> Any:
    return sparse.csr_array((np.ones(len(cells)), (totals, cells)), shape)


def _added(adder: Any, values: Numbers) -> Numbers:
    flat = values.reshape(-1, values.shape[-1])
    return np.asarray(adder @ flat.T).T.reshape(*values.shape[:-1], -1)
