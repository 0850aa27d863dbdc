"""When the theorem does not apply. Every way in which rows can fail it belongs here."""

import numpy as np
from numpy.typing import NDArray


def why_no_floor(weights: NDArray[np.float64], groups: NDArray[np.intp] | None) -> str | None:
    """A sentence, unless the rows may be taken as independent draws from the source of new rows.

    `weights` are those of all the rows given, and `groups` are numbered from 0 with no gap.
    """
    if weights.min() < weights.max():
        return "The rows have unequal weights, so they are not a plain sample of new rows."
    if groups is not None and groups.max() + 1 < len(groups):
        return "The rows come in groups, so they are not independent."
    return None
