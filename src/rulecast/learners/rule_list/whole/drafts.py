"""A list as the search of all the rows holds it: its lines, and the sums of their rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulecast.learners.limits import CLEARANCE
from rulecast.rules.conditions import bulk_of
from rulecast.search.blocks import Among, Block, listed
from rulecast.search.grid import Conjunction
from rulecast.search.questions import GAIN, SQUARES, WEIGHT, counts_of, covers_of
from rulecast.search.target import Floats


class DraftLine(NamedTuple):
    label: int
    conditions: Conjunction
    given: bool = False  # By a baseline: it stays as it is, at the head, and counts to no limit.
    # Only the reruns know the luck of a long list of categories, and the theory speaks of the
    # rule that it chose. So such a rule may go, but may not change.
    pinned: bool = False
    flattery: float = 0.0  # What the luck of its lists adds to its precision.
    theory: float | None = None
    clearance: float = CLEARANCE  # The standard errors by which its precision must clear its bar.

    @property
    def size(self) -> int:
        return sum(map(bulk_of, self.conditions))


class ListDraft(NamedTuple):
    lines: tuple[DraftLine, ...]
    counts: Floats  # As `CountsByLine` gives them.
    spent: float = 0.0  # The dues of the conditions that came, less those of the ones that went.

    @property
    def own(self) -> range:
        """The places of the lines that are not given."""
        return range(sum(line.given for line in self.lines), len(self.lines))

    @property
    def size(self) -> int:
        return sum(self.lines[place].size for place in self.own)

    @property
    def weights(self) -> Floats:
        """Of each line."""
        return np.asarray(self.counts[:-1, :, WEIGHT].sum(axis=1))

    @property
    def hits(self) -> Floats:
        """The weight of each line's own class, less the luck of its lists."""
        labels = np.array([line.label for line in self.lines], np.intp)
        flattery = self.weights * [line.flattery for line in self.lines]
        return np.asarray(self.counts[np.arange(len(labels)), labels, WEIGHT] - flattery)

    @property
    def gains(self) -> Floats:
        return np.asarray(self.counts[:-1, :, GAIN].sum(axis=1))

    @property
    def evidence(self) -> Floats:
        """The unweighted rows that would tell as much as each line's, were they independent."""
        return np.asarray(self.weights**2 / (self.counts[:-1, :, SQUARES].sum(axis=1) + 1e-300))


@dataclass(frozen=True)
class CountsByLine:
    """The `Counts` of the rows that each rule of a list decides, and then of those left."""

    rules: tuple[Conjunction, ...]

    def __call__(self, block: Block) -> Floats:
        left, counts = block.cover(Among()), []
        for cover in covers_of(block, tuple(map(Among, self.rules))):
            counts.append(counts_of(block, listed(cover & left)))
            left = left & ~cover
        return np.array([*counts, counts_of(block, listed(left))])


@dataclass(frozen=True)
class Amounts:
    """The weighted sums of the first three powers of the rows' gains, each divided by `unit`."""

    among: Among
    unit: float

    def __call__(self, block: Block) -> Floats:
        rows, facts = block.rows(self.among), block.facts
        gains = facts.target.gains[rows] / self.unit  # type: ignore[attr-defined]
        first = facts.weights[rows] * gains
        return np.array([first.sum(), first @ gains, first @ (gains * gains)])
