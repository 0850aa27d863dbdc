"""Numbers and dates read from text, on engines that check its form before they cast it.

No cast is trusted with text as it stands: some engines read 1,5 as 1, or 01/02/2024 as the
session pleases. The patterns keep to what RE2, ICU, Java and PostgreSQL have in common.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from rulecast.sql.engines.portable import Case, Cell, SqlEngine, When
from rulecast.table.schema import Column
from rulecast.table.words import SPACES

# A space may stand between thousands, or beside a unit. These others count as one.
PLAINER = dict.fromkeys("'’\xa0\u202f\u2009", " ") | {"−": "-"}
PLAIN_NUMBER = r"[-+]?((\d+[.]?\d*|[.]\d+)(e[-+]?\d+)?|inf|infinity)"
ISO = r"\d{4}-\d\d?-\d\d?( \d\d?:\d\d(:\d\d([.]\d+)?)?( ?(z|[-+]\d\d(:?\d\d)?))?)?"
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTHS = tuple(name[:3] for name in MONTH_NAMES)
_MONTH = f"({'|'.join(MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|o?ber)?"


def marks(column: Column) -> tuple[str, str] | None:
    """The decimal mark and the other one, unless the column's numbers are written plainly."""
    if column.notation.decimal == ",":
        return ",", "."
    return (".", ",") if column.notation.formatted else None


class CheckingEngine(SqlEngine, ABC):
    """Says how text is read, and leaves the checks of its form to be filled in."""

    def number_in(self, cell: Cell, text: str, to: str) -> When:
        column, tests, bare = cell.column, [], text
        if found := marks(column):
            mark, other = found
            unit = (column.notation.unit or "").lower()
            text = cell.step("spaced", self.replaced(text, PLAINER))
            last = f"{text} LIKE '%-' AND {text} NOT LIKE '%-%-'"
            first = self.joined("'-'", self.replaced(text, {"-": ""}))
            text = cell.step("signed", Case([When(last, first)], text))
            tests.append(self.is_formatted(text, mark, other, unit))
            dropped = dict.fromkeys(filter(None, [unit, " ", other, ")"]), "")
            signs = {"(": "-"} | ({mark: "."} if mark != "." else {})
            bare = cell.step("digits", self.replaced(text, dropped | signs))
        if not column.notation.decimal and (found or column.kind == "integer"):
            # Training showed no mark. Whole numbers make 5.300 doubtful, and fractions 5,300.
            doubtful = "." if column.kind == "integer" else ","
            tests.append(f"NOT {self.may_be_thousands(text, doubtful)}")
        fits, value = self.plain_number(bare, to)
        return When(" AND ".join([*tests, fits]), value)

    def lowered_like(self, lowered: str, words: Sequence[str]) -> str:
        # In a collation that minds case, LOWER may know only ASCII.
        letters = sorted({one for one in "".join(words) if not one.isascii()})
        return self.replaced(lowered, {one.upper(): one for one in letters if one.islower()})

    def period_start(self, cell: Cell, text: str) -> str:
        """In a column of periods, the first day of one such as 2024, 2024Q2 or 2024-04."""
        if not cell.column.notation.tick:
            return text
        month = self.replaced(text, {"q1": "-01", "q2": "-04", "q3": "-07", "q4": "-10"})
        years = When(f"{text} LIKE '____'", self.joined(text, "'-01-01'"))
        months = When(f"{month} LIKE '____-__'", self.joined(month, "'-01'"))
        return cell.step("start", Case([years, months], text))

    def in_utc(self, cell: Cell, moment: str, zone: str) -> str:
        """`zone` is empty, or such as +02 or -0330."""
        zone = cell.step("zone", self.joined(zone, "'00000'"))
        hours, both = (self.cast(f"SUBSTRING({zone}, 1, {length})", "int") for length in (3, 5))
        return self.after(moment, f"40 * {hours} - {both}", "MINUTE")  # 100 less 40 is an hour.

    @abstractmethod
    def plain_number(self, text: str, to: str) -> When: ...

    @abstractmethod
    def is_formatted(self, text: str, mark: str, other: str, unit: str) -> str:
        """Whether the unit, the brackets and the separators of thousands stand where they may."""

    @abstractmethod
    def may_be_thousands(self, text: str, mark: str) -> str:
        """Whether the only mark has up to three digits before it, and three after."""


