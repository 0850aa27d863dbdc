"""The user's limits on rules: what the search aims at, and what the finished rules must meet."""

import math
from dataclasses import dataclass

from rulecast.display.numbers import percent_down
from rulecast.rules.rule import AnyRule
from rulecast.search.finder import ANY_SIZE, Fence

# The search aims inside a limit, since the forecast that judges a rule is made later. It clears
# `min_precision` by standard errors and `alert_budget` by a share.
CLEARANCE, BUDGET_MARGIN = 2.3, 0.03
FLOOR_CLEARANCE = 5.0  # A floor lies so much further down.


@dataclass(frozen=True)
class Limits:
    max_conditions: int
    max_rules: int | None = None
    max_total_conditions: int | None = None
    min_coverage: float = 0.0
    min_precision: float = 0.0
    alert_budget: float = math.inf
    guaranteed: bool = False  # Whether `min_precision` is judged on the proven floor.
    min_recall: float = 0.0
    gainful: bool = False  # Whether the aim is the most gain.
    least_chance: float = 0.0  # The aim where no other is given: to flag rows of so much chance.

    @property
    def budgeted(self) -> bool:
        return self.alert_budget < math.inf

    @property
    def sized(self) -> bool:
        """Whether the user has said how large the model may be."""
        return bool(self.max_rules or self.max_total_conditions)

    @property
    def strict(self) -> bool:
        """Whether a limit applies that a rule can meet by growing."""
        return self.min_precision > 0 or self.budgeted

    def without_aims(self) -> "Limits":
        """The limits on the rules' size and coverage alone."""
        return Limits(
            self.max_conditions, self.max_rules, self.max_total_conditions, self.min_coverage
        )

    def room(self, rules: int, conditions: int) -> int:
        """The most conditions that the next rule may have, after so many in all."""
        if rules == self.max_rules:
            return 0
        return int(min(self.max_conditions, self.left(conditions)))

    def left(self, conditions: int) -> float:
        """The most that the next rule may count as. Only here does a list count as several."""
        most = self.max_total_conditions
        return ANY_SIZE if most is None else float(most - conditions)

    def fence(self) -> Fence | None:
        """What to ask of the search."""
        if not (self.strict or self.min_coverage):
            return None
        budget = self.alert_budget * (1 - BUDGET_MARGIN)
        clearance = FLOOR_CLEARANCE if self.guaranteed else CLEARANCE
        return Fence(self.min_coverage, budget, self.min_precision, clearance)

    def sure_of(self, rule: AnyRule) -> float:
        """The precision that `min_precision` is judged on."""
        assert rule.forecast
        return (rule.guaranteed_precision or 0.0) if self.guaranteed else rule.forecast.interval[0]

    def broken_by(self, rule: AnyRule, conditions: int = 0, flagged: float = 0.0) -> str | None:
        """The first limit that a rule breaks, in words, beside what other rules have used up."""
        assert rule.train
        assert rule.forecast
        if (coverage := rule.train.coverage) < self.min_coverage * (1 - 1e-6):
            return f"min_coverage={self.min_coverage:g}: it covers {coverage:.1%} of the rows"
        if (flagged := flagged + alerts(rule)) > self.alert_budget:
            return f"alert_budget={self.alert_budget:g}: it flags {flagged:.1%} of the rows"
        if self.min_precision and (sure := self.sure_of(rule)) < self.min_precision:
            if self.guaranteed:
                return f"min_precision={self.min_precision:g}: its floor is {percent_down(sure)}"
            low, high = rule.forecast.interval
            return f"min_precision={self.min_precision:g}: its forecast is {low:.1%} to {high:.1%}"
        if conditions + rule.size > (self.max_total_conditions or math.inf):
            return f"max_total_conditions={self.max_total_conditions}"
        return None


def alerts(rule: AnyRule) -> float:
    """The share of rows that a rule flags: in training or by its forecast, whichever is more."""
    return max(part.coverage for part in (rule.train, rule.forecast) if part)
