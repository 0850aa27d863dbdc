"""A model as a SELECT that agrees with NumPy row for row."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from rulecast.errors import InputError
from rulecast.rules.model import Model
from rulecast.rules.points import Points
from rulecast.rules.reasons import Reasons, plan_reasons
from rulecast.rules.rule_list import RuleList
from rulecast.rules.rule_set import RuleSet
from rulecast.rules.rule_sum import RuleSum
from rulecast.rules.scorecard import Scorecard
from rulecast.sql.dialects import SOURCE, Sql, conjunction, constant, dialect_named, field
from rulecast.sql.expressions import case, greatest, total
from rulecast.sql.first_stage import Stage, everything, fence, first_select, select
from rulecast.sql.names import Names
from rulecast.sql.reasons import with_reasons

PASTING = ("mysql", "postgres", "sqlite")  # These copy a whole stage into each column of the next.
MAX_EXPONENT = 700  # PostgreSQL raises an error where EXP leaves the range of a double.


def to_sql(
    model: Model,
    table: str = "data",
    dialect: str = "duckdb",
    keep: Sequence[str] | None = None,
    reasons: int | Reasons | None = None,
) -> str:
    """A SELECT that adds `prediction`, `probability_CLASS` and `rule_N` to each row of `table`.

    `table` is a name as SQL would take it, such as `risk.applications`. The result also holds
    a rule set's scores and all the table's columns. Given `keep`, it holds those columns and
    the three kinds above, and no others. `reasons` adds so many columns `reason_N` to either,
    and a scorecard adds `total_points`.
    """
    dialect = dialect_named(dialect)
    keep = [keep] if isinstance(keep, str) else keep
    _require_distinct_names(model, dialect)
    plan = plan_reasons(model, reasons) if reasons else None
    names = Names(model, keep or (), plan.names if plan else ())
    steps = stages(model, names, dialect)
    first, *later = with_reasons(steps, plan, names, dialect, {}) if plan else steps
    carried = [field(name, SOURCE) for name in keep] if keep else [everything()]
    query = first_select(model, first, carried, _table(table, dialect), names, dialect)
    fenced = (plan or model.ordered or len(model.classes) > 2) and dialect in PASTING
    earlier: dict[str, exp.Select] = {}

    def source(query: exp.Select) -> Sql:
        if not plan or dialect != "sqlite":
            return exp.Subquery(this=query)
        name = f"rulecast_stage_{len(earlier) + 1}"  # Its parser cannot nest so many.
        earlier[name] = query
        return exp.table_(name)

    for stage in later:
        if fenced:
            fence(query, dialect)
        query = select(stage, [everything()], source(query))
    if keep is not None:
        shown = [
            *keep,
            names.prediction,
            *names.probabilities,
            *names.totals,
            *names.reasons,
            *names.rules,
        ]
        query = select({}, [field(name) for name in shown], source(query))
    for name, part in earlier.items():
        query.with_(name, part, copy=False)
    caution = f"-- {model.caution}\n" if model.caution else ""
    return caution + query.sql(dialect, copy=False, pretty=True, max_text_width=100)


def _require_distinct_names(model: Model, dialect: str) -> None:
    strategy = sqlglot.Dialect.get_or_raise(dialect).normalization_strategy.name
    counts = Counter(column.name.lower() for column in model.columns)
    for column in model.used_columns if "INSENSITIVE" in strategy or dialect == "mysql" else ():
        if counts[column.name.lower()] > 1:
            raise InputError(
                f"{dialect} cannot tell the column {column.name!r} from one whose name differs only"
                " in case: rename one, and fit again"
            )


def stages(model: Model, names: Names, dialect: str) -> list[Stage]:
    """The query's steps, innermost first."""
    return [stage for stage in _STAGES[model.kind](model, names, dialect) if stage]


def flag(test: Sql) -> Sql:
    """1 where `test` is true; 0 where it is false or NULL."""
    return case([(test, exp.Literal.number(1))], exp.Literal.number(0))


def _list_stages(model: RuleList, names: Names, dialect: str) -> list[Stage]:
    first = names.new("first_rule")
    numbers = range(1, len(model.rules) + 1)
    matches = [
        (conjunction(rule.conditions, dialect), constant(number, dialect))
        for number, rule in zip(numbers, model.rules, strict=True)
    ]

    def by_rule(values: list[Sql]) -> Sql:
        *own, default = values
        cases = [
            (constant(number, dialect), value)
            for number, value in zip(numbers, own, strict=True)
            if value != default
        ]
        return case(cases, default, field(first))

    shares = model.answers
    results = {names.prediction: by_rule([constant(one, dialect) for one in model.decisions])}
    for name, column in zip(names.probabilities, shares.T.tolist(), strict=True):
        results[name] = _double(by_rule([constant(share, dialect) for share in column]))
    for name, number in zip(names.rules, numbers, strict=True):
        results[name] = flag(field(first).eq(number))
    return [{first: case(matches, constant(0, dialect))}, results]


