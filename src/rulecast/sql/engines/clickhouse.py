"""ClickHouse. Its casts refuse NULL, and its Date wraps outside 1970 to 2149."""

from collections.abc import Sequence

from rulecast.sql.engines.patterns import PLAIN_NUMBER, PatternEngine
from rulecast.sql.engines.portable import Case, Cell, Failure, Unit, When

_MICROSECONDS = {
    "Nanosecond": "/ 1000",
    "Microsecond": "* 1",
    "Millisecond": "* 1000",
    "Second": "* 1000000",
    "Minute": "* 60000000",
    "Hour": "* 3600000000",
    "Day": "* 86400000000",
    "Week": "* 604800000000",
}


class ClickHouse(PatternEngine):
    hiding = "except"

    def cast(self, sql: str, to: str) -> str:
        if to == "int":  # Only text is cast to it, and perhaps before its form has been checked.
            return f"toInt32OrNull({sql})"
        return super().cast(sql, to)

    def text(self, stored: str) -> str:
        return f"toString({stored})"

    def search(self, text: str, pattern: str) -> str:
        return f"match({text}, {pattern})"

    def substitute(self, text: str, pattern: str, replacement: str) -> str:
        return f"replaceRegexpAll({text}, {pattern}, {replacement})"

    def largest(self, numbers: Sequence[str], place: int) -> str:
        return f"arrayReverseSort([{', '.join(numbers)}])[{place}]"

    def plain_number(self, text: str, to: str) -> When:
        number = f"toFloat64OrNull({text})" if to == "double" else f"toDecimal128OrNull({text}, 18)"
        return When(self.matches(text, PLAIN_NUMBER), number)

    def timestamp(self, cell: Cell, text: str) -> str:
        whole = self.rewritten(text, {r"([- ])(\d)\b": r"\10\2", r"( \d\d:\d\d)$": r"\1:00"})
        whole = cell.step("padded", whole)
        moment = f"toDateTime64OrNull({whole}, 6, 'UTC')"
        # It makes 1 March of 30 February, which then differs from the text.
        return cell.step("local", f"if(startsWith(toString({moment}), {whole}), {moment}, NULL)")

    def or_error(self, sure: list[When], written: list[When], failure: Failure) -> Case:
        # It may compute a branch for rows that never reach it, so the error has its own test.
        fits = " OR ".join(f"({test})" for test, _ in [*sure, *written])
        message = self.literal(failure.message + "...")  # It must be a constant.
        return Case([*sure, When(f"throwIf(NOT ifNull({fits}, 0), {message})", "NULL"), *written])

    def unless_null(self, branch: When, failure: Failure) -> When:
        return When(f"{branch.test} AND {branch.value} IS NOT NULL", branch.value)

    def is_text(self, stored: str) -> str:
        return self._has_type(stored, "String|Enum")

    def numbers(self, stored: str, operand: str) -> list[When]:
        double = self.cast(stored, "double")
        return [
            When(
                self._has_type(stored, r"U?Int\d|Float|Bool"),
                f"if(isNaN({double}), NULL, {double})",
            ),
            # A direct cast can miss the nearest double.
            When(self._has_type(stored, "Decimal"), f"toFloat64OrNull(toString({stored}))"),
        ]

    def intervals(self, stored: str) -> list[When]:
        count = f"toFloat64OrNull(toString({stored}))"
        return [
            When(self._has_type(stored, f"Interval{unit}"), f"{count} {factor}")
            for unit, factor in _MICROSECONDS.items()
        ]

    def moments(self, stored: str, operand: str) -> list[When]:
        return [When(self._has_type(stored, "Date"), f"toDateTime64({stored}, 6, 'UTC')")]

    def after(self, moment: str, count: str, unit: Unit) -> str:
        return f"add{unit.title()}s({moment}, {count})"

    def day(self, moment: str) -> str:
        return f"toDate32({moment})"

    def _has_type(self, stored: str, pattern: str) -> str:
        # Anchored, since an Enum's type spells out its words.
        anchored = rf"^(LowCardinality\(|Nullable\()*(Fixed)?({pattern})"
        return self.search(f"toTypeName({stored})", self.literal(anchored))
