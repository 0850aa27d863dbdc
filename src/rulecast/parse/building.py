"""A model of each kind, from a draft of its rules and the columns that they may name."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from math import inf
from typing import Any, get_args

from rulecast.parse.drafts import Chances, Draft, DraftRule, Place
from rulecast.parse.matching import Schema
from rulecast.rules.conditions import Condition
from rulecast.rules.records import MAX_SCORE
from rulecast.rules.rule import AnyRule, Direction, MeanRule, Rule
from rulecast.rules.rule_list import RuleList
from rulecast.rules.rule_set import RuleSet
from rulecast.rules.rule_sum import RuleSum
from rulecast.table.cells import text_of
from rulecast.table.schema import Label
from rulecast.table.target import MAX_AMOUNT
from rulecast.table.words import some_of

ROUNDING = 0.005  # How far from its true value a written probability may be.
DIRECTIONS = get_args(Direction)


def build_set(draft: Draft, schema: Schema, known: Sequence[Label], label: Label | None) -> RuleSet:
    labels = _labels(draft, known, label)
    classes = tuple(class_in(one, known, draft.end) for one, _ in draft.default)
    if len(set(classes)) != len(classes) or not set(known) <= set(classes) or len(classes) < 2:
        raise draft.end.error("the default must give each class once")
    scores = [(draft.end, score) for _, score in draft.default]
    for rule in draft.rules:
        if rule.weight is None:
            raise rule.place.error("a rule in a set ends with its weight, as in `, weight 0.5`")
        scores.append((rule.place, rule.weight))
    for place, score in scores:
        if max(abs(score.written), abs(score.measured or 0)) > MAX_SCORE:
            raise place.error(f"a weight or a default must be within ±{MAX_SCORE:g}")
    # Measured weights were fitted together, so one that is absent voids them all.
    measured = [score.measured for _, score in scores if score.measured is not None]
    whole = len(measured) == len(scores)
    rules = [
        Rule((), class_in(own, classes, place), written, measured_weight=fitted if whole else None)
        for own, (place, (written, fitted)) in zip(labels, scores[len(classes) :], strict=True)
    ]
    return RuleSet(
        **class_fields(draft, schema, rules, classes),
        default=tuple(score.written for _, score in draft.default),
        costs=_costs(draft, classes),
        measured_default=tuple(measured[: len(classes)]) if whole else (),
    )


def build_list(
    draft: Draft,
    schema: Schema,
    known: Sequence[Label],
    label: Label | None,
    otherwise: Label | None,
) -> RuleList:
    labels = _labels(draft, known, label)
    last = _last(draft, known, labels, otherwise)
    stated = [*((one.place, one.chances) for one in draft.rules), (draft.end, draft.chances)]
    rivals = [
        class_in(one, [*known, last] if known else (), place)
        for place, chances in stated
        if chances
        for one, _ in chances.others
    ]
    every = {*known, *labels, last, *rivals}
    classes = tuple(sorted(every, key=lambda one: (type(one) is str, one)))
    *rules, default = (
        Rule((), class_in(own, classes, place), None, shares_of(own, chances, classes, place))
        for own, (place, chances) in zip([*labels, last], stated, strict=True)
    )
    return RuleList(
        **class_fields(draft, schema, rules, classes),
        default=default.probabilities or (),
        otherwise=default.label,
    )


def build_sum(draft: Draft, schema: Schema) -> RuleSum:
    """Each rule's `then` is the amount that it adds."""
    for rule in draft.rules:
        if isinstance(rule.label, str | bool | None) or rule.weight or rule.chances:
            raise rule.place.error("a rule for a number ends with its amount, as in `then +12.5`")
    amounts: list[tuple[Place, Any]] = [(rule.place, rule.label) for rule in draft.rules]
    for place, amount in (*amounts, (draft.end, draft.origin or 0)):
        if abs(amount) > MAX_AMOUNT:
            raise place.error(f"an amount must be within ±{MAX_AMOUNT:g}")
    rules = [MeanRule((), float(amount)) for _, amount in amounts]
    return RuleSum(**_fields(draft, schema, rules), default=(draft.origin or 0.0,))


