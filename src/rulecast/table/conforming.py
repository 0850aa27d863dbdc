"""New cells read as a model's column says, whatever type they came in."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecast.errors import InputError
from rulecast.table.cells import (
    MICROSECONDS_PER_DAY,
    Cells,
    from_numbers,
    mask_or_none,
    read_cells,
    spread,
    text_of,
)
from rulecast.table.database import connect, literal
from rulecast.table.doubts import Doubt, are_hundredths
from rulecast.table.forms import Text, survey
from rulecast.table.guarding import unguarded
from rulecast.table.reading import Reading
from rulecast.table.schema import Column, Values
from rulecast.table.spellings import Spellings, text_of_column
from rulecast.table.words import (
    BOOLEANS,
    MISSING_AMONG_NUMBERS,
    MISSING_AMONG_TEXT,
    SPACES,
    TRUTH,
    coded_days,
    coded_numbers,
    folded,
    is_blank,
    is_code,
    moment_in,
    number_in,
)

MISSING = -1  # In place of a category's code.
HUNDREDTHS_DIGITS = 12  # Rounding makes 12.3 / 100 the same double as 0.123.

_NUMBERS = ("number", "integer")
_MOMENTS = ("date", "datetime")
# Text that leaves no doubt, and so need not wait some milliseconds for a database.
_PLAIN_NUMBER = re.compile(r"(?!-?[1-9]\d{0,2}\.\d{3}$)-?(0|[1-9]\d{0,17})(\.\d+)?", re.ASCII)
_PLAIN_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)


def conform(cells: Cells, column: Column) -> Values:
    """The values that `column`'s conditions can be tested on."""
    data, missing = cells.values
    if column.kind in _NUMBERS and cells.kind in (*_NUMBERS, "boolean"):
        return _as_numbers(cells, column)
    if not column.ordered and (cells.kind, cells.categories) == (column.kind, column.categories):
        return cells.values
    if not len(data) or (missing is not None and missing.all()):
        return Values(np.zeros(len(data), dtype=np.int64), missing)
    if not column.ordered:
        return _as_categories(cells, column)
    if cells.kind == "category":
        return conform(spread(read_words(cells.categories, column), data, missing), column)
    if cells.kind not in _MOMENTS or column.kind not in _MOMENTS:
        raise InputError(f"it holds {cells.kind}s, but the model was fitted on {column.kind}s")
    if cells.kind != column.kind:
        data = (
            data // MICROSECONDS_PER_DAY if column.kind == "date" else data * MICROSECONDS_PER_DAY
        )
    return without_codes(Cells(column.kind, Values(data, missing)), column.notation.missing)


def without_codes(cells: Cells, codes: Sequence[str]) -> Values:
    """Numbers or dates, missing wherever one equals a code for a missing value."""
    if not codes or cells.kind not in (*_NUMBERS, *_MOMENTS):
        return cells.values
    data, missing = cells.values
    if cells.kind in _NUMBERS:
        coded = np.isin(data, coded_numbers(codes))
    else:
        days = data // MICROSECONDS_PER_DAY if cells.kind == "datetime" else data
        coded = np.isin(days, coded_days(codes))
    return Values(data, mask_or_none(coded if missing is None else coded | missing))


def _as_numbers(cells: Cells, column: Column) -> Values:
    values = without_codes(cells, column.notation.missing)
    if are_hundredths(cells.notation, column, values.extent):
        return values._replace(data=np.round(values.data / 100, HUNDREDTHS_DIGITS))
    return values


def read_words(words: Sequence[str], column: Column | None = None) -> Cells:
    """Words read as a file's cells are: as a model's numbers or dates, or as what they hold."""
    plain = _read_plainly(words, column)
    if plain is not None:
        return plain
    with connect() as connection:
        # As one string, since a long list of literals is slow to bind.
        source = f"from_json({literal(json.dumps(words))}, '[\"VARCHAR\"]')"
        connection.execute(f"CREATE TABLE given AS SELECT unnest({source}) AS c0")
        raw = connection.table("given")
        text = text_of_column("c0", column) if column else Text("c0")
        spellings = Spellings(
            raw, {0: text}, survey(connection, raw, {0: text}, False), Reading(), None
        )
        try:
            typed = spellings.as_column(0, column) if column else spellings.inferred(0)
        except Doubt as doubt:  # Its advice names options that only files have.
            raise InputError(f"{doubt.cause}: convert the column first") from None
        cells = read_cells([cell for (cell,) in raw.project(typed.sql).fetchall()])
    return cells._replace(notation=typed.notation)


def _read_plainly(words: Sequence[str], column: Column | None) -> Cells | None:
    cells = [None if is_blank(word) else word for word in words]
    present = [cell for cell in cells if cell is not None]
    if (not column or column.kind in _NUMBERS) and all(map(_PLAIN_NUMBER.fullmatch, present)):
        return from_numbers([cell and number_in(cell) for cell in cells])
    if (not column or column.kind in _MOMENTS) and all(map(_PLAIN_MOMENT.fullmatch, present)):
        try:
            return read_cells(np.array(cells, "datetime64[us]"))
        except ValueError:  # Such as 30 February.
            return None
    return None


def category_codes(words: Sequence[str], column: Column, verbatim: bool) -> NDArray[np.int32]:
    """Each word's category: its index, their number if it is unseen, or `MISSING`.

    A reader may have made 7 of "007", or True of "TRUE". Unless the words are `verbatim` text,
    such a value is the one category that it could have come from.
    """
    unseen = len(column.categories)
    index = dict(zip(column.categories, range(unseen), strict=True))
    codes = np.array([index.get(word, unseen) for word in words], np.int32)
    strangers = np.flatnonzero(codes == unseen).tolist()
    known: dict[object, int] = {}
    for category, code in index.items() if strangers else ():
        truth = TRUTH.get(folded(category))
        value = _value_in(category, codes=True)
        for key in {category.strip(SPACES), ("truth", truth), ("value", value)}:
            known[key] = unseen if key in known else code
    known["truth", None] = known["value", None] = unseen

    boolean = column.kind == "boolean"
    blanks = MISSING_AMONG_NUMBERS if boolean else MISSING_AMONG_TEXT
    for place in strangers:
        word, plain = unguarded(words[place]).strip(SPACES), folded(words[place])
        if word in known:
            codes[place] = known[word]
        elif plain in blanks or is_code(word, column.notation.missing):
            codes[place] = MISSING
        elif boolean or plain in BOOLEANS:
            codes[place] = known.get(("truth", TRUTH.get(plain)), unseen)
        elif not verbatim or number_in(word, codes=True) is None:
            codes[place] = known.get(("value", _value_in(word, codes=False)), unseen)
    return codes


def _value_in(word: str, codes: bool) -> Any:
    number = number_in(word, codes=codes)
    return moment_in(word) if number is None else number


def _as_categories(cells: Cells, column: Column) -> Values:
    data, missing = cells.values
    words: Sequence[str] = cells.categories
    if cells.kind not in ("category", "boolean"):
        distinct, data = np.unique(data, return_inverse=True)
        if cells.kind in _MOMENTS:
            unit = "datetime64[D]" if cells.kind == "date" else "datetime64[us]"
            distinct = distinct.astype(unit).astype(object)
        words = list(map(text_of, distinct))
    codes = category_codes(words, column, verbatim=cells.kind == "category")
    blank = codes == MISSING
    codes = np.append(np.where(blank, 0, codes), np.int32(len(column.categories)))
    if blank.any():
        absent = np.append(blank, False)[data]
        missing = mask_or_none(absent if missing is None else absent | missing)
    return Values(codes[data], missing)
