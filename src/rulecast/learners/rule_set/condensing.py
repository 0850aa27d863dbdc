"""A short rule set, learned from a long one.

The long set has averaged away most of the labels' noise, so a search that aims at its answers
spends no condition on luck. Each turn adds the rule that gains most for its length. It then
revisits an earlier rule, to swap, drop or add a condition. Each lane learns from its own long set,
and keeps its own count against the limits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.limits import Limits
from rulecast.learners.rule_set.boosting import LABELS_PER_TURN, SLACK, Booster
from rulecast.learners.rule_set.lineup import Lineup, Member
from rulecast.learners.rule_set.sketches import Sketch, blank
from rulecast.learners.rule_set.standing import Standing
from rulecast.learners.turns import Rota, Stopping
from rulecast.search.coded import FEATURE
from rulecast.search.decoding import printed_share
from rulecast.search.finder import Shape
from rulecast.search.lanes import LANES, WIDTH, LaneArray
from rulecast.search.merit import NEWTON, WORST, score_sums

TRUST = 0.9  # The long set's share in what a row aims at. The rest is the row's own outcome.
EASING = 0.25  # Of the ridge, which has little noise left to hold back.
# What a condition must gain, near χ². On so many rows it is half that: a long set that has seen few
# rows is timid, and its answers promise less than is there.
PRICE, FEW_ROWS = 1.4, 300
# What it must also gain on held-out rows, in roots of the rows, since the long set had luck too.
PROOF = 0.01
LEAST_NOISE = 0.05  # Of the first loss. On exact labels, conditions would otherwise be free.
GENEROUS = 0.25  # Of both, where the user has set the size, or a cut-off needs fine scores.
# A rule's gain is divided by its length to this power. Past so many rows the power fades, since
# the number of rules is what runs out.
LENGTH_POWER, PLENTY = 1.1, 1_000
# What a change must gain, or a condition to stay, as a share of what new rules gain for each.
SWAP, EXTEND, STAY = 0.1, 1.2, 0.6
PATIENCE = 4
MISSES = 3  # A lane that has had no rule to add for so many turns is done.


class Addition(NamedTuple):
    merit: float  # Lane 0's, or -inf where no rule is worth waiting for.
    sketch: Sketch
    rates: LaneArray  # Each lane's gain for a condition.


class Condenser:
    def __init__(self, teacher: Booster, limits: Limits, generous: bool) -> None:
        self.sample = sample = teacher.sample
        self.limits, self.labels, self.finder = limits, teacher.labels, teacher.finder
        self.everywhere, self.fence = sample.everywhere(), self.limits.fence()
        self.most_turns = 2 * teacher.taken
        self.lineup = Lineup(self.finder, self.limits, 3 * self.most_turns)
        self.vote, self.ledger = self.lineup.vote, self.lineup.ledger
        self.vote.learn_from(teacher.vote, TRUST)
        self.standing = Standing(sample)
        rows, by_conditions = float(sample.weights.sum()), self.limits.max_total_conditions
        share = GENEROUS if generous else 1
        self._price = share * PRICE * rows / (rows + FEW_ROWS)
        self.proof = share * PROOF * rows**0.5
        self.power = LENGTH_POWER * (1 if by_conditions else min(1.0, PLENTY / rows) ** 0.25)
        self.rates = np.full(WIDTH, -WORST)  # The least that a new rule has gained for a condition.
        self.misses = np.zeros(WIDTH, np.int64)
        losses = teacher.stopping.losses
        noise = max(losses[teacher.stopping.best], LEAST_NOISE * losses[0]) / rows
        self.stopping = Stopping(True, self.proof * noise, 0.0)
        self.vote.refit(range(self.labels), 0.0)
        self._record()

    @property
    def price(self) -> float:
        """It rises as a number's noise falls, or a precise target would get endless small steps."""
        return self._price * self.vote.sharpness

    def play(self) -> None:
        """Add rules until they are no longer worth their conditions, and then prune."""
        rota, stride = Rota(self.labels, SLACK), math.ceil(self.labels / LABELS_PER_TURN)
        for turn in range(1, self.most_turns + 1):
            labels = (k for k in range(self.labels) if not self.ledger.is_full(k))
            if not (self.lineup.room().any() and (offers := rota.next(labels, self._search))):
                break
            self._add(offers[0])
            self.lineup.revise(self._revised)
            if turn % stride == 0:
                self._record()
            if self.stopping.waited >= PATIENCE:
                break
        self.rates = np.minimum(self.rates, self.price)  # No later rule could take over now.
        for _ in range(len(self.lineup.members)):
            self.lineup.revise(self._revised)
        if self.lineup.members:
            self._prune(stride)

    def _add(self, offer: Addition) -> None:
        lengths = offer.sketch.lengths
        self.misses = (self.misses + 1) * (lengths == 0)
        self.rates = np.where(lengths, np.minimum(offer.rates, self.rates), self.rates)
        if lengths.any():
            self.lineup.add(offer.sketch)

    def _prune(self, stride: int) -> None:
        """Drop the rules that others have made needless, and then the weakest, while that pays."""
        lineup, stopping = self.lineup, self.stopping
        stopping.least, count = math.inf, 0  # The model is one of the stages that follow.
        lineup.refit()
        while not count or (stopping.waited < PATIENCE and lineup.rules[0] > 1):
            alone, replaced = lineup.worths()  # Two that replace each other must not both go.
            ranks = replaced.argsort(axis=0).argsort(axis=0)
            lineup.drop(((ranks < count) | (alone < self.proof)) & (ranks < lineup.rules - 1))
            self._record()
            count = stride
        lineup.finish()

    def _search(self, label: int) -> Addition:
        room, left, least = self.lineup.room(), self.lineup.left(), self.limits.min_coverage
        strict = self.lineup.rules > 0  # The test for any rule has passed, so the first is taken.
        fence = self.standing.fence(label, least, self.lineup.aim(label), strict)
        shape = Shape(int(room.max()), 1, self.price, max(left[0], 1.0))
        found = self.finder.grow(label, self.everywhere, shape, self.lineup.ridge, fence)
        lengths = found.lengths[:, None]
        worthy = (lengths <= room) & (found.scores > self.price * (lengths - 1 + strict))
        merits = np.where(worthy, found.scores, 0) / lengths**self.power
        allowed = merits * self.standing.alone(label, found.covers, strict)
        picks, best = allowed.argmax(axis=0), allowed.max(axis=0)
        sketch = blank(label, self.limits.max_conditions, len(self.everywhere))
        slots = sketch.first(found.lengths[picks] * (best > 0))
        sketch = sketch.with_found(self.sample.bins, found, picks, slots)
        if self._is_too_narrow(sketch):
            sketch, best[0] = sketch.without(slots & (LANES == 0)), 0
        rates = found.scores[picks, LANES] / found.lengths[picks]
        hopeful = merits.any(axis=0) & (self.misses < MISSES)
        wanted = hopeful[0] or hopeful.sum() > WIDTH // 4  # A few reruns hold nobody up.
        return Addition(float(best[0]) if wanted else -math.inf, sketch, rates)

    def _is_too_narrow(self, sketch: Sketch) -> bool:
        """In the search a list of categories covers other rows than it does in print."""
        if not (self.fence and sketch.lists and sketch.lengths[0]):
            return False
        return printed_share(self.sample, sketch.choice(self.everywhere)) < self.limits.min_coverage

    def _revised(self, member: Member, weights: LaneArray) -> Sketch:
        """While a rule is out of the vote: the best of its near neighbours, if any is better."""
        sketch, lengths, left = member.sketch, member.sketch.lengths, self.lineup.left()
        slots = sketch.turn(member.visits)
        cover, extends = sketch.without(slots).stem(), (slots & sketch.filled).sum(axis=0) == 0
        self.lineup.aim(sketch.label)
        sums = self.finder.sums(np.array([member.cover, cover]))
        # Far from a heavy weight the loss is no parabola. This ridge makes one that leads back.
        gradient, curvature = sums[0, 0]
        ridge = max(float(np.mean(gradient / weights.clip(1) - curvature)), self.lineup.ridge)
        shape = Shape(1, largest=left[0] + (not extends[0]))
        found = self.finder.grow(
            sketch.label, self.everywhere, shape, ridge, self.fence, stem=cover
        )
        old, shorter = score_sums(NEWTON, ridge, sums, found.totals[0])
        may_drop, may_take = self.standing.alone(sketch.label, np.array([cover, found.covers[0]]))
        may_take &= ~extends | (left >= 1)
        may_take[0] &= found.rules[0, 0, FEATURE, 0] not in sketch.lists
        # A lone condition may be printed for the other class, and a change can bring it back.
        may_take[0] &= lengths[0] > 1 or not self.ledger.is_full(sketch.label)
        rates = np.minimum(self.rates, old / lengths.clip(1)).clip(self.price)
        values = [
            old,
            np.where(may_take, found.scores[0] - rates * np.where(extends, EXTEND, SWAP), WORST),
            np.where(may_drop & ~extends, shorter + STAY * rates, WORST),
            np.where(self.lineup.rules > 1, STAY * self.price * lengths, WORST),
        ]
        moves: NDArray[np.intp] = np.argmax(values, axis=0) * (lengths > 0)
        if not moves.any():
            return sketch
        new = sketch.without(slots & (moves > 0) | (moves == 3))
        new = new.with_found(self.sample.bins, found, 0 * LANES, slots & (moves == 1))
        return sketch if self._is_too_narrow(new) else new

    def _record(self) -> None:
        loss, performance = self.vote.assess()
        self.ledger.record(performance, self.vote.pool.weights[: self.lineup.entries])
        self.stopping.add(loss, float(self.lineup.sizes.mean()))
        self.lineup.ridge = self.vote.ridge(self.stopping.unexplained, EASING)
