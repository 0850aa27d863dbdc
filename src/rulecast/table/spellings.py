"""The SQL that reads text as numbers, dates or categories. Files and frames both come here."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from rulecast.errors import InputError
from rulecast.table import doubts
from rulecast.table.database import FIRST_ROWS, extent_of, listed, literal, matches
from rulecast.table.forms import (
    BLANK_FORMS,
    DATE_FORMS,
    ISO,
    NOT_VALUES,
    NUMBER_FORMS,
    UNIT,
    Forms,
    Seen,
    Text,
    iso_moment,
    spelled_moment,
    trimmed,
)
from rulecast.table.reading import Reading
from rulecast.table.schema import Column, Notation
from rulecast.table.words import MISSING_AMONG_NUMBERS, MISSING_AMONG_TEXT, SPACES, folded

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_FRACTIONS = ("unsure.", "unsure,", "plain.", "dressed.", "dressed,")


class Typed(NamedTuple):
    """The SQL that gives a column its type, and what was learned of the column on the way."""

    sql: str
    notation: Notation = Notation()
    guess: str | None = None  # A reading that only custom supports, in words.
    codes: Sequence[str] = ()  # The user's codes for a missing value that it holds, as text.


def text_of_column(cell: str, column: Column) -> Text:
    """New text for a model's column. Durations and periods as pandas writes them are respelled."""
    if column.notation.tick and column.kind == "number":
        days = f"epoch(TRY_CAST(replace({cell}, '+', '') AS INTERVAL)) / 86400"
        plain = f"CASE WHEN regexp_matches({cell}, 'day|:') THEN printf('%.17e', {days}) END"
        cell = f"coalesce({plain}, {cell})"
    elif column.notation.tick:
        month = f"split_part({cell}, '/', 1)"
        for quarter in range(4):
            month = f"replace({month}, 'Q{quarter + 1}', '-{3 * quarter + 1}')"
        start = f"try_strptime({month}, ['%Y-%m-%d', '%Y-%m', '%Y'])::VARCHAR"
        cell = f"coalesce({start}, {cell})"
    return Text(cell, column.notation.missing)


