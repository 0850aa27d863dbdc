"""Which of a file's first rows is its header, and which of its last rows are no data."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.table.words import is_blank, number_in, some_of

Row = Sequence[str]

_LETTER = re.compile(r"[^\W\d]")
_IN_VALUES = re.compile(r"(?<=\d)([eET](?=[-+]?\d)|Z$)")  # The letters of 1e5 and of ISO times.
_REMARK = re.compile(r"^[*#©(]|\w:\s|(\S+\s+){3}")


def usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if row)
    if not widths:
        return 0, 0.0
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / widths.total()


def find_header(rows: Sequence[Row], reading: Reading, notes: list[str]) -> tuple[int, list[str]]:
    """The number of rows above the data, and the names: empty where the header's cell is."""
    if not any(map(_filled, rows)):
        raise InputError("it is empty")
    if reading.header == "none":
        width, _ = usual_width(rows)
        titles = next(place for place, row in enumerate(rows) if len(row) >= min(width, 2))
        return titles, [f"column{place}" for place in range(width)]
    if reading.header is None:
        place = _below_groups(rows, _first_full(rows), reading, notes)
        _require_names(rows[place], rows[place + 1 :], place + 1, notes)
    elif (place := reading.header - 1) >= len(rows) or not _filled(rows[place]):
        raise InputError(f"row {reading.header} is empty, so it cannot be the header")
    labels = [""] if _skips_labels(rows[place], rows[place + 1 :]) else []
    return place + 1, [*labels, *(cell.strip() for cell in rows[place])]


