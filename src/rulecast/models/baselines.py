"""What a policy takes beside the table: the gain of each row, and what the team runs today."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rulecast.errors import InputError
from rulecast.learners.task import Baseline
from rulecast.parse.reader import read_rules
from rulecast.rules.conditions import Condition, Membership, Threshold
from rulecast.rules.listing import Rules
from rulecast.rules.model import Model
from rulecast.rules.rule import Rule
from rulecast.rules.rule_list import RuleList
from rulecast.search.target import Floats
from rulecast.table.arithmetic import with_derived
from rulecast.table.frames import as_table
from rulecast.table.schema import Column, Label, Table, Values
from rulecast.table.target import encode_numbers
from rulecast.targets.classes import Classes

SCORE = "baseline"  # The column for scores that come with no name.


def read_gains(gain: Any, rows: int) -> Floats:
    if isinstance(gain, str):
        raise InputError(f"gain takes each row's amount, and not a name: pass X.pop({gain!r})")
    try:
        gains = encode_numbers(gain)
    except InputError as error:
        raise InputError(str(error).replace("the target", "gain")) from None
    if len(gains) != rows:
        raise InputError(f"gain has {len(gains):,} rows, but the table has {rows:,}")
    if gains.min() >= 0 and gains.max() == 0:
        raise InputError("every gain is zero")
    return gains


def read_baseline(
    baseline: Any, table: Table, target: Classes, only: int
) -> tuple[Table, Baseline]:
    """The table, with the baseline's scores if it lacked them, and the baseline."""
    names, label = [column.name for column in table.columns], target.names[only]
    if isinstance(baseline, str) and baseline in names:
        return table, _scores(table, table.columns[names.index(baseline)], label)
    book = getattr(baseline, "model_", baseline)
    texts = isinstance(book, list | tuple) and all(isinstance(one, str | Rule) for one in book)
    if texts or isinstance(book, str | os.PathLike | Model | Rules):
        return _book(book, table, target, label)
    name = getattr(baseline, "name", None)
    added = as_table({name if isinstance(name, str) and name else SCORE: baseline})
    (column,) = added.columns
    if added.rows != table.rows:
        raise InputError(f"baseline has {added.rows:,} rows, but the table has {table.rows:,}")
    values = added.values[column.name]
    for other in table.columns:
        own = table.values[other.name].data if other.kind == column.kind else None
        if own is not None and np.array_equal(own, values.data, equal_nan=own.dtype.kind == "f"):
            return table, _scores(table, other, label)
    if column.name in names:
        raise InputError(f"baseline differs from the column {column.name!r}: give it another name")
    column = replace(column, position=len(names))
    note = f"The baseline is now the column {column.name!r}, which new rows need too."
    table = replace(
        table,
        columns=(*table.columns, column),
        values={**table.values, column.name: values},
        notes=(*table.notes, note),
    )
    return table, _scores(table, column, label)


def _scores(table: Table, column: Column, label: Label) -> Baseline:
    """A column of flags is a book of one rule."""
    flag: Condition
    if column.kind == "boolean":
        flag = Membership(column, ("true",))
    elif column.kind not in ("number", "integer"):
        raise InputError(f"the baseline {column.name!r} must hold scores, or true and false")
    elif np.isin(table.values[column.name].present(), (0, 1)).all():
        flag = Threshold(column, ">", 0)
    else:
        return Baseline(score=column.name)
    return Baseline((Rule((flag,), label),))


def _book(book: Any, table: Table, target: Classes, label: Label) -> tuple[Table, Baseline]:
    """Its rules up to the last that flags, since new rules may overrule those that come later."""
    if isinstance(book, Rules):
        book = book.model or list(book)
    other = next(name for name in target.names if name != label)
    try:
        model = read_rules(book, table, target.classes, label=label)
    except InputError as error:
        raise InputError(f"baseline is no column, and cannot be read as rules: {error}") from None
    if not isinstance(model, RuleList):
        raise InputError("a baseline whose rules vote must be given as a column of its scores")
    if model.decisions[-1] == label:
        raise InputError(f"the baseline must leave the rows that no rule covers as {other!r}")
    count = max((at + 1 for at, rule in enumerate(model.rules) if rule.label == label), default=0)
    if not count:
        raise InputError(f"no rule of the baseline predicts {label!r}")
    rules = tuple(Rule(rule.conditions, rule.label) for rule in model.rules[:count])
    return _as_read_by(table, replace(model, rules=rules)), Baseline(rules)


def _as_read_by(table: Table, model: Model) -> Table:
    """A book may derive columns, order their categories, or name categories that no row has."""
    own = {column.name: column for column in table.columns}
    for column in model.used_columns:
        if replace(column, span=None) != own[column.name]:
            values = as_table(table, [column]).values[column.name]
            own[column.name] = column
            table = table.converted(tuple(own.values()), {column.name: partial(_put, values)})
    return with_derived(table, [column for column in model.derived if column.name not in own])


def _put(new: Values, old: Values) -> Values:
    return new
