"""A vote's numbers as it prints them, and as log odds or RMSEs, in which they are fitted."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rulecast.counting.beliefs import Numbers
from rulecast.refreshing.material import Material
from rulecast.rules.model import Model
from rulecast.rules.rule_set import RuleSet
from rulecast.targets.classes import DECIMALS

DIGITS = 3  # Of an amount as large as the RMSE, after the first.


class Scale:
    """A person's weights may be points of any size. Their new ones are on the same scale."""

    def __init__(self, rows: Material) -> None:
        self._model = model = rows.model
        weights, default = np.array([one.weight for one in model.rules], float), model.default
        self.unit, self._decimals, self._measured = 1.0, DECIMALS, False
        if not isinstance(model, RuleSet):
            errors = rows.outcomes - model.scores(rows.table)
            self.unit = float(np.sqrt(np.average(errors**2, weights=rows.weights))) or 1.0
            self._decimals = DIGITS - math.floor(math.log10(self.unit))
        elif model.measured_default:
            measured = np.array([one.measured_weight for one in model.rules], float)
            slope = measured @ weights / (weights @ weights or 1)
            self.unit, self._measured = 1 / slope if slope > 0 else 1.0, True
            self._decimals = 0 if (weights % 1 == 0).all() and self.unit > 1 else DECIMALS
            default = tuple(np.multiply(model.measured_default, self.unit))
        self.numbers = np.concatenate([default, weights]) / self.unit  # Defaults, then weights.

    def rule(self, rule: Any, weight: float | None) -> Any:
        """With a fitted weight or, for None, its own."""
        if weight is not None:
            rule = replace(rule, weight=self._rounded(weight * self.unit))
        if not self._measured:
            return rule
        return replace(rule, measured_weight=round(rule.weight / self.unit, DECIMALS))

    def model(self, defaults: Numbers) -> Model:
        model: Any = self._model
        if not model.classes:
            return replace(self._model, default=(self._rounded(defaults[0] * self.unit),))
        odds = tuple((defaults - defaults.min()).round(DECIMALS).tolist())
        if not self._measured:
            return replace(self._model, default=odds)
        # The written default keeps deciding at the chance at which it did.
        moves = (defaults - model.measured_default) * self.unit
        written = tuple(map(self._rounded, model.default + moves - moves.min()))
        return replace(model, default=written, measured_default=odds)  # type: ignore[no-any-return]

    def _rounded(self, number: float) -> float:
        return round(float(number), self._decimals)
