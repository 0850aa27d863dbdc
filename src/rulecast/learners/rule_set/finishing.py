"""A set that was learned on a sample, carried on with all the rows.

Its thresholds move to their best places, it gains the rules that the sample was too small to show,
it loses those that were luck, and its weights are fitted again.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.rule_set.ledger import LEAST_WEIGHT, RULES_PER_LABEL
from rulecast.learners.rule_set.standing import CLEARANCE
from rulecast.learners.rule_set.weighing import LONGEST_STEP, Scales, Tier, Voter
from rulecast.learners.task import Task
from rulecast.rules.conditions import Membership
from rulecast.search.combing import LEVEL, PATIENCE, Comb, Lead
from rulecast.search.grid import Conjunction
from rulecast.search.sample import evidence_of

# The χ² that a condition must gain, in roots of the rows. Where the user has set the size, less.
PRICE, LIMITED_PRICE = 0.042, 0.01
LEAST_GAIN = 0.01  # A round that adds less than this share of the rules' worth is the last.
FULL_GAIN = 0.3  # The same, once a new rule must push another out.
STAY = 0.5  # The share of its price that a condition must earn to stay.


class Finisher:
    def __init__(
        self, task: Task, default: Sequence[float], voters: Sequence[Voter], drawn: NDArray[np.intp]
    ) -> None:
        """It signs the weights of the `voters`, and changes them as it goes.

        Each tier keeps the gradients of the rows that are `drawn`.
        """
        examples, self.limits = task.examples, task.settings.limits
        weights = evidence_of(examples)
        self.comb = comb = Comb(examples, task.sample, task.resources.threads)
        if comb.labels == 2:
            self.tiers = [Tier((0, 1), default[1] - default[0])]
        else:
            self.tiers = [Tier((label,), own) for label, own in enumerate(default)]
        for voter in voters:
            voter.weight *= comb.sign(voter.label)
            self.tiers[voter.label % len(self.tiers)].voters.append(voter)
        self.scales = Scales(comb, weights, self.tiers, drawn)
        self.price = (LIMITED_PRICE if self.limits.sized else PRICE) * weights.sum(
            dtype=float
        ) ** 0.5

    @property
    def voters(self) -> list[Voter]:
        return [voter for tier in self.tiers for voter in tier.voters]

    def play(self) -> None:
        first = True
        while True:
            before = set(self.voters)
            for tier in self.tiers:
                self.scales.weigh(tier)
                if first:
                    self._tune(tier)
                self._add(tier, first)
                self.scales.weigh(tier)
            full, first = self._prune(), False
            added = sum(one.worth for one in self.voters if one not in before)
            if added <= (FULL_GAIN if full else LEAST_GAIN) * sum(one.worth for one in self.voters):
                break
        while True:  # The last weighing has the last word on each rule's sign and worth.
            for tier in self.tiers * (1 if len(self.tiers) == 1 else 3):
                self.scales.weigh(tier)
            count = len(self.voters)
            self._prune()
            if len(self.voters) == count:
                return

    def _tune(self, tier: Tier) -> None:
        comb = self.comb
        for voter in tier.voters:
            if voter.fixed:
                continue
            tier.default += comb.shift(voter.cover, -voter.weight)[1]
            tuned = comb.tuned(voter.label, voter.conditions, STAY * self.price, True)
            if tuned != voter.conditions and self._stands(voter.label, tuned):
                voter.conditions, voter.cover = tuned, comb.grid.cover(tuned)
            tier.default += comb.shift(voter.cover, voter.weight)[1]

    def _add(self, tier: Tier, first: bool) -> None:
        longest, failures = self.limits.max_conditions, 0
        # A rule that is added to a full set must be worth more than the one that it pushes out.
        bar = min(map(self._rate, self._crowded(1)), default=0.0)
        rules = [one.conditions for one in tier.voters if len(one.conditions) < longest]
        stems = [*rules, *(own[:1] for own in rules)] * (not bar or not first)
        for lead in self.comb.leads(tier.labels, list(dict.fromkeys(stems)), longest, first):
            failures = 0 if self._take(tier, lead, bar) else failures + 1
            if failures == PATIENCE:
                break
            bar = bar or min(map(self._rate, self._crowded(1)), default=0.0)

    def _take(self, tier: Tier, lead: Lead, bar: float) -> bool:
        comb, label = self.comb, lead.label
        conditions = comb.grown(lead, self.limits.max_conditions, self.price)
        score = comb.score(label, conditions)
        if score < self.price * len(conditions) or score < bar * self._bulk(conditions):
            return False
        if comb.chance(label, conditions) > LEVEL:
            return False
        conditions = comb.printed(comb.tuned(label, conditions, 0.0, True))
        if not self._stands(label, conditions):
            return False
        cover = comb.grid.cover(conditions)
        weight, default = comb.shift(cover)
        shrink = LONGEST_STEP / max(abs(weight) * self.scales.classes, LONGEST_STEP)
        tier.default += default * shrink
        tier.voters.append(Voter(label, conditions, cover, weight * shrink, score))
        return True

    def _stands(self, label: int, conditions: Conjunction) -> bool:
        """Whether it covers enough rows and, for a class, is true when read alone."""
        examples, rows = self.comb.examples, self.comb.rows(conditions)
        weights, least = examples.weights[rows], self.limits.min_coverage
        if not len(rows) or (least and weights.sum() < least * examples.weights.sum()):
            return False
        if not self.scales.classes:
            return True
        rate = self.scales.target.base_rates[label]
        surplus = weights @ (examples.target.strata[rows] == label) - rate * weights.sum()
        return bool(surplus > CLEARANCE * math.sqrt(rate * (1 - rate) * (weights @ weights)))

    def _bulk(self, conditions: Conjunction) -> int:
        """What it takes up of the limit that binds."""
        return _size(conditions) if self.limits.max_total_conditions else 1

    def _rate(self, voter: Voter) -> float:
        return voter.worth / self._bulk(voter.conditions)

    def _crowded(self, more: int = 0) -> list[Voter]:
        """The rules of which one must go, were there so many more."""
        limits, voters = self.limits, self.voters
        if len(voters) + more > (limits.max_rules or math.inf):
            return voters
        if limits.left(sum(_size(one.conditions) for one in voters) + more) < 0:
            return voters
        counts = np.bincount([one.label for one in voters], minlength=self.comb.labels) + more
        return [
            one for one in voters if counts[one.label] > RULES_PER_LABEL and not limits.max_rules
        ]

    def _prune(self) -> bool:
        """Drop the rules that do not pay, and then the weakest. True if a limit took any."""

        def net(voter: Voter) -> float:
            if voter.weight * self.comb.sign(voter.label) < LEAST_WEIGHT:
                return -math.inf
            return float(voter.worth - STAY * self.price * len(voter.conditions))

        full = False
        while voters := self.voters:
            if net(weakest := min(voters, key=net)) > 0:
                if not (crowded := self._crowded()):
                    break
                weakest, full = min(crowded, key=self._rate), True
            self.tiers[weakest.label % len(self.tiers)].drop(weakest)
        return full


def _size(conditions: Conjunction) -> int:
    return sum(one.size if isinstance(one, Membership) else 1 for one in conditions)
