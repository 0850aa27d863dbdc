"""A model from a person's own rules: printed ones, perhaps edited, or SQL WHERE clauses."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from rulecast.errors import InputError
from rulecast.rules.conditions import Condition
from rulecast.rules.drafts import MAX_ALTERNATIVES, Chances, Draft, DraftRule, Place
from rulecast.rules.grammar import is_printed, read_printed
from rulecast.rules.matching import Schema
from rulecast.rules.model import Model
from rulecast.rules.rule import Rule
from rulecast.rules.spans import as_in_rules, with_spans
from rulecast.rules.storage import MAX_CONDITIONS, MAX_RULES, MAX_SCORE, dumps
from rulecast.rules.text import describe_chances, describe_conditions
from rulecast.table.cells import text_of
from rulecast.table.frames import as_table
from rulecast.table.schema import Column, Label, Table
from rulecast.table.target import encode_target
from rulecast.table.words import some_of

MAX_TEXT = 4 * 2**20
ROUNDING = 0.005  # How far from its true value a written probability may be.

Shares = tuple[float, ...] | None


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
    """The model that a text, or the file at a `Path`, describes.

    Names are checked against, and typed by, the table `X` or the model `like` that the text was
    printed from; classes against `y` or `like`. Rules that `like` also has keep their figures.
    A SQL line without THEN predicts `label`. A text without a last `default`, `otherwise` or
    ELSE line predicts `otherwise` where no rule holds.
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
        from rulecast.rules.clauses import read_clauses
        from rulecast.rules.dialects import dialect_named

        draft = read_clauses(text, dialect_named(dialect))
    if not draft.default and draft.otherwise is None:
        if not draft.rules:
            raise InputError("there is no rule to read")
        if re.match(r"\s*# Rule (set|list)\b", text):
            raise draft.end.error("the model has lost its last line, `default` or `otherwise`")
    for rule in draft.rules:
        if max(map(len, rule.alternatives)) > MAX_CONDITIONS:
            raise rule.place.error(f"it is past the limit of {MAX_CONDITIONS:,} conditions")
        if rule.weight is not None and not draft.default:
            raise rule.place.error("weights need a last line such as `default good 0, bad -1.5`")
        if rule.weight is None and draft.default:
            raise rule.place.error("a rule in a set ends with its weight, as in `, weight 0.5`")
    scores = [(rule.place, rule.weight) for rule in draft.rules if rule.weight]
    for place, score in (*scores, *((draft.end, score) for _, score in draft.default)):
        if max(abs(score.written), abs(score.measured or 0)) > MAX_SCORE:
            raise place.error(f"a weight or a default must be within ±{MAX_SCORE:g}")
    return draft


def _model(
    draft: Draft, X: Any, y: Any, like: Model | None, label: Label | None, otherwise: Label | None
) -> Model:
    table = None if X is None else as_table(X)
    schema, named = _schema(draft, table, like)
    known = like.classes if like else () if y is None else encode_target(y)[0].tolist()
    labels, last = _labels(draft, known, label, otherwise)
    if draft.default:
        classes = tuple(last)
        if len(set(classes)) != len(classes) or not set(known) <= set(classes) or len(classes) < 2:
            raise draft.end.error("the default must give each class once")
        default = tuple(score.written for _, score in draft.default)
    else:
        stated = [(one.place, one.chances) for one in draft.rules] + [(draft.end, draft.chances)]
        rivals = [
            _class(one, [*known, *last] if known else (), place)
            for place, chances in stated
            if chances
            for one, _ in chances.others
        ]
        every = {*known, *labels, *last, *rivals}
        classes = tuple(sorted(every, key=lambda one: (type(one) is str, one)))
        default = _shares(last[0], draft.chances, classes, draft.end)
    if len({isinstance(one, str) for one in classes}) > 1:
        raise draft.end.error(f"the classes mix text and numbers: {some_of(classes)}")

    rules: list[Rule] = []
    notes = list(schema.notes)
    # Measured weights were fitted together, so one that is absent voids them all.
    scores = [*(score for _, score in draft.default), *(rule.weight for rule in draft.rules)]
    measured = [score.measured for score in scores if score and score.measured is not None]
    measured = measured if len(measured) == len(scores) else []
    for written, own in zip(draft.rules, labels, strict=True):
        own = _class(own, classes, written.place)
        if written.weight:
            weight, fitted = written.weight
            rule = Rule((), own, weight, measured_weight=fitted if measured else None)
        else:
            rule = Rule((), own, None, _shares(own, written.chances, classes, written.place))
        parts = [replace(rule, conditions=one) for one in _expanded(written, schema)]
        if len(parts) > 1:
            numbers = f"{len(rules) + 1} to {len(rules) + len(parts)}"
            notes.append(f"Line {written.place.line} has alternatives, and became rules {numbers}.")
        rules += parts
    if table and not like:
        rules = with_spans(rules, table)
    model = Model(
        kind="set" if draft.default else "list",
        columns=as_in_rules(list(schema.columns.values()), rules),
        classes=classes,
        default=default,
        rules=tuple(rules),
        base_rates=(1 / len(classes),) * len(classes),
        rows=0,
        named=named,
        notes=tuple(notes),
        costs=_costs(draft, classes),
        measured_default=tuple(measured[: len(classes)]),
        otherwise=None if draft.default else _class(last[0], classes, draft.end),
        calibrated=False,
    )
    return _inheriting(model, like) if like else model


