"""How a file spells its numbers, dates and missing values, and the SQL that reads them.

Every cell is looked at before any is converted, so no type rests on a sample. The SQL here names
a file's columns by position: c0, c1 and so on.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from rulecast.errors import InputError
from rulecast.table.reading import Reading
from rulecast.table.schema import Column
from rulecast.table.totals import IS_TOTAL, TOTAL_WORDS
from rulecast.table.words import MISSING_AMONG_NUMBERS, MISSING_AMONG_TEXT, TRUTH


class Seen(NamedTuple):
    """The cells of one column that have one form."""

    cells: int
    distinct: int
    example: str
    units: list[str]  # Such as "$" or "%"; "" for none.


Forms = Mapping[str, Seen]

_SPACES = r"\s\x{a0}\x{202f}\x{2009}\x{200b}\x{feff}"
_UNIT = "[$€£¥₹%]"
_WHOLE = r"(0|[1-9]\d*)"


def _decorated(digits: str) -> str:
    unit = f"({_UNIT}[{_SPACES}]?)?"
    return f"\\(?[-+−]?{unit}[-−]?({digits})([eE][-+]?\\d+)?([{_SPACES}]?{_UNIT})?\\)?"


def _with_mark(mark: str, separator: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}({separator}\d{{2}})*([{separator}'’{_SPACES}]\d{{3}})+"
    return _decorated(rf"({_WHOLE}|{grouped})([{mark}]\d*)?|0*[{mark}]\d+|0\d+[{mark}]\d+")


# The first that matches is a cell's form.
_NUMBER_FORMS = {
    "integer": r"[-+]?(0|[1-9]\d{0,17})",
    "long": r"[-+]?[1-9]\d{18,19}",
    "code": r"[-+]?\d+",
    "infinite": r"(?i)[-+]?inf(inity)?",
    "unsure.": _decorated(r"[1-9]\d{0,2}\.\d{3}"),
    "unsure,": _decorated(r"[1-9]\d{0,2},\d{3}"),
    "plain.": r"[-+]?(\d+\.\d*|\.\d+)([eE][-+]?\d+)?",
    "markless": _decorated(rf"{_WHOLE}|[1-9]\d{{0,2}}(['’{_SPACES}]\d{{3}})+"),
    "dressed.": _with_mark(".", ","),
    "dressed,": _with_mark(",", r"\."),
}
_SURE_OF_MARK = {".": ("plain.", "dressed."), ",": ("dressed,",)}
_DATE_FORMS = ("iso", "date", "dmy", "mdy", "unsure date", "unsure century")
_BLANK_FORMS = ("blank", "dash")
_NOT_VALUES = (*_BLANK_FORMS, "padded")
_FRACTIONS = ("unsure.", "unsure,", "plain.", "dressed.", "dressed,")
# The commonest spellings of numbers, each under one cell that stands for them all.
_USUAL = {
    "0.5": r"-?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d{3})([eE][-+]?\d+)?",
    "1": r"-?(0|[1-9]\d{0,17})",
    "1.234": r"-?[1-9]\d{0,2}\.\d{3}",
    "0,5": r"-?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d{3})",
    "1,234": r"-?[1-9]\d{0,2},\d{3}",
}

_ISO = r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:\d\d.*)?"
_DOTTED = r"\d\d?\. ?\d\d?\. ?\d{4}( .*)?|\d\d\.\d\d\.\d\d( .*)?"
_SPELLED = (
    rf"{_DOTTED}|\d{{4}}\.\d\d\.\d\d( .*)?|(\d\d?[-/]\d\d?[-/]|\d\d?[-. /]*[A-Za-z]{{3,9}}[-., /]*"
    r"|[A-Za-z]{3,9}[-. ]+\d\d?[-, ]+)(\d\d|\d{4})(,? .*)?"
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p")
_NAMED_MONTHS = ("%d %b", "%d %B", "%b %d", "%B %d")


def literal(text: str) -> str:
    """Text as a DuckDB string. Bound parameters would import pandas, which takes a while."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def listed(words: Iterable[str]) -> str:
    return ", ".join(map(literal, words))


def _trimmed(cell: str) -> str:
    return f"regexp_replace({cell}, '^[{_SPACES}]+|[{_SPACES}]+$', '', 'g')"


