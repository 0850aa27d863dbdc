"""A Spark DataFrame: cached where it lies, and passed over by Spark's own workers."""

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from importlib.metadata import distributions
from typing import Any
from uuid import uuid4

import pyarrow as pa

from rulecast.errors import InputError
from rulecast.remote.engine import LAST, Parts, in_blocks
from rulecast.search.passes import added
from rulecast.table.frames import as_table, require_distinct
from rulecast.table.schema import Table

FAN = 16  # No task, and not the driver, adds up the sums of more tasks than this.

Batches = Iterable[pa.RecordBatch]


@contextmanager
def spark_engine(frame: Any) -> Iterator["SparkEngine"]:
    with ExitStack() as stack:
        yield SparkEngine(frame, stack)


class SparkEngine:
    def __init__(self, frame: Any, stack: ExitStack) -> None:
        """The `stack` undoes all that it does to the session."""
        self.names, self.session, self._stack = frame.columns, frame.sparkSession, stack
        require_distinct(self.names, self.names)
        self.is_text = [own.startswith(("string", "varchar", "char")) for _, own in frame.dtypes]
        self.view = f"rulecast_{uuid4().hex}"
        frame = frame.toDF(*(f"c{place}" for place in range(len(self.names))))
        # A collation would merge categories that differ.
        cells = [
            f"CAST({name} AS STRING) AS {name}" if text else name
            for name, text in zip(frame.columns, self.is_text, strict=True)
        ]
        frame = self._cached(frame.selectExpr(*cells, "monotonically_increasing_id() AS id"))
        frame.createTempView(self.view)
        stack.callback(self.session.catalog.dropTempView, self.view)

    def hash(self, cells: Sequence[str]) -> str:
        """Spark's own hash passes over a missing cell, and so loses its place."""
        return f"xxhash64({', '.join(f'{cell}, isnull({cell})' for cell in cells)})"

    def ask(self, query: str) -> pa.Table:
        return self.session.sql(query).toArrow()

    def table(self, query: str) -> Table:
        return as_table(self.ask(query).select(range(len(self.names))).rename_columns(self.names))

    def store(self, query: str, code: Callable[[pa.Table], Parts], rows: int, size: int) -> None:
        self._require_workers()
        # The high bits of an ID number its partition.
        (last,) = self.ask(f"SELECT max(id) FROM {self.view}")[0].to_pylist()
        self._tasks = min(1 + (last >> 33), -(-rows // size))
        frame = self.session.sql(query).coalesce(self._tasks)
        coded = frame.mapInArrow(partial(_coded, code, size), "part string, data binary")
        self._blocks = self._cached(coded)

    def summed(self, parts: Sequence[str], answer: Callable[[Parts], Any]) -> Any:
        wanted, tasks = self._blocks.where(self._blocks.part.isin(*parts)), self._tasks
        sums = wanted.mapInArrow(partial(_answered, answer), "data binary")
        while tasks > FAN:
            tasks = -(-tasks // FAN)
            sums = sums.repartition(tasks).mapInArrow(_added, "data binary")
        return reduce(added, _unpacked(sums.toArrow().to_batches()))

    def _cached(self, frame: Any) -> Any:
        self._stack.callback(frame.unpersist)
        return frame.persist()

    def _require_workers(self) -> None:
        context = (
            None if ".connect." in type(self.session).__module__ else self.session.sparkContext
        )
        here = context and context.master.partition("[")[0] == "local"
        if context and here and "PYSPARK_PYTHON" not in os.environ:
            # Spark would start whichever python3 is on the PATH.
            self._stack.callback(setattr, context, "pythonExec", context.pythonExec)
            context.pythonExec = sys.executable

        def released(_: Any) -> Any:  # Nested, so that it travels whole.
            from importlib import import_module

            import pyarrow as pa

            try:
                found = import_module("rulecast.remote.spark").release()
            except ImportError as error:
                found = f"none ({error})"
            yield pa.record_batch({"release": [found]})

        asked = self.session.range(1, numPartitions=1).mapInArrow(released, "release string")
        if (theirs := asked.first().release) != release():
            raise InputError(
                f"Spark's workers pass over the rows, so they need rulecast {release()} too, and"
                f" they have {theirs}. Install it there, or name their Python in PYSPARK_PYTHON"
            )


def release() -> str:
    return next((one.version for one in distributions(name="rulecast")), "of an unknown version")


def _coded(code: Callable[[pa.Table], Parts], size: int, batches: Batches) -> Batches:
    for block in in_blocks(batches, size):
        for part, data in code(block).items():
            yield pa.record_batch({"part": [part], "data": [data]})


def _answered(answer: Callable[[Parts], Any], batches: Batches) -> Batches:
    def blocks() -> Iterator[Parts]:
        parts = {}
        for batch in batches:
            for part, data in zip(batch["part"].to_pylist(), batch["data"], strict=True):
                parts[part] = data.as_buffer()
                if part == LAST:
                    yield parts
                    parts = {}

    return _packed(map(answer, blocks()))


def _added(batches: Batches) -> Batches:
    return _packed(_unpacked(batches))


def _packed(answers: Iterator[Any]) -> Batches:
    for first in answers:  # A partition may have none.
        yield pa.record_batch({"data": [pickle.dumps(reduce(added, answers, first))]})


def _unpacked(batches: Batches) -> Iterator[Any]:
    return (pickle.loads(data.as_buffer()) for batch in batches for data in batch["data"])