def _schema(draft: Draft, table: Table | None, like: Model | None) -> tuple[Schema, bool]:
    """The columns, and whether a table's are matched to them by name."""
    tests = [test for rule in draft.rules for test in chain(*rule.alternatives)]
    if like:
        columns = _joined(like.columns, table.columns if table and table.named else ())
        schema, named = Schema(columns, growing=False), like.named
    elif table:
        schema, named = Schema(table.columns, growing=True), table.named
    else:
        schema = Schema.guessed(tests)
        named = any(name != f"x{column.position}" for name, column in schema.columns.items())
    for order in draft.orders:
        if order.name in schema.columns:  # Its rules may have been deleted.
            schema.rank(order)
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


def _labels(
    draft: Draft, known: Sequence[Label], label: Label | None, otherwise: Label | None
) -> tuple[list[Label], list[Label]]:
    """Each rule's class, and the classes of the last line."""
    if label is None and (not known or set(known) == {0, 1}):
        label = max(known, default=True)
    labels = []
    for rule in draft.rules:
        if (own := label if rule.label is None else rule.label) is None:
            raise rule.place.error(
                f"give the rules' label, or add THEN and one of {some_of(known)}"
            )
        labels.append(_class(own, known, rule.place))
    if draft.default:
        return labels, [_class(one, known, draft.end) for one, _ in draft.default]
    last = otherwise if draft.otherwise is None else draft.otherwise
    if last is None:
        rest = [one for one in known if one not in labels]
        if len(rest) == 1:
            last = rest[0]
        elif all(isinstance(one, str) for one in labels) and "other" not in labels:
            return labels, ["other"]
        elif set(labels) in ({0}, {1}) and not known:
            last = type(labels[0])(not labels[0])
        else:
            raise draft.end.error("say what the other rows get, with a last `otherwise` or ELSE")
    return labels, [_class(last, known, draft.end)]


def _class(label: Label, classes: Sequence[Label], place: Place) -> Label:
    """A class in its own type: a command line gives 1 as text."""
    for one in classes:
        if one == label or text_of(one) == text_of(label):
            return one
    if classes:
        raise place.error(f"there is no class {label!r}; the classes are {some_of(classes)}")
    return label


def _shares(
    label: Label, chances: Chances | None, classes: Sequence[Label], place: Place
) -> tuple[float, ...]:
    """Each class's probability. A line that states none gives all to its own class."""
    own, others = chances or (1.0, [])
    given = {label: own} | {_class(one, classes, place): share for one, share in others}
    total, unnamed = sum(given.values()), len(classes) - len(given)
    if len(given) <= len(others):
        raise place.error("a class has two probabilities")
    slack = ROUNDING * len(given)
    if min(given.values()) < 0 or total > 1 + slack or (total < 1 - slack and not unnamed):
        raise place.error("the probabilities must lie between 0 and 1, and sum to 1")
    rest = max(1 - total, 0) / max(unnamed, 1)
    whole = total + rest * unnamed
    return tuple(given.get(one, rest) / whole for one in classes)


