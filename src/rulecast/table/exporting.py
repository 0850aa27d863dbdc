"""A DuckDB relation written to a file of the kind that its name says."""

import datetime as dt
import math
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation, IOException, OutOfMemoryException

from rulecast.errors import InputError
from rulecast.table.spellings import literal
from rulecast.writing import PathLike, atomic_path

MEMORY = "512MB"
GROUP_CELLS = 2_000_000  # Each thread holds a whole row group of a Parquet file.
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS, CELL_DIGITS = 1_048_575, 16_384, 32_767, 15

_TEXT_FORMATS = {
    ".csv": "FORMAT csv, HEADER",
    ".tsv": "FORMAT csv, HEADER, DELIMITER '\t'",
    ".json": "FORMAT json, ARRAY",
}
_FORMATS = {
    **_TEXT_FORMATS,
    **{f"{ending}.gz": f"{form}, COMPRESSION gzip" for ending, form in _TEXT_FORMATS.items()},
    ".parquet": "FORMAT parquet",
}


def ending_of(path: PathLike) -> str:
    """The ending that decides a file's format. A name with none, such as a pipe's, means CSV."""
    for ending in (*_FORMATS, ".xlsx"):
        if Path(path).name.lower().endswith(ending):
            return ending
    if Path(path).suffix:
        raise InputError(f"cannot write {path}: end its name in .csv, .tsv, .parquet or .xlsx")
    return ".csv"


def export(connection: DuckDBPyConnection, relation: DuckDBPyRelation, path: PathLike) -> int:
    """Write the rows in order and atomically, without holding them all. Returns their number."""
    ending = ending_of(path)
    with atomic_path(path) as draft:
        relation.create_view("exported")
        if ending == ".xlsx":
            return _write_workbook(connection, relation, draft)
        options = _FORMATS[ending]
        if ending == ".parquet":
            rows = max(2048, GROUP_CELLS // max(16, len(relation.columns)))
            options += f", ROW_GROUP_SIZE {rows}"
        try:
            return _copy(connection, f"COPY exported TO {literal(str(draft))} ({options})")
        except IOException as error:
            if cause := re.search(r'Could not write file .*?": ([^"]+)', str(error)):
                raise OSError(None, cause[1], path) from None
            raise


def _copy(connection: DuckDBPyConnection, statement: str) -> int:
    ((usual,),) = connection.execute("SELECT current_setting('memory_limit')").fetchall()
    try:
        # To keep rows in order, DuckDB reads ahead until it has used all that it is allowed.
        connection.execute(f"SET memory_limit = '{MEMORY}'").execute(statement)
    except OutOfMemoryException:  # Very wide rows need more. DuckDB 1.4 ignores a RESET.
        connection.execute(f"SET memory_limit = '{usual}'").execute(statement)
    return int(connection.fetchall()[0][0])


def _write_workbook(connection: DuckDBPyConnection, relation: DuckDBPyRelation, path: Path) -> int:
    import xlsxwriter

    rows = int(relation.count("*").fetchall()[0][0])
    if rows > SHEET_ROWS or len(relation.columns) > SHEET_COLUMNS:
        raise InputError(
            f"a sheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns, not {rows:,} of"
            f" {len(relation.columns):,}: write CSV or Parquet"
        )
    # A sheet has no time zones, so such times are written in the connection's, which is UTC.
    cells = (
        f"#{place}::TIMESTAMP" if kind.id.startswith("timestamp") else f"#{place}"
        for place, kind in enumerate(relation.types, start=1)
    )
    result: Any = connection.execute(f"SELECT {', '.join(cells)} FROM exported")
    book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent})
    sheet = book.add_worksheet()
    day, moment = (
        book.add_format({"num_format": f"yyyy-mm-dd{time}"}) for time in ("", " hh:mm:ss")
    )
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(relation.columns) - 1, 18)

    def write(row: int, values: Any) -> None:
        for place, value in enumerate(values):
            if isinstance(value, bool):
                sheet.write_boolean(row, place, value)
            elif _is_sheet_number(value):
                sheet.write_number(row, place, value)
            elif isinstance(value, dt.date) and value.year > 1900:
                sheet.write_datetime(row, place, value, day if type(value) is dt.date else moment)
            elif value is not None and value == value:
                if len(text := str(value)) > CELL_CHARACTERS:
                    raise InputError(f"row {row:,} has text too long for a sheet: write CSV")
                _write_text(sheet, row, place, text, book.formats[0])

    write(0, relation.columns)
    for row, values in enumerate(iter(result.fetchone, None), start=1):
        write(row, values)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # The OSError, such as a full disk.
    return rows


def _write_text(sheet: Any, row: int, place: int, text: str, plain: Any) -> None:
    """Never `sheet.write`, which makes formulas and links."""
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter takes this for its own XML.
        sheet.write_rich_string(row, place, text[0], plain, text[1:])
    else:
        sheet.write_string(row, place, text)


def _is_sheet_number(value: object) -> bool:
    """A long ID would lose digits as a number."""
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= CELL_DIGITS
    return isinstance(value, float) and math.isfinite(value)
