"""Results as lists of plain dicts, and the few statistics that the studies take of them."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rulecast.theory.measure import Floats

Record = dict[str, Any]
Records = list[Record]


class Interval(NamedTuple):
    """A mean with its 95% confidence interval."""

    mean: float
    low: float
    high: float


def where(records: Iterable[Record], **wanted: Any) -> Records:
    return [record for record in records if wanted.items() <= record.items()]


def grouped(records: Iterable[Record], *names: str) -> dict[tuple[Any, ...], Records]:
    """The records that agree on the named fields, in order of first appearance."""
    groups: dict[tuple[Any, ...], Records] = {}
    for record in records:
        groups.setdefault(tuple(record[name] for name in names), []).append(record)
    return groups


def field(records: Iterable[Record], name: str) -> Floats:
    return np.array([record[name] for record in records], np.float64)


def known(values: ArrayLike) -> Floats:
    """The values that are not NaN."""
    array = np.asarray(values, np.float64)
    return array[~np.isnan(array)]


def mean(values: ArrayLike) -> float:
    """The mean of the known values, or NaN."""
    array = known(values)
    return float(array.mean()) if len(array) else math.nan


def band(values: ArrayLike) -> Floats:
    """The median of the known values, and the two ends of their central 95%."""
    array = known(values)
    return np.quantile(array, [0.5, 0.025, 0.975]) if len(array) else np.full(3, math.nan)


def interval(values: ArrayLike, overlap: float = 0.0) -> Interval:
    """Student's interval for the mean of the known values.

    Folds share training rows, so they vary less than fresh samples would. For them, `overlap` is
    test rows over training rows: the correction of Nadeau and Bengio.
    """
    from scipy.special import stdtrit

    array = known(values)
    centre, count = mean(array), len(array)
    if count < 2:
        return Interval(centre, math.nan, math.nan)
    margin = float(stdtrit(count - 1, 0.975)) * math.sqrt(array.var(ddof=1) * (1 / count + overlap))
    return Interval(centre, centre - margin, centre + margin)


def percent_interval(values: ArrayLike, overlap: float, rows: int) -> Interval:
    """As `interval`, for percentages of so many `rows`. It is Wilson's, so it stays in 0 to 100.

    Student's margin gives the number of independent rows that would err as much. Folds that
    happen to agree do not make that more than the rows there are.
    """
    from scipy.special import ndtri

    centre, _, high = interval(values, overlap)
    share, margin = centre / 100, (high - centre) / 100
    pull = max(margin**2 / max(share * (1 - share), 1e-12), float(ndtri(0.975)) ** 2 / rows)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return Interval(centre, 100 * max(low, 0), 100 * min(high, 1))


def pearson(first: Floats, second: Floats) -> float:
    """The correlation, or NaN where either side is constant."""
    if min(np.ptp(first), np.ptp(second)) < 1e-12:
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])
