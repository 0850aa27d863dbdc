"""Cells, and the value that each must have for a model. Every engine and route takes these."""

import datetime as dt
import math
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa

from rulecast.rules.conditions import Absence, Membership, Threshold
from rulecast.rules.rule import Rule
from rulecast.rules.rule_list import RuleList
from rulecast.table.schema import Column, Notation
from tests.work.cases import as_number

UNSEEN = object()
D, T = dt.date, dt.datetime
TEN = T(2024, 1, 1, 10)


def column(kind, categories=(), span=None, **notation):
    categories = ("false", "true") if kind == "boolean" else categories
    return Column("x", kind, 0, categories, notation=Notation(**notation), span=span)


class Reading(NamedTuple):
    column: Column
    stored: pa.DataType
    cells: dict  # From each stored cell to its value; None where that is missing.

    def table(self):
        cells = pa.array([*self.cells, None], self.stored)
        return pa.table({"x": cells, "id": pa.array(range(len(cells)), pa.int64())})

    def model(self):
        """A list whose first rule holds on a missing value, and each other on one exact value."""
        rules = [Rule((Absence(self.column),), 1, probabilities=(0.0, 1.0))]
        for value in self._values()[1:]:
            if self.column.ordered:
                tests = [Threshold(self.column, sign, as_number(value)) for sign in ("<=", ">=")]
            else:
                tests = [Membership(self.column, (value,))]
            rules.append(Rule(tuple(tests), 1, probabilities=(0.0, 1.0)))
        return RuleList((self.column,), (0, 1), (1.0, 0.0), tuple(rules), (0.5, 0.5), 9)

    def assert_read(self, rows):
        """Each row has an ID, a prediction, two probabilities and the rules' flags."""
        values = [*self._values(), UNSEEN]
        found = [values[[*row[4:], 1].index(1)] for row in sorted(rows)]
        assert dict(zip([*self.cells, None], found, strict=True)) == self.cells | {None: None}

    def _values(self):
        values = [None, *self.cells.values(), *self.column.categories]
        return [value for value in dict.fromkeys(values) if value is not UNSEEN]


def text(column, cells):
    return Reading(column, pa.string(), cells)


BLANKS = dict.fromkeys(["", "  ", "NA", " n/a ", "NaN", "Unknown", "-", "—", "#DIV/0!", "\\N"])
CODED = column("number", missing=("-999", "99.9", "Refused", "Нет"))
EUROS = column("number", decimal=",", unit="€", formatted=True)
DOLLARS = column("number", decimal=".", unit="$", formatted=True)
DAY, TIME = column("date"), column("datetime")
DAY_FIRST = column("date", date_order="dmy", formatted=True)
MONTH_FIRST = column("datetime", date_order="mdy", formatted=True)
OPEN_ENDED = column("datetime", missing=("9999-12-31", "1900-01-01", "open"))
WAIT = column("number", span=(0.0, 30.0), tick="us", missing=("-999",))
CODES = column("category", ("007", "08", "8", "1.50", "09", "009"), missing=("-1",))
ANSWERS = column("category", ("No", "Yes", "maybe"))
TRUTH = column("boolean", missing=("9",))
MANY = column("category", (*(f"w{number}" for number in range(101)), "NA", " b"))
ZONED = pa.timestamp("us", "UTC")

