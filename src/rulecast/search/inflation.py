"""How many times its groups raise the variance of a rule's mean, from sums that add."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.search.target import Floats, Singles

PRIOR_GROUPS = 10

# Of w, wv and wv², for weights w and values v: their sums, plain and times w; and by group.
Paired = tuple[Floats, Floats]


def paired_sums(
    values: Singles,
    weights: Floats,
    groups: NDArray[Any],
    by_group: Callable[..., Any] = np.bincount,
) -> Paired:
    """`by_group` may be a sketch."""
    powers = np.array([weights, weights * values, weights * values * values])
    return np.array([powers.sum(axis=1), powers @ weights]), np.array(
        [by_group(groups, one) for one in powers]
    )


def likeness_in(paired: Paired, usual: float = 0.0) -> float:
    """The correlation of the values of two rows in one group, from 0 to 1."""
    (plain, own), (sizes, totals, squares) = paired
    mean = plain[1] / plain[0]
    alone, pulls = own @ [mean**2, -2 * mean, 1], totals - mean * sizes
    at_most = (squares - 2 * mean * totals + mean**2 * sizes) @ sizes - alone
    if not at_most > 1e-9 * own[2] + 1e-9 * own[0]:  # It is rounding alone.
        return usual
    return float(min(max((pulls @ pulls - alone) / at_most, 0), 1))


def inflation(paired: Paired, usual: float) -> float:
    """The likeness of the rule's own rows is drawn toward the `usual` one, if it has few groups."""
    (plain, own), (sizes, *_) = paired
    mean, together = plain[1] / plain[0], max(sizes @ sizes, own[0])
    count = plain[0] ** 2 / together
    alike = (likeness_in(paired, usual) * count + usual * PRIOR_GROUPS) / (count + PRIOR_GROUPS)
    square = np.array([mean**2 + 0.25 / count, -2 * mean, 1])  # A row's gap, squared and smoothed.
    alone = own @ square
    variance = alone + alike * max(square @ paired[1] @ sizes - alone, 0)
    return float(variance / (plain @ square) * plain[0] / own[0])
