"""Each lane's pick among the candidates of a search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import size_of
from rulecast.search.beam import Candidates
from rulecast.search.coded import CUT, FEATURE, NEGATED
from rulecast.search.lanes import WIDTH, Masks
from rulecast.search.merit import WORST
from rulecast.search.ranking import MIDDLE, Rankings
from rulecast.table.binning import Bins

Scores = NDArray[np.float32]  # Candidates by lanes.
Lists = dict[int, NDArray[np.uint8]]  # For each feature that a rule lists: each category's level.


class Choice(NamedTuple):
    """A rule in each lane."""

    label: int
    merit: float  # The mean over the lanes, or -inf where lane 0 has no rule.
    conditions: NDArray[np.int32]  # Lane 0's: conditions by fields.
    lengths: NDArray[np.int64]  # 0 in a lane that has none.
    cover: Masks
    among: Masks  # The rows that were open to it.
    lists: Lists

    def size(self, bins: Bins) -> int:
        """The most conditions that it counts as. Two on one side of an order become one."""
        parts = self.conditions.tolist()
        plain = {
            (part[FEATURE], part[NEGATED]) if bins.ordered[part[FEATURE]] else tuple(part)
            for part in parts
            if part[FEATURE] not in self.lists
        }
        counts = (listed(self.conditions, feature, self.lists)[0].sum() for feature in self.lists)
        return len(plain) + sum(map(size_of, counts))


def listed(
    conditions: NDArray[np.int32], feature: int, lists: Lists
) -> tuple[NDArray[np.bool_], bool]:
    """The categories that a rule names on a feature, and whether it holds for all the others."""
    parts = conditions[conditions[:, FEATURE] == feature]
    levels = np.append(lists[feature], MIDDLE)[:, None]
    holds = ((levels <= parts[:, CUT]) != parts[:, NEGATED]).all(axis=1)
    return holds[:-1] != holds[-1], bool(holds[-1])


def choose(
    label: int, candidates: Candidates, among: Masks, worth: Scores, merits: Scores
) -> Choice:
    """Take each lane's candidate of most `worth`, which is WORST for those that will not do."""
    pick, merit, lengths, cover = _choose(candidates.lengths, candidates.covers, worth, merits)
    conditions = candidates.rules[pick, : lengths[0], :, 0]
    lists = lists_of(conditions, candidates.rankings)
    return Choice(label, merit, conditions, lengths, cover, among, lists)


def lists_of(conditions: NDArray[np.int32], rankings: Rankings) -> Lists:
    return {
        feature: rankings.by_category[place]
        for feature in conditions[:, FEATURE].tolist()
        if (place := rankings.places[feature]) >= 0
    }


@kernel
def _choose(
    lengths: NDArray[np.int64], covers: Masks, worth: Scores, merits: Scores
) -> tuple[int, float, NDArray[np.int64], Masks]:
    lanes, chosen = np.zeros(len(covers), dtype=np.uint16), np.zeros(WIDTH, dtype=np.int64)
    total, count = 0.0, 0
    for lane in range(WIDTH - 1, -1, -1):
        pick = 0
        for place in range(len(covers)):
            pick = place if worth[place, lane] > worth[pick, lane] else pick
        if worth[pick, lane] > WORST / 2:
            lanes[pick] |= 1 << lane
            chosen[lane] = lengths[pick]
            total, count = total + merits[pick, lane], count + 1
    cover = np.zeros(covers.shape[1], dtype=np.uint16)
    for place in range(len(covers)):
        taken = lanes[place]
        for row in range(len(cover) if taken else 0):
            cover[row] |= covers[place, row] & taken
    return pick, total / count if chosen[0] else -np.inf, chosen, cover
