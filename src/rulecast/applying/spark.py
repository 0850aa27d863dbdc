"""A Spark DataFrame as a source of a model's query."""

from collections.abc import Sequence
from typing import Any

from rulecast.errors import InputError
from rulecast.sql.dialects import EXACT_WHOLE
from rulecast.sql.engines import engine_for
from rulecast.sql.inputs import read, without_codes
from rulecast.table.doubts import are_hundredths
from rulecast.table.frames import positions_of
from rulecast.table.schema import Column, Notation

_ENGINE = engine_for("spark")
_WHOLE = ("tinyint", "smallint", "int", "bigint")
_NUMBERS = (*_WHOLE, "float", "double", "decimal", "boolean")
_MOMENTS = ("date", "timestamp", "timestamp_ntz")
_TEXT = ("string", "varchar", "char", "void")


class SparkSource:
    dialect = "spark"

    def __init__(self, frame: Any) -> None:
        self.names: list[str] = frame.columns
        self.frame = frame.toDF(*(f"c{place}" for place in range(len(self.names))))
        self._types = [kind.replace("(", " ").split()[0] for _, kind in frame.dtypes]

    def typed(self, columns: Sequence[Column], named: bool) -> list[str]:
        places = positions_of(columns, self.names, len(self.names), named)
        return [self._typed(place, column) for place, column in zip(places, columns, strict=True)]

    def period(self, name: str) -> str:
        (place,) = positions_of([Column(name, "category", 0)], self.names, len(self.names), True)
        dated = self._types[place] in _MOMENTS
        return self._typed(place, Column(name, "date", place)) if dated else f"c{place}"

    def select(self, frame: Any, expressions: Sequence[str]) -> Any:
        return frame.selectExpr(*expressions)

    def totals(self, frame: Any, keys: Sequence[str], sums: Sequence[str], most: int) -> list[Any]:
        from pyspark.sql.functions import expr

        results = map(expr, ["count(*)", *map("sum({})".format, sums)])
        return list(frame.groupBy(*map(expr, keys)).agg(*results).limit(most).collect())

    def _typed(self, place: int, column: Column) -> str:
        stored, kind, notation = f"c{place}", self._types[place], column.notation
        try:
            _require_fit(kind, column)
            if notation.unit == "%":
                are_hundredths(Notation(), column, lambda: self._bare_extent(stored, column))
        except InputError as error:
            raise InputError(f"column {column.name!r}: {error}") from None
        if column.kind == "integer" and kind in _WHOLE and not notation.tick:
            return str(without_codes(column, stored, _ENGINE))  # A double would round a huge one.
        huge = not column.span or max(map(abs, column.span)) >= EXACT_WHOLE
        exact = column.kind == "integer" and huge and kind in (*_TEXT, "decimal")
        return str(read(column, stored, _ENGINE, exact=exact))

    def _bare_extent(self, stored: str, column: Column) -> tuple[float, float] | None:
        """The range of the finite numbers that are not written with a percent sign."""
        bare = self.frame.where(f"NOT CONTAINS({_ENGINE.text(stored)}, '%')")
        values = bare.selectExpr(f"{read(column, stored, _ENGINE)} AS value")
        finite = values.where("ABS(value) < DOUBLE('Infinity')")
        low, high = finite.selectExpr("min(value)", "max(value)").first()
        return None if low is None else (low, high)


def _require_fit(kind: str, column: Column) -> None:
    """Refuse now a type that could only fail later, deep inside a job."""
    counted = column.notation.tick is not None
    fitting: tuple[str, ...] = _NUMBERS
    if column.kind in ("number", "integer") and counted:
        fitting += ("interval",)
    elif column.kind in ("date", "datetime"):
        fitting = _MOMENTS + _NUMBERS * counted
    if column.kind != "category" and kind not in (*fitting, *_TEXT):
        raise InputError(f"its type is {kind}, but the model was fitted on {column.kind}s")
