"""The least precision that a count of hits leaves possible."""

import math

from rulecast.compiling import kernel

HALVINGS = 30


@kernel
def least_precision(hits: int, rows: int, log_level: float) -> float:
    """A precision below which P(Binomial(rows, p) >= hits) <= level * p, for every p.

    It works in logarithms, since a list's level can lie far below the smallest float.
    """
    if hits < 2:
        return 0.0
    misses = rows - hits
    log_ways = math.lgamma(rows + 1) - math.lgamma(hits + 1) - math.lgamma(misses + 1)
    low, high = 0.0, (hits - 1) / (rows - 1)  # Over this range, tail / p rises with p.
    for _ in range(HALVINGS):
        p = (low + high) / 2
        # The tail's terms fall by this ratio or faster, so a geometric series bounds it.
        ratio = misses / (hits + 1) * p / (1 - p)
        log_first = log_ways + (hits - 1) * math.log(p) + misses * math.log(1 - p)
        if log_first - math.log(1 - ratio) <= log_level:
            low = p
        else:
            high = p
    return low
