"""MySQL. Its casts never fail: 'abc' is 0, and '1,5' is 1."""

import math

from rulecast.sql.engines.patterns import PatternEngine
from rulecast.sql.engines.portable import Case, Unit, When


class MySQL(PatternEngine):
    hiding = "lateral"
    eager = True
    whole_booleans = True
    group = "$"

    def cast(self, sql: str, to: str) -> str:
        return f"CAST({sql} AS DATETIME(6))" if to == "timestamp" else super().cast(sql, to)

    def text(self, stored: str) -> str:
        # Unlike utf8mb4_bin, this collation also minds spaces at the end.
        return f"CONVERT({stored} USING utf8mb4) COLLATE utf8mb4_0900_bin"

    def search(self, text: str, pattern: str) -> str:
        return f"REGEXP_LIKE({text}, {pattern})"

    def substitute(self, text: str, pattern: str, replacement: str) -> str:
        return f"REGEXP_REPLACE({text}, {pattern}, {replacement})"

    def plain_number(self, text: str, to: str) -> When:
        fits, value = super().plain_number(text, to)
        infinite = [
            When(f"{text} LIKE '-inf%'", self.literal(-math.inf)),
            When(f"{text} LIKE '%inf%'", self.literal(math.inf)),
        ]
        return When(fits, str(Case(infinite, value)) if to == "double" else value)

    def error(self, message: str, to: str) -> str:
        # A query cannot SIGNAL, but this function's error quotes its argument.
        error = f"UUID_TO_BIN({message})"
        return self.cast(error, "int" if to == "boolean" else to)

    def is_text(self, stored: str) -> str:
        return f"COERCIBILITY({stored}) <> 5"

    def numbers(self, stored: str, operand: str) -> list[When]:
        # Beside 0 only a number stays a number. This is much quicker than `_has_type`.
        return [When(f"COERCIBILITY(COALESCE({stored}, 0)) = 5", f"({stored} + 0e0)")]

    def intervals(self, stored: str) -> list[When]:
        start = "TIMESTAMP '2000-01-01 00:00:00'"
        count = f"TIMESTAMPDIFF(MICROSECOND, {start}, ADDTIME({start}, {stored}))"
        return [When(self._has_type(stored, "TIME"), count)]

    def moments(self, stored: str, operand: str) -> list[When]:
        count = f"UNIX_TIMESTAMP({stored}) * 1000000"
        in_utc = self.after("TIMESTAMP '1970-01-01 00:00:00'", count, "MICROSECOND")
        return [
            When(self._has_type(stored, "TIMESTAMP"), in_utc),
            When(self._has_type(stored, "DATE", "DATETIME"), self.cast(stored, "timestamp")),
        ]

    def after(self, moment: str, count: str, unit: Unit) -> str:
        return f"{moment} + INTERVAL ({count}) {unit}"

    def _has_type(self, stored: str, *names: str) -> str:
        return self.among(f"JSON_TYPE(JSON_EXTRACT(JSON_ARRAY({stored}), '$[0]'))", names)
