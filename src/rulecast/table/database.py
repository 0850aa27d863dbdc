"""DuckDB, set up to read the same on every machine, and the pieces of SQL that we give it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

FIRST_ROWS = 2048  # DuckDB's one batch: a look at these costs no pass over the file.
_HARMFUL_OPTIMIZERS = {
    "in_clause",  # Makes a join of a long IN list, after which threads' rows come in any order.
    "projection_pullup",  # Not in DuckDB 1.4. Its time grows as the square of the columns.
}


def connect(scratch: str = "") -> "DuckDBPyConnection":
    """A database in memory, which may spill to the folder `scratch`."""
    import duckdb  # Most data frames never need it.

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,
            "temp_directory": scratch,
        }
    )
    known = {name for (name,) in connection.execute("FROM duckdb_optimizers()").fetchall()}
    connection.execute(f"SET disabled_optimizers = '{','.join(known & _HARMFUL_OPTIMIZERS)}'")
    connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")  # Not the locale's.
    return connection.execute("SET enable_progress_bar = false")


def literal(text: str) -> str:
    """Text as a DuckDB string. Bound parameters would import pandas, which takes a while."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def listed(words: Iterable[str]) -> str:
    return ", ".join(map(literal, words))


def matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {literal(pattern)})"


def extent_of(rows: "DuckDBPyRelation", number: str) -> tuple[float, float] | None:
    """The least and the greatest finite value of an expression, if it has any."""
    finite = rows.project(f"({number})::DOUBLE AS number").filter("isfinite(number)")
    ((low, high),) = finite.aggregate("min(number), max(number)").fetchall()
    return None if low is None else (low, high)
