"""A set's weights on all the rows of a large table, by Newton's method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.search.combing import Comb
from rulecast.search.grid import Bits, Conjunction
from rulecast.search.offers import RIDGE
from rulecast.search.target import Floats, Singles
from rulecast.targets.classes import Classes
from rulecast.targets.least_squares import LEAST_VARIANCE

BLOCK_ROWS = 4096  # Each block is summed in single precision, and the blocks in double.
LONGEST_STEP = 2.0  # In log odds. Full Newton steps diverge on rare classes.
MOST_STEPS = 12
SETTLED = 1.0  # A step that gains less χ² is the last.
FAR = 1_000.0  # After one that gains more, the curvature is measured again.


@dataclass(eq=False)
class Voter:
    label: int
    conditions: Conjunction
    cover: Bits
    weight: float  # On its tier's score, and so below zero for the first of two labels.
    worth: float = np.inf  # The χ² that the set would lose without it.
    fixed: bool = False  # It lists categories, and only the reruns know how much of that is luck.


class Tier:
    """The rules that add to one score: those of one label, or of both if there are two."""

    def __init__(self, labels: Sequence[int], default: float) -> None:
        self.labels, self.default = labels, default
        self.voters: list[Voter] = []
        self.inverse = np.zeros((1, 1))  # Of the curvature in its `weights`.
        self.misfits = np.zeros(0, np.float32)  # The gradient of each row that was drawn.

    @property
    def weights(self) -> Floats:
        return np.array([self.default, *(one.weight for one in self.voters)])

    def step(self, steps: Floats) -> None:
        self.default += steps[0]
        for index, voter in enumerate(self.voters, 1):
            voter.weight += steps[index]
            voter.worth = voter.weight**2 / self.inverse[index, index]

    def drop(self, voter: Voter) -> None:
        """The others make up for it, as far as the curvature tells."""
        index = 1 + self.voters.index(voter)
        column = self.inverse[index] / self.inverse[index, index]
        inverse = self.inverse - np.outer(column, self.inverse[index])
        self.inverse = np.delete(np.delete(inverse, index, 0), index, 1)
        self.voters.remove(voter)
        self.step(np.delete(-voter.weight * column, index))


class Scales:
    """Weighing a tier leaves its slopes in the comb."""

    def __init__(
        self, comb: Comb, weights: Singles, tiers: Sequence[Tier], drawn: NDArray[np.intp]
    ) -> None:
        self.comb, self.weights, self.drawn = comb, weights, drawn
        self.target: Any = comb.examples.target
        self.classes = isinstance(self.target, Classes)
        self.variance = 0.25  # Of a number's residuals.
        self._odds = np.ones((len(tiers) * (len(tiers) > 1), len(weights)), np.float32)
        for tier in tiers[: len(self._odds)]:
            self._measure(tier, False)

    def weigh(self, tier: Tier) -> None:
        gain, ridge = np.inf, RIDGE * (np.arange(1 + len(tier.voters)) > 0) + 1e-6
        for _ in range(MOST_STEPS):
            variance = self.variance
            gradient, curvature = self._measure(tier, gain > FAR)
            if gain > FAR:
                tier.inverse = np.linalg.inv(curvature + np.diag(ridge))
            gradient -= ridge * tier.weights
            steps = tier.inverse @ gradient
            gain = float(steps @ gradient)
            if abs(self.variance / variance - 1) > 0.02:
                gain = np.inf
            elif gain < SETTLED:
                steps[:] = 0
            longest = np.abs(steps).max() * self.classes
            tier.step(steps * LONGEST_STEP / max(longest, LONGEST_STEP))
            if gain < SETTLED:
                break
        slopes = self.comb.slopes
        total = complex(slopes.sum(dtype=np.complex128))
        slopes.real -= np.float32(total.real / (total.imag + 1e-30)) * slopes.imag
        self.comb.curvature, tier.misfits = total.imag + 1e-30, slopes.real[self.drawn]
        self.comb.jump = float(self.weights.mean()) / (1 if self.classes else self.variance**0.5)

    def _measure(self, tier: Tier, curving: bool) -> tuple[Floats, Floats]:
        """The gradient in the tier's weights and, if `curving`, the curvature."""
        covers = np.array([self.comb.grid.cover(()), *(one.cover for one in tier.voters)])
        gradient, curvature = np.zeros(len(covers)), np.zeros((len(covers), len(covers)))
        own, squares, count = tier.weights.astype(np.float32), 0.0, len(self.weights)
        for start in range(0, count, BLOCK_ROWS):
            rows = slice(start, min(start + BLOCK_ROWS, count))
            bits = covers[:, start // 8 : (start + BLOCK_ROWS) // 8]
            fired = np.unpackbits(bits, 1, rows.stop - start, "little").astype(np.float32)
            misfits, bends = self._slopes(tier, rows, own @ fired)
            weights = self.weights[rows] / np.float32(1 if self.classes else self.variance)
            squares += float(self.weights[rows] @ (misfits * misfits))
            misfits, bends = misfits * weights, bends * weights
            self.comb.slopes.real[rows], self.comb.slopes.imag[rows] = misfits, bends
            gradient += fired @ misfits
            if curving:
                fired *= np.sqrt(bends)
                curvature += fired @ fired.T
        if not self.classes:
            self.variance = max(squares / self.weights.sum(dtype=float), LEAST_VARIANCE)
        return gradient, curvature

    def _slopes(self, tier: Tier, rows: slice, scores: NDArray[Any]) -> tuple[Any, Any]:
        if not self.classes:
            return self.target.capped[rows] - scores, np.float32(1)
        odds, label = np.exp(scores.clip(-40, 40)), tier.labels[-1]
        if len(self._odds):
            self._odds[label, rows] = odds
        chances = odds / (self._odds[:, rows].sum(axis=0) if len(self._odds) else 1 + odds)
        return (self.target.strata[rows] == label) - chances, chances * (1 - chances)
