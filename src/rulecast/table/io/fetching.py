"""The columns of a DuckDB relation as cells, with no Python string for each row of a long one."""

from itertools import chain
from typing import Any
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
        return list(_plain(relation).values())
    held = f"held_{uuid4().hex}"
    relation.create(held)  # So that the file is read once.
    relation, found = connection.table(held), {}
    if (rows := relation.count("*").fetchall()[0][0]) > FEW_ROWS:
        for name in types:
            if types[name] == "varchar":
                text = connection.sql(f"SELECT rowid AS place, {name} AS cell FROM {held}")
                found[name] = coded(connection, text, rows)
    if rest := [name for name in types if name not in found]:
        found |= _plain(relation.project(", ".join(rest)))
    connection.execute(f"DROP TABLE {held}")
    return [found[name] for name in types]


def _plain(relation: DuckDBPyRelation) -> dict[str, Cells]:
    arrays = arrays_of(relation)
    return {name: read_cells(arrays.pop(name)) for name in list(arrays)}


def arrays_of(relation: DuckDBPyRelation) -> dict[str, Any]:
    """Whole numbers of 128 bits come as text, since NumPy would round them."""
    types = dict(zip(relation.columns, relation.types, strict=True))
    if long := {name for name, kind in types.items() if kind.id == "hugeint"}:
        selected = (f"{name}::VARCHAR AS {name}" if name in long else name for name in types)
        relation = relation.project(", ".join(selected))
    arrays: dict[str, Any] = relation.fetchnumpy()
    return arrays | {name: arrays[name].astype(str) for name in long}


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
