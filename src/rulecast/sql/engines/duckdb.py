"""DuckDB. It knows TYPEOF when it plans, so a branch for another type costs nothing."""

from rulecast.sql.engines.patterns import PatternEngine
from rulecast.sql.engines.portable import Cell, Unit, When


class DuckDB(PatternEngine):
    hiding = "except"

    def text(self, stored: str) -> str:
        return f'CAST({stored} AS TEXT) COLLATE "binary"'

    def search(self, text: str, pattern: str) -> str:
        return f"REGEXP_MATCHES({text}, {pattern})"

    def timestamp(self, cell: Cell, text: str) -> str:
        return f"TRY_CAST({text} AS TIMESTAMP)"

    def error(self, message: str, to: str) -> str:
        return f"ERROR({message})"

    def is_text(self, stored: str) -> str:
        return f"TYPEOF({stored}) SIMILAR TO 'VARCHAR.*|ENUM.*'"

    def numbers(self, stored: str, operand: str) -> list[When]:
        double = f"CAST({operand} AS DOUBLE)"
        binary = f"TYPEOF({stored}) SIMILAR TO 'DOUBLE|FLOAT|[A-Z]*INT|U?INTEGER|BOOLEAN'"
        return [
            # Parquet's statistics leave NaN out. EVEN hides them, or the test is planned away.
            When(binary, f"IF(ISNAN(EVEN({double})), NULL, {double})"),
            # A direct cast can miss the nearest double.
            When(f"TYPEOF({stored}) LIKE 'DECIMAL%'", f"CAST(CAST({operand} AS TEXT) AS DOUBLE)"),
        ]

    def truths(self, stored: str) -> list[When]:
        return [When(f"TYPEOF({stored}) = 'BOOLEAN'", f"CAST({stored} AS BOOLEAN)")]

    def intervals(self, stored: str) -> list[When]:
        return [When(f"TYPEOF({stored}) = 'INTERVAL'", f"EPOCH_US(CAST({stored} AS INTERVAL))")]

    def moments(self, stored: str, operand: str) -> list[When]:
        in_utc = f"MAKE_TIMESTAMP(EPOCH_US(CAST({operand} AS TIMESTAMPTZ)))"
        return [
            When(f"TYPEOF({stored}) = 'TIMESTAMP WITH TIME ZONE'", in_utc),
            When(
                f"TYPEOF({stored}) SIMILAR TO 'DATE|TIMESTAMP.*'", f"CAST({operand} AS TIMESTAMP)"
            ),
        ]

    def after(self, moment: str, count: str, unit: Unit) -> str:
        return f"{moment} + INTERVAL ({count}) {unit}"
