"""What a learner hands over: lane 0's rules, and how the other lanes' reruns fared."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.conditions import Condition
from rulecast.search.finder import Choice
from rulecast.search.lanes import Masks
from rulecast.search.sample import Sample, class_sums

Progress = Callable[[float], None]  # Takes the share of the work that is done.


class Trial(NamedTuple):
    """One search: the real weight of rows in each lane. The first axis is training, held out."""

    covered: NDArray[np.float32]
    hits: NDArray[np.float32]
    searched: NDArray[np.float32]  # All the rows that were open to the rule, and
    positives: NDArray[np.float32]  # those of its class among them.
    lengths: NDArray[np.int64]


class Found(NamedTuple):
    label: int
    conditions: tuple[Condition, ...]
    trial: Trial
    shares: tuple[float, float] | None = None  # The theory's corrections, where they are asked for.
    p_value: float | None = None


class Stage(NamedTuple):
    """The model after some of its rules."""

    rules: int
    loss: float  # Held out, summed over the lanes.
    held_accuracy: float
    trained_accuracy: float
    default: NDArray[np.float64]
    weights: NDArray[np.float64]


class Outcome(NamedTuple):
    found: list[Found]
    stages: list[Stage]  # From no rule to the whole model.
    trials: list[Trial]  # Those of rules that were not kept, too.


def counts(sample: Sample, cover: Masks) -> NDArray[np.float32]:
    """Training and held out, by classes, by lanes: the real weight of the covered rows."""
    return class_sums(sample.labels, sample.real, sample.classes, cover, sample.training)


def trial_of(sample: Sample, choice: Choice, searched: NDArray[np.float32]) -> Trial:
    """`searched` is the `counts` of the rows that were open to the rule."""
    covered, label = counts(sample, choice.cover), choice.label
    return Trial(
        covered.sum(axis=1),
        covered[:, label],
        searched.sum(axis=1),
        searched[:, label],
        choice.lengths,
    )


def best_stage(stages: list[Stage], sizes: list[int], price: float, tolerance: float) -> int:
    """The stage of least held-out loss, where each condition adds `price` to the loss.

    The curve is noisy and flat near its least, and stopping early costs more than stopping late,
    so this takes the last stage within `tolerance` of the least.
    """
    costs = np.array([stage.loss for stage in stages]) + price * np.array(sizes)
    return int(np.flatnonzero(costs <= costs.min() * (1 + tolerance))[-1])
