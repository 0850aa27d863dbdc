"""A softmax vote of rules in every lane: its gradients, its weights and its held-out error."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.lanes import (
    EVERY_LANE,
    LaneArray,
    Masks,
    above,
    empty,
    fetch,
    larger,
    load,
    magnitude,
    pooled,
    single,
    spread,
    store,
    total,
    where,
)
from rulecast.search.layout import Layout
from rulecast.search.sample import Sample

SMALL, TINY = 0.06, 0.01  # Of rows with errors below these, one in 4 or in 16 is searched.
LONGEST_STEP = 1.5  # Full Newton steps diverge on rare classes.
TERMS = 12  # Of the series of exp, which reach float32's precision for such a step.
DEFAULT_RIDGE = 0.02  # Keeps a default finite in a lane that trains on none of its class.


class Vote(NamedTuple):
    """Rows, and the rules that vote on them. The first rules, one per class, cover every row."""

    members: Masks  # Classes by rows.
    weights: NDArray[np.float32]
    training: Masks
    sharded: bool
    odds: LaneArray  # The exponential of the score of class k on row i, at k * rows + i.
    total: LaneArray  # Each row's sum of odds.
    rule_labels: NDArray[np.int64]
    rule_covers: Masks
    rule_weights: LaneArray


def first_vote(sample: Sample, layout: Layout, most_rules: int) -> Vote:
    """The vote of the base rates alone, with room for rules."""
    classes, rows = sample.classes, len(layout.training)
    weights = np.bincount(sample.labels, sample.weights, classes) + 0.1
    shares = weights * (classes / weights.sum())
    voters = classes + most_rules
    odds, totals, covers = empty(classes * rows), empty(rows), np.empty((voters, rows), np.uint16)
    odds.reshape(classes, -1)[:], totals[:], covers[:classes] = shares[:, None], classes, EVERY_LANE
    values = empty(voters)
    values[:classes], values[classes:] = np.log(shares)[:, None], 0
    return Vote(
        layout.masks(sample.labels == np.arange(classes)[:, None]),
        layout.spread(sample.weights),
        layout.training,
        layout.sharded,
        odds,
        totals,
        np.arange(voters),
        covers,
        values,
    )


@kernel
def gain(vote: Vote, label: int, cover: Masks, ridge: float) -> float:
    """A rule's Newton score now, averaged over the lanes that have it."""
    rows, gradient, curvature, whole = len(cover), spread(0.0), spread(0.0), spread(1e-9)
    for row in range(rows):
        chance = load(vote.odds, label * rows + row) / load(vote.total, row)
        weight = where(vote.training[row], fetch(vote.weights, row), 0.0)
        error = where(vote.members[label, row], 1.0, 0.0) - chance
        gradient += where(cover[row], error * weight, 0.0)
        curvature += where(cover[row], chance * (1.0 - chance) * weight, 0.0)
        whole += chance * (1.0 - chance) * weight
    gradient, curvature = pooled(gradient, vote.sharded), pooled(curvature, vote.sharded)
    stiffness = curvature * (1.0 - curvature / pooled(whole, vote.sharded)) + ridge
    scores = gradient * larger(gradient, 0.0) / stiffness
    return float(total(scores) / max(total(where(above(curvature, 0.0), 1.0, 0.0)), 1.0))


@kernel
def fill_channels(
    vote: Vote, label: int, newton: bool, phase: int, channels: LaneArray, kept: Masks
) -> None:
    """The loss's gradient and curvature for one class, or else the gradient split by its sign.

    Rows that the vote gets nearly right say little, so with a `phase` of 0 or more, only some of
    them are `kept` for training, and stand for the rest.
    """
    rows = len(vote.training)
    for row in range(rows):
        chance = load(vote.odds, label * rows + row) / load(vote.total, row)
        chance = where(above(chance, 1.0), 1.0, larger(chance, 0.0))
        own, weight = where(vote.members[label, row], 1.0, 0.0), fetch(vote.weights, row)
        training = kept[row] = vote.training[row]
        if phase >= 0:
            error = magnitude(own - chance)
            large = np.int64(above(error, SMALL) & training)
            notable = np.int64(above(error, TINY) & training)
            if not vote.sharded:  # A row costs as much in one lane as in all.
                large, notable = EVERY_LANE * (large != 0), EVERY_LANE * (notable != 0)
            turn = row + phase
            kept[row] &= large | notable * (turn & 3 == 0) | EVERY_LANE * (turn & 15 == 0)
            weight *= where(large, 1.0, where(notable, 4.0, 16.0))
        gradient, curvature = (own - chance) * weight, chance * (1.0 - chance) * weight
        store(channels, 2 * row, gradient if newton else gradient * own)
        store(channels, 2 * row + 1, curvature if newton else gradient * (own - 1))


