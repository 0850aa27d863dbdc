"""The rules that are in a vote, with their weights kept fitted while they come and go."""

from collections import deque
from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.limits import Limits
from rulecast.learners.rule_set.ledger import RULES_PER_LABEL, Ledger
from rulecast.learners.rule_set.newton import newton_steps
from rulecast.search.choice import Choice
from rulecast.search.finder import Finder
from rulecast.search.lanes import LaneArray
from rulecast.search.target import Singles, Vote

TOGETHER = 6  # The older weights that are refitted with a new one.
MOST_STEPS = 5
SETTLED = 0.2  # Of the longest step. A new rule's weight will be revisited, so it stops sooner.


class Lineup:
    """A changed rule is a new entry in the pool, so that each earlier stage can be played again."""

    def __init__(
        self, finder: Finder, vote: Vote, limits: Limits, per_label: int = RULES_PER_LABEL
    ) -> None:
        self.finder, self.vote, self.pool = finder, vote, vote.pool
        self.labels = self.entries = finder.sample.target.labels
        self.ledger, self.ridge = Ledger(finder.sample, limits, per_label), 0.0
        # Entries whose weights bear on each other: those of one label, or of both if there are two.
        self._waiting = [deque[int]() for _ in range(1 if self.labels == 2 else self.labels)]
        self._aimed: int | None = None  # The label whose slopes the channels hold, as things stand.
        for label in range(len(self._waiting)):
            self.refit(label)

    def tier_of(self, label: int) -> int:
        """The first of the labels whose weights bear on this one's."""
        return label % len(self._waiting)

    def aim(self, label: int, newton: bool = True, whole: bool = False) -> Singles:
        """Fill the finder's channels for a search. A limit on the rows needs them `whole`."""
        finder, turn = self.finder, -1 if whole else self.entries
        self._aimed = label if newton and (whole or not self.vote.tempers) else None
        return self.vote.fill_channels(label, newton, turn, finder.channels, finder.folds)

    def enter(self, choice: Choice) -> int:
        """Put a rule in, with no weight yet. Returns its entry."""
        entry, self.entries = self.entries, self.entries + 1
        self.pool.labels[entry], self.pool.covers[entry] = choice.label, choice.cover
        self.ledger.enter(choice)
        self._waiting[self.tier_of(choice.label)].append(entry)
        return entry

    def leave(self, entry: int) -> None:
        """Take out an entry whose weight is zero."""
        self.ledger.leave(entry)
        self._waiting[self.tier_of(self.pool.labels.item(entry))].remove(entry)

    def move(self, entries: Iterable[int], steps: LaneArray) -> None:
        self._aimed = None
        self.vote.move(np.asarray(entries), steps)

    def settle(self, entry: int) -> None:
        """Fit a new weight and its label's default, with those that have waited longest."""
        label = self.pool.labels.item(entry)
        waiting = self._waiting[self.tier_of(label)]
        self._stepped(label, dict.fromkeys([entry, *islice(waiting, TOGETHER)]), 1.0)
        waiting.rotate(-min(TOGETHER, len(waiting)))

    def refit(self, label: int) -> tuple[list[int], LaneArray]:
        """Fit all the weights that bear on a label. Returns their entries, and the curvatures."""
        entries = list(self._waiting[self.tier_of(label)])
        return entries, self._stepped(label, entries, SETTLED)

    def record(self) -> float:
        """Note how the vote stands, as a stage. Returns its held-out loss."""
        loss, performance = self.vote.assess()
        self._aimed = None
        self.ledger.record(performance, self.pool.weights[: self.entries])
        return loss

    def _stepped(self, label: int, rules: Iterable[int], short: float) -> LaneArray:
        """Take Newton steps until they are `short`, as a share of the longest that is allowed.

        Returns the last one's curvatures.
        """
        finder, longest = self.finder, self.vote.longest_step
        for _ in range(MOST_STEPS):
            if self._aimed is None or self.tier_of(self._aimed) != self.tier_of(label):
                self.aim(label, whole=self.vote.tempers)
            entries: NDArray[np.int64] = np.array([self._aimed, *rules])
            found = finder.channels, finder.folds.training, self.pool, entries, self.ridge, longest
            steps, curvatures, length = newton_steps(*found)
            self.move(entries, steps)
            if length < short * longest:
                break
        return curvatures
