"""The last step of a list's path on a large table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

from rulecast.learners.figures import Measured
from rulecast.learners.rule_list import growing
from rulecast.learners.rule_list.answers import with_answers
from rulecast.learners.rule_list.outlook import forecast_of
from rulecast.learners.rule_list.stating import faults_of
from rulecast.learners.rule_list.whole.finishing import ListFinisher
from rulecast.learners.rule_list.whole.goals import Deciding, Flagging
from rulecast.learners.rule_list.whole.revising import Prices
from rulecast.learners.rule_set.finishing import LIMITED_PRICE, PRICE
from rulecast.learners.task import Task
from rulecast.rules.model import Step
from rulecast.search.questions import WEIGHT


def finished(task: Task, draft: Step) -> Step:
    """Carry on from the sample's list."""
    rows, least = task.all_rows(), task.settings.limits.min_precision
    # Under a `min_precision`, the aim is to cover rows.
    goal = Flagging(task, rows, min(least, 0.5)) if least else Deciding(task, rows)
    finisher, lateness = _Finisher(task, goal, cast(Any, draft.members)), 0.0
    if task.sample.times is not None and finisher.checked:
        lateness = _accuracy(finisher.step(finisher.as_drafted().found)) - _accuracy(draft)
    return finisher.step(finisher.play().found, lateness)


def _accuracy(step: Any) -> float:
    return float(step.forecast.accuracy)


class _Finisher(ListFinisher):
    def terms(self) -> Prices:
        limits, goal = self.limits, self.goal
        classes, weights = goal.target.labels, goal.counts[:, WEIGHT] * goal.target.costs
        errors = (1 - weights.max() / weights.sum()) * goal.rows.evidence
        gain = growing.PRICE * errors / (classes - 1)
        most = limits.max_rules or growing.RULES_PER_CLASS * classes
        return Prices(most, limits.left(0), gain, LIMITED_PRICE if limits.sized else PRICE)

    def faults(self, found: Sequence[Measured]) -> Iterable[int]:
        rules, defaults = with_answers(self.task, self.goal.target, found)
        return faults_of(self.task, rules, defaults[-1])

    def step(self, found: Sequence[Measured], lateness: float = 0.0) -> Step:
        """`lateness` is what the reruns say that time takes off the accuracy."""
        target, forecast = self.goal.target, None
        rules, (*_, last) = with_answers(self.task, target, found)
        if self.checked:
            forecast = forecast_of(target, self.census, self.evidence, rules, last, True, lateness)
        size, otherwise = sum(rule.size for rule in rules), target.names[last.decision]
        step = Step(len(rules), size, forecast, last.probabilities, (), otherwise)
        return replace(step, members=tuple(rules))