def count_footer(lines: Sequence[str], delimiter: str, rows: Sequence[Row], width: int) -> int:
    """How many of the last lines that are not empty are remarks, unlike the first `rows`."""
    firsts = [row[0] for row in rows if len(row) == width and not is_blank(row[0])]
    del firsts[len(firsts) // 2 + 1 :]  # In a short file, the footer is among them.
    if width < 2 or not firsts:
        return 0
    below_values = all(map(_is_value, firsts))
    wordy = sum(bool(_REMARK.search(cell)) for cell in firsts) > len(firsts) / 2
    count = seen = 0
    for line in reversed(lines):
        if line.count('"') % 2:  # The end of a cell that has several lines.
            break
        row = next(csv.reader([line], delimiter=delimiter), [])
        if not _filled(row):
            count = seen  # A gap sets apart what is below it.
            continue
        if re.fullmatch(r"([-=*_`])\1\1+\s*", line):  # A ruled line, or Markdown's fence.
            count = seen = seen + 1
            continue
        whole = len(row) == width
        if not _is_word(row[0]) or (whole and _filled(row) > max(1, (width - 1) // 2)):
            break
        remark = _REMARK.search(row[0]) and not wordy and (_filled(row) == 1 or not whole)
        if whole and not (remark or below_values):
            break
        seen += 1
        if count == seen - 1 and (remark or (below_values and " " in row[0].strip())):
            count = seen
    return count


def _filled(row: Row) -> int:
    return len(list(filter(str.strip, row)))


def _is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, in any spelling that has no words."""
    return bool(re.search(r"\d", cell)) and not _LETTER.search(_IN_VALUES.sub("", cell))


def _is_word(cell: str) -> bool:
    return bool(_LETTER.search(cell)) and not _is_value(cell) and not is_blank(cell)


def columns_of(rows: Sequence[Row]) -> Iterator[list[str]]:
    """The cells that are not missing, by column. The first columns often settle a question."""
    width, _ = usual_width(rows)
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    return ([cell.strip() for cell in column if not is_blank(cell)] for column in columns)


def _first_full(rows: Sequence[Row]) -> int:
    """The first row that is full enough. A title has a cell or two, padded or not."""
    width, _ = usual_width(rows)
    fullest = max(_filled(row) for row in rows if len(row) == width)
    for place, row in enumerate(rows):
        index_first = len(row) == 2 and _filled(row) == 1 and not row[0]
        below = next((later for later in rows[place + 1 :] if any(later)), ())
        if (_filled(row) > fullest / 2 or index_first) and not _is_caption(row, below):
            return place
    raise InputError("it has no header row: name one with --header ROW, or use --header none")


def _is_caption(row: Row, below: Row) -> bool:
    """Whether a row stops short of the one below it, which is words throughout."""
    short = len(row) < len(below) or not row[-1]
    return short and bool(below) and all(map(_LETTER.search, below))


def _skips_labels(header: Row, rows: Sequence[Row]) -> bool:
    """Whether each row starts with a label of its own, for which R writes no header cell."""
    rows = [row for row in rows if row]
    labels = {row[0] for row in rows if len(row) == len(header) + 1}
    return len(labels) == len(rows) > 1 and any(row[-1] for row in rows)


def _names_values(row: Row, columns: Iterable[Row]) -> bool:
    """Whether a row has a word above a column of numbers or dates."""
    pairs = zip(row, columns, strict=False)
    return any(_is_word(cell) and cells and all(map(_is_value, cells)) for cell, cells in pairs)


def _below_groups(rows: Sequence[Row], place: int, reading: Reading, notes: list[str]) -> int:
    """Of two rows of names, the second is the header if the first has gaps or repeats."""
    if len(rows) < place + 4 or reading.missing or reading.text:
        return place
    first, second = ([cell.strip() for cell in row] for row in rows[place : place + 2])
    if not all(map(_is_word, filter(None, second))):
        return place
    columns = list(columns_of(rows[place + 2 :]))
    recurs = any(cell in cells for cell, cells in zip(second, columns, strict=False))
    if len(second) < max(2, len(columns)) or recurs or not _names_values(second, columns):
        return place
    if len(set(first) - {""}) < len(first) and len(set(second) - {""}) == len(second):
        notes.append(f"Rows {place + 1} and {place + 2} both hold names; the second is the header.")
        return place + 1
    raise InputError(
        f"row {place + 2} holds {some_of(filter(None, second), 3)} above numbers or dates. If it"
        f" is the header, use --header {place + 2}; if it holds units, remove it or use --missing"
    )


def _require_names(row: Row, below: Sequence[Row], number: int, notes: list[str]) -> None:
    """Refuse a header that is more like the rows below it than unlike them."""
    if _names_values(row, columns_of(below)) or len(columns := list(columns_of(below))) != len(row):
        return
    votes = [_is_like(cell.strip(), cells) for cell, cells in zip(row, columns, strict=True)]
    numbers = [value for cell in row if (value := number_in(cell)) is not None]
    counting = len(numbers) > 1 and numbers == [numbers[0] + step for step in range(len(numbers))]
    rising = len(numbers) > 7 and numbers == sorted(set(numbers))  # Such as wavelengths.
    if votes.count(True) > votes.count(False) and not (counting or rising):
        raise InputError(
            f"row {number} looks like data, not like a header: {some_of(row, 4)}. Use --header"
            f" none to call the columns column0, column1 and so on, or else --header {number}"
        )
    like = [cell for cell, vote in zip(row, votes, strict=True) if vote]
    if any(map(_is_value, like)) or len(like) >= max(1, votes.count(False)):
        notes.append(f"Row {number} was taken as the header. If it is data, use --header none.")


def _is_like(cell: str, cells: Row) -> bool | None:
    """Whether a cell could be one of a column's, or None if the column does not tell."""
    if is_blank(cell) or not cells:
        return None
    if _is_value(cell) and all(map(_is_value, cells)):
        own, numbers = number_in(cell), [number_in(one) for one in cells]
        known = [value for value in numbers if value is not None]
        if own is None or len(known) < len(numbers):
            return True
        reach = 3 * (max(known) - min(known))
        return min(known) - reach <= own <= max(known) + reach if reach else True
    shapes = {re.sub(r"\d+", "0", one) for one in cells}  # C17 is like C18.
    if re.sub(r"\d+", "0", cell) in shapes:
        return True
    among_phrases = " " not in cell and sum(" " in one for one in cells) > 0.9 * len(cells)
    return False if among_phrases or len(shapes) <= len(cells) / 4 else None
