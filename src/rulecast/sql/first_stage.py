"""A query's first stage, which reads each input once and yet keeps it out of the result.

The result carries the table's own columns as `*`, whose names are unknown. So the inputs are
computed where `*` does not see them, in whichever way the engine has.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate

from sqlglot import exp
from sqlglot.generator import Generator

from rulecast.rules.conditions import Condition, Equality, Membership, Threshold
from rulecast.rules.model import Model
from rulecast.sql.arithmetic import computed
from rulecast.sql.dialects import SOURCE, Sql, field, is_huge
from rulecast.sql.engines import engine_for
from rulecast.sql.engines.portable import Case, SqlEngine
from rulecast.sql.inputs import in_place, read
from rulecast.sql.names import Names
from rulecast.table.schema import Column

Stage = dict[str, Sql]  # New columns by name, computed from the table's and earlier stages'.

GROUP = 50  # Engines limit the depth of an expression and the arguments of a function.
WIDTH = 9  # The most digits in a number of the first stage.
INPUTS = "inputs"  # The alias of the subquery that reads the inputs.


def first_select(
    model: Model,
    stage: Stage,
    carried: Sequence[Sql],
    table: Sql,
    names: Names,
    dialect: str,
) -> exp.Select:
    """The `stage`, of whole numbers, and then the `carried` columns of the table."""
    engine = engine_for(dialect)
    steps, values = _steps(model, engine, names.new)
    for sql in stage.values():
        for column in list(sql.find_all(exp.Column)):
            column.replace(values[column.name].copy())
    if not steps:
        return select(stage, carried, table)
    if engine.hiding == "except":
        for step in steps:
            table = exp.Subquery(this=select(step, [everything()], table))
        for star in (one.this for one in carried if one.is_star):
            star.replace(_all_but([name for step in steps for name in step]))
        return select(stage, carried, table)

    alias = exp.TableAlias(this=exp.to_identifier(INPUTS))
    if engine.hiding == "lateral":
        beside: Sql = exp.Lateral(this=exp.Subquery(this=_nested(steps, engine), alias=alias))
    else:
        stage, beside = _through_json(stage, names.rules, steps, alias)
    query = select(stage, carried, table)
    query.append("joins", exp.Join(this=beside, kind="CROSS"))
    return query


def select(
    stage: Stage, carried: Sequence[Sql], source: Sql | None, alias: str = SOURCE
) -> exp.Select:
    # Ours come first: DuckDB and SQLite take the first of two columns with one name.
    added = [
        exp.Alias(this=value, alias=exp.Identifier(this=name, quoted=True))
        for name, value in stage.items()
    ]
    query = exp.Select(expressions=[*added, *carried])
    if source is None:
        return query
    source.set("alias", exp.TableAlias(this=exp.to_identifier(alias)))
    return query.from_(source, copy=False)


def in_groups(values: list[Sql], combine: Callable[[list[Sql]], Sql]) -> Sql:
    while len(values) > GROUP:
        starts = range(0, len(values), GROUP)
        values = [exp.Paren(this=combine(values[start : start + GROUP])) for start in starts]
    return combine(values)


def everything(table: str = SOURCE) -> Sql:
    return exp.Column(this=exp.Star(), table=exp.to_identifier(table))


def fence(query: exp.Select, dialect: str) -> None:
    """Stop the planner from pasting the whole of a subquery into each use of its columns."""
    if dialect != "mysql":
        query.set("offset", exp.Offset(expression=exp.Literal.number(0)))
    if dialect != "postgres":
        query.set("limit", exp.Limit(expression=exp.Literal.number(2**63 - 1)))


def _steps(
    model: Model, engine: SqlEngine, new_name: Callable[[str], str]
) -> tuple[list[Stage], Stage]:
    """The stages that read the inputs, innermost first, and each input's value by its name."""
    conditions: dict[Column, list[Condition]] = defaultdict(list)
    for rule in model.rules:
        for condition in rule.conditions:
            conditions[condition.column].append(condition)
    for column in model.used_columns:  # A reason may name one that only a formula reads.
        conditions.setdefault(column, [])
    steps: dict[int, Stage] = defaultdict(dict)
    depths: dict[str, int] = {}

    def step(column: Column, purpose: str, sql: str | Case) -> str:
        if engine.hiding == "inline":
            return in_place(purpose, sql)
        name, text = new_name(f"{column.name}__{purpose}"), str(sql)
        depth = max((depth + 1 for used, depth in depths.items() if used in text), default=0)
        steps[depth][name] = _tree(sql)
        quoted = field(name).sql(engine.dialect)
        depths[quoted] = depth
        return quoted

    @cache
    def value(column: Column, exact: bool) -> str:
        named = partial(step, column)
        if column.formula:
            return computed(column.formula, lambda one: value(one, False), engine, named)
        own = [one for one in conditions.get(column, ()) if isinstance(one, Membership)]
        used: dict[str, frozenset[int]] = {}  # For each category, the conditions that name it.
        for index, one in enumerate(dict.fromkeys(own)):
            used |= {word: used.get(word, frozenset()) | {index} for word in one.categories}
        stored = field(column.name, SOURCE).sql(engine.dialect)
        return named("value", read(column, stored, engine, named, exact=exact, used=used))

    values = {
        column.name: _tree(value(column, any(map(_needs_every_digit, own))))
        for column, own in conditions.items()
    }
    return [steps[depth] for depth in sorted(steps)], values


