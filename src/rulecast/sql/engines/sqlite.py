"""SQLite. Each cell has a type of its own, dates are text, and GLOB is its only pattern.

A time is read as YYYY-MM-DD HH:MM:SS, with any fraction and no zeros after that.
"""

from rulecast.sql.engines.patterns import MONTH_NAMES, CheckingEngine
from rulecast.sql.engines.portable import Case, Cell, Unit, When
from rulecast.table.words import SPACES

_DIGITS = "0123456789"


class SQLite(CheckingEngine):
    hiding = "json"
    eager = True
    whole_booleans = True

    def cast(self, sql: str, to: str) -> str:
        # NUMERIC keeps a large integer whole.
        return f"CAST({sql} AS NUMERIC)" if to.startswith("decimal") else super().cast(sql, to)

    def text(self, stored: str) -> str:
        return f"CAST({stored} AS TEXT) COLLATE BINARY"

    def trimmed(self, text: str) -> str:
        return f"TRIM({text}, CHAR({', '.join(str(ord(space)) for space in SPACES)}))"

    def error(self, message: str, to: str) -> str:
        # Only a trigger can RAISE, but this function's error quotes its argument.
        return f"JSON_EXTRACT('0', {message})"

    def is_text(self, stored: str) -> str:
        return f"TYPEOF({stored}) = 'text'"

    def numbers(self, stored: str, operand: str) -> list[When]:
        return [When(f"TYPEOF({stored}) IN ('integer', 'real')", stored)]

    def moments(self, stored: str, operand: str) -> list[When]:
        # The modifier makes 1 March of 30 February, which then differs from the text.
        forms = ", ".join(f"{form}({stored}, '+0 days')" for form in ("DATE", "DATETIME"))
        return [When(f"{stored} IN ({forms})", f"DATETIME({stored})")]

    def plain_number(self, text: str, to: str) -> When:
        # To compare it with a number, SQLite converts text only if the whole of it is one.
        number = f"REPLACE(REPLACE({text}, 'infinity', 'inf'), 'inf', '9e999')"
        fits = f"CAST({text} AS NUMERIC) = {text} OR LTRIM({text}, '+-') IN ('inf', 'infinity')"
        return When(f"({fits})", self.cast(number, "decimal"))

    def is_formatted(self, text: str, mark: str, other: str, unit: str) -> str:
        # These are the ways to go wrong that would pass the cast once the separators are gone.
        digit, between = "[0-9]", f"[{other} ]"
        wrong = [
            f"{between}*",
            f"0*{between}*",
            f"*{mark}*{between}*",
            f"*{digit * 4}{between}*",
            f"*{between}[^0-9]*",
            f"*{between}{digit}[^0-9]*",
            f"*{between}{digit * 2}[^0-9{other}]*",
            f"*{between}{digit * 4}*",
            f"*[(){unit}]*",
        ]
        number = f"TRIM({text}, {self.literal(f'{unit}()+- ')}) || ';'"
        return f"NOT {self._any(number, wrong)} AND ({text} GLOB '(*') = ({text} GLOB '*)')"

    def may_be_thousands(self, text: str, mark: str) -> str:
        patterns = [f"[1-9]{'[0-9]' * more}[{mark}][0-9][0-9][0-9]" for more in range(3)]
        return self._any(f"TRIM({text}, '()+-$€£¥₹% ')", patterns)

    def moment_in(self, cell: Cell, text: str) -> When:
        text = self.period_start(cell, text)
        if cell.column.notation.formatted:
            text = self._month_start(cell, text)
        iso = cell.step("iso", self.replaced(text, {"utc": "z", "t": " "}) + " || ' '")
        first = f"SUBSTR({iso}, 1, INSTR({iso}, ' ') - 1)"
        day = cell.step("day", self.replaced(first, {"/": "-", ".": "-"}))
        rest = f"TRIM(SUBSTR({iso}, INSTR({iso}, ' ')))"
        time = cell.step("time", f"IIF({rest} GLOB '?:*', '0', '') || {rest}")

        middle = f"SUBSTR({day}, INSTR({day}, '-') + 1)"
        last = f"SUBSTR({day}, LENGTH(RTRIM({day}, '{_DIGITS}')) + 1)"
        parts = {f"{day} GLOB '[0-9][0-9][0-9][0-9]-*'": (day, middle, last)}
        if order := cell.column.notation.date_order:
            parts[f"LENGTH({last}) = 4"] = (
                (last, middle, day) if order == "dmy" else (last, day, middle)
            )
        # PRINTF takes the number that a text starts with.
        dates = [
            When(test, f"PRINTF('%04d-%02d-%02d', {', '.join(one)})") for test, one in parts.items()
        ]
        date = cell.step("date", Case(dates))
        zone = f"LTRIM({time}, '{_DIGITS}:. ')"
        clock = cell.step("clock", f"RTRIM(SUBSTR({time}, 1, LENGTH({time}) - LENGTH({zone})))")

        hours = "[-+][0-2][0-9]"
        tests = (
            f"{day} GLOB '*-*-*' AND NOT {self._any(day, ['*[^0-9-]*', '*-*-*-*'])}",
            f"DATE({date}, '+0 days') = {date}",
            f"({time} = '' OR {clock} GLOB '??:*' AND TIME({clock}) IS NOT NULL)",
            self._any(zone, ["", "z", hours, f"{hours}[0-5][0-9]", f"{hours}:[0-5][0-9]"]),
        )
        local = f"{date} || ' ' || SUBSTR({clock}, 1, 8)"
        whole = self.in_utc(cell, local, self.replaced(zone, {"z": "", ":": ""}))
        return When(" AND ".join(tests), f"{whole} || RTRIM(SUBSTR({clock}, 9, 7), '0.')")

    def _month_start(self, cell: Cell, text: str) -> str:
        """Such as dec-2015 as 2015-12-1."""
        name = f"RTRIM(SUBSTR({text}, 1, LENGTH({text}) - 4), '-./ ')"
        months = [
            When(f"{name} IN ('{month[:3]}', '{month}')", f"SUBSTR({text}, -4) || '-{number}-1'")
            for number, month in enumerate(MONTH_NAMES, start=1)
        ]
        return cell.step("month", Case(months, text))

    def after(self, moment: str, count: str, unit: Unit) -> str:
        if unit != "MICROSECOND":
            return f"DATETIME({moment}, ({count}) || ' {unit.lower()}s')"
        fraction = f"(({count}) % 1000000 + 1000000) % 1000000"
        whole = f"DATETIME({moment}, (({count} - {fraction}) / 1000000) || ' seconds')"
        return f"{whole} || RTRIM(PRINTF('.%06d', {fraction}), '0.')"

    def day(self, moment: str) -> str:
        return f"SUBSTR({moment}, 1, 10)"

    def _any(self, text: str, patterns: list[str]) -> str:
        return f"({' OR '.join(f'{text} GLOB {self.literal(one)}' for one in patterns)})"
