"""Values as small integers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.table.schema import Values

Codes = NDArray[np.intp]


def numbered(data: NDArray[Any]) -> Codes:
    """Each value's rank among the distinct ones, from 0. None may be NaN."""
    if data.dtype.kind in "iu" and len(data) and 0 <= data.min() <= data.max() < 4 * len(data):
        data = data.astype(np.intp, copy=False)  # Small enough to be counted, and not sorted.
        return np.asarray((np.bincount(data).astype(np.bool_).cumsum() - 1)[data])
    order, ranks = data.argsort(), np.zeros(len(data), np.intp)
    ascending = data[order]
    ranks[order[1:]] = (ascending[1:] != ascending[:-1]).cumsum()
    return ranks


def first_rows(codes: Codes) -> Codes:
    """For each code from 0, its first row."""
    first = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first


def order_of(codes: Codes) -> Codes:
    """The rows by their codes, and in turn among equals. A stable sort takes far longer."""
    bits = len(codes).bit_length()
    return np.sort(codes << bits | np.arange(len(codes))) & (1 << bits) - 1


def places_in(order: Codes) -> Codes:
    """Each row's place in an order of all the rows."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def codes_of(values: Values) -> Codes:
    """As `numbered`. Missing cells come first, as one value."""
    if values.missing is None:
        return numbered(values.data)
    codes = np.zeros(len(values.data), np.intp)
    codes[~values.missing] = numbered(values.present()) + values.missing.any()
    return codes
