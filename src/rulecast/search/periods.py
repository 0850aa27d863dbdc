"""Rows in time, cut into spans."""

import numpy as np
from numpy.typing import NDArray

PERIODS = 4  # "The next period" is as long as one of these.
LEAST_PERIODS = 3  # Fewer show too little of their spread.


def spans(times: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """Each row's span, of up to `count` that are about as full. Rows of one time share a span."""
    sizes = np.bincount(times)
    middles = (sizes.cumsum() - sizes / 2) * (count / len(times))
    used = np.unique(middles[sizes > 0].astype(np.intp), return_inverse=True)[1]
    if used[-1] + 1 < min(count, LEAST_PERIODS):  # One time holds most of the rows.
        used = np.arange(len(used)) * min(count, len(used)) // len(used)
    return np.asarray(used[np.cumsum(sizes > 0)[times] - 1])
