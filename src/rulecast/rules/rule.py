"""A rule, with what was measured and what is forecast about it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rulecast.rules.conditions import Condition, Mask
from rulecast.table.frames import as_table
from rulecast.table.schema import Label

INTERVAL_LEVEL = 0.9


@dataclass(frozen=True)
class Figures:
    """What a rule did on labelled rows. Coverage is a share of all rows."""

    precision: float
    coverage: float
    rows: int


@dataclass(frozen=True)
class Forecast:
    """What to expect on new rows. The 90% interval is for the rule's true precision."""

    precision: float
    coverage: float
    precision_interval: tuple[float, float]


@dataclass(frozen=True)
class Rule:
    """If all `conditions` hold, then `label`.

    In a set, the figures describe every row that the rule covers, and `weight` is added to
    the score of `label`. In a list they describe the rows that reach it, and `probabilities`
    are each class's chance there. A rule that a person wrote or edited has no figures.
    """

    conditions: tuple[Condition, ...]
    label: Label
    weight: float | None = None
    probabilities: tuple[float, ...] | None = None
    train: Figures | None = None
    forecast: Forecast | None = None
    base_rate: float | None = None  # The share of `label` among all training rows.
    p_value: float | None = None  # From `find_rules` alone; it allows for the search.
    measured_weight: float | None = None  # See `Model`.

    def __str__(self) -> str:
        from rulecast.rules.text import describe_rule

        return describe_rule(self)

    @property
    def lift(self) -> float | None:
        """Forecast precision over the base rate."""
        if self.forecast is None or not self.base_rate:
            return None
        return self.forecast.precision / self.base_rate

    def covers(self, X: Any) -> Mask:
        """Which rows of a table meet every condition."""
        table = as_table(X, tuple(dict.fromkeys(part.column for part in self.conditions)))
        covered = np.ones(table.rows, dtype=np.bool_)
        for condition in self.conditions:
            covered &= condition.covers(table.values[condition.column.name])
        return covered
