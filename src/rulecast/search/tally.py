"""What rules do on the whole training table, by the very conditions that the user will see."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Condition
from rulecast.search.lanes import Masks
from rulecast.search.sample import Examples, Sample, likeness
from rulecast.search.target import Floats, Tally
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
    for one, cover in zip(tallies, covers, strict=True):
        bits = np.unpackbits(one.cover, bitorder="little")
        bits[rows] = cover[: len(rows)] & 1
        if examples.copies is not None:
            bits = bits[examples.originals()[examples.copies]]
        packed.append(np.packbits(bits, bitorder="little"))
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
    statistics = np.column_stack([weights * weights, weights, *target.statistics(weights)])
    total = float(weights.sum())
    alike = 0.0 if groups is None else likeness(target, weights, groups)

    def measure(label: int, rule: tuple[Condition, ...], cover: NDArray[np.uint8]) -> Tally:
        rows, sums = _sum(target.strata, len(target.costs), statistics, cover)
        variance, weight = np.maximum(sums[:, :2].sum(axis=0), 1e-150).tolist()
        if groups is not None and rows:
            variance *= _inflation(examples, groups, alike, label, cover)
        moments, coverage = target.moments(label, sums[:, 1:]) / weight, min(weight / total, 1.0)
        return Tally(label, rule, moments, coverage, rows, weight**2 / variance, sums[:, 1], cover)

    return threads.map(measure, labels, rules, covers)


def covered_rows(cover: NDArray[np.uint8], rows: int) -> NDArray[np.intp]:
    return np.flatnonzero(np.unpackbits(cover, count=rows, bitorder="little"))


def _inflation(
    examples: Examples, groups: NDArray[np.intp], usual: float, label: int, cover: NDArray[np.uint8]
) -> float:
    """How many times its groups raise the variance of a rule's mean.

    The likeness of its own rows is drawn toward the `usual` one, where it covers few groups.
    """
    rows = covered_rows(cover, len(groups))
    groups, weights = groups[rows], examples.weights[rows]
    sizes, values = np.bincount(groups, weights), examples.target.values(label)[rows]
    gaps, count = values - np.average(values, weights=weights), sizes.sum() ** 2 / (sizes @ sizes)
    squares, mates = weights * (gaps**2 + 0.25 / count), sizes[groups] - weights
    alone, if_all_alike = squares @ weights, squares @ mates
    shared = np.square(np.bincount(groups, weights * gaps)).sum() - np.square(weights * gaps).sum()
    at_most = (weights * gaps**2) @ mates
    own = np.clip(shared / at_most, 0, 1) if at_most > 0 else usual
    alike = (own * count + usual * PRIOR_GROUPS) / (count + PRIOR_GROUPS)
    return float(
        (alone + alike * if_all_alike) / squares.sum() * weights.sum() / (weights @ weights)
    )


def _covers(table: Table, rules: Conjunctions, threads: Threads) -> NDArray[np.uint8]:
    """A column at a time, since those of a very large file are read when asked for."""
    by_column: dict[str, list[tuple[int, Condition]]] = {}
    for index, conditions in enumerate(rules):
        for condition in conditions:
            by_column.setdefault(condition.column.name, []).append((index, condition))

    def test_column(name: str) -> list[NDArray[np.uint8]]:
        data, missing = table.values[name]
        values = Values(np.ascontiguousarray(data), missing)
        return [np.packbits(one.covers(values), bitorder="little") for _, one in by_column[name]]

    covers = np.full((len(rules), -(-table.rows // 8)), 255, dtype=np.uint8)
    for tests, results in zip(by_column.values(), threads.map(test_column, by_column), strict=True):
        for (index, _), result in zip(tests, results, strict=True):
            covers[index] &= result
    return covers


@kernel
def _sum(
    strata: NDArray[np.int64], count: int, statistics: Floats, cover: NDArray[np.uint8]
) -> tuple[int, Floats]:
    """The number of covered rows, and strata by statistics: their sums."""
    rows, sums = 0, np.zeros((count, statistics.shape[1]))
    covered = np.empty(257, dtype=np.uint64)
    for start in range(0, len(strata), 256):
        listed = 0
        for row in range(start, min(start + 256, len(strata))):  # No branch to mispredict.
            covered[listed] = row
            listed += cover[row >> 3] >> (row & 7) & 1
        for statistic in range(statistics.shape[1]):
            for at in covered[:listed]:
                sums[np.uint64(strata[at]), statistic] += statistics[at, statistic]
        rows += listed
    return rows, sums
