"""PostgreSQL."""

from rulecast.sql.engines.patterns import PatternEngine
from rulecast.sql.engines.portable import Unit, When
from rulecast.table.words import SPACES

_NUMBERS = "float8,float4,int2,int4,int8,numeric"


class Postgres(PatternEngine):
    hiding = "lateral"
    strict = True
    escape = r"\u{:04x}"

    def text(self, stored: str) -> str:
        return f'CAST({stored} AS TEXT) COLLATE "C"'

    def trimmed(self, text: str) -> str:
        return f"BTRIM({text}, E'{self._escaped(SPACES)}')"

    def search(self, text: str, pattern: str) -> str:
        return f"{text} ~ {pattern}"

    def is_text(self, stored: str) -> str:
        return f"NOT {self._has_type(stored, f'{_NUMBERS},bool,date,timestamp,timestamptz')}"

    def numbers(self, stored: str, operand: str) -> list[When]:
        return [When(self._has_type(stored, _NUMBERS), f"NULLIF(CAST({operand} AS FLOAT8), 'NaN')")]

    def truths(self, stored: str) -> list[When]:
        return [When(self._has_type(stored, "bool"), f"CAST({stored} AS TEXT) = 'true'")]

    def intervals(self, stored: str) -> list[When]:
        seconds = f"EXTRACT(EPOCH FROM CAST(CAST({stored} AS TEXT) AS INTERVAL))"
        return [When(self._has_type(stored, "interval"), f"ROUND({seconds} * 1000000)")]

    def moments(self, stored: str, operand: str) -> list[When]:
        in_utc = f"TIMEZONE('UTC', CAST({operand} AS TIMESTAMPTZ))"
        return [
            When(self._has_type(stored, "timestamptz"), in_utc),
            When(self._has_type(stored, "date,timestamp"), self.cast(operand, "timestamp")),
        ]

    def after(self, moment: str, count: str, unit: Unit) -> str:
        return f"{moment} + ({count}) * INTERVAL '1 {unit}'"

    def _has_type(self, stored: str, names: str) -> str:
        # COALESCE gives the type beneath a domain.
        types = ", ".join(f"'{name}'::REGTYPE" for name in names.split(","))
        return f"PG_TYPEOF(COALESCE({stored}, NULL)) IN ({types})"
