"""A derived column in SQL, step for step as `table.arithmetic` computes it."""

from collections.abc import Callable

from sqlglot import exp

from rulecast.errors import InputError
from rulecast.sql.dialects import limit
from rulecast.sql.engines.portable import Case, SqlEngine, When
from rulecast.table.arithmetic import LARGEST, SMALLEST, SUMS
from rulecast.table.schema import Column, Formula, Operand

MAX_LENGTH = 2**20  # Where steps cannot be named, each product triples the text.


def computed(
    formula: Formula,
    read: Callable[[Column], str],
    engine: SqlEngine,
    step: Callable[[str, str | Case], str],
) -> str:
    """`read` gives a column in the model's type, and `step` names a value, as in `Cell`."""
    zero, smallest, largest = map(engine.literal, (0.0, SMALLEST, LARGEST))

    def bounded(number: str) -> str:
        if len(number) > MAX_LENGTH:
            raise InputError(f"a formula has too many products to be written in {engine.dialect}")
        tiny, fair = f"ABS({number}) < {smallest}", f"ABS({number}) <= {largest}"
        return step("bounded", Case([When(tiny, zero), When(fair, number)]))

    def value(operand: Operand) -> str:
        if isinstance(operand, Column):
            return bounded(_as_double(operand, read(operand), engine))
        if not isinstance(operand, Formula):
            return f"({engine.literal(operand)})"
        left, right = value(operand.left), value(operand.right)
        if operand.sign == "/" and not isinstance(operand.right, float):
            right = f"NULLIF({right}, {zero})"
        if operand.sign in SUMS:  # Brackets only where needed: SQLite cannot nest them deeply.
            right = f"({right})" if isinstance(operand.right, Formula) else right
            return f"{left} {operand.sign} {right}"
        return bounded(step("product", f"({left}) {operand.sign} ({right})"))

    return step("value", value(formula))


def _as_double(column: Column, value: str, engine: SqlEngine) -> str:
    if column.kind == "boolean":
        truths = [When(f"{value} = {engine.literal(bool(one))}", str(one)) for one in (0, 1)]
        value = str(Case(truths))
    elif column.kind == "date":
        first = limit(0, "date", engine.dialect)
        days = exp.DateDiff(this=exp.Var(this=value), expression=first, unit=exp.Var(this="DAY"))
        value = days.sql(engine.dialect)
    return engine.cast(value, "double")
