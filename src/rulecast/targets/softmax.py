"""A softmax vote of rules in every lane: its gradients, its weights and its held-out error."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.search.folds import Folds
from rulecast.search.histograms import list_rows
from rulecast.search.lanes import BITS, EVERY_LANE, LaneArray, Lanes, Masks, empty
from rulecast.search.pool import Pool, empty_pool
from rulecast.search.target import Floats, Singles, Vote
from rulecast.search.vectors import (
    above,
    larger,
    load,
    magnitude,
    single,
    spread,
    store,
    total,
    where,
)

RIDGE = 7.0  # On pure noise, and even classes. It fades as the rules explain the labels.
LEAST_RIDGE = 0.02  # Also keeps a default finite in a lane that trains on none of its class.
# Of rows whose error is below this share of the typical one, a quarter are searched. Below a
# quarter of that, a sixteenth are.
SMALL = 0.25
LESSON_ROWS = 1_000  # A teacher's answers have so little noise that more rows can be thinned more.
LONGEST_STEP = 1.5  # Full Newton steps diverge on rare classes.
TERMS = 12  # Of the series of exp, which reach float32's precision for such a step.


class _Odds(NamedTuple):
    codes: NDArray[np.int64]
    weights: Singles
    training: Masks
    testing: Masks
    odds: LaneArray  # Classes by rows: the exponential of each score.
    total: LaneArray  # Each row's sum of odds.
    lesson: LaneArray  # Classes by rows: the chances to aim at. Empty, to aim at the labels.


class Softmax(Vote):
    """Logistic loss to fit, and Brier loss to judge."""

    length_power, tolerance, longest_step = 0.6, 0.01, LONGEST_STEP

    def __init__(
        self,
        codes: NDArray[np.int64],
        costs: Floats,
        weights: Singles,
        real: Singles,
        folds: Folds,
        room: int,
    ) -> None:
        classes, rows = len(costs), len(codes)
        shares = np.bincount(codes, weights, classes) + 0.1
        shares /= shares.sum()
        self.costs, self.real, self.pool = costs, real, empty_pool(classes, rows, room)
        self.state = _Odds(codes, weights, *folds, empty(classes, rows), empty(rows), empty(0, 0))
        self.state.odds[:], self.state.total[:] = classes * shares[:, None, None], classes
        self.pool.weights[:classes] = np.log(classes * shares)[:, None]
        self.thinning = SMALL
        self.typical_error = 0.0  # In training, of one class's chance.
        # A rare class has little curvature, so the same ridge would hold its rules back far more.
        self.first_ridge = RIDGE * float(np.sqrt(4 * np.mean(shares * (1 - shares))))

    def ridge(self, unexplained: float, easing: float = 1.0) -> float:
        return self.first_ridge * unexplained * easing + LEAST_RIDGE

    def fill_channels(
        self, label: int, newton: bool, turn: int, channels: LaneArray, folds: Folds
    ) -> Singles:
        small = self.thinning * self.typical_error
        return _fill_channels(self.state, label, newton, turn, small, channels, folds)

    def refit(self, entries: Sequence[int], ridge: float) -> None:
        _refit(self.state, self.pool, np.array(entries, dtype=np.int64), ridge)

    def move(self, entries: NDArray[np.int64], steps: LaneArray) -> None:
        self.pool.weights[entries] += steps
        _move(self.state, self.pool, entries, np.exp(steps))

    def learn_from(self, teacher: "Softmax", trust: float) -> None:
        lesson = empty(*self.state.odds.shape[:2])
        np.multiply(teacher.state.odds, trust / teacher.state.total, out=lesson)
        lesson[self.state.codes, np.arange(lesson.shape[1])] += 1 - trust
        self.state = self.state._replace(lesson=lesson)
        self.thinning *= max(len(self.real) / LESSON_ROWS, 1) ** 0.5

    def assess(self) -> tuple[float, Floats]:
        loss, own_loss, *accuracies = _assess(self.state, self.real)
        self.typical_error = math.sqrt(own_loss / len(self.costs))
        return loss, np.array(accuracies)

    def shares(self) -> Singles:
        """Classes by rows by lanes: the probabilities, with the class weights in them."""
        return np.asarray(self.state.odds / self.state.total)

    def opinions(self) -> Singles:
        costs, odds = self.costs.astype(np.float32), self.state.odds
        held = (self.state.testing[:, None] & BITS > 0) / np.einsum("k,krl->rl", 1 / costs, odds)
        opinions = np.einsum("krl,rl->kr", odds, held.astype(np.float32)) / costs[:, None]
        return np.asarray(opinions / (opinions.sum(axis=0) + 1e-9))


@inner
def _aim(vote: _Odds, label: int, row: int) -> Lanes:
    if len(vote.lesson):
        return load(vote.lesson, label * len(vote.codes) + row)
    return spread(vote.codes[row] == label)


@kernel
def _fill_channels(
    vote: _Odds, label: int, newton: bool, turn: int, small: float, channels: LaneArray, thin: Folds
) -> Singles:
    """Rows that the vote gets nearly right say little, so they are the ones that are thinned."""
    (training, testing), rows = thin, len(vote.codes)
    strides = np.empty(rows, dtype=np.float32)
    for row in range(rows):
        chance = load(vote.odds, label * rows + row) / load(vote.total, row)
        chance = where(above(chance, 1.0), 1.0, larger(chance, 0.0))
        own, stride = _aim(vote, label, row), 1
        if turn >= 0:
            error = larger(magnitude(own - chance), chance * (1.0 - chance))
            error = where(vote.training[row], error, 0.0)
            stride = 1 if above(error, small) else 4 if above(error, small / 4) else 16
        kept, weight = EVERY_LANE * ((row + turn) & (stride - 1) == 0), vote.weights[row] * stride
        training[row], testing[row] = vote.training[row] & kept, vote.testing[row] & kept
        gradient, curvature = (own - chance) * weight, chance * (1.0 - chance) * weight
        store(channels, 2 * row, gradient if newton else gradient * own)
        store(channels, 2 * row + 1, curvature if newton else gradient * (own - 1))
        strides[row] = stride
    return strides


@kernel
def _refit(vote: _Odds, pool: Pool, entries: NDArray[np.int64], ridge: float) -> None:
    rows, odds, totals = len(vote.training), vote.odds, vote.total
    room = np.empty(rows + 1, dtype=np.uint32)
    for entry in entries:
        label, cover = pool.labels[entry], pool.covers[entry]
        covered = room[: list_rows(cover, cover, EVERY_LANE, room)]
        gradient, curvature = spread(0.0), spread(0.0)
        for at in covered:
            chance = load(odds, label * rows + at) / load(totals, at)
            weight = where(cover[at] & vote.training[at], vote.weights[at], 0.0)
            gradient += (_aim(vote, label, at) - chance) * weight
            curvature += chance * (1.0 - chance) * weight
        is_default, value = entry < len(odds), load(pool.weights, entry)
        penalty = LEAST_RIDGE if is_default else ridge
        step = (gradient - penalty * value) / larger(curvature + penalty, LEAST_RIDGE)
        step = where(above(step, LONGEST_STEP), LONGEST_STEP, larger(step, -LONGEST_STEP))
        if not is_default:
            step = larger(step, 0.0 - value)
        store(pool.weights, entry, value + step)
        growth = spread(0.0)  # exp(step) - 1.
        for term in range(TERMS, 0, -1):
            growth = step * (1 / term) * (1.0 + growth)
        for at in covered:
            change = where(cover[at], load(odds, label * rows + at) * growth, 0.0)
            store(odds, label * rows + at, load(odds, label * rows + at) + change)
            store(totals, at, load(totals, at) + change)


@kernel
def _move(vote: _Odds, pool: Pool, entries: NDArray[np.int64], factors: LaneArray) -> None:
    """Only the first entry's class changes. Of two, a rise in the other is a fall in this one."""
    rows, label = len(vote.codes), pool.labels[entries[0]]
    for place in range(len(entries)):
        if pool.labels[entries[place]] != label:
            store(factors, place, 1.0 / load(factors, place))
    for row in range(rows):
        moved = odds = load(vote.odds, label * rows + row)
        for place in range(len(entries)):
            moved = where(pool.covers[entries[place], row], moved * load(factors, place), moved)
        store(vote.odds, label * rows + row, moved)
        # The difference would lose a rival that is far behind, which matters most if it is alone.
        if len(vote.odds) == 2:
            rest = load(vote.odds, (1 - label) * rows + row)
        else:
            rest = larger(load(vote.total, row) - odds, 0.0)
        store(vote.total, row, rest + moved)


