import datetime as dt
import random
import sqlite3
from dataclasses import replace

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlglot
from sqlglot import exp

from rulecast.errors import InputError
from rulecast.parse.reader import read_rules
from rulecast.rules.conditions import Membership, Threshold
from rulecast.rules.rule import Rule
from rulecast.rules.rule_set import RuleSet
from rulecast.sql.dialects import DIALECTS, constant
from rulecast.sql.query import to_sql
from rulecast.table.schema import Column
from tests.engines.readings import READINGS
from tests.work import cases


def in_duckdb(query, table, name="data"):
    with duckdb.connect() as connection:
        connection.register(name, table)
        return connection.execute("SET TimeZone = 'America/New_York'").execute(query).fetchall()


def in_sqlite(query, table, name="data", spell=str):
    def stored(value):
        return spell(value) if isinstance(value, dt.date) else value

    connection = sqlite3.connect(":memory:")
    names = [column.replace('"', '""') for column in table.column_names]
    connection.execute(f"""CREATE TABLE "{name}" ("{'", "'.join(names)}")""")
    rows = [list(map(stored, row.values())) for row in table.to_pylist()]
    connection.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(names))})', rows)
    try:
        return connection.execute(query).fetchall()
    finally:
        connection.close()


ENGINES = {"duckdb": in_duckdb, "sqlite": in_sqlite}
on_engines = pytest.mark.parametrize("dialect", ENGINES)


def check(model, table, dialect, **options):
    query = to_sql(model, dialect=dialect, keep=["id"])
    cases.assert_agrees(model, table, ENGINES[dialect](query, table, **options))


def one_rule(condition):
    rules = (Rule((condition,), 1, 1.0),)
    return RuleSet((condition.column,), (0, 1), (0.0, 0.0), rules, (0.5, 0.5), 9)


@on_engines
def test_more_rules_for_one_class_than_an_expression_may_be_deep(dialect):
    model = one_rule(Threshold(cases.COLUMNS[0], "<=", 0.1))
    check(replace(model, rules=model.rules * 1100), cases.table(rows=5), dialect)


@pytest.mark.parametrize("spec", ["auto", "microseconds"])
def test_sqlite_reads_any_iso_spelling_of_a_time(spec):
    def spell(value):
        return value.isoformat(timespec=spec) if isinstance(value, dt.datetime) else str(value)

    check(cases.model(0, rules=150), cases.table(rows=60), "sqlite", spell=spell)


def test_sqlite_reads_every_threshold_as_the_same_double():
    draw, connection = random.Random(0), sqlite3.connect(":memory:")
    for _ in range(20_000):
        value = float(f"{draw.randrange(10**9)}e{draw.randint(-14, -5)}")
        assert connection.execute(f"SELECT {constant(value, 'sqlite').name}").fetchone() == (value,)
    connection.close()


def test_sqlite_takes_imported_text_for_numbers_and_empty_text_for_missing():
    model = one_rule(Threshold(Column("x", "number", 0), "<=", 9.5))
    rows = in_sqlite(to_sql(model, dialect="sqlite"), pa.table({"x": ["9", "10", ""]}))
    assert [row[0] for row in rows] == [1, 0, 0]


def test_an_absent_column_is_an_error_in_sqlite_too():
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(to_sql(cases.model(0), dialect="sqlite"), pa.table({"other": [1]}))


def test_times_with_a_zone_are_compared_in_utc_whatever_the_session():
    model, table = cases.model(0, rules=100), cases.table(rows=60)
    zoned = table
    for name in ("день", "seen at"):
        moments = table[name].cast(pa.timestamp("us")).cast(pa.timestamp("us", "UTC"))
        zoned = zoned.set_column(table.column_names.index(name), name, moments)
    cases.assert_agrees(model, table, in_duckdb(to_sql(model, keep=["id"]), zoned))


def test_nan_is_missing_in_a_parquet_file_whose_statistics_leave_it_out(tmp_path):
    model, table, path = cases.model(0, rules=100), cases.table(), tmp_path / "table.parquet"
    pq.write_table(table, path)
    cases.assert_agrees(model, table, duckdb.sql(to_sql(model, str(path), keep=["id"])).fetchall())


def test_nan_is_missing_in_a_parquet_column_whose_other_values_are_all_finite(tmp_path):
    path = tmp_path / "table.parquet"
    pq.write_table(pa.table({"x": [float("nan"), 5.0, 15.0]}), path)
    query = to_sql(one_rule(Threshold(Column("x", "number", 0), "<=", 7, True)), str(path))
    assert [row[0] for row in duckdb.sql(query).fetchall()] == [1, 1, 0]


