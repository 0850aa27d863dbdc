"""A sum of rules in every lane: its residuals, its weights and its held-out error."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import inner, kernel
from rulecast.search.folds import Folds
from rulecast.search.lanes import BITS, LaneArray, Lanes, Masks, empty
from rulecast.search.pool import Pool, empty_pool
from rulecast.search.target import Floats, Singles, Vote
from rulecast.search.vectors import above, larger, load, store, total, where

RIDGE = 200.0  # As if weights lay about a seventh of the target's deviation from zero.
FARTHEST = 3.0  # In standard deviations: a residual draws the search no more than one so large.
LEAST_VARIANCE = 1e-5  # Of the residuals. Below it, they are mostly rounding.


class _Residuals(NamedTuple):
    values: Singles  # For the label "high".
    weights: Singles
    training: Masks
    testing: Masks
    residuals: LaneArray
    noise: LaneArray  # The part of each that is not to be fitted. Empty, to fit them whole.


class LeastSquares(Vote):
    """A row's prediction is its score for "high" less its score for "low".

    The channels are in units of the held-out variance, so that Newton scores stay near χ².
    """

    length_power, tolerance, longest_step, tempers = 1.0, 0.0, FARTHEST, True

    def __init__(
        self, values: Singles, excess: Floats, weights: Singles, folds: Folds, room: int
    ) -> None:
        """`excess` is what the cap took off each value."""
        self.pool, self.variance = empty_pool(2, len(values), room), 0.25
        self.state = _Residuals(values, weights, *folds, empty(len(values)), empty(0))
        self.state.residuals[:] = values[:, None]
        self.reruns = np.bitwise_count(folds.testing)  # That test each row.
        self.tested = (weights * self.reruns).sum(dtype=np.float64)
        self.readings = []  # Of the target: capped and, if that differs, true.
        for added in [0 * excess, excess] if excess.any() else [excess]:
            distances = values + added - np.average(values + added, weights=weights)
            self.readings.append((added, distances * distances))

    def ridge(self, unexplained: float, easing: float = 1.0) -> float:
        return RIDGE * easing  # It fades by itself, as the channels grow.

    def fill_channels(
        self, label: int, newton: bool, turn: int, channels: LaneArray, folds: Folds
    ) -> Singles:
        _fill_channels(self.state, 2 * label - 1, self.variance, turn >= 0, channels)
        return np.ones(len(channels), np.float32)

    def move(self, entries: NDArray[np.int64], steps: LaneArray) -> None:
        self.pool.weights[entries] += steps
        _move(self.state, self.pool, entries, steps)

    def learn_from(self, teacher: "LeastSquares", trust: float) -> None:
        self.state = self.state._replace(noise=np.float32(trust) * teacher.state.residuals)

    def assess(self) -> tuple[float, Floats]:
        """The performance is the `_moments` of each reading."""
        loss, means, squares = _held_out(self.state)
        self.variance = max(loss / self.tested, LEAST_VARIANCE)
        self.sharpness = 0.5 / self.variance**0.5
        weights = self.state.weights * (self.reruns > 0)
        return loss, np.array(
            [
                _moments(squares + added * (2 * means + added), distances, weights)
                for added, distances in self.readings
            ]
        )

    def opinions(self) -> Singles:
        held = self.state.testing[:, None] & BITS > 0
        high = self.state.values - self.state.residuals.sum(axis=1, where=held) / self.reruns.clip(
            1
        )
        return np.array([-high, high])


@inner
def _misfit(vote: _Residuals, row: int) -> Lanes:
    residual = load(vote.residuals, row)
    return residual - load(vote.noise, row) if len(vote.noise) else residual


@kernel
def _move(vote: _Residuals, pool: Pool, entries: NDArray[np.int64], steps: LaneArray) -> None:
    for place in range(len(entries)):
        entry = entries[place]
        step, cover = load(steps, place) * (2 * pool.labels[entry] - 1), pool.covers[entry]
        for row in range(len(cover)):
            store(vote.residuals, row, load(vote.residuals, row) - where(cover[row], step, 0.0))


@kernel
def _fill_channels(
    vote: _Residuals, sign: int, variance: float, clipped: bool, channels: LaneArray
) -> None:
    farthest = FARTHEST * variance**0.5 if clipped else np.inf
    for row in range(len(vote.weights)):
        residual, weight = _misfit(vote, row) * sign, vote.weights[row] / variance
        residual = where(above(residual, farthest), farthest, larger(residual, -farthest))
        store(channels, 2 * row, residual * weight)
        store(channels, 2 * row + 1, weight)


@kernel
def _held_out(vote: _Residuals) -> tuple[float, Floats, Floats]:
    """The loss, and each row's mean residual and mean square over the reruns that test it."""
    loss, means, squares = 0.0, np.empty(len(vote.weights)), np.empty(len(vote.weights))
    for row in range(len(vote.weights)):
        residuals = where(vote.testing[row], load(vote.residuals, row), 0.0)
        reruns = max(total(where(vote.testing[row], 1.0, 0.0)), 1.0)
        means[row], squares[row] = total(residuals) / reruns, total(residuals * residuals) / reruns
        loss += vote.weights[row] * reruns * squares[row]
    return loss, means, squares


@kernel
def _moments(errors: Floats, distances: Floats, weights: Singles) -> Floats:
    """From each row's squared error and squared distance from the mean: the mean error, and its
    ratio to the mean distance. Each has the variance and third moment of a row's effect on it.
    """
    whole, error, distance = 0.0, 0.0, 1e-30
    for row in range(len(weights)):
        whole += weights[row]
        error, distance = (
            error + weights[row] * errors[row],
            distance + weights[row] * distances[row],
        )
    moments = np.zeros((2, 3))
    mean, ratio = moments[0, 0], moments[1, 0] = error / whole, error / distance
    for row in range(len(weights)):
        effects = errors[row] - mean, (errors[row] - ratio * distances[row]) * (whole / distance)
        for figure, effect in enumerate(effects):
            part = weights[row] / whole * effect * effect
            moments[figure, 1] += part
            moments[figure, 2] += part * effect
    return moments
