"""What a learner hands over: lane 0's rules, and how the other lanes' reruns fared."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Condition
from rulecast.search.decoding import Decoder
from rulecast.search.finder import Choice
from rulecast.search.lanes import BITS, WIDTH, Masks
from rulecast.search.sample import Sample, class_sums

COVERED, HITS, SEARCHED, POSITIVES = range(4)
Opinions = NDArray[np.float32] | None
Progress = Callable[[float], None]  # Takes the share of the work that is done.


class Trial(NamedTuple):
    """One search: the real weight of rows in each lane."""

    # COVERED: the rule's rows. SEARCHED: all that were open to it. HITS and POSITIVES: those of its
    # class among them. By training and held out, by lanes.
    weights: NDArray[np.float32]
    lengths: NDArray[np.int64]


class Found(NamedTuple):
    label: int
    conditions: tuple[Condition, ...]
    shares: tuple[float, float] | None = None  # The theory's corrections, where they are asked for.
    p_value: float | None = None
    weight: float | None = None
    opinion: float | None = None  # Its precision according to `held_out_opinions`.


class Stage(NamedTuple):
    """The model after some of its rules."""

    rules: int
    held_accuracy: float
    trained_accuracy: float
    # A set's alone. A list's answers come from its rules' figures on all the rows.
    default: tuple[float, ...] = ()
    weights: tuple[float, ...] = ()


class Outcome(NamedTuple):
    found: list[Found]
    stages: list[Stage]  # From no rule to the whole model.
    trials: list[Trial]  # Those of `found`, then those of rules that were not kept.


def counts(sample: Sample, cover: Masks) -> NDArray[np.float32]:
    """Training and held out, by classes, by lanes: the real weight of the covered rows."""
    return class_sums(sample.labels, sample.real, sample.classes, cover, sample.training)


def trial_of(sample: Sample, choice: Choice, searched: NDArray[np.float32]) -> Trial:
    """`searched` is the `counts` of the rows that were open to the rule."""
    weights = _trial(counts(sample, choice.cover), searched, choice.label)
    return Trial(weights, choice.lengths)


@kernel
def _trial(
    covered: NDArray[np.float32], searched: NDArray[np.float32], label: int
) -> NDArray[np.float32]:
    weights = np.zeros((4, 2, WIDTH), dtype=np.float32)
    for whole, own, by_class in ((COVERED, HITS, covered), (SEARCHED, POSITIVES, searched)):
        for side in range(2):
            for lane in range(WIDTH):
                for other in range(by_class.shape[1]):
                    weights[whole, side, lane] += by_class[side, other, lane]
                weights[own, side, lane] = by_class[side, label, lane]
    return weights


def held_out_opinions(sample: Sample, odds: NDArray[np.float32]) -> NDArray[np.float32]:
    """Classes by rows: each row's probabilities, by the reruns that held it out.

    `odds` is classes by rows by lanes. Class weights are taken out of them.
    """
    costs = sample.costs.astype(np.float32)
    held = (sample.training[:, None] & BITS == 0) / np.einsum("k,krl->rl", 1 / costs, odds)
    opinions = np.einsum("krl,rl->kr", odds, held.astype(np.float32)) / costs[:, None]
    return np.asarray(opinions / (opinions.sum(axis=0) + 1e-9))


def found_of(
    decoder: Decoder,
    choice: Choice,
    shares: tuple[float, float] | None,
    opinions: Opinions = None,
    **known: float,
) -> Found:
    """Lane 0's rule in the table's own terms, with all that its forecast needs."""
    opinion = None
    if opinions is not None:
        weights = decoder.sample.real * (choice.cover & 1)
        opinion = float((weights * opinions[choice.label]).sum() / weights.sum())
    return Found(choice.label, decoder.decode(choice.conditions), shares, opinion=opinion, **known)


class Stopping:
    """Follows the held-out loss from stage to stage, with a price on each condition.

    The curve is noisy and flat near its least, and stopping early costs more than stopping late,
    so the best stage is the last within `tolerance` of the least. With no reruns, it is the last.
    """

    def __init__(self, correction: str, price: float, tolerance: float) -> None:
        self.price, self.tolerance = price, np.inf if correction == "none" else tolerance
        self.least, self.best, self.stages = np.inf, 0, 0

    def add(self, loss: float, conditions: int) -> None:
        cost = loss + self.price * conditions
        self.least = min(self.least, cost)
        # The test for any rule has passed, so the first is taken in any case.
        if cost - self.least <= self.tolerance * (self.least + 1e-9) or self.stages == 1:
            self.best = self.stages
        self.stages += 1

    @property
    def waited(self) -> int:
        return self.stages - 1 - self.best
