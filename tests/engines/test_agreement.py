"""The query against a naive scorer, on tables that store each column in a fitting type."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from rulecast.rules.conditions import Threshold
from rulecast.sql.query import to_sql
from tests.work import cases, test_numbers


def finite(table):
    def one(column):
        floats = pa.types.is_floating(column.type)
        return pc.if_else(pc.is_inf(column), None, column) if floats else column

    return pa.table(list(map(one, table.columns)), table.column_names)


def check(engine, model, table, stored=None):
    stored = table if stored is None else stored
    if "infinity" in engine.lacks:
        table, stored = finite(table), finite(stored)
    engine.load(stored)
    _, rows = engine.run(to_sql(model, dialect=engine.dialect, keep=["id"]))
    cases.assert_agrees(model, table, rows)


def skip_if_lenient(engine):
    if getattr(engine, "ansi", None) == "false":
        pytest.skip("only the reading of cells depends on ANSI mode")


@pytest.mark.parametrize("seed", range(12))
def test_engines_agree_with_the_naive_scorer(engine, seed):
    if seed < 10:
        skip_if_lenient(engine)
    check(engine, cases.model(seed, rules=4 * seed), cases.table(seed, rows=150))


@pytest.mark.parametrize("kind", ["set", "list"])
@pytest.mark.parametrize(("classes", "rules"), [(26, 500), (300, 40)])
def test_large_models(engine, kind, classes, rules):
    skip_if_lenient(engine)
    check(engine, cases.model(0, rules, tuple(range(classes)), kind), cases.table(rows=20))


def test_other_types_that_hold_the_same_values(engine):
    stored = table = cases.table(rows=100)
    for name, kind in (("rule_1", pa.string()), ("a.b & `c`", pa.decimal128(20, 0))):
        stored = stored.set_column(table.column_names.index(name), name, table[name].cast(kind))
    check(engine, cases.model(0, rules=100), table, stored)


def test_the_result_has_the_documented_columns_and_the_table_s_own_unchanged(engine):
    table = pa.table({"select": [" 0.1 ", "NA"], "it's": [" a", "?"], "id": [0, 1]})
    model = cases.model(0, rules=2, classes=(0, 1))
    conditions = Threshold(cases.COLUMNS[0], "<=", 0.1), cases.Absence(cases.COLUMNS[6])
    rules = [
        replace(rule, conditions=(one,)) for rule, one in zip(model.rules, conditions, strict=True)
    ]
    engine.load(table)
    names, rows = engine.run(to_sql(replace(model, rules=tuple(rules)), dialect=engine.dialect))
    ours = [
        "prediction",
        "probability_0",
        "probability_1",
        "score_0",
        "score_1",
        "rule_1_2",
        "rule_2",
    ]
    assert names == [*ours, *table.column_names]
    assert sorted(tuple(row[5:]) for row in rows) == [
        (0, 1, "NA", "?", 1),
        (1, 0, " 0.1 ", " a", 0),
    ]


@pytest.mark.parametrize("scale", [1e-9, 1, 1e15])
def test_a_number_comes_out_with_the_same_digits(engine, scale):
    model, (X, _) = test_numbers.measured(scale), test_numbers.rows(200)
    engine.load(pa.table({**X.to_dict("list"), "id": range(len(X))}))
    _, rows = engine.run(to_sql(model, dialect=engine.dialect, keep=["id"]))
    assert [row[1] for row in sorted(rows)] == test_numbers.predict(model, X).tolist()
