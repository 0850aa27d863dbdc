"""The forms that text cells take, such as 1.234,5 or 31/01/2024, and a count of them by column.

Every cell is looked at before any is converted, so no type rests on a sample.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from rulecast.table.database import FIRST_ROWS, listed, literal, matches
from rulecast.table.totals import IS_TOTAL, TOTAL_WORDS
from rulecast.table.words import MISSING_AMONG_NUMBERS, MISSING_AMONG_TEXT, SPACES, folded

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation


class Seen(NamedTuple):
    """The cells of one column that have one form."""

    cells: int
    distinct: int
    example: str
    signs: list[str]  # Units such as "$" or "%", with "" for none; or the codes that occur.


Forms = Mapping[str, Seen]

UNIT = "[$€£¥₹%]"
_WHOLE = r"(0|[1-9]\d*)"


def _decorated(digits: str) -> str:
    """With a unit and one sign at most. Ledgers put a loss in brackets, or its minus last."""
    unit, number = f"{UNIT}[{SPACES}]?", rf"({digits})([eE][-+]?\d+)?([{SPACES}]?{UNIT})?"
    bare = f"({unit})?{number}"
    return rf"(([-+−]?({unit})?|{unit}[-−]){number}|\({bare}\)|{bare}[-−])"


def _with_mark(mark: str, separator: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}({separator}\d{{2}})*([{separator}'’{SPACES}]\d{{3}})+"
    return _decorated(rf"({_WHOLE}|{grouped})([{mark}]\d*)?|0*[{mark}]\d+|0\d+[{mark}]\d+")


# The first that matches is a cell's form.
NUMBER_FORMS = {
    "integer": r"[-+]?(0|[1-9]\d{0,17})",
    "long": r"[-+]?[1-9]\d{18,19}",
    "code": r"[-+]?\d+",
    "infinite": r"(?i:[-+]?inf(inity)?)",
    "unsure.": _decorated(r"[1-9]\d{0,2}\.\d{3}"),
    "unsure,": _decorated(r"[1-9]\d{0,2},\d{3}"),
    "plain.": r"[-+]?(\d+\.\d*|\.\d+)([eE][-+]?\d+)?",
    "markless": _decorated(rf"{_WHOLE}|[1-9]\d{{0,2}}(['’{SPACES}]\d{{3}})+"),
    "dressed.": _with_mark(".", ","),
    "dressed,": _with_mark(",", r"\."),
}
DATE_FORMS = ("iso", "date", "dmy", "mdy", "unsure date", "unsure century", "unsure zone")
BLANK_FORMS = ("blank", "dash", "missing code")
NOT_VALUES = (*BLANK_FORMS, "padded", "oddly signed")
# The commonest spelling of each of these forms, and one cell that stands for all so spelled.
_USUAL = {
    "plain.": (r"-?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d{3})([eE][-+]?\d+)?", "0.5"),
    "integer": (r"-?(0|[1-9]\d{0,17})", "1"),
    "unsure.": (r"-?[1-9]\d{0,2}\.\d{3}", "1.234"),
    "dressed,": (r"-?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d{3})", "0,5"),
    "unsure,": (r"-?[1-9]\d{0,2},\d{3}", "1,234"),
    "word": ("(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})", "a-b"),  # A UUID.
}

ISO = r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:\d\d.*)?"
_DOTTED = r"\d\d?\. ?\d\d?\. ?\d{4}( .*)?|\d\d\.\d\d\.\d\d( .*)?"
_SPELLED = (
    rf"{_DOTTED}|\d{{4}}\.\d\d\.\d\d( .*)?|(\d\d?[-/]\d\d?[-/]|\d\d?[-. /]*[A-Za-z]{{3,9}}[-., /]*"
    r"|[A-Za-z]{3,9}[-. ]+\d\d?[-, ]+)(\d\d|\d{4})(,? .*)?"
    r"|[A-Za-z]{3,9}[-./ ]+\d{4}"
)
_ZONE = r".*:\d\d[\d.]*( [AP]M)? ?([A-Z]{2,4}T|MSK)"  # BST is British, or Bangladeshi.
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p")
_NAMED_MONTHS = ("%d %b", "%d %B", "%b %d", "%B %d")
_VALUE = "|".join([*NUMBER_FORMS.values(), ISO, _SPELLED])
_PLAIN_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(Z|[-+]\d\d:\d\d)?)?"
_MEANINGFUL = "|".join(map(re.escape, (*MISSING_AMONG_NUMBERS, *TOTAL_WORDS, "true", "false")))
_NO_WORD = f"{_VALUE}|(?i:{_MEANINGFUL})|[A-Z]{{2,4}}|(?s:[{SPACES}].*|.*[{SPACES}])"


def may_be_value(word: str) -> bool:
    """Whether a trimmed word has the look of a number or a date. It needs no database."""
    return re.fullmatch(_VALUE, word) is not None


def trimmed(cell: str) -> str:
    return f"regexp_replace({cell}, '^[{SPACES}]+|[{SPACES}]+$', '', 'g')"


def has_content(cell: str) -> str:
    """The SQL test for more than spaces."""
    return f"regexp_matches({cell}, '[^{SPACES}]')"


def iso_moment(cell: str) -> str:
    return f"TRY_CAST({cell} AS TIMESTAMPTZ)::TIMESTAMP"


def spelled_moment(cell: str, order: str) -> str:
    days = [*_NAMED_MONTHS, "%d %m" if order == "dmy" else "%m %d"]
    dates = [*(f"{day} {year}" for year in ("%y", "%Y") for day in days), "%Y %m %d"]
    formats = listed(["%b %Y", "%B %Y", *(date + time for time in _TIMES for date in dates)])
    return f"try_strptime(regexp_replace({cell}, '[-./, ]+', ' ', 'g'), [{formats}])"


class Text(NamedTuple):
    """A text column: the SQL for its cells, and the user's codes for a missing one."""

    cell: str
    codes: tuple[str, ...] = ()


