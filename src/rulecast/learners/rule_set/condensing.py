"""A short rule set, learned from a long one.

The long set has averaged away most of the labels' noise, so a search that aims at its answers
spends no condition on luck. Each turn adds the rule that gains most for its length. Then each rule
may swap or lose its first condition, which was chosen before the others were known. Last,
the needless rules go. Each lane learns from its own long set, and keeps its own count against the
limits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.limits import Limits
from rulecast.learners.rule_set.boosting import LABELS_PER_TURN, SLACK, Booster
from rulecast.learners.rule_set.lineup import Lineup
from rulecast.learners.rule_set.roster import Member, Roster
from rulecast.learners.rule_set.standing import Standing
from rulecast.learners.turns import Rota, Stopping
from rulecast.search.beam import Candidates, condition_covers
from rulecast.search.choice import Choice, choose, lists_of
from rulecast.search.coded import FEATURE
from rulecast.search.decoding import printed_share
from rulecast.search.finder import Shape
from rulecast.search.lanes import LANES, WIDTH, LaneArray, Masks, mask_of
from rulecast.search.merit import NEWTON, WORST, score_sums

TRUST = 0.9  # The long set's share in what a row aims at. The rest is the row's own outcome.
EASING = 0.25  # Of the ridge, which has little noise left to hold back.
# What a condition must gain, near χ². On so many rows it is half that: a long set that has seen few
# rows is timid, and its answers promise less than is there.
PRICE, FEW_ROWS = 1.4, 300
# What it must also gain on held-out rows, in roots of the rows, since the long set had luck too.
PROOF = 0.01
LEAST_NOISE = 0.3  # Of the first loss. On exact labels, conditions would otherwise be free.
GENEROUS = 0.25  # Of both, where the user has set the size, or a cut-off needs fine scores.
# A rule's gain is divided by its length to this power. Past so many rows the power fades, since
# the number of rules is what runs out.
LENGTH_POWER, PLENTY = 1.1, 1_000
# What a rule must gain, in prices: to stay as it is, to lose its first condition, and to swap it.
CHANGES = np.array([0.0, -0.6, 0.1], np.float32)[:, None]
PATIENCE = 4
MISSES = 3  # A lane that has had no rule to add for so many turns is done.


class Addition(NamedTuple):
    merit: float  # Lane 0's, or -inf where no rule is worth waiting for.
    choice: Choice
    found: Candidates
    picks: NDArray[np.intp]


class Condenser:
    def __init__(self, teacher: Booster, limits: Limits, generous: bool) -> None:
        self.sample = sample = teacher.sample
        self.limits, self.labels, self.finder = limits, teacher.labels, teacher.finder
        self.everywhere, self.fence = sample.everywhere(), self.limits.fence()
        self.most_turns = 2 * teacher.taken
        self.vote = sample.target.vote(
            sample.weights, sample.real, sample.folds, 2 * self.most_turns
        )
        self.vote.learn_from(teacher.vote, TRUST)
        self.lineup = Lineup(self.finder, self.vote, limits)
        self.roster, self.ledger = Roster(self.lineup, limits), self.lineup.ledger
        self.standing, self.fenced = Standing(sample), self.fence is not None
        rows, by_conditions = float(sample.weights.sum()), self.limits.max_total_conditions
        share = GENEROUS if generous else 1
        self._price = share * PRICE * rows / (rows + FEW_ROWS)
        self.proof = share * PROOF * rows**0.5
        self.power = LENGTH_POWER * (1 if by_conditions else min(1.0, PLENTY / rows) ** 0.25)
        self.misses = np.zeros(WIDTH, np.int64)
        losses = teacher.stopping.losses
        noise = max(losses[teacher.stopping.best], LEAST_NOISE * losses[0]) / rows
        self.stopping = Stopping(True, self.proof * noise, 0.0)
        self.stride = math.ceil(self.labels / LABELS_PER_TURN)
        self._record()

    @property
    def price(self) -> float:
        """It rises as a number's noise falls, or a precise target would get endless small steps."""
        return self._price * self.vote.sharpness

    def play(self) -> None:
        """Add rules until they are no longer worth their conditions, revise them, and prune."""
        self._grow()
        for place in range(len(self.roster.members)):
            self.roster.revise(place, self._revised)
        if self.roster.members:
            self._prune()

    def _grow(self) -> None:
        rota, roster = Rota(self.labels, SLACK), self.roster
        for turn in range(1, self.most_turns + 1):
            labels = (k for k in range(self.labels) if not self.ledger.is_full(k))
            if not (roster.room().any() and (offers := rota.next(labels, self._search))):
                break
            self._add(offers[0])
            if turn % self.stride == 0:
                self._record()
            if self.stopping.idle >= PATIENCE:
                break

    def _search(self, label: int) -> Addition:
        roster, lineup, least = self.roster, self.lineup, self.limits.min_coverage
        room = roster.room()
        strict = roster.rules > 0  # The test for any rule has passed, so the first is taken.
        strides = lineup.aim(label, whole=least > 0)
        fence = self.standing.fence(label, least, strides, strict) if self.fenced else None
        shape = Shape(room.max().item(), 1, self.price, max(roster.left()[0], 1.0))
        found = self.finder.grow(label, self.everywhere, shape, lineup.ridge, fence)
        lengths = found.lengths[:, None]
        worthy = (lengths <= room) & (found.scores > self.price * (lengths - 1 + strict))
        hopeful = worthy.any(axis=0) & (self.misses < MISSES)
        worthy &= self.standing.alone(label, found.covers, strict)
        worth = np.where(worthy, found.scores / lengths**self.power, WORST).astype(np.float32)
        choice = choose(label, found, self.everywhere, worth, worth)
        if not self.fenced and _many(hopeful & (choice.lengths == 0)):
            self.fenced = True  # It doubles the work of a search, so it waits until it is needed.
            return self._search(label)
        if self._is_too_narrow(choice):
            worth[:, 0] = WORST
            choice = choose(label, found, self.everywhere, worth, worth)
        picks = worth.argmax(axis=0)
        merit = max(worth.item(picks[0], 0), 0.0) if _many(hopeful) else -math.inf
        return Addition(merit, choice, found, picks)

    def _add(self, offer: Addition) -> None:
        _, choice, found, picks = offer
        self.misses = (self.misses + 1) * (choice.lengths == 0)
        if choice.lengths.any():
            later = found.rules[picks, 1:, :, LANES].transpose(1, 2, 0).copy()
            lanes = mask_of(np.arange(1, len(later) + 1)[:, None] < choice.lengths)
            holds = condition_covers(self.sample.bins, found.rankings, later, lanes)
            shares = found.sums[picks, 0, 1, LANES] / (found.totals[0, 1] + 1e-9)
            self.roster.add(choice, np.bitwise_and.reduce(holds), shares)

    def _is_too_narrow(self, choice: Choice) -> bool:
        """In the search a list of categories covers other rows than it does in print."""
        if not (self.fence and choice.lists):
            return False
        return printed_share(self.sample, choice) < self.limits.min_coverage

    def _revised(self, member: Member, weights: LaneArray) -> Choice:
        """While a rule is out of the vote: the best of its near neighbours, if any is better."""
        old, stem, lineup = member.choice, member.stem, self.lineup
        label, lengths, left = old.label, old.lengths, self.roster.left().item(0)
        lineup.aim(label, whole=self.fence is not None)
        sums = self.finder.sums(np.array([old.cover, stem]))
        # Far from a heavy weight the loss is no parabola. This ridge makes one that leads back.
        gradient, curvature = sums[0, 0]
        ridge = max((gradient / np.maximum(weights, 1) - curvature).sum() / WIDTH, lineup.ridge)
        shape = Shape(1, largest=left + 1)
        found = self.finder.grow(label, self.everywhere, shape, float(ridge), self.fence, stem=stem)
        covers: Masks = np.vstack([old.cover, stem, found.covers])
        scores = np.vstack([score_sums(NEWTON, float(ridge), sums, found.totals[0]), found.scores])
        allowed = self.standing.alone(label, covers)
        allowed[0] = True
        allowed[1] &= lengths > 1
        picks = np.where(allowed, scores - self.price * CHANGES, WORST).argmax(axis=0)
        picks *= lengths > 0
        new = _changed(old, found, covers, picks)
        if picks[0] and not self._may_print(old, new, left):
            picks[0] = 0
            new = _changed(old, found, covers, picks)
        return new if picks.any() else old

    def _may_print(self, old: Choice, new: Choice, left: float) -> bool:
        """Whether lane 0's changed rule keeps to the limits that only its printed form shows."""
        # A lone condition may be printed for the other class, and a change can bring it back.
        if old.lengths[0] == 1 and self.ledger.is_full(old.label):
            return False
        if not new.lists:
            return True
        kept, added = np.split(new.conditions[:, FEATURE], [old.lengths[0] - 1])
        if set(kept.tolist()) & set(added.tolist()) & set(new.lists):  # They were ranked apart.
            return False
        bins = self.sample.bins
        return new.size(bins) - old.size(bins) <= left and not self._is_too_narrow(new)

    def _prune(self) -> None:
        """Drop the rules that others have made needless, and then the weakest, while that pays."""
        roster, stopping = self.roster, self.stopping
        stopping.least, count = math.inf, 0  # The model is one of the stages that follow.
        roster.weigh(range(self.labels))
        while not count or (stopping.idle < PATIENCE and roster.rules[0] > 1):
            alone, replaced = roster.worths()  # Two that replace each other must not both go.
            ranks = replaced.argsort(axis=0).argsort(axis=0)
            roster.drop(((ranks < count) | (alone < self.proof)) & (ranks < roster.rules - 1))
            self._record()
            count = self.stride
        roster.finish()

    def _record(self) -> None:
        self.stopping.add(self.lineup.record(), self.roster.sizes.sum() / WIDTH)
        self.lineup.ridge = self.vote.ridge(self.stopping.unexplained, EASING)


def _many(lanes: NDArray[np.bool_]) -> bool:
    """A few reruns hold nobody up."""
    return bool(lanes[0] or np.count_nonzero(lanes) > WIDTH // 4)


def _changed(old: Choice, found: Candidates, covers: Masks, picks: NDArray[np.intp]) -> Choice:
    """Each lane's pick among the `covers`: the old rule, its stem, and the stem with another."""
    lanes = mask_of(picks == np.arange(len(covers))[:, None])
    cover = np.bitwise_or.reduce(covers & lanes[:, None])
    new = old._replace(lengths=old.lengths - (picks == 1), cover=cover)
    if not (pick := picks[0]):
        return new
    added = found.rules[0, : pick - 1, :, 0]
    kept = {key: one for key, one in old.lists.items() if key in old.conditions[1:, FEATURE]}
    lists = kept | lists_of(added, found.rankings)
    return new._replace(conditions=np.vstack([old.conditions[1:], added]), lists=lists)
