"""What any engine can do. The others override it where they can do more.

SQL is plain text here, since it is written for one engine and never translated.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlglot import exp

from rulecast.sql.dialects import WITHOUT_BOOLEANS, constant
from rulecast.table.schema import Column, Label

Unit = Literal["MONTH", "MINUTE", "MICROSECOND"]

EXACT = "decimal(38, 18)"  # Holds any 64-bit integer.


class When(NamedTuple):
    test: str
    value: str


@dataclass(frozen=True)
class Case:
    """The value of the first branch whose test holds."""

    branches: Sequence[When]
    default: str | None = None

    def __str__(self) -> str:
        branches = " ".join(f"WHEN {test} THEN {value}" for test, value in self.branches)
        return f"CASE {branches}{f' ELSE {self.default}' if self.default else ''} END"


class Failure(NamedTuple):
    """An error that shows a message and then a text, where a value of type `to` is expected."""

    message: str
    text: str
    to: str


class Cell(NamedTuple):
    """A cell on its way to the model. `step` names a value, and gives the SQL that refers to it."""

    column: Column
    stored: str
    step: Callable[[str, str | Case], str]


class SqlEngine:
    # How a query computes the inputs and yet keeps them out of its result: see `hiding`.
    hiding: Literal["except", "lateral", "json", "inline"] = "inline"
    eager = False  # Whether it computes a step even for the rows that make no use of it.
    strict = False  # Whether it refuses an impossible cast even in a branch that is never taken.
    whole_booleans = False  # Whether it stores true as the number 1.

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect

    def literal(self, value: Label) -> str:
        return constant(value, self.dialect).sql(self.dialect)

    def among(self, sql: str, values: Iterable[Label]) -> str:
        return f"{sql} IN ({', '.join(map(self.literal, values))})"

    def cast(self, sql: str, to: str) -> str:
        return exp.cast(exp.Var(this=sql), to).sql(self.dialect)

    def joined(self, *texts: str) -> str:
        first, second, *rest = texts
        pair = exp.DPipe(this=exp.Var(this=first), expression=exp.Var(this=second))
        return self.joined(pair.sql(self.dialect), *rest) if rest else pair.sql(self.dialect)

    def replaced(self, text: str, changes: dict[str, str]) -> str:
        for old, new in changes.items():
            text = f"REPLACE({text}, {self.literal(old)}, {self.literal(new)})"
        return text

    def text(self, stored: str) -> str:
        """Any value as text, in a collation that minds case."""
        return self.cast(stored, "text")

    def trimmed(self, text: str) -> str:
        return f"TRIM({text})"

    def lowered_like(self, lowered: str, words: Sequence[str]) -> str:
        """The result of LOWER, with the letters of `words` lowered too if it missed them."""
        return lowered

    def largest(self, numbers: Sequence[str], place: int) -> str | None:
        """The first, second or later of some numbers, from the top. None if it has no arrays."""
        return None

    def error(self, message: str, to: str) -> str:
        """`message` is SQL. It is no value of any type but text."""
        return self.cast(
            message, "int" if to == "boolean" and self.dialect in WITHOUT_BOOLEANS else to
        )

    def or_error(self, sure: list[When], written: list[When], failure: Failure) -> Case:
        return Case([*sure, *written], self._raised(failure))

    def unless_null(self, branch: When, failure: Failure) -> When:
        return When(branch.test, f"COALESCE({branch.value}, {self._raised(failure)})")

    def _raised(self, failure: Failure) -> str:
        return self.error(self.joined(self.literal(failure.message), failure.text), failure.to)

    # What is stored with a type.

    def is_text(self, stored: str) -> str | None:
        """None if the engine cannot tell."""
        return None

    def numbers(self, stored: str, operand: str) -> list[When]:
        """For each numeric type, the double, or NULL for NaN. Casts take `operand` for `stored`."""
        return []

    def truths(self, stored: str) -> list[When]:
        return [
            When(f"{test} AND {value} IN (0, 1)", f"{value} = 1")
            for test, value in self.numbers(stored, stored)
        ]

    def intervals(self, stored: str) -> list[When]:
        """For each type of duration, the microseconds."""
        return []

    def moments(self, stored: str, operand: str) -> list[When]:
        """For each type of date or time, the time in UTC, without a zone."""
        return []

    # What is stored as text. `text` is trimmed, in lower case, and no word for a missing value.

    def number_in(self, cell: Cell, text: str, to: str) -> When:
        """Whether the text fits the column, and its number."""
        fits = f"{text} NOT LIKE '%,%'"
        if cell.column.notation.decimal == ",":  # A cast would read 1.234 as a fraction.
            is_text = self.is_text(cell.stored)
            doubtful = f"{text} LIKE '%.%' AND {is_text}" if is_text else f"{text} LIKE '%.___'"
            fits += f" AND NOT ({doubtful})"
        return When(fits, self.cast(cell.stored, to))

    def plain_number(self, text: str, to: str) -> When | None:
        """Whether text is a number as programs write them, and which. None if it cannot tell."""
        return None

    def moment_in(self, cell: Cell, text: str) -> When:
        """Whether the text fits the column, and its time in UTC."""
        return When(f"{text} LIKE '____-__-__%'", self.cast(cell.stored, "timestamp"))

    def after(self, moment: str, count: str, unit: Unit) -> str:
        """Only an engine that has `numbers` needs this."""
        raise NotImplementedError

    def day(self, moment: str) -> str:
        return self.cast(moment, "date")
