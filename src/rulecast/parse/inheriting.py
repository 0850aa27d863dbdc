"""What is still true of a model once its printed rules have been edited and read back."""

from dataclasses import replace
from typing import Any

from rulecast.parse.building import shares_of
from rulecast.parse.drafts import Place
from rulecast.parse.grammar import read_printed
from rulecast.rules.captions import column_lines
from rulecast.rules.conditions import describe_conditions
from rulecast.rules.inputs import on_columns
from rulecast.rules.model import Model
from rulecast.rules.rule_list import RuleList
from rulecast.rules.scorecard import Scorecard
from rulecast.table.schema import Label

# Of the fields below, each kind of rule or model has some.
_ANSWERS = ("weight", "measured_weight", "probabilities")
_DEFAULTS = ("default", "measured_default")
_DECISIONS = ("costs", "decisions", "cut_off")
_TRAINING = ("rows", "target", "correction", "mean", "deviation", "notation")
_ROWS = ("dependence", "weighted", "weights_column", "gain_column")


def inherit(model: Model, like: Model) -> Model:
    """The model, with the figures that it shares with the one that it was printed from."""
    rates = dict(zip(like.classes, like.base_rates, strict=True))
    shared = {name: value for name, value in _own(like, _TRAINING).items() if hasattr(model, name)}
    shared |= _own(like, _ROWS)
    model = replace(model, base_rates=tuple(rates.get(one, 0.0) for one in model.classes), **shared)
    if (model.kind, model.classes) != (like.kind, like.classes):
        return model
    columns = {column.name: column for column in model.columns}
    originals = dict(zip(_identities(like), like.rules, strict=True))
    rules: list[Any] = list(model.rules)
    for index, identity in enumerate(_identities(model)):
        if old := originals.get(identity):
            parts = on_columns(old.conditions, columns)
            answers = _own(rules[index], _ANSWERS)
            if isinstance(like, RuleList) and _is_printed(like, rules[index], old):
                answers = {}
            rules[index] = replace(old, conditions=parts, **answers)
    model = replace(model, rules=tuple(rules))
    if isinstance(model, RuleList) and isinstance(like, RuleList):
        last = model.decisions[-1]
        if _reads_as(like, last, like.default, model.default, last=True):
            model = replace(model, default=like.default)
    if _chances(model) != _chances(like):
        return model
    # A new cost or class for the other rows moves the decisions, and leaves the chances true.
    if _own(model, _DECISIONS) != _own(like, _DECISIONS):
        return replace(model, calibrated=like.calibrated, **_own(like, ("risks",)))
    return replace(like, columns=model.columns, rules=model.rules)


def _own(part: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(part, name) for name in names if hasattr(part, name)}


def _chances(model: Model) -> object:
    """All that a model's probabilities, or its numbers, rest on."""
    rest: object = _own(model, _DEFAULTS)
    if isinstance(model, Scorecard):  # Its default is its cut-off.
        rest = model.label, [(band.total, band.risk) for band in model.risks]
    return _identities(model), [_own(one, _ANSWERS) for one in model.rules], rest


def _is_printed(like: RuleList, new: Any, old: Any) -> bool:
    return _reads_as(like, new.label, old.probabilities, new.probabilities, last=False)


def _reads_as(
    like: RuleList, label: Label, old: tuple[float, ...], new: tuple[float, ...], last: bool
) -> bool:
    """Whether a line states no probabilities, or the old ones as printing rounds them."""
    printed = read_printed(f"otherwise 0{' '.join(like.chances(label, old, last))}").chances
    rounded = shares_of(label, printed, like.classes, Place(1))
    return new[like.classes.index(label)] == 1 or new == rounded


def _identities(model: Model) -> list[object]:
    """What each rule's figures rest on. In a list, that includes the rules above it."""
    identities: list[object] = []
    above = 0
    for rule in model.rules:
        conditions = frozenset([*describe_conditions(rule.conditions), *column_lines([rule])])
        identities.append((conditions, getattr(rule, "label", None), above))
        above += hash(conditions) if model.ordered else 0
    return identities