def has_content(cell: str) -> str:
    """The SQL test for more than spaces."""
    return f"regexp_matches({cell}, '[^{_SPACES}]')"


def _matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {literal(pattern)})"


def _iso_moment(cell: str) -> str:
    return f"TRY_CAST({cell} AS TIMESTAMPTZ)::TIMESTAMP"


def _spelled_moment(cell: str, order: str) -> str:
    days = [*_NAMED_MONTHS, "%d %m" if order == "dmy" else "%m %d"]
    dates = [*(f"{day} {year}" for year in ("%y", "%Y") for day in days), "%Y %m %d"]
    formats = listed(date + time for time in _TIMES for date in dates)
    return f"try_strptime(regexp_replace({cell}, '[-./, ]+', ' ', 'g'), [{formats}])"


def survey(
    connection: DuckDBPyConnection,
    raw: DuckDBPyRelation,
    positions: Iterable[int],
    reading: Reading,
) -> dict[int, Forms]:
    """The forms that the cells of each of these text columns take, from one pass.

    Of the first column, the cells that may start a row of totals are looked for in any case.
    """
    found: dict[int, dict[str, Seen]] = {position: {} for position in positions}
    if not found:
        return {}
    selected = [f"c{position}" for position in found]
    if 0 not in found and raw.types[0].id == "varchar":
        selected.append(f"CASE WHEN {IS_TOTAL} THEN c0 END AS c0")
    missing = [word.strip().lower() for word in reading.missing]
    numbers = " ".join(
        f"WHEN {_matches('cell', pattern)} THEN '{form}'" for form, pattern in _NUMBER_FORMS.items()
    )
    usual = " ".join(
        f"WHEN {_matches('cell', pattern)} THEN '{sample}'" for sample, pattern in _USUAL.items()
    )
    if missing:
        usual = f"WHEN lower(cell) IN ({listed(missing)}) THEN cell {usual}"
    query = f"""
        WITH cells AS (
            UNPIVOT (SELECT {", ".join(selected)} FROM raw)
            ON * INTO NAME place VALUE cell
        ), counted AS (
            -- The usual numbers are not told apart, so that their number costs no memory.
            SELECT place, count(*) AS cells, min(cell) AS first, max(cell) AS last, CASE
                {usual} ELSE cell END AS key
            FROM cells GROUP BY place, key
        ), words AS (
            SELECT *, {_trimmed("key")} AS cell, {_matches("cell", _SPELLED)} AS spelled,
                CASE WHEN spelled THEN {_spelled_moment("cell", "dmy")} END AS dmy,
                CASE WHEN spelled THEN {_spelled_moment("cell", "mdy")} END AS mdy
            FROM counted
        )
        SELECT place[2:]::INTEGER, CASE
                WHEN lower({_trimmed("first")}) IN ({listed([*MISSING_AMONG_TEXT, *missing])})
                    THEN 'blank'
                WHEN lower(cell) IN ({listed(MISSING_AMONG_NUMBERS)}) THEN 'dash'
                WHEN place = 'c0' AND lower(cell) IN {TOTAL_WORDS} THEN 'total'
                WHEN lower(cell) IN ('true', 'false') THEN 'boolean'
                WHEN {_matches("cell", "[A-Z]{2,4}")} THEN 'capitals'
                WHEN {_matches("cell", _ISO)} AND {_iso_moment("cell")} IS NOT NULL THEN 'iso'
                {numbers}
                WHEN coalesce(dmy, mdy) IS NULL THEN 'word'
                WHEN year(coalesce(dmy, mdy)) >= 2030
                    AND NOT contains(cell, year(coalesce(dmy, mdy))::VARCHAR) THEN 'unsure century'
                WHEN dmy = mdy THEN 'date'
                WHEN mdy IS NULL OR {_matches("cell", _DOTTED)} THEN 'dmy'
                WHEN dmy IS NULL THEN 'mdy'
                ELSE 'unsure date'
            END AS form,
            sum(cells)::BIGINT, sum(CASE WHEN first = last THEN 1 ELSE cells END)::BIGINT,
            min(first), list(DISTINCT regexp_extract(cell, '{_UNIT}')),
            bool_or(cell <> key)
        FROM words GROUP BY ALL"""
    raw.create_view("raw")  # `raw.query` would bind this long query twice.
    counts = connection.execute(query).fetchall()
    for place, form, cells, distinct, example, units, padded in counts:
        found.setdefault(place, {})[form] = Seen(cells, distinct, example.strip(), units)
        if padded:
            found[place]["padded"] = Seen(0, 0, example, [])
    return {position: dict(sorted(forms.items())) for position, forms in found.items()}