class Spellings:
    """The text columns of one table, by position, each read in the light of the others."""

    def __init__(
        self,
        raw: "DuckDBPyRelation",
        columns: Mapping[int, Text],
        forms: Mapping[int, Forms],
        reading: Reading,
        delimiter: str | None,
    ) -> None:
        self.raw, self.columns, self.forms = raw, columns, forms
        values = [self.forms[position] for position in columns]
        shown = {form for own in values if not {"word", "capitals"} & own.keys() for form in own}
        self.habits = doubts.Habits(reading.decimal, reading.date_order, delimiter, shown)

    @cached_property
    def _first(self) -> "DuckDBPyRelation":
        """Made once, and only if needed, since DuckDB binds every column for it."""
        return self.raw.limit(FIRST_ROWS)

    def inferred(self, position: int) -> Typed:
        """Read a column as what it holds. A few words among many numbers are an error."""
        forms = self.forms[position]
        filled = {form: seen for form, seen in forms.items() if form not in NOT_VALUES}
        if filled.keys() == {"boolean"}:
            return Typed(f"({self._present(position)})::BOOLEAN")
        for family, read in ((NUMBER_FORMS, self._number), (DATE_FORMS, self._moment)):
            inside = [seen for form, seen in filled.items() if form in family]
            outside = [seen for form, seen in filled.items() if form not in family]
            if not inside or ("code" in forms and forms.keys().isdisjoint(_FRACTIONS)):
                continue
            if not outside:
                return read(position, None)
            if _are_strays(outside, inside):
                raise doubts.Doubt(
                    f"it holds {outside[0].example!r} among values such as {inside[0].example!r}",
                    "correct that, or use --missing for the word or --text for the column",
                )
        return self.categories(position)

    def as_column(self, position: int, column: Column) -> Typed:
        """Read a column as the numbers or dates that a model was fitted on."""
        numeric = column.kind in ("number", "integer")
        for form, seen in self.forms[position].items():
            if form not in (*NOT_VALUES, *(NUMBER_FORMS if numeric else DATE_FORMS)):
                wanted = "numbers" if numeric else "dates"
                advice = "correct that, or use --missing"
                if form in NUMBER_FORMS:
                    advice = "if a spreadsheet saved them as numbers, format the column as dates"
                raise doubts.Doubt(
                    f"it holds {seen.example!r}, but the model was fitted on {wanted}", advice
                )
        return (self._number if numeric else self._moment)(position, column)

    def categories(self, position: int) -> Typed:
        """Read a column as trimmed words, less those that mean missing in any text."""
        cell, forms = self.columns[position].cell, self.forms[position]
        if forms.keys().isdisjoint(("blank", "padded")):
            return Typed(cell)
        present = f"lower({trimmed(cell)}) NOT IN ({listed(MISSING_AMONG_TEXT)})"
        if forms.keys() - NOT_VALUES == {"capitals"}:
            present += f" OR {trimmed(cell)} = 'NA'"  # North America, or Namibia.
        return Typed(f"CASE WHEN {present} THEN {trimmed(cell)} END")

    def codes_seen(self, position: int) -> list[str]:
        """The user's codes for a missing value that a column holds, letter for letter."""
        seen = self.forms[position].get("missing code")
        return seen.signs if seen else []

    def _present(self, position: int) -> str:
        """The cell of a column of numbers or dates, trimmed; NULL for a word that means missing."""
        forms, (cell, codes) = self.forms[position], self.columns[position]
        cell = trimmed(cell) if "padded" in forms else cell
        if forms.keys().isdisjoint(BLANK_FORMS):
            return cell
        blanks = listed([*MISSING_AMONG_NUMBERS, *map(folded, codes)])
        return f"CASE WHEN lower({cell}) NOT IN ({blanks}) THEN {cell} END"

    def _number(self, position: int, column: Column | None) -> Typed:
        forms, cell = self.forms[position], self._present(position)
        numbers = forms.keys() & NUMBER_FORMS.keys()
        if numbers <= {"integer", "long", "code"}:
            whole = "BIGINT" if numbers <= {"integer"} else "HUGEINT"
            return Typed(f"({cell})::{whole}", Notation(decimal=self.habits.mark))
        units = {unit for form in numbers for unit in forms[form].signs}
        if len(units - {""}) > 1 or {"", "%"} <= units:
            raise InputError(f"it mixes units: {' and '.join(sorted(u or 'none' for u in units))}")
        mark = doubts.decimal_mark(
            forms, self.habits, column, lambda mark: extent_of(self._first, _undressed(cell, mark))
        )
        dressed = not forms.keys().isdisjoint(("markless", "dressed.", "unsure,", "oddly signed"))
        formatted = mark == "," or dressed or units != {""}
        sql = _undressed(cell, mark) if formatted else f"({cell})::DOUBLE"
        if units == {""} and numbers <= {"integer", "unsure." if mark == "," else "unsure,"}:
            sql += "::BIGINT"  # The separators have no decimals beside them.
        guess = None
        if not self.habits.mark and numbers & {*_FRACTIONS} == {f"unsure{mark}"}:
            guess = (
                f"three digits follow every {mark!r}, as in {forms[f'unsure{mark}'].example!r}. It"
                " was read as a decimal mark: if it separates thousands, fit again with"
                f" --decimal {'.' if mark == ',' else ','}"
            )
        unit = max(units) or None
        return Typed(sql, Notation(decimal=mark, unit=unit, formatted=formatted), guess)

    def _moment(self, position: int, column: Column | None) -> Typed:
        forms, cell = self.forms[position], self._present(position)
        for doubt, advice in (
            ("century", "write years in four digits"),
            ("zone", "write an offset such as +01:00, or a name such as Europe/London"),
        ):
            if seen := forms.get(f"unsure {doubt}"):
                raise InputError(f"the {doubt} of {seen.example!r} is unclear: {advice}")
        order = doubts.date_order(forms, self.habits, column)
        if forms.keys().isdisjoint(DATE_FORMS[1:]):
            return Typed(iso_moment(cell), Notation(date_order=order))
        spelled = spelled_moment(cell, order or "dmy")
        sql = f"CASE WHEN {matches(cell, ISO)} THEN {iso_moment(cell)} ELSE {spelled} END"
        return Typed(sql, Notation(date_order=order, formatted=True))


def _undressed(cell: str, mark: str | None) -> str:
    ignored = f"[){SPACES}'’{'.' if mark == ',' else ','}]|{UNIT}"
    bare = f"regexp_replace({cell}, {literal(ignored)}, '', 'g')"
    return rf"regexp_replace(translate({bare}, '(−,', '--.'), '^(.*)-$', '-\1')::DOUBLE"


def _are_strays(words: Sequence[Seen], values: Sequence[Seen]) -> bool:
    """Whether words are slips among numbers or dates, not categories as in "2", "4", "more"."""
    word_cells, value_cells = (sum(seen.cells for seen in side) for side in (words, values))
    varied = sum(seen.distinct for seen in values) > 10
    if value_cells >= 10 * word_cells:
        return varied or word_cells <= 2  # Such as a row of units.
    return varied and value_cells > 4 * word_cells and sum(seen.distinct for seen in words) <= 5
