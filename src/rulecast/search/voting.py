"""A softmax vote of rules in every lane: its gradients, its weights and its held-out error."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.lanes import (
    WIDTH,
    LaneArray,
    Masks,
    above,
    larger,
    load,
    spread,
    store,
    where,
)

LONGEST_STEP = 1.5  # Full Newton steps diverge on rare classes.
DEFAULT_RIDGE = 0.02  # Keeps a default finite in a lane that trains on none of its class.


class Vote(NamedTuple):
    """Rows, and the rules that vote on them. The first rules, one per class, cover every row."""

    labels: NDArray[np.int64]
    weights: NDArray[np.float32]
    training: Masks
    odds: LaneArray  # The exponential of the score of class k on row i, at k * rows + i.
    total: LaneArray  # Each row's sum of odds.
    rule_labels: NDArray[np.int64]
    rule_covers: Masks
    rule_weights: LaneArray


@kernel
def fill_channels(vote: Vote, label: int, newton: bool, channels: LaneArray) -> None:
    """The loss's gradient and curvature for one class, or else the gradient split by its sign."""
    rows = len(vote.labels)
    for row in range(rows):
        chance = load(vote.odds, label * rows + row) / load(vote.total, row)
        chance = where(above(chance, 1.0), 1.0, chance)
        weight, own = vote.weights[row], vote.labels[row] == label
        gradient = (own * 1.0 - chance) * weight
        if newton:
            store(channels, 2 * row, gradient)
            store(channels, 2 * row + 1, chance * (1.0 - chance) * weight)
        else:
            store(channels, 2 * row, gradient * own)
            store(channels, 2 * row + 1, gradient * (own - 1.0))


@kernel
def refit(vote: Vote, rules: NDArray[np.int64], ridge: float) -> None:
    """One Newton step on the weight of each given rule in turn. No weight goes below zero."""
    rows, odds, total = len(vote.labels), vote.odds, vote.total
    growths = np.empty((1, WIDTH), dtype=np.float32)
    covered = np.empty(rows + 1, dtype=np.uint32)
    for rule in rules:
        label, cover = vote.rule_labels[rule], vote.rule_covers[rule]
        count = 0
        for row in range(rows):
            covered[count] = row
            count += cover[row] != 0
        is_default = rule < len(odds) // rows
        value = load(vote.rule_weights, rule)
        curvature = spread(DEFAULT_RIDGE if is_default else ridge)
        gradient = 0.0 - curvature * value
        for index in range(count):
            at = covered[index]
            chance = load(odds, label * rows + at) / load(total, at)
            weight = where(cover[at] & vote.training[at], vote.weights[at], 0.0)
            gradient += ((vote.labels[at] == label) * 1.0 - chance) * weight
            curvature += chance * (1.0 - chance) * weight
        step = larger(gradient / larger(curvature, DEFAULT_RIDGE), -LONGEST_STEP)
        step = where(above(step, LONGEST_STEP), LONGEST_STEP, step)
        if not is_default:
            step = larger(step, 0.0 - value)
        store(vote.rule_weights, rule, value + step)
        store(growths, 0, step)
        for lane in range(WIDTH):
            growths[0, lane] = np.expm1(growths[0, lane])
        growth = load(growths, 0)
        for index in range(count):
            at = covered[index]
            change = where(cover[at], load(odds, label * rows + at) * growth, 0.0)
            store(odds, label * rows + at, load(odds, label * rows + at) + change)
            store(total, at, load(total, at) + change)


@kernel
def assess(vote: Vote, real: NDArray[np.float32]) -> LaneArray:
    """The held-out Brier loss; then the real weight of right answers, held out and in training.

    It also sums each row's odds afresh, so that rounding errors do not build up.
    """
    rows = len(vote.labels)
    loss, held_right, trained_right = spread(0.0), spread(0.0), spread(0.0)
    for row in range(rows):
        total, squares, top = spread(0.0), spread(0.0), spread(0.0)
        scale = 1.0 / load(vote.total, row)
        for label in range(len(vote.odds) // rows):
            chance = load(vote.odds, label * rows + row) * scale
            total += chance
            squares += chance * chance
            top = larger(top, chance)
        store(vote.total, row, total / scale)
        own = load(vote.odds, vote.labels[row] * rows + row) * scale
        training, right = vote.training[row], ~above(top, own)
        loss += where(training, 0.0, (squares - 2.0 * own + 1.0) * vote.weights[row])
        held_right += where(right & ~training, real[row], 0.0)
        trained_right += where(right & training, real[row], 0.0)
    result = np.empty((3, WIDTH), dtype=np.float32)
    store(result, 0, loss)
    store(result, 1, held_right)
    store(result, 2, trained_right)
    return result
