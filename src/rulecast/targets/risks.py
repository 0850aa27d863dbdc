"""The risk at each of a scorecard's totals, and its interval.

The log odds follow a line in the total, and each total departs from the line by a normal amount,
whose spread the rows show. So a total of few rows leans on the line, and one of many on itself.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.special import expit, xlogy

from rulecast.compiling import kernel
from rulecast.rules.intervals import REACH
from rulecast.rules.risks import Band
from rulecast.search.target import Floats

MOST_BANDS = 40
ADDED_ROWS = 1.0  # At the base rate, over all the totals: a line stays finite on pure ones.
USUAL_DEPARTURE, ITS_TOTALS = 0.3, 3  # In log odds; and the totals that this guess counts as.
CAUTION = 2.0  # That is itself a guess, so an interval allows for so many times its variance.
DOUBT = 0.5  # Of what is taken off for the search, the part that may be wrong.
STEPS, LONGEST_STEP = 30, 2.0  # Of Newton's method.
LEAST_RISK = 1e-6


class ByTotal(NamedTuple):
    """For each total that some row has, in rising order."""

    totals: NDArray[np.int64]
    shares: Floats
    rates: Floats  # Of the card's class.
    evidence: Floats  # As independent rows.


def banded(
    totals: NDArray[np.int64], weights: Floats
) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """The least total of each band, and each row's band. Many totals share even bands."""
    least = totals.min()
    sums = np.bincount(totals - least, weights)
    starts = np.flatnonzero(sums)
    if len(starts) > MOST_BANDS:
        parts = (sums.cumsum() - sums)[starts] / sums.sum() * MOST_BANDS // 2
        starts = starts[np.unique(parts, return_index=True)[1]]
    places = np.searchsorted(starts, np.arange(len(sums)), side="right") - 1
    return starts + least, places.clip(0)[totals - least]


def risk_table(
    counts: ByTotal, lowest: int, kept: float = 1.0, ratio: float = 1.0
) -> tuple[Band, ...]:
    """`kept` is the share of the line's slope that holds on rows that did not choose the card.

    A case weighs `ratio` times as much as another row. The line is fitted to the rows as they were
    drawn, where only its intercept is wrong.
    """
    totals, shares, rates, rows = counts
    mixes = rates + (1 - rates) * ratio
    rates, rows = rates / mixes, rows * mixes**2 / ratio
    points, cases = totals.astype(float), rates * rows
    intercept, slope = lines(points[None], rows[None], cases[None])[0]
    line = intercept + slope * points
    variance = _departure(rows, rates, expit(line))
    departures = _departures(line, rows, cases, variance)
    fitted = expit(line + departures)
    information = rows * fitted * (1 - fitted) + 1e-9
    own = information * variance / (1 + information * variance)  # What a total owes to its rows.
    weights = own / variance
    gaps = points - weights @ points / weights.sum()
    of_line = 1 / weights.sum() + gaps**2 / (weights @ gaps**2 + 1e-300)
    flattery = (1 - kept) * slope * (points - information @ points / information.sum())
    odds, drawn = line + departures - flattery, shares * mixes
    for _ in range(3 * (kept != 1)):  # The mean risk stays the base rate.
        risks = expit(odds)
        odds += drawn @ (fitted - risks) / (drawn @ (risks * (1 - risks)))
    odds += np.log(ratio)
    borrowed = (1 - own) ** 2 * (of_line + CAUTION * variance)
    reach = REACH * np.sqrt(own**2 / information + borrowed + (DOUBT * flattery) ** 2)
    risks = isotonic_regression(expit(odds), weights=rows, increasing=slope >= 0).x
    ends = expit(odds - reach).tolist(), expit(odds + reach).tolist()
    found = zip(
        [lowest, *totals[1:].tolist()],
        map(_stated, risks.tolist()),
        *ends,
        shares.tolist(),
        strict=True,
    )
    return tuple(
        Band(total, risk, (min(low, risk), max(high, risk)), min(share, 1.0))
        for total, risk, low, high, share in found
    )


def _departure(rows: Floats, rates: Floats, expected: Floats) -> float:
    """The variance of the totals' departures, from how far the deviance exceeds chance."""
    expected = expected.clip(1e-12, 1 - 1e-12)
    losses = xlogy(rates, rates / expected) + xlogy(1 - rates, (1 - rates) / (1 - expected))
    freedom, information = max(len(rows) - 2, 0), rows @ (expected * (1 - expected)) / len(rows)
    seen = max(2 * rows @ losses - freedom, 0) / information
    # With few rows in a total, the deviance tells little.
    trust = (information * USUAL_DEPARTURE**2 / (1 + information * USUAL_DEPARTURE**2)) ** 2
    return float((trust * seen + ITS_TOTALS * USUAL_DEPARTURE**2) / (trust * freedom + ITS_TOTALS))


def _stated(risk: float) -> float:
    """Two digits, and never 0 or 1. The printed table is then the model's own."""
    risk = min(max(risk, LEAST_RISK), 1 - LEAST_RISK)
    return round(risk, max(1 - math.floor(math.log10(risk)), -math.floor(math.log10(1 - risk))))


@kernel
def _departures(line: Floats, rows: Floats, cases: Floats, variance: float) -> Floats:
    found = np.zeros(len(line))
    for at in range(len(line)):
        for _ in range(STEPS):
            risk = 1 / (1 + math.exp(-line[at] - found[at]))
            gradient = cases[at] - rows[at] * risk - found[at] / variance
            step = gradient / (rows[at] * risk * (1 - risk) + 1 / variance)
            found[at] += min(max(step, -1.0), 1.0)
            if abs(step) < 1e-4:
                break
    return found


@kernel
def lines(points: Floats, rows: Floats, cases: Floats) -> Floats:
    """The intercept and the slope of a logistic regression, for each row of the three arrays."""
    found = np.zeros((len(rows), 2))
    for index in range(len(rows)):
        whole = hits = mean = cells = 0.0
        for at in range(rows.shape[1]):
            whole, hits = whole + rows[index, at], hits + cases[index, at]
            mean, cells = mean + rows[index, at] * points[index, at], cells + (rows[index, at] > 0)
        rate, mean = (hits + 0.05) / (whole + 0.1), mean / (whole + 1e-300)
        level, slope, added = math.log(rate / (1 - rate)), 0.0, ADDED_ROWS / max(cells, 1)
        for _ in range(STEPS):
            error = tilt = moment = 0.0
            mass = inertia = 1e-9
            for at in range(rows.shape[1]):
                if rows[index, at] > 0:
                    gap, weight = points[index, at] - mean, rows[index, at] + added
                    risk = 1 / (1 + math.exp(-level - slope * gap))
                    residual = cases[index, at] + added * rate - weight * risk
                    curvature = weight * risk * (1 - risk)
                    error, tilt, mass = error + residual, tilt + residual * gap, mass + curvature
                    moment, inertia = moment + curvature * gap, inertia + curvature * gap * gap
            turn = (tilt * mass - error * moment) / (inertia * mass - moment * moment + 1e-12)
            rise = (error - turn * moment) / mass
            size = abs(rise) + abs(turn) * math.sqrt(inertia / mass)
            damping = LONGEST_STEP / max(size, LONGEST_STEP)
            level, slope = level + damping * rise, slope + damping * turn
            if size < 1e-3:
                break
        found[index, 0], found[index, 1] = level - slope * mean, slope
    return found
