"""Each lane's pick among the candidates of a search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.beam import Candidates
from rulecast.search.coded import FEATURE, NEGATED
from rulecast.search.lanes import WIDTH, Masks
from rulecast.search.merit import WORST
from rulecast.table.binning import Bins

Scores = NDArray[np.float32]  # Candidates by lanes.


class Choice(NamedTuple):
    """A rule in each lane."""

    label: int
    merit: float  # The mean over the lanes, or -inf where lane 0 has no rule.
    conditions: NDArray[np.int32]  # Lane 0's: conditions by fields.
    lengths: NDArray[np.int64]  # 0 in a lane that has none.
    cover: Masks
    among: Masks  # The rows that were open to it.

    def size(self, bins: Bins) -> int:
        """The most conditions that it prints: two on one side of an ordered column become one."""
        return len(
            {
                (part[FEATURE], part[NEGATED]) if bins.ordered[part[FEATURE]] else tuple(part)
                for part in self.conditions.tolist()
            }
        )


def choose(
    label: int, candidates: Candidates, among: Masks, worth: Scores, merits: Scores
) -> Choice:
    """Take each lane's candidate of most `worth`, which is WORST for those that will not do."""
    pick, merit, lengths, cover = _choose(candidates.lengths, candidates.covers, worth, merits)
    return Choice(label, merit, candidates.rules[pick, : lengths[0], :, 0], lengths, cover, among)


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
