"""The rules that are in a vote, while they come, change and go."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.limits import Limits
from rulecast.learners.rule_set.ledger import Ledger
from rulecast.learners.rule_set.newton import newton_steps
from rulecast.learners.rule_set.sketches import Sketch
from rulecast.search.finder import Finder
from rulecast.search.lanes import BITS, WIDTH, LaneArray, Masks
from rulecast.search.target import Singles

TOGETHER = 8  # The older weights that are refitted with a new one.
MOST_STEPS = 5

Counts = NDArray[np.int64]  # One for each lane.


class Member(NamedTuple):
    entry: int  # In the pool.
    sketch: Sketch
    cover: Masks
    sizes: Counts
    visits: int


class Lineup:
    """A changed rule is a new entry in the pool, so that each earlier stage can be played again."""

    def __init__(self, finder: Finder, limits: Limits, room: int) -> None:
        self.sample = sample = finder.sample
        self.finder, self.limits, self.labels = finder, limits, sample.target.labels
        self.vote = sample.target.vote(sample.weights, sample.real, sample.folds, room)
        self.pool, self.ledger = self.vote.pool, Ledger(sample, limits)
        self.members = deque[Member]()  # The longest unvisited first.
        self.entries, self.everywhere, self.ridge = self.labels, sample.everywhere(), 0.0
        self.rules, self.sizes = np.zeros((2, WIDTH), np.int64)
        # In each weight, at the last `refit`: if the others stay, and if they make up for it.
        self._curvatures = np.zeros((2, *self.pool.weights.shape), np.float32)
        # Entries whose weights bear on each other: those of one label, or of both if there are two.
        self._waiting = [deque[int]() for _ in range(1 if self.labels == 2 else self.labels)]

    def left(self) -> NDArray[np.float64]:
        """The conditions that each lane may yet spend."""
        return np.asarray(np.maximum(self.limits.left(0) - self.sizes, 0.0))

    def room(self) -> Counts:
        """The most conditions that each lane's next rule may have."""
        most = np.minimum(self.left(), self.limits.max_conditions)
        return np.asarray(most * (self.rules < (self.limits.max_rules or math.inf)), np.int64)

    def aim(self, label: int) -> Singles:
        """Fill the finder's channels, for the vote as it stands."""
        # A limit is on all the rows, so none may be left out.
        finder, turn = self.finder, -1 if self.limits.min_coverage else self.entries
        return self.vote.fill_channels(label, True, turn, finder.channels, finder.folds)

    def add(self, sketch: Sketch) -> None:
        self.members.append(member := self._enter(sketch, 0))
        self._settle(sketch.label, member.entry)

    def revise(self, revised: Callable[[Member, LaneArray], Sketch]) -> None:
        """Take the next rule out, and put back what `revised` makes of it, given its weights."""
        while self.members and not self.members[0].sizes.any():
            self._leave(self.members.popleft())
        if not self.members:
            return
        old = new = self.members.popleft()
        label = old.sketch.label
        default, weights = self.pool.weights[[label, old.entry]]
        self.vote.move(np.array([old.entry]), -weights[None])
        self.vote.refit([label], 0.0)
        if (sketch := revised(old, weights)) is not old.sketch:
            self._leave(old)
            new = self._enter(sketch, old.visits)
        steps = np.array([default - self.pool.weights[label], weights]) * (new.sizes > 0)
        self.vote.move(np.array([label, new.entry]), steps)
        if new is not old:
            self._settle(label, new.entry)
        self.members.append(new._replace(visits=new.visits + 1))

    def worths(self) -> LaneArray:
        """Twice members by lanes: what each of a rule's conditions gains, or inf where it is gone.

        The first is as the other weights stand, and the second once they have made up for it.
        """
        entries, sizes = map(
            list, zip(*((one.entry, one.sizes) for one in self.members), strict=True)
        )
        gains = self.pool.weights[entries] ** 2 * self._curvatures[:, entries]
        return np.where(sizes, gains / np.maximum(sizes, 1), np.inf)

    def drop(self, unwanted: NDArray[np.bool_]) -> None:
        """Take out rules, given as members by lanes, and let the others make up for them."""
        groups = set()
        for place in np.flatnonzero(unwanted.any(axis=1)).tolist():
            member, lanes = self.members[place], unwanted[place]
            entry = np.array([member.entry])
            self.vote.move(entry, -self.pool.weights[entry] * lanes)
            self.pool.covers[member.entry] &= np.uint16(~lanes @ BITS)
            if lanes[0]:
                self.ledger.leave(member.entry)
            self.rules, self.sizes = self.rules - lanes, self.sizes - member.sizes * lanes
            self.members[place] = member._replace(sizes=member.sizes * ~lanes)
            groups.add(member.sketch.label % len(self._waiting))
        self.refit(sorted(groups))

    def finish(self) -> None:
        """Give the dropped rules their covers back, for the stages that had them."""
        for member in self.members:
            self.pool.covers[member.entry] = member.cover

    def refit(self, labels: Iterable[int] | None = None) -> None:
        """Refit all the weights that bear on these labels, and see how much each is needed."""
        for label in range(len(self._waiting)) if labels is None else labels:
            entries = np.array([label, *self._waiting[label]])
            lower = self._stepped(entries).T.reshape(WIDTH, len(entries), -1).astype(float)
            whole, own = lower[:, :1, 0] + 1e-6, lower[:, :, 0]
            matrix = lower + np.tril(lower, -1).mT + self.ridge * np.eye(len(entries))
            self._curvatures[0, entries] = (own * (1 - own / whole)).T
            self._curvatures[1, entries] = 1 / np.einsum("lii->il", np.linalg.inv(matrix))

    def _settle(self, label: int, entry: int) -> None:
        """Refit a new weight and its label's default, with those that have waited longest."""
        waiting = self._waiting[label % len(self._waiting)]
        self._stepped(np.array([*dict.fromkeys([label, entry, *list(waiting)[:TOGETHER]])]))
        waiting.rotate(-min(TOGETHER, len(waiting)))

    def _stepped(self, entries: NDArray[np.int64]) -> LaneArray:
        """Take Newton steps until they are short. Returns the last one's curvatures."""
        finder, longest = self.finder, self.vote.longest_step
        for _ in range(MOST_STEPS):
            self.aim(int(entries[0]))
            found = finder.channels, finder.folds.training, self.pool, entries, self.ridge, longest
            steps, curvatures = newton_steps(*found)
            self.vote.move(entries, steps)
            if np.abs(steps).max() < longest / 3:
                break
        return curvatures

    def _enter(self, sketch: Sketch, visits: int) -> Member:
        choice, entry = sketch.choice(self.everywhere), self.entries
        self.pool.labels[entry], self.pool.covers[entry] = sketch.label, choice.cover
        self.ledger.enter(choice)
        self._waiting[sketch.label % len(self._waiting)].append(entry)
        sizes = choice.lengths
        if choice.lists:  # Only lane 0 knows what its lists count as, and the others take its word.
            sizes = sizes + max(choice.size(self.sample.bins) - sizes[0], 0) * (sizes > 0)
        self.entries, self.rules = entry + 1, self.rules + (sizes > 0)
        self.sizes = self.sizes + sizes
        return Member(entry, sketch, choice.cover, sizes, visits)

    def _leave(self, member: Member) -> None:
        self.ledger.leave(member.entry)
        self._waiting[member.sketch.label % len(self._waiting)].remove(member.entry)
        self.rules, self.sizes = self.rules - (member.sizes > 0), self.sizes - member.sizes
