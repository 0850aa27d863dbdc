"""Conditions and constants in SQL, written so that each engine covers the rows that NumPy does."""

import math
import re
from fractions import Fraction
from functools import reduce

import numpy as np
from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES

from rulecast.errors import InputError
from rulecast.rules.conditions import Absence, Condition, Membership, Threshold
from rulecast.table.schema import Column, Label
from rulecast.table.words import BOOLEANS, TRUTH

Sql = exp.Expression

DIALECTS = sorted(set(DIALECT_MODULE_NAMES) - {"dax", "prql", "solr", "tableau"})  # Not SQL.
ALIASES = {"postgresql": "postgres", "pyspark": "spark", "mssql": "tsql", "sqlserver": "tsql"}
SOURCE = "source"  # The alias of the table that a query reads.

SPARKS = {"databricks", "hive", "spark", "spark2"}
NAN_BY_FUNCTION = SPARKS | {"athena", "bigquery", "clickhouse", "duckdb", "dune", "presto", "trino"}
NAN_EQUALS_ITSELF = {"materialize", "postgres", "redshift", "risingwave", "snowflake"}
COMPARISONS: dict[str, type[Sql]] = {"<=": exp.LTE, ">": exp.GT, "<": exp.LT, ">=": exp.GTE}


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
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, str):
        # Spark would fill in ${name} from its settings and environment, even inside quotes.
        parts = re.split(r"(?<=\$)(?=\{)", value) if dialect in SPARKS else [value]
        strings = [exp.Literal.string(part) for part in parts]
        return strings[0] if len(parts) == 1 else _call("CONCAT", *strings)
    if isinstance(value, int):
        return exp.Literal(this=str(value), is_string=False)
    if math.isinf(value):
        sign = "-" * (value < 0)
        if dialect == "sqlite":
            return exp.Literal(this=f"{sign}9e999", is_string=False)
        return exp.cast(exp.Literal.string(f"{sign}Infinity"), "double")
    digits = repr(float(value))
    # SQLite can round a decimal the wrong way if it lies nearly midway between two doubles.
    if dialect == "sqlite" and abs(Fraction(digits) - Fraction(value)) > 0.49 * math.ulp(value):
        digits = f"{value:.19g}"
    # The exponent makes a DOUBLE. A DECIMAL would be rounded to a FLOAT column's precision.
    return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)


def conjunction(conditions: tuple[Condition, ...], dialect: str) -> Sql:
    """True where every condition holds; false or NULL elsewhere."""
    tests = [_condition(condition, dialect) for condition in conditions]
    return reduce(_both, tests) if tests else constant(1, dialect).eq(1)


def cell(column: Column, dialect: str) -> Sql:
    """A column's value in the model's terms, whichever fitting type the table stores it in."""
    if dialect == "sqlite":
        return _sqlite_cell(column)
    stored = field(column.name)
    if column.kind in ("number", "integer") or (column.kind, dialect) == ("category", "oracle"):
        return stored
    if column.kind == "boolean":
        return exp.cast(stored, "boolean")
    if column.kind == "category":
        return _duckdb_category(column) if dialect == "duckdb" else exp.cast(stored, "text")
    plain = exp.cast(stored, "date" if column.kind == "date" else "timestamp")
    if dialect not in ("duckdb", "postgres"):
        return plain
    # A model's times are in UTC, whereas a cast would use the session's time zone.
    in_utc = _call("TIMEZONE", exp.Literal.string("UTC"), exp.cast(stored, "timestamptz"))
    zoned = _has_type(stored, "timestamp with time zone", dialect)
    return exp.case().when(zoned, exp.cast(in_utc, plain.to)).else_(plain)


def is_missing(column: Column, dialect: str) -> Sql:
    """True for NULL and NaN, and false otherwise."""
    null = exp.Is(this=cell(column, dialect), expression=exp.Null())
    nan = _is_nan(column, dialect)
    return null if nan is None else exp.Or(this=null, expression=nan)


def _condition(condition: Condition, dialect: str) -> Sql:
    column = condition.column
    if isinstance(condition, Absence):
        missing = exp.Paren(this=is_missing(column, dialect))
        return missing if condition.missing else exp.Not(this=missing)
    if isinstance(condition, Membership):
        test = _membership(condition, dialect)
    else:
        test = _threshold(condition, dialect)
    if condition.missing:
        return exp.Paren(this=exp.Or(this=test, expression=is_missing(column, dialect)))
    # Most engines that have NaN sort it above every number.
    if isinstance(test, exp.GT | exp.GTE) and (nan := _is_nan(column, dialect)) is not None:
        return _both(test, exp.Not(this=nan))
    return test


