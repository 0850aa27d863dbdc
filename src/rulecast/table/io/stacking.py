"""A wide, short table as one long column: DuckDB pays far more for a column than for a cell."""

import re
from collections import defaultdict
from collections.abc import Mapping
from uuid import uuid4

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from rulecast.table.cells import Cells, read_cells
from rulecast.table.io.fetching import arrays_of

MANY_COLUMNS = 200
MOST_ROWS = 10_000  # Longer columns earn their price.
_COLUMN = re.compile(r"('[^']*')|\bc(\d+)\b")  # Outside a string.


class Stacks:
    """For each type of the columns c0, c1 and so on: their cells in one table, row after row."""

    def __init__(self, connection: DuckDBPyConnection, raw: DuckDBPyRelation) -> None:
        self._connection, self._raw, self._tables = connection, raw, dict[str, DuckDBPyRelation]()
        self._types, self._places = list(map(str, raw.types)), defaultdict(list)
        for place, kind in enumerate(self._types):
            self._places[kind].append(place)

    def of(self, kind: str) -> DuckDBPyRelation:
        """Each `cell`, and its column's `rank` among those of the type."""
        if kind not in self._tables:
            cells = ", ".join(f"c{place}" for place in self._places[kind])
            rows, name = self._raw.project(f"[{cells}] AS cells"), f"stack_{uuid4().hex}"
            long = rows.project("unnest(range(len(cells)))::INTEGER AS rank, unnest(cells) AS cell")
            long.create(name)
            self._tables[kind] = self._connection.table(name)
        return self._tables[kind]

    def fetch(self, expressions: Mapping[str, str]) -> dict[str, Cells]:
        """Those of these expressions that read one column each. Alike ones share a query."""
        alike: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for name, sql in expressions.items():
            if len(places := {int(place) for _, place in _COLUMN.findall(sql) if place}) == 1:
                shape = _COLUMN.sub(lambda match: match[1] or "cell", sql)
                alike[shape, self._types[min(places)]][min(places)] = name
        found = {}
        for (shape, kind), names in alike.items():
            chosen = "".join("01"[place in names] for place in self._places[kind])
            own = self.of(kind).filter(f"get_bit('{chosen}'::BIT, rank) = 1")
            (array,) = arrays_of(own.project(f"{shape} AS cell")).values()
            for rank, place in enumerate(sorted(names)):
                found[names[place]] = read_cells(array[rank :: len(names)].copy())
        return found
