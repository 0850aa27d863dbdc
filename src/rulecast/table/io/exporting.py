"""A DuckDB relation written to a file of the kind that its name says."""

import datetime as dt
import math
import re
import tempfile
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection, DuckDBPyRelation, IOException, OutOfMemoryException

from rulecast.errors import InputError
from rulecast.table.database import literal
from rulecast.table.guarding import HARMLESS, STARTS_FORMULA, guarded
from rulecast.table.io.stacking import MANY_COLUMNS
from rulecast.writing import PathLike, atomic_path

MEMORY = "512MB"
GROUP_CELLS = 2_000_000  # Each thread holds a whole row group of a Parquet file.
SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS, CELL_DIGITS = 1_048_575, 16_384, 32_767, 15

_TEXT_FORMATS = {
    ".csv": "FORMAT csv, HEADER",
    ".tsv": "FORMAT csv, HEADER, DELIMITER '\t'",
    ".json": "FORMAT json, ARRAY",
    ".jsonl": "FORMAT json",
}
_FORMATS = {
    **_TEXT_FORMATS,
    **{f"{ending}.gz": f"{form}, COMPRESSION gzip" for ending, form in _TEXT_FORMATS.items()},
    ".parquet": "FORMAT parquet",
}
_UP_TO_NAN = r'((?:"(?:[^"\\]|\\.)*"|[^"])*?)(?:NaN|-?Infinity)'  # Outside JSON's strings.


class Written(NamedTuple):
    """How many rows a file got, and how many of its cells were kept from running as formulas."""

    rows: int
    guarded: int = 0


def ending_of(path: PathLike) -> str:
    """The ending that decides a file's format. A name with none, such as a pipe's, means CSV."""
    for ending in (*_FORMATS, ".xlsx"):
        if Path(path).name.lower().endswith(ending):
            return ending
    if Path(path).suffix:
        endings = ", ".join((*_TEXT_FORMATS, ".parquet"))
        raise InputError(f"cannot write {path}: end its name in {endings} or .xlsx")
    return ".csv"


def has_types(path: PathLike) -> bool:
    """Whether the format of this name tells numbers from text."""
    return not ending_of(path).startswith((".csv", ".tsv"))


def export(
    connection: DuckDBPyConnection,
    relation: DuckDBPyRelation,
    path: PathLike,
    *,
    verbatim: bool = False,
) -> Written:
    """Write the rows in order and atomically, without holding them all.

    Unless `verbatim`, text in CSV or TSV that a spreadsheet would run gets an apostrophe.
    """
    ending = ending_of(path)
    with atomic_path(path) as draft:
        relation.create_view("exported")
        if ending == ".xlsx":
            with tempfile.TemporaryDirectory(prefix="rulecast-") as scratch:
                return Written(_write_workbook(connection, relation, draft, scratch))
        options, names = _FORMATS[ending], relation.columns
        cells = [f"#{place}" for place in range(1, len(names) + 1)]
        source = "exported"
        if ending == ".parquet":
            options += f", ROW_GROUP_SIZE {max(2048, GROUP_CELLS // max(16, len(names)))}"
        elif has_types(path):
            cells = list(map(_finite, cells, map(str, relation.types)))
        elif not verbatim:
            cells, source = _guarded_cells(cells, relation)
            names = list(map(guarded, names))
        quoted = ('"' + name.replace('"', '""') + '"' for name in names)
        query = f"SELECT {', '.join(map('{} AS {}'.format, cells, quoted))} FROM {source}"
        copy = f"COPY ({query}) TO {literal(str(draft))} ({options}, USE_TMP_FILE false)"
        try:
            rows = _copy(connection, f"CREATE OR REPLACE SEQUENCE guarded; {copy}")
        except IOException as error:
            if cause := re.search(r'Could not write file .*?": ([^"]+)', str(error)):
                raise OSError(None, cause[1], path) from None
            raise
        ((count,),) = connection.execute("SELECT nextval('guarded') - 1").fetchall()
        return Written(rows, count + sum(map(str.__ne__, names, relation.columns)))


def _guarded_cells(cells: list[str], relation: DuckDBPyRelation) -> tuple[list[str], str]:
    """The SQL of each cell, and of the table that it reads."""
    texts = {
        cell: f"{cell}::VARCHAR"
        for cell, kind in zip(cells, relation.types, strict=True)
        if str(kind).startswith(("VARCHAR", "ENUM", "BLOB", "JSON"))
    }
    if len(texts) < MANY_COLUMNS:
        return [_guarded(texts[cell]) if cell in texts else cell for cell in cells], "exported"
    # A test of its own for each column would take a megabyte, so they share one.
    shared = f"list_transform([{', '.join(texts.values())}], lambda text: {_guarded('text')})"
    others = [cell for cell in cells if cell not in texts]
    places = {cell: f"texts[{at}]" for at, cell in enumerate(texts, 1)}
    places |= {cell: f"#{at}" for at, cell in enumerate(others, 2)}
    source = f"(SELECT {', '.join([shared + ' AS texts', *others])} FROM exported)"
    return [places[cell] for cell in cells], source


def _guarded(text: str) -> str:
    """A sequence counts the guarded cells, to save a second pass over the rows."""
    starts = f"regexp_matches({text}, {literal(STARTS_FORMULA)})"
    return f"""CASE WHEN ascii({text}) BETWEEN 48 AND 57 THEN {text}  -- Quick, for most cells.
        WHEN {text} IS NULL OR NOT {starts} THEN {text}
        WHEN regexp_full_match({text}, {literal(HARMLESS)}) THEN {text}
        WHEN nextval('guarded') > 0 THEN '''' || {text} END"""


def _finite(cell: str, kind: str) -> str:
    """JSON has no NaN and no infinity, so they become null, inside lists and structs too."""
    if kind in ("FLOAT", "DOUBLE"):
        return f"CASE WHEN isfinite({cell}) THEN {cell} END"
    if not re.search("FLOAT|DOUBLE|JSON", kind):
        return cell
    # With one more NaN at the end, no match fails, so none starts inside a string.
    nulled = rf"regexp_replace(to_json({cell}) || 'NaN', '{_UP_TO_NAN}', '\1null', 'g')"
    return f"left({nulled}, -4)::JSON"


def _copy(connection: DuckDBPyConnection, statement: str) -> int:
    ((usual,),) = connection.execute("SELECT current_setting('memory_limit')").fetchall()
    try:
        # To keep rows in order, DuckDB reads ahead until it has used all that it is allowed.
        connection.execute(f"SET memory_limit = '{MEMORY}'").execute(statement)
    except OutOfMemoryException:  # Very wide rows need more. DuckDB 1.4 ignores a RESET.
        connection.execute(f"SET memory_limit = '{usual}'").execute(statement)
    return int(connection.fetchall()[0][0])


def _write_workbook(
    connection: DuckDBPyConnection, relation: DuckDBPyRelation, path: Path, scratch: str
) -> int:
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
    book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch})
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
