"""A model from a person's own rules: printed ones, perhaps edited, or SQL WHERE clauses."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from rulecast.errors import InputError
from rulecast.parse.building import DIRECTIONS, build_list, build_segments, build_set, build_sum
from rulecast.parse.cards import build_card
from rulecast.parse.deriving import uncomputable_notes
from rulecast.parse.drafts import Draft
from rulecast.parse.formulas import settle_doubts
from rulecast.parse.grammar import is_printed, read_printed
from rulecast.parse.inheriting import inherit
from rulecast.parse.matching import Schema
from rulecast.rules.model import Model
from rulecast.rules.records import MAX_CONDITIONS, MAX_RULES
from rulecast.rules.spans import as_in_rules, with_spans
from rulecast.rules.storage import dumps
from rulecast.table.cells import text_of
from rulecast.table.frames import as_table
from rulecast.table.schema import Column, Label, Table
from rulecast.table.screening import identifier_columns, left_out
from rulecast.table.target import encode_target, task_of

MAX_TEXT = 4 * 2**20


def read_rules(
    text: Any,
    X: Any = None,
    y: Any = None,
    *,
    like: Any = None,
    label: Label | None = None,
    otherwise: Label | None = None,
    dialect: str = "duckdb",
) -> Model:
    """Make a model of printed rules, perhaps edited, or of SQL conditions.

    Parameters
    ----------
    text : str, list of str or Path
        The rules, or their file.
    X : table, optional
        Rows by which the columns' names are checked, and their types known.
    y : array-like, optional
        The target, against which the classes are checked.
    like : estimator or Model, optional
        The model that the text was printed from. It stands in for `X` and `y`, and the rules that
        it also has keep their figures.
    label : class, optional
        What a SQL line without THEN predicts.
    otherwise : class, optional
        What to predict where no rule holds, if the text has no last `default`, `otherwise` or ELSE
        line.
    dialect : str, default="duckdb"
        The dialect of SQL conditions.

    Returns
    -------
    Model
        Plain data. `measure` gives it figures, and `from_model` an estimator.
    """
    like = getattr(like, "model_", like)
    try:
        content = _content(text)
        draft = _draft(content, dialect)
        model = _model(draft, X, y, like, label, otherwise)
    except InputError as error:
        if isinstance(text, os.PathLike):
            raise InputError(f"{os.fspath(text)}: {error}") from None
        raise
    dumps(model)  # A model that could not be saved is refused now.
    return model


def mention_test(text: Any) -> Callable[[str], bool]:
    """Whether rules may name a column: a large file's other columns need not be read."""
    if not isinstance(text, os.PathLike) or os.path.isfile(text):  # A pipe can be read only once.
        with suppress(InputError):  # `read_rules` will say what is wrong.
            lines = re.sub(r"(?m)^\s*(#|--).*", "", _content(text))
            words = set(re.findall(r"\w+", lines.casefold()))
            return lambda name: words.issuperset(re.findall(r"\w+", name.casefold()))
    return lambda _: True


def _content(text: Any) -> str:
    if isinstance(text, os.PathLike):
        with Path(text).open("rb") as stream:
            text = stream.read(MAX_TEXT + 1)
    if isinstance(text, list | tuple):
        text = "\n".join(map(str, text))
    if len(text := text if isinstance(text, bytes) else str(text)) > MAX_TEXT:
        raise InputError(f"the rules are longer than the limit of {MAX_TEXT >> 20} MB")
    try:
        data = text if isinstance(text, bytes) else text.encode()
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise InputError("the rules are not UTF-8 text: save them as that") from None
    return re.sub(r"\r\n?", "\n", text)


def _draft(text: str, dialect: str) -> Draft:
    if text.count("\n") > MAX_RULES:
        raise InputError(f"the rules are longer than the limit of {MAX_RULES:,} lines")
    if is_printed(text):
        draft = read_printed(text)
    else:
        from rulecast.parse.clauses import read_clauses
        from rulecast.sql.dialects import dialect_named

        draft = read_clauses(text, dialect_named(dialect))
    if not draft.closed:
        if not draft.rules:
            raise InputError("there is no rule to read")
        if re.match(r"\s*# Rule (set|list)\b", text):
            raise draft.end.error("the model has lost its last line, `default` or `otherwise`")
    for rule in draft.rules:
        if max(map(len, rule.alternatives)) > MAX_CONDITIONS:
            raise rule.place.error(f"it is past the limit of {MAX_CONDITIONS:,} conditions")
        if rule.points is not None and not draft.cut_off:
            raise rule.place.error(
                "points need a last line such as `predict bad from 3 points, otherwise good`"
            )
        if rule.weight is not None and not draft.default and draft.origin is None:
            raise rule.place.error("weights need a last line such as `default good 0, bad -1.5`")
    return draft


