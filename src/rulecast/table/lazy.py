"""Tables whose columns stay in their file until they are needed."""

import shutil
import tempfile
import weakref
from collections import UserDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.table.schema import Column, Table, Values

HEAD_ROWS = 2_000
MOST_PICKED = 100_000  # More rows than this are no sample, and stay in the file too.

Read = Callable[[str], Values]
Pick = Callable[[Sequence[Column], NDArray[Any]], Table]


class LazyValues(UserDict[str, Any]):
    """`read` gives one whole column, and `pick` some rows of many, as their columns say."""

    def __init__(self, columns: Sequence[Column], rows: int, read: Read, pick: Pick) -> None:
        super().__init__(dict.fromkeys(column.name for column in columns))
        self.read, self.pick = lru_cache(maxsize=1)(read), pick
        self.heads = pick(columns, np.arange(min(rows, HEAD_ROWS))).values

    def __getitem__(self, name: str) -> Values:
        return self.data[name] or self.read(name)


@dataclass(frozen=True)
class LazyTable(Table):
    """A table that draws a sample in one pass over its file, and holds no whole column for it."""

    values: LazyValues

    def converted(
        self, columns: tuple[Column, ...], conversions: Mapping[str, Callable[[Values], Values]]
    ) -> Table:
        def read(name: str) -> Values:
            return (
                conversions[name](self.values[name]) if name in conversions else self.values[name]
            )

        values = LazyValues(columns, self.rows, read, self.values.pick)
        return replace(self, columns=columns, values=values)

    def take(self, rows: slice | NDArray[Any]) -> Table:
        if isinstance(rows, slice):
            return super().take(rows)
        places = np.arange(self.rows, dtype=np.min_scalar_type(self.rows))[rows]
        if len(places) <= MOST_PICKED:
            return self.values.pick(self.columns, places)
        values = LazyValues(
            self.columns,
            len(places),
            lambda name: self.values[name].take(places),
            lambda columns, chosen: self.values.pick(columns, places[chosen]),
        )
        return LazyTable(self.columns, values, len(places))


class ScratchFile:
    """The path of a temporary file, which is deleted once nothing refers to this."""

    def __init__(self) -> None:
        self.folder = tempfile.mkdtemp(prefix="rulecast-")
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def __fspath__(self) -> str:
        return str(Path(self.folder) / "cells")

    __str__ = __fspath__


class Shelf:
    """Columns that are asked for again and again. Each is decoded once, and then kept on disk."""

    def __init__(self, table: Table) -> None:
        self.table, self.files = table, dict[str, list[ScratchFile | None]]()
        self._lock = Lock()

    def values(self, name: str) -> Values:
        with self._lock:
            if name not in self.files:
                self.files[name] = list(map(_saved, self.table.values[name]))
        arrays: Any = (file and np.load(str(file), "r") for file in self.files[name])
        return Values(*arrays)


def _saved(array: NDArray[Any] | None) -> ScratchFile | None:
    if array is None:
        return None
    with open(file := ScratchFile(), "wb") as stream:
        np.save(stream, array)
    return file


def head_of(table: Table, name: str) -> Values:
    """A column's first rows, without reading the rest."""
    if isinstance(table, LazyTable):
        return table.values.heads[name]
    values = table.values[name]
    return values if table.rows <= HEAD_ROWS else values.take(slice(HEAD_ROWS))
