"""A softmax vote of rules in every lane: its gradients, its weights and its held-out error."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.search.lanes import (
    EVERY_LANE,
    WIDTH,
    LaneArray,
    Masks,
    above,
    larger,
    load,
    spread,
    store,
    where,
    zeros,
)
from rulecast.search.sample import Sample

SMALL, TINY = 0.06, 0.01  # Of rows with errors below these, one in 4 or in 16 is searched.
RERUNS = EVERY_LANE - 1
TILE = 128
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


def first_vote(sample: Sample, most_rules: int) -> Vote:
    """The vote of the base rates alone, with room for rules."""
    classes, rows = sample.classes, len(sample.labels)
    weights = np.bincount(sample.labels, sample.weights, classes) + 0.1
    shares = weights / weights.mean()
    voters = classes + most_rules
    odds, total, covers = zeros(classes * rows), zeros(rows), np.empty((voters, rows), np.uint16)
    odds.reshape(classes, -1)[:], total[:], covers[:classes] = shares[:, None], classes, EVERY_LANE
    values = zeros(voters)
    values[:classes] = np.log(shares)[:, None]
    return Vote(
        sample.labels,
        sample.weights,
        sample.training,
        odds,
        total,
        np.arange(voters),
        covers,
        values,
    )


@kernel
def gain(vote: Vote, label: int, cover: Masks, ridge: float) -> float:
    """A rule's Newton score now, averaged over the lanes."""
    rows, gradient, curvature, whole = len(cover), spread(0.0), spread(0.0), spread(1e-9)
    for row in range(rows):
        chance = load(vote.odds, label * rows + row) / load(vote.total, row)
        weight = where(vote.training[row], vote.weights[row], 0.0)
        gradient += where(cover[row], ((vote.labels[row] == label) * 1.0 - chance) * weight, 0.0)
        curvature += where(cover[row], chance * (1.0 - chance) * weight, 0.0)
        whole += chance * (1.0 - chance) * weight
    gradient = larger(gradient, 0.0)
    scores = np.empty((1, WIDTH), dtype=np.float32)
    store(scores, 0, gradient * gradient / (curvature * (1.0 - curvature / whole) + ridge))
    total, count = 0.0, 0
    for score in scores[0]:
        total, count = total + score, count + (score > 0)
    return total / max(count, 1)


@kernel
def fill_channels(vote: Vote, label: int, newton: bool, phase: int, channels: LaneArray) -> Masks:
    """The loss's gradient and curvature for one class, or else the gradient split by its sign.

    Rows that the vote gets nearly right say little, so with a `phase` of 0 or more, only some of
    them are kept, and stand for the rest. Returns the training masks, with 0 for a row left out.
    """
    rows = len(vote.labels)
    kept = np.zeros(rows, dtype=np.uint16)
    for row in range(rows):
        chance = load(vote.odds, label * rows + row) / load(vote.total, row)
        chance = where(above(chance, 1.0), 1.0, larger(chance, 0.0))
        own, training = 1.0 * (vote.labels[row] == label), vote.training[row]
        error = larger(own - chance, chance - own)
        small = 1 * (above(error, SMALL) & training == 0) + (above(error, TINY) & training == 0)
        every = 1 << 2 * small * (phase >= 0)
        kept[row] = training * ((row + phase) & (every - 1) == 0)
        weight = vote.weights[row] * every
        gradient = (own - chance) * weight
        store(channels, 2 * row, gradient if newton else gradient * own)
        store(
            channels,
            2 * row + 1,
            chance * (1.0 - chance) * weight if newton else gradient * (own - 1),
        )
    return kept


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
def assess(vote: Vote, real: NDArray[np.float32]) -> tuple[float, float, float, float]:
    """The reruns' held-out Brier loss and right answers, held out and in training; lane 0's loss.

    It also sums each row's odds afresh, so that rounding errors do not build up.
    """
    rows, odds = len(vote.labels), vote.odds
    loss, held_right, trained_right = spread(0.0), spread(0.0), spread(0.0)
    tile = np.empty((3 * TILE, WIDTH), dtype=np.float32)
    for start in range(0, rows, TILE):  # A class at a time, so that memory is read in order.
        count = min(TILE, rows - start)
        for slot in range(3 * count):
            store(tile, slot, 0.0)
        for label in range(len(odds) // rows):
            for index in range(count):
                value = load(odds, label * rows + start + index)
                store(tile, 3 * index, load(tile, 3 * index) + value)
                store(tile, 3 * index + 1, load(tile, 3 * index + 1) + value * value)
                store(tile, 3 * index + 2, larger(load(tile, 3 * index + 2), value))
        for index in range(count):
            row, total = start + index, load(tile, 3 * index)
            store(vote.total, row, total)
            own, training = load(odds, vote.labels[row] * rows + row), vote.training[row]
            right = ~above(load(tile, 3 * index + 2), own)
            brier = (load(tile, 3 * index + 1) / total - 2.0 * own) / total + 1.0
            loss += where(training & RERUNS, 0.0, larger(brier, 0.0) * vote.weights[row])
            held_right += where(right & ~training, real[row], 0.0)
            trained_right += where(right & training, real[row], 0.0)
    sums = np.empty((3, WIDTH), dtype=np.float32)
    store(sums, 0, loss)
    store(sums, 1, held_right)
    store(sums, 2, trained_right)
    first = second = third = 0.0
    for lane in range(1, WIDTH):
        first, second, third = first + sums[0, lane], second + sums[1, lane], third + sums[2, lane]
    return first, second, third, float(sums[0, 0])
