"""The SQL that gives a file's stored values the types and the meaning that a model expects."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from rulecast.errors import InputError
from rulecast.table.conforming import HUNDREDTHS_DIGITS, MISSING, category_codes
from rulecast.table.database import extent_of, literal
from rulecast.table.doubts import are_hundredths
from rulecast.table.forms import trimmed
from rulecast.table.schema import Column, Notation, Tick
from rulecast.table.spellings import Typed
from rulecast.table.words import SPACES, coded_days, coded_numbers

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation
    from duckdb.sqltypes import DuckDBPyType

_FLOATS = ("float", "double")
_PERIODS = {
    **{
        "Y": "to_years({}::INTEGER)",
        "3M": "to_months(3 * {}::INTEGER)",
        "M": "to_months({}::INTEGER)",
    },
    **{
        "D": "to_days({}::INTEGER)",
        "h": "to_hours({})",
        "m": "to_minutes({})",
        "s": "to_seconds({})",
    },
    **{
        "ms": "to_milliseconds({})",
        "us": "to_microseconds({})",
        "ns": "to_microseconds({} // 1000)",
    },
}


def stored_as_typed(
    cell: str, stored: "DuckDBPyType", duration: Tick | None, period: Tick | None
) -> Typed:
    """The SQL that gives a typed column as a data frame's would be read."""
    if tick := duration:
        per_day = np.timedelta64(1, "D") // np.timedelta64(1, cast(Any, tick))
        return Typed(f"{cell} / {per_day}::DOUBLE", Notation(tick=tick))
    if tick := period:
        return Typed(f"TIMESTAMP '1970-01-01' + {_PERIODS[tick].format(cell)}", Notation(tick=tick))
    if stored.id == "interval":
        return Typed(f"epoch({cell}) / 86400", Notation(tick="us"))
    if stored.id == "decimal":
        return Typed(_nearest_double(cell, cast(int, dict(stored.children)["scale"])))
    if stored.id.startswith("timestamp"):
        return Typed(f"{cell}::TIMESTAMP")
    if stored.id in _FLOATS:
        return Typed(f"CASE WHEN NOT isnan({cell}) THEN {cell} END")
    plain = stored.id.endswith(("int", "integer")) or stored.id in (
        "boolean",
        "date",
        "varchar",
    )
    return Typed(cell if plain else f"{cell}::VARCHAR")


def _nearest_double(decimal: str, scale: int) -> str:
    """A direct cast is quick, but may miss the nearest double if there are over 15 digits."""
    direct, spelled = f"{decimal}::DOUBLE", f"{decimal}::VARCHAR::DOUBLE"
    if scale > 15:
        return spelled
    return f"CASE WHEN abs({direct}) < 1e{15 - scale} THEN {direct} ELSE {spelled} END"


def as_values(raw: "DuckDBPyRelation", typed: Typed, column: Column) -> str:
    """Numbers or dates in the model's units, less its codes for a missing value."""
    sql, codes = typed.sql, column.notation.missing
    if column.kind in ("date", "datetime"):
        sql = f"({sql})::{'DATE' if column.kind == 'date' else 'TIMESTAMP'}"
        return _unless(f"{sql}::DATE - DATE '1970-01-01'", coded_days(codes), sql)
    sql = _unless(f"({sql})::DOUBLE", coded_numbers(codes), sql)
    if are_hundredths(typed.notation, column, partial(extent_of, raw, sql)):
        return f"round(({sql}) / 100, {HUNDREDTHS_DIGITS})"
    return sql


def with_codes(column: Column, codes: Sequence[str]) -> Column:
    own = column.notation
    return (
        replace(column, notation=replace(own, missing=(*own.missing, *codes))) if codes else column
    )


def _unless(value: str, codes: Sequence[float], sql: str) -> str:
    known = ", ".join(f"'{code}'::DOUBLE" for code in codes)
    return f"CASE WHEN {value} NOT IN ({known}) THEN {sql} END" if codes else sql


def as_categories(text: str, words: Sequence[str | None], column: Column, verbatim: bool) -> str:
    """The SQL that gives each of a column's distinct `words` the category that it stands for."""
    present = [word for word in words if word is not None]
    padded, cases = False, ""
    for word, code in zip(present, category_codes(present, column, verbatim), strict=True):
        if code == len(column.categories) and column.kind == "boolean":
            raise InputError(f"it holds {word!r}, but the model was fitted on true and false")
        bare = word.strip(SPACES)
        meant = (
            None
            if code == MISSING
            else column.categories[code]
            if code < len(column.categories)
            else word
        )
        padded |= word != bare
        if meant != bare:
            cases += f" WHEN {literal(word)} THEN {'NULL' if meant is None else literal(meant)}"
    rest = trimmed(text) if padded else text
    sql = f"CASE {text}{cases} ELSE {rest} END" if cases else rest
    return f"({sql})::BOOLEAN" if column.kind == "boolean" else sql
