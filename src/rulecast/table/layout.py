"""Where the table is in a text file or a workbook: its delimiter, its header and its first row."""

import csv
import datetime as dt
import glob
import gzip
import io
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from rulecast.errors import InputError
from rulecast.table.database import literal
from rulecast.table.reading import Reading
from rulecast.table.words import number_in, some_of

MAX_LINE_BYTES = 4_000_000
TOO_LONG = f"is longer than the limit of {MAX_LINE_BYTES // 10**6} MB"
_DELIMITERS = ",;\t|"
_ROWS_SEEN = 60


class Layout(NamedTuple):
    """A UTF-8 file with one kind of line end, perhaps gzipped."""

    path: Path
    gzipped: bool
    delimiter: str
    skipped: int  # Rows above the first row of data.
    names: list[str]  # Empty where the header cell is.


def local(path: Path) -> str:
    """The SQL for a path, which DuckDB can take neither for a URL nor for a pattern."""
    return literal(glob.escape(os.path.abspath(path)))


def text_layout(path: Path, reading: Reading, scratch: Path) -> Layout:
    """The layout of a delimited file, or of a copy in `scratch` if DuckDB cannot read it as is."""
    with path.open("rb") as stream:
        gzipped = stream.read(2) == b"\x1f\x8b"
    opened: Any = gzip.open if gzipped else open
    with opened(path, "rb") as stream:
        head = stream.read(MAX_LINE_BYTES)
    encoding = reading.encoding or json.detect_encoding(head)
    if encoding != "utf-8" or _has_odd_lines(head):
        copy = scratch / "text.csv"
        with opened(path, "rt", encoding=encoding) as text, _new_text(copy) as written:
            written.writelines(line if line.strip(" \n") else "\n" for line in _lines(text))
        path, gzipped, opened = copy, False, open

    with opened(path, "rt", encoding="utf-8", newline="") as text:
        lines = list(_lines(io.StringIO(text.read(MAX_LINE_BYTES + 1), newline="")))
    if any("\0" in line for line in lines[:_ROWS_SEEN]):
        raise InputError("it is not a CSV, TSV, Parquet or xlsx file")
    declared = lines[0].strip().strip('"').removeprefix("sep=") if lines else ""
    if len(declared) == 1 and "sep=" in lines[0]:  # Excel's way to name the delimiter.
        choices, lines[0] = declared, "\n"
    else:
        choices = _DELIMITERS
    splits = {delimiter: _split(lines, delimiter) for delimiter in choices}
    delimiter = max(splits, key=lambda delimiter: _regularity(splits[delimiter], delimiter))
    return _layout(path, gzipped, delimiter, splits[delimiter])


def _lines(text: IO[str]) -> Iterator[str]:
    """Each line, without holding more of one than the limit allows."""
    while line := text.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise InputError(f"a line {TOO_LONG}")
        yield line


def _has_odd_lines(head: bytes) -> bool:
    """Whether line ends are mixed, or a line holds only spaces. DuckDB refuses both."""
    if re.search(rb"\n +(\r|\n|$)", head):
        return True
    both = head.count(b"\r\n")
    return b"\r" in head and (both < head.count(b"\n") or both < head.count(b"\r", 0, -1))


def workbook_layout(path: Path, reading: Reading, scratch: Path) -> Layout:
    """The layout of one sheet, copied to `scratch` as text so that both are read alike."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        if reading.sheet not in (None, *book.sheet_names):
            raise InputError(f"no sheet {reading.sheet!r}; it has {some_of(book.sheet_names)}")
        shown = [
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        names = shown if reading.sheet is None else [reading.sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise InputError(f"it is not a workbook that can be read: {error}") from None
    tables = [name for name in names if sheets[name].height > 1 and sheets[name].width > 1]
    if len(tables) > 1:
        raise InputError(f"it has the sheets {some_of(tables)}: choose one with --sheet")
    rows = sheets[(tables or names)[0]].to_python()
    copy = scratch / "sheet.csv"
    with _new_text(copy) as written:
        csv.writer(written, lineterminator="\n").writerows(
            [_cell_text(cell) for cell in row] for row in rows
        )
    first = [[_cell_text(cell) for cell in row] for row in rows[:_ROWS_SEEN]]
    return _layout(copy, False, ",", first)


def _new_text(path: Path) -> IO[str]:
    return path.open("w", encoding="utf-8", newline="")


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        # 1.234 is written 1.2340, which cannot be taken for a thousand and more.
        text = str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(cell)
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, dt.timedelta):
        return _cell_text(cell / dt.timedelta(days=1))
    return re.sub("\r\n?", "\n", cell) if isinstance(cell, str) else str(cell)


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The wrong delimiter, or a fault that DuckDB will point at.
        rows += islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), _ROWS_SEEN)
    return rows


def _usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if row)
    if not widths:
        return 0, 0.0
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / widths.total()


def _regularity(rows: Sequence[Sequence[str]], delimiter: str) -> tuple[float, ...]:
    width, share = _usual_width(rows)
    # Decimal commas can split every row of a semicolon file evenly, but not its header.
    if width < 2 or (len(next(filter(None, rows))) == 1 and _all_numbers(rows, width)):
        return (0, delimiter == ";" if width < 2 and share == 1 else -1)
    return (1, share, delimiter != ",", width)


def _all_numbers(rows: Sequence[Sequence[str]], width: int) -> bool:
    cells = (cell for row in rows if len(row) == width for cell in row)
    return all(number_in(cell, codes=True) is not None for cell in cells)


def _is_caption(row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a row stops short of the one below it, which is words throughout."""
    short = len(row) < len(below) or not row[-1]
    return short and bool(below) and all(re.search(r"[^\W\d]", cell) for cell in below)


def _are_labels(rows: Sequence[Sequence[str]], header: Sequence[str]) -> bool:
    """Whether each row starts with a label of its own that the header skips, as R writes them."""
    rows = [row for row in rows if row]
    labels = {row[0] for row in rows if len(row) == len(header) + 1}
    return (
        len(labels) == len(rows) > 1
        and not _is_caption(header, rows[0])
        and any(row[-1] for row in rows)
    )


def _layout(path: Path, gzipped: bool, delimiter: str, rows: Sequence[Sequence[str]]) -> Layout:
    """The header is the first row that is full enough. A title has a cell or two, padded or not."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError("it is empty")
    width, _ = _usual_width(rows)
    fullest = max(count for count, row in zip(filled, rows, strict=True) if len(row) == width)
    for place, row in enumerate(rows):
        index_first = len(row) == 2 and filled[place] == 1 and not row[0]
        below = next((later for later in rows[place + 1 :] if any(later)), ())
        if len(row) == width - 1 == filled[place] > 1 and _are_labels(rows[place + 1 :], row):
            return Layout(path, gzipped, delimiter, place + 1, ["", *map(str.strip, row)])
        if (filled[place] > fullest / 2 or index_first) and not _is_caption(row, below):
            return Layout(path, gzipped, delimiter, place + 1, [cell.strip() for cell in row])
    raise InputError("it has no header row")
