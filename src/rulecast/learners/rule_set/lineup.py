"""The rules that are in a vote, while they come, change and go."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.limits import Limits
from rulecast.learners.rule_set.drafts import Draft
from rulecast.learners.rule_set.ledger import Ledger
from rulecast.search.lanes import BITS, WIDTH, LaneArray, Masks
from rulecast.search.sample import Sample

REFITTED = 12  # The weights that are revisited after each new rule.

Counts = NDArray[np.int64]  # One for each lane.
Revision = tuple[Draft, LaneArray]  # A rule, and its curvature.


class Member(NamedTuple):
    entry: int  # In the pool.
    draft: Draft
    cover: Masks
    sizes: Counts
    curvature: LaneArray  # Of the loss in its weight, at its last visit.
    visits: int


class Lineup:
    """A changed rule is a new entry in the pool, so that each earlier stage can be played again."""

    def __init__(self, sample: Sample, limits: Limits, room: int) -> None:
        self.sample, self.limits, self.labels = sample, limits, sample.target.labels
        self.vote = sample.target.vote(sample.weights, sample.real, sample.folds, room)
        self.pool, self.ledger = self.vote.pool, Ledger(sample, limits)
        self.members = deque[Member]()  # The longest unvisited first.
        self.entries, self.everywhere = self.labels, sample.everywhere()
        self.rules, self.sizes = np.zeros((2, WIDTH), np.int64)
        # Entries whose weights bear on each other: those of one label, or of both if there are two.
        self._waiting = [deque[int]() for _ in range(1 if self.labels == 2 else self.labels)]

    def left(self) -> NDArray[np.float64]:
        """The conditions that each lane may yet spend."""
        return (self.limits.left(0) - self.sizes).clip(0)

    def room(self) -> Counts:
        """The most conditions that each lane's next rule may have."""
        most = np.minimum(self.left(), self.limits.max_conditions)
        return np.asarray(most * (self.rules < (self.limits.max_rules or math.inf)), np.int64)

    def add(self, draft: Draft, curvature: LaneArray, ridge: float) -> None:
        if not draft.filled.any():
            return
        self.members.append(member := self._enter(draft, curvature, 0))
        self._refit(draft.label, [member.entry] * 3, ridge)

    def revise(self, revised: Callable[[Member], Revision], ridge: float) -> None:
        """Take the next rule out of the vote, and put back what `revised` makes of it."""
        if not self.members:
            return
        member = self.members.popleft()
        label, weights = member.draft.label, self.pool.weights[member.entry].copy()
        self.vote.move(member.entry, -weights)
        self.vote.refit([label], ridge)
        draft, curvature = revised(member)
        if draft is not member.draft:
            self._leave(member)
            member = self._enter(draft, curvature, member.visits)
        self.vote.move(member.entry, weights * (member.sizes > 0))
        self.vote.refit([label, member.entry, label], ridge)
        self.members.append(member._replace(curvature=curvature, visits=member.visits + 1))

    def worths(self) -> LaneArray:
        """Members by lanes: about what each of a rule's conditions gains. Inf, where it is gone."""
        weights = self.pool.weights[[member.entry for member in self.members]]
        sizes, curvatures = zip(*((one.sizes, one.curvature) for one in self.members), strict=True)
        return np.where(sizes, weights**2 * curvatures / np.maximum(sizes, 1), np.inf)

    def drop(self, unwanted: NDArray[np.bool_], ridge: float) -> None:
        """Take out rules, given as members by lanes, and let the others make up for them."""
        labels = set()
        for place in np.flatnonzero(unwanted.any(axis=1)).tolist():
            member, lanes = self.members[place], unwanted[place]
            self.vote.move(member.entry, -self.pool.weights[member.entry] * lanes)
            self.pool.covers[member.entry] &= np.uint16(~lanes @ BITS)
            if lanes[0]:
                self.ledger.leave(member.entry)
            self.rules, self.sizes = self.rules - lanes, self.sizes - member.sizes * lanes
            self.members[place] = member._replace(sizes=member.sizes * ~lanes)
            labels.add(member.draft.label)
        self.vote.refit(sorted(labels), ridge)
        for group in sorted({label % len(self._waiting) for label in labels}):
            self._refit(group, [], ridge)

    def finish(self) -> None:
        """Give the dropped rules their covers back, for the stages that had them."""
        for member in self.members:
            self.pool.covers[member.entry] = member.cover

    def _refit(self, label: int, first: list[int], ridge: float) -> None:
        waiting = self._waiting[label % len(self._waiting)]
        turns = [waiting[at % len(waiting)] for at in range(min(REFITTED, 2 * len(waiting)))]
        waiting.rotate(-len(turns))
        self.vote.refit([one for at in first + turns for one in (at, self.pool.labels[at])], ridge)

    def _enter(self, draft: Draft, curvature: LaneArray, visits: int) -> Member:
        choice, entry = draft.choice(self.everywhere), self.entries
        self.pool.labels[entry], self.pool.covers[entry] = draft.label, choice.cover
        self.ledger.enter(choice)
        self._waiting[draft.label % len(self._waiting)].append(entry)
        # Only lane 0 knows what its lists count as, and the other lanes take its word.
        listed = max(choice.size(self.sample.bins) - choice.lengths[0], 0) if choice.lists else 0
        sizes = choice.lengths + listed * (choice.lengths > 0)
        self.entries, self.rules, self.sizes = (
            entry + 1,
            self.rules + (sizes > 0),
            self.sizes + sizes,
        )
        return Member(entry, draft, choice.cover, sizes, curvature, visits)

    def _leave(self, member: Member) -> None:
        self.ledger.leave(member.entry)
        self._waiting[member.draft.label % len(self._waiting)].remove(member.entry)
        self.rules, self.sizes = self.rules - (member.sizes > 0), self.sizes - member.sizes
