"""Rules as a person wrote them, before their names and values are matched to a table's."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rulecast.errors import InputError
from rulecast.table.schema import Formula, Label

MAX_ALTERNATIVES = 256  # The rules that one line's ORs may turn into.

Value = Label | dt.date
Operator = Literal["<=", "<", ">=", ">", "in", "not in", "missing", "not missing"]


class Place(NamedTuple):
    line: int
    column: int | None = None

    def error(self, cause: str) -> InputError:
        column = "" if self.column is None else f", column {self.column}"
        return InputError(f"line {self.line}{column}: {cause}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put this place before an `InputError` from the block."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from None


class DraftCondition(NamedTuple):
    place: Place
    name: str
    operator: Operator
    values: tuple[Value, ...] = ()
    or_missing: bool = False
    formula: Formula | None = None  # What is compared, if that is more than the column `name`.
    doubtful: bool = False  # Its value may be a column's name: `grade >= C`, or `debt > income`.
    list_name: str = ""  # If its values were given by one.


class Definition(NamedTuple):
    """A name for a formula."""

    place: Place
    name: str
    formula: Any


class Listing(NamedTuple):
    """Values of one column: its categories from the lowest, or its codes for a missing value."""

    place: Place
    name: str
    values: tuple[Value, ...]


class Score(NamedTuple):
    written: float
    measured: float | None = None


class Chances(NamedTuple):
    """The probability of a line's own class, and those of any others that it names."""

    own: float
    others: list[tuple[Label, float]]


class DraftRule(NamedTuple):
    """It holds where all the comparisons of any one alternative do."""

    place: Place
    alternatives: list[tuple[DraftCondition, ...]]
    label: Label | None = None
    weight: Score | None = None
    chances: Chances | None = None
    points: float | None = None  # Of a scorecard's item, which has no label.


class DraftBand(NamedTuple):
    """A line of a scorecard's table. `last` is None after "or more"."""

    place: Place
    first: int
    last: int | None
    percent: float


@dataclass
class Draft:
    """A text's rules, and its last line: a set's `default` scores or a list's `otherwise`."""

    rules: list[DraftRule] = field(default_factory=list)
    default: list[tuple[Label, Score]] = field(default_factory=list)
    costs: list[tuple[Label, float]] = field(default_factory=list)
    otherwise: Label | None = None
    chances: Chances | None = None
    origin: float | None = None  # The `default` of a number, to which each rule's label is added.
    cut_off: tuple[Label, Label, float] | None = None  # A card's class, the other, and the total.
    bands: list[DraftBand] = field(default_factory=list)
    orders: list[Listing] = field(default_factory=list)
    codes: list[Listing] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    end: Place = field(default=Place(1))

    @property
    def closed(self) -> bool:
        """Whether it has a last line."""
        return bool(self.default or self.cut_off) or (self.otherwise, self.origin) != (None, None)
