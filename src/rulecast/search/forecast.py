"""From how the reruns fared on their held-out rows, to forecasts for the rules on all rows.

A rule's smoothed precision is too high by about

    luck × its standard error × length^0.85 / (1 + (z / 17)²)

where z is its distance from the base rate, in standard errors: a stronger rule owes less to the
search. `luck` belongs to the table and the search, and is measured on the reruns.

The constants minimise the forecast's error, pooled over all three learners, on draws of 150 to
1,200 rows from eleven tables. docs/benchmarks.md checks them on other draws.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.model import AccuracyForecast
from rulecast.rules.rule import Forecast
from rulecast.search.outcome import Found, Outcome, Stage, Trial
from rulecast.search.tally import Tally

NORMAL_QUANTILE = 1.6449  # Of a 90% interval.
LENGTH_POWER, STRONG = 0.85, 17.0
USUAL_LUCK = 0.46
# Luck is pooled from the usual value, to the whole fit's, to that of searches near the rule's own.
# Each level counts the one before it as this much evidence; a rule of one condition brings 3.
USUAL_EVIDENCE, FIT_EVIDENCE, NEARBY = 3.0, 16.0, 4.0
FULL_SIZE = 0.9  # Rules from all the rows owe a little less to luck than those from four fifths.
SPREAD, LUCK_SPREAD = 1.3, 0.08  # The variance in binomial units, and more for each squared luck.
LEARNING = 0.14  # The share of an accuracy gap that the last fifth of the rows closes.
ACCURACY_SPREAD = 1.45


def forecast_rules(outcome: Outcome, tallies: Sequence[Tally], correction: str) -> list[Forecast]:
    """One for each found rule. Without a correction, it repeats the training figures."""
    if correction == "none" or not tallies:
        return [
            Forecast(one.precision, one.coverage, _interval(one.precision, one.evidence))
            for one in tallies
        ]
    reruns = Trial(*(np.stack(field)[..., 1:] for field in zip(*outcome.trials, strict=True)))
    shift = _coverage_shift(reruns)
    lucks = _lucks(reruns)[: len(tallies)].tolist()
    return [
        _forecast(found, counted, luck, shift)
        for found, counted, luck in zip(outcome.found, tallies, lucks, strict=True)
    ]


def _exposure(
    covered: Any, hits: Any, searched: Any, positives: Any, length: Any
) -> tuple[Any, Any, Any]:
    """A rule's smoothed precision, its standard error, and the share of `luck` that it takes."""
    precision, base_rate = (hits + 1) / (covered + 2), (positives + 0.5) / (searched + 1)
    # A rule on most of the rows has few left to choose among.
    rest = np.maximum(1 - covered / (searched + 1), 0.02)
    error = np.sqrt(precision * (1 - precision) / (covered + 5) * rest**1.5)
    excess = np.maximum(precision - base_rate, 0)
    strength = excess**2 * (covered + 2) / (base_rate * (1 - base_rate) * rest)
    return precision, error, np.maximum(length, 1) ** LENGTH_POWER / (1 + strength / STRONG**2)


def _lucks(reruns: Trial) -> NDArray[np.float64]:
    """For each search, the luck that best explains the held-out shortfalls, by least squares."""
    covered, hits, searched, positives = (field[:, 0] for field in reruns[:4])
    precision, error, share = _exposure(covered, hits, searched, positives, reruns.lengths)
    held, held_hits, weight = (
        reruns.covered[:, 1],
        reruns.hits[:, 1],
        share / (covered + 2),
    )
    shortfalls = (weight * (precision * held - held_hits) / error).sum(axis=1)
    evidence = (weight * share * held).sum(axis=1)
    overall = (shortfalls.sum() + USUAL_LUCK * USUAL_EVIDENCE) / (evidence.sum() + USUAL_EVIDENCE)
    reach = int(2 * NEARBY)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / NEARBY) ** 2)
    shortfalls, evidence = (
        np.convolve(part, kernel)[reach:-reach] for part in (shortfalls, evidence)
    )
    return np.asarray(
        np.maximum((shortfalls + overall * FIT_EVIDENCE) / (evidence + FIT_EVIDENCE), 0)
    )


def _coverage_shift(reruns: Trial) -> float:
    """How far held-out coverage fell short, in standard errors."""
    rows, held_rows = reruns.searched[0] + 1e-9  # The first search is open to all rows.
    coverage, present = reruns.covered[:, 0] / rows, reruns.lengths > 0
    error = np.sqrt((coverage + 1 / rows) * (1 - coverage + 1 / rows) / rows)
    shortfalls = (coverage * held_rows - reruns.covered[:, 1]) / rows / error
    return float((shortfalls * present).sum() / ((held_rows / rows * present).sum() + FIT_EVIDENCE))


def _forecast(found: Found, counted: Tally, luck: float, shift: float) -> Forecast:
    covered, hits, searched, positives = (float(field[0, 0]) for field in found.trial[:4])
    _, error, share = _exposure(covered, hits, searched, positives, found.trial.lengths[0])
    rows = counted.evidence
    # Where the search drew only some of the rows, the others dilute its luck.
    chosen = min(1.0, (covered + 2) / (rows + 2))
    optimism = float(luck * share) * math.sqrt(chosen)
    smoothed = (counted.precision * rows + 1) / (rows + 2)
    precision = max(
        smoothed - FULL_SIZE * optimism * float(error) * math.sqrt(chosen), smoothed / 4
    )
    low, high = _interval(precision, (rows + 4) / (SPREAD + LUCK_SPREAD * optimism**2))
    high = 1.0 if counted.precision == 1 else high  # A rule that never erred may be exact.
    coverage_error = math.sqrt((1 - counted.coverage) * chosen / max(rows, 1)) * counted.coverage
    coverage = min(max(counted.coverage - shift * coverage_error, counted.coverage / 4), 1.0)
    if found.shares is not None:  # The theory's own prediction, which the interval must hold too.
        reach = counted.coverage * searched / max(covered, 1e-9)
        right = max(counted.precision * counted.coverage - found.shares[0] * reach, 0)
        wrong = (1 - counted.precision) * counted.coverage + found.shares[1] * reach
        precision, coverage = right / (right + wrong or 1), min(right + wrong, 1.0)
    return Forecast(precision, coverage, (min(low, precision), max(high, precision)))


def forecast_accuracy(stage: Stage, first: Stage, rows: float) -> AccuracyForecast:
    """The reruns' held-out accuracy, plus what a learner still improving gains from all rows."""
    gap = max(stage.trained_accuracy - stage.held_accuracy, 0)
    learned = max(stage.held_accuracy - first.held_accuracy, 0)
    accuracy = min(float(stage.held_accuracy + LEARNING * gap * learned), 1.0)
    return AccuracyForecast(accuracy, _interval(accuracy, rows / ACCURACY_SPREAD))


def _interval(share: float, rows: float) -> tuple[float, float]:
    """A 90% interval on the arcsine scale, where a share's variance depends on the rows alone."""
    centre, reach = math.asin(math.sqrt(share)), NORMAL_QUANTILE / (2 * math.sqrt(rows + 1e-9))
    low, high = max(centre - reach, 0), min(centre + reach, math.pi / 2)
    return math.sin(low) ** 2, math.sin(high) ** 2
