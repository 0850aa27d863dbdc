"""What rules do on the whole training table, by the very conditions that the user will see."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Condition
from rulecast.search.sample import Examples, variances
from rulecast.search.target import Floats, Tally
from rulecast.table.schema import Table, Values
from rulecast.threads import Threads

Conjunctions = Sequence[tuple[Condition, ...]]


def tally(
    examples: Examples, labels: Sequence[int], rules: Conjunctions, ordered: bool, threads: Threads
) -> list[Tally]:
    """In an `ordered` list, a rule's rows are those that reach it."""
    table, target, weights, groups, _ = examples
    threads = threads.for_columns(table.rows)
    covers = _covers(table, rules, threads)
    if ordered:
        covers[1:] &= ~np.bitwise_or.accumulate(covers)[:-1]
    statistics = np.column_stack(
        [variances(target, weights, groups), weights, *target.statistics(weights)]
    )
    total = float(weights.sum())

    def measure(label: int, rule: tuple[Condition, ...], cover: NDArray[np.uint8]) -> Tally:
        rows, sums = _sum(target.strata, len(target.costs), statistics, cover)
        variance, weight = np.maximum(sums[:, :2].sum(axis=0), 1e-150).tolist()
        moments, coverage = target.moments(label, sums[:, 1:]) / weight, min(weight / total, 1.0)
        return Tally(label, rule, moments, coverage, rows, weight**2 / variance, sums[:, 1], cover)

    return threads.map(measure, labels, rules, covers)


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
