"""Values as small integers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.table.schema import Values

Codes = NDArray[np.intp]


def numbered(data: Any) -> Codes:
    """Each value's rank among the distinct ones, from 0."""
    return np.asarray(np.unique(data, return_inverse=True)[1])


def codes_of(values: Values) -> Codes:
    """As `numbered`. Missing cells come first, as one value."""
    if values.missing is None:
        return numbered(values.data)
    codes = np.zeros(len(values.data), np.intp)
    codes[~values.missing] = numbered(values.present()) + values.missing.any()
    return codes