def _costs(draft: Draft, classes: Sequence[Label]) -> tuple[float, ...]:
    given = {_class(one, classes, draft.end): cost for one, cost in draft.costs}
    if len(given) < len(draft.costs) or not all(0 < cost < np.inf for cost in given.values()):
        raise draft.end.error("give a class one cost, above 0")
    return tuple(given.get(one, 1.0) for one in classes) if given else ()


def _expanded(rule: DraftRule, schema: Schema) -> list[tuple[Condition, ...]]:
    choices = [list(map(schema.conditions, tests)) for tests in rule.alternatives]
    count = sum(prod(map(len, one)) for one in choices)
    if count > 1 and rule.weight is not None:
        raise rule.place.error("in a set, compare numbers and dates by < and >, not by a list")
    if count > MAX_ALTERNATIVES:
        raise rule.place.error(f"its alternatives would make more than {MAX_ALTERNATIVES} rules")
    return [tuple(chain(*parts)) for one in choices for parts in product(*one)]


def _inheriting(model: Model, like: Model) -> Model:
    """The model with all that is still true of the one that it was printed from."""
    alike = (model.kind, model.classes) == (like.kind, like.classes)
    old_identities, identities = _identities(like), _identities(model)
    columns = {column.name: column for column in model.columns}
    originals = dict(zip(old_identities, like.rules, strict=True)) if alike else {}
    rules = []
    for identity, rule in zip(identities, model.rules, strict=True):
        if old := originals.get(identity):
            parts = tuple(replace(one, column=columns[one.column.name]) for one in old.conditions)
            shares = _unrounded(like, rule.label, rule.probabilities, old.probabilities)
            rule = replace(
                old,
                conditions=parts,
                weight=rule.weight,
                measured_weight=rule.measured_weight,
                probabilities=shares,
            )
        rules.append(rule)
    default = model.default
    if alike and model.kind == "list":
        last = model.decisions[-1]
        default = _unrounded(like, last, default, like.default, len(default)) or default
    # A new cost or class for the other rows moves the decisions, and leaves the chances true.
    same_chances = alike and (identities, _numbers(rules), default, model.measured_default) == (
        old_identities,
        _numbers(like.rules),
        like.default,
        like.measured_default,
    )
    same_ends = model.decisions == like.decisions and model.costs == like.costs
    if same_chances and same_ends:
        return replace(like, columns=model.columns, rules=tuple(rules))
    rates = dict(zip(like.classes, like.base_rates, strict=True))
    return replace(
        model,
        rules=tuple(rules),
        default=default,
        base_rates=tuple(rates.get(label, 0.0) for label in model.classes),
        rows=like.rows,
        target=like.target,
        correction=like.correction,
        calibrated=same_chances and like.calibrated,
    )


def _numbers(rules: Sequence[Rule]) -> list[object]:
    return [(rule.weight, rule.measured_weight, rule.probabilities) for rule in rules]


def _unrounded(
    like: Model, label: Label, new: Shares, old: Shares, rivals: int | None = None
) -> Shares:
    """The old probabilities, unless the line states others."""
    if new is None or old is None:
        return new
    own = like.classes.index(label)
    printed = describe_chances(like, label, old, rivals)
    read = read_printed(f"otherwise 0{printed}").chances
    same = new[own] == 1 or new == _shares(label, read, like.classes, Place(1))
    return old if same else new


def _identities(model: Model) -> list[object]:
    """What each rule's figures rest on. In a list, that includes the rules above it."""
    identities: list[object] = []
    above = 0
    for rule in model.rules:
        conditions = frozenset(describe_conditions(rule.conditions))
        identities.append((conditions, rule.label, above))
        above += hash(conditions) if model.kind == "list" else 0
    return identities
