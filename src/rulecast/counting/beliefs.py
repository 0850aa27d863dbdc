"""What is known of a true share, as a beta distribution."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from rulecast.rules.rule import INTERVAL_LEVEL

Numbers = NDArray[np.float64]

MAX_EVIDENCE = 1e9


class Belief(NamedTuple):
    """Beta distributions of true shares."""

    successes: Numbers
    failures: Numbers


def belief_from_rows(share: Any, rows: Any) -> Belief:
    """What is known of a share once it has been seen in so many rows (Jeffreys' prior)."""
    return Belief(0.5 + rows * share, 0.5 + rows * (1 - share))


def belief_from_interval(share: Any, low: Any, most_rows: Any = np.inf) -> Belief:
    """The belief whose 90% interval starts at `low`, unless that would take over `most_rows`."""
    return belief_from_rows(share, np.minimum(rows_behind(share, low), most_rows))


def rows_behind(share: Any, low: Any) -> Numbers:
    """The independent rows whose 90% interval would start at `low`."""
    fewer, more = np.ones_like(share), np.full_like(share, MAX_EVIDENCE)
    for _ in range(20):
        rows = np.sqrt(fewer * more)
        too_sure = interval(belief_from_rows(share, rows))[0] > low
        fewer, more = np.where(too_sure, fewer, rows), np.where(too_sure, rows, more)
    return np.asarray(fewer)


def interval(belief: Belief) -> tuple[Numbers, Numbers]:
    """The central 90% of a belief."""
    tail = (1 - INTERVAL_LEVEL) / 2
    return betaincinv(*belief, tail), betaincinv(*belief, 1 - tail)
