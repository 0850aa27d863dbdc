"""Seeded models and tables that are hard on every form of a rule, and a naive scorer."""

import datetime as dt
import math
import operator
import random
from fractions import Fraction

import pyarrow as pa

from rulecast.rules.conditions import Absence, Membership, Threshold
from rulecast.rules.rule import Rule
from rulecast.rules.rule_list import RuleList
from rulecast.rules.rule_set import RuleSet
from rulecast.table.schema import Column

EPOCH = dt.datetime(1970, 1, 1)
NOON = dt.datetime(2024, 3, 10, 12)
MICROSECOND = dt.timedelta(microseconds=1)
WORDS = ("${env:HOME}", "'; --", "007", "A", "a", 'b"c', "back\\slash", "it's", "l1\nl2", "Київ")
SPECIAL = [math.nan, math.inf, -math.inf]

# By name: the kind, the type that it is stored in, and the values that cells and rules draw from.
POOLS = {
    "select": ("number", pa.float64(), [0.1, 0.1 + 0.2, 0.3, -2.5, 1e-7, 1e22, 7.0, *SPECIAL]),
    'say "hi"': ("number", pa.float32(), [0.1, 0.3, 0.5, 16777217.0, 3.0, *SPECIAL]),
    "a.b & `c`": ("integer", pa.int64(), [-3, 0, 5, 2**53, 2**53 + 1, 2**53 + 2, 2**63 - 1]),
    "count %s": ("integer", pa.float64(), [1, 2, 2**24 + 1, math.nan]),
    "день": ("date", pa.date32(), [dt.date(1969, 12, 31), NOON.date(), dt.date(2024, 3, 11)]),
    "seen at": (
        "datetime",
        pa.timestamp("us"),
        [NOON, NOON + MICROSECOND, NOON - MICROSECOND, dt.datetime(2024, 3, 10), EPOCH],
    ),
    "it's": ("category", pa.string(), [*WORDS, "unseen", "UNSEEN'"]),
    "rule_1": ("boolean", pa.bool_(), [False, True]),
}
CATEGORIES = {"category": WORDS, "boolean": ("false", "true")}
COLUMNS = tuple(
    Column(name, kind, place, CATEGORIES.get(kind, ()))
    for place, (name, (kind, _, _)) in enumerate(POOLS.items())
)
CLASSES = [("bad", "it's good"), (0, 1), (False, True), ("A", "a", "b c"), (1.0, 2.0, 3.0, 4.0)]
SIGNS = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}


def table(seed=0, rows=300):
    draw = random.Random(seed)
    columns = {
        name: pa.array(draw.choices([*pool, None], k=rows), stored)
        for name, (_, stored, pool) in POOLS.items()
    }
    return pa.table({**columns, "id": pa.array(range(rows), pa.int64())})


def as_number(value):
    if isinstance(value, dt.datetime):
        return (value - EPOCH) // MICROSECOND
    return (value - EPOCH.date()).days if isinstance(value, dt.date) else value


def condition(draw):
    column, missing = draw.choice(COLUMNS), draw.random() < 0.4
    if draw.random() < 0.1:
        return Absence(column, missing)
    if column.ordered:
        value = draw.choice([one for one in POOLS[column.name][2] if one == one])
        return Threshold(column, draw.choice(list(SIGNS)), as_number(value), missing)
    chosen = draw.sample(column.categories, draw.randint(1, min(4, len(column.categories) - 1)))
    return Membership(column, tuple(chosen), draw.random() < 0.5, missing)


def model(seed, rules=12, classes=None, kind=None):
    """Weights come from a few decimals whose sums tie often, and differ as floats."""
    draw = random.Random(seed)
    classes = classes or CLASSES[seed // 2 % len(CLASSES)]
    kind = kind or ("set", "list")[seed % 2]
    weights = [0.1, 0.2, 0.3, -0.1] + [900.000000001] * (seed % 3 == 2)

    def answer(label):
        return tuple(0.7 if one == label else 0.3 / (len(classes) - 1) for one in classes)

    def rule():
        label = draw.choice(classes)
        conditions = tuple(condition(draw) for _ in range(draw.randint(1 + (kind == "list"), 3)))
        if kind == "set":
            return Rule(conditions, label, draw.choice(weights))
        return Rule(conditions, label, probabilities=answer(label))

    default = tuple(draw.choice([0.0, 0.1]) for _ in classes)
    return {"set": RuleSet, "list": RuleList}[kind](
        COLUMNS,
        tuple(classes),
        default if kind == "set" else answer(draw.choice(classes)),
        tuple(rule() for _ in range(rules)),
        (1 / len(classes),) * len(classes),
        rows=100,
    )


def holds(test, row):
    value = row[test.column.name]
    if value is None or value != value:
        return test.missing
    if isinstance(test, Absence):
        return not test.missing
    if isinstance(test, Threshold):
        return SIGNS[test.operator](as_number(value), test.value)
    word = str(value).lower() if isinstance(value, bool) else value
    return (word in test.categories) != test.negated


def expected(model, table):
    """Each row's prediction, probabilities and fired rules, in plain Python and exact fractions."""
    results = []
    for row in table.to_pylist():
        fired = [all(holds(test, row) for test in rule.conditions) for rule in model.rules]
        if model.kind == "list":
            first = [*fired, True].index(True)
            fired = [place == first for place in range(len(fired))]
            scores = shares = [*(rule.probabilities for rule in model.rules), model.default][first]
        else:
            scores = [Fraction(str(score)) for score in model.default]
            for rule in (rule for rule, on in zip(model.rules, fired, strict=True) if on):
                scores[model.classes.index(rule.label)] += Fraction(str(rule.weight))
            top = max(scores)
            odds = [math.exp(score - top) for score in scores]
            total = sum(odds)
            shares = [one / total for one in odds]
        results.append((model.classes[scores.index(max(scores))], list(shares), fired))
    return results


def assert_agrees(model, table, found):
    """`found` has rows of an ID, the prediction, the probabilities and the rules' flags."""
    assert sorted(row[0] for row in found) == list(range(len(table)))
    for row, (label, shares, fired) in zip(sorted(found), expected(model, table), strict=True):
        assert list(row[2 + len(shares) :]) == fired
        assert row[1] == label
        assert max(map(abs, map(operator.sub, row[2:], shares))) < 1e-12