@kernel
def _assess(vote: _Odds, real: Singles) -> tuple[float, ...]:
    """The held-out loss, lane 0's mean loss, and the performance.

    It also scales each row's odds to sum to 1, so that they neither overflow nor drift.
    """
    rows, odds = len(vote.training), vote.odds
    loss, held, held_right = spread(0.0), spread(0.0), spread(0.0)
    trained_loss, trained, trained_right = spread(0.0), spread(0.0), spread(0.0)
    for row in range(rows):
        whole = squares = most = spread(0.0)
        right, own = 0, load(odds, vote.codes[row] * rows + row)
        for label in range(len(odds)):
            value = load(odds, label * rows + row)
            leads = np.int64(above(value, most))  # Of equals, the first is predicted.
            right = right & ~leads | leads * (label == vote.codes[row])
            whole, squares, most = whole + value, squares + value * value, larger(most, value)
        training, testing, share = vote.training[row], vote.testing[row], 1.0 / whole
        store(vote.total, row, 1.0)
        for label in range(len(odds)):
            store(odds, label * rows + row, larger(load(odds, label * rows + row) * share, 1e-18))
        brier = larger((squares * share - 2.0 * own) * share + 1.0, 0.0)
        loss += where(testing, brier * vote.weights[row], 0.0)
        trained_loss += brier * real[row]
        held += where(testing, real[row], 0.0)
        held_right += where(right & testing, real[row], 0.0)
        trained += where(training, real[row], 0.0)
        trained_right += where(right & training, real[row], 0.0)
    reruns = total(where(1, 0.0, trained_right)) / (total(where(1, 0.0, trained)) + 1e-9)
    own_loss, own_right = single(trained_loss / trained, 0), single(trained_right / trained, 0)
    return total(loss), own_loss, total(held_right) / total(held), reruns, own_right
