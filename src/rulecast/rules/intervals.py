"""90% intervals for a share and for a mean, from so many independent rows."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from rulecast.rules.rule import INTERVAL_LEVEL

QUANTILE = (1 + INTERVAL_LEVEL) / 2
REACH = NormalDist().inv_cdf(QUANTILE)  # In standard errors.


def equal_rows(weights: Any) -> float:
    """How many rows of equal weight would give as sure a mean."""
    return float(weights.sum() ** 2 / (weights @ weights))


def share_interval(share: float, rows: float) -> tuple[float, float]:
    """On the arcsine scale, where a share's variance depends on the rows alone."""
    centre, reach = math.asin(math.sqrt(share)), REACH / (2 * math.sqrt(rows + 1e-9))
    low = math.sin(centre - reach) ** 2 if centre > reach else 0.0
    high = math.sin(centre + reach) ** 2 if centre + reach < math.pi / 2 else 1.0
    return low if low < share else share, high if high > share else share


def mean_interval(mean: Any, variance: Any, third: Any, rows: Any) -> tuple[Any, Any]:
    """A 90% interval for a true mean, from a sample's central moments.

    It is Student's, bent by Hall's cubic transformation, so it reaches further into a long tail.
    """
    from scipy.special import stdtrit  # Slow to import, and applying a model does without it.

    freedom = np.maximum(rows - 1, 1)
    deviation = np.sqrt(np.maximum(variance, 0) * rows / freedom)
    skew = third / np.where(deviation > 0, deviation, 1) ** 3
    reach = stdtrit(freedom, QUANTILE) / np.sqrt(rows)

    def end(bent: Any) -> Any:
        shifted = bent - skew / (6 * rows)
        root = np.cbrt(1 + skew * shifted)
        return mean - deviation * 3 * shifted / (root * root + root + 1)

    return end(reach), end(-reach)
