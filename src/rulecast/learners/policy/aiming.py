"""From an aim to a policy. Each aim comes down to a share of rows to flag, and a count of rules."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from rulecast.learners.curve import Curve
from rulecast.learners.policy.improving import Improver, Terms
from rulecast.learners.policy.proposals import Proposal, Proposer

ROUNDS, LATER_ROUNDS = 6, 1  # Of the first search, and of one that goes on from another.
LEAST_LIFT = 0.15  # A budget is not spent on rows whose chance is below this part of the base rate.
MARGIN = 0.75  # Nor `min_precision` on rows whose odds are below this part of its own.
STRIDE = 1.2  # By which the share flagged moves, from one try at `min_precision` to the next.
MOST_TRIES, RECALL_TRIES = 12, 4
CLOSE = 0.12  # A recall this far above `min_recall`, as a normal deviate, is left as it is.
WORTH_FLAGGING = 0.5  # The lift at which more flags bring a policy nearer to a recall it misses.
MOST_FLAGGED, FALLBACK_FLAGGED = 0.98, 0.8


class Aimer:
    """Each try goes on from the last, in all lanes alike, and is judged by its forecast alone."""

    def __init__(self, proposer: Proposer, improver: Improver, curve: Curve) -> None:
        self.proposer, self.improver, self.curve = proposer, improver, curve
        self.limits, self.empty = proposer.task.settings.limits, proposer.propose(None, {})
        self.budget, self.rules = self.limits.alert_budget - self.empty.alerts, improver.most_rules
        self.rounds = max(ROUNDS, self.rules if self.limits.max_rules else 0)
        self.tries: list[Proposal] = []
        self.rate = rate = proposer.census.rates[proposer.label]
        self.price = max(
            self.limits.least_chance or LEAST_LIFT * rate, _below(self.limits.min_precision)
        )
        if self.limits.gainful or (self.limits.min_recall and not self.limits.min_precision):
            self.price = 0.0
        self.least_price = self.price  # The tries may change the other.

    def best(self) -> Proposal:
        if self.budget <= 0 or self.recalls(self.empty):
            return self.empty
        if self.limits.min_precision:
            self._for_precision()
        elif not self.limits.min_recall:
            self._sound(math.inf, self.rounds)
        if self.limits.min_recall and (not self.tries or any(map(self.recalls, self.tries))):
            self._for_recall()
            if self.budget > FALLBACK_FLAGGED and not any(map(self.recalls, self.tries)):
                self.improver.restart()
                # The rows of least value must not pay, or a loose rule would take them in again.
                lowest = np.quantile(self.improver.values[:, 0], 1 - FALLBACK_FLAGGED)
                self.price = float(lowest) / MARGIN
                self._sound(FALLBACK_FLAGGED * (1 - self.empty.alerts), 2 * self.rounds)
        return self.choice([self.empty, *self.tries])

    def choice(self, proposals: list[Proposal]) -> Proposal:
        """The one that best meets the aim. The first needs no check of the budget."""
        within = [one for one in proposals[1:] if one.alerts <= self.limits.alert_budget]
        if enough := list(filter(self.recalls, [proposals[0], *within])):
            return min(enough, key=lambda one: one.alerts)
        return max([proposals[0], *within], key=self._worth)

    def _worth(self, proposal: Proposal) -> float:
        if self.limits.gainful:
            return proposal.whole.gain or 0.0
        # Of those that miss a recall, one that flags nearly every row is not the nearest.
        toll = WORTH_FLAGGING * proposal.alerts if self.limits.min_recall else 0.0
        return (proposal.whole.recall or 0.0) - toll

    def recalls(self, proposal: Proposal) -> bool:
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
            self.rules, rounds = len(proposal.new) - 1, 0
        return proposal

    def _for_precision(self) -> None:
        """Every rule must be sure of it: so fewer rules, or fewer rows, until they are."""
        least, rounds, surest, widened = self.limits.min_precision, self.rounds, 0.0, False
        share, precision = self.curve.widest(least, self.rate / 4)
        self.price = min(self.price, _below(_below(precision)))
        for _ in range(MOST_TRIES):
            proposal, rounds = self._try(share, rounds), LATER_ROUNDS
            lows = [rule.forecast.interval[0] for rule, _ in proposal.new if rule.forecast]
            flagged = sum(one.coverage for _, one in proposal.new)
            if proposal.sound:
                if not lows or _below(min(lows)) < least or surest or share >= self.budget < 1:
                    return
                share, self.price, widened = STRIDE * flagged, _below(self.price), True
            elif widened or (len(lows) == 1 and lows[0] < _below(surest)):
                return  # One step too far, or a rule too small to be sure of.
            elif len(lows) > 1 and (min(lows[:-1]) < least or lows[-1] < _below(least)):
                self.rules = len(lows) - max(sum(low < least for low in lows) // 2, 1)
            else:
                share = flagged - (1 - 1 / STRIDE) * proposal.new[-1].tally.coverage
                surest = max(surest, lows[0]) if len(lows) == 1 else surest
                if flagged < max(one.alerts for one in self.tries) - self.empty.alerts:
                    return

    def _for_recall(self) -> None:
        """From the share that the guide needs, step along a normal ROC curve until it is close."""
        rate, least, given = self.rate, self.limits.min_recall, self.empty.alerts
        cases = self.proposer.census.rows[self.proposer.label]
        wanted = min(least + 2 * math.sqrt(least * (1 - least) / cases), 1 - 0.25 / cases)
        shares, precisions = self.curve.forecasts
        enough = shares[shares * precisions >= wanted * rate]
        low, high, most = given, 1.0, min(self.limits.alert_budget, MOST_FLAGGED)
        share = max(enough.min(initial=1), given + rate / 10)
        for tried in range(1, MOST_TRIES):
            share = min(share, most)
            proposal = self._sound(share - given, self.rounds if tried == 1 else LATER_ROUNDS)
            spare = ndtri(np.clip(proposal.whole.least("recall"), 1e-3, 1 - 1e-6)) - ndtri(least)
            if self.recalls(proposal):
                high = share = min(share, proposal.alerts)
            else:
                low = share
            if 0 <= spare < CLOSE or low >= most or (high < 1 and tried >= RECALL_TRIES):
                return
            # Rules move in jumps, so a step that fell short is followed by a longer one.
            share = float(ndtr(ndtri(share) + (CLOSE / 2 - spare) * (tried if high == 1 else 1)))
            if high < 1 and not low < share < high:
                share = (low + high) / 2


def _below(chance: float) -> float:
    return MARGIN * chance / (1 - chance + MARGIN * chance)
