"""Spark and Databricks, in ANSI mode or not. Times are TIMESTAMP_NTZ, which no zone can shift."""

from collections.abc import Sequence

from rulecast.sql.engines.patterns import PatternEngine
from rulecast.sql.engines.portable import Cell, Unit, When

_FIELDS = ("day", "hour", "minute", "second")
_SECONDS = (86_400, 3_600, 60, 1)


class Spark(PatternEngine):
    hiding = "lateral"
    strict = True
    group = "$"

    def cast(self, sql: str, to: str) -> str:
        return f"CAST({sql} AS TIMESTAMP_NTZ)" if to == "timestamp" else super().cast(sql, to)

    def search(self, text: str, pattern: str) -> str:
        return f"{text} RLIKE {pattern}"

    def substitute(self, text: str, pattern: str, replacement: str) -> str:
        return f"REGEXP_REPLACE({text}, {pattern}, {replacement})"

    def timestamp(self, cell: Cell, text: str) -> str:
        return f"TRY_CAST({text} AS TIMESTAMP_NTZ)"

    def largest(self, numbers: Sequence[str], place: int) -> str:
        return f"ELEMENT_AT(SORT_ARRAY(ARRAY({', '.join(numbers)}), FALSE), {place})"

    def error(self, message: str, to: str) -> str:
        return f"RAISE_ERROR({message})"

    def is_text(self, stored: str) -> str:
        return f"TYPEOF({stored}) RLIKE '^(string|varchar|char)'"

    def numbers(self, stored: str, operand: str) -> list[When]:
        numeric = f"TYPEOF({stored}) RLIKE '^(double|float|[a-z]*int$|decimal|boolean)'"
        return [When(numeric, f"NANVL(CAST({operand} AS DOUBLE), NULL)")]

    def intervals(self, stored: str) -> list[When]:
        # The cast to a number counts the interval's last field.
        return [
            When(
                f"TYPEOF({stored}) = 'interval {fields}'",
                f"CAST(CAST(CAST({stored} AS STRING) AS INTERVAL {fields.upper()})"
                f" AS DECIMAL(20, 6)) * {seconds * 10**6}",
            )
            for fields, seconds in [("day to second", 1), *zip(_FIELDS, _SECONDS, strict=True)]
        ]

    def moments(self, stored: str, operand: str) -> list[When]:
        count = f"UNIX_MICROS(CAST({operand} AS TIMESTAMP))"
        in_utc = self.after("TIMESTAMP_NTZ '1970-01-01'", count, "MICROSECOND")
        naive = self.among(f"TYPEOF({stored})", ("date", "timestamp_ntz"))
        return [
            When(f"TYPEOF({stored}) = 'timestamp'", in_utc),
            When(naive, self.cast(operand, "timestamp")),
        ]

    def after(self, moment: str, count: str, unit: Unit) -> str:
        one = "'0.000001' SECOND" if unit == "MICROSECOND" else f"'1' {unit}"
        return f"{moment} + ({count}) * INTERVAL {one}"
