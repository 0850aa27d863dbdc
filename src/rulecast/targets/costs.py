"""A vote that was learned with class weights, taken apart into true scores and costs."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from rulecast.search.choice import Choice
from rulecast.search.pool import Stage
from rulecast.search.target import Floats, Singles

ROUNDS = 30  # Of scaling the classes' odds, each of which leaves a fraction of the error.


def stated_costs(costs: NDArray[np.float64]) -> tuple[float, ...]:
    """The costs as a model prints them, with the least as 1. None, if they are equal."""
    return tuple(float(f"{cost:.6g}") for cost in costs / costs.min()) if np.ptp(costs) else ()


def without_costs(
    stages: list[Stage], rules: list[Choice], codes: NDArray[np.int64], costs: Floats, real: Singles
) -> list[Stage]:
    """The stages, with defaults at which each class's mean probability is its base rate.

    Class weights multiply the odds that a vote learns. Dividing them out again falls short by up
    to a fifth, since the vote fits the few heavy rows more closely than the rest.
    """
    covers = np.array([rule.cover for rule in rules], np.uint16).reshape(-1, len(codes))
    fired, owners = sparse.csc_array(covers.T & 1), np.eye(len(costs))[[one.label for one in rules]]
    rows = real / real.sum(dtype=np.float64)
    rates = np.bincount(codes, rows, len(costs)) + 1e-12
    moved = []
    for stage in stages:
        members = list(stage.members)
        weights = owners[members] * np.array(stage.weights)[:, None]
        odds = softmax(fired[:, members] @ weights + stage.default, axis=1)
        factors = 1 / costs
        for _ in range(ROUNDS):
            factors = rates / ((rows / (odds @ factors)) @ odds)
        before, after = (
            float(rows @ ((odds * lean).argmax(axis=1) == codes)) for lean in (1, factors * costs)
        )
        default = tuple((stage.default + np.log(factors)).tolist())
        moved.append(
            stage._replace(default=default, performance=stage.performance + after - before)
        )
    return moved
