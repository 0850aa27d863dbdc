"""What the manuals say of engines that the tests only parse queries for."""

from rulecast.sql.engines.portable import Cell, SqlEngine, When


class BigQuery(SqlEngine):
    hiding = "except"


class Snowflake(SqlEngine):
    hiding = "except"

    def is_text(self, stored: str) -> str:
        return f"TYPEOF(TO_VARIANT({stored})) = 'VARCHAR'"

    def moments(self, stored: str, operand: str) -> list[When]:
        zoned = self.among(f"TYPEOF(TO_VARIANT({stored}))", ("TIMESTAMP_LTZ", "TIMESTAMP_TZ"))
        in_utc = f"CONVERT_TIMEZONE('UTC', CAST({operand} AS TIMESTAMP_TZ))"
        return [When(zoned, f"CAST({in_utc} AS TIMESTAMP_NTZ)")]


class Trino(SqlEngine):
    strict = True

    def is_text(self, stored: str) -> str:
        return f"TYPEOF({stored}) LIKE '%char%'"

    def moments(self, stored: str, operand: str) -> list[When]:
        in_utc = f"CAST({operand} AS TIMESTAMP(6) WITH TIME ZONE) AT TIME ZONE 'UTC'"
        return [When(f"TYPEOF({stored}) LIKE '%with time zone'", f"CAST({in_utc} AS TIMESTAMP(6))")]

    def moment_in(self, cell: Cell, text: str) -> When:
        # A cast would drop the zone of a text, and all but three decimals.
        fits = rf"REGEXP_LIKE({text}, '^\d{{4}}-\d\d-\d\d([t ][\d:.]+)?$')"
        return When(fits, f"CAST(REPLACE({text}, 't', ' ') AS TIMESTAMP(6))")


class TSql(SqlEngine):
    def text(self, stored: str) -> str:
        # Style 126 writes dates as ISO text, whatever the session's language.
        return f"CONVERT(NVARCHAR(4000), {stored}, 126) COLLATE Latin1_General_100_BIN2"

    def is_text(self, stored: str) -> str:
        return f"CAST(SQL_VARIANT_PROPERTY({stored}, 'BaseType') AS VARCHAR(30)) LIKE '%char'"

    def moment_in(self, cell: Cell, text: str) -> When:
        in_utc = f"SWITCHOFFSET(CAST(UPPER({text}) AS DATETIMEOFFSET), '+00:00')"
        return When(f"{text} LIKE '____-__-__%'", f"CAST({in_utc} AS DATETIME2)")


class Oracle(SqlEngine):
    """DUMP starts with the code of a value's type."""

    strict = True

    def text(self, stored: str) -> str:
        return f"TO_CHAR({stored})"

    def trimmed(self, text: str) -> str:
        return f"NVL(TRIM({text}), '<na>')"  # Its empty text is NULL, which equals no word.

    def is_text(self, stored: str) -> str:
        return self._has_type(stored, "1|96")

    def moments(self, stored: str, operand: str) -> list[When]:
        in_utc = f"SYS_EXTRACT_UTC(CAST({operand} AS TIMESTAMP WITH TIME ZONE))"
        return [
            When(self._has_type(stored, "181|188|231"), in_utc),
            When(self._has_type(stored, "12|13|180|187"), f"CAST({operand} AS TIMESTAMP)"),
        ]

    def number_in(self, cell: Cell, text: str, to: str) -> When:
        # A stored number's text has the session's decimal mark, which may be a comma.
        fits, value = super().number_in(cell, text, to)
        return When(f"(NOT {self.is_text(cell.stored)} OR {fits})", value)

    def moment_in(self, cell: Cell, text: str) -> When:
        moment = f"TO_TIMESTAMP(REPLACE({text}, 't', ' '), 'YYYY-MM-DD HH24:MI:SS.FF')"
        return When(f"{text} LIKE '____-__-__%'", moment)

    def day(self, moment: str) -> str:
        return f"TRUNC({moment})"  # Its DATE has a time of day.

    def _has_type(self, stored: str, codes: str) -> str:
        return f"REGEXP_LIKE(DUMP({stored}), '^Typ=({codes}) ')"
