"""From an aim to a policy. Each aim comes down to a share of rows to flag, and a count of rules."""

import math
from collections.abc import Callable

import numpy as np

from rulecast.learners.curve import Curve
from rulecast.learners.policy.improving import Improver, Terms
from rulecast.learners.policy.proposals import Proposal, Proposer

ROUNDS, LATER_ROUNDS = 6, 2  # Of the first search, and of one that goes on from another.
LEAST_LIFT = 0.15  # A budget is not spent on rows whose chance is below this part of the base rate.
MARGIN = 0.75  # Nor `min_precision` on rows whose chance is below this part of it.
SHRINKING = 0.8  # Of the share flagged, from one try at `min_precision` to the next.
MOST_TRIES, RECALL_TRIES = 12, 5
MOST_FLAGGED = 0.98


class Aimer:
    """Each try goes on from the last, in all lanes alike, and is judged by its forecast alone."""

    def __init__(self, proposer: Proposer, improver: Improver, curve: Curve) -> None:
        self.proposer, self.improver, self.curve = proposer, improver, curve
        self.limits, self.empty = proposer.task.settings.limits, proposer.propose(None, {})
        self.budget, self.rules = self.limits.alert_budget - self.empty.alerts, improver.most_rules
        self.rounds = max(ROUNDS, self.rules)
        self.tries: list[Proposal] = []
        rate = proposer.census.rates[proposer.label]
        self.price = max(
            (self.limits.least_lift or LEAST_LIFT) * rate, MARGIN * self.limits.min_precision
        )
        if self.limits.gainful or (self.limits.min_recall and not self.limits.min_precision):
            self.price = 0.0

    def best(self) -> Proposal:
        if self.budget <= 0 or self._recalls(self.empty):
            return self.empty
        if self.limits.min_precision:
            self._for_precision()
        elif not self.limits.min_recall:
            self._sound(math.inf, self.rounds)
        if self.limits.min_recall and (not self.tries or any(map(self._recalls, self.tries))):
            self._for_recall()
        within = [one for one in self.tries if one.alerts <= self.limits.alert_budget]
        if enough := list(filter(self._recalls, within)):
            return min(enough, key=lambda one: one.alerts)
        return max([self.empty, *within], key=self._worth)

    def _worth(self, proposal: Proposal) -> float:
        return (proposal.whole.gain if self.limits.gainful else proposal.whole.recall) or 0.0

    def _recalls(self, proposal: Proposal) -> bool:
        return 0 < self.limits.min_recall <= proposal.whole.least("recall")

    def _try(self, share: float, rounds: int) -> Proposal:
        """Search once, and tighten the rules until the forecast too is within the budget."""
        share = min(share, self.budget)
        for caution in range(1, MOST_TRIES):
            self.improver.search(Terms(share, self.price, self.rules), rounds)
            self.tries.append(
                proposal := self.proposer.propose(self.improver.union, self.improver.picker.lists)
            )
            if proposal.alerts <= self.limits.alert_budget:
                break
            flagged = min(
                share, self.proposer.sample.share(proposal.flagged[-1] & self.proposer.open)
            )
            excess = (proposal.alerts - self.empty.alerts) / self.budget
            share, rounds = flagged / excess * (1 - 0.005 * caution**2), 0
        return proposal

    def _sound(self, share: float, rounds: int) -> Proposal:
        """Fewer rules share the rows out among them, until each has enough to meet the limits."""
        while not (proposal := self._try(share, rounds)).sound and len(proposal.new) > 1:
            self.rules, rounds = len(proposal.new) - 1, LATER_ROUNDS
        return proposal

    def _first_share(self, holds: Callable[[float, float], bool], last: bool) -> float:
        """The least or the `last` share at which the guide's forecast holds, or NaN."""
        points = zip(
            self.curve.flagged[1:].tolist(), self.curve.precisions[1:].tolist(), strict=True
        )
        shares = [share for share, precision in points if holds(share, precision)]
        return shares[-last] if shares else math.nan

    def _for_precision(self) -> None:
        least, rounds = self.limits.min_precision, self.rounds
        share = self._first_share(lambda _, precision: precision >= least, last=True)
        share = np.fmax(share, self.proposer.census.rates[self.proposer.label] / 4)
        self.price = min(
            self.price, float(np.quantile(self.improver.values[:, 0], 1 - share / 4)) * MARGIN
        )
        for _ in range(MOST_TRIES):
            proposal, rounds = self._try(share, rounds), LATER_ROUNDS
            if proposal.sound:
                return
            flagged = sum(one.coverage for _, one in proposal.new)
            hits = sum(
                rule.forecast.value * one.coverage for rule, one in proposal.new if rule.forecast
            )
            # Where the whole is precise enough, what fails is a rule too small to be sure of.
            if len(proposal.new) > 1 and (hits > least * flagged or self.rules > 2):
                self.rules = len(proposal.new) - 1
                share = share if hits > least * flagged else SHRINKING * flagged
            else:
                share = SHRINKING * flagged
            if share < max(one.alerts for one in self.tries) - self.empty.alerts:
                return

    def _for_recall(self) -> None:
        """Bisect, from the share that the guide needs."""
        census, least = self.proposer.census, self.limits.min_recall
        rate, cases = census.rates[census.label], census.rows[census.label]
        wanted = min(least + 1.7 * math.sqrt(least * (1 - least) / cases), 1 - 0.25 / cases)
        share = self._first_share(
            lambda share, precision: share * precision >= wanted * rate, False
        )
        most = min(self.budget, MOST_FLAGGED - self.empty.alerts)
        low, high = 0.0, math.inf
        share = float(np.fmin(max(share - self.empty.alerts, rate / 10), most))
        for tried in range(MOST_TRIES):
            if self._recalls(self._sound(share, LATER_ROUNDS if tried else self.rounds)):
                high = share
            else:
                low = share
            if low >= most or (high < math.inf and tried + 1 >= RECALL_TRIES):
                return
            stride = 1.1 * 1.1**tried
            if high == math.inf:
                share = min(share * stride, most)
            else:
                share = (low + high) / 2 if low else share / stride
