"""What a model has forecast of a share or of a mean, and how surprising the rows make it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from rulecast.auditing.surprise import at_most
from rulecast.counting.averages import Average
from rulecast.counting.beliefs import Numbers, belief_from_interval, belief_from_rows
from rulecast.rules.intervals import REACH
from rulecast.rules.rule import Interval

LARGE_FALL = 0.15  # A share that fell this far has not shown that it holds, even if by chance.
LARGE_MOVE = 0.3  # The same for a mean, in standard deviations.
COVERAGE_SLACK = 0.1  # Coverage may move by a tenth of the smaller side, covered or not.
# The level explains a gap if it leaves no more than this share of it, and so many standard errors.
GAP_LEFT, ERRORS_LEFT = 0.7, 3.0
LUCK = 0.75  # In standard errors: the part of the level's own move that is put down to chance.


class Claim(NamedTuple):
    """A forecast, its 90% interval, and the most independent rows that can stand behind it."""

    value: float
    interval: Interval
    rows: float = np.inf


class Surprise(NamedTuple):
    """By period. The p-value is NaN where there is no test."""

    p_value: Numbers
    near: Any  # Whether the figure lies near enough to the forecast to be said to hold.


def untested(seen: Average) -> Surprise:
    return Surprise(np.full(len(seen.rows), np.nan), np.zeros(len(seen.rows), np.bool_))


def fall(claim: Claim, seen: Average, tolerance: float) -> Surprise:
    """Of a share that should be no lower than was forecast."""
    share, low = (max(one - tolerance, 0.0) for one in (claim.value, claim.interval[0]))
    belief = belief_from_interval(share, low, claim.rows)
    p_value = at_most(np.nan_to_num(seen.value) * seen.evidence, seen.evidence, belief)
    return Surprise(_where_seen(seen, p_value), seen.value > claim.value - LARGE_FALL)


def rise(claim: Claim, seen: Average, tolerance: float) -> Surprise:
    """Of a share that should be no higher."""
    low, high = claim.interval
    others = Claim(1 - claim.value, (1 - high, 1 - low), claim.rows)
    return fall(others, seen._replace(value=1 - seen.value), tolerance)


def shift(share: float, rows: float, seen: Average, slack: float = COVERAGE_SLACK) -> Surprise:
    """Two-sided: a rule that covers far more than was forecast is as telling as one that stops."""
    slack, count = slack * min(share, 1 - share), np.nan_to_num(seen.value) * seen.evidence
    fewer = at_most(count, seen.evidence, belief_from_rows(share - slack, rows))
    more = at_most(seen.evidence - count, seen.evidence, belief_from_rows(1 - share - slack, rows))
    return Surprise(_where_seen(seen, np.minimum(2 * np.minimum(fewer, more), 1)), seen.weight > 0)


def move(claim: Claim, seen: Average, tolerance: float, worse: int = 0) -> Surprise:
    """Of a mean: either way, or only up or down if `worse` is 1 or -1.

    On a skewed target, the sample that missed the tail has both the lower mean and a variance
    that is far too low. So both samples are given the larger variance, and that of the new rows is
    taken about the forecast, where one huge value raises it as much as it does the gap.
    """
    mean, (low, high), trained = claim.value, claim.interval, max(claim.rows, 1)
    gap, count = np.nan_to_num(seen.value - mean), np.maximum(seen.evidence, 1)
    excess = np.maximum(np.abs(gap) - tolerance * abs(mean), 0) * (gap * worse >= 0)
    doubt = np.where(gap > 0, high - mean, mean - low) / REACH
    usual = trained * ((high - low) / 2 / REACH) ** 2
    # The second term is far above rounding, and far below any real difference.
    variance = np.fmax(usual, seen.variance + gap**2) + (1e-12 * mean) ** 2 + 1e-300
    score = excess / np.sqrt(np.maximum(doubt**2, variance / trained) + variance / count)
    p_value = np.where(excess > 0, ndtr(-score) * (1 if worse else 2), 1)
    near = excess <= LARGE_MOVE * np.sqrt(usual) + 1e-12 * abs(mean)
    return Surprise(_where_seen(seen, p_value), near)


def follows_level(
    claim: Claim, coverage: float, base: Claim, seen: Average, overall: Average, share: bool
) -> Any:
    """By period: whether the rows outside a cover have moved so as to explain its own gap.

    `base` is the forecast over all rows. The outside is the yardstick, since a broad rule that
    fails moves the overall level by itself. A season may scale the odds, or either class's rate;
    it may add to a number, or scale it. Any of those will do.
    """
    own, (low, high) = claim.value, claim.interval
    with np.errstate(all="ignore"):
        inside = seen.weight / overall.weight
        then: Any = np.float64(base.value - coverage * own) / (1 - coverage)
        now = (overall.value - inside * seen.value) / (1 - inside)
        if share:
            then, now = np.clip(then, 1e-6, 1 - 1e-6), np.clip(now, 0, 1)
        variance = (then + now) / 2 * (1 - (then + now) / 2) if share else overall.variance
        doubt = np.sqrt(variance * (1 / overall.evidence + 1 / base.rows) / (1 - inside))
        now -= np.clip(now - then, -LUCK * doubt, LUCK * doubt)
        if share:
            cases, others = own * now / then, (1 - own) * (1 - now) / (1 - then)
            expected = [cases, 1 - others, cases / (cases + others)]
            doubt *= own * (1 - own) / (then * (1 - then))
        else:
            expected = [own + now - then, own * now / then if own * then > 0 else now * np.nan]
        gap = seen.value - own
        left = np.abs(gap) - np.fmax.reduce(np.sign(gap) * (np.array(expected) - own))
        noise = seen.variance / seen.evidence + ((high - low) / 2 / REACH) ** 2 + doubt**2
        explained = left <= np.minimum(np.abs(gap) * GAP_LEFT, ERRORS_LEFT * np.sqrt(noise))
    return explained | (inside == 1)  # Where it covers every row, it is the level.


def _where_seen(seen: Average, p_value: Numbers) -> Numbers:
    return np.where(seen.weight > 0, p_value, np.nan)
