"""Files and Spark DataFrames behind one face, so that a model's query is built once for both."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any, Protocol, cast

from rulecast.errors import InputError
from rulecast.rules.conditions import Threshold
from rulecast.rules.inputs import on_columns
from rulecast.rules.model import Model
from rulecast.rules.reasons import Plan
from rulecast.sql.arithmetic import computed
from rulecast.sql.dialects import conjunction, constant, field
from rulecast.sql.engines import engine_for
from rulecast.sql.names import Names
from rulecast.sql.query import stages
from rulecast.sql.reasons import with_reasons
from rulecast.table.engines import is_spark as is_spark
from rulecast.table.io.table_file import TableFile
from rulecast.table.novelty import Novelty
from rulecast.table.schema import Column, Formula

MANY_RULES = 300  # Past this, to write and plan the query takes longer than NumPy takes in all.


class Source(Protocol):
    """A table that stays where it lies. `frame` is lazy; its columns are c0, c1 and so on."""

    @property
    def dialect(self) -> str: ...

    @property
    def frame(self) -> Any: ...

    @property
    def names(self) -> list[str]: ...

    def typed(self, columns: Sequence[Column], named: bool) -> list[str]:
        """The SQL that reads each of a model's columns."""

    def period(self, name: str) -> str:
        """The SQL that reads a column as what it holds, with times cut to days."""

    def select(self, frame: Any, expressions: Sequence[str]) -> Any: ...

    def totals(self, frame: Any, keys: Sequence[str], sums: Sequence[str], most: int) -> list[Any]:
        """Up to `most` groups, each as its keys, its number of rows, and its sums."""


@dataclass(frozen=True)
class FileSource:
    file: TableFile
    dialect: str = "duckdb"

    @property
    def frame(self) -> Any:
        return self.file.raw

    @property
    def names(self) -> list[str]:
        return self.file.names

    def typed(self, columns: Sequence[Column], named: bool) -> list[str]:
        return list(self.file.expressions(columns, named).values()) if columns else []

    def period(self, name: str) -> str:
        sql = self.file.inferred([name])[name].sql
        return f"({sql})::DATE" if self.frame.project(sql).types[0].id == "timestamp" else sql

    def select(self, frame: Any, expressions: Sequence[str]) -> Any:
        return frame.project(", ".join(expressions))

    def totals(self, frame: Any, keys: Sequence[str], sums: Sequence[str], most: int) -> list[Any]:
        results = [*keys, "count(*)", *map("sum({})".format, sums)]
        return list(frame.aggregate(", ".join(results), ", ".join(keys)).limit(most).fetchall())


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


@dataclass(frozen=True)
class Applied:
    """A model's lazy results. `counted` is the SQL to sum for each count of a `Novelty`."""

    frame: Any
    names: Names
    counted: dict[Column, list[str]]
    model: Model  # With its conditions on the frame's columns.

    @property
    def sums(self) -> list[str]:
        return [sql for own in self.counted.values() for sql in own]

    def novelties(self, totals: Sequence[int | None]) -> list[Novelty]:
        """From the totals of `sums`."""
        counts = (int(total or 0) for total in totals)
        return [Novelty(column, *islice(counts, 3)) for column in self.counted]


def apply(
    model: Model,
    source: Source,
    carried: dict[str, str],
    plan: Plan | None = None,
    frame: Any = None,
) -> Applied:
    """The model's query over a source, beside the `carried` expressions by name.

    A `frame` that still has the source's columns may stand in for its own.
    """
    used, dialect = model.used_columns, source.dialect
    # Engines ignore case in names, and tables do not: so the query sees none of the table's own.
    inputs = {column.name: replace(column, name=f"input_{column.position}") for column in used}
    typed = zip(inputs.values(), source.typed(used, model.named), strict=True)
    first = {column.name: sql for column, sql in typed} | carried
    frame = source.frame if frame is None else frame
    frame = source.select(frame, [f"{sql} AS {name}" for name, sql in first.items()] or "*")
    numbers = count()

    def step(purpose: str, sql: object) -> str:
        nonlocal frame
        name = f"{purpose}_{next(numbers)}"
        frame = source.select(frame, [f"{sql} AS {name}", "*"])
        return name

    for column in model.derived:
        formula = cast(Formula, column.formula)
        name = computed(formula, lambda one: inputs[one.name].name, engine_for(dialect), step)
        inputs[column.name] = replace(column, name=name, formula=None)
    rules = (replace(rule, conditions=on_columns(rule.conditions, inputs)) for rule in model.rules)
    renamed = replace(model, columns=tuple(inputs.values()), rules=tuple(rules))
    names = Names(renamed, reasons=plan.names if plan else ())
    steps = stages(renamed, names, dialect)
    for stage in with_reasons(steps, plan, names, dialect, inputs) if plan else steps:
        added = [
            f"{sql.sql(dialect, copy=False)} AS {quoted(name, dialect)}"
            for name, sql in stage.items()
        ]
        frame = source.select(frame, [*added, "*"])
    counted = {column: _novelty_sums(inputs[column.name], dialect) for column in used}
    return Applied(frame, names, counted, renamed)


def _novelty_sums(column: Column, dialect: str) -> list[str]:
    value = quoted(column.name, dialect)
    present = inside = f"{value} IS NOT NULL"
    unseen = "false"
    if column.kind == "category" and column.tells_unseen:
        known = ", ".join(constant(word, dialect).sql(dialect) for word in column.categories)
        unseen = f"{value} NOT IN ({known})"
    if column.binary:
        unseen = f"{value} NOT IN (0, 1)"
    if column.span:
        ends = Threshold(column, ">=", column.span[0]), Threshold(column, "<=", column.span[1])
        inside = conjunction(ends, dialect).sql(dialect)
    return [f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in (unseen, present, inside)]


def quoted(name: str, dialect: str) -> str:
    return field(name).sql(dialect)


def model_of(fitted: Any) -> Model:
    """The plain model, whether given as it is or inside an estimator."""
    model = getattr(fitted, "model_", getattr(fitted, "model", fitted))
    if not isinstance(model, Model):
        raise InputError(f"expected a fitted model, got {type(fitted).__name__}: fit or load one")
    return model
