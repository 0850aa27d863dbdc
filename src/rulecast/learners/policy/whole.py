"""A policy on a large table: finished on all the rows, and forecast from them."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from rulecast.learners.figures import Measured
from rulecast.learners.next_period import flags_in_next_period
from rulecast.learners.policy.aiming import MOST_FLAGGED, Aimer
from rulecast.learners.policy.improving import CONDITION_COST
from rulecast.learners.policy.proposals import Proposal, flagged_by, together
from rulecast.learners.rule_list.whole.drafts import Amounts, ListDraft
from rulecast.learners.rule_list.whole.finishing import CAUTION, Finished, ListFinisher
from rulecast.learners.rule_list.whole.goals import Flagging
from rulecast.learners.rule_list.whole.revising import Prices
from rulecast.learners.rule_set.finishing import LIMITED_PRICE
from rulecast.rules.detection import Flags
from rulecast.rules.intervals import mean_interval
from rulecast.search.blocks import Among
from rulecast.search.questions import WEIGHT
from rulecast.targets.detection import SPREAD


class PolicyFinisher(ListFinisher):
    goal: Flagging

    def __init__(self, aimer: Aimer, proposal: Proposal) -> None:
        self.aimer, self.proposer, task = aimer, aimer.proposer, aimer.proposer.task
        goal, rules = (
            Flagging(task, task.all_rows(), aimer.least_price),
            [one.rule for one in proposal.found],
        )
        if task.settings.limits.min_recall:
            goal.room = min(goal.room, MOST_FLAGGED * goal.weight * goal.scale)
        if not self.proposer.filling:
            goal.bars = np.full(goal.target.labels, task.settings.limits.min_precision)
        super().__init__(task, goal, cast(Any, rules))
        self.late_gain = 0.0
        if task.sample.times is not None and self.checked and self.start.own:
            own, share = (
                self.flags(self.as_drafted())[-1],
                self.start.weights[len(self.above) :].sum(),
            )
            missed = (own.precision or 0) - (proposal.whole.precision or 0)
            self.lateness = missed * (own.flagged or 0) * goal.weight / share
            self.late_gain = (own.gain or 0) - (proposal.whole.gain or 0)

    def terms(self) -> Prices:
        improver, total = self.aimer.improver, self.goal.total(self.start)
        blind = max(self.goal.mean, self.goal.price) * total.imag
        gain = CONDITION_COST * abs(total.real - blind)
        return Prices(improver.most_rules, improver.most_conditions, gain, LIMITED_PRICE)

    def faults(self, found: Sequence[Measured]) -> Iterable[int]:
        own = range(len(self.above), len(found))
        faulty = [at for at in own if self.proposer.fails(found[at], len(found) == 1)]
        return faulty or own[-1:][: self.proposer.spent(found) > self.limits.alert_budget]

    def meets_aim(self, stated: Finished) -> bool:
        recall = self.limits.min_recall
        return super().meets_aim(stated) and (not recall or self._recall(stated) >= recall)

    def cautious(self, stated: Finished) -> ListDraft:
        goal, spent = self.goal, self.proposer.spent(stated.found)
        if spent > self.limits.alert_budget:  # In time, a rule can be forecast to flag more.
            goal.room = goal.total(stated.draft).imag * self.limits.alert_budget / spent
        if least := self.limits.min_recall:
            cases = goal.counts[self.census.label, WEIGHT] * goal.scale
            margin = goal.total(stated.draft).real - self._recall(stated) * cases
            goal.need = max(goal.need, min(least * cases + CAUTION * margin, cases))
        return super().cautious(stated)

    def _recall(self, stated: Finished) -> float:
        return self.flags(stated)[-1].least("recall")

    def flags(self, stated: Finished) -> list[Flags]:
        """The forecasts of none, one, two... of the rules together."""
        sample, label, found = self.task.sample, self.census.label, stated.found
        masks, _ = flagged_by(sample, [one.rule for one in found], self.census.names[label])
        points = []
        for count, (mask, gain) in enumerate(zip(masks, self._gains(stated), strict=True)):
            own = [rule.forecast for rule, counted in found[:count] if counted.label == label]
            point = self.census.point(*together(own), **gain)
            points.append(flags_in_next_period(point, sample, label, mask))
        return points

    def _gains(self, stated: Finished) -> list[dict[str, Any]]:
        goal, (draft, found, lucks) = self.goal, stated
        if goal.target.gains is None:
            return [{}] * (len(found) + 1)
        rules, unit = tuple(line.conditions for line in draft.lines), goal.unit or 1.0
        asked = [Amounts(Among(own, rules[:at]), unit) for at, own in enumerate(rules)]
        powers = np.reshape(goal.rows.summed(asked) if asked else [], (-1, 3)) / goal.weight
        powers *= np.reshape([line.label == self.census.label for line in draft.lines], (-1, 1))
        gains, own = powers[:, 0].copy(), slice(draft.own.start, None)
        gains[own] -= lucks * self.limits.gainful / (goal.weight * goal.scale)
        gains[own] -= self.late_gain / unit * draft.weights[own] / (draft.weights[own].sum() or 1)
        (first, second, third), gains = powers.cumsum(axis=0).T, gains.cumsum()
        variance, skew = second - first**2, third - 3 * first * second + 2 * first**3
        ends = mean_interval(gains, variance, skew, self.evidence / SPREAD)
        figures = [[0.0] * 3, *(unit * np.array([gains, *ends]).T).tolist()]
        return [{"gain": gain, "gain_interval": (low, high)} for gain, low, high in figures]

    def proposal(self, drafted: Proposal) -> tuple[Proposal, list[Flags]]:
        stated = self.play()
        points, found = self.flags(stated), stated.found
        spent = self.proposer.spent(found)
        return drafted._replace(found=found, whole=points[-1], alerts=spent), points
