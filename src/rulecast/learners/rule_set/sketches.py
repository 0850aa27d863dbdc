"""A rule in each lane, with the cover of each of its conditions, so that one can be changed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.search.beam import Candidates, condition_covers
from rulecast.search.choice import Choice, Lists, lists_of
from rulecast.search.coded import FEATURE, FIELDS
from rulecast.search.lanes import EVERY_LANE, LANES, WIDTH, Masks, mask_of
from rulecast.table.binning import Bins

Slots = NDArray[np.bool_]  # A rule's places for conditions, by lanes.


class Sketch(NamedTuple):
    label: int
    filled: Slots
    holds: Masks  # Slots by rows. An empty slot holds for all.
    conditions: NDArray[np.int32]  # Lane 0's: slots by fields.
    lists: Lists

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.asarray(self.filled.sum(axis=0))

    def choice(self, among: Masks) -> Choice:
        cover = self.stem() & mask_of(self.lengths > 0)
        conditions = self.conditions[self.filled[:, 0]]
        lists = {key: one for key, one in self.lists.items() if key in conditions[:, FEATURE]}
        return Choice(self.label, 0.0, conditions, self.lengths, cover, among, lists)

    def stem(self) -> Masks:
        """The rows that pass all its conditions: all of them, in a lane that has none."""
        return np.asarray(np.bitwise_and.reduce(self.holds))

    def first(self, counts: NDArray[np.int64]) -> Slots:
        return np.arange(len(self.filled))[:, None] < counts

    def turn(self, visit: int) -> Slots:
        """One slot in each lane: its conditions in turn, and then an empty one if it has any."""
        order = np.argsort(~self.filled, axis=0, kind="stable")
        turns = visit % np.minimum(self.lengths + 1, len(order))
        return np.asarray(np.arange(len(order))[:, None] == order[turns, LANES])

    def without(self, slots: Slots) -> "Sketch":
        holds = self.holds | mask_of(slots)[:, None]
        return self._replace(filled=self.filled & ~slots, holds=holds)

    def with_found(
        self, bins: Bins, found: Candidates, picks: NDArray[np.intp], slots: Slots
    ) -> "Sketch":
        """With the conditions of each lane's pick in these empty slots, in order."""
        if not slots.any():
            return self
        parts = np.zeros((len(slots), FIELDS, WIDTH), np.int32)
        places, lanes = np.nonzero(slots)
        sources = slots.cumsum(axis=0)[places, lanes] - 1
        parts[places, :, lanes] = found.rules[picks[lanes], sources, :, lanes]
        holds = self.holds & condition_covers(bins, found.rankings, parts, mask_of(slots))
        conditions = np.where(slots[:, :1], parts[:, :, 0], self.conditions)
        lists = self.lists | lists_of(conditions[slots[:, 0]], found.rankings)
        return Sketch(self.label, self.filled | slots, holds, conditions, lists)


def blank(label: int, slots: int, rows: int) -> Sketch:
    filled, holds = (
        np.zeros((slots, WIDTH), np.bool_),
        np.full((slots, rows), EVERY_LANE, np.uint16),
    )
    return Sketch(label, filled, holds, np.zeros((slots, FIELDS), np.int32), {})
