"""What rules do on the whole training table, by the very conditions that the user will see."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Condition
from rulecast.search.outcome import Found
from rulecast.search.sample import Examples, Map
from rulecast.table.schema import Values


class Tally(NamedTuple):
    precision: float
    coverage: float
    rows: int
    evidence: float  # As many independent, unweighted rows would tell as much.
    by_class: NDArray[np.float64]  # The covered weight.
    cover: NDArray[np.uint8]  # A bit for each row.


def tally(examples: Examples, found: Sequence[Found], ordered: bool, map: Map) -> list[Tally]:
    """In an `ordered` list, a rule's rows are those that reach it."""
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
    for tests, results in zip(by_column.values(), map(test_column, by_column), strict=True):
        for (index, _), result in zip(tests, results, strict=True):
            covers[index] &= result
    if ordered:
        covers[1:] &= ~np.bitwise_or.accumulate(covers)[:-1]
    total = examples.weights.sum()

    def measure(rule: Found, cover: NDArray[np.uint8]) -> Tally:
        by_class = np.zeros(len(examples.costs))
        rows, variance = _sum(
            cover, examples.labels, examples.weights, examples.variances, by_class
        )
        weight = max(float(by_class.sum()), 1e-300)
        precision, coverage = by_class[rule.label] / weight, min(weight / total, 1.0)
        return Tally(
            float(precision), float(coverage), rows, weight**2 / (variance or 1), by_class, cover
        )

    return list(map(measure, found, covers))


@kernel
def _sum(
    cover: NDArray[np.uint8],
    labels: NDArray[np.int64],
    weights: NDArray[np.float64],
    variances: NDArray[np.float64],
    by_class: NDArray[np.float64],
) -> tuple[int, float]:
    rows, variance = 0, 0.0
    covered = np.empty(257, dtype=np.int64)
    for start in range(0, len(labels), 256):
        count = 0
        for row in range(start, min(start + 256, len(labels))):  # No branch to mispredict.
            covered[count] = row
            count += cover[row >> 3] >> (row & 7) & 1
        for row in covered[:count]:
            by_class[labels[row]] += weights[row]
            variance += variances[row]
        rows += count
    return rows, variance
