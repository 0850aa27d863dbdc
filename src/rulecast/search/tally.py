"""What rules do on the whole training table, by the very conditions that the user will see."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Condition
from rulecast.search.lanes import Masks
from rulecast.search.sample import Examples, Sample, likeness
from rulecast.search.target import Floats, Singles, Tally
from rulecast.table.schema import Table, Values
from rulecast.threads import ALONE, Threads

PRIOR_GROUPS = 10

Conjunctions = Sequence[tuple[Condition, ...]]


def tally(
    examples: Examples, labels: Sequence[int], rules: Conjunctions, ordered: bool, threads: Threads
) -> list[Tally]:
    """In an `ordered` list, a rule's rows are those that reach it."""
    threads = threads.for_columns(examples.table.rows)
    covers = _covers(examples.table, rules, threads)
    if ordered:
        covers[1:] &= ~np.bitwise_or.accumulate(covers)[:-1]
    return counted(examples, labels, rules, covers, threads)


def as_searched(
    examples: Examples, sample: Sample, tallies: Sequence[Tally], covers: Sequence[Masks]
) -> list[Tally]:
    """The tallies, with each searched row covered as it was in the search.

    There, no row had a say in whether its own category was listed: see `ranking`.
    """
    rows, packed = sample.drawn[sample.order], []
    originals = slice(None) if examples.copies is None else examples.originals()[examples.copies]
    for one, cover in zip(tallies, covers, strict=True):
        bits = np.unpackbits(one.cover, bitorder="little")
        bits[rows] = (cover[: len(rows)] & 1).astype(np.uint8)
        packed.append(np.packbits(bits[originals], bitorder="little"))
    labels, rules = [one.label for one in tallies], [one.conditions for one in tallies]
    fair = counted(examples, labels, rules, np.array(packed), ALONE)
    return [new._replace(cover=old.cover) for old, new in zip(tallies, fair, strict=True)]


def counted(
    examples: Examples,
    labels: Sequence[int],
    rules: Conjunctions,
    covers: NDArray[np.uint8],
    threads: Threads,
) -> list[Tally]:
    """`covers` has a bit for each row, the first one lowest."""
    _, target, weights, groups = examples[:4]
    statistics = np.array([weights * weights, weights, *target.statistics(weights)])
    sums = np.zeros((len(covers), len(target.costs), len(statistics)))
    rows = np.zeros(len(covers), np.int64)
    threads.map(
        lambda own: _sum(target.strata, statistics, covers[own], sums[own], rows[own]),
        threads.shares(len(covers)),
    )
    variances, covered = np.maximum(sums[:, :, :2].sum(axis=1), 1e-150).T
    if groups is not None:
        alike, values = likeness(target, weights, groups), cache(target.values)
        for at in np.flatnonzero(rows).tolist():
            own = covered_rows(covers[at], len(groups))
            variances[at] *= _inflation(values(labels[at])[own], weights[own], groups[own], alike)
    moments = target.moments(np.array(labels, np.intp), sums[:, :, 1:]) / covered[:, None]
    coverages, evidence = np.minimum(covered / weights.sum(), 1), covered**2 / variances
    numbers = coverages.tolist(), rows.tolist(), evidence.tolist()
    return list(map(Tally, labels, rules, moments, *numbers, sums[:, :, 1], covers))


def covered_rows(cover: NDArray[np.uint8], rows: int) -> NDArray[np.intp]:
    return np.unpackbits(cover, count=rows, bitorder="little").view(np.bool_).nonzero()[0]


def _inflation(values: Singles, weights: Floats, groups: NDArray[np.intp], usual: float) -> float:
    """How many times its groups raise the variance of a rule's mean, given the rule's rows.

    The likeness of its own rows is drawn toward the `usual` one, where it covers few groups.
    """
    whole, mates = weights.sum(), np.bincount(groups, weights)[groups] - weights
    gaps, independent = values - (weights * values).sum() / whole, weights.dot(weights)
    count, pulls = whole**2 / (weights.dot(mates) + independent), weights * gaps
    scatter = pulls * gaps
    shared, at_most = pulls.dot(np.bincount(groups, pulls)[groups] - pulls), scatter.dot(mates)
    own = min(max(shared / at_most, 0), 1) if at_most > 0 else usual
    alike = (own * count + usual * PRIOR_GROUPS) / (count + PRIOR_GROUPS)
    squares = scatter + weights * (0.25 / count)
    variance = squares.dot(weights) + alike * squares.dot(mates)
    return float(variance / squares.sum() * whole / independent)


def _covers(table: Table, rules: Conjunctions, threads: Threads) -> NDArray[np.uint8]:
    """A column at a time, since those of a very large file are read when asked for."""
    by_column: dict[str, dict[Condition, list[int]]] = {}
    for index, conditions in enumerate(rules):
        for condition in conditions:
            by_column.setdefault(condition.column.name, {}).setdefault(condition, []).append(index)

    def test_column(name: str) -> list[NDArray[np.uint8]]:
        data, missing = table.values[name]
        values = Values(np.ascontiguousarray(data), missing)
        return [np.packbits(one.covers(values), bitorder="little") for one in by_column[name]]

    covers = np.full((len(rules), -(-table.rows // 8)), 255, dtype=np.uint8)
    each = list(covers)
    for tests, results in zip(by_column.values(), threads.map(test_column, by_column), strict=True):
        for owners, result in zip(tests.values(), results, strict=True):
            for index in owners:
                each[index] &= result
    return covers


@kernel
def _sum(
    strata: NDArray[np.int64],
    statistics: Floats,
    covers: NDArray[np.uint8],
    sums: Floats,
    rows: NDArray[np.int64],
) -> None:
    """Add up each cover's `rows`, and its `sums`: strata by statistics."""
    covered = np.empty(257, dtype=np.int64)
    for rule in range(len(covers)):
        for start in range(0, len(strata), 256):
            listed = np.uint64(0)
            for row in range(start, min(start + 256, len(strata))):  # No branch to mispredict.
                covered[listed] = row
                listed += np.uint64(covers[rule, np.uint64(row >> 3)] >> (row & 7) & 1)
            for place in range(listed):
                at = np.uint64(covered[place])
                for statistic in range(len(statistics)):
                    sums[rule, np.uint64(strata[at]), statistic] += statistics[statistic, at]
            rows[rule] += np.int64(listed)
