"""A query gives the reasons that `predict` does."""

import pytest

from rulecast.rules.reasons import MOST_REASONS, plan_reasons
from rulecast.sql.query import to_sql
from rulecast.table.frames import as_table
from tests.books import formulas
from tests.engines.test_agreement import finite, skip_if_lenient
from tests.work import cases


def check(engine, model, table, top):
    skip_if_lenient(engine)
    table = finite(table)
    engine.load(table)
    names, rows = engine.run(to_sql(model, dialect=engine.dialect, keep=["id"], reasons=top))
    expected = plan_reasons(model, top).columns(as_table(table, model.used_columns))
    for name, texts in expected.items():
        assert [row[names.index(name)] for row in sorted(rows)] == texts.tolist()


@pytest.mark.parametrize(
    ("seed", "rules"), [(0, 8), (1, 8), (4, 8), (6, 8), (7, 8), (2, 0), (3, 0)]
)
def test_engines_give_the_same_reasons(engine, seed, rules):
    check(engine, cases.model(seed, rules), cases.table(seed, rows=100), MOST_REASONS)


def test_reasons_on_formulas(engine):
    model, table, _ = formulas.book(1, rules=6)
    check(engine, model, table, 3)