def survey(
    connection: "DuckDBPyConnection",
    raw: "DuckDBPyRelation",
    columns: Mapping[int, Text],
    totals: bool,
    long: bool = False,
) -> dict[int, Forms]:
    """The forms that the cells of each of these columns take, by position.

    `raw` has the columns c0, c1 and so on, or holds them all stacked, as `rank` and `cell`.
    With `totals`, the first column is also searched for words that may start a row of totals.
    In a `long` table, cells like those of the first rows are passed over after one test. They are
    counted only where a column mixes numbers, dates and words, as no other count decides anything.
    """
    if not long or not columns:
        return _counted(connection, raw, columns, totals)
    first, others = _counted(connection, raw.limit(FIRST_ROWS), columns, False), dict(columns)
    for position, text in columns.items():
        if test := _is_like(text, first[position]):
            others[position] = Text(f"CASE WHEN NOT ({test}) THEN {text.cell} END")
    found, mixed = _counted(connection, raw, others, totals), {}
    for position in columns:
        if others[position] != columns[position]:
            found[position] = _joined(first[position], found[position])
            if _are_mixed(found[position]):
                mixed[position] = columns[position]
    return found | _counted(connection, raw, mixed, False)


def _is_like(text: Text, forms: Forms) -> str | None:
    """A quick SQL test that only cells of these forms pass, with no unit and no padding."""
    if text.codes or _are_mixed(forms):
        return None
    if "word" in forms:
        return f"NOT {matches(text.cell, _NO_WORD)}"
    if "iso" in forms:
        return f"{matches(text.cell, _PLAIN_ISO)} AND TRY_CAST({text.cell} AS TIMESTAMP) NOTNULL"
    usual = [_USUAL[form][0] for form in forms if form in _USUAL and "" in forms[form].signs]
    return matches(text.cell, "|".join(usual)) if usual else None


def _are_mixed(forms: Forms) -> bool:
    filled = forms.keys() - NOT_VALUES
    return len({(form in NUMBER_FORMS, form in DATE_FORMS) for form in filled}) > 1


def _joined(first: Forms, later: Forms) -> Forms:
    both = {**first, **later}
    for form in first.keys() & later.keys():
        both[form] = later[form]._replace(signs=list({*first[form].signs, *later[form].signs}))
    return dict(sorted(both.items()))


