"""A set's weights on all the rows of a large table, by Newton's method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.search.blocks import Among, Block, Slopes
from rulecast.search.combing import Comb
from rulecast.search.firings import Newton, firings_of, scores_of
from rulecast.search.grid import Conjunction
from rulecast.search.offers import RIDGE
from rulecast.search.passes import Question
from rulecast.search.questions import Squares
from rulecast.search.target import Floats, Singles
from rulecast.targets.least_squares import LEAST_VARIANCE

LONGEST_STEP = 2.0  # In log odds. Full Newton steps diverge on rare classes.
MOST_STEPS = 12
SETTLED = 1.0  # A step that gains less χ² is the last.
FAR = 1_000.0  # After one that gains more, the curvature is measured again.

Terms = tuple[tuple[Among, ...], tuple[float, ...]]  # Of a score: where each counts, and how much.


@dataclass(eq=False)
class Voter:
    label: int
    conditions: Conjunction
    weight: float  # On its tier's score, and so below zero for the first of two labels.
    worth: float = np.inf  # The χ² that the set would lose without it.
    added: float = 0.0  # The χ² that it brought when it joined, less its price.
    # If it lists categories, only the reruns know how much of that is luck. It is then not tuned,
    # and the rows that they drew count as they did there: these are on the other side.
    flipped: tuple[int, ...] | None = None

    @property
    def among(self) -> Among:
        return Among(self.conditions, flipped=self.flipped or ())


class Tier:
    """The rules that add to one score: those of one label, or of both if there are two."""

    def __init__(self, labels: Sequence[int], default: float) -> None:
        self.labels, self.default = labels, default
        self.voters: list[Voter] = []
        self.inverse: NDArray[Any] = np.zeros((1, 1))  # Of the curvature in its `weights`.
        self.curvature: tuple[tuple[Among, ...], Floats] = (), self.inverse  # Of these rules.

    @property
    def weights(self) -> Floats:
        return np.array([self.default, *(one.weight for one in self.voters)])

    @property
    def rules(self) -> tuple[Among, ...]:
        """The rows of each of its `weights`."""
        return (Among(), *(one.among for one in self.voters))

    @property
    def worth(self) -> float:
        """The χ² that the set would lose without all these rules."""
        weights = self.weights[1:]
        return float(weights @ np.linalg.solve(self.inverse[1:, 1:], weights))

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


class LogLoss(NamedTuple):
    """Of the score for a `label`: the second of two, or one of a score for each."""

    scores: tuple[Terms, ...]
    label: int

    def slopes(self, block: Block) -> Slopes:
        kept = block.memory.get("odds", {})
        kept = block.memory["odds"] = {one: kept[one] for one in self.scores if one in kept}
        own = self.scores[self.label % len(self.scores)]
        rivals = [np.ones((), np.float32)] * (len(self.scores) == 1)
        for at, terms in enumerate(self.scores):
            if len(self.scores) > 1 and at != self.label:
                if terms not in kept:
                    kept[terms] = _odds(block, terms)
                rivals.append(kept[terms])
        rest, facts = np.broadcast_to(sum(rivals), block.size), block.facts

        def fill(rows: slice, scores: Singles) -> tuple[Any, Any]:
            odds = np.exp(scores.clip(-40, 40))
            chances = odds / (odds + rest[rows])
            return (facts.target.strata[rows] == self.label) - chances, chances * (1 - chances)

        return _slopes(block, own, fill)


class SquaredLoss(NamedTuple):
    score: Terms

    def slopes(self, block: Block) -> Slopes:
        target: Any = block.facts.target
        return _slopes(block, self.score, lambda rows, scores: (target.capped[rows] - scores, 1))


class Scales:
    """Weighing a tier leaves the comb aimed at it."""

    def __init__(self, comb: Comb, tiers: Sequence[Tier], classes: bool) -> None:
        self.comb, self.tiers, self.classes = comb, tiers, classes
        self.variance = 1.0  # Of a number's residuals.

    def loss(self, tier: Tier) -> LogLoss | SquaredLoss:
        scores = tuple((one.rules, tuple(one.weights.tolist())) for one in self.tiers)
        return LogLoss(scores, tier.labels[-1]) if self.classes else SquaredLoss(*scores)

    def weigh(self, tier: Tier) -> None:
        if self.comb.loss == self.loss(tier):
            return
        (known, curvature), rules = tier.curvature, tier.rules
        gain, ridge = np.inf, ridge_of(len(rules))
        if len(self.tiers) == 1 and {*rules} <= {*known}:  # It has only lost some rules.
            places = [known.index(one) for one in rules]
            gain, curvature = FAR, curvature[np.ix_(places, places)]
        for left in reversed(range(MOST_STEPS)):
            loss = self.loss(tier)
            asked: list[Question] = [Newton(rules, gain > FAR)]
            asked += [] if self.classes else [Squares(Among())]
            sums, *squares = self.comb.rows.summed(asked, loss)
            if squares:
                self.variance = max(squares[0] / self.comb.rows.evidence, LEAST_VARIANCE)
            if gain > FAR:
                tier.curvature = rules, (curvature := sums[1:])
            tier.inverse = np.linalg.inv(curvature / self.variance + np.diag(ridge))
            gradient = sums[0] / self.variance - ridge * tier.weights
            steps = tier.inverse @ gradient
            gain = float(steps @ gradient)
            last = gain < SETTLED or not left
            tier.step(self.trusted(steps) * (not last))
            if last:
                break
        self.comb.aim(loss, total=complex(sums[0, 0], curvature[0, 0]), variance=self.variance)

    def trusted(self, steps: Floats) -> Floats:
        """A Newton step, shortened if it is too long."""
        longest = float(np.abs(steps).max()) * self.classes
        return steps * LONGEST_STEP / max(longest, LONGEST_STEP)


def ridge_of(weights: int) -> Floats:
    """The first weight is the default."""
    return np.asarray(RIDGE * (np.arange(weights) > 0) + 1e-6)


def _by_stretch(block: Block, terms: Terms, fill: Callable[[slice, Singles], Any]) -> None:
    """`fill` is given some rows and their scores."""
    firings, weights = firings_of(block, terms[0]), np.array(terms[1])
    block.threads.map(lambda rows: fill(rows, scores_of(firings, weights, rows)), block.stretches())


def _odds(block: Block, terms: Terms) -> Singles:
    odds = np.empty(block.size, np.float32)
    _by_stretch(block, terms, lambda rows, scores: np.exp(scores.clip(-40, 40), out=odds[rows]))
    return odds


def _slopes(block: Block, terms: Terms, derivatives: Any) -> Slopes:
    """`derivatives` gives the gradient and the curvature of some rows, at their scores."""
    slopes = np.empty(block.size, np.complex64)

    def fill(rows: slice, scores: Singles) -> None:
        (gradients, bends), evidence = derivatives(rows, scores), block.facts.evidence[rows]
        slopes.real[rows], slopes.imag[rows] = gradients * evidence, bends * evidence

    _by_stretch(block, terms, fill)
    return slopes