def _needs_every_digit(condition: Condition) -> bool:
    values = (condition.value,) if isinstance(condition, Threshold) else ()
    listed = condition.values if isinstance(condition, Equality) else values
    return any(is_huge(value, condition.column.kind) for value in listed)


def _tree(sql: str | Case) -> Sql:
    if isinstance(sql, str):
        # A line break in a name or a category must not be indented with the query's own.
        return exp.Var(this=sql.replace("\n", Generator.SENTINEL_LINE_BREAK))
    branches = [exp.If(this=_tree(test), true=_tree(value)) for test, value in sql.branches]
    return exp.Case(ifs=branches, default=_tree(sql.default) if sql.default else None)


def _all_but(names: Sequence[str]) -> Sql:
    star = exp.select("* EXCEPT (name)").expressions[0]
    (key,) = (key for key, value in star.args.items() if value)  # Its name varies with sqlglot.
    return exp.Star(**{key: list(map(field, names))})


def _nested(steps: list[Stage], engine: SqlEngine) -> exp.Select:
    """A subquery without a table of its own, which sees the row beside it."""
    inputs = select(steps[0], [], None)
    for step in steps[1:]:
        inputs = select(step, [everything(INPUTS)], exp.Subquery(this=inputs), INPUTS)
        if engine.eager:
            fence(inputs, engine.dialect)
    if engine.dialect == "postgres":
        fence(inputs, engine.dialect)
    return inputs


def _through_json(
    stage: Stage, flags: Sequence[str], steps: list[Stage], alias: Sql
) -> tuple[Stage, Sql]:
    """In SQLite only a function can see the row beside it, and it passes on only one value.

    That is the stage's numbers written in a row: a digit for each flag, and more for any other.
    """

    def call(function: str, *arguments: Sql) -> Sql:
        return exp.Anonymous(this=function, expressions=list(arguments))

    def written(values: list[Sql]) -> Sql:
        return call("PRINTF", exp.Literal.string("%s" * len(values)), *values)

    widths = dict.fromkeys(stage, WIDTH) | dict.fromkeys(stage.keys() & flags, 1)
    digits = [
        value if widths[name] == 1 else call("PRINTF", exp.Literal.string(f"%{WIDTH}d"), value)
        for name, value in stage.items()
    ]
    packed = call("JSON_QUOTE", in_groups(digits, written))
    row = select({}, [packed], exp.table_(f"step_{len(steps)}"), INPUTS)
    for number, step in enumerate(steps):  # In a row, since its parser cannot nest deeply.
        before = exp.table_(f"step_{number}") if number else None
        query = select(step, [everything(INPUTS)] if number else [], before, INPUTS)
        fence(query, "sqlite")
        row.with_(f"step_{number + 1}", query, copy=False)
    unpacked: Stage = {
        name: exp.cast(exp.Var(this=f"SUBSTR({INPUTS}.value, {place}, {widths[name]})"), "int")
        for place, name in zip(accumulate(widths.values(), initial=1), stage, strict=False)
    }
    return unpacked, exp.Table(this=call("JSON_EACH", exp.Subquery(this=row)), alias=alias)