def build_segments(draft: Draft, schema: Schema, label: Label | None) -> RuleSum:
    """Rules for a number that name no amount: measuring them gives them theirs."""
    directions: list[Any] = [rule.label or label for rule in draft.rules]
    rules = [MeanRule((), 0.0, direction) for direction in directions]
    return RuleSum(**_fields(draft, schema, rules), default=(0.0,), calibrated=False)


def class_fields(
    draft: Draft, schema: Schema, answers: Sequence[Rule], classes: tuple[Label, ...]
) -> dict[str, Any]:
    if len({isinstance(one, str) for one in classes}) > 1:
        raise draft.end.error(f"the classes mix text and numbers: {some_of(classes)}")
    own = {"classes": classes, "base_rates": (1 / len(classes),) * len(classes)}
    return _fields(draft, schema, answers) | own | {"calibrated": False}


def _fields(draft: Draft, schema: Schema, answers: Sequence[AnyRule]) -> dict[str, Any]:
    """What every kind holds. `answers` are the draft's rules, as yet with no conditions."""
    rules: list[AnyRule] = []
    notes = list(schema.notes)
    for written, answer in zip(draft.rules, answers, strict=True):
        alternatives = _expanded(written, schema)
        if len(alternatives) > 1:
            numbers = f"{len(rules) + 1} to {len(rules) + len(alternatives)}"
            notes.append(f"Line {written.place.line} has alternatives, and became rules {numbers}.")
        rules += [replace(answer, conditions=one) for one in alternatives]
    columns = tuple(schema.columns.values())
    return {"columns": columns, "rules": tuple(rules), "rows": 0, "notes": tuple(notes)}


def _labels(draft: Draft, known: Sequence[Label], label: Label | None) -> list[Label]:
    """Each rule's class."""
    if label is None and (not known or set(known) == {0, 1}):
        label = max(known, default=True)
    labels = []
    for rule in draft.rules:
        if (own := label if rule.label is None else rule.label) is None:
            raise rule.place.error(
                f"give the rules' label, or add THEN and one of {some_of(known)}"
            )
        labels.append(class_in(own, known, rule.place))
    return labels


def _last(
    draft: Draft, known: Sequence[Label], labels: Sequence[Label], otherwise: Label | None
) -> Label:
    """A list's class where no rule holds."""
    last = otherwise if draft.otherwise is None else draft.otherwise
    if last is None:
        rest = [one for one in known if one not in labels]
        if len(rest) == 1:
            last = rest[0]
        elif all(isinstance(one, str) for one in labels) and "other" not in labels:
            return "other"
        elif set(labels) in ({0}, {1}) and not known:
            last = type(labels[0])(not labels[0])
        else:
            raise draft.end.error("say what the other rows get, with a last `otherwise` or ELSE")
    return class_in(last, known, draft.end)


def class_in(label: Label, classes: Sequence[Label], place: Place) -> Label:
    """A class in its own type: a command line gives 1 as text."""
    for one in classes:
        if one == label or text_of(one) == text_of(label):
            return one
    if classes:
        raise place.error(f"there is no class {label!r}; the classes are {some_of(classes)}")
    return label


def shares_of(
    label: Label, chances: Chances | None, classes: Sequence[Label], place: Place
) -> tuple[float, ...]:
    """Each class's probability. A line that states none gives all to its own class."""
    own, others = chances or (1.0, [])
    given = {label: own} | {class_in(one, classes, place): share for one, share in others}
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
    given = {class_in(one, classes, draft.end): cost for one, cost in draft.costs}
    if len(given) < len(draft.costs) or not all(0 < cost < inf for cost in given.values()):
        raise draft.end.error("give a class one cost, above 0")
    return tuple(given.get(one, 1.0) for one in classes) if given else ()


def _expanded(rule: DraftRule, schema: Schema) -> list[tuple[Condition, ...]]:
    return [tuple(chain(*map(schema.conditions, tests))) for tests in rule.alternatives]
