"""A scorecard's table, from its totals on labelled rows that may come in groups or lie in time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.learners.next_period import rules_in_next_period
from rulecast.rules.risks import Band
from rulecast.rules.scorecard import extent_of
from rulecast.search.blocks import Among, Block
from rulecast.search.firings import firings_of, scores_of
from rulecast.search.sample import Examples
from rulecast.search.tally import counted
from rulecast.search.target import Estimate, Floats, Singles
from rulecast.targets.risks import ByTotal, banded, risk_table
from rulecast.threads import ALONE

Items = tuple[tuple[Among, int], ...]  # Each one's rows, and its points.


@dataclass(frozen=True)
class Totals:
    """For each total from the lowest on: the weight, that of the `label`, and its squares."""

    label: int
    items: Items

    def __call__(self, block: Block) -> Floats:
        rules, points = zip(*self.items, strict=True)
        lowest, highest = extent_of(points)
        totals = scores_of(firings_of(block, rules), np.array(points, float), slice(None))
        target, weights = block.facts[:2]
        places = totals.astype(np.intp) - lowest
        return _summed(places, weights, target.values(self.label), highest - lowest + 1)


def _summed(places: NDArray[Any], weights: Floats, values: Singles, count: int = 0) -> Floats:
    return np.array([np.bincount(places, weights * by, count) for by in (1, values, weights)])


def risks_on(
    examples: Examples,
    label: int,
    totals: NDArray[np.int64],
    lowest: int,
    kept: float = 1.0,
    items: Items = (),
) -> tuple[Band, ...]:
    """`lowest` is the least total that the card can give. `kept` is as in `risk_table`.

    Given the `items`, independent rows that stay in an engine are all counted there.
    """
    weights, alone = examples.weights, examples.groups is None and examples.times is None
    if items and examples.elsewhere and alone:
        (each,) = examples.elsewhere.rows.summed([Totals(label, items)])
        starts, places = banded(lowest + np.arange(each.shape[1]), each[0])
        sums, cases, squares = (np.bincount(places, one) for one in each)
    else:
        starts, places = banded(totals, weights)
        sums, cases, squares = _summed(places, weights, examples.target.values(label))
    rates, ratio = (cases / sums).clip(0, 1), examples.target.tilt(label, 1.0)
    evidence = sums**2 / squares * examples.target.tilt(label, rates)
    counts = ByTotal(starts, sums / sums.sum(), rates, evidence)
    if alone:
        return risk_table(counts, lowest, kept, ratio)
    covers = np.packbits(places == np.arange(len(starts))[:, None], axis=1, bitorder="little")
    tallies = counted(examples, [label] * len(starts), [()] * len(starts), covers, ALONE)
    evidence = np.array([one.evidence for one in tallies])
    bands = risk_table(counts._replace(evidence=evidence), lowest, kept, ratio)
    now = [(Estimate(one.risk, one.interval or (0, 1), 0.0), 0.0) for one in bands]
    later = (estimate.interval for estimate, _ in rules_in_next_period(examples, tallies, now))
    # The risks stay as they are, so that they still rise with the total.
    return tuple(
        replace(band, interval=(min(low, band.risk), max(high, band.risk)))
        for band, (low, high) in zip(bands, later, strict=True)
    )
