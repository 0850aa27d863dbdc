"""A model's predictions against what happened, on labelled rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.applying.labels import amounts, label_codes
from rulecast.counting.beliefs import Numbers, belief_from_rows, interval
from rulecast.rules.coverage import BLOCK_ROWS
from rulecast.rules.intervals import mean_interval
from rulecast.rules.model import ClassModel, Model
from rulecast.rules.rule_sum import RuleSum
from rulecast.table.cells import Cells
from rulecast.table.schema import Label, Table

GROUPS, GROUP_ROWS = 10, 30  # The most groups, and their least mean size.


class Calibration(NamedTuple):
    """Groups of rows by their prediction. `low` and `high` are a 90% interval."""

    label: Label | None  # The class whose probability it is; None for each row's own, or a number.
    rows: NDArray[np.intp]
    predicted: Numbers
    observed: Numbers
    low: Numbers
    high: Numbers
    gap: float  # The mean distance from predicted to observed, over the rows.
    shares: bool = True  # Whether these are probabilities, and not a number's values.


class ClassOutcomes:
    """The rows that have a label and a weight."""

    def __init__(self, model: Model, table: Table, labels: Cells | None, weights: Numbers) -> None:
        codes = label_codes(model, labels, table.rows)
        self.table, self.labels, self.weights = _kept(table, codes, weights, codes >= 0)

    def fit(self, model: ClassModel) -> float:
        """The accuracy."""
        right = model.predict_codes(self.table) == self.labels
        return float(np.average(right, weights=self.weights))

    def calibration(self, model: ClassModel) -> Calibration:
        """Of two classes, the rarer one's probability; of more, that of the predicted class."""
        table, labels, weights = self.table, self.labels, self.weights
        rates = model.base_rates if model.rows else np.bincount(labels, minlength=2).tolist()
        rarer = int(rates[1] <= rates[0]) if len(model.classes) == 2 else None
        chances, happened = np.empty(table.rows), np.empty(table.rows)
        for rows, block in blocks(table):
            chosen = model.predict_codes(block) if rarer is None else rarer
            chances[rows] = model.probabilities(block)[np.arange(block.rows), chosen]
            happened[rows] = labels[rows] == chosen
        # By rows alone, the few risky rows of a rare class would vanish into the top group.
        cases = min(weights * chances, weights * (1 - chances), key=np.sum)
        groups = _Bands(chances, weights, weights / weights.sum() + cases / (cases.sum() or 1))
        ends = interval(belief_from_rows(groups.mean(happened), groups.evidence))
        return groups.against(None if rarer is None else model.classes[rarer], happened, *ends)


class NumberOutcomes:
    """The rows that have a target and a weight."""

    def __init__(
        self, model: RuleSum, table: Table, labels: Cells | None, weights: Numbers
    ) -> None:
        target = amounts(model, labels, table.rows)
        self.table, self.target, self.weights = _kept(table, target, weights, ~np.isnan(target))

    def fit(self, model: RuleSum) -> float:
        """R²."""
        guesses = model.scores(self.table), np.average(self.target, weights=self.weights)
        error, spread = (self.weights @ (self.target - guess) ** 2 for guess in guesses)
        return float(1 - error / spread) if spread else 0.0

    def calibration(self, model: RuleSum) -> Calibration:
        groups = _Bands(model.scores(self.table), self.weights, self.weights)
        means = groups.mean(self.target)
        gaps = self.target - means[groups.places]
        ends = mean_interval(means, groups.mean(gaps**2), groups.mean(gaps**3), groups.evidence)
        return groups.against(None, self.target, *ends)._replace(shares=False)


def blocks(table: Table) -> Iterator[tuple[slice, Table]]:
    """Rows times hundreds of rules or classes would not fit in memory at once."""
    for start in range(0, table.rows, BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        yield rows, table.take(rows)


def _kept(
    table: Table, labels: NDArray[Any], weights: Numbers, known: NDArray[np.bool_]
) -> tuple[Table, NDArray[Any], Numbers]:
    known = known & (weights > 0)
    return table if known.all() else table.take(known), labels[known], weights[known]


class _Bands:
    """Rows in rising groups that share out `mass` evenly. Equal predictions stay together."""

    def __init__(self, predictions: Numbers, weights: Numbers, mass: Numbers) -> None:
        self.predictions, self.weights = predictions, weights
        values, self.places = np.unique(predictions, return_inverse=True)
        count = min(GROUPS, max(1, len(predictions) // GROUP_ROWS))
        if len(values) > count:
            shares = np.bincount(self.places, mass) / mass.sum()
            groups = np.minimum((shares.cumsum() - shares / 2) * count, count - 1).astype(np.intp)
            self.places = np.unique(groups, return_inverse=True)[1][self.places]
        self.sizes = np.bincount(self.places, weights)
        self.evidence = self.sizes / self.mean(weights)  # The rows that the weights are worth.

    def mean(self, values: Numbers) -> Numbers:
        return np.asarray(np.bincount(self.places, self.weights * values) / self.sizes)

    def against(
        self, label: Label | None, outcomes: Numbers, low: Numbers, high: Numbers
    ) -> Calibration:
        predicted, observed = self.mean(self.predictions), self.mean(outcomes)
        gap = float(np.average(np.abs(predicted - observed), weights=self.sizes))
        return Calibration(label, np.bincount(self.places), predicted, observed, low, high, gap)
