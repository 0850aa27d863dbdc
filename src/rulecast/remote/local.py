"""A DuckDB relation or a Polars LazyFrame: run once into a file, which DuckDB then queries."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa

from rulecast.remote.engine import Parts, in_blocks
from rulecast.search.passes import added
from rulecast.table.engines import spooled
from rulecast.table.files import as_declared
from rulecast.table.io.open_table import open_table
from rulecast.table.io.table_file import ROW_NUMBER, TableFile
from rulecast.table.schema import Column, Table
from rulecast.table.spellings import Typed

BATCH_ROWS = 8192


@contextmanager
def local_engine(frame: Any) -> Iterator["LocalEngine"]:
    with spooled(frame) as path, open_table(path) as file:
        yield LocalEngine(file, path.parent / "blocks")


class LocalEngine:
    view = "given"

    def __init__(self, file: TableFile, blocks: Path, known: Sequence[Column] = ()) -> None:
        """The blocks go into the file `blocks`, and a pass holds one at a time.

        The columns that are `known` are read as a model remembers them.
        """
        self.file, self.names, self.path = file, file.names, blocks
        read = file.expressions(known, True) if known else {}
        self._typed = file.inferred(file.names, list(read))
        self._typed |= {name: Typed(sql) for name, sql in read.items()}
        cells = {f"c{place}": one.sql for place, one in enumerate(self._typed.values())}
        numbered = file.select(cells | {"id": ROW_NUMBER})
        numbered.create_view(self.view)
        self.is_text = [kind.id == "varchar" for kind in numbered.types[:-1]]
        self._places: list[dict[str, tuple[int, int]]] = []  # Each part's start and length.

    def hash(self, cells: Sequence[str]) -> str:
        return f"CAST(hash(hash({', '.join(cells)})) >> 1 AS BIGINT)"

    def ask(self, query: str) -> pa.Table:
        return pa.table(self.file.connection.sql(query))

    def table(self, query: str) -> Table:
        part = replace(self.file, raw=self.file.connection.sql(query), most_rows=1)
        table = part.fetch({name: f"c{place}" for place, name in enumerate(self.names)})
        return as_declared(table, self.file, self._typed)

    def store(self, query: str, code: Callable[[pa.Table], Parts], rows: int, size: int) -> None:
        relation = self.file.connection.sql(query)
        read = getattr(relation, "to_arrow_reader", None) or relation.fetch_arrow_reader
        with open(self.path, "wb") as stream:
            for block in in_blocks(read(min(BATCH_ROWS, size)), size):
                parts = code(block).items()
                self._places.append({key: (stream.tell(), stream.write(own)) for key, own in parts})

    def summed(self, parts: Sequence[str], answer: Callable[[Parts], Any]) -> Any:
        def read(start: int, length: int) -> bytes:
            stream.seek(start)
            return stream.read(length)

        with open(self.path, "rb") as stream:
            blocks = ({key: read(*own[key]) for key in parts if key in own} for own in self._places)
            return reduce(added, map(answer, blocks))
