"""A few rules in every lane, which flag the rows that any of them covers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.coded import FIELDS
from rulecast.search.lanes import EVERY_LANE, WIDTH, Masks, all_but, mask_of

Marks = NDArray[np.bool_]  # Whether something holds, with the lanes on the last axis.
Sizes = NDArray[np.int64]


class Pick(NamedTuple):
    """A condition in each lane."""

    scores: NDArray[np.float32]
    sizes: Sizes  # The conditions that it counts as, which for a list of categories are several.
    holds: Masks
    condition: NDArray[np.int32]  # Lane 0's.


class Union(NamedTuple):
    """Each rule has slots, in which a lane may have a condition. With none, it lacks the rule."""

    counts: Sizes  # Rules, slots, lanes: each condition's size, or 0.
    holds: Masks  # Rules, slots, rows. An empty slot holds for every row.
    covers: Masks  # Rules by rows.
    conditions: NDArray[np.int32]  # Lane 0's: rules, slots, fields.

    @classmethod
    def empty(cls, rules: int, slots: int, rows: int) -> "Union":
        return cls(
            np.zeros((rules, slots, WIDTH), np.int64),
            np.full((rules, slots, rows), EVERY_LANE, np.uint16),
            np.zeros((rules, rows), np.uint16),
            np.zeros((rules, slots, FIELDS), np.int32),
        )

    def copy(self) -> "Union":
        return Union._make(np.array(part) for part in self)

    @property
    def filled(self) -> Marks:
        return self.counts > 0

    @property
    def present(self) -> Marks:
        """Rules by lanes."""
        return np.asarray(self.counts.any(axis=1))

    @property
    def sizes(self) -> Sizes:
        """Each lane's conditions."""
        return np.asarray(self.counts.sum(axis=(0, 1)))

    def flagged(self, but: int = -1) -> Masks:
        """The rows that any rule covers, leaving one rule out."""
        return _any(self.covers, but)

    def rest(self, rule: int, slot: int) -> Masks:
        """The rows that meet a rule's conditions in all its other slots."""
        return all_but(self.holds[rule], slot, EVERY_LANE)

    def stakes(self, rules: NDArray[np.intp], slots: NDArray[np.intp]) -> Masks:
        """The rows flagged, those that each rule alone flags, and each slot alone keeps out."""
        return _stakes(self.holds, self.covers, rules, slots, mask_of(self.filled[rules, slots]))

    def put(self, rule: int, slot: int, lanes: Marks, pick: Pick) -> None:
        self.holds[rule, slot] ^= (self.holds[rule, slot] ^ pick.holds) & mask_of(lanes)
        self.counts[rule, slot, lanes] = pick.sizes[lanes]
        if lanes[0]:
            self.conditions[rule, slot] = pick.condition
        self._update(rule)

    def clear(self, rule: int, lanes: Marks) -> None:
        """Empty a rule's slots where `lanes`, which is slots by lanes, says so."""
        self.holds[rule] |= mask_of(lanes)[:, None]
        self.counts[rule] *= ~lanes
        self._update(rule)

    def adopt(self, other: "Union", lanes: Marks) -> None:
        """Take the other's rules in these lanes."""
        self.counts[..., lanes] = other.counts[..., lanes]
        for own, others in ((self.holds, other.holds), (self.covers, other.covers)):
            own ^= (own ^ others) & mask_of(lanes)
        if lanes[0]:
            self.conditions[:] = other.conditions

    def packed(self, worth: NDArray[np.float64]) -> "Union":
        """With each lane's rules in order of `worth`, and its empty rules and slots last.

        So the lanes have their conditions in the same places, and one scan serves them all.
        """
        rules = np.argsort(np.where(self.present, -worth, np.inf), axis=0, kind="stable")
        counts = np.take_along_axis(self.counts, rules[:, None], axis=0)
        slots = np.argsort(counts == 0, axis=1, kind="stable")
        counts = np.take_along_axis(counts, slots, axis=1)
        holds = _gathered(self.holds, rules, slots, counts > 0)
        covers = np.bitwise_and.reduce(holds, axis=1) & mask_of(counts[:, 0] > 0)[:, None]
        return Union(counts, holds, covers, self.conditions[rules[:, :1], slots[..., 0]])

    def _update(self, rule: int) -> None:
        present = mask_of(np.asarray(self.counts[rule].any(axis=0)))
        self.covers[rule] = all_but(self.holds[rule], -1, EVERY_LANE) & present


@kernel
def _any(covers: Masks, but: int) -> Masks:
    result = np.zeros(covers.shape[1], np.uint16)
    for index in range(len(covers)):
        for row in range(len(result) if index != but else 0):
            result[row] |= covers[index, row]
    return result


@kernel
def _stakes(
    holds: Masks, covers: Masks, rules: NDArray[np.intp], slots: NDArray[np.intp], filled: Masks
) -> Masks:
    count, rows = covers.shape
    result = np.empty((1 + count + len(rules), rows), np.uint16)
    for rule in range(-1, count):
        others = _any(covers, rule)
        for row in range(rows):
            result[1 + rule, row] = others[row] if rule < 0 else covers[rule, row] & ~others[row]
    for index in range(len(rules)):
        rest, lanes = all_but(holds[rules[index]], slots[index], EVERY_LANE), filled[index]
        for row in range(rows):
            result[1 + count + index, row] = rest[row] & ~result[0, row] & lanes
    return result


@kernel
def _gathered(
    holds: Masks, rules: NDArray[np.intp], slots: NDArray[np.intp], filled: Marks
) -> Masks:
    result = np.full(holds.shape, EVERY_LANE, np.uint16)
    for rule in range(len(holds)):
        for slot in range(holds.shape[1]):
            for lane in range(WIDTH):
                source, target = (
                    holds[rules[rule, lane], slots[rule, slot, lane]],
                    result[rule, slot],
                )
                others = np.uint16(EVERY_LANE ^ 1 << lane)
                for row in range(len(source) if filled[rule, slot, lane] else 0):
                    target[row] &= source[row] | others
    return result
