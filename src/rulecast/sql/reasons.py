"""A flagged row's reasons in SQL, by the steps of `rules.reasons.Plan`."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from sqlglot import exp

from rulecast.rules.inputs import on_columns
from rulecast.rules.reasons import BY_DEFAULT, Plan
from rulecast.sql.dialects import Sql, conjunction, constant, field
from rulecast.sql.engines import engine_for
from rulecast.sql.expressions import case, greatest, total
from rulecast.sql.first_stage import Stage
from rulecast.sql.names import Names
from rulecast.table.schema import Column

_number: Callable[[int], Sql] = exp.Literal.number


def with_reasons(
    stages: Sequence[Stage], plan: Plan, names: Names, dialect: str, inputs: Mapping[str, Column]
) -> list[Stage]:
    """A model's stages, and more that give `names.reasons`. `inputs` are columns named anew."""
    outcome, zero = names.new("outcome"), _number(0)
    grounds, points, first = defaultdict(list), defaultdict(list), defaultdict(list)
    rules = sorted({cause.ground for cause in plan.causes})
    found = {ground: names.new(f"cause_{ground + 1}") for ground in rules}
    for number, cause in enumerate(plan.causes, 1):
        name, test = found[cause.ground], conjunction(on_columns(cause.when, inputs), dialect)
        grounds[name].append((test, _number(number)))
        if not cause.outcomes:
            continue
        holds: Sql = field(name).eq(number)
        if cause.outcomes != plan.flagged:
            holds &= field(outcome).isin(*cause.outcomes)
        first[cause.topic].append((holds, _number(plan.base - number)))
        if cause.points:
            worth = exp.cast(_number(cause.points * plan.base), "bigint")
            points[cause.topic].append(case([(holds.copy(), worth)], zero.copy()))
    keys = {
        names.new(f"topic_{place}"): total([case(first[topic], zero.copy()), *points[topic]])
        for place, topic in enumerate(first, 1)
    }
    tops = [names.new(f"top_topic_{place}") for place in range(1, plan.top + 1)]
    flagged = field(outcome).isin(*plan.flagged) if plan.flagged else _number(1).eq(0)
    texts: Stage = {}
    for name, top in zip(names.reasons, tops, strict=True):
        text = _text(plan, top, exp.Null() if texts else constant(BY_DEFAULT, dialect), dialect)
        texts[name] = exp.Case(ifs=[exp.If(this=flagged.copy(), true=text)])
    ranks = _ranks(list(keys), tops, dialect)
    reading, *later = stages if plan.model.rules or plan.model.ordered else [{}, *stages]
    reading = reading | {name: case(tests, zero.copy()) for name, tests in grounds.items()}
    steps = [reading, *later, {outcome: _outcome(plan, names, dialect)}, keys, *ranks, texts]
    return [step for step in steps if step]


def _ranks(keys: Sequence[str], tops: Sequence[str], dialect: str) -> list[Stage]:
    """The stages that put the largest keys in `tops`, and 0 where there are no more."""
    engine, listed = engine_for(dialect), [field(key).sql(dialect) for key in keys]
    by_array = [engine.largest([*listed, *"0" * len(tops)], at + 1) for at in range(len(tops))]
    if all(by_array):  # Some planners write a chain of stages out in full, at a huge cost.
        return [{top: exp.Var(this=sql) for top, sql in zip(tops, by_array, strict=True)}]
    stages: list[Stage] = []
    for top, above in zip(tops, [None, *tops], strict=False):
        rest: list[Sql] = [field(key) for key in keys]
        if above:
            rest = [case([(key < field(above), key)], _number(0)) for key in rest]
        stages.append({top: greatest([*rest, _number(0)], dialect)})
    return stages


def _outcome(plan: Plan, names: Names, dialect: str) -> Sql:
    model, prediction = plan.model, field(names.prediction)
    if model.ordered:
        tests = [field(name).eq(1) for name in names.rules]
    else:
        exact = exp.Var(this=engine_for(dialect).text(prediction.sql(dialect)))  # It minds case.
        subject = exact if isinstance(model.classes[0], str) else prediction
        tests = [subject.eq(constant(label, dialect)) for label in model.classes[:-1]]
    return case([(test, _number(place)) for place, test in enumerate(tests)], _number(len(tests)))


def _text(plan: Plan, key: str, last: Sql, dialect: str) -> Sql:
    texts = [
        (_number(plan.base - number), constant(cause.text, dialect))
        for number, cause in enumerate(plan.causes, 1)
        if cause.outcomes
    ]
    nothing = exp.cast(last, "text") if isinstance(last, exp.Null) and not texts else last
    return case(texts, nothing, field(key) % plan.base)
