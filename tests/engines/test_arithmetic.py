"""Derived columns and equalities, against arithmetic in plain Python."""

import pytest

from rulecast.sql.query import to_sql
from tests.books import formulas


@pytest.mark.parametrize("seed", range(4))
def test_engines_compute_formulas_to_the_bit(engine, seed):
    model, table, flags = formulas.book(seed)
    engine.load(table)
    _, rows = engine.run(to_sql(model, dialect=engine.dialect, keep=["id"]))
    assert [list(row[4:]) for row in sorted(rows)] == flags
