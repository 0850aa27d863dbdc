import os

import psycopg
import pytest

from rulecast.rules.sql import to_sql
from tests.work import cases

TYPES = {
    "double": "DOUBLE PRECISION",
    "float": "REAL",
    "int64": "BIGINT",
    "date32[day]": "DATE",
    "timestamp[us]": "TIMESTAMP",
    "string": "TEXT",
    "bool": "BOOLEAN",
}


def check(model, table, types=TYPES):
    with psycopg.connect(os.environ["RULECAST_POSTGRES"]) as connection:
        names = [name.replace('"', '""') for name in table.column_names]
        kinds = [types[str(kind)] for kind in table.schema.types]
        columns = ", ".join(map('"{}" {}'.format, names, kinds))
        connection.execute(f"SET TimeZone = 'UTC'; CREATE TEMP TABLE data ({columns})")
        with connection.cursor().copy("COPY data FROM STDIN") as copy:
            for row in table.to_pylist():
                copy.write_row(list(row.values()))
        connection.execute("SET TimeZone = 'America/New_York'; SET statement_timeout = '30s'")
        found = connection.execute(to_sql(model, dialect="postgres", keep=["id"])).fetchall()
        whole = connection.execute(to_sql(model, dialect="postgres"))
        assert (whole.description[0].name, whole.rowcount) == ("prediction", len(table))
    cases.assert_agrees(model, table, found)


@pytest.mark.parametrize("seed", range(30))
def test_postgres_agrees_with_the_naive_scorer(seed):
    check(cases.model(seed, rules=2 * seed), cases.table(seed))


@pytest.mark.parametrize("kind", ["set", "list"])
@pytest.mark.parametrize(("classes", "rules"), [(26, 500), (300, 100)])
def test_large_models(kind, classes, rules):
    check(cases.model(0, rules, tuple(range(classes)), kind), cases.table(rows=40))


def test_other_types_that_hold_the_same_values():
    other = {"double": "NUMERIC", "bool": "TEXT", "int64": "NUMERIC(20)"}
    zoned = dict.fromkeys(("date32[day]", "timestamp[us]"), "TIMESTAMPTZ")
    check(cases.model(0, rules=200), cases.table(), TYPES | other | zoned)
