"""Choices, sums and maxima of any length."""

from collections.abc import Sequence
from functools import reduce

from sqlglot import exp

from rulecast.sql.dialects import Sql
from rulecast.sql.first_stage import in_groups


def case(cases: Sequence[tuple[Sql, Sql]], default: Sql, subject: Sql | None = None) -> Sql:
    branches = [exp.If(this=test, true=value) for test, value in cases]
    return exp.Case(this=subject, ifs=branches, default=default) if branches else default


def total(terms: list[Sql]) -> Sql:
    def add(group: list[Sql]) -> Sql:
        return reduce(lambda left, right: exp.Add(this=left, expression=right), group)

    return in_groups(terms, add)


def greatest(values: list[Sql], dialect: str) -> Sql:
    def call(group: list[Sql]) -> Sql:
        # No value is NULL, so sqlglot's care over NULL would only lengthen the query.
        name = "MAX" if dialect == "sqlite" else "GREATEST"
        return exp.Anonymous(this=name, expressions=group) if len(group) > 1 else group[0]

    return in_groups(values, call)
