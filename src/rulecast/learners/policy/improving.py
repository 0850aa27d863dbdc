"""The search for the union of rules whose rows are worth the most, in every lane at once.

A row is worth its value less a price. A budget is a toll on the weight flagged, which is gentle at
first, so that one rule can grow while another shrinks, and is a wall at the end (the method of
augmented Lagrangians). Each round adds a rule, takes out the conditions that earn the least, and
chooses every condition again given all the others. A lane keeps a round only if it gains by it.
"""

from typing import NamedTuple

import numpy as np

from rulecast.learners.policy.picking import Picker
from rulecast.learners.policy.union import Union
from rulecast.learners.task import Task
from rulecast.search.folds import covered_sums
from rulecast.search.lanes import BITS, WIDTH, Masks, mask_of
from rulecast.search.merit import WORST
from rulecast.search.target import Floats, Singles

CONDITIONS = 12  # In all, where the user sets no limit.
MOST_RULES = 30
SLOPE = 0.5  # Of the toll: over one budget's width, a row's toll grows by this share of itself.
STEEP = 5.0  # The slope on the way to the wall.
WALL = 1e6
CONDITION_COST = 0.003  # As a share of what a perfect policy would gain over a blind one.
LEAST_STEP = 0.01  # The part of that by which a new condition must beat the one in its place.
FIRST_SHARE, WIDENINGS = 0.05, 4  # A first search flags so much, and widens in so many rounds.
SEEDS = (3, 4, 2, 3, 4, 1)  # The conditions that the new rule of each round starts with.


class Terms(NamedTuple):
    """What a policy is searched under."""

    budget: float  # A share of the rows, which may be infinite.
    price: float  # A row of less value is not worth flagging.
    rules: int


