"""The lazy frames of DuckDB, Polars and Spark: how to tell one, and the first two as files."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rulecast.errors import InputError
from rulecast.table.frames import require_distinct
from rulecast.table.schema import Table

HELD_CELLS = 1_000_000  # Up to here, reading column by column would save nothing.


def is_spark(source: Any) -> bool:
    return type(source).__module__.startswith("pyspark.sql")


def is_lazy(source: Any) -> bool:
    kinds = ("polars", "LazyFrame"), ("duckdb", "DuckDBPyRelation")
    known = (getattr(sys.modules.get(module), name, ()) for module, name in kinds)
    return is_spark(source) or isinstance(source, tuple(known))


@contextmanager
def spooled(frame: Any) -> Iterator[Path]:
    """DuckDB or Polars runs the frame's query once, into a file that lasts as long as the block.

    A second run might give other rows, or the same in another order.
    """
    names = (
        frame.collect_schema().names() if hasattr(type(frame), "sink_parquet") else frame.columns
    )
    require_distinct(names, names)
    with TemporaryDirectory(prefix="rulecast-") as folder:
        path = Path(folder) / "rows.parquet"
        try:
            if hasattr(type(frame), "sink_parquet"):
                frame.sink_parquet(path)
            else:
                frame.write_parquet(str(path))
            yield path
        except InputError as error:  # The user knows of no file.
            message = str(error).replace(f"{path} has a header but", "the table has")
            error.args = (message.replace(str(path), "the table"),)
            raise


@contextmanager
def streamed(frame: Any, kept: Collection[str] | None) -> Iterator[Table]:
    """A table for as long as the block lasts. `kept` is as in `read_table`."""
    from rulecast.table.files import read_table

    with spooled(frame) as path:
        yield read_table(path, kept=kept, held_cells=HELD_CELLS)
