"""How surprising a count is under an uncertain forecast of a share.

The true share is taken to follow a beta distribution, so the count is beta-binomial.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, betaincinv, ndtr

from rulecast.rules.rule import INTERVAL_LEVEL

Numbers = NDArray[np.float64]

MAX_EVIDENCE = 1e9
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(20)


class Belief(NamedTuple):
    """Beta distributions of true shares."""

    successes: Numbers
    failures: Numbers


def belief_from_rows(share: Numbers, rows: Numbers | float) -> Belief:
    """What is known of a share once it has been seen in so many rows (Jeffreys' prior)."""
    return Belief(0.5 + rows * share, 0.5 + rows * (1 - share))


def belief_from_interval(
    share: Numbers, low: Numbers, most_rows: Numbers | float = np.inf
) -> Belief:
    """The belief whose 90% interval starts at `low`, unless that would take over `most_rows`."""
    fewer, more = np.ones_like(share), np.full_like(share, MAX_EVIDENCE)
    for _ in range(20):
        rows = np.sqrt(fewer * more)
        too_sure = interval(belief_from_rows(share, rows))[0] > low
        fewer, more = np.where(too_sure, fewer, rows), np.where(too_sure, rows, more)
    return belief_from_rows(share, np.minimum(fewer, most_rows))


def interval(belief: Belief) -> tuple[Numbers, Numbers]:
    """The central 90% of a belief."""
    tail = (1 - INTERVAL_LEVEL) / 2
    return betaincinv(*belief, tail), betaincinv(*belief, 1 - tail)


def at_most(count: Numbers, rows: Numbers, belief: Belief) -> Numbers:
    """The chance of `count` or fewer successes in `rows` trials.

    That is the chance that the share lies below the (count + 1)-th smallest of `rows` uniform
    draws, itself a beta variable. Integrating over the narrower of the two takes the same few
    steps for any number of rows.
    """
    draw = np.broadcast_arrays(count + 1, np.maximum(rows - count, 1), *belief)
    order, share = np.array(draw[:2])[..., None], np.array(draw[2:])[..., None]
    narrow = order.prod(axis=0) / order.sum(axis=0) > share.prod(axis=0) / share.sum(axis=0)
    # P(share < order) is also P(1 - order < 1 - share).
    outer, inner = np.where(narrow, order, share[::-1]), np.where(narrow, share, order[::-1])
    chances = betainc(*inner, betaincinv(*outer, ndtr(_NODES))) @ _WEIGHTS / _WEIGHTS.sum()
    return np.where(count < rows, np.minimum(chances, 1), 1.0)


def holm(p_values: Numbers) -> Numbers:
    """P-values that allow for their number, however they depend on each other. NaN is no test."""
    flat = p_values.ravel()
    tests = np.count_nonzero(~np.isnan(flat))
    order = np.argsort(flat)[:tests]
    adjusted = flat.copy()
    adjusted[order] = np.minimum(np.maximum.accumulate(flat[order] * np.arange(tests, 0, -1)), 1)
    return adjusted.reshape(p_values.shape)
