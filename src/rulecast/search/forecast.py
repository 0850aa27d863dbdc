"""From how the reruns fared on their held-out rows, to forecasts for the rules on all rows.

A rule's smoothed mean is too high by about

    luck × its standard error × its length / (1 + (z / strong)²)

where z is its distance from the mean of all rows, in standard errors: a stronger rule owes less to
the search. `luck` is measured on the reruns of the searches near the rule's, and drawn toward 1.
Where the reruns built rule sets, the result is then drawn toward their *opinion*: what they predict
for its rows.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rulecast.search.target import Estimate, Floats, Tally, Target


class Constants(NamedTuple):
    """`python -m benchmarks.constants` refits them."""

    prior_rows: float = 2.5  # Added to a rule's rows: half neutral, and half like all open rows.
    strong: float = 15.0
    nearby: float = 8.0  # Searches this far apart tell 1/e as much of each other's luck.
    doubt: float = 0.2  # How far luck is drawn toward 1. Reruns see least of a lucky table's.
    opinion: float = 0.3  # Its share in the forecast,
    taught_opinion: float = 0.55  # or in that of a rule fitted to it, which takes no luck off.
    # A forecast's variance, in units of that of a mean over its rows: the `spread`, and the `doubt`
    # for each standard error by which the search flatters.
    spread: float = 1.1


FITTED = Constants()
# In standard errors, whatever its length: a set's rule is chosen for what the others leave, and
# not for its own mean. `python -m benchmarks.scale finished` checks it.
VOTING_FLATTERY = 0.5


class Trials(NamedTuple):
    """The searches of one fit."""

    # Searches; the rule's rows, and all that were open to it; then as `Sample.sums` gives them.
    sums: Floats
    lengths: NDArray[np.int64]  # Searches by lanes.
    tallies: Sequence[Tally]  # Of the rules to forecast, whose searches are the first.
    opinions: Floats | None = None  # NaN for a rule on which the reruns have none.
    taught: bool = False


@register_jitable  # type: ignore[untyped-decorator]
def shortfall(total: Any, weight: Any, held_total: Any, held_weight: Any, noise: Any) -> Any:
    """How far a sum over held-out rows fell short of the training rows' promise, and the evidence.

    Summed over reruns, the first over the second is the optimism, in units of `noise`.
    """
    evidence = held_weight / weight
    return (evidence * total - held_total) / noise, evidence


def forecast_rules(
    target: Target, trials: Trials, constants: Constants = FITTED
) -> list[tuple[Estimate, float]]:
    """Each rule's mean value, and its coverage."""
    (covered, held), (searched, _) = trials.sums.transpose(1, 2, 3, 0, 4)
    neutral = np.array([1, *target.neutral])[:, None, None]
    base, added = (searched + neutral) / (searched[0] + 1), constants.prior_rows * target.smoothing
    prior = (base + neutral) * (added / 2)
    weight, total, squares = covered + prior
    noise = np.sqrt(np.maximum(squares - total**2 / weight, 1e-12))
    by_chance = (base[2] - base[1] ** 2) * weight * (1 - covered[0] / (searched[0] + 1))
    strength = np.maximum(total - weight * base[1], 0) ** 2 / np.maximum(by_chance, 1e-12)
    exposure = trials.lengths / (1 + strength / constants.strong**2)
    gaps, evidence = shortfall(total, weight, held[1], held[0], noise)
    nearness = np.exp(-np.abs(np.arange(1 - len(gaps), len(gaps))) / constants.nearby)
    gaps, evidence = (
        np.convolve((exposure * part).sum(axis=1), nearness, "valid")
        for part in (gaps, exposure * evidence)
    )
    luck = np.maximum(gaps, 0) / (evidence + 1e-9)
    flattery = (luck + constants.doubt * (1 - luck)) * exposure[:, 0]

    tallies, count = trials.tallies, len(trials.tallies)
    means, coverages, rows = np.array([(one.mean, one.coverage, one.evidence) for one in tallies]).T
    # Where the search drew only some of the rows, the others dilute its luck.
    chosen = np.minimum(1, weight[:count, 0] / (rows + added))
    flattery = flattery[:count] * chosen
    opinions = np.full(count, np.nan) if trials.opinions is None else trials.opinions
    heard = ~np.isnan(opinions)
    optimism = flattery * (noise / weight)[:count, 0] * ~(heard & trials.taught)
    smoothed = (means * rows + prior[1, :count, 0]) / (rows + added)
    values = np.maximum(smoothed - optimism, np.minimum(smoothed, base[1, :count, 0]))
    heed = constants.taught_opinion if trials.taught else constants.opinion
    values += heed * chosen * np.where(heard, opinions - values, 0)
    # Where classes weigh unequally, most of this luck is the precision's, which `rule` allows for.
    tilts = target.tilt(np.array([one.label for one in tallies]), 1.0)
    gaps = _coverage_luck(trials) * np.minimum(tilts, 1 / tilts)
    coverages *= 1 - gaps * np.sqrt((1 - coverages) * chosen / (rows + 1))
    spreads = constants.spread + constants.doubt * flattery
    parts = tallies, values.tolist(), ((rows + added) / spreads).tolist()
    return list(zip(map(target.estimate, *parts), coverages.clip(0, 1).tolist(), strict=True))


def forecast_unchecked(
    target: Target, tally: Tally, base: float, luck: float, lateness: float, voting: bool
) -> tuple[Estimate, float]:
    """The same for a rule that no rerun has checked, whose luck is taken as 1.

    `base` is the mean value of all the rows. Its mean is too high by `luck` at least, and by
    `lateness` on top.
    """
    added = FITTED.prior_rows * target.smoothing
    rows, prior = tally.evidence + added, np.add(target.neutral[0], base) / 2
    mean = (tally.mean * tally.evidence + prior * added) / rows
    squares = (tally.moments[1] * tally.evidence + target.neutral[1] * added) / rows
    error = (max(squares - mean**2, 1e-12) / rows) ** 0.5
    flattery = len(tally.conditions) / (1 + (max(mean - base, 0) / error / FITTED.strong) ** 2)
    flattery = max(VOTING_FLATTERY if voting else flattery, luck / error)
    value = max(mean - flattery * error, min(mean, base)) - lateness
    evidence = rows / (FITTED.spread + FITTED.doubt * flattery)
    return target.estimate(tally, float(value), float(evidence)), tally.coverage


def _coverage_luck(trials: Trials) -> float:
    """How far the held-out coverage fell short, in standard errors."""
    # A lane with no rule covers nothing or, once a set has reversed the rule, everything.
    covered, held = trials.sums[:, 0, :, 0].swapaxes(0, 1) * (trials.lengths > 0)
    rows, held_rows = trials.sums[0, 1, :, 0] + 1e-9  # The first search is open to all rows.
    noise = np.sqrt((covered + 1) * (rows - covered + 1) / rows)
    gaps, evidence = shortfall(covered, rows, held, held_rows * (trials.lengths > 0), noise)
    return float(gaps.sum() / (evidence.sum() + 1))


def drawn_to_own(held: float, trained: float, own: float, variance: float) -> float:
    """The reruns' held-out figure, moved toward the model's `own` in training where that differs
    from theirs by more than overfitting and chance explain: it missed a pattern, or they did.
    """
    stray = own - trained
    return held + stray**3 / (stray**2 + (trained - held) ** 2 + variance + 1e-300)
