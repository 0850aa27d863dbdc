"""SQL that reads a column as the model describes it, whatever type the table stores it in.

The result has the model's type, and is NULL where the value is missing. A value with a fitting
type takes the first branch of a CASE. Any other is read as text, and text that does not fit
raises an error.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulecast.sql.dialects import EXACT_WHOLE, limit
from rulecast.sql.engines.portable import EXACT, Case, Cell, Failure, SqlEngine, Unit, When
from rulecast.table.cells import MICROSECONDS_PER_DAY, read_cells
from rulecast.table.conforming import conform
from rulecast.table.doubts import misread_below
from rulecast.table.schema import TICKS_BEYOND, Column, Kind, Label, Tick
from rulecast.table.words import (
    BOOLEANS,
    MISSING_AMONG_NUMBERS,
    MISSING_AMONG_TEXT,
    SPACES,
    TRUTH,
    coded_days,
    coded_numbers,
    folded,
    moment_in,
    number_in,
)

MANY_CATEGORIES = 100  # Beyond this, a query lists only those that it must.

Used = Mapping[str, Hashable]

_MONTHS = {"Y": 12, "3M": 3, "M": 1}


def in_place(purpose: str, sql: str | Case) -> str:
    """A step that is written out wherever it is used."""
    return f"({sql})"


def read(
    column: Column,
    stored: str,
    engine: SqlEngine,
    step: Callable[[str, str | Case], str] = in_place,
    *,
    exact: bool = False,
    used: Used | None = None,
) -> str | Case:
    """The column's value.

    A number is a double, unless it must be `exact` to tell huge integers apart. `used` are the
    only categories that will be asked for. No question tells apart two that map to one key.
    """
    reader = _Reader(engine, Cell(column, stored, step))
    if column.kind in ("number", "integer"):
        return reader.number(exact)
    if column.ordered:
        return reader.moment()
    return reader.boolean() if column.kind == "boolean" else reader.category(used)


def without_codes(column: Column, number: str, engine: SqlEngine) -> str | Case:
    """For a column that is known to hold plain numbers, and no NaN."""
    return _Reader(engine, Cell(column, number, in_place)).uncoded(number)


def _length(tick: Tick) -> Any:
    return np.ones((), f"timedelta64[{tick}]")


@dataclass(frozen=True)
class _Reader:
    engine: SqlEngine
    cell: Cell

    def number(self, exact: bool) -> str | Case:
        engine, (column, stored, step) = self.engine, self.cell
        typed, to = engine.numbers(stored, self._operand()), "double"
        if exact:
            to, digits = EXACT, engine.text(stored)
            typed = [
                When(test, f"CASE WHEN {value} IS NOT NULL THEN {engine.cast(digits, to)} END")
                for test, value in typed
            ]
        if column.notation.tick:
            per_day = engine.literal(float(MICROSECONDS_PER_DAY))
            typed += [
                When(test, f"{engine.cast(count, 'double')} / {per_day}")
                for test, count in engine.intervals(stored)
            ]
        text = self._text(typed)
        written = engine.number_in(self.cell, text, to)
        if exact:  # Some engines make NULL of a number that is too large.
            written = engine.unless_null(written, self._failure(text, to))
        value: str | Case = self._choice(typed, text, [written], to)
        if column.notation.tick and column.span:
            count = step("count", self.uncoded(value))
            ticks = _length("D") / _length(column.notation.tick)
            beyond = engine.literal(float(TICKS_BEYOND * max(map(abs, column.span))))
            days = f"{count} / {engine.literal(float(ticks))}"
            value = Case([When(f"ABS({count}) > {beyond}", days)], count)
        if not exact and (below := misread_below(column)):
            number = step("whole", value)
            sound = f"{number} IS NULL OR ABS({number}) >= {below} OR {number} = FLOOR({number})"
            cause = f"load {column.name} as text, since a dot between thousands was misread in: "
            failure = Failure(cause, engine.text(stored), to)
            value = engine.or_error([When(sound, number)], [], failure)
        return self.uncoded(value)

    def uncoded(self, value: str | Case) -> str | Case:
        column, _, step = self.cell
        if not (codes := coded_numbers(column.notation.missing)):
            return value
        number = step("coded", value)
        return Case([When(self._outside(number, codes, column.kind), number)])

    def moment(self) -> str | Case:
        engine, (column, stored, step) = self.engine, self.cell
        typed, tick = engine.moments(stored, self._operand()), column.notation.tick
        if tick:
            typed += [
                When(test, self._period(count, tick))
                for test, count in engine.numbers(stored, self._operand())
            ]
        text = self._text(typed)
        written = engine.moment_in(self.cell, text)
        # Some engines make NULL of a day that does not exist.
        written = engine.unless_null(written, self._failure(text, "timestamp"))
        value: str | Case = self._choice(typed, text, [written], "timestamp")
        codes = coded_days(column.notation.missing)
        if column.kind == "datetime" and not codes:
            return value
        time = step("moment", value)
        value = engine.day(time) if column.kind == "date" else time
        return (
            Case([When(self._outside(engine.day(time), codes, "date"), value)]) if codes else value
        )

    def boolean(self) -> Case:
        engine = self.engine
        typed = engine.truths(self.cell.stored)
        text = self._text(typed)
        words = [
            When(
                engine.among(text, [word for word in TRUTH if TRUTH[word] is one]),
                engine.literal(one),
            )
            for one in (True, False)
        ]
        if plain := engine.plain_number(text, "double"):  # A decimal type writes 1 as 1.00.
            number = self.cell.step("number", Case([plain]))
            if codes := coded_numbers(self.cell.column.notation.missing):
                words.insert(0, When(engine.among(number, codes), "NULL"))
            words.append(When(engine.among(number, (0, 1)), f"{number} = 1"))
        return self._choice(typed, text, words, "boolean")

    def category(self, used: Used | None) -> Case:
        """A known category as the model spells it, and an unseen one as the table does."""
        engine, (_, stored, step) = self.engine, self.cell
        known, text = self._listed(used), engine.text(stored)
        exact = [When(engine.among(text, known), "NULL")] if known else []
        other = step("other", Case(exact, engine.trimmed(text)) if exact else engine.trimmed(text))
        branches = [When(f"{other} IS NULL", text)]
        odd = [word.strip(SPACES) for word in known if self._is_odd(word)]
        branches += self._matches(f"{other} = ", {word: word for word in odd})
        branches.append(When(self._is_blank(f"LOWER({other})", MISSING_AMONG_TEXT), "NULL"))
        branches += self._matches(
            f"LOWER({other}) = ", {BOOLEANS[one]: bool(one) for one in (0, 1)}
        )
        return Case([*branches, *self._by_value(other, known, used or {})], other)

    def _by_value(self, other: str, known: Sequence[str], used: Used) -> list[When]:
        """A reader may have made 7 of the category "007", or a time of "2024-01-31"."""
        engine, (column, stored, step) = self.engine, self.cell
        is_text, plain = engine.is_text(stored), engine.plain_number(f"LOWER({other})", "double")
        codes = coded_numbers(column.notation.missing)
        if not is_text or not plain:
            spelled = [repr(float(code)) for code in codes]
            return [When(engine.among(other, spelled), "NULL")] if codes else []
        numbers: dict[Label, Any] = {}
        if engine.whole_booleans:
            numbers = {0: False, 1: True}
        for word in known:
            if (number := number_in(word, codes=True)) is not None and abs(number) < EXACT_WHOLE:
                numbers[number] = number
        moments = filter(None, (moment_in(word) for word in known if number_in(word) is None))
        times: dict[Label, Any] = {str(moment): moment for moment in moments}
        branches = self._matches(f"NOT {is_text} AND {other} = ", times)
        matched = self._conformed(numbers)
        if codes or matched:
            value = step("number", Case([plain]))
            branches += [When(engine.among(value, codes), "NULL")] if codes else []
            # One of the categories that are alike stands for all, so that a list is one look-up.
            many = len(column.categories) > MANY_CATEGORIES
            alike: dict[Hashable, list[Label]] = {}
            for key, word in matched.items():
                alike.setdefault(used.get(word, word) if many else word, []).append(key)
            branches += [
                When(
                    f"NOT {is_text} AND {engine.among(value, keys)}",
                    engine.literal(matched[keys[0]]),
                )
                for keys in alike.values()
            ]
        return branches

    def _matches(self, test: str, values: dict[Any, Any]) -> list[When]:
        """A branch for each key whose value is a category to `conform`. It follows `test`."""
        literal = self.engine.literal
        return [
            When(test + literal(key), literal(word))
            for key, word in self._conformed(values).items()
        ]

    def _conformed(self, values: dict[Any, Any]) -> dict[Any, str]:
        """The category that each key's value is, if any."""
        column, found = self.cell.column, {}
        for kind in dict.fromkeys(map(type, values.values())):  # A mix would be read as one.
            keys = [key for key, value in values.items() if type(value) is kind]
            codes, missing = conform(read_cells([values[key] for key in keys]), column)
            for place, (key, code) in enumerate(zip(keys, codes.tolist(), strict=True)):
                if code < len(column.categories) and (missing is None or not missing[place]):
                    found[key] = column.categories[code]
        return found

    def _listed(self, used: Used | None) -> list[str]:
        """The categories to match exactly. Any other that is known comes through unchanged."""
        categories = self.cell.column.categories
        if used is None or len(categories) <= MANY_CATEGORIES:
            return list(categories)
        return [word for word in categories if word in used or self._is_odd(word)]

    def _is_odd(self, category: str) -> bool:
        """Whether cleaning would change it."""
        words = (*MISSING_AMONG_TEXT, *BOOLEANS, *map(folded, self.cell.column.notation.missing))
        return category != category.strip(SPACES) or folded(category) in words

    def _operand(self) -> str:
        """A duration or a period comes in types that cannot be cast to each other, but text can."""
        engine, (column, stored, _) = self.engine, self.cell
        return engine.text(stored) if engine.strict and column.notation.tick else stored

    def _text(self, typed: Sequence[When]) -> str:
        engine, (_, stored, step) = self.engine, self.cell
        text = f"LOWER({engine.trimmed(engine.text(stored))})"
        if engine.eager and typed:
            return step("text", Case([When(test, "NULL") for test, _ in typed], text))
        return step("text", text)

    def _choice(self, typed: list[When], text: str, written: list[When], to: str) -> Case:
        blank = When(f"{text} IS NULL OR {self._is_blank(text, MISSING_AMONG_NUMBERS)}", "NULL")
        return self.engine.or_error([*typed, blank], written, self._failure(text, to))

    def _failure(self, text: str, to: str) -> Failure:
        wanted = {"timestamp": "dates", "boolean": "true or false"}.get(to, "numbers")
        return Failure(f"the model needs {wanted} in {self.cell.column.name}, not: ", text, to)

    def _is_blank(self, lowered: str, words: Sequence[str]) -> str:
        codes = list(map(folded, self.cell.column.notation.missing))
        lowered = self.engine.lowered_like(lowered, codes)
        return self.engine.among(lowered, dict.fromkeys([*words, *codes]))

    def _outside(self, value: str, codes: Sequence[float], kind: Kind) -> str:
        dialect = self.engine.dialect
        return " AND ".join(
            f"{value} <> {limit(code, kind, dialect).sql(dialect)}" for code in codes
        )

    def _period(self, count: str, tick: Tick) -> str:
        """The first instant of the period that is so many after 1970's first."""
        engine = self.engine
        unit: Unit = "MONTH" if tick in _MONTHS else "MICROSECOND"
        each = _MONTHS.get(tick) or _length(tick) / _length("us")
        total = engine.cast(f"FLOOR({count} * {engine.literal(float(each))})", "bigint")
        return engine.after(limit(0, "datetime", engine.dialect).sql(engine.dialect), total, unit)
