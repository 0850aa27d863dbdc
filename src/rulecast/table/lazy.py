"""Columns that stay in their file until they are needed."""

from collections import UserDict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from rulecast.table.schema import Values


class LazyValues(UserDict[str, Any]):
    """A table's values, of which those named in `stored` are read on each use but the last few."""

    def __init__(
        self, held: dict[str, Values], stored: Iterable[str], read: Callable[[str], Values]
    ) -> None:
        super().__init__(dict.fromkeys(stored) | held)
        self._read = lru_cache(maxsize=2)(read)

    def __getitem__(self, name: str) -> Values:
        return self.data[name] or self._read(name)
