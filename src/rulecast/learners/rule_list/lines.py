"""A list in every lane. The lanes share the order and the classes of its lines, and no more."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.beam import condition_covers
from rulecast.search.choice import Choice, lists_of
from rulecast.search.coded import CUT, FEATURE, FIELDS
from rulecast.search.lanes import EVERY_LANE, WIDTH, Masks, all_but
from rulecast.search.ranking import Rankings
from rulecast.table.binning import Bins

Marks = NDArray[np.bool_]  # With the lanes on the last axis.
Conditions = NDArray[np.int32]  # Slots, fields, lanes.
Counts = NDArray[np.int64]


class Line(NamedTuple):
    """A rule in each lane that has a condition in it. A lane's empty slots come last."""

    label: int
    rankings: Rankings
    conditions: Conditions
    counts: Counts  # Slots by lanes: what each condition counts as, or 0 in an empty slot.
    cover: Masks  # Whatever the lines above it cover.

    @classmethod
    def of(
        cls, bins: Bins, label: int, rankings: Rankings, conditions: Conditions, filled: Marks
    ) -> "Line":
        """With the conditions in the `filled` slots."""
        parts = np.ascontiguousarray(conditions), np.ascontiguousarray(filled)
        return cls(label, rankings, *_packed(bins, rankings, *parts))

    def keeping(self, bins: Bins, kept: Marks) -> "Line":
        """With the conditions of some lanes, or of some slots by lanes."""
        return Line.of(bins, self.label, self.rankings, self.conditions, (self.counts > 0) & kept)

    def rests(self, bins: Bins) -> Masks:
        """Slots by rows: its cover, were that slot's condition gone."""
        holds = condition_covers(bins, self.rankings, self.conditions, lanes_of(self.counts))
        return np.array([all_but(holds, slot, EVERY_LANE) for slot in range(len(holds))])

    def choice(self, among: Masks) -> Choice:
        """As the forecast takes it, given the rows that reach it."""
        lengths = (self.counts > 0).sum(axis=0)
        own = self.conditions[: lengths[0], :, 0]
        lists = lists_of(own, self.rankings)
        return Choice(self.label, 0.0, own, lengths, self.cover & among, among, lists)


def sizes_of(lines: Sequence[Line]) -> Counts:
    """Each lane's conditions."""
    counts = np.array([line.counts for line in lines], np.int64)
    return np.asarray(counts.reshape(-1, WIDTH).sum(axis=0))


def reaching(lines: Sequence[Line], everywhere: Masks) -> list[Masks]:
    """The rows that reach each line, and then those that pass them all."""
    reach = [everywhere]
    for line in lines:
        reach.append(reach[-1] & ~line.cover)
    return reach


@kernel
def counts_of(rankings: Rankings, conditions: Conditions, filled: Marks) -> Counts:
    """Slots by lanes: what each condition counts as, which for a list of categories is several."""
    counts = np.zeros(filled.shape, np.int64)
    for slot in range(len(filled)):
        for lane in range(WIDTH):
            if filled[slot, lane]:
                place = rankings.places[conditions[slot, FEATURE, lane]]
                cut = conditions[slot, CUT, lane]
                counts[slot, lane] = 1 if place < 0 else rankings.sizes[place, cut, lane]
    return counts


@kernel
def lanes_of(counts: Counts) -> Masks:
    """For each slot, the lanes that fill it."""
    lanes = np.zeros(len(counts), np.uint16)
    for slot in range(len(counts)):
        for lane in range(WIDTH):
            lanes[slot] |= (counts[slot, lane] > 0) << lane
    return lanes


@kernel
def _packed(
    bins: Bins, rankings: Rankings, given: Conditions, filled: Marks
) -> tuple[Conditions, Counts, Masks]:
    conditions, taken = np.zeros(given.shape, np.int32), np.zeros(filled.shape, np.bool_)
    for lane in range(WIDTH):
        slot = 0
        for source in range(len(filled)):
            if filled[source, lane]:
                for field in range(FIELDS):
                    conditions[slot, field, lane] = given[source, field, lane]
                taken[slot, lane] = True
                slot += 1
    counts = counts_of(rankings, conditions, taken)
    lanes = lanes_of(counts)
    holds = condition_covers(bins, rankings, conditions, lanes)
    return conditions, counts, all_but(holds, len(holds), int(np.int64(lanes[0])))
