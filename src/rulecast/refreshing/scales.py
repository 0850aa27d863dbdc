"""A vote's numbers as it prints them, and as log odds or RMSEs, in which they are fitted."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from rulecast.counting.beliefs import Numbers
from rulecast.models.calibrating import calibrated
from rulecast.refreshing.material import Material
from rulecast.rules.model import Model
from rulecast.rules.rule_set import RuleSet
from rulecast.rules.scorecard import Scorecard, default_for
from rulecast.targets.classes import DECIMALS

DIGITS = 3  # Of an amount as large as the RMSE, after the first.
USUAL_POINT = 0.5  # In log odds, where a card's table shows no slope.


class Scale:
    """A person's weights may be points of any size. Their new ones are on the same scale."""

    def __init__(self, rows: Material) -> None:
        self._rows, model = rows, rows.model
        weights, default = np.array([one.weight for one in model.rules], float), model.default
        self.unit, self._decimals, self._measured = 1.0, DECIMALS, False
        if not isinstance(model, RuleSet):
            errors = rows.outcomes - model.scores(rows.table)
            self.unit = float(np.sqrt(np.average(errors**2, weights=rows.weights))) or 1.0
            self._decimals = DIGITS - math.floor(math.log10(self.unit))
        elif isinstance(model, Scorecard):
            slope, self._start = _line_through(model)
            self.unit, self._decimals = 1 / slope, 0
            default = tuple(self._start * self.unit * (np.arange(2) == model.code))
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

    def model(self, defaults: Numbers, rules: tuple[Any, ...]) -> Model:
        model: Any = replace(self._rows.model, rules=rules)
        if isinstance(model, Scorecard):
            return self._card(model, defaults[model.code] - defaults[1 - model.code])
        odds = tuple((defaults - defaults.min()).round(DECIMALS).tolist())
        if not model.classes:
            changes: dict[str, Any] = {"default": (self._rounded(defaults[0] * self.unit),)}
        elif self._measured:  # The written default keeps deciding at the chance at which it did.
            moves = (defaults - model.measured_default) * self.unit
            written = tuple(map(self._rounded, model.default + moves - moves.min()))
            changes = {"default": written, "measured_default": odds}
        else:
            changes = {"default": odds}
        return replace(self._rows.model, rules=rules, **changes)

    def _card(self, card: Scorecard, start: float) -> Model:
        """With a new table, and the cut-off at the risk at which it was."""
        rows, cut_off = self._rows, card.cut_off + round((self._start - start) * self.unit)
        card = replace(card, default=default_for(cut_off, card.code), path=())
        counts: Any = np.eye(3)[rows.outcomes] * rows.weights[:, None]
        return calibrated(card, card.fired(rows.table), counts)

    def _rounded(self, number: float) -> float:
        return round(float(number), self._decimals)


def _line_through(card: Scorecard) -> tuple[float, float]:
    """The log odds that a point adds, and those at a total of 0, by the card's table."""
    totals = np.array([band.total for band in card.risks], float)
    risks = np.clip([band.risk for band in card.risks], 1e-4, 1 - 1e-4)
    trust = np.sqrt([band.share or 1 for band in card.risks] * risks * (1 - risks))
    slope = np.polyfit(totals, logit(risks), 1, w=trust)[0] if len(totals) > 1 else 0
    slope = float(slope) if slope > 0 else USUAL_POINT
    return slope, float(np.average(logit(risks) - slope * totals, weights=trust**2))
