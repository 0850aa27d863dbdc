"""The words that stand for numbers, truth values and missing values."""

import datetime as dt
import difflib
import re
from collections.abc import Iterable, Sequence

import numpy as np

SPACES = " \t\n\f\r\xa0\u202f\u2009\u200b\ufeff"
BOOLEANS = ("false", "true")
TRUTH = {
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
}
# In lower case. Among text, "none" or "-" may be a real category; among numbers it cannot.
MISSING_AMONG_TEXT = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n", "?")
MISSING_AMONG_NUMBERS = (
    *MISSING_AMONG_TEXT,
    *("none", "nil", "nat", "n.a.", "missing", "unknown", "(null)", "(blank)"),
    *(".", "..", "-", "--", "–", "—"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)

_INTEGER = re.compile(r"[+-]?[0-9]{1,20}")
_NUMBER = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)", re.I)
_PERIOD = re.compile(r"([0-9]{4})(?:Q([1-4])|-([0-9]{2}))?")
_CODE = re.compile(r"0[0-9]+")


def folded(word: str) -> str:
    """A word as it is compared with those that stand for a missing value."""
    return word.strip(SPACES).lower()


def is_blank(word: str) -> bool:
    """Whether a word among numbers or dates stands for a missing value."""
    return folded(word) in MISSING_AMONG_NUMBERS


def number_in(word: str, *, codes: bool = False) -> int | float | None:
    """The number that a word spells. "007" is a code, and a number only if `codes` is set."""
    word = word.strip(SPACES)
    if not _NUMBER.fullmatch(word) or (not codes and _CODE.fullmatch(word)):
        return None
    return int(word) if _INTEGER.fullmatch(word) else float(word)


def moment_in(word: str) -> dt.datetime | None:
    """The time in UTC that ISO text spells, or at which a period such as 2024Q2 starts."""
    word = word.strip(SPACES).partition("/")[0]
    if period := _PERIOD.fullmatch(word):
        word = f"{period[1]}-{int(period[3] or 3 * int(period[2] or 1) - 2):02}-01"
    try:
        moment = dt.datetime.fromisoformat(word)
    except ValueError:
        return None
    return moment.astimezone(dt.UTC).replace(tzinfo=None) if moment.tzinfo else moment


def is_code(word: str, codes: Sequence[str]) -> bool:
    """Whether a word is one of the user's codes for a missing value: -999.0 is -999."""
    return bool(codes) and (
        folded(word) in map(folded, codes) or number_in(word) in coded_numbers(codes)
    )


def coded_numbers(codes: Sequence[str]) -> list[float]:
    """The numbers that stand for a missing value, also as single precision holds a fraction."""
    numbers = [number for code in codes if (number := number_in(code)) is not None]
    return numbers + [float(np.float32(number)) for number in numbers if number % 1]


def coded_days(codes: Sequence[str]) -> list[int]:
    """The dates that stand for a missing value, in days since 1970."""
    moments = (moment_in(code) for code in codes if number_in(code) is None)
    return [(moment - dt.datetime(1970, 1, 1)).days for moment in moments if moment]


def some_of(words: Iterable[object], most: int = 8) -> str:
    """The start of a list, for a message."""
    shown = [repr(word) for word in words]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def no_such_column(absent: Sequence[str], names: Sequence[str]) -> str:
    """The sentence for columns that are asked for and are not there."""
    folded = {name.casefold(): name for name in names}
    close = difflib.get_close_matches(absent[0].casefold(), folded, n=1, cutoff=0.75)
    hint = f"did you mean {folded[close[0]]!r}?" if close else f"it has {some_of(names)}"
    return f"the table has no column {some_of(absent)}; {hint}"