def _membership(condition: Membership, dialect: str) -> Sql:
    boolean = condition.column.kind == "boolean"
    members = [
        constant(category == "true" if boolean else category, dialect)
        for category in condition.categories
    ]
    value = cell(condition.column, dialect)
    if len(members) == 1:
        return (exp.NEQ if condition.negated else exp.EQ)(this=value, expression=members[0])
    inside = exp.In(this=value, expressions=members)
    return exp.Not(this=inside) if condition.negated else inside


def _threshold(condition: Threshold, dialect: str) -> Sql:
    kind, operator, value = condition.column.kind, condition.operator, condition.value
    if kind in ("number", "integer"):
        # Any numeric type holds a small whole number; only an integer holds a huge one.
        huge = kind == "integer" and isinstance(value, int) and abs(value) >= 2**53
        whole = huge or (abs(value) <= 2**24 and value == int(value))
        limit = constant(int(value) if whole else float(value), dialect)
    elif kind == "date":
        limit = exp.cast(exp.Literal.string(np.datetime64(int(value), "D")), "date")
    elif dialect == "sqlite":
        # Times are text with any number of decimals. All spellings of a time sort at or above
        # its shortest one, so only < and >= are safe.
        if operator in ("<=", ">"):
            operator, value = "<" if operator == "<=" else ">=", value + 1
        day, time = str(np.datetime64(int(value), "us")).split("T")
        limit = exp.Literal.string(f"{day} {time.rstrip('0:.')}".rstrip())
    else:
        moment = str(np.datetime64(int(value), "us")).replace("T", " ").removesuffix(".000000")
        limit = exp.cast(exp.Literal.string(moment), "timestamp")
    return COMPARISONS[operator](this=cell(condition.column, dialect), expression=limit)


def _is_nan(column: Column, dialect: str) -> Sql | None:
    if column.kind == "category" and not column.categories:  # Its type is not known.
        return exp.Lower(this=cell(column, dialect)).eq(exp.Literal.string("nan"))
    # An integer column counts too: data frames turn one into floats to hold a missing value.
    if column.kind not in ("number", "integer"):
        return None
    if dialect in NAN_EQUALS_ITSELF:
        nan = exp.cast(exp.Literal.string("NaN"), "double")
        return exp.EQ(this=field(column.name), expression=nan)
    return exp.IsNan(this=field(column.name)) if dialect in NAN_BY_FUNCTION else None


def _sqlite_cell(column: Column) -> Sql:
    """SQLite's columns have no fixed type, and its CSV import stores text, with '' for NULL."""

    # Without its table's name, an absent column would be taken for a string.
    stored = _call("NULLIF", field(column.name, SOURCE), exp.Literal.string(""))
    match column.kind:
        case "number" | "integer":
            # sqlglot would write its own NUMERIC as REAL, which rounds large integers.
            numeric = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind="NUMERIC")
            return exp.Cast(this=stored, to=numeric)
        case "date":
            return _call("DATE", stored)
        case "datetime":
            return _call("REPLACE", stored, *map(exp.Literal.string, "T "))
        case "boolean":
            truths = [exp.Literal.string(truth) for truth in ("1", "1.0", "true")]
            return exp.Paren(this=exp.In(this=_call("LOWER", stored), expressions=truths))
        case "category":
            return exp.cast(stored, "text", copy=False)


def _duckdb_category(column: Column) -> Sql:
    """DuckDB's CSV reader makes booleans of yes and no, or t and f. Give them their words back."""
    stored = field(column.name)
    text = exp.cast(stored, "text")
    words = {TRUTH.get(word.lower()): word for word in column.categories[:3]}
    if len(column.categories) != 2 or set(words) != {False, True}:
        return text
    word = exp.case(text)
    for truth in (False, True):
        word = word.when(exp.Literal.string(BOOLEANS[truth]), exp.Literal.string(words[truth]))
    return exp.case().when(_has_type(stored, "boolean", "duckdb"), word).else_(text)


def _has_type(stored: Sql, name: str, dialect: str) -> Sql:
    if dialect == "duckdb":
        return _call("TYPEOF", stored).eq(exp.Literal.string(name.upper()))
    return exp.cast(_call("PG_TYPEOF", stored), "text").eq(exp.Literal.string(name))


def _call(function: str, *arguments: Sql) -> Sql:
    """A function of one dialect, which sqlglot writes as it stands."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def _both(left: Sql, right: Sql) -> Sql:
    return exp.And(this=left, expression=right)
