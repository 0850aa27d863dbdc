"""From how the reruns fared on their held-out rows, to forecasts for the rules on all rows.

A rule's smoothed precision is too high by about

    luck × its standard error × its length / (1 + (z / 10)²)

where z is its distance from the base rate, in standard errors: a stronger rule owes less to the
search. `luck` belongs to the table and the search, and is measured on the reruns. Where the reruns
built rule sets, the result is then drawn toward what those predict for the rule's rows.

The constants minimise the forecast's error, pooled over all three learners, on draws of 150 to
1,200 rows from eleven tables. docs/benchmarks.md checks them on other draws.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.model import AccuracyForecast
from rulecast.rules.rule import Forecast
from rulecast.search.outcome import COVERED, HITS, SEARCHED, Found, Outcome, Stage
from rulecast.search.tally import Tally

NORMAL_QUANTILE = 1.6449  # Of a 90% interval.
STRONG = 10.0
REST_POWER, RARITY_POWER = 0.3, 0.1
# Luck is pooled from none, to the whole fit's, to that of the searches near the rule's own. Each
# level counts the one before it as this much evidence; a rule of one condition brings 3.
PRIOR_EVIDENCE, FIT_EVIDENCE, NEARBY = 3.0, 16.0, 4.0
REACH = int(2 * NEARBY)
NEARNESS = np.exp(-0.5 * (np.arange(-REACH, REACH + 1) / NEARBY) ** 2)
# A table whose best z is near FAINT passed the test for rules partly by luck, which its own
# reruns share in and cannot see.
FAINT, FAINT_LUCK = 4.8, 0.5
OPINION_ROWS = 300  # A rule on so many rows heeds the opinion half as much as a tiny one.


class Blend(NamedTuple):
    luck: float
    opinion: float
    spread: float  # The interval's variance in binomial units,
    luck_spread: float = 0.05  # and more for each unit of squared luck.


ALONE = Blend(luck=1.0, opinion=0.0, spread=1.5)
IN_A_SET = Blend(luck=1.0, opinion=0.3, spread=1.3)
# A guided list is fitted to the set and not to the labels, so the opinion carries most of its luck.
IN_A_LIST = Blend(luck=0.15, opinion=0.55, spread=1.3)

LEARNING = 0.1  # The share of an accuracy gap that the last fifth of the rows closes.
STOPPING, ACCURACY_SPREAD = 0.12, 1.35


def forecast_rules(
    outcome: Outcome, tallies: Sequence[Tally], correction: str, ordered: bool
) -> list[Forecast]:
    """One for each found rule. Without a correction, it repeats the training figures."""
    if correction == "none" or not tallies:
        return [
            Forecast(one.precision, one.coverage, _interval(one.precision, one.evidence))
            for one in tallies
        ]
    # Searches by training and held out by lanes.
    weights = np.array([trial.weights for trial in outcome.trials], np.float64).swapaxes(0, 1)
    lengths, count = np.array([trial.lengths for trial in outcome.trials]), len(tallies)
    covered, hits, searched, positives = weights[:, :, 0]
    exposure = _exposure(covered, hits, searched, positives, lengths)
    errors, shares, strengths = (part[:count, 0] for part in exposure[1:])
    shift = _coverage_shift(weights[..., 1:], lengths[:, 1:] > 0)
    faintness = FAINT_LUCK / (1 + (strengths.max() / FAINT) ** 4)
    blend = ALONE if outcome.found[0].opinion is None else IN_A_LIST if ordered else IN_A_SET
    lucks = _lucks(weights, *exposure[:3])[:count] * shares
    optimisms = (blend.luck + faintness) * lucks * errors
    own = weights[:, :count, 0, 0].T.tolist()
    parts = zip(outcome.found, own, tallies, lucks.tolist(), optimisms.tolist(), strict=True)
    return [_forecast(*part, shift, blend) for part in parts]


def _smoothed(hits: Any, covered: Any, base_rate: Any) -> Any:
    """Precision with two rows added: one at even odds and one at the base rate."""
    return (hits + 0.5 + base_rate) / (covered + 2)


def _exposure(
    covered: Any, hits: Any, searched: Any, positives: Any, length: Any
) -> tuple[Any, Any, Any, Any]:
    """A rule's smoothed precision, its standard error, the share of `luck` it takes, and its z."""
    base_rate = (positives + 0.5) / (searched + 1)
    precision = _smoothed(hits, covered, base_rate)
    # A rule on most of the rows has few left to choose among, and a small one has many rivals.
    rest = np.maximum(1 - covered / (searched + 1), 0.02)
    rivals = ((searched + 1) / (covered + 1) / 5) ** RARITY_POWER
    error = np.sqrt(precision * (1 - precision) / (covered + 5) * rest**REST_POWER)
    chance_error = np.sqrt(base_rate * (1 - base_rate) * rest / (covered + 2))
    strength = np.maximum(precision - base_rate, 0) / chance_error
    share = np.maximum(length, 1) * rivals / (1 + (strength / STRONG) ** 2)
    return precision, error, share, strength


