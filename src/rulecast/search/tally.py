"""What rules do on the whole training table, by the very conditions that the user will see."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Condition
from rulecast.search.outcome import Found
from rulecast.search.sample import Examples
from rulecast.table.schema import Values
from rulecast.threads import Threads


class Tally(NamedTuple):
    precision: float
    coverage: float
    rows: int
    evidence: float  # As many independent, unweighted rows would tell as much.
    by_class: NDArray[np.float64]  # The covered weight.
    cover: NDArray[np.uint8]  # A bit for each row.


def tally(
    examples: Examples, found: Sequence[Found], ordered: bool, threads: Threads
) -> list[Tally]:
    """In an `ordered` list, a rule's rows are those that reach it."""
    threads = threads.for_columns(examples.table.rows)
    by_column: dict[str, list[tuple[int, Condition]]] = {}
    for index, rule in enumerate(found):
        for condition in rule.conditions:
            by_column.setdefault(condition.column.name, []).append((index, condition))

    def test_column(name: str) -> list[NDArray[np.uint8]]:
        # A column at a time, since those of a very large file are read when asked for.
        data, missing = examples.table.values[name]
        values = Values(np.ascontiguousarray(data), missing)
        return [
            np.packbits(condition.covers(values), bitorder="little")
            for _, condition in by_column[name]
        ]

    covers = np.full((len(found), -(-examples.table.rows // 8)), 255, dtype=np.uint8)
    for tests, results in zip(by_column.values(), threads.map(test_column, by_column), strict=True):
        for (index, _), result in zip(tests, results, strict=True):
            covers[index] &= result
    if ordered:
        covers[1:] &= ~np.bitwise_or.accumulate(covers)[:-1]
    total, count = float(examples.weights.sum()), len(found)
    by_class, sums = np.zeros((count, len(examples.costs))), np.empty((count, 2))
    add_up = partial(_sum, examples.labels, examples.weights, examples.variances)
    parts = [
        slice(count * k // threads.size, count * (k + 1) // threads.size)
        for k in range(threads.size)
    ]
    threads.map(lambda part: add_up(covers[part], by_class[part], sums[part]), parts)

    def measure(rule: Found, shares: Any, weight: float, own: list[float], cover: Any) -> Tally:
        precision, (rows, variance) = float(shares[rule.label]) / weight, own
        evidence = weight**2 / (variance or 1)
        return Tally(precision, min(weight / total, 1.0), int(rows), evidence, shares, cover)

    weights = np.maximum(by_class.sum(axis=1), 1e-300).tolist()
    return list(map(measure, found, by_class, weights, sums.tolist(), covers))


@kernel
def _sum(
    labels: NDArray[np.int64],
    weights: NDArray[np.float64],
    variances: NDArray[np.float64],
    covers: NDArray[np.uint8],
    by_class: NDArray[np.float64],
    sums: NDArray[np.float64],
) -> None:
    """For each cover: its weight by class, and its rows and their variance."""
    covered = np.empty(257, dtype=np.uint64)
    for rule in range(len(covers)):
        rows, variance = 0, 0.0
        for start in range(0, len(labels), 256):
            count = 0
            for row in range(start, min(start + 256, len(labels))):  # No branch to mispredict.
                covered[count] = row
                count += covers[rule, row >> 3] >> (row & 7) & 1
            for index in range(count):
                by_class[rule, labels[covered[index]]] += weights[covered[index]]
                variance += variances[covered[index]]
            rows += count
        sums[rule, 0], sums[rule, 1] = rows, variance
