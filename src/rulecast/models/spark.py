"""A Spark DataFrame as a source of a model's query."""

from collections.abc import Sequence
from typing import Any

from rulecast.rules.dialects import constant
from rulecast.table.cells import read_cells
from rulecast.table.conforming import conform
from rulecast.table.frames import positions_of
from rulecast.table.schema import Column


class SparkSource:
    dialect = "spark"

    def __init__(self, frame: Any) -> None:
        self.names: list[str] = frame.columns
        self.frame = frame.toDF(*(f"c{place}" for place in range(len(self.names))))
        self._types: list[str] = [kind for _, kind in frame.dtypes]

    def typed(self, columns: Sequence[Column], named: bool) -> list[str]:
        places = positions_of(columns, self.names, len(self.names), named)
        return [self._typed(place, column) for place, column in zip(places, columns, strict=True)]

    def period(self, name: str) -> str:
        (place,) = positions_of([Column(name, "category", 0)], self.names, len(self.names), True)
        return f"to_date(c{place})" if self._types[place].startswith("timestamp") else f"c{place}"

    def select(self, frame: Any, expressions: Sequence[str]) -> Any:
        return frame.selectExpr(*expressions)

    def totals(self, frame: Any, keys: Sequence[str], sums: Sequence[str], most: int) -> list[Any]:
        from pyspark.sql.functions import expr

        results = map(expr, ["count(*)", *map("sum({})".format, sums)])
        return list(frame.groupBy(*map(expr, keys)).agg(*results).limit(most).collect())

    def _typed(self, place: int, column: Column) -> str:
        stored, kind = f"c{place}", self._types[place]
        if column.kind in ("number", "integer") and kind in ("string", "boolean"):
            return f"CAST({stored} AS DOUBLE)"
        if column.kind != "category" or kind == "string":
            return stored
        # Spark's reader may have made 7 of "007": find the category that each value came from.
        text = f"CAST({stored} AS STRING)"
        distinct = self.frame.selectExpr(stored, f"{text} AS word").dropna().distinct().collect()
        codes = conform(read_cells([value for value, _ in distinct]), column).data.tolist()
        cases = "".join(
            f" WHEN '{word}' THEN {constant(column.categories[code], 'spark').sql('spark')}"
            for (_, word), code in zip(distinct, codes, strict=True)
            if code < len(column.categories) and "'" not in word and "\\" not in word
        )
        return f"CASE {text}{cases} WHEN 'NaN' THEN NULL ELSE {text} END"
