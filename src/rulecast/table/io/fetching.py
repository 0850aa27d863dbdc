"""The columns of a DuckDB relation as cells, with no Python string for each row of a long one."""

from collections.abc import Mapping
from itertools import chain
from uuid import uuid4

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from rulecast.table.cells import Cells, empty_cells, mask_or_none, read_cells
from rulecast.table.schema import Values

FEW_ROWS = 100_000  # Up to here, Python encodes text sooner than a query for each column.
_BATCH_ROWS = 100_000  # Ctrl-C is heard between batches.


def fetch_cells(
    connection: DuckDBPyConnection, relation: DuckDBPyRelation, long: bool = True
) -> list[Cells]:
    """Each column of a relation whose names need no quotes."""
    types = dict(zip(relation.columns, (kind.id for kind in relation.types), strict=True))
    if not long or "varchar" not in types.values():
        return list(_plain(relation, types).values())
    held = f"held_{uuid4().hex}"
    relation.create(held)  # So that the file is read once.
    relation, found = connection.table(held), {}
    if (rows := relation.count("*").fetchall()[0][0]) > FEW_ROWS:
        for name in types:
            if types[name] == "varchar":
                text = connection.sql(f"SELECT rowid AS place, {name} AS cell FROM {held}")
                found[name] = coded(connection, text, rows)
    if rest := {name: kind for name, kind in types.items() if name not in found}:
        found |= _plain(relation, rest)
    connection.execute(f"DROP TABLE {held}")
    return [found[name] for name in types]


def _plain(relation: DuckDBPyRelation, types: Mapping[str, str]) -> dict[str, Cells]:
    long = {name for name in types if types[name] == "hugeint"}  # NumPy would round these.
    selected = [f"{name}::VARCHAR AS {name}" if name in long else name for name in types]
    if selected != relation.columns:  # Binding thousands of columns again would take seconds.
        relation = relation.project(", ".join(selected))
    arrays = relation.fetchnumpy()
    return {
        name: read_cells(arrays.pop(name).astype(str) if name in long else arrays.pop(name))
        for name in types
    }


def coded(connection: DuckDBPyConnection, text: DuckDBPyRelation, rows: int) -> Cells:
    """Categories from a relation of each row's `place` and `cell`, which is read twice."""
    words = f"words_{uuid4().hex}"
    text.filter("cell IS NOT NULL").project("cell AS word").distinct().order("word").create(words)
    connection.execute(f"FROM {words}")
    batches = iter(lambda: [word for (word,) in connection.fetchmany(_BATCH_ROWS)], [])
    categories = tuple(chain.from_iterable(batches))
    numbered = connection.sql(f"SELECT word, rowid::INTEGER AS code FROM {words}")
    found = text.join(numbered, "cell = word").project("place, code").fetchnumpy()
    connection.execute(f"DROP TABLE {words}")
    codes, missing = np.zeros(rows, np.int32), np.ones(rows, np.bool_)
    codes[found["place"]], missing[found["place"]] = found["code"], False
    if not categories:
        return empty_cells(rows)
    return Cells("category", Values(codes, mask_or_none(missing)), categories)
