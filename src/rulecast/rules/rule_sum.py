"""Rules that add up to a number."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rulecast.display.numbers import amount, exact, signed
from rulecast.rules.model import ErrorForecast, Model, Numbers
from rulecast.rules.points import Points, as_points
from rulecast.rules.rule import MeanRule
from rulecast.table.schema import Label, Notation, Table

MAX_DECIMALS = 300


@dataclass(frozen=True)
class RuleSum(Model):
    """The prediction is the one `default` plus the signed weights of the rules that hold.

    `mean` and `deviation` are the target's, over the training rows. Give fields by name.
    """

    kind = "sum"
    title = "Rule set"

    classes: tuple[Label, ...] = field(default=(), kw_only=True)
    rules: tuple[MeanRule, ...]
    base_rates: tuple[float, ...] = field(default=(), kw_only=True)
    forecast: ErrorForecast | None = None
    mean: float | None = None
    deviation: float | None = None
    notation: Notation = field(default=Notation(), repr=False)  # How the target was written.

    @cached_property
    def points(self) -> Points:
        weights = [rule.weight for rule in self.rules]
        return as_points(self.default, weights, [0] * len(weights), MAX_DECIMALS)

    def scores(self, table: Table) -> Numbers:
        """Each row's prediction."""
        result = np.empty(table.rows)
        for rows, (totals,) in self.points.totals(self.coverage, table):
            result[rows] = totals / self.points.scale
        return result

    @property
    def caution(self) -> str | None:
        if self.calibrated:
            return None
        return "The rules have no amounts yet, so every prediction is 0: measure them on data."

    def baseline(self) -> str:
        spread = "" if self.deviation is None else f", standard deviation {amount(self.deviation)}"
        return f"Mean {amount(self.mean or 0, self.deviation or math.inf)}{spread}"

    def answer_columns(self) -> dict[str, list[str]]:
        return {"adds": [signed(rule.weight or 0) for rule in self.rules]}

    def last_lines(self) -> list[str]:
        return [f"default {exact(self.default[0])}"]

    def how_it_answers(self) -> list[str]:
        lines = [
            "The prediction is the default plus the amounts of the rules that hold.",
            "A rule's mean is that of the target, on all the rows that the rule covers.",
        ]
        return lines[: bool(self.rules) + any(rule.train for rule in self.rules)]
