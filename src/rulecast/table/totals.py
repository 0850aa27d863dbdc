"""A spreadsheet's row of totals, which would pass for a row of data."""

from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

TOTAL_WORDS = ("total", "total:", "totals", "grand total", "sum")
IS_TOTAL = f"lower(trim(c0)) IN {TOTAL_WORDS}"


def is_sum_of_others(raw: "DuckDBPyRelation") -> bool:
    """Whether the one row that starts with such a word sums a column, or alone leaves one empty.

    The word is not enough: a loss may be total or partial.
    """
    own, others = "FILTER (total)", "FILTER (NOT total)"
    number = "TRY_CAST(replace(cell, ',', '.') AS DOUBLE)"
    query = f"""
        WITH flagged AS (SELECT *, {IS_TOTAL} AS total FROM totalled WHERE c0 IS NOT NULL)
        SELECT count(*) {others} > 1 AND (
            (count(cell) {own} = 0 AND count(cell) {others} = count(*) {others})
            OR abs(sum({number}) {others} / sum({number}) {own} - 1) < 1e-9
        )
        FROM flagged UNPIVOT INCLUDE NULLS (cell FOR place IN (COLUMNS(* EXCLUDE total)))
        GROUP BY place"""
    by_column = cast("DuckDBPyRelation", raw.query("totalled", query))
    return any(found for (found,) in by_column.fetchall())
