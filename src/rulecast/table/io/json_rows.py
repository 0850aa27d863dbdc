"""JSON: an object for each row, on lines of their own or in an array."""

import json
import re
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from rulecast.errors import InputError
from rulecast.table.database import listed
from rulecast.table.io.layout import MAX_LINE_BYTES, local

# Below a comment or a fence it is JSON too, though malformed.
STARTS_JSON = r'((#|//|```).*\n)*\s*(\[\s*([\[{]|\]\s*$)|\{\s*("[^"\n]*"\s*:|\}))'
_INTEGERS = ("BIGINT", "UBIGINT", "HUGEINT")


def read_records(
    connection: DuckDBPyConnection, path: Path, scratch: Path
) -> tuple[DuckDBPyRelation, list[str]]:
    """The rows and their names. A string stays text, and a nested value is its JSON.

    DuckDB's `read_json` would make dates of strings, and take the keys `x` and `X` for one.
    """
    if rows := _rows_inside(path):
        (path := scratch / "rows.json").write_text(json.dumps(rows), encoding="utf-8")
    objects = connection.sql(f"FROM read_json_objects({local(path)}, hive_partitioning = false)")
    # In one thread, so that the keys come in the order of the file.
    connection.execute("SET threads = 1")
    ((structure,),) = objects.aggregate("json_group_structure(json)").fetchall()
    connection.execute("RESET threads")
    kinds = json.loads(structure or "null")
    if not isinstance(kinds, dict) or not kinds:
        raise InputError("it is JSON, but it does not hold an object for each row")
    pointers = listed("/" + name.replace("~", "~0").replace("/", "~1") for name in kinds)
    texts = objects.project(f"json_extract_string(json, [{pointers}]) AS cells")
    cells = [f"cells[{place}]" for place in range(1, len(kinds) + 1)]
    tests = (f"count({cell}) = count(TRY_CAST({cell} AS BIGINT))" for cell in cells)
    (short,) = texts.aggregate(", ".join(tests)).fetchall()
    selected = []
    for place, kind in enumerate(kinds.values()):
        if kind in _INTEGERS:
            kind = "BIGINT" if short[place] else "HUGEINT"
        elif kind not in ("DOUBLE", "BOOLEAN"):
            kind = "VARCHAR"
        selected.append(f"{cells[place]}::{kind} AS c{place}")
    return texts.project(", ".join(selected)), list(kinds)


def _rows_inside(path: Path) -> list[dict[str, Any]]:
    """The rows of one object that holds a whole table, as pandas and web services write it."""
    with path.open(encoding="utf-8") as text:
        start = text.read(MAX_LINE_BYTES).strip()
    if not start.startswith("{") or re.search(r"\}\s*\n\{", start):  # An array, or many objects.
        return []
    whole = path.read_text(encoding="utf-8").strip()
    first, end = json.JSONDecoder().raw_decode(whole)
    match first if end == len(whole) else None:
        case {"columns": list(names), "data": list(rows)}:
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        case {"data": [dict(), *_] as rows}:
            return list(rows)
        case dict(columns) if all(isinstance(cells, list) for cells in columns.values()):
            lists = list(columns.values())
            if len(lists) == 1 and all(isinstance(row, dict) for row in lists[0]):
                return list(lists[0])
            return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
        case dict(columns) if all(isinstance(cells, dict) for cells in columns.values()):
            labels = dict.fromkeys(label for cells in columns.values() for label in cells)
            return [{name: columns[name].get(label) for name in columns} for label in labels]
    return []
