"""Informativeness criteria: how good a rule is that covers p positives and n negatives.

Every criterion rises with p and falls with n, at least weakly. Gain, Gini, χ² and Fisher's test
do so because they carry the sign of pN - nP. A learner that breaks their ties by p - n is then
strictly monotone, which Theorem 4.1 needs.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.errors import InputError

ACCURACY, PRECISION, LAPLACE, M_ESTIMATE, WRACC, GAIN, GINI, CHI2, FISHER, SQRT = range(10)
CRITERIA: dict[str, int] = {
    "accuracy": ACCURACY,
    "precision": PRECISION,
    "laplace": LAPLACE,
    "m_estimate": M_ESTIMATE,
    "wracc": WRACC,
    "gain": GAIN,
    "gini": GINI,
    "chi2": CHI2,
    "fisher": FISHER,
    "sqrt": SQRT,
}
PRIOR_ROWS = 10.0  # The m of the m-estimate.
LARGE_CELL = 200.0  # Fisher's tail is summed exactly unless all four cells are larger.


def criterion_code(name: str) -> int:
    """The code that `informativeness` takes for a criterion's name."""
    if name not in CRITERIA:
        raise InputError(f"criterion must be one of {', '.join(CRITERIA)}, not {name!r}")
    return CRITERIA[name]


@kernel
def informativeness(code: int, p: float, n: float, positives: float, negatives: float) -> float:
    """A rule's score; higher is better. Counts may be fractional.

    Parameters
    ----------
    code : int
        The criterion: a value of `CRITERIA`.
    p : float
        The positives that the rule covers.
    n : float
        The negatives that it covers.
    positives : float
        All the positives.
    negatives : float
        All the negatives.

    Returns
    -------
    float
        The score.
    """
    total = positives + negatives
    if code == PRECISION:
        return _ratio(p, p + n)
    if code == LAPLACE:
        return (p + 1.0) / (p + n + 2.0)
    if code == M_ESTIMATE:
        return m_estimate(p, n, _ratio(positives, total), PRIOR_ROWS)
    if code == SQRT:
        return math.sqrt(max(p, 0.0)) - math.sqrt(max(n, 0.0))

    # The four cells of the table. Sums of weights can stray outside it by a rounding error.
    p, n = min(max(p, 0.0), positives), min(max(n, 0.0), negatives)
    missed, rejected = positives - p, negatives - n
    excess = p * rejected - n * missed
    if code == ACCURACY:
        return _ratio(p + rejected, total)
    if code == WRACC:
        return _ratio(excess, total * total)
    if excess == 0.0:
        return 0.0
    if code == GAIN:
        return math.copysign(_divergence(p, n, missed, rejected) / (total * math.log(2)), excess)
    if code == FISHER:
        if excess > 0.0:
            return -_log_tail(p, n, missed, rejected)
        return _log_tail(n, p, rejected, missed)
    spread = _ratio(excess * abs(excess), (p + n) * (missed + rejected))
    if code == GINI:
        return _ratio(2.0 * spread, total * total)
    return _ratio(spread * total, positives * negatives)


@kernel
def score_rules(
    code: int, p: NDArray[np.int64], n: NDArray[np.int64], positives: int, negatives: int
) -> NDArray[np.float64]:
    """`informativeness` for many rules on one sample."""
    scores = np.empty(len(p))
    for i in range(len(p)):
        scores[i] = informativeness(
            code, float(p[i]), float(n[i]), float(positives), float(negatives)
        )
    return scores


@kernel
def m_estimate(p: float, n: float, prior: float, m: float) -> float:
    """Precision after adding m rows at the prior rate. The search also calls it on vectors."""
    return (p + m * prior) / (p + n + m)


@kernel
def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator > 0.0 else 0.0


@kernel
def _divergence(p: float, n: float, missed: float, rejected: float) -> float:
    """Half the G statistic: the information gain, in nats, times the number of rows."""
    total = p + n + missed + rejected
    covered, uncovered = (p + n) / total, (missed + rejected) / total
    return (
        _surprise(p, covered * (p + missed))
        + _surprise(n, covered * (n + rejected))
        + _surprise(missed, uncovered * (p + missed))
        + _surprise(rejected, uncovered * (n + rejected))
    )


@kernel
def _surprise(count: float, expected: float) -> float:
    ratio = _ratio(count, expected)
    return count * math.log(ratio) if 0.0 < ratio < math.inf else 0.0


@kernel
def _log_tail(p: float, n: float, missed: float, rejected: float) -> float:
    """The log of the chance that p + n random rows hold p positives or more, for a large p."""
    if min(p, n, missed, rejected) > LARGE_CELL:
        return _saddlepoint_log_tail(p - 0.5, n + 0.5, missed + 0.5, rejected - 0.5)
    first = _log_ways(p, missed) + _log_ways(n, rejected) - _log_ways(p + n, missed + rejected)
    term = tail = 1.0
    while min(n, missed) > 0.0 and term > 1e-14 * tail:
        p, rejected = p + 1.0, rejected + 1.0
        term *= n * missed / (p * rejected)
        tail += term
        n, missed = n - 1.0, missed - 1.0
    return min(first + math.log(tail), 0.0)


@kernel
def _log_ways(taken: float, left: float) -> float:
    return math.lgamma(taken + left + 1.0) - math.lgamma(taken + 1.0) - math.lgamma(left + 1.0)


@kernel
def _saddlepoint_log_tail(p: float, n: float, missed: float, rejected: float) -> float:
    """The double saddlepoint approximation. The sum would take √rows terms here."""
    total = p + n + missed + rejected
    margins = (p + n) * (missed + rejected) * (p + missed) * (n + rejected)
    excess = p * rejected - n * missed
    root = math.copysign(math.sqrt(2.0 * max(_divergence(p, n, missed, rejected), 0.0)), excess)
    if abs(root) > 0.02:
        z = root + math.log(excess * math.sqrt(total / margins) / root) / root
    else:  # The limit of the line above, which is 0/0 at the centre: a sixth of the skewness.
        lean = (missed + rejected - p - n) * (n + rejected - p - missed)
        z = root + lean / (6.0 * math.sqrt(margins * total))
    if z < 35.0:
        return math.log(0.5 * math.erfc(z / math.sqrt(2.0)))
    return -0.5 * z * z - math.log(z * math.sqrt(2.0 * math.pi)) - 1.0 / (z * z)
