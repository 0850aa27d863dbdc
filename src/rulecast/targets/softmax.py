"""A softmax vote of rules in every lane: its gradients, its weights and its held-out error."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.search.folds import Folds
from rulecast.search.lanes import BITS, EVERY_LANE, WIDTH, LaneArray, Lanes, Masks, empty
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
# Of the rows whose error is below a share of the typical one, half are searched, and half as many
# again each time that it halves. The share grows with the root of the rows, up to a limit.
THINNING, MOST_THINNING, HALVINGS = 0.006, 0.8, 4
BLOCK = 128  # The rows whose odds stay in the first cache while every entry moves them.
LONGEST_STEP = 1.5  # Full Newton steps diverge on rare classes.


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
        self.thinning = min(THINNING * math.sqrt(rows), MOST_THINNING)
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

    def move(self, entries: NDArray[np.int64], steps: LaneArray) -> None:
        _move(self.state, self.pool, entries, steps)

    def learn_from(self, teacher: "Softmax", trust: float) -> None:
        lesson = empty(*self.state.odds.shape[:2])
        np.multiply(teacher.state.odds, trust / teacher.state.total, out=lesson)
        lesson[self.state.codes, np.arange(lesson.shape[1])] += 1 - trust
        self.state = self.state._replace(lesson=lesson)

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
            for halving in range(HALVINGS):
                stride <<= above(error, np.float32(small / (1 << halving))) == 0
        kept = EVERY_LANE * ((row + turn) & (stride - 1) == 0)
        weight = vote.weights[row] * np.float32(stride)
        training[row], testing[row] = vote.training[row] & kept, vote.testing[row] & kept
        gradient, curvature = (own - chance) * weight, chance * (1.0 - chance) * weight
        store(channels, 2 * row, gradient if newton else gradient * own)
        store(channels, 2 * row + 1, curvature if newton else gradient * (own - 1))
        strides[row] = stride
    return strides


@kernel
def _move(vote: _Odds, pool: Pool, entries: NDArray[np.int64], steps: LaneArray) -> None:
    """Only the first entry's class changes. Of two, a rise in the other is a fall in this one."""
    label, factors = pool.labels[entries[0]], np.empty((len(entries), WIDTH), np.float32)
    for place, entry in enumerate(entries):
        store(pool.weights, entry, load(pool.weights, entry) + load(steps, place))
        for lane in range(WIDTH):
            sign = 1 if pool.labels[entry] == label else -1
            factors[place, lane] = math.exp(sign * steps[place, lane])
    for start in range(0, len(vote.codes), BLOCK):
        block = slice(start, start + BLOCK)
        odds, totals = vote.odds[label][block], vote.total[block]
        rival = vote.odds[label - 1][block]
        for row in range(len(odds)):
            # The difference would lose a rival that is far behind, which matters most if alone.
            rest = load(rival, row) if len(vote.odds) == 2 else load(totals, row) - load(odds, row)
            store(totals, row, larger(rest, 0.0))
        for place, entry in enumerate(entries):
            cover, factor = pool.covers[entry][block], load(factors, place)
            for row in range(len(odds)):
                store(odds, row, where(cover[row], load(odds, row) * factor, load(odds, row)))
        for row in range(len(odds)):
            store(totals, row, load(totals, row) + load(odds, row))


@inner
def _add_up(vote: _Odds, start: int, stop: int) -> None:
    """Some rows' totals, afresh. Class by class, memory is read several times as fast as by row."""
    for label in range(len(vote.odds)):
        for row in range(start, stop):
            earlier = load(vote.total, row) if label else spread(0.0)
            store(vote.total, row, earlier + load(vote.odds, label * len(vote.codes) + row))


@kernel
def _assess(vote: _Odds, real: Singles) -> tuple[float, ...]:
    """The held-out loss, lane 0's mean loss, and the performance.

    It also scales each row's odds to sum to 1, so that they neither overflow nor drift.
    """
    rows, odds = len(vote.training), vote.odds
    loss, held, held_right = spread(0.0), spread(0.0), spread(0.0)
    trained_loss, trained, trained_right = spread(0.0), spread(0.0), spread(0.0)
    for row in range(rows):
        if row % BLOCK == 0:
            _add_up(vote, row, min(row + BLOCK, rows))
        squares = most = spread(0.0)
        right, share = 0, 1.0 / load(vote.total, row)
        store(vote.total, row, 1.0)
        for label in range(len(odds)):
            value = larger(load(odds, label * rows + row) * share, 1e-18)
            store(odds, label * rows + row, value)
            leads = np.int64(above(value, most))  # Of equals, the first is predicted.
            right = right & ~leads | leads * (label == vote.codes[row])
            squares, most = squares + value * value, larger(most, value)
        training, testing = vote.training[row], vote.testing[row]
        brier = larger(squares - 2.0 * load(odds, vote.codes[row] * rows + row) + 1.0, 0.0)
        loss += where(testing, brier * vote.weights[row], 0.0)
        trained_loss += brier * real[row]
        held += where(testing, real[row], 0.0)
        held_right += where(right & testing, real[row], 0.0)
        trained += where(training, real[row], 0.0)
        trained_right += where(right & training, real[row], 0.0)
    reruns = total(where(1, 0.0, trained_right)) / (total(where(1, 0.0, trained)) + 1e-9)
    own_loss, own_right = single(trained_loss / trained, 0), single(trained_right / trained, 0)
    return total(loss), own_loss, total(held_right) / total(held), reruns, own_right
