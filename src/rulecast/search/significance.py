"""The chance that the same search finds as high a Newton score in shuffled labels."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.conditions import MOST_MEMBERS
from rulecast.search.chance import RIDGE, Shuffler
from rulecast.search.choice import Choice
from rulecast.search.sample import Sample

DECISIVE = 1e-3  # Where every rule's bound is below this, nothing is shuffled.
DOUBTFUL = (0.02, 0.12)  # A p-value in this range calls for a second batch of shuffles.
LEAST_LOG = math.log(1e-300)  # No chance is 0.
# From 0 to past the variance of any sample's count, in steps small enough to lose little.
VARIANCES = np.append(0, np.geomspace(0.1, 20_000, 99))


def rule_p_values(
    shuffler: Shuffler, label: int, choices: Sequence[Choice], longest: int, width: int
) -> NDArray[np.float64]:
    """Each rule's least over the shuffler's tests, times their number."""
    covers = np.array([choice.cover for choice in choices])
    listing = any(choice.lists for choice in choices)
    found = [
        p_values(test, label, test.real_scores(label, covers), longest, width, listing)
        for test in shuffler.tests
    ]
    return np.asarray(np.minimum(np.min(found, axis=0) * len(found), 1))


def p_values(
    shuffler: Shuffler,
    label: int,
    scores: NDArray[np.float64],
    longest: int,
    width: int,
    listing: bool = False,
) -> NDArray[np.float64]:
    """The lesser of an estimate from shuffles and a bound, or the bound where it is decisive.

    The bound counts fixed rules, so it is of no use for any that are `listing` categories.
    """
    bounds = np.ones(len(scores)) if listing else p_bounds(shuffler.sample, label, scores, longest)
    if (bounds < DECISIVE).all():
        return bounds
    best = np.empty(0)
    for batch in (1, 2):
        shuffler.aim(label, batch)
        best = np.append(best, shuffler.scores(label, longest, width)[-1])
        chances = np.minimum(_gumbel_tail(best, scores), bounds)
        if not ((chances > DOUBTFUL[0]) & (chances < DOUBTFUL[1])).any():
            break
    return chances


def _gumbel_tail(best: NDArray[np.float64], scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """The best score of a search follows a Gumbel law, which carries the tail past the shuffles."""
    mean = best.sum() / len(best)
    scale = math.sqrt(6 * ((best - mean) ** 2).sum() / (len(best) - 1)) / math.pi + 1e-9
    excess = np.maximum((scores - mean) / scale + np.euler_gamma, -9)
    # The scale is itself an estimate, which thickens the tail from exponential to a power.
    degrees = len(best) / 2
    rate = np.exp(-degrees * np.log1p(np.maximum(excess, 0) / degrees) - np.minimum(excess, 0))
    return np.asarray(-np.expm1(-rate))


def p_bounds(
    sample: Sample, label: int, scores: NDArray[np.float64], longest: int
) -> NDArray[np.float64]:
    """A bound on the chance that any rule on these bins scores so high.

    It is 1 given weights, groups, time, or values other than 0 and 1.

    A rule's hits in shuffled labels are hypergeometric, so they are distributed as a sum of
    independent trials, and Bennett's inequality holds with their exact variance. The bound is its
    worst case over the variances, times the number of rules.
    """
    rows, bins = len(sample.real), sample.bins
    values = sample.target.values(label)
    if not sample.independent or (sample.real != 1).any() or (values * (1 - values)).any():
        return np.ones(len(scores))
    conditions = 0
    for size, ordered, missing in zip(*(part.tolist() for part in bins[1:4]), strict=True):
        conditions += 2 * (
            size * (1 + missing) if ordered else _choices(size + missing, MOST_MEMBERS)
        )
    rules = _choices(conditions, longest)
    # Between two steps, the lower needs less surplus to score so high, and the upper varies more.
    variances = VARIANCES[1:] * rows / (rows - 1)
    ratio = np.sqrt(scores[:, None] * (VARIANCES[:-1] + RIDGE)) / variances
    exponents = (variances * ((1 + ratio) * np.log1p(ratio) - ratio)).min(axis=1)
    return np.asarray(np.exp((math.log(max(rules, 1)) - exponents).clip(LEAST_LOG, 0)))


def _choices(items: int, most: int) -> int:
    """The ways to take from 1 to `most` of them."""
    return sum([math.comb(items, count + 1) for count in range(most)])