def _model(
    draft: Draft, X: Any, y: Any, like: Model | None, label: Label | None, otherwise: Label | None
) -> Model:
    table = None if X is None else as_table(X)
    schema, named = _schema(draft, table, like)
    model = replace(_built(draft, schema, y, like, label, otherwise), named=named)
    if label is not None and model.classes and not like:  # It is the class that gets reasons.
        named_class = [one for one in model.classes if text_of(one) == text_of(label)]
        model = replace(model, parameters={"label": named_class[0]} if named_class else {})
    if table and not like:
        rules, identifiers = tuple(with_spans(model.rules, table)), identifier_columns(table)
        columns = [left_out(one) if one.name in identifiers else one for one in model.columns]
        model = replace(model, rules=rules, columns=as_in_rules(columns, rules))
        model = replace(model, notes=(*model.notes, *uncomputable_notes(model.derived, table)))
    return inherit(model, like) if like else model


def _built(
    draft: Draft,
    schema: Schema,
    y: Any,
    like: Model | None,
    label: Label | None,
    otherwise: Label | None,
) -> Model:
    """The last line tells a model's kind. Without one, the target does."""
    if draft.origin is not None:
        if like and like.classes:
            raise draft.end.error("these rules are for a number, and the model is for classes")
        return build_sum(draft, schema)
    task = "classes" if y is None else task_of(y)
    task = task if like is None else "classes" if like.classes else "number"
    said = {label, *(rule.label for rule in draft.rules)}
    if task != "classes" and not draft.closed and said <= {None, *DIRECTIONS} and otherwise is None:
        return build_segments(draft, schema, label)
    if task == "number":
        raise draft.end.error(
            "the target is a number: end each rule as in `then +12.5`, and all with `default 100`"
        )
    known = like.classes if like else () if y is None else encode_target(y)[0].tolist()
    if draft.cut_off:
        return build_card(draft, schema, known)
    if draft.default:
        return build_set(draft, schema, known, label)
    return build_list(draft, schema, known, label, otherwise)


def _schema(draft: Draft, table: Table | None, like: Model | None) -> tuple[Schema, bool]:
    """The columns, and whether a table's are matched to them by name."""
    columns: Sequence[Column] | None = table.columns if table else None
    if like:
        columns = _joined(like.columns, table.columns if table and table.named else ())
    settle_doubts(draft, columns)
    tests = [test for rule in draft.rules for test in chain(*rule.alternatives)]
    if columns is None:
        schema = Schema.guessed(tests, draft.definitions)
        named = any(name != f"x{column.position}" for name, column in schema.columns.items())
    else:
        schema = Schema(columns, growing=not like)
        named = like.named if like else bool(table and table.named)
    for order in draft.orders:
        if order.name in schema.columns:  # Its rules may have been deleted.
            schema.rank(order)
    for codes in draft.codes:
        if codes.name in schema.columns:
            schema.add_codes(codes)
    for place, name, formula in draft.definitions:
        with place.blamed():
            schema.define(name, formula)
    for test in tests:
        schema.admit(test)
    return schema, named


def _joined(old: Sequence[Column], new: Sequence[Column]) -> list[Column]:
    """A model's columns, with the columns and categories that a newer table adds."""
    columns = {column.name: column for column in old}
    place = max((column.position for column in old), default=-1)
    for column in new:
        if (own := columns.get(column.name)) is None:
            columns[column.name] = replace(column, position=(place := place + 1))
        elif own.kind == column.kind and not own.ranked:  # A new category has no rank.
            categories = tuple(dict.fromkeys(own.categories + column.categories))
            columns[column.name] = replace(own, categories=categories, partial=False)
    return list(columns.values())
