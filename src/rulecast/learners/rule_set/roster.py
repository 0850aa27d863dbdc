"""The rules of a short set in each lane: what they spend of the limits, and what each is worth."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.limits import Limits
from rulecast.learners.rule_set.lineup import Lineup
from rulecast.search.choice import Choice
from rulecast.search.lanes import WIDTH, LaneArray, Masks, mask_of

Counts = NDArray[np.int64]  # One for each lane.


class Member(NamedTuple):
    entry: int  # In the pool.
    choice: Choice
    sizes: Counts
    stem: Masks  # The rows that pass all its conditions but the first.
    shares: LaneArray  # Of the curvature: how far the default moves against its weight.


class Roster:
    def __init__(self, lineup: Lineup, limits: Limits) -> None:
        self.lineup, self.limits, self.pool = lineup, limits, lineup.pool
        self.members: list[Member] = []
        self.rules, self.sizes = np.zeros((2, WIDTH), np.int64)
        # In each weight, at the last `weigh`: if the others stay, and if they make up for it.
        self._curvatures = np.zeros((2, *self.pool.weights.shape), np.float32)

    def left(self) -> NDArray[np.float64]:
        """The conditions that each lane may yet spend."""
        return np.asarray(np.maximum(self.limits.left(0) - self.sizes, 0.0))

    def room(self) -> Counts:
        """The most conditions that each lane's next rule may have."""
        most = np.minimum(self.left(), self.limits.max_conditions)
        return np.asarray(most * (self.rules < (self.limits.max_rules or math.inf)), np.int64)

    def add(self, choice: Choice, stem: Masks, shares: LaneArray) -> None:
        sizes = self._counted(choice)
        self.members.append(
            member := Member(self.lineup.enter(choice), choice, sizes, stem, shares)
        )
        self.rules = self.rules + (choice.lengths > 0)
        self.lineup.settle(member.entry)

    def revise(self, place: int, revised: Callable[[Member, LaneArray], Choice]) -> None:
        """Take a rule out, and put back what `revised` makes of it, given its weights."""
        member, lineup = self.members[place], self.lineup
        label, weights = member.choice.label, self.pool.weights[member.entry]
        steps = np.array([-member.shares * weights, weights])
        lineup.move([label, member.entry], -steps)
        if (choice := revised(member, steps[1])) is not member.choice:
            lineup.leave(member.entry)
            self.sizes = self.sizes - member.sizes
            entry, sizes = lineup.enter(choice), self._counted(choice)
            self.members[place] = member = member._replace(entry=entry, choice=choice, sizes=sizes)
        lineup.move([label, member.entry], steps)

    def weigh(self, labels: Iterable[int]) -> None:
        """Refit all the weights that bear on these labels, and see how much each is needed."""
        for label in sorted(set(map(self.lineup.tier_of, labels))):
            entries, lower = self.lineup.refit(label)
            lower = lower.T.reshape(WIDTH, len(entries) + 1, -1).astype(float)
            whole, own = lower[:, :1, 0] + 1e-6, lower[:, 1:, 0]
            matrix = lower + np.tril(lower, -1).mT + self.lineup.ridge * np.eye(len(entries) + 1)
            self._curvatures[0, entries] = (own * (1 - own / whole)).T
            self._curvatures[1, entries] = 1 / np.einsum("lii->il", np.linalg.inv(matrix))[1:]

    def worths(self) -> LaneArray:
        """Twice members by lanes: what each of a rule's conditions gains, or inf where it is gone.

        The first is as the other weights stand, and the second once they have made up for it.
        """
        entries = [one.entry for one in self.members]
        sizes = np.array([one.sizes for one in self.members])
        gains = self.pool.weights[entries] ** 2 * self._curvatures[:, entries]
        return np.where(sizes, gains / np.maximum(sizes, 1), np.inf)

    def drop(self, unwanted: NDArray[np.bool_]) -> None:
        """Take out rules, given as members by lanes, and let the others make up for them."""
        tiers: dict[int, list[int]] = {}
        for place in np.flatnonzero(unwanted.any(axis=1)).tolist():
            tiers.setdefault(self.lineup.tier_of(self.members[place].choice.label), []).append(
                place
            )
        for places in tiers.values():
            entries, lanes = [self.members[place].entry for place in places], unwanted[places]
            self.lineup.move(entries, -self.pool.weights[entries] * lanes)
            self.pool.covers[entries] &= ~mask_of(lanes)[:, None]
            for place, own in zip(places, lanes, strict=True):
                member = self.members[place]
                if own[0]:
                    self.lineup.ledger.leave(member.entry)
                self.sizes = self.sizes - member.sizes * own
                self.members[place] = member._replace(sizes=member.sizes * ~own)
        self.rules = self.rules - unwanted.sum(axis=0)
        self.weigh(tiers)

    def finish(self) -> None:
        """Give the dropped rules their covers back, for the stages that had them."""
        for member in self.members:
            self.pool.covers[member.entry] = member.choice.cover

    def _counted(self, choice: Choice) -> Counts:
        """Add a rule's conditions to those that are spent, and return them."""
        sizes = choice.lengths
        if choice.lists:  # Only lane 0 knows what its lists count as, and the others take its word.
            extra = choice.size(self.lineup.finder.sample.bins) - sizes[0]
            sizes = sizes + max(extra, 0) * (sizes > 0)
        self.sizes = self.sizes + sizes
        return sizes
