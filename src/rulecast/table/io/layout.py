"""Where the table is in a text file: its encoding, its delimiter, its header and its footer."""

import csv
import glob
import io
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import IO, NamedTuple

from rulecast.errors import InputError
from rulecast.table.database import literal
from rulecast.table.guarding import unguarded
from rulecast.table.io.formats import READABLE
from rulecast.table.io.margins import Row, columns_of, count_footer, find_header, usual_width
from rulecast.table.reading import Reading
from rulecast.table.words import number_in, some_of

MAX_LINE_BYTES = 4_000_000
TOO_LONG = f"is longer than the limit of {MAX_LINE_BYTES // 10**6} MB"
STARTS_ARFF = r"(?i)(\s*%.*\n)*\s*@relation\s"
_DELIMITERS = ",;\t|"
_ROWS_SEEN = 60
_TAIL_BYTES = 100_000
_BARE_LINE = re.compile(rb"\n(?:[^\n0-9A-Za-z]*+\n|[^\n0-9A-Za-z]++\Z)")
_ONE_NUMBER = re.compile(r"(-?\d{1,3}( \d{3})+([.,]\d+)?|[-\d.,]+)? ?[$€£¥₹%]?")


class Layout(NamedTuple):
    """A UTF-8 file with one kind of line end, and no footer."""

    path: Path
    delimiter: str
    skipped: int  # Rows above the first row of data.
    names: list[str]  # Empty where the header cell is.
    categorical: frozenset[str] = frozenset()

    def may_have_empty_rows(self) -> bool:
        """Whether a line has no letter or digit. To filter rows slows every later pass."""
        with self.path.open("rb") as stream:
            while lines := stream.read(MAX_LINE_BYTES) + stream.readline(MAX_LINE_BYTES):
                if b"\n" not in lines or _BARE_LINE.search(b"\n" + lines):
                    return True
        return False


def local(path: Path) -> str:
    """The SQL for a path, which DuckDB can take neither for a URL nor for a pattern."""
    return literal(glob.escape(os.path.abspath(path)))


def plain_text(path: Path, encoding: str | None, scratch: Path) -> tuple[Path, str]:
    """The file, or a copy in `scratch` if DuckDB cannot read it as it is, and how it starts."""
    with path.open("rb") as stream:
        head = stream.read(MAX_LINE_BYTES)
    encoding = encoding or json.detect_encoding(head)
    if "\0" in head[:10_000].decode(encoding, "replace"):
        raise InputError(f"it holds NUL bytes: it is binary or damaged, and not {READABLE}")
    if encoding != "utf-8" or head.startswith(b"\xef\xbb\xbf") or _has_odd_lines(head):
        with path.open(encoding=encoding) as text, _new_text(path := scratch / "text") as written:
            lines = iter(lambda: text.readline(MAX_LINE_BYTES).removeprefix("\ufeff"), "")
            written.writelines(line if line.strip(" \n") else "\n" for line in lines)
    with path.open(encoding="utf-8", newline="") as text:
        return path, text.read(MAX_LINE_BYTES + 1)


def text_layout(path: Path, head: str, reading: Reading, scratch: Path, notes: list[str]) -> Layout:
    """The layout of a delimited file that `plain_text` gave."""
    lines = io.StringIO(head, newline="").readlines()
    if any(len(line) > MAX_LINE_BYTES for line in lines):
        raise InputError(f"a line {TOO_LONG}")
    declared = re.fullmatch(r'"?sep=(.)"?[\r\n]+', lines[0]) if lines else None  # As in Excel.
    if declared:
        lines[0] = "\n"
    choices = reading.delimiter or (declared[1] if declared else _DELIMITERS)
    above = reading.header - 1 if isinstance(reading.header, int) else 0
    splits = {delimiter: _split(lines, delimiter, above + _ROWS_SEEN) for delimiter in choices}
    delimiter = max(splits, key=lambda one: _regularity(splits[one][above:], one))
    rows = splits[delimiter]
    single = len(choices) > 1 and usual_width(rows[above:])[0] < 2
    if delimiter == " " or (single and _is_spaced(lines[above:])):
        with path.open(encoding="utf-8") as text:
            return rows_layout(_spaced(text), reading, scratch, notes)
    if single and (mark := _shared_mark(rows[above:])):
        notes.append(f"It was read as one column. If {mark!r} parts cells, name it in --delimiter.")
    return _layout(path, delimiter, rows, reading, scratch, notes)


def rows_layout(rows: Iterable[Row], reading: Reading, scratch: Path, notes: list[str]) -> Layout:
    """The layout of rows of text, which are copied to `scratch` so that all are read alike."""
    rows = iter(rows)
    first = list(
        islice(rows, _ROWS_SEEN + (reading.header if isinstance(reading.header, int) else 0))
    )
    with _new_text(copy := scratch / "rows.csv") as written:
        csv.writer(written, lineterminator="\n").writerows(chain(first, rows))
    return _layout(copy, ",", first, reading, scratch, notes)


