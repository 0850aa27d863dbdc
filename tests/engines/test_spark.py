"""`score`, `audit`, `fit`, `find_rules` and `refresh` on a Spark DataFrame."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest
from sklearn.base import clone

from rulecast.applying.queries import score
from rulecast.auditing.audit import audit
from rulecast.comparing.compare import compare
from rulecast.errors import InputError
from rulecast.models.discovery import find_rules
from rulecast.models.estimators import (
    RuleListClassifier,
    RuleSetClassifier,
    ScorecardClassifier,
    from_model,
)
from rulecast.models.measuring import measure
from rulecast.parse.reader import read_rules
from rulecast.refreshing.refresh import refresh
from rulecast.remote.engine import LAST
from rulecast.remote.spark import spark_engine
from tests.books import formulas, test_compare
from tests.engines.readings import DAY, READINGS, ZONED, Reading, column, text
from tests.learners.test_lazy_frames import assert_fits_as_in_memory, orders
from tests.remote import cases as remote
from tests.upkeep.cases import fitted, loans
from tests.work import cases, test_numbers


def rows(spark, reading):
    return score(reading.model(), spark.frame(reading.table()), keep=["id"], rules=True).collect()


@pytest.mark.parametrize("seed", [0, 6, 7])
def test_a_data_frame_is_scored_lazily(spark, seed):
    model, table = cases.model(seed, rules=30), cases.table(seed)
    frame = spark.frame(table)
    jobs = spark.session.sparkContext.statusTracker().getJobIdsForGroup
    before = set(jobs())
    scored = score(model, frame, keep=["id"], rules=True)
    assert set(jobs()) <= before
    cases.assert_agrees(model, table, scored.collect())
    assert score(model, frame).columns[:10] == [*table.column_names, "prediction"]


@pytest.mark.parametrize("name", READINGS)
def test_a_cell_has_the_value_that_the_model_describes(spark, name):
    READINGS[name].assert_read(rows(spark, READINGS[name]))


@pytest.mark.parametrize("seed", [0, 3])
def test_an_audit_is_the_same_as_in_memory(spark, seed):
    model, table = cases.model(seed, rules=30), cases.table(seed)
    table = table.append_column("y", pa.array([*model.classes, None] * 100))
    found = audit(model, spark.frame(table), "y", by="seen at")
    assert found == audit(model, table, "y", by="seen at")
    assert found.unseen


def test_an_audit_has_weights_and_groups_and_names_a_segment(spark):
    X, y = loans(seed=1, senior=6)
    table = pa.table(X.assign(y=y, w=1 + X.age % 3, who=X.index // 4))
    options = {"sample_weight": "w", "groups": "who"}
    found = audit(fitted("list"), spark.frame(table), **options)
    assert repr(found) == repr(audit(fitted("list"), table, **options))
    assert "years > 16" in str(found.segment)


def test_an_audit_s_periods_are_in_utc(spark):
    times = pa.array([dt.datetime(2024, 1, 31, 23), dt.datetime(2024, 2, 1, 1)], ZONED)
    model = read_rules("if x > 1 then 1 otherwise 0")
    table = pa.table({"x": [1, 2], "y": [0, 1], "at": times})
    assert audit(model, spark.frame(table), "y", by="at") == audit(model, table, "y", by="at")


def test_the_model_decides_the_types(spark):
    model = read_rules('if code is "007" and amount > 9 then 1 otherwise 0')
    frame = spark.frame(pa.table({"code": [7.0, 7.0, 8.0], "amount": ["10.5", "9", "10"]}))
    assert [row.prediction for row in score(model, frame).collect()] == [1, 0, 0]
    with pytest.raises(InputError, match="no column 'amount'"):
        score(model, frame.drop("amount"))


def test_a_collation_merges_no_categories(spark):
    reading = READINGS["categories"]
    frame = spark.frame(reading.table()).selectExpr("x COLLATE UNICODE_CI_AI AS x", "id")
    reading.assert_read(score(reading.model(), frame, keep=["id"], rules=True).collect())


def test_doubtful_columns_are_refused_by_name(spark):
    percent = column("number", span=(0, 100), unit="%", formatted=True)
    for reading in Reading(percent, pa.float64(), {0.95: 95}), text(percent, {"0.95": 95}):
        with pytest.raises(InputError, match=r"column 'x': 0\.95 may mean"):
            rows(spark, reading)
    plain = Reading(percent, pa.float64(), {0.5: 0.5, 95: 95})
    plain.assert_read(rows(spark, plain))
    with pytest.raises(InputError, match="column 'x': its type is bigint"):
        rows(spark, Reading(DAY, pa.int64(), {45_000: None}))


def test_a_number_is_scored_measured_and_audited(spark):
    X, y = test_numbers.rows(scale=1e-9)
    table, model = pa.table(X.assign(y=y.where(X.b < 0.9))), test_numbers.measured(1e-9)
    frame = spark.frame(table)
    predicted = [row.prediction for row in score(model, frame).collect()]
    assert sorted(predicted) == sorted(test_numbers.predict(model, X))
    assert repr(audit(model, frame, "y", by="kind")) == repr(audit(model, table, "y", by="kind"))
    written = read_rules("a > 0.7", X, y)
    assert str(measure(written, frame, "y")) == str(measure(written, table, "y"))


def test_formulas_are_computed_as_in_memory(spark):
    model, table, flags = formulas.book(0)
    with pytest.warns(UserWarning, match="not measured"):
        scored = score(model, spark.frame(table), keep=["id"], rules=True)
    assert [list(row[4:]) for row in sorted(scored.collect())] == flags


def test_reasons_are_those_of_predict(spark):
    model, table = cases.model(0, rules=8), cases.table(0)
    scored = score(model, spark.frame(table), keep=["id"], reasons=2).collect()
    expected = from_model(model).predict(table, reasons=2)
    assert [row.reason_2 for row in sorted(scored)] == expected["reason_2"].tolist()


def test_a_comparison_is_the_same_as_in_memory(spark):
    old, new, table = test_compare.labelled(0)
    options = {"label": "bad", "gain": "gain"}
    found = compare(old, new, spark.frame(table), "y", **options)
    assert found == compare(old, new, table, "y", **options)


@pytest.fixture
def strict(spark):
    if spark.ansi != "true":
        pytest.skip("A fit is slow, and its queries are the same in both modes.")
    return spark


def test_a_small_fit_is_that_of_the_rows_in_memory(strict):
    assert_fits_as_in_memory(lambda frame: strict.frame(pa.table(frame)))
    with pytest.raises(InputError, match="give y as a column's name"):
        RuleSetClassifier().fit(strict.frame(pa.table(orders())), orders().status)


@pytest.fixture
def received(strict, monkeypatch):
    """All the tables that reach the driver, with a sample that is made small."""
    remote.shrink(monkeypatch)
    monkeypatch.setattr("rulecast.refreshing.refresh.MOST_ROWS", 1000)
    kind, tables = type(strict.session.range(1)), []
    to_arrow, first = kind.toArrow, kind.collect

    def noted(own):
        tables.append(table := to_arrow(own))
        return table

    monkeypatch.setattr(kind, "toArrow", noted)
    monkeypatch.setattr(kind, "collect", lambda own: first(own) if noted(own) else [])
    for name in ("toPandas", "toLocalIterator", "write"):
        monkeypatch.setattr(kind, name, None)
    return tables


def assert_sample_and_sums(spark, received, passes=60):
    sums = [one for one in received if one.column_names == ["data"]]
    assert max(map(len, received)) < 4400
    assert sum(one.nbytes for one in received if one.column_names != ["data"]) < 10**6
    assert 0 < len(sums) < passes
    assert max(one.nbytes for one in sums) < 2 * 10**6  # As much as for any number of rows.
    assert not spark.session.catalog.listTables("default", "rulecast*")


def test_the_driver_gets_a_sample_and_sums(strict, received):
    frame = remote.orders(200_000)
    frame["customer_id"] = np.random.default_rng(1).integers(50_000, size=len(frame))
    model = RuleSetClassifier().fit(strict.frame(pa.table(frame)), "status")
    assert_sample_and_sums(strict, received)

    held = RuleSetClassifier().fit(X := frame.drop(columns="status"), frame.status)
    assert remote.has_pocket(model.rules_, frame)
    remote.assert_counted_on_all(model.rules_, frame, frame.status)
    assert np.abs(model.predict_proba(X) - held.predict_proba(X)).mean() < 0.002
    assert model.model_.dependence == held.model_.dependence


@pytest.mark.parametrize(
    "estimator", [RuleListClassifier(), RuleListClassifier(alert_budget=0.3), ScorecardClassifier()]
)
def test_lists_and_cards_are_those_of_memory(estimator, strict, received):
    frame = remote.orders()
    model = clone(estimator).fit(strict.frame(pa.table(frame)), "status", groups=False)
    assert_sample_and_sums(strict, received, 90)
    held = estimator.fit(X := frame.drop(columns="status"), frame.status)
    remote.assert_counted_on_all(model.rules_, frame, frame.status, ordered=model.model_.ordered)
    remote.assert_same_flags(model, held, X)


def test_subgroups_are_those_of_memory(strict, received):
    frame = remote.orders()
    found = find_rules(strict.frame(pa.table(frame)), "status", "bad", groups=False)
    assert_sample_and_sums(strict, received)
    held = find_rules(frame.drop(columns="status"), frame.status, "bad")
    assert remote.has_pocket(found, frame)
    remote.assert_counted_on_all(found, frame, frame.status)
    assert np.mean(found[0].covers(frame) != held[0].covers(frame)) < 0.001


def test_a_refresh_is_that_of_memory(strict, received):
    before, frame = remote.orders(3000, 1).query("shop != 's7'"), remote.orders()
    old = RuleSetClassifier().fit(before.drop(columns="status"), before.status)
    new = refresh(old, strict.frame(pa.table(frame)), "status", groups=False)
    assert_sample_and_sums(strict, received)
    held = refresh(old, frame, "status", groups=False)
    assert remote.has_pocket(new.rules_[-1:], frame)
    remote.assert_counted_on_all(new.rules_, frame, frame.status)
    # The kept rules' weights rest on the 1,000 rows that each drew for its plan.
    assert np.abs(new.predict_proba(frame) - held.predict_proba(frame)).mean() < 0.03


def test_the_sums_of_many_tasks_are_added_by_the_workers(strict, monkeypatch):
    monkeypatch.setattr("rulecast.remote.spark.FAN", 2)
    with spark_engine(strict.session.range(1000, numPartitions=3).toDF("x")) as engine:
        engine.store(f"FROM {engine.view}", lambda rows: {LAST: bytes(len(rows))}, 1000, 100)
        assert engine.summed([LAST], lambda parts: (len(parts[LAST]), 1)) == (1000, 3)
