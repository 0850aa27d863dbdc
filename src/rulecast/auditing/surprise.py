"""How surprising a count is under an uncertain forecast of a share.

The true share is taken to follow a beta distribution, so the count is beta-binomial.
"""

import numpy as np
from scipy.special import betainc, betaincinv, ndtr

from rulecast.counting.beliefs import Belief, Numbers

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(20)


def at_most(count: Numbers, rows: Numbers, belief: Belief) -> Numbers:
    """The chance of `count` or fewer successes in `rows` trials.

    That is the chance that the share lies below the (count + 1)-th smallest of `rows` uniform
    draws, itself a beta variable. Integrating over the narrower of the two takes the same few
    steps for any number of rows. Neither number need be whole.
    """
    draw = np.broadcast_arrays(count + 1, np.maximum(rows - count, 1e-3), *belief)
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
