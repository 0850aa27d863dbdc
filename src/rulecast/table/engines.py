"""The lazy frames of DuckDB, Polars and Spark, as tables that are never in memory whole."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rulecast.errors import InputError
from rulecast.table.frames import require_distinct
from rulecast.table.schema import Table

HELD_CELLS = 1_000_000  # Up to here, reading column by column would save nothing.
MOST_CELLS = 2_000_000_000  # Of a larger Spark DataFrame, the cluster draws so many.


def is_spark(source: Any) -> bool:
    return type(source).__module__.startswith("pyspark.sql")


def is_lazy(source: Any) -> bool:
    kinds = ("polars", "LazyFrame"), ("duckdb", "DuckDBPyRelation")
    known = (getattr(sys.modules.get(module), name, ()) for module, name in kinds)
    return is_spark(source) or isinstance(source, tuple(known))


@contextmanager
def spooled(frame: Any) -> Iterator[Path]:
    """The engine runs the frame's query once, into Parquet files that last as long as the block.

    A second run might give other rows, or the same in another order.
    """
    names = (
        frame.collect_schema().names() if hasattr(type(frame), "sink_parquet") else frame.columns
    )
    require_distinct(names, names)
    with TemporaryDirectory(prefix="rulecast-") as folder:
        path = Path(folder) / "rows.parquet"
        try:
            if is_spark(frame):
                (_write_here if _is_local(frame) else _send_here)(frame, path)
            elif hasattr(type(frame), "sink_parquet"):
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

    notes = []
    if is_spark(frame) and (cells := frame.count() * len(frame.columns)) > MOST_CELLS:
        frame = frame.sample(fraction=MOST_CELLS / cells, seed=0)
        notes.append(f"Spark drew {MOST_CELLS / cells:.2%} of the rows; all figures are on those.")
    with spooled(frame) as path:
        table = read_table(path, kept=kept, held_cells=HELD_CELLS)
        yield replace(table, notes=(*table.notes, *notes))


def _is_local(frame: Any) -> bool:
    remote = ".connect." in type(frame).__module__
    return not remote and frame.sparkSession.sparkContext.master.partition("[")[0] == "local"


def _write_here(frame: Any, path: Path) -> None:
    frame.write.parquet(f"file://{path.as_posix()}")


def _send_here(frame: Any, path: Path) -> None:
    """A cluster cannot see this disk. Its workers encode the rows, a partition at a time."""

    def encode(batches: Any) -> Any:  # Nested, so that the workers need no rulecast.
        import pyarrow as pa
        import pyarrow.parquet as pq

        def packed(group: list[Any]) -> Any:
            pq.write_table(pa.Table.from_batches(group), stream := pa.BufferOutputStream())
            return pa.record_batch({"file": [stream.getvalue().to_pybytes()]})

        group = []
        for batch in batches:
            group.append(batch)
            if sum(one.nbytes for one in group) > 2**26:
                yield packed(group)
                group = []
        if group:
            yield packed(group)

    path.mkdir()
    for number, row in enumerate(frame.mapInArrow(encode, "file binary").toLocalIterator()):
        (path / f"{number:09}.parquet").write_bytes(row.file)
    if not any(path.iterdir()):
        raise InputError("the table has no rows")
