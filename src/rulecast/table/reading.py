"""What a user can say about a file where the file itself is ambiguous."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rulecast.errors import InputError


@dataclass(frozen=True)
class Reading:
    """How to read a file. Whatever is left out is found from the file, or is an error."""

    encoding: str | None = None  # Needed for all but UTF-8, UTF-16 and UTF-32.
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy" or "mdy"
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # Codes for a missing value: "-999", or "score=-999".
    text: tuple[str, ...] = ()  # Columns to take as categories, whatever they hold.
    order: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Categories, lowest first.
    delimiter: str | None = None  # One character. " " stands for any run of spaces and tabs.
    header: int | Literal["none"] | None = None  # The row that holds the names, from 1.
    footer: int | None = None  # How many rows at the end are no data. Empty ones do not count.

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"the date order is 'dmy' or 'mdy', not {self.date_order!r}")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"the delimiter is one character, not {self.delimiter!r}")
        if self.header not in (None, "none") and not (
            isinstance(self.header, int) and self.header > 0
        ):
            raise InputError(
                f"the header is a row's number, from 1, or 'none', not {self.header!r}"
            )
        if self.footer is not None and self.footer < 0:
            raise InputError(f"the footer is a number of rows, not {self.footer!r}")
