"""All the rows, where they lie in this process: one block, whose searches the threads share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.search.blocks import Block, Facts, Loss
from rulecast.search.grid import Grid
from rulecast.search.passes import AllRows, Question, Result, Search
from rulecast.search.sample import Examples, Sample, blocks_of, evidence_of
from rulecast.table.lazy import LazyTable, Shelf
from rulecast.threads import Threads


class HeldRows(AllRows):
    def __init__(self, examples: Examples, sample: Sample, threads: Threads) -> None:
        table, target, weights, groups = examples[:4]
        spans = None if examples.times is None else blocks_of(examples.times)[None].astype(np.uint8)
        facts = Facts(target, weights, evidence_of(examples), groups, spans)
        values = Shelf(table).values if isinstance(table, LazyTable) else table.values.__getitem__
        self.grid = Grid(table, sample.table)
        self.block = Block(self.grid, self.grid.coded(table, threads), values, facts, threads)
        self.count, self.weight = table.rows, float(weights.sum())
        self.evidence = float(facts.evidence.sum(dtype=float))

    def summed(self, questions: Sequence[Question], loss: Loss | None = None) -> list[Any]:
        self.block.aim(loss)
        return self.block.threads.map(lambda question: question(self.block), questions)

    def run(self, searches: Iterable[Search[Result]], loss: Loss | None = None) -> list[Result]:
        """A pass costs nothing to start, so each search runs to its end while its rows are warm."""
        self.block.aim(loss)
        return self.block.threads.map(self._finish, searches)

    def groups(self, rows: NDArray[np.intp]) -> NDArray[np.int64] | None:
        return None if self.block.facts.groups is None else self.block.facts.groups[rows]

    def _finish(self, search: Search[Result]) -> Result:
        try:
            questions = next(search)
            while True:
                questions = search.send([question(self.block) for question in questions])
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
