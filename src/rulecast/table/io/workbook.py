"""One sheet of a workbook, as rows of text."""

import datetime as dt
import re
import zipfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from rulecast.errors import InputError
from rulecast.table.words import some_of

# A cell's attributes and the stored value of its formula. Tags may have a prefix.
_FORMULA = re.compile(
    rb"<(?:\w+:)?c ([^>]*)>\s*<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>\s*)?"
    rb"(?:<(?:\w+:)?v\b[^>]*>([^<]*))?"
)


def read_sheet(path: Path, sheet: str | None) -> tuple[list[list[str]], Counter[int]]:
    """The rows, from the sheet's first, and each column's count of formulas with no value."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        if sheet not in (None, *book.sheet_names):
            raise InputError(f"no sheet {sheet!r}; it has {some_of(book.sheet_names)}")
        shown = [
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        names = shown if sheet is None else [sheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise InputError(f"it is not a workbook that can be read: {error}") from None
    tables = [name for name in names if sheets[name].height > 1 and sheets[name].width > 1]
    if len(tables) > 1:
        raise InputError(f"it has the sheets {some_of(tables)}: choose one with --sheet")
    name = (tables or names)[0]
    top, left = sheets[name].start or (0, 0)
    rows = [list[str]()] * top + [list(map(_cell_text, row)) for row in sheets[name].to_python()]
    uncomputed = Counter[int]()
    for row, column in _uncomputed(path, name):
        if 0 <= column - left < len(rows[-1]):
            uncomputed[column - left] += 1
            if top <= row < len(rows):
                rows[row][column - left] = ""
    return rows, uncomputed


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        # 1.234 is written 1.2340, which cannot be taken for a thousand and more.
        text = str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(cell)
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, dt.timedelta):
        return _cell_text(cell / dt.timedelta(days=1))
    return re.sub("\r\n?", "\n", cell) if isinstance(cell, str) else str(cell)


def _uncomputed(path: Path, sheet: str) -> list[tuple[int, int]]:
    """The row and column of each formula that a program wrote and no spreadsheet has computed."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    try:
        with zipfile.ZipFile(path) as archive:
            book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            entry = next(one for one in book.iterfind(".//{*}sheet") if one.get("name") == sheet)
            key = next(value for name, value in entry.items() if name.endswith("}id"))
            target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
            formulas = _FORMULA.findall(
                archive.read(target[1:] if target[0] == "/" else f"xl/{target}")
            )
    except (zipfile.BadZipFile, KeyError):  # Not xlsx.
        return []
    # XlsxWriter stores 0 for every formula, and asks for all to be computed on opening.
    asks = book.find("{*}calcPr[@fullCalcOnLoad]") is not None
    zeros = asks and all(value == b"0" for _, value in formulas)
    return [
        xl_cell_to_rowcol(place[1].decode())
        for attributes, value in formulas
        if (zeros or not (value.strip() or b't="str"' in attributes))
        and (place := re.search(rb'\br="(\w+)"', attributes))
    ]
