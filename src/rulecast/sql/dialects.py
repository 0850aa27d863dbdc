"""Names, constants and conditions in each dialect of SQL.

A condition takes its column as `inputs` leaves it: in the model's type, and NULL where missing.
"""

import math
import re
import sys
from fractions import Fraction
from functools import reduce

import numpy as np
from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES

from rulecast.errors import InputError
from rulecast.rules.conditions import Absence, Condition, Equality, Membership, Threshold
from rulecast.table.schema import Kind, Label

Sql = exp.Expression

DIALECTS = sorted(set(DIALECT_MODULE_NAMES) - {"dax", "prql", "solr", "tableau"})  # Not SQL.
ALIASES = {"postgresql": "postgres", "pyspark": "spark", "mssql": "tsql", "sqlserver": "tsql"}
SOURCE = "source"  # The alias of the table that a query reads.

SPARKS = {"databricks", "hive", "spark", "spark2"}
TSQLS = {"fabric", "tsql"}
WITHOUT_BOOLEANS = TSQLS | {"oracle"}
WITHOUT_INFINITY = TSQLS | {"mysql"}
COMPARISONS: dict[str, type[Sql]] = {"<=": exp.LTE, ">": exp.GT, "<": exp.LT, ">=": exp.GTE}
EXACT_WHOLE = 2**53  # A double holds every whole number up to this one.

# By dialect: a date and a time, where a cast would lose digits or heed the session's settings.
_MOMENTS = {
    "clickhouse": ("toDate32('{}')", "toDateTime64('{}', 6, 'UTC')"),
    "mysql": ("DATE '{}'", "TIMESTAMP '{}'"),
    "oracle": ("DATE '{}'", "TIMESTAMP '{}'"),
    "sqlite": ("'{}'", "'{}'"),
    **dict.fromkeys(("databricks", "spark"), ("DATE '{}'", "TIMESTAMP_NTZ '{}'")),
    **dict.fromkeys(("athena", "dune", "presto", "trino"), ("DATE '{}'", "TIMESTAMP '{}'")),
}


def dialect_named(name: str) -> str:
    """sqlglot's name for a dialect."""
    dialect = ALIASES.get(name.lower(), name.lower())
    if dialect not in DIALECTS:
        raise InputError(f"No SQL dialect is called {name!r}. Choose from: {', '.join(DIALECTS)}.")
    return dialect


def field(name: str, table: str | None = None) -> exp.Column:
    """A quoted column. Its name is never parsed."""
    return exp.Column(this=exp.Identifier(this=name, quoted=True), table=exp.to_identifier(table))


def constant(value: Label, dialect: str) -> Sql:
    """A literal that the engine reads as exactly this value."""
    if isinstance(value, bool) and dialect not in WITHOUT_BOOLEANS:
        return exp.Boolean(this=value)
    if isinstance(value, str):
        return _string(value, dialect)
    if isinstance(value, int):
        return exp.Literal(this=str(int(value)), is_string=False)
    if math.isinf(value):
        return _infinity(value, dialect)
    digits = repr(float(value))
    # SQLite can round a decimal the wrong way if it lies nearly midway between two doubles.
    if dialect == "sqlite" and abs(Fraction(digits) - Fraction(value)) > 0.49 * math.ulp(value):
        digits = f"{value:.19g}"
    # The exponent makes a DOUBLE. A DECIMAL would be rounded to a FLOAT column's precision.
    return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)


def limit(value: int | float, kind: Kind, dialect: str) -> Sql:
    """A literal to compare a column of this kind with. Dates are counted as in `Values`."""
    if kind in ("number", "integer"):
        # Any numeric type holds a small whole number; only an integer holds a huge one.
        whole = is_huge(value, kind) or (abs(value) <= 2**24 and value == int(value))
        return constant(int(value) if whole else float(value), dialect)
    day, _, time = str(np.datetime64(int(value), "D" if kind == "date" else "us")).partition("T")
    # In SQLite times are text, and sort rightly if none has a zero at the end of its fraction.
    text = f"{day} {time[:8]}{time[8:].rstrip('0.')}".rstrip()
    if dialect in _MOMENTS:
        return exp.Var(this=_MOMENTS[dialect][kind != "date"].format(text))
    return exp.cast(exp.Literal.string(text), "date" if kind == "date" else "timestamp")


def is_huge(value: int | float, kind: Kind) -> bool:
    """Whether a double cannot tell this value of an integer column from its neighbours."""
    return kind == "integer" and isinstance(value, int) and abs(value) >= EXACT_WHOLE


def conjunction(conditions: tuple[Condition, ...], dialect: str) -> Sql:
    """True where every condition holds; false or NULL elsewhere."""
    tests = [_condition(condition, dialect) for condition in conditions]
    return reduce(_both, tests) if tests else constant(1, dialect).eq(1)


def _string(text: str, dialect: str) -> Sql:
    if dialect in TSQLS and not text.isascii():  # Unmarked, other scripts become question marks.
        return exp.National(this=text)
    # Spark would fill in ${name} from its settings and environment, even inside quotes.
    parts = re.split(r"(?<=\$)(?=\{)", text) if dialect in SPARKS else [text]
    strings = [exp.Literal.string(part) for part in parts]
    return strings[0] if len(parts) == 1 else exp.Anonymous(this="CONCAT", expressions=strings)


def _infinity(value: float, dialect: str) -> Sql:
    if dialect in WITHOUT_INFINITY:
        return constant(math.copysign(sys.float_info.max, value), dialect)
    sign = "-" * (value < 0)
    if dialect == "sqlite":
        return exp.Literal(this=f"{sign}9e999", is_string=False)
    return exp.cast(exp.Literal.string(f"{sign}Infinity"), "double")


def _condition(condition: Condition, dialect: str) -> Sql:
    name, kind = condition.column.name, condition.column.kind
    missing = exp.Is(this=field(name), expression=exp.Null())
    if isinstance(condition, Absence):
        return missing if condition.missing else exp.Not(this=exp.Paren(this=missing))
    if isinstance(condition, Threshold):
        compare = COMPARISONS[condition.operator]
        test = compare(this=field(name), expression=limit(condition.value, kind, dialect))
    else:
        test = _membership(condition, dialect)
    return exp.Paren(this=exp.Or(this=test, expression=missing)) if condition.missing else test


def _membership(condition: Equality | Membership, dialect: str) -> Sql:
    kind = condition.column.kind
    if isinstance(condition, Equality):
        members = [limit(value, kind, dialect) for value in condition.values]
    else:
        members = [
            constant(category == "true" if kind == "boolean" else category, dialect)
            for category in condition.categories
        ]
    value = field(condition.column.name)
    if len(members) == 1:
        return (exp.NEQ if condition.negated else exp.EQ)(this=value, expression=members[0])
    inside = exp.In(this=value, expressions=members)
    return exp.Not(this=exp.Paren(this=inside)) if condition.negated else inside


def _both(left: Sql, right: Sql) -> Sql:
    return exp.And(this=left, expression=right)