def arff_layout(path: Path, scratch: Path, notes: list[str]) -> Layout:
    """The layout of Weka's format: a line for each column, then rows between commas."""
    with path.open(encoding="utf-8") as text:
        lines = (line.strip() for line in text if line.strip()[:1] not in "%")
        header = "\n".join(takewhile(lambda line: line.lower() != "@data", lines))
        found = re.findall(r"""(?im)^@attribute\s+(?:(['"])(.*?)\1|([^\s{]+))\s*(\{?)""", header)
        if re.search(r"(?im)^@end\s", header):
            raise InputError("it is an ARFF file with a table in each cell: save it as one table")
        names = [quoted or bare for _, quoted, bare, _ in found]
        rows = chain([names], (_arff_row(line, len(names)) for line in lines))
        layout = rows_layout(rows, Reading(header=1, footer=0), scratch, notes)
    nominal = (name for name, (*_, brace) in zip(names, found, strict=True) if brace)
    return layout._replace(categorical=frozenset(nominal))


def _arff_row(line: str, width: int) -> Row:
    if line.startswith("{"):
        raise InputError("it is a sparse ARFF file: save it dense, or as CSV")
    quote = '"' if re.match(r"""[^']*\"""", line) else "'"
    for delimiter in ",\t ":
        (row,) = csv.reader(
            [line], delimiter=delimiter, quotechar=quote, escapechar="\\", skipinitialspace=True
        )
        if len(row) == width:
            return row
    raise InputError(f"it is an ARFF file of {width} attributes, but has the row {line[:60]!r}")


def _layout(
    path: Path,
    delimiter: str,
    rows: Sequence[Row],
    reading: Reading,
    scratch: Path,
    notes: list[str],
) -> Layout:
    skipped, names = find_header(rows, reading, notes)
    with path.open("rb") as stream:
        size = stream.seek(0, os.SEEK_END)
        start = stream.seek(max(0, size - _TAIL_BYTES * (1 + (reading.footer or 0))))
        tail = stream.read().splitlines(keepends=True)[1 if start else skipped :]
    lines = [line.decode(errors="replace") for line in tail]
    count = reading.footer
    if count is None:
        count = count_footer(lines, delimiter, rows[skipped:], len(names))
    filled = [place for place, line in enumerate(lines) if line.replace(delimiter, "").strip()]
    if count and count >= len(filled):
        raise InputError(f"it has no rows above a footer of {count}")
    if count:
        if reading.footer is None:
            remarks = some_of((lines[at].strip(delimiter + "\r\n") for at in filled[-count:]), 3)
            notes.append(f"A footer was left out: {remarks}. If it is data, use --footer 0.")
        path = Path(shutil.copyfile(path, scratch / "table.csv"))
        os.truncate(path, size - sum(map(len, tail[filled[-count - 1] + 1 :])))
    return Layout(path, delimiter, skipped, list(map(unguarded, names)))


def _has_odd_lines(head: bytes) -> bool:
    """Whether line ends are mixed, or a line holds only spaces. DuckDB refuses both."""
    if re.search(rb"\n +(\r|\n|$)", head):
        return True
    both = head.count(b"\r\n")
    return b"\r" in head and (both < head.count(b"\n") or both < head.count(b"\r", 0, -1))


def _new_text(path: Path) -> IO[str]:
    return path.open("w", encoding="utf-8", newline="")


def _split(lines: Iterable[str], delimiter: str, most: int) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # The wrong delimiter, or a fault that DuckDB will point at.
        rows += islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), most)
    return rows


def _spaced(lines: Iterable[str]) -> Iterator[list[str]]:
    lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=" ", skipinitialspace=True)


def _is_spaced(lines: Sequence[str]) -> bool:
    """Whether runs of spaces part columns, one of them numbers, and not words or thousands."""
    lines = [line.replace("\t", " ").strip() for line in lines[:_ROWS_SEEN]]
    rows = [row for row in _split(lines, " ", _ROWS_SEEN) if row]
    width, share = usual_width(rows)
    if width < 2 or share < 0.8 or len(rows[0]) < 2 or all(map(_ONE_NUMBER.fullmatch, lines[1:])):
        return False
    return any(cells and None not in map(number_in, cells) for cells in columns_of(rows[1:]))


def _shared_mark(rows: Sequence[Row]) -> str | None:
    """A character that is no part of a word, and is in the header and in every row."""
    lines = ["".join(row) for row in rows if row] or [""]
    marks = re.findall(r"[^\w.-]", lines[0])
    return next((mark for mark in marks if all(mark in line for line in lines)), None)


def _regularity(rows: Sequence[Row], delimiter: str) -> tuple[float, ...]:
    width, share = usual_width(rows)
    # Decimal commas can split every row of a semicolon file evenly, but not its header.
    if width < 2 or (len(next(filter(None, rows))) == 1 and _all_numbers(rows, width)):
        return (0, delimiter == ";" if width < 2 and share == 1 else -1)
    return (1, share, delimiter != ",", width)


def _all_numbers(rows: Sequence[Row], width: int) -> bool:
    cells = (cell for row in rows if len(row) == width for cell in row)
    return all(number_in(cell, codes=True) is not None for cell in cells)
