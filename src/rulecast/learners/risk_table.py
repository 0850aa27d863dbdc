"""A scorecard's table, from its totals on labelled rows that may come in groups or lie in time."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.next_period import rules_in_next_period
from rulecast.rules.risks import Band
from rulecast.search.sample import Examples
from rulecast.search.tally import counted
from rulecast.search.target import Estimate
from rulecast.targets.risks import ByTotal, banded, risk_table
from rulecast.threads import ALONE


def risks_on(
    examples: Examples, label: int, totals: NDArray[np.int64], lowest: int, kept: float = 1.0
) -> tuple[Band, ...]:
    """`lowest` is the least total that the card can give. `kept` is as in `risk_table`."""
    weights, values = examples.weights, examples.target.values(label)
    starts, places = banded(totals, weights)
    sums, cases, squares = (np.bincount(places, weights * by) for by in (1, values, weights))
    counts = ByTotal(starts, sums / sums.sum(), (cases / sums).clip(0, 1), sums**2 / squares)
    if examples.groups is None and examples.times is None:
        return risk_table(counts, lowest, kept)
    covers = np.packbits(places == np.arange(len(starts))[:, None], axis=1, bitorder="little")
    tallies = counted(examples, [label] * len(starts), [()] * len(starts), covers, ALONE)
    evidence = np.array([one.evidence for one in tallies])
    bands = risk_table(counts._replace(evidence=evidence), lowest, kept)
    now = [(Estimate(one.risk, one.interval or (0, 1), 0.0), 0.0) for one in bands]
    later = (estimate.interval for estimate, _ in rules_in_next_period(examples, tallies, now))
    # The risks stay as they are, so that they still rise with the total.
    return tuple(
        replace(band, interval=(min(low, band.risk), max(high, band.risk)))
        for band, (low, high) in zip(bands, later, strict=True)
    )