def _are_strays(words: Sequence[Seen], values: Sequence[Seen]) -> bool:
    """Whether words are slips among numbers or dates, not categories as in "2", "4", "more"."""
    word_cells, value_cells = (sum(seen.cells for seen in side) for side in (words, values))
    varied = sum(seen.distinct for seen in values) > 10
    if value_cells >= 10 * word_cells:
        return varied or word_cells <= 2  # Such as a row of units.
    return varied and value_cells > 4 * word_cells and sum(seen.distinct for seen in words) <= 5


class Spellings:
    """The SQL that reads each text column of one file, given the forms found in all of them."""

    def __init__(self, forms: Mapping[int, Forms], reading: Reading, delimiter: str) -> None:
        self.forms, self.reading, self.delimiter = forms, reading, delimiter
        self.missing = [word.strip().lower() for word in reading.missing]
        # What the columns that leave no doubt say about those that do.
        self.habits = {
            form
            for seen in forms.values()
            if not {"word", "capitals"} & seen.keys()
            for form in seen
        }

    def inferred(self, position: int) -> str:
        """Read a column as what it holds. A few words among many numbers are an error."""
        forms = self.forms[position]
        filled = {form: seen for form, seen in forms.items() if form not in _NOT_VALUES}
        if filled.keys() == {"boolean"}:
            return self._boolean(position)
        for family, read in ((_NUMBER_FORMS, self._number), (_DATE_FORMS, self._moment)):
            inside = [seen for form, seen in filled.items() if form in family]
            outside = [seen for form, seen in filled.items() if form not in family]
            if not inside or ("code" in forms and forms.keys().isdisjoint(_FRACTIONS)):
                continue
            if not outside:
                return read(position)
            if _are_strays(outside, inside):
                raise InputError(
                    f"it holds {outside[0].example!r} among values such as {inside[0].example!r}."
                    " Correct that, or use --missing for the word or --text for the column"
                )
        return self.text(position)

    def as_column(self, position: int, column: Column) -> str:
        """Read a column as a model remembers it."""
        if column.kind == "category":
            return self.text(position, column.categories)
        if column.kind == "boolean":
            return self._boolean(position)
        numeric = column.kind in ("number", "integer")
        for form, seen in self.forms[position].items():
            if form not in (*_NOT_VALUES, *(_NUMBER_FORMS if numeric else _DATE_FORMS)):
                wanted = "numbers" if numeric else "dates"
                advice = "Correct that, or use --missing"
                if form in _NUMBER_FORMS:
                    advice = "If a spreadsheet saved them as numbers, format the column as dates"
                raise InputError(
                    f"it holds {seen.example!r}, but the model was fitted on {wanted}. {advice}"
                )
        whole = column.kind == "integer"
        return self._number(position, whole) if numeric else self._moment(position)

    def text(self, position: int, known: tuple[str, ...] | None = None) -> str:
        """Read a column as categories. One that a model knows is never taken for missing."""
        cell, forms = f"c{position}", self.forms.get(position)
        missing = {*MISSING_AMONG_TEXT, *self.missing}
        if known is None and forms and forms.keys() - {"blank", "padded"} == {"capitals"}:
            known = ("NA",) if "na" not in self.missing else ()  # North America, or Namibia.
        odd = [
            word for word in known or () if word.strip().lower() in missing or word != word.strip()
        ]
        if forms is not None and not odd and forms.keys().isdisjoint(("blank", "padded")):
            return cell
        clean = _trimmed(cell)
        exact = f"WHEN {cell} IN ({listed(odd)}) THEN {cell}" if odd else ""
        taken = set(known or ())
        restored = " ".join(
            f"WHEN {clean} = {literal(word.strip())} THEN {literal(word)}"
            for word in odd
            if word.strip() and (word == word.strip() or word.strip() not in taken)
        )
        blank = f"WHEN lower({clean}) IN ({listed(sorted(missing))}) THEN NULL"
        return f"CASE {exact} {restored} {blank} ELSE {clean} END"

    def _present(self, position: int) -> str:
        """The cell of a column of numbers or dates, trimmed; NULL for a word that means missing."""
        forms = self.forms[position]
        cell = _trimmed(f"c{position}") if "padded" in forms else f"c{position}"
        if forms.keys().isdisjoint(_BLANK_FORMS):
            return cell
        blanks = listed([*MISSING_AMONG_NUMBERS, *self.missing])
        return f"CASE WHEN lower({cell}) NOT IN ({blanks}) THEN {cell} END"

    def _boolean(self, position: int) -> str:
        cell = f"lower({self._present(position)})"
        true, false = (
            listed(word for word in TRUTH if TRUTH[word] is one) for one in (True, False)
        )
        return (
            f"CASE WHEN {cell} IN ({true}) THEN true WHEN {cell} IN ({false}) THEN false WHEN"
            f" {cell} IS NOT NULL THEN error('a column of true and false holds ' || {cell}) END"
        )

    def _number(self, position: int, whole: bool = False) -> str:
        forms, cell = self.forms[position], self._present(position)
        numbers = forms.keys() & _NUMBER_FORMS.keys()
        if numbers <= {"integer", "long", "code"}:
            return f"{cell}::{'BIGINT' if numbers <= {'integer'} else 'HUGEINT'}"
        units = {unit for form in numbers for unit in forms[form].units}
        if len(units - {""}) > 1 or {"", "%"} <= units:
            raise InputError(f"it mixes units: {' and '.join(sorted(u or 'none' for u in units))}")
        mark = self._decimal_mark(forms, whole)
        if (
            mark == "."
            and numbers.isdisjoint(("markless", "dressed.", "unsure,"))
            and units == {""}
        ):
            return f"{cell}::DOUBLE"
        ignored = f"[){_SPACES}'’{',' if mark == '.' else '.'}]|{_UNIT}"
        bare = f"regexp_replace({cell}, {literal(ignored)}, '', 'g')"
        return f"translate({bare}, '(−,', '--.')::DOUBLE"

    def _decimal_mark(self, forms: Forms, whole: bool) -> str:
        sure = {
            mark: forms[form].example
            for mark, telling in _SURE_OF_MARK.items()
            for form in telling
            if form in forms
        }
        if len(sure) == 2:
            raise InputError(f"it mixes decimal marks: {sure['.']!r} and {sure[',']!r}")
        if sure:
            return next(iter(sure))
        unsure = [mark for mark in ".," if f"unsure{mark}" in forms]
        if self.reading.decimal or not unsure:
            return self.reading.decimal or "."
        habits = [mark for mark, telling in _SURE_OF_MARK.items() if self.habits & set(telling)]
        usual = "," if self.delimiter == ";" else "."
        if len(habits) == 1 and habits[0] in (usual, *unsure):
            return habits[0]
        if not habits and unsure == [usual]:
            return usual
        if whole and usual not in unsure:  # The model has seen no fraction in this column.
            return usual
        example = forms[f"unsure{unsure[0]}"].example
        raise InputError(
            f"{example!r} may have a decimal mark or a thousands separator:"
            " name the decimal mark with --decimal . or --decimal ,"
        )

    def _moment(self, position: int) -> str:
        forms, cell = self.forms[position], self._present(position)
        if forms.keys().isdisjoint(_DATE_FORMS[1:]):
            return _iso_moment(cell)
        if "unsure century" in forms:
            example = forms["unsure century"].example
            raise InputError(f"the century of {example!r} is unclear: write years in four digits")
        spelled = _spelled_moment(cell, self._date_order(forms))
        return f"CASE WHEN {_matches(cell, _ISO)} THEN {_iso_moment(cell)} ELSE {spelled} END"

    def _date_order(self, forms: Forms) -> str:
        sure = [order for order in ("dmy", "mdy") if order in forms]
        if len(sure) == 2:
            examples = " and ".join(repr(forms[order].example) for order in sure)
            raise InputError(f"it mixes day-first and month-first dates: {examples}")
        habits = sorted(self.habits & {"dmy", "mdy"})
        if sure or self.reading.date_order or "unsure date" not in forms:
            return sure[0] if sure else self.reading.date_order or "dmy"
        if len(habits) == 1:
            return habits[0]
        raise InputError(
            f"{forms['unsure date'].example!r} may have the day or the month first:"
            " say which with --date-order dmy or --date-order mdy"
        )
