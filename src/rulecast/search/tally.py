"""What rules do on the whole training table, by the very conditions that the user will see."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.compiling import kernel
from rulecast.rules.conditions import Condition
from rulecast.search.blocks import Among, Block
from rulecast.search.inflation import inflation, likeness_in, paired_sums
from rulecast.search.lanes import Masks
from rulecast.search.questions import sketch
from rulecast.search.sample import Examples, Sample, likeness
from rulecast.search.swings import Calendar, by_span
from rulecast.search.target import Floats, Tally, Target
from rulecast.table.arithmetic import values_of
from rulecast.table.schema import Table, Values
from rulecast.threads import ALONE, Threads

Conjunctions = Sequence[tuple[Condition, ...]]


def tally(
    examples: Examples, labels: Sequence[int], rules: Conjunctions, ordered: bool, threads: Threads
) -> list[Tally]:
    """In an `ordered` list, a rule's rows are those that reach it."""
    threads = threads.for_columns(examples.table.rows)
    covers = _covers(examples.table, rules, threads)
    if ordered:
        covers[1:] &= ~np.bitwise_or.accumulate(covers)[:-1]
    if not examples.elsewhere:
        return counted(examples, labels, rules, covers, threads)
    rows = [Among(own, tuple(rules[: at * ordered])) for at, own in enumerate(rules)]
    return _on_engine(examples, labels, rows, covers)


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
    if examples.elsewhere:
        ids, amongs = examples.elsewhere.rows.ids, []
        for one, bits in zip(tallies, packed, strict=True):
            assert one.among
            flipped = ids(covered_rows(bits ^ one.cover, examples.table.rows))
            amongs.append(one.among._replace(flipped=tuple(flipped.tolist())))
        fair = _on_engine(examples, labels, amongs, np.array(packed))
    else:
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
    rows, sums = _summed(target, _statistics(target, weights), covers, threads)
    inflations = np.ones(len(covers))
    if groups is not None:
        alike, values = likeness(target, weights, groups), cache(target.values)
        for at in np.flatnonzero(rows).tolist():
            own = covered_rows(covers[at], len(groups))
            paired = paired_sums(values(labels[at])[own], weights[own], groups[own])
            inflations[at] = inflation(paired, alike)
    return _tallies(examples, labels, rules, covers, rows, sums, inflations)


@dataclass(frozen=True)
class Recount:
    """What `counted` sums over a rule's rows, and its sums `by_span`."""

    label: int
    among: Among

    def __call__(self, block: Block) -> tuple[Any, ...]:
        (target, weights, _, groups, spans, _), cover = block.facts, block.cover(self.among)
        if "statistics" not in block.memory:
            block.memory["statistics"] = _statistics(target, weights)
        count, sums = _summed(target, block.memory["statistics"], cover[None], ALONE)
        paired: Any = 0
        timed: Any = 0
        if groups is not None or spans is not None:
            rows = block.rows(self.among)
        if groups is not None:
            paired = paired_sums(
                target.values(self.label)[rows], weights[rows], groups[rows], sketch
            )
        if spans is not None:
            calendar = Calendar(weights[rows], *spans[1:, rows])
            timed = by_span(target.in_full(self.label)[rows], calendar)
        return count[0], sums[0], paired, timed


def _on_engine(
    examples: Examples, labels: Sequence[int], rows: Sequence[Among], covers: NDArray[np.uint8]
) -> list[Tally]:
    """The `covers` are of the examples alone."""
    assert examples.elsewhere
    known, asked = examples.elsewhere.known, list(map(Recount, labels, rows))
    if new := [one for one in dict.fromkeys([Recount(0, Among()), *asked]) if one not in known]:
        known |= zip(new, examples.elsewhere.rows.summed(new), strict=True)
    counts, sums, paired, timed = zip(*(known[one] for one in asked), strict=True)
    inflations = np.ones(len(asked))
    if everywhere := known[Recount(0, Among())][2]:
        alike = likeness_in(everywhere)
        inflations[:] = [inflation(own, alike) if own[0][0, 0] else 1 for own in paired]
    rules = [one.conditions for one in rows]
    found = _tallies(examples, labels, rules, covers, np.array(counts), np.array(sums), inflations)
    return [
        one._replace(among=among, by_span=spans if np.ndim(spans) else None)
        for one, among, spans in zip(found, rows, timed, strict=True)
    ]


def _statistics(target: Target, weights: Floats) -> Floats:
    return np.array([weights * weights, weights, *target.statistics(weights)])


def _summed(
    target: Target, statistics: Floats, covers: NDArray[np.uint8], threads: Threads
) -> tuple[NDArray[np.int64], Floats]:
    """Each cover's rows; and its strata by statistics."""
    sums = np.zeros((len(covers), len(target.costs), len(statistics)))
    rows = np.zeros(len(covers), np.int64)
    threads.map(
        lambda own: _sum(target.strata, statistics, covers[own], sums[own], rows[own]),
        threads.shares(len(covers)),
    )
    return rows, sums


def _tallies(
    examples: Examples,
    labels: Sequence[int],
    rules: Conjunctions,
    covers: NDArray[np.uint8],
    rows: NDArray[np.int64],
    sums: Floats,
    inflations: Floats,
) -> list[Tally]:
    _, target, weights = examples[:3]
    variances, covered = np.maximum(sums[:, :, :2].sum(axis=1), 1e-150).T
    moments = target.moments(np.array(labels, np.intp), sums[:, :, 1:]) / covered[:, None]
    coverages, evidence = (
        np.minimum(covered / weights.sum(), 1),
        covered**2 / variances / inflations * target.tilt(np.array(labels, np.intp), moments[:, 0]),
    )
    numbers = coverages.tolist(), rows.tolist(), evidence.tolist()
    return list(map(Tally, labels, rules, moments, *numbers, sums[:, :, 1], covers))


def covered_rows(cover: NDArray[np.uint8], rows: int) -> NDArray[np.intp]:
    return np.unpackbits(cover, count=rows, bitorder="little").view(np.bool_).nonzero()[0]


def _covers(table: Table, rules: Conjunctions, threads: Threads) -> NDArray[np.uint8]:
    """A column at a time, since those of a very large file are read when asked for."""
    by_column: dict[str, dict[Condition, list[int]]] = {}
    for index, conditions in enumerate(rules):
        for condition in conditions:
            by_column.setdefault(condition.column.name, {}).setdefault(condition, []).append(index)

    def test_column(name: str) -> list[NDArray[np.uint8]]:
        data, missing = values_of(next(iter(by_column[name])).column, table)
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