def _counted(
    connection: "DuckDBPyConnection",
    raw: "DuckDBPyRelation",
    columns: Mapping[int, Text],
    totals: bool,
) -> dict[int, Forms]:
    """Every cell's form, from one pass."""
    found: dict[int, dict[str, Seen]] = {position: {} for position in columns}
    selected = [f"{text.cell} AS c{position}" for position, text in columns.items()]
    if totals and 0 not in found:
        selected.append(f"CASE WHEN {IS_TOTAL} THEN c0 END AS c0")
    if not selected:
        return {}
    numbers = " ".join(
        f"WHEN {matches('cell', pattern)} THEN '{form}'" for form, pattern in NUMBER_FORMS.items()
    )
    usual = " ".join(
        f"WHEN {matches('cell', pattern)} THEN '{sample}'" for pattern, sample in _USUAL.values()
    )
    cells = f"UNPIVOT (SELECT {', '.join(selected)} FROM raw) ON * INTO NAME place VALUE cell"
    if raw.columns == ["rank", "cell"]:
        cells = "SELECT 'c' || rank AS place, cell FROM raw WHERE cell IS NOT NULL"
    query = f"""
        WITH cells AS ({cells}), counted AS (
            -- The usual numbers are not told apart, so that their number costs no memory.
            SELECT place, count(*) AS cells, min(cell) AS first, max(cell) AS last, CASE
                WHEN {_is_code("cell", columns)} THEN cell {usual} ELSE cell END AS key
            FROM cells GROUP BY place, key
        ), words AS (
            SELECT *, {trimmed("key")} AS cell, {matches("cell", _SPELLED)} AS spelled,
                CASE WHEN spelled THEN {spelled_moment("cell", "dmy")} END AS dmy,
                CASE WHEN spelled THEN {spelled_moment("cell", "mdy")} END AS mdy,
                lower({trimmed("first")}) AS word, {_is_code("word", columns)} AS coded
            FROM counted
        )
        SELECT place[2:]::INTEGER, CASE
                WHEN coded THEN 'missing code'
                WHEN word IN ({listed(MISSING_AMONG_TEXT)}) THEN 'blank'
                WHEN word IN ({listed(MISSING_AMONG_NUMBERS)}) THEN 'dash'
                WHEN place = 'c0' AND word IN {TOTAL_WORDS} THEN 'total'
                WHEN word IN ('true', 'false') THEN 'boolean'
                WHEN {matches("cell", "[A-Z]{2,4}")} THEN 'capitals'
                WHEN (spelled OR {matches("cell", ISO)}) AND {matches("cell", _ZONE)}
                    AND NOT suffix(cell, 'GMT') THEN 'unsure zone'
                WHEN {matches("cell", ISO)} AND {iso_moment("cell")} IS NOT NULL THEN 'iso'
                {numbers}
                WHEN coalesce(dmy, mdy) IS NULL THEN 'word'
                WHEN year(coalesce(dmy, mdy)) >= 2030
                    AND NOT contains(cell, year(coalesce(dmy, mdy))::VARCHAR) THEN 'unsure century'
                WHEN dmy = mdy THEN 'date'
                WHEN mdy IS NULL OR {matches("cell", _DOTTED)} THEN 'dmy'
                WHEN dmy IS NULL THEN 'mdy'
                ELSE 'unsure date'
            END AS form,
            sum(cells)::BIGINT, sum(CASE WHEN first = last THEN 1 ELSE cells END)::BIGINT,
            min(first),
            list(DISTINCT CASE WHEN coded THEN word ELSE regexp_extract(cell, {literal(UNIT)}) END),
            bool_or(cell <> key), bool_or(regexp_matches(cell, '[(−]|-$'))
        FROM words GROUP BY ALL"""
    raw.create_view("raw")  # `raw.query` would bind this long query twice.
    counts = connection.execute(query).fetchall()
    for place, form, count, distinct, example, signs, padded, odd in counts:
        found.setdefault(place, {})[form] = Seen(count, distinct, example.strip(), signs)
        if padded:
            found[place]["padded"] = Seen(0, 0, example, [])
        if odd and form in NUMBER_FORMS:
            found[place]["oddly signed"] = Seen(0, 0, example, [])
    return {position: dict(sorted(forms.items())) for position, forms in found.items()}


def _is_code(cell: str, columns: Mapping[int, Text]) -> str:
    """The SQL test that a cell is one of the codes of the column in `place`."""
    places = defaultdict(list)
    for position, text in columns.items():
        if text.codes:
            places[listed(map(folded, text.codes))].append(f"c{position}")
    tests = [f"lower({cell}) IN ({own}) AND place IN ({listed(places[own])})" for own in places]
    return f"({' OR '.join(tests) or 'false'})"
