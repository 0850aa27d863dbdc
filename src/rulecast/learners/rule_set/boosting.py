"""The rule set: rules added in turn, each aimed at what the vote so far gets wrong.

Every lane builds a whole set of its own, so the lanes' held-out rows judge the whole procedure.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.learners.resources import Resources
from rulecast.learners.rule_set.ledger import RULES_PER_LABEL
from rulecast.learners.rule_set.lineup import Lineup
from rulecast.learners.task import Settings
from rulecast.learners.turns import Rota, Stopping
from rulecast.search.chance import Verdict
from rulecast.search.choice import Choice, Scores, choose
from rulecast.search.decoding import printed_share
from rulecast.search.finder import Fence, Finder, Shape
from rulecast.search.lanes import WIDTH
from rulecast.search.merit import NEWTON, WORST
from rulecast.search.sample import Sample
from rulecast.search.vectors import above, load, store, where

SPARE_TURNS = 2  # For each label, since a rule that is found again takes a turn too.
MOST_RULES = 5_000  # Whatever `max_rules` says: room for them is set aside at the start.
EASING = 0.15  # The share of the ridge that is left once no more rules can come.
# A condition must earn its place: by this much (scores are near χ²), and by the vote's
# `length_power` too, or strong signals would get long rules.
CONDITION_COST = 0.75
PLENTY = 1_000  # Past so many rows the power fades, since the number of rules is what runs out.
LEAST_GAIN = 1.0
HANDICAP = 0.5  # The share of a feature's score on shuffled labels that counts against it.
SLACK = 0.3  # Of the `Rota`.
# A search goes one condition past the longest rule that its label's last gave, and at least so far.
LEAST_REACH = 3
WIDENING = 1.05  # Of `min_coverage`, for another search where a printed list falls short of it.
LABELS_PER_TURN = 5  # A stage reads every label's scores, so it lasts a turn for each so many.
PRICE, PATIENCE = 0.15, 12  # Of `Stopping`.


class Booster:
    def __init__(
        self,
        sample: Sample,
        settings: Settings,
        verdict: Verdict,
        resources: Resources,
        per_label: int = RULES_PER_LABEL,
    ) -> None:
        self.sample, self.settings, self.verdict = sample, settings, verdict
        self.labels, self.progress = sample.target.labels, resources.progress
        self.newton, self.everywhere = settings.criterion == NEWTON, sample.everywhere()
        wanted, turns = settings.limits.max_rules, per_label + SPARE_TURNS
        self.most_turns = 2 * min(wanted, MOST_RULES) if wanted else turns * self.labels
        self.turns = [self.most_turns if wanted else turns] * self.labels
        self.vote = sample.target.vote(sample.weights, sample.real, sample.folds, self.most_turns)
        self.power = self.vote.length_power * min(1.0, PLENTY / len(sample.real)) ** 0.5
        self.finder = Finder(sample, settings.criterion, resources.threads)
        self.correction = settings.correction(sample, settings.criterion)
        self.lineup = Lineup(self.finder, self.vote, settings.limits, per_label)
        self.ledger, self.rota = self.lineup.ledger, Rota(self.labels, SLACK)
        self.stopping = Stopping(
            settings.correction.checked, PRICE * sample.scrutiny, self.vote.tolerance
        )
        self.taken = 0
        self.reaches = [settings.limits.max_conditions] * self.labels
        self._record()

    def play(self, patience: float = PATIENCE) -> None:
        """Add rules until none is of use. Where the verdict is that none is reliable, add none."""
        while self.verdict.reliable and self._room() and self.stopping.idle < patience:
            labels = (k for k, left in enumerate(self.turns) if left and not self.ledger.is_full(k))
            if not (choices := self.rota.next(labels, self._search)):
                break
            self._add(choices[0])
            if self.taken - self.recorded >= math.ceil(self.labels / LABELS_PER_TURN):
                self._record()
            self.progress(self.taken / self.most_turns)
        if self.taken > self.recorded:
            self._record()
        if self._room() == 0 and self.taken < self.most_turns:
            # The ridge holds weights back for rules to come, but a limit has barred those.
            self.lineup.ridge *= EASING
            for label in {*map(self.lineup.tier_of, range(self.labels))}:
                self.lineup.refit(label)
            self._record()

    def open_with(self, label: int, coverage: float) -> None:
        """Before `play`: add the best rule for a label that covers so much of the rows, if any."""
        choice = self._search_within(label, Fence(coverage, math.inf, 0.0, 0.0))
        if choice.merit > -math.inf:
            self._add(choice)
            self._record()

    def _room(self) -> int:
        if self.taken == self.most_turns:
            return 0
        return self.settings.limits.room(self.ledger.rules, self.ledger.size)

    def _search(self, label: int) -> Choice:
        fence, least = self.settings.limits.fence(), self.settings.limits.min_coverage
        choice = self._search_within(label, fence)
        while fence and choice.lists and printed_share(self.sample, choice) < least:
            fence = fence._replace(least_coverage=fence.least_coverage * WIDENING)
            choice = self._search_within(label, fence)
        return choice

    def _search_within(self, label: int, fence: Fence | None) -> Choice:
        finder, ridge = self.finder, self.lineup.ridge
        self.lineup.aim(label, self.newton, fence is not None)
        # Both are in units of the Newton score, and mean nothing to another criterion.
        handicaps = self.verdict.luck * np.float32(
            HANDICAP * self.stopping.unexplained * self.newton
        )
        left = self.settings.limits.left(self.ledger.size)
        shape = Shape(
            min(self._room(), self.reaches[label]),
            self.settings.beam_width,
            LEAST_GAIN * self.newton,
            left,
        )
        found = finder.grow(label, self.everywhere, shape, ridge, fence, handicaps, rerank=True)
        merits = self.correction.predict(label, found, self.everywhere, ridge)
        if self.newton:
            worth, merits = _priced(found.lengths, found.scores, merits, self.power)
        else:  # With no more missed weight than false, its weight in the vote would be zero.
            worth = np.where(found.sums[:, 0, 0] > found.sums[:, 0, 1], merits, np.float32(WORST))
        choice = choose(label, found, self.everywhere, worth, merits)
        if self.newton and self.correction.checked:
            self.reaches[label] = max(*choice.lengths.tolist(), LEAST_REACH - 1) + 1
        return choice

    def _add(self, choice: Choice) -> None:
        self.lineup.settle(self.lineup.enter(choice))
        self.taken += 1
        self.turns[choice.label] -= 1

    def _record(self) -> None:
        self.recorded = self.taken
        self.stopping.add(self.lineup.record(), self.ledger.size)
        self.lineup.ridge = self.vote.ridge(self.stopping.unexplained)


@kernel
def _priced(
    lengths: NDArray[np.int64], scores: Scores, predicted: Scores, power: float
) -> tuple[Scores, Scores]:
    """Each candidate's worth once its length is paid for, and its merit against other labels."""
    worth = np.empty((len(scores), WIDTH), dtype=np.float32)
    merits = np.empty((len(scores), WIDTH), dtype=np.float32)
    for place in range(len(scores)):
        score = load(scores, place)
        merit = score / lengths[place] ** power
        net = merit - (score - load(predicted, place)) - CONDITION_COST * lengths[place]
        store(merits, place, merit)
        store(worth, place, where(above(score, 1e-4), net, WORST))
    return worth, merits