class PatternEngine(CheckingEngine):
    """An engine with regular expressions."""

    escape = r"\x{{{:x}}}"  # A character, by its number.
    group = "\\"  # What comes before a group's number in a replacement.

    @abstractmethod
    def search(self, text: str, pattern: str) -> str:
        """Both are SQL."""

    def substitute(self, text: str, pattern: str, replacement: str) -> str:
        """All three are SQL. Every match is replaced."""
        return f"REGEXP_REPLACE({text}, {pattern}, {replacement}, 'g')"

    def timestamp(self, cell: Cell, text: str) -> str:
        """Such as 2024-1-31 9:30 as a time. On 30 February: NULL, or an error."""
        return self.cast(text, "timestamp")

    def matches(self, text: str, pattern: str) -> str:
        return self.search(text, self.literal(f"^({pattern})$"))

    def rewritten(self, text: str, changes: dict[str, str]) -> str:
        for pattern, new in changes.items():
            new = new.replace("\\", self.group)
            text = self.substitute(text, self.literal(pattern), self.literal(new))
        return text

    def trimmed(self, text: str) -> str:
        spaces = rf"[\s{self._escaped(space for space in SPACES if not space.isascii())}]+"
        return self.rewritten(text, {f"^{spaces}|{spaces}$": ""})

    def plain_number(self, text: str, to: str) -> When:
        return When(self.matches(text, PLAIN_NUMBER), self.cast(text, to))

    def is_formatted(self, text: str, mark: str, other: str, unit: str) -> str:
        digits = rf"([1-9]\d{{0,2}}([{other}]\d\d)*([{other} ]\d{{3}})+|\d*)([{mark}]\d*)?"
        number = rf"{digits}(e[-+]?\d+)?"
        if unit:
            number = f"({re.escape(unit)} ?-?)?{number}( ?{re.escape(unit)})?"
        return self.matches(text, f"[-+]?({number}|inf|infinity)|[(]{number}[)]")

    def may_be_thousands(self, text: str, mark: str) -> str:
        return self.matches(text, rf"\D*[1-9]\d{{0,2}}[{mark}]\d{{3}}\D*")

    def moment_in(self, cell: Cell, text: str) -> When:
        text = self.period_start(cell, text)
        if cell.column.notation.formatted or cell.column.notation.date_order:
            text = self._year_first(cell, text)
        iso = cell.step("iso", self.replaced(text, {"/": "-", "utc": "z", "t": " "}))
        local = self.rewritten(iso, {r"^([\d-]+( [\d:]+([.]\d{1,6})?)?).*": r"\1"})
        zone = self.rewritten(iso, {r"^[\d-]+( [\d:.]+ ?z?)?|:": ""})
        return When(self.matches(iso, ISO), self.in_utc(cell, self.timestamp(cell, local), zone))

    def _year_first(self, cell: Cell, text: str) -> str:
        """Such as 31/01/24 or Jan 31, 2024 2:05 pm, with its parts in ISO's order."""
        year = r"(\d{4}|\d\d),?( |$)"
        orders = {
            r"^(\d{4})[.](\d\d)[.](\d\d)( |$)": r"@\1-\2-\3\4",
            rf"^(\d\d?)[-./ ]*{_MONTH}[-.,/ ]*{year}": r"@\3-\2-\1\4",
            rf"^{_MONTH}[-. ]+(\d\d?)[-, ]+{year}": r"@\3-\1-\2\4",
            rf"^{_MONTH}[-./ ]+(\d{{4}})$": r"@\2-\1-1",
        }
        if order := cell.column.notation.date_order:
            swapped = r"@\3-\2-\1\4" if order == "dmy" else r"@\3-\1-\2\4"
            orders[rf"^(\d\d?)[-./] ?(\d\d?)[-./] ?{year}"] = swapped
        # The @ marks a year. From 30 to 68 its century is unclear, and so it keeps the mark.
        centuries = {r"^@([0-2]\d-)": r"20\1", r"^@((69|[7-9]\d)-)": r"19\1", r"^@(\d{4})": r"\1"}
        # An afternoon's time is the same time in a zone twelve hours behind.
        clock = {
            r" 12(:[\d:]+ ?[ap]m)$": r" 0\1",
            r"( (?:0?\d|1[01]):[\d:]+) ?am$": r"\1",
            r"( (?:0?\d|1[01]):[\d:]+) ?pm$": r"\1-12",
        }
        ordered = cell.step("ordered", self.rewritten(text, orders | centuries | clock))
        numbers = {f"-{name}-": f"-{number}-" for number, name in enumerate(MONTHS, start=1)}
        return self.replaced(ordered, numbers)

    def _escaped(self, characters: Iterable[str]) -> str:
        return "".join(
            one if one.isprintable() else self.escape.format(ord(one)) for one in characters
        )
