"""A table as points, with a sentence on each thing that was done to it."""

from collections import defaultdict
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rulecast.neighbors.checks import Booleans, Floats
from rulecast.table.schema import Table, Values
from rulecast.table.words import some_of

Scaling = Literal["standard", "rank", "none"]

MOST_CATEGORIES = 100
FARTHEST = 1e6  # So many deviations out, a new value is as far from one row as from another.

CONSTANT = "Left out, as constant or empty"
SCALED = {
    "standard": "Scaled to mean 0 and standard deviation 1",
    "rank": "Replaced by their ranks, and scaled to standard deviation 1",
    "none": "Kept in one unit, as they came",
}
LISTED = "Lists of numbers, each scaled as a whole"
CLIPPED = "Infinities set to the largest or smallest finite value"
FILLED = "Missing values set to the median, and a distance of 1 from it"
ONE_HOT = "One-hot, so that different values, or a value and a missing one, are 1 apart"
POOLED = f"Values rarer than the {MOST_CATEGORIES} commonest taken as one"


class Encoding:
    """Learned from a table's values alone: neither the labels nor any order affects it."""

    def __init__(self, table: Table, scaling: Scaling) -> None:
        self.scaling = scaling
        columns = sorted(table.columns, key=lambda column: column.name)
        finite = {one.name: _finite(table.values[one.name]) for one in columns if one.ordered}
        spreads = {name: _spread(values) for name, values in finite.items()}
        if scaling == "none":  # A power of two changes no digit, and so makes and breaks no tie.
            varying = np.array([spread for spread in spreads.values() if spread] or [1.0])
            typical = varying.max() * np.sqrt(np.mean((varying / varying.max()) ** 2))
            unit = 2.0 ** min(np.round(np.log2(typical)), 1023)
            spreads = {name: spread and unit for name, spread in spreads.items()}
        self._steps: dict[str, list[str]] = defaultdict(list)
        self._coders: dict[str, _NumberCoder | _CategoryCoder] = {}
        for column in columns:
            name, values = column.name, table.values[column.name]
            coder = (
                _NumberCoder(values, finite[name], spreads[name], scaling)
                if column.ordered
                else _CategoryCoder(values)
            )
            for step in coder.steps if coder.width else [CONSTANT]:
                self._steps[step].append(name)
            if coder.width:
                self._coders[name] = coder
        self.names = list(self._coders)  # Of the columns that vary, sorted.
        widths = [coder.width for coder in self._coders.values()]
        self.owners = np.repeat(np.arange(len(widths)), widths)  # The column of each coordinate.

    def points(self, table: Table) -> Floats:
        parts = [
            part for name, coder in self._coders.items() for part in coder.code(table.values[name])
        ]
        return np.column_stack(parts).astype(np.float64, copy=False)

    def notes(self) -> list[str]:
        return [f"{step}: {some_of(columns)}." for step, columns in self._steps.items()]


def _missing(values: Values) -> Booleans:
    return np.zeros(len(values.data), bool) if values.missing is None else values.missing


def _finite(values: Values) -> Floats:
    """Sorted, so that sums round one way. A list of numbers keeps a column for each."""
    present = values.present().astype(np.float64, copy=False)
    return np.sort(present if present.ndim == 2 else present[np.isfinite(present)], axis=0)


def _spread(finite: Floats) -> float:
    """The root mean square distance from the mean."""
    if not len(finite) or np.all(finite[0] == finite[-1]):
        return 0.0
    unit = 2.0 ** (np.frexp(np.abs(finite).max())[1] - 1)  # Squares must not overflow.
    return float(np.sqrt((finite / unit).var(axis=0).sum()) * unit)


class _NumberCoder:
    """A column of numbers, dates or lists as `width` coordinates."""

    def __init__(self, values: Values, finite: Floats, spread: float, scaling: Scaling) -> None:
        listed, missing = finite.ndim == 2, _missing(values)
        self.spread, self.flagged = spread, bool(missing.any() and not missing.all())
        self.width, self.steps = int(self.flagged), [FILLED] * self.flagged
        if not spread:
            return
        clipped = len(finite) < int(np.count_nonzero(~missing))
        self.width += finite[0].size
        self.steps[:0] = [LISTED if listed else SCALED[scaling], *[CLIPPED] * clipped]
        finite = finite / spread
        self.median, self.extent = np.median(finite, axis=0), (finite[0].min(), finite[-1].max())
        self.center = 0.0 if scaling == "none" or listed else finite.mean()
        self.ranks: tuple[Floats, Floats] | None = None
        if scaling == "rank" and not listed:
            knots, counts = np.unique(finite, return_counts=True)
            ranks = np.cumsum(counts) - counts / 2 - len(finite) / 2
            self.ranks = knots, ranks / np.sqrt(np.average(ranks**2, weights=counts))

    def code(self, values: Values) -> list[NDArray[Any]]:
        flags = [_missing(values)] * self.flagged
        if not self.spread:
            return [*flags]
        with np.errstate(over="ignore"):
            data, (lowest, highest) = values.data.astype(np.float64) / self.spread, self.extent
        data[np.isinf(data)] = data[np.isinf(data)].clip(lowest, highest)
        data = data.clip(lowest - FARTHEST, highest + FARTHEST)
        data[_missing(values)] = self.median
        return [np.interp(data, *self.ranks) if self.ranks else data - self.center, *flags]


class _CategoryCoder:
    """A value that training lacked is equally far from all, unless it joins the rare ones."""

    def __init__(self, values: Values) -> None:
        self.levels, counts = np.unique(self._codes(values), return_counts=True)
        self.common = self.levels[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]]
        self.pooled = len(self.common) < len(self.levels)
        self.width = len(counts) - 1 if len(counts) <= 2 else len(self.common) + self.pooled
        self.steps = [ONE_HOT, *[POOLED] * self.pooled]

    def code(self, values: Values) -> list[NDArray[Any]]:
        codes = self._codes(values)
        if self.width == 1:
            return [np.select([codes == level for level in self.levels], [0.0, 1.0], 0.5)]
        rare = [~np.isin(codes, self.common)] if self.pooled else []
        return [one * np.sqrt(0.5) for one in (*(codes == level for level in self.common), *rare)]

    @staticmethod
    def _codes(values: Values) -> NDArray[np.int64]:
        return np.where(_missing(values), -1, values.data.astype(np.int64))