@kernel
def refit(vote: Vote, rules: NDArray[np.int64], ridge: float) -> None:
    """One Newton step on the weight of each given rule in turn. No weight goes below zero."""
    rows, odds, totals = len(vote.training), vote.odds, vote.total
    covered = np.empty(rows + 1, dtype=np.uint32)
    for rule in rules:
        label, cover = vote.rule_labels[rule], vote.rule_covers[rule]
        count, members = 0, vote.members[label]
        for row in range(rows):
            covered[count] = row
            count += cover[row] != 0
        gradient, curvature = spread(0.0), spread(0.0)
        for index in range(count):
            at = covered[index]
            chance = load(odds, label * rows + at) / load(totals, at)
            weight = where(cover[at] & vote.training[at], fetch(vote.weights, at), 0.0)
            gradient += (where(members[at], 1.0, 0.0) - chance) * weight
            curvature += chance * (1.0 - chance) * weight
        is_default, value = rule < len(vote.members), load(vote.rule_weights, rule)
        penalty = DEFAULT_RIDGE if is_default else ridge
        gradient = pooled(gradient, vote.sharded) - penalty * value
        curvature = larger(pooled(curvature, vote.sharded) + penalty, DEFAULT_RIDGE)
        step = larger(gradient / curvature, -LONGEST_STEP)
        step = where(above(step, LONGEST_STEP), LONGEST_STEP, step)
        if not is_default:
            step = larger(step, 0.0 - value)
        store(vote.rule_weights, rule, value + step)
        growth = spread(0.0)  # exp(step) - 1.
        for term in range(TERMS, 0, -1):
            growth = step * (1 / term) * (1.0 + growth)
        for index in range(count):
            at = covered[index]
            change = where(cover[at], load(odds, label * rows + at) * growth, 0.0)
            store(odds, label * rows + at, load(odds, label * rows + at) + change)
            store(totals, at, load(totals, at) + change)


@kernel
def assess(vote: Vote, real: NDArray[np.float32]) -> tuple[float, float, float, float]:
    """The reruns' held-out Brier loss, their right answers held out and in training, and lane 0's.

    With no reruns, the loss is that in training. It also sums each row's odds afresh, so that
    rounding errors do not build up.
    """
    rows, odds = len(vote.training), vote.odds
    loss, held_right, trained_right = spread(0.0), spread(0.0), spread(0.0)
    for row in range(rows):
        whole = squares = most = own = spread(0.0)
        right = np.uint16(0)
        for label in range(len(vote.members)):
            value = load(odds, label * rows + row)
            leads = above(value, most)  # Of equals, the first is predicted.
            right = right & ~leads | leads & vote.members[label, row]
            whole, squares, most = whole + value, squares + value * value, larger(most, value)
            own = where(vote.members[label, row], value, own)
        store(vote.total, row, whole)
        training, share = vote.training[row], 1.0 / whole
        brier = (squares * share - 2.0 * own) * share + 1.0
        judged = training if vote.sharded else training ^ EVERY_LANE
        loss += where(judged, larger(brier, 0.0) * fetch(vote.weights, row), 0.0)
        held_right += where(right & ~training, fetch(real, row), 0.0)
        trained_right += where(right & training, fetch(real, row), 0.0)
    own_right = single(trained_right, 0)
    return total(loss), total(held_right), total(trained_right) - own_right, own_right
