"""A set that was learned on a sample, carried on with all the rows.

Its thresholds move to their best places, it gains the rules that the sample was too small to show,
it loses those that were luck, and its weights are fitted again.
"""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from rulecast.learners.rule_set.ledger import LEAST_WEIGHT, RULES_PER_LABEL
from rulecast.learners.rule_set.standing import CLEARANCE
from rulecast.learners.rule_set.weighing import Scales, Tier, Voter, ridge_of
from rulecast.learners.task import Task
from rulecast.rules.conditions import bulk_of
from rulecast.search.blocks import Among
from rulecast.search.combing import LEVEL, Comb, Lead, joined
from rulecast.search.decoding import opposite
from rulecast.search.firings import Newton
from rulecast.search.grid import Conjunction
from rulecast.search.passes import AllRows, Search
from rulecast.search.questions import SQUARES, WEIGHT, Counts
from rulecast.search.tuning import grown, printed, tuned
from rulecast.targets.classes import Classes

# The χ² that a condition must gain, in roots of the rows. Where the user has set the size, less.
PRICE, LIMITED_PRICE = 0.042, 0.01
# A round is the last if it adds too small a share of the set's worth. Rounds cost more on a larger
# table, so that share is its cells over so many, within limits. With a size given, it is the least.
DEAR_CELLS, LEAST_GAIN, MOST_GAIN = 400_000_000, 0.02, 0.125
MOST_ROUNDS = 20
MOST_RULES = 2 * RULES_PER_LABEL  # For each label, unless the user gives `max_rules`.
STAY = 0.5  # The share of its price that a condition must earn to stay.
FEWEST_LEADS = 24  # That a round grows. More, if they are promising and `max_rules` has room.


class Candidate(NamedTuple):
    label: int
    conditions: Conjunction
    surprise: float


