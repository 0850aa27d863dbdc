"""What a fit asks of the engine that holds a table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import pyarrow as pa

from rulecast.table.schema import Table

Parts = Mapping[str, bytes]  # A block of rows, as it is stored. A pass reads only some parts.
LAST = "last"  # Each block has a part of this name, after all others.


class Engine(Protocol):
    """Its SQL sees a table called `view`. That has the user's columns as c0, c1 and so on, and an
    `id` that rises with the order of the rows. Every query sees the same rows.
    """

    view: str
    names: list[str]
    is_text: list[bool]

    def hash(self, cells: Sequence[str]) -> str:
        """The SQL for a BIGINT that is equal where all these cells are."""

    def ask(self, query: str) -> pa.Table: ...

    def table(self, query: str) -> Table:
        """The user's columns, from a query that gives them all."""

    def store(self, query: str, code: Callable[[pa.Table], Parts], rows: int, size: int) -> None:
        """Keep a query's `rows`, coded in blocks of about this `size`."""

    def summed(self, parts: Sequence[str], answer: Callable[[Parts], Any]) -> Any:
        """The sum of the answers of all blocks. Both functions may travel by pickle."""


def in_blocks(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        if (rows := rows + len(batch)) >= size:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
    if rows:
        yield pa.Table.from_batches(waiting)
