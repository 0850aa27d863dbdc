"""When the theorem does not apply. Every way in which rows can fail it belongs here."""

import numpy as np
from numpy.typing import NDArray

from rulecast.rules.dependence import Dependence


def why_no_floor(weights: NDArray[np.float64], dependence: Dependence) -> str | None:
    """A sentence, unless the rows may be taken as independent draws from the source of new rows.

    `weights` are those of all the rows given.
    """
    if weights.min() < weights.max():
        return "The rows have unequal weights, so they are not a plain sample of new rows."
    if dependence.in_time:
        return "The rows are ordered in time, so later ones need not be drawn as they were."
    if dependence.copies:
        return "Some rows are copies of others, so they are not independent."
    if dependence.groups:
        return "The rows come in groups, so they are not independent."
    return None
