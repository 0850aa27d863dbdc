"""Work that is spread over threads, in steps too short for joblib to dispatch."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")
LONG_COLUMN = 15_000


class Threads(NamedTuple):
    """The caller's thread, and those of a pool."""

    size: int = 1
    pool: Executor | None = None

    def map(self, function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
        """The caller takes items too, which saves the wait for a thread to wake it."""
        if self.pool is None:
            return list(map(function, *arguments))
        calls = list(zip(*arguments, strict=False))
        items = enumerate(calls)
        results: dict[int, Result] = {}

        def work() -> None:
            try:
                for index, item in items:
                    results[index] = function(*item)
            finally:
                list(items)  # After an error or Ctrl-C, the others stop too.

        others = [self.pool.submit(work) for _ in range(min(self.size, len(calls)) - 1)]
        work()
        for other in others:
            if not other.cancel():
                other.result()
        return [results[index] for index in range(len(results))]

    def shares(self, count: int) -> list[slice]:
        """So many items, divided among the threads."""
        size = self.size
        return [slice(count * part // size, count * (part + 1) // size) for part in range(size)]

    def for_columns(self, rows: int) -> "Threads":
        """Work on a short column is mostly Python, in which threads only hinder each other."""
        return self if rows >= LONG_COLUMN else ALONE


ALONE = Threads()