READINGS = {
    "numbers as text": text(
        column("number"),
        {" 1.5 ": 1.5, "\xa0-2\t": -2, "+.5": 0.5, "007": 7, "1E3": 1000, "3.": 3, "1.234": 1.234}
        | {"0.30000000000000004": 0.1 + 0.2, "Infinity": math.inf, "-inf": -math.inf}
        | BLANKS,
    ),
    "huge integers as text": text(
        column("integer"), {str(2**53 + 1): 2**53 + 1, str(2**53): 2**53, "2.5": 2.5, "NA": None}
    ),
    "decimals": Reading(
        column("number"),
        pa.decimal128(38, 20),
        {Decimal(text): float(text) for text in ("0.3", "1234.5678", "0.07", "-98765.4321")},
    ),
    "booleans as numbers": Reading(column("integer"), pa.bool_(), {True: 1, False: 0}),
    "codes as text": text(CODED, {"-999.0": None, " REFUSED": None, "НЕТ": None, "-99": -99}),
    "codes as integers": Reading(CODED, pa.int64(), {-999: None, 999: 999}),
    "codes as singles": Reading(CODED, pa.float32(), {-999: None, 99.9: None, 99.5: 99.5}),
    "codes as decimals": Reading(CODED, pa.decimal128(9, 2), {Decimal("99.9"): None, 1: 1}),
    "euros": text(
        EUROS,
        {"1.234,50 €": 1234.5, "1.234": 1234, "€ 1,5": 1.5, "−0,25\xa0€": -0.25, "(12 €)": -12}
        | {"1\u202f234\u202f567,8": 1234567.8, "12": 12, "-€3": -3, "n/a": None}
        | {"1.234,50-": -1234.5, "€ 7−": -7},
    ),
    "euros as doubles": Reading(EUROS, pa.float64(), {1.234: 1.234, 1234.5: 1234.5}),
    "euros as decimals": Reading(EUROS, pa.decimal128(9, 3), {Decimal("1.234"): 1.234}),
    "dollars": text(
        DOLLARS, {"$1,234": 1234, "($1,234.50)": -1234.5, "12,34,567": 1234567, "1'000.5": 1000.5}
    ),
    "percentages": text(
        column("integer", span=(0, 100), unit="%", formatted=True), {"95%": 95, "7.5 %": 7.5}
    ),
    "old and distant dates": Reading(
        DAY, pa.date32(), {day: day for day in (D(1950, 6, 1), D(1969, 12, 31), D(2200, 1, 1))}
    ),
    "fractions of a second": Reading(
        TIME,
        pa.timestamp("us"),
        {time: time for time in (TEN, TEN.replace(microsecond=1), T(1950, 1, 1, 1, 1, 1, 600000))}
        | {T(2024, 3, 10, 2, 30): T(2024, 3, 10, 2, 30)},  # New York's clocks skip this hour.
    ),
    "times with a zone": Reading(
        TIME,
        ZONED,
        # New York's clocks show 1:30 at both of the last two.
        {time: time for time in (TEN, T(2024, 11, 3, 5, 30), T(2024, 11, 3, 6, 30, 0, 5))},
    ),
    "days of times with a zone": Reading(
        DAY, ZONED, {T(2024, 1, 2, 1): D(2024, 1, 2), T(2024, 1, 1, 23): D(2024, 1, 1)}
    ),
    "days of times": Reading(DAY, pa.timestamp("us"), {T(1969, 12, 31, 23, 59): D(1969, 12, 31)}),
    "times of days": Reading(TIME, pa.date32(), {D(2024, 1, 1): T(2024, 1, 1)}),
    "times as text": text(
        TIME,
        dict.fromkeys(["2024-01-01T10:00:00Z", "2024-01-01 10:00", " 2024-01-01 10:00:00.000"], TEN)
        | dict.fromkeys(["2024-01-01T12:00:00+02:00", "2024-01-01 06:30:00-0330"], TEN)
        | dict.fromkeys(["2024-01-01 05:00:00-05", "2024/1/1 10:00:00 UTC"], TEN)
        | {"2024-01-01T10:00:00.000001999": TEN.replace(microsecond=1)}
        | {"2024-01-01 09:59:59.9999+00:00": T(2024, 1, 1, 9, 59, 59, 999900)}
        | {"1950-01-01 0:10+00:30": T(1949, 12, 31, 23, 40), "2024-01-01": T(2024, 1, 1)}
        | BLANKS,
    ),
    "days as text": text(DAY, {"2024-01-01T23:00:00-05:00": D(2024, 1, 2), "NaT": None}),
    "day first": text(
        DAY_FIRST,
        dict.fromkeys(["01/02/2024", "1.2.2024", "1-2-2024 9:30", "2024-02-01"], D(2024, 2, 1)),
    ),
    "day first as dates": Reading(DAY_FIRST, pa.date32(), {D(2024, 2, 1): D(2024, 2, 1)}),
    "month first": text(MONTH_FIRST, {"1/2/2024 9:30:15": T(2024, 1, 2, 9, 30, 15)}),
    "spelled dates": text(
        MONTH_FIRST,
        dict.fromkeys(["31-Oct-2024", "October 31, 2024", "31OCT24", "10/31/24"], T(2024, 10, 31))
        | {"1/2/99 2:05 PM": T(1999, 1, 2, 14, 5), "Aug 1, 2024 12:05 am": T(2024, 8, 1, 0, 5)}
        | {"1/2/2024 12:05:09 pm": T(2024, 1, 2, 12, 5, 9), "1/1/2024 10:00 AM": TEN},
    ),
    "months by name": text(
        DAY_FIRST, dict.fromkeys(["Oct-2015", "OCTOBER 2015", "oct/2015"], D(2015, 10, 1))
    ),
    "coded times": Reading(OPEN_ENDED, pa.timestamp("us"), {T(1900, 1, 1, 8): None, TEN: TEN}),
    "coded times as text": text(
        OPEN_ENDED, {"9999-12-31 23:59:59": None, "9999-12-31": None, "OPEN": None, str(TEN): TEN}
    ),
    "durations": Reading(
        WAIT, pa.duration("us"), {dt.timedelta(days): days for days in (0, 1.5, -2.25, 30)}
    ),
    "durations as ticks or days": Reading(
        WAIT, pa.int64(), {129_600_000_000: 1.5, -86_400_000_000: -1, 300: 300, -999: None}
    ),
    "durations as text": text(WAIT, {"1.5": 1.5, "NaT": None}),
    "quarters": Reading(
        column("date", tick="3M"), pa.int64(), {217: D(2024, 4, 1), -1: D(1969, 10, 1)}
    ),
    "years": Reading(column("date", tick="Y"), pa.int64(), {54: D(2024, 1, 1)}),
    "days": Reading(
        column("date", tick="D"), pa.int64(), {19_723: D(2024, 1, 1), -1: D(1969, 12, 31)}
    ),
    "hours": Reading(column("datetime", tick="h"), pa.int64(), {473_362: TEN}),
    "periods as dates": Reading(column("date", tick="M"), pa.date32(), {TEN.date(): TEN.date()}),
    "periods as text": text(
        column("date", tick="M"),
        {"2024-04": D(2024, 4, 1), "2024Q3": D(2024, 7, 1), "2024": D(2024, 1, 1)},
    ),
    "booleans as text": text(
        TRUTH,
        dict.fromkeys(["true", " YES", "t", "1", "1.0"], "true")
        | dict.fromkeys(["False", "n", "0"], "false")
        | {"9": None, "none": None},
    ),
    "booleans as doubles": Reading(
        TRUTH, pa.float64(), {1: "true", 0: "false", math.nan: None, 9: None}
    ),
    "booleans as decimals": Reading(TRUTH, pa.decimal128(9, 4), {1: "true", 0: "false"}),
    "categories": text(
        column("category", ("aa", "AA", " b", "c", "c ", "NA", "é"), missing=("Refused", "-1")),
        {"aa": "aa", "AA": "AA", "Aa": UNSEEN, " aa\xa0": "aa", "b": " b", "b ": " b", "c ": "c "}
        | {"c": "c", "NA": "NA", " NA": "NA", "na": None, " ": None, "NULL": None, "none": UNSEEN}
        | {"e": UNSEEN, "é": "é", "refused ": None, "-1.0": None},
    ),
    "many categories": text(MANY, {"w7 ": "w7", "NA": "NA", "b": " b", "?": None, "w": UNSEEN}),
    "categories as integers": Reading(CODES, pa.int64(), {7: "007", 8: "8", 9: UNSEEN, -1: None}),
    "categories as doubles": Reading(
        CODES, pa.float64(), {7: "007", 8: "8", 1.5: "1.50", 2: UNSEEN, -1: None, math.nan: None}
    ),
    "text is no number": text(CODES, {"7": UNSEEN, "007": "007"}),
    "categories as booleans": Reading(ANSWERS, pa.bool_(), {True: "Yes", False: "No"}),
    "categories as truths": text(
        ANSWERS, {"TRUE": "Yes", "false": "No", "yes": UNSEEN, "1": UNSEEN}
    ),
    "categories as times": Reading(
        column("category", ("2024-01-01",)), pa.date32(), {TEN.date(): "2024-01-01"}
    ),
}

# Each of these would be some other value if it were read at all.
MISFITS = [
    *((column("number"), cell) for cell in ("1,5", "12abc", "1.5.2", "0x10", "1_000", "5%", "1e")),
    (column("integer"), "5.300"),
    *((EUROS, cell) for cell in ("1.5", "1,234.50", "$5", "1€2", "(12", "(-1)", "€", "0.123")),
    *((EUROS, cell) for cell in ("-1-", "1-2-", "(1)-", "1--")),
    *((DOLLARS, cell) for cell in ("1,5", "1,2345", "1234,567", "1.234,567", ",123", "1 2")),
    (column("number", unit="$", formatted=True), "$1,234"),
    *((DAY, cell) for cell in ("01/02/2024", "2024-02-30", "20240101", "45000", "now", "2024-01")),
    *((TIME, f"2024-01-01 {time}") for time in ("10:00:00 BST", "25:00", "10:61", "10")),
    *((DAY_FIRST, cell) for cell in ("01/13/2024", "01/02/45", "1/2")),
    *((TRUTH, cell) for cell in ("maybe", "2")),
]
