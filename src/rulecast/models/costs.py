"""A vote that was learned with class weights, taken apart into true scores and costs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from rulecast.rules.coverage import Coverage
from rulecast.search.ledger import DECIMALS
from rulecast.search.outcome import Found, Stage
from rulecast.search.sample import Sample

ROUNDS = 30  # Of scaling the classes' odds, each of which leaves a fraction of the error.


def stated_costs(costs: NDArray[np.float64]) -> tuple[float, ...]:
    """The costs as a model prints them, with the least as 1. None, if they are equal."""
    return tuple(float(f"{cost:.6g}") for cost in costs / costs.min()) if np.ptp(costs) else ()


def without_costs(sample: Sample, found: Sequence[Found], stages: Sequence[Stage]) -> list[Stage]:
    """The stages, with defaults at which each class's mean probability is its base rate.

    Class weights multiply the odds that a vote learns. Dividing them out again falls short by up
    to a fifth, since the vote fits the few heavy rows more closely than the rest.
    """
    covers = Coverage([rule.conditions for rule in found]).matrix(sample.table)
    fired = sparse.csc_array(covers[:, sample.order].T)
    owners = np.eye(sample.classes)[[rule.label for rule in found]]
    rows = sample.real / sample.real.sum(dtype=np.float64)
    rates = np.bincount(sample.labels, rows, sample.classes) + 1e-12
    moved = []
    for stage in stages:
        weights = owners[: stage.rules] * np.array(stage.weights)[:, None]
        odds = softmax(fired[:, : stage.rules] @ weights + stage.default, axis=1)
        factors = 1 / sample.costs
        for _ in range(ROUNDS):
            factors = rates / ((rows / (odds @ factors)) @ odds)
        before, after = (
            float(rows @ ((odds * lean).argmax(axis=1) == sample.labels))
            for lean in (1, factors * sample.costs)
        )
        default = stage.default + np.log(factors)
        moved.append(
            stage._replace(
                default=tuple((default - default.min()).round(DECIMALS).tolist()),
                held_accuracy=float(np.clip(stage.held_accuracy + after - before, 0, 1)),
                trained_accuracy=stage.trained_accuracy + after - before,
            )
        )
    return moved
