"""All the rows of a large table, of which a search sees only sums.

A *question* is plain data that turns one block of rows into sums. A *search* is a generator: it
yields the questions that it has for one pass, is sent their sums over all blocks, and returns what
it found. Where a pass is slow to start, as on a cluster, many searches share each one.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rulecast.search.blocks import Block, Loss
from rulecast.search.grid import Grid

Result = TypeVar("Result")
Question = Callable[[Block], Any]  # It gives what `+` can add, or a tuple of such.
Search = Generator[Sequence[Question], list[Any], Result]

MOST_BYTES = 2**26  # Of the histograms in one pass.


class AllRows(ABC):
    grid: Grid
    count: int
    weight: float  # The sum of the rows' weights,
    evidence: float  # and of their evidence.

    @abstractmethod
    def summed(self, questions: Sequence[Question], loss: Loss | None = None) -> list[Any]:
        """One pass. Questions on slopes need the `loss` that gives them."""

    def run(self, searches: Iterable[Search[Result]], loss: Loss | None = None) -> list[Result]:
        """What each search finds. They go in step, and take as many passes as the longest."""
        waiting, results = deque(enumerate(searches)), dict[int, Result]()
        room = max(MOST_BYTES // (len(self.grid.features) * 256 * 16), 16)
        answered: deque[tuple[int, Search[Result], Any]] = deque()
        while answered or waiting:
            asking: list[tuple[int, Search[Result], Sequence[Question]]] = []
            while answered or (waiting and len(asking) < room):
                place, search, sums = answered.popleft() if answered else (*waiting.popleft(), None)
                try:
                    asking.append((place, search, search.send(sums)))  # type: ignore[arg-type]
                except StopIteration as end:
                    results[place] = end.value
            questions = [one for *_, own in asking for one in own]
            answers = iter(self.summed(questions, loss) if questions else ())
            answered += ((at, one, [next(answers) for _ in own]) for at, one, own in asking)
        return [results[place] for place in range(len(results))]

    def ids(self, rows: NDArray[np.intp]) -> NDArray[np.int64]:
        """What the blocks call these rows of the task's examples."""
        return rows

    @abstractmethod
    def groups(self, rows: NDArray[np.intp]) -> NDArray[np.int64] | None:
        """What they call those rows' groups."""


class Elsewhere(NamedTuple):
    """The rows that stay in an engine, while a task's examples are a sample of them."""

    rows: AllRows
    voters: NDArray[np.intp]  # The examples that were drawn with no regard to what they hold.
    weighted: bool  # Whether the rows' own weights differ.
    known: dict[Any, Any]  # Answers that may be wanted again.


def added(first: Any, second: Any) -> Any:
    """The sum of two blocks' answers."""
    if type(first) in (tuple, list):
        return type(first)(map(added, first, second))
    return first + second