class Finisher:
    def __init__(
        self, task: Task, rows: AllRows, default: Sequence[float], voters: Sequence[Voter]
    ) -> None:
        """It signs the weights of the `voters`, and changes them as it goes."""
        self.examples, self.limits = task.examples, task.settings.limits
        classes = isinstance(self.examples.target, Classes)
        self.comb = comb = Comb(rows, task.sample.directions, classes)
        if comb.labels == 2:
            self.tiers = [Tier((0, 1), default[1] - default[0])]
        else:
            self.tiers = [Tier((label,), own) for label, own in enumerate(default)]
        for voter in voters:
            voter.weight *= comb.sign(voter.label)
            self.tiers[voter.label % len(self.tiers)].voters.append(voter)
        self.scales = Scales(comb, self.tiers, classes)
        self.price = (LIMITED_PRICE if self.limits.sized else PRICE) * rows.evidence**0.5
        self._barren: set[tuple[int, Conjunction]] = set()  # Leads that gave no candidate.
        self._waiting: dict[Tier, list[Lead]] = {tier: [] for tier in self.tiers}

    @property
    def voters(self) -> list[Voter]:
        return [voter for tier in self.tiers for voter in tier.voters]

    def play(self) -> None:
        cells = self.comb.rows.count * len(self.comb.grid.features) * (not self.limits.sized)
        enough = np.clip(cells / DEAR_CELLS, LEAST_GAIN, MOST_GAIN)
        for first in [True] + [False] * (MOST_ROUNDS - 1):
            before = set(self.voters)
            for tier in self.tiers:
                self.scales.weigh(tier)
                if first:
                    self._tune(tier)
                    self.scales.weigh(tier)
                self._add(tier, first)
                self.scales.weigh(tier)
                self._fold(tier)
            self._prune()
            added = sum(one.added for one in self.voters if one not in before)
            if added <= enough * sum(tier.worth for tier in self.tiers):
                break
        while True:  # The last weighing has the last word on each rule's sign and worth.
            for tier in self.tiers * (1 if len(self.tiers) == 1 else 3):
                self.scales.weigh(tier)
            count = len(self.voters)
            self._prune()
            if len(self.voters) == count:
                return

    def _tune(self, tier: Tier) -> None:
        def moved(voter: Voter) -> Search[Conjunction]:
            label, old = voter.label, voter.conditions
            new = yield from tuned(self.comb, label, old, STAY * self.price, voter.weight)
            return new if new == old or (yield from self._stands(label, new)) else old

        voters = [one for one in tier.voters if one.flipped is None]
        for voter, conditions in zip(voters, self.comb.run(map(moved, voters)), strict=True):
            voter.conditions = conditions

    def _fold(self, tier: Tier) -> None:
        """Say "A, but not with B" as "A and not B". No score changes, and a rule may be spared."""
        for broad, narrow in permutations([one for one in tier.voters if one.flipped is None], 2):
            if broad.label == narrow.label or len(narrow.conditions) != len(broad.conditions) + 1:
                continue
            extra = [part for part in narrow.conditions if part not in broad.conditions]
            if len(extra) != 1:
                continue
            other = opposite(extra[0], self.examples.table)
            rest = joined(broad.conditions, other)
            if not self.comb.allows(broad.label, other):
                continue
            if not all(self.comb.run([self._stands(broad.label, rest)])):
                continue
            if (both := broad.weight + narrow.weight) * broad.weight < 0:
                broad.conditions, narrow.weight = rest, both
            else:
                narrow.label, narrow.conditions = broad.label, rest
                broad.weight, narrow.weight = both, -narrow.weight
            self.scales.weigh(tier)

    def _add(self, tier: Tier, first: bool) -> None:
        # A rule that is added to a full set must be worth more than the one that it pushes out.
        bar = min(map(self._rate, self._crowded(1)), default=0.0)
        leads = self._leads(tier, first)
        found = self.comb.run(map(self._candidate, leads))
        self._barren |= {lead[1:] for lead, one in zip(leads, found, strict=True) if not one}
        candidates = {frozenset(one.conditions): one for one in found[::-1] if one}
        if not (chosen := self._chosen(tier, list(candidates.values()), bar)):
            return
        exact = self.comb.run(self._exact(one) for one in chosen)
        tier.voters += [one for one in exact if one]

    def _leads(self, tier: Tier, first: bool) -> list[Lead]:
        """Narrow stems are searched once, so the leads that must wait are kept."""
        longest = self.limits.max_conditions
        rules = [one.conditions for one in tier.voters if len(one.conditions) < longest]
        searched = self.comb.grid.first.keys()  # A refreshed model may use other columns too.
        rules = [own for own in rules if {part.column.name for part in own} <= searched]
        stems = [*rules, *(own[:1] for own in rules)]
        leads = self.comb.leads(tier.labels, list(dict.fromkeys(stems)), longest, first)
        leads = [one for one in leads + self._waiting[tier] if one[1:] not in self._barren]
        leads.sort(key=lambda lead: -lead.score)
        room = ((self.limits.max_rules or 0) - len(self.voters)) // len(self.tiers)
        count = max(min(sum(lead.score > self.price for lead in leads), room), FEWEST_LEADS)
        self._waiting[tier] = leads[count:] * first
        return leads[:count]

    def _candidate(self, lead: Lead) -> Search[Candidate | None]:
        comb, label = self.comb, lead.label
        conditions = yield from grown(comb, lead, self.limits.max_conditions, self.price)
        surprise = yield from comb.surprise(label, conditions)
        sound = self._sure(conditions, surprise) and (yield from self._stands(label, conditions))
        return Candidate(label, conditions, surprise) if sound else None

    def _sure(self, conditions: Conjunction, surprise: float) -> bool:
        return self.comb.chance(conditions, surprise) <= LEVEL

    def _chosen(self, tier: Tier, candidates: list[Candidate], bar: float) -> list[Voter]:
        """One after another, the candidate that adds most once all weights have made way for it."""
        if not candidates:
            return []
        rules, known = (
            (*tier.rules, *(Among(one.conditions) for one in candidates)),
            len(tier.rules),
        )
        (sums,) = self.comb.rows.summed([Newton(rules, True)], self.comb.loss)
        gradient, curvature = sums[0] / self.scales.variance, sums[1:] / self.scales.variance
        curvature += np.diag(ridge_of(len(rules)))
        gradient[:known] = 0  # Their weights are settled.
        shares = np.linalg.solve(curvature[:known, :known], curvature[:known, known:])
        left = curvature[known:, known:] - curvature[known:, :known] @ shares
        pulls = gradient[known:].copy()
        alone = pulls**2 / curvature.diagonal()[known:]
        signs = np.array([self.comb.sign(one.label) for one in candidates])
        dues = [max(self.price * len(own), bar * self._bulk(own)) for _, own, _ in candidates]
        open_, taken, net = np.ones(len(candidates), np.bool_), [], []
        while True:
            gains = open_ * (pulls * signs > 0) * pulls**2 / left.diagonal().clip(1e-9)
            if not gains[at := int((gains - dues).argmax())] > dues[at]:
                break
            open_[at], (_, conditions, surprise) = False, candidates[at]
            if self._sure(conditions, surprise * min(gains[at] / alone[at], 1)):
                taken.append(at)
                net.append(gains[at] - dues[at])
                pulls -= left[at] * pulls[at] / left[at, at]
                left -= np.outer(left[at], left[at]) / left[at, at]
        places = [*range(known), *(known + at for at in taken)]
        steps = np.linalg.solve(curvature[np.ix_(places, places)], gradient[places])
        steps = self.scales.trusted(steps)
        tier.step(steps[:known])
        found = zip(taken, steps[known:], net, strict=True)
        return [Voter(*candidates[at][:2], weight, added=own) for at, weight, own in found]

    def _exact(self, voter: Voter) -> Search[Voter | None]:
        conditions = yield from tuned(self.comb, voter.label, voter.conditions, 0.0)
        voter.conditions = printed(self.comb, conditions, self.examples.table)
        return voter if (yield from self._stands(voter.label, voter.conditions)) else None

    def _stands(self, label: int, conditions: Conjunction) -> Search[bool]:
        """Whether it covers enough rows and, for a class, is true when read alone."""
        (counts,) = yield [Counts(Among(conditions))]
        weight, squares = counts[:, [WEIGHT, SQUARES]].sum(axis=0)
        if not weight or weight < self.limits.min_coverage * self.comb.rows.weight:
            return False
        if not self.scales.classes:
            return True
        target: Any = self.examples.target
        rate = target.base_rates[label]
        surplus = counts[label, WEIGHT] - rate * weight
        return bool(surplus > CLEARANCE * math.sqrt(rate * (1 - rate) * squares))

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
        return [one for one in voters if counts[one.label] > MOST_RULES and not limits.max_rules]

    def _prune(self) -> None:
        """Drop the rules that do not pay, and then the weakest."""

        def net(voter: Voter) -> float:
            if voter.weight * self.comb.sign(voter.label) < LEAST_WEIGHT:
                return -math.inf
            return float(voter.worth - STAY * self.price * len(voter.conditions))

        while voters := self.voters:
            if net(weakest := min(voters, key=net)) > 0:
                if not (crowded := self._crowded()):
                    break
                weakest = min(crowded, key=self._rate)
            self.tiers[weakest.label % len(self.tiers)].drop(weakest)


def _size(conditions: Conjunction) -> int:
    return sum(map(bulk_of, conditions))
