"""What a user can say about a file where the file itself is ambiguous."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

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

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"the date order is 'dmy' or 'mdy', not {self.date_order!r}")