def test_yes_and_no_survive_duckdb_reading_them_as_booleans():
    query = to_sql(one_rule(Membership(Column("x", "category", 0, ("no", "yes")), ("yes",))))
    assert [row[0] for row in in_duckdb(query, pa.table({"x": [True, False, None]}))] == [1, 0, 0]
    assert [row[0] for row in in_duckdb(query, pa.table({"x": ["yes", "true", "y"]}))] == [1, 1, 0]


@on_engines
def test_a_table_s_own_columns_are_carried_and_never_taken_for_ours(dialect):
    model = one_rule(Threshold(Column("x", "number", 0), ">", 0))
    table = pa.table({"x": [1.0], "rule_1": [0], "score_0": [99], "prediction": [7]})
    query = to_sql(model, dialect=dialect)
    assert ENGINES[dialect](f"SELECT prediction, x FROM ({query})", table) == [(1, 1.0)]


@on_engines
@pytest.mark.parametrize("name", ["order", "my table", "a; DROP TABLE b", "t -- x", "f(1)", "o'k"])
def test_a_table_s_name_stays_a_name(dialect, name):
    query = to_sql(cases.model(1), name, dialect)
    assert len(ENGINES[dialect](query, cases.table(rows=3), name)) == 3


def test_dotted_and_quoted_table_names():
    assert '"risk"."Loans"' in to_sql(cases.model(1), 'Risk."Loans"', "postgresql")
    assert '"Loans"' in to_sql(cases.model(1), "Loans")  # As a data frame's variable is spelt.


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_is_written_and_parses(dialect):
    model = cases.model(6, rules=10)
    assert "prediction" in sqlglot.parse_one(to_sql(model, dialect=dialect), dialect).named_selects


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_reads_a_described_column_and_parses(dialect):
    for name in ("euros", "codes as text", "spelled dates", "durations", "quarters", "categories"):
        query = to_sql(READINGS[name].model(), dialect=dialect)
        assert "prediction" in sqlglot.parse_one(query, dialect).named_selects


@pytest.mark.parametrize("dialect", ["tsql", "oracle"])
def test_an_engine_without_booleans_gets_none(dialect):
    query = to_sql(cases.model(4, rules=60), dialect=dialect)
    assert "(1 = 1)" not in query
    assert not sqlglot.parse_one(query, dialect).find(exp.Boolean)


def test_tsql_marks_other_scripts_as_national():
    query = to_sql(one_rule(Membership(cases.COLUMNS[6], ("Київ",))), dialect="tsql")
    assert query.count("'Київ'") == query.count("N'Київ'") > 0


def test_oracle_s_dates_heed_no_session_format():
    query = to_sql(one_rule(Threshold(Column("x", "date", 0), "<=", 19737)), dialect="oracle")
    assert "<= DATE '2024-01-15'" in query
    assert "AS DATE" not in query


@pytest.mark.parametrize(
    ("dialect", "day"),
    [
        ("oracle", "DATE '2024-01-31'"),
        ("oracle", "TIMESTAMP '2024-01-31 00:00:00'"),
        ("oracle", "TO_DATE('31/01/2024', 'DD/MM/YYYY')"),
        ("oracle", "TO_TIMESTAMP('2024-01-31 00:00', 'YYYY-MM-DD HH24:MI')"),
        ("snowflake", "TO_DATE('01/31/2024', 'MM/DD/YYYY')"),
        ("mysql", "STR_TO_DATE('31.01.2024', '%d.%m.%Y')"),
        ("sqlite", "DATE('2024-01-31')"),
    ],
)
def test_rules_are_read_with_each_dialect_s_dates(dialect, day):
    expected = read_rules("x <= DATE '2024-01-31' THEN 1\nELSE 0")
    assert read_rules(f"x <= {day} THEN 1\nELSE 0", dialect=dialect) == expected


def test_rules_are_read_with_national_text():
    expected = read_rules("x = 'Київ' THEN 1\nELSE 0")
    assert read_rules("x = N'Київ' THEN 1\nELSE 0", dialect="tsql") == expected


def test_an_unknown_dialect_is_named():
    with pytest.raises(InputError, match=r"'access'.*duckdb"):
        to_sql(cases.model(0), dialect="access")
