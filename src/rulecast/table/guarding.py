"""Text in a CSV file that a spreadsheet would run as a formula. An apostrophe keeps it text."""

import re

# Both patterns are read by Python and by DuckDB.
STARTS_FORMULA = r"^\s*[-=+@－＝＋＠]"
HARMLESS = "|".join(
    (
        r"\s*[-+][-0-9\s.,:/()'’$€£¥₹%\xa0]*((x|ext\.?) ?[0-9]+)?",  # A number or a phone number.
        r"\s*[-+]([0-9.,]+[eE][-+]?[0-9]+|(?i:inf|infinity|nan))\s*",
        r"\s*@[^(|!=+*/&^<>]*",  # A name, with no call and no operator.
    )
)


def guarded(text: str) -> str:
    """The text as a CSV file should hold it."""
    runs = re.match(STARTS_FORMULA, text, re.ASCII) and not re.fullmatch(HARMLESS, text, re.ASCII)
    return f"'{text}" if runs else text


def unguarded(text: str) -> str:
    """The text that `guarded` was given."""
    return text[1:] if guarded(text[1:]) == text else text