def _lucks(weights: Any, precision: Any, error: Any, share: Any) -> NDArray[np.float64]:
    """For each search, the luck that best explains the held-out shortfalls, by least squares."""
    held, held_hits = weights[COVERED, :, 1], weights[HITS, :, 1]
    weight = share / (weights[COVERED, :, 0] + 2)
    shortfalls = (weight * (precision * held - held_hits) / error)[:, 1:].sum(axis=1)
    evidence = (weight * share * held)[:, 1:].sum(axis=1)
    overall = shortfalls.sum() / (evidence.sum() + PRIOR_EVIDENCE)
    shortfalls, evidence = (
        np.convolve(part, NEARNESS)[REACH:-REACH] for part in (shortfalls, evidence)
    )
    return np.asarray(
        np.maximum((shortfalls + overall * FIT_EVIDENCE) / (evidence + FIT_EVIDENCE), 0)
    )


def _coverage_shift(reruns: Any, present: Any) -> float:
    """How far held-out coverage fell short, in standard errors."""
    rows, held_rows = reruns[SEARCHED, 0] + 1e-9  # The first search is open to all rows.
    coverage = reruns[COVERED, :, 0] / rows
    error = np.sqrt((coverage + 1 / rows) * (1 - coverage + 1 / rows) / rows)
    shortfalls = (coverage * held_rows - reruns[COVERED, :, 1]) / rows / error
    return float((shortfalls * present).sum() / ((held_rows / rows * present).sum() + FIT_EVIDENCE))


def _forecast(
    found: Found,
    weights: list[float],
    counted: Tally,
    luck: float,
    optimism: float,
    shift: float,
    blend: Blend,
) -> Forecast:
    covered, _, searched, positives = weights
    rows = counted.evidence
    # Where the search drew only some of the rows, the others dilute its luck.
    chosen = min(1.0, (covered + 2) / (rows + 2))
    smoothed = _smoothed(counted.precision * rows, rows, (positives + 0.5) / (searched + 1))
    precision = max(smoothed - optimism * chosen, smoothed / 4)
    heed = blend.opinion * chosen / (1 + rows / OPINION_ROWS)
    precision += heed * ((found.opinion or 0.0) - precision)
    spread = blend.spread + blend.luck_spread * chosen * luck**2
    low, high = _interval(precision, (rows + 5) / spread)
    high = 1.0 if counted.precision == 1 else high  # A rule that never erred may be exact.
    coverage_error = math.sqrt((1 - counted.coverage) * chosen / max(rows, 1)) * counted.coverage
    coverage = min(max(counted.coverage - shift * coverage_error, counted.coverage / 4), 1.0)
    if found.shares is not None:  # The theory's own prediction, which the interval must hold too.
        reach = counted.coverage * searched / max(covered, 1e-9)
        right = max(counted.precision * counted.coverage - found.shares[0] * reach, 0)
        wrong = (1 - counted.precision) * counted.coverage + found.shares[1] * reach
        precision, coverage = right / (right + wrong or 1), min(right + wrong, 1.0)
    return Forecast(precision, coverage, (min(low, precision), max(high, precision)))


def drawn_to_own(own: float, held: float, trained: float, rows: float) -> tuple[float, float]:
    """The reruns' accuracies, moved toward the model's `own` in training where that differs by
    more than overfitting explains: it missed a pattern that they found, or found one they missed.
    """
    stray = own - trained
    shift = stray**3 / (stray**2 + (trained - held) ** 2 + 0.25 / rows)
    return max(held + shift, 0.0), trained + shift


def forecast_accuracy(stage: Stage, first: Stage, rows: float) -> AccuracyForecast:
    """The reruns' held-out accuracy, plus what a learner still improving gains from all rows."""
    gap = max(stage.trained_accuracy - stage.held_accuracy, 0)
    learned = max(stage.held_accuracy - first.held_accuracy, 0)
    accuracy = min(float(stage.held_accuracy + LEARNING * gap * learned), 1.0)
    # The same held-out rows chose where to stop.
    accuracy -= STOPPING * bool(stage.rules) * math.sqrt(accuracy * (1 - accuracy) / max(rows, 1))
    accuracy = max(accuracy, 0.0)
    return AccuracyForecast(accuracy, _interval(accuracy, rows / ACCURACY_SPREAD))


def _interval(share: float, rows: float) -> tuple[float, float]:
    """A 90% interval on the arcsine scale, where a share's variance depends on the rows alone."""
    centre, reach = math.asin(math.sqrt(share)), NORMAL_QUANTILE / (2 * math.sqrt(rows + 1e-9))
    low, high = max(centre - reach, 0), min(centre + reach, math.pi / 2)
    return math.sin(low) ** 2, math.sin(high) ** 2
