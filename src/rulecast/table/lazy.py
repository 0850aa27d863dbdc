"""Columns that stay in their file until they are needed."""

from collections import UserDict
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from rulecast.table.schema import Table, Values

HEAD_ROWS = 2_000


class LazyValues(UserDict[str, Any]):
    """A table's values. Of the columns in `heads` only the first rows are held; `read` has all."""

    def __init__(
        self, held: dict[str, Values], heads: Mapping[str, Values], read: Callable[[str], Values]
    ) -> None:
        super().__init__(dict.fromkeys(heads) | held)
        self.heads = heads
        self._read = lru_cache(maxsize=1)(read)

    def __getitem__(self, name: str) -> Values:
        return self.data[name] or self._read(name)


def head_of(table: Table, name: str) -> Values:
    """A column's first rows, without reading the rest."""
    if isinstance(table.values, LazyValues) and name in table.values.heads:
        return table.values.heads[name]
    data, missing = table.values[name]
    return Values(data[:HEAD_ROWS], None if missing is None else missing[:HEAD_ROWS])
