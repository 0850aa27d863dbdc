"""What a table is once it has been read: named, typed columns of plain arrays."""

from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Kind = Literal["number", "integer", "date", "datetime", "boolean", "category"]
Label = str | int | float | bool
Sign = Literal["+", "-", "*", "/"]
Tick = Literal["Y", "3M", "M", "D", "h", "m", "s", "ms", "us", "ns"]  # As NumPy names them.

# A whole number this many times a duration's longest in training counts ticks, and not days.
TICKS_BEYOND = 10


@dataclass(frozen=True)
class Notation:
    """How a column's values were written in training. New data is read in the same way."""

    missing: tuple[str, ...] = ()  # The user's codes for a missing value, such as -999.
    decimal: Literal[".", ","] | None = None  # None where training did not show one.
    date_order: Literal["dmy", "mdy"] | None = None
    unit: str | None = None  # "%" or a currency's sign. 12% is the number 12.
    formatted: bool = False  # Written as text that a plain cast misreads, such as 1.234,50 €.
    # Parquet holds a duration (a number of days to us) or a period (a date) as a count of these.
    tick: Tick | None = None


@dataclass(frozen=True)
class Column:
    """A column as a model remembers it. `position` finds it in an array without names."""

    name: str
    kind: Kind
    position: int
    categories: tuple[str, ...] = field(default=(), repr=False)
    partial: bool = field(default=False, repr=False)  # The categories are from rules, not data.
    ranked: bool = field(default=False, repr=False)  # The categories run from lowest to highest.
    notation: Notation = field(default=Notation(), repr=False)
    # The training values' range, rounded outward. Only columns that rules use have one.
    span: tuple[float, float] | None = field(default=None, repr=False)
    formula: "Formula | None" = field(default=None, repr=False)  # If it is derived from others.
    # Training had only the numbers 0 and 1, which the rules read as two categories.
    binary: bool = field(default=False, repr=False)

    def __hash__(self) -> int:
        return hash(self.name)  # Its categories may be many.

    @property
    def ordered(self) -> bool:
        """Whether conditions on it are thresholds, not sets of categories."""
        return self.kind not in ("boolean", "category")

    @property
    def tells_unseen(self) -> bool:
        """Whether a value outside `categories` is new to the model."""
        return bool(self.categories) and not self.partial


@dataclass(frozen=True)
class Formula:
    """Arithmetic on constants, and on columns that are not themselves derived."""

    sign: Sign
    left: "Operand"
    right: "Operand"


Operand = Formula | Column | float


class Values(NamedTuple):
    """One column's cells. Where `missing` is true, `data` means nothing.

    | kind              | data                                                              |
    |-------------------|-------------------------------------------------------------------|
    | number            | float32 or float64, perhaps a strided view of the user's array    |
    | integer           | integers of any width; floats, if later data has fractions        |
    | date, datetime    | int64 days, or microseconds, since 1970                           |
    | boolean, category | indices into `Column.categories`, or their count if not among them |

    A boolean's categories are ("false", "true").
    """

    data: NDArray[Any]
    missing: NDArray[np.bool_] | None  # None where no cell is missing.

    def take(self, rows: slice | NDArray[Any]) -> "Values":
        """The cells of the given rows."""
        return Values(self.data[rows], None if self.missing is None else self.missing[rows])

    def present(self) -> NDArray[Any]:
        """The data of the cells that are not missing."""
        return self.data if self.missing is None else self.data[~self.missing]

    def outside_binary(self) -> int:
        """How many numbers are neither 0 nor 1."""
        data = self.present()
        return int(np.count_nonzero((data != 0) & (data != 1)))

    def extent(self) -> tuple[float, float] | None:
        """The least and the greatest finite value, if there is any."""
        data = self.present()
        if data.dtype.kind == "f":
            data = data[np.isfinite(data)]
        return (float(data.min()), float(data.max())) if len(data) else None


@dataclass(frozen=True)
class Table:
    """Typed columns of equal length. `named` is false for a bare array: x0, x1 and so on."""

    columns: tuple[Column, ...]
    values: MutableMapping[str, Values]  # Of a very large file, each is read when asked for.
    rows: int
    named: bool = True
    indexes: frozenset[str] = frozenset()  # Columns that are a saved data frame's row labels.
    notes: tuple[str, ...] = ()  # What the user should hear of how it was read.
    unread: frozenset[str] = frozenset()  # IDs and free text, left empty to save memory.

    def converted(
        self, columns: tuple[Column, ...], conversions: Mapping[str, Callable[[Values], Values]]
    ) -> "Table":
        """The table under these columns, some of whose values are converted."""
        changed = {name: convert(self.values[name]) for name, convert in conversions.items()}
        return replace(self, columns=columns, values={**self.values, **changed})

    def take(self, rows: slice | NDArray[Any]) -> "Table":
        """The table of the given rows."""
        values = {column.name: self.values[column.name].take(rows) for column in self.columns}
        count = len(np.broadcast_to(False, self.rows)[rows])
        return Table(self.columns, values, count, self.named)
