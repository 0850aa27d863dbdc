"""Rules that vote on classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rulecast.display.names import for_classes
from rulecast.display.numbers import exact
from rulecast.rules.model import ClassModel, Numbers, Step
from rulecast.rules.points import Points, as_points
from rulecast.rules.rule import score
from rulecast.table.schema import Table

MAX_DECIMALS = 9
COST_DECIMALS = 6  # Of a cost's logarithm.


def winners(totals: NDArray[Any]) -> Any:
    """Of classes by rows: each row's highest class; of equals, the first."""
    # `argmax` pays a fixed price for each row, which is most of the work with two classes.
    return (totals[1] > totals[0]).astype(np.intp) if len(totals) == 2 else totals.argmax(axis=0)


@dataclass(frozen=True)
class RuleSet(ClassModel):
    """A class's score is its `default` plus the weights of its rules that hold.

    The probabilities are the softmax of the scores. The prediction is the class of highest score
    plus log cost; of equals, the first. Once a person's weights are measured they still decide,
    but the probabilities come from `measured_default` and each rule's `measured_weight`.
    """

    kind = "set"
    title = "Rule set"

    costs: tuple[float, ...] = ()  # Of missing each class. None are needed if all are equal.
    measured_default: tuple[float, ...] = ()

    @cached_property
    def score_points(self) -> Points:
        return self._points(self.default, [rule.weight for rule in self.rules])

    @cached_property
    def chance_points(self) -> Points:
        if not self.measured_default:
            return self.score_points
        return self._points(self.measured_default, [rule.measured_weight for rule in self.rules])

    @cached_property
    def decision_points(self) -> Points:
        if not self.costs:
            return self.score_points
        default = np.round(self.default + np.log(self.costs).round(COST_DECIMALS), MAX_DECIMALS)
        return self._points(default.tolist(), [rule.weight for rule in self.rules])

    def _points(self, default: tuple[float, ...], weights: list[float | None]) -> Points:
        return as_points(default, weights, self.rule_codes, MAX_DECIMALS)

    def scores(self, table: Table) -> Numbers:
        return self._sums(self.score_points, table)

    def decision_scores(self, table: Table) -> Numbers:
        return self._sums(self.decision_points, table)

    def _sums(self, points: Points, table: Table) -> Numbers:
        result = np.empty((table.rows, len(self.classes)))
        for rows, totals in points.totals(self.coverage, table):
            result[rows] = totals.T / points.scale
        return result

    def probabilities(self, table: Table) -> Numbers:
        result = np.empty((table.rows, len(self.classes)))
        for rows, totals in self.chance_points.totals(self.coverage, table):
            odds: Any = np.exp((totals - totals.max(axis=0)) / self.chance_points.scale)
            # `odds.sum(axis=0)` would add a lone row's classes in another order than a batch's.
            odds /= sum(odds)
            result[rows] = odds.T
        return result

    def predict_codes(self, table: Table) -> NDArray[np.intp]:
        result = np.empty(table.rows, dtype=np.intp)
        for rows, totals in self.decision_points.totals(self.coverage, table):
            result[rows] = winners(totals)
        return result

    def _at(self, step: Step) -> Self:
        return replace(super()._at(step), costs=step.costs or self.costs)

    def answer_columns(self) -> dict[str, list[str]]:
        weights = [score(rule.weight or 0, rule.measured_weight) for rule in self.rules]
        return super().answer_columns() | {"weight": weights}

    def last_lines(self) -> list[str]:
        measured = self.measured_default or [None] * len(self.classes)
        lines = [f"default score: {for_classes(self.classes, map(score, self.default, measured))}"]
        if self.costs:
            lines.append(f"costs {for_classes(self.classes, map(exact, self.costs))}")
        return lines

    def how_it_answers(self) -> list[str]:
        lines = []
        if self.rules:
            end = "." if self.costs else "; the highest wins."
            lines.append(f"A class scores its default plus the weights of its rules that hold{end}")
        if self.costs:
            lines.append("The highest score plus log cost wins. Costs change no probability.")
        if self.measured_default:
            lines.append("The weights as written decide. The measured ones give the probabilities.")
        if any(rule.train and rule.train.precision < (rule.base_rate or 0) for rule in self.rules):
            lines.append("A rule below its base rate offsets other rules: do not use it alone.")
        return lines