def _set_stages(model: RuleSet, names: Names, dialect: str) -> list[Stage]:
    whole, deciding = model.chance_points, model.decision_points

    def by_class(stem: str, points: Points) -> Stage:
        sums = zip(model.classes, _sums(points, names, dialect), strict=True)
        return {names.new(f"{stem}_{label}"): summed for label, summed in sums}

    flags, scores = _flags(model, names, dialect), by_class("score", whole)
    decisions = scores if deciding == whole else by_class("decision", deciding)
    extreme = sum(map(abs, whole.default + whole.weights)) / whole.scale > MAX_EXPONENT

    def odds(score: str, against: str) -> Sql:
        lead: Sql = exp.Sub(this=field(score), expression=field(against))
        if extreme:
            lead = greatest([lead, constant(-MAX_EXPONENT, dialect)], dialect)
            ceiling = constant(MAX_EXPONENT, dialect)
            lead = exp.Least(this=lead, expressions=[ceiling], ignore_nulls=False)
        return exp.Exp(this=lead)

    def share(summed: list[Sql]) -> Sql:
        return _divide(constant(1, dialect), exp.Paren(this=total(summed)))

    labels = [constant(label, dialect) for label in model.classes]
    if len(scores) == 2:
        (first, second), (against, in_favour) = scores, map(field, decisions)
        results = {
            names.prediction: case([(in_favour > against, labels[1])], labels[0]),
            names.probabilities[0]: share([constant(1, dialect), odds(second, first)]),
            names.probabilities[1]: share([constant(1, dialect), odds(first, second)]),
        }
        return [flags, scores | decisions, results]

    top, likeliest = names.new("top_score"), names.new("top_probability")
    best = top if decisions is scores else names.new("top_decision")
    cases = [
        (field(name).eq(field(best)), label) for name, label in zip(decisions, labels, strict=True)
    ]
    results = {names.prediction: case(cases[:-1], labels[-1])}
    for name, score in zip(names.probabilities, scores, strict=True):
        results[name] = exp.Mul(this=field(likeliest), expression=odds(score, top))
    tops = {top: scores, best: decisions}
    return [
        flags,
        scores | decisions,
        {name: greatest(list(map(field, among)), dialect) for name, among in tops.items()},
        {likeliest: share([odds(score, top) for score in scores])},
        results,
    ]


def _card_stages(model: Scorecard, names: Names, dialect: str) -> list[Stage]:
    (name,), (starts, shares) = names.totals, model.answers
    items = zip(names.rules, model.rules, strict=True)
    terms = [
        exp.Mul(this=constant(one.points, dialect), expression=field(rule)) for rule, one in items
    ]

    def by_total(ends: list[int], answers: list[Any]) -> Sql:
        *own, last = (constant(one, dialect) for one in answers)
        below = (field(name) < constant(end, dialect) for end in ends)
        return case(list(zip(below, own, strict=True)), last)

    results = {names.prediction: by_total([model.cut_off], [model.other, model.label])}
    for probability, column in zip(names.probabilities, shares.T.tolist(), strict=True):
        results[probability] = _double(by_total(starts, column))
    return [_flags(model, names, dialect), {name: total([constant(0, dialect), *terms])}, results]


def _sum_stages(model: RuleSum, names: Names, dialect: str) -> list[Stage]:
    (summed,) = _sums(model.points, names, dialect)
    return [_flags(model, names, dialect), {names.prediction: summed}]


_STAGES: dict[str, Callable[[Any, Names, str], list[Stage]]] = {
    RuleList.kind: _list_stages,
    RuleSet.kind: _set_stages,
    RuleSum.kind: _sum_stages,
    Scorecard.kind: _card_stages,
}


def _flags(model: Model, names: Names, dialect: str) -> Stage:
    rules = zip(names.rules, model.rules, strict=True)
    return {name: flag(conjunction(rule.conditions, dialect)) for name, rule in rules}


def _sums(whole: Points, names: Names, dialect: str) -> list[Sql]:
    """For each default, its points summed as whole numbers and then scaled back."""

    def integer(value: int) -> Sql:
        literal = constant(value, dialect)
        return literal if whole.narrow else exp.cast(literal, "bigint")

    terms = [[integer(default)] for default in whole.default]
    for name, owner, weight in zip(names.rules, whole.owners, whole.weights, strict=True):
        terms[owner].append(exp.Mul(this=integer(weight), expression=field(name)))
    return [_divide(_double(total(own)), constant(whole.scale, dialect)) for own in terms]


def _double(value: Sql) -> Sql:
    return exp.cast(value, "double", copy=False)


def _divide(left: Sql, right: Sql) -> Sql:
    return exp.Div(this=left, expression=right)


def _table(name: str, dialect: str) -> exp.Table:
    """A dotted name as the engine would read it. Any other text is the table's whole name."""
    try:
        table = sqlglot.parse_one(name, dialect=dialect, into=exp.Table)
    except sqlglot.errors.SqlglotError:
        table = None
    plain = table is not None and all(
        isinstance(node, exp.Identifier) and not node.comments for node in list(table.walk())[1:]
    )
    if not isinstance(table, exp.Table) or not plain or ";" in name or table.comments:
        return exp.Table(this=exp.Identifier(this=name, quoted=True))
    strategy = sqlglot.Dialect.get_or_raise(dialect).normalization_strategy
    if strategy.name in ("LOWERCASE", "UPPERCASE"):  # There, quotes would change a name's meaning.
        normalize_identifiers(table, dialect=dialect)
    for part in table.parts:
        part.set("quoted", True)
    return table