class Improver:
    """`values` is rows by lanes. Rows that are not open are decided by other rules already."""

    def __init__(self, task: Task, label: int, values: Singles, open_rows: Masks) -> None:
        sample, limits = task.sample, task.settings.limits
        self.real, self.values, self.training = (
            sample.real,
            values,
            sample.folds.training & open_rows,
        )
        self.picker, self.untested = Picker(task, label, values, open_rows), 0 * open_rows
        self.weight = sample.real @ (sample.folds.training[:, None] & BITS > 0).astype(float)
        self.least = np.maximum(limits.min_coverage * self.weight, sample.real.min() / 2)
        rules = limits.max_rules
        most = limits.max_total_conditions or (
            rules * limits.max_conditions if rules else CONDITIONS
        )
        self.most_conditions, self.most_rules = most, min(rules or most, MOST_RULES)
        self.union = Union.empty(self.most_rules + 1, min(limits.max_conditions, most), len(values))
        weights = sample.real[:, None] * (self.training[:, None] & BITS > 0)
        order = np.argsort(-values.T, axis=1)
        self.ranked = np.take_along_axis(values.T, order, axis=1)
        self.ranked_weights = np.take_along_axis(weights.T, order, axis=1)

    def restart(self) -> None:
        self.union = Union.empty(*self.union.holds.shape)

    def search(self, terms: Terms, rounds: int) -> None:
        """Improve the union from where it stands, and leave it within the budget."""
        self._set(terms)
        self._prune()
        steps = [] if self.union.sizes.any() else self._widening(terms)
        earlier = [self.union.copy()]
        for turn in range(rounds):
            if turn < len(steps):
                self._set(steps[turn])
            self._round(SEEDS[turn % len(SEEDS)])
            self._adjust_toll(SLOPE)
            earlier.append(self.union.copy())
        if np.isfinite(terms.budget):
            self._adjust_toll(STEEP)
            self._revise(self.most_conditions)
            self.free, self.stiffness = self.room, np.full(WIDTH, WALL)
        self._revise(self.most_conditions)
        self._prune()
        # Where many rows are alike, the way back within the budget can cost more than it gained.
        for union in earlier:
            self._keep_better(union)
        self._round(2)  # For what is left of the budget.

    def _round(self, seeded: int) -> None:
        before = self.union.copy()
        self._add_rule(seeded)
        self._prune()
        self._revise(self.most_conditions + 2)
        self._prune()
        self._keep_better(before)

    def _keep_better(self, other: Union) -> None:
        self.union.adopt(other, self._worth(other) >= self._worth(self.union))

    def _widening(self, terms: Terms) -> list[Terms]:
        """Given a wide budget at once, one loose rule would fill it and keep better ones out."""
        paying = self.ranked_weights[0] @ (self.ranked[0] > terms.price) / self.weight[0]
        if (share := min(terms.budget, paying)) <= FIRST_SHARE:
            return []
        shares = np.linspace(FIRST_SHARE, share, WIDENINGS, endpoint=False).tolist()
        return [*(terms._replace(budget=one) for one in shares), terms]

    def _set(self, terms: Terms) -> None:
        """The toll starts at the worth of the last row that a perfect policy would flag."""
        self.terms, self.room = terms, min(terms.budget, 2.0) * self.weight
        channels, real = self.picker.channels, self.real[:, None]
        channels[:, 0] = (self.values - np.float32(terms.price)) * real
        channels[:, 1] = real - channels[:, 0]
        surplus = np.maximum(self.ranked - terms.price, 0)
        within = self.ranked_weights.cumsum(axis=1) <= self.room[:, None]
        ideal = (surplus * self.ranked_weights * within).sum(axis=1) + 1e-9
        total = ((self.ranked - terms.price) * self.ranked_weights).sum(axis=1)
        blind = np.maximum(total, 0) * min(terms.budget, 1.0)
        self.cost = CONDITION_COST * np.maximum(ideal - blind, 1e-3 * ideal)
        toll = np.where(within, 0, surplus).max(axis=1)
        # Near all the rows, what counts is the share that the budget leaves out.
        width = self.room * (1 - terms.budget if terms.budget < 1 else 1)
        self.scale = np.maximum(toll, 0.25 * ideal / self.room) / (2 * width)
        self.stiffness = SLOPE * self.scale * np.isfinite(terms.budget)
        self.free = self.room - toll / (2 * SLOPE * self.scale)

    def _adjust_toll(self, slope: float) -> None:
        """At the budget, a row is to pay what the last row of the union pays now."""
        if np.isfinite(self.terms.budget):
            _, weight = self._sums(self.union.flagged()[None])
            toll = self.stiffness * np.maximum(weight[0] - self.free, 0)
            self.stiffness = slope * self.scale
            self.free = self.room - toll / self.stiffness

    def _sums(self, covers: Masks) -> tuple[Floats, Floats]:
        """Covers by lanes: the value less the price, and the weight, of the open training rows."""
        sums = covered_sums(self.picker.channels, covers, self.training, self.untested)[:, 0]
        return sums[:, 0].astype(float), sums.sum(axis=1, dtype=float)

    def _net(self, value: Floats, weight: Floats) -> Floats:
        return np.asarray(value - self.stiffness * np.maximum(weight - self.free, 0) ** 2)

    def _worth(self, union: Union) -> Floats:
        net = self._net(*self._sums(union.flagged()[None]))[0]
        return np.asarray(net - self.cost * union.sizes)

    def _add_rule(self, seeded: int) -> None:
        """Few single conditions pay their way, so a rule starts as the branch of a tree would."""
        union, rule = self.union, len(self.union.covers) - 1
        slots, unflagged = union.holds.shape[1], ~union.flagged()
        for slot in range(min(seeded, slots)):
            pick = self.picker.contrasting(
                unflagged & union.rest(rule, slot), self.most_conditions / 3
            )
            union.put(rule, slot, pick.scores > 0, pick)
        self._revise_rule(rule, np.inf)

    def _revise(self, most_conditions: float) -> None:
        for rule in np.flatnonzero(self.union.present.any(axis=1))[::-1].tolist():
            self._revise_rule(rule, most_conditions)

    def _revise_rule(self, rule: int, most_conditions: float) -> None:
        """Choose each of its conditions again, and one more where that earns its cost."""
        union, others = self.union, self.union.flagged(but=rule)
        values, weights = self._sums(np.array([others, union.covers[rule] & ~others]))
        free, trying = self.free - weights[0], union.present[rule]
        self.picker.set_toll(free, self.stiffness, self.least)
        best = values[1] - self.stiffness * np.maximum(weights[1] - free, 0) ** 2
        best[weights[1] < self.least] = WORST / 2
        for slot, size in enumerate(union.counts[rule].copy()):
            room = np.maximum(most_conditions - union.sizes, 0) + size
            if not (lanes := (size > 0) | trying & (room > 0)).any():
                continue
            among = union.rest(rule, slot) & ~others & mask_of(lanes)
            pick = self.picker.paying(among, min(room[lanes].mean(), self.most_conditions))
            better = lanes & (pick.scores > best + self.cost * (pick.sizes - size + LEAST_STEP))
            better &= pick.sizes <= room
            trying, best = trying & ((size > 0) | better), np.where(better, pick.scores, best)
            if better.any():
                union.put(rule, slot, better, pick)

    def _prune(self) -> bool:
        """Take out conditions and whole rules that do not earn their cost, or that a limit bars."""
        union, count, before = self.union, len(self.union.covers), self.union.sizes
        while True:
            filled = union.filled
            rules, slots = np.array(np.nonzero(filled.any(axis=2)))
            sums = np.array(self._sums(union.stakes(rules, slots)))
            whole, own, added = sums[:, :1], sums[:, 1 : 1 + count], sums[:, 1 + count :]
            losses = self._net(*whole) - self._net(*np.hstack([whole - own, whole + added]))
            losses[:count][own[1] < self.least] = -np.inf
            crowded, lengths = union.present.sum(axis=0) > self.terms.rules, filled.sum(axis=1)
            spare = (lengths[rules] > 1) & ~crowded
            saved = np.vstack([union.counts.sum(axis=1), union.counts[rules, slots] * spare])
            losses = np.where(saved > 0, losses / np.maximum(saved, 1), np.inf)
            going = (
                crowded | (union.sizes > self.most_conditions) | (losses.min(axis=0) < self.cost)
            )
            if not going.any():
                self.union = union.packed(own[0])
                return bool((union.sizes < before).any())
            picks = losses.argmin(axis=0) == np.arange(len(losses))[:, None]
            emptied = np.zeros_like(filled)
            emptied[rules, slots] = picks[count:]
            emptied = (emptied | picks[:count, None]) & going
            for rule in np.flatnonzero(emptied.any(axis=(1, 2))).tolist():
                union.clear(rule, emptied[rule])
