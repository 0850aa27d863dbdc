"""The words that stand for numbers, truth values and missing values."""

import difflib
import re
from collections.abc import Iterable, Sequence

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
_CODE = re.compile(r"0[0-9]+")


def is_blank(word: str) -> bool:
    """Whether a word among numbers or dates stands for a missing value."""
    return word.strip().lower() in MISSING_AMONG_NUMBERS


def number_in(word: str, *, codes: bool = False) -> int | float | None:
    """The number that a word spells. "007" is a code, and a number only if `codes` is set."""
    word = word.strip()
    if not _NUMBER.fullmatch(word) or (not codes and _CODE.fullmatch(word)):
        return None
    return int(word) if _INTEGER.fullmatch(word) else float(word)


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
