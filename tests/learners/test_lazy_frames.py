"""Fits on frames that are never held whole, against the same rows in memory."""

import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import rulecast as rc
from rulecast.errors import InputError
from rulecast.table import engines, files, frames
from rulecast.table.lazy import LazyTable

LAZY = pytest.mark.parametrize("lazy", [pl.LazyFrame, duckdb.from_df])


def orders(rows=20_000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"amount": random.lognormal(4, 1, rows).round(2)})
    frame["age"] = np.where(random.random(rows) < 0.1, np.nan, random.random(rows) * 60)
    frame["shop"] = [f"s{one}" for one in random.integers(20, size=rows)]
    frame["weight"] = random.integers(1, 3, size=rows)
    pocket = (frame.shop == "s7") & (frame.age > 54)
    chances = np.where(pocket, 0.97, np.where(frame.amount > 100, 0.4, 0.2))
    return frame.assign(status=np.where(random.random(rows) < chances, "bad", "good"))


def assert_fits_as_in_memory(lazy):
    """For a table that is no larger than the sample."""
    frame = orders()
    X = frame.drop(columns=["status", "weight"])
    held = rc.RuleSetClassifier().fit(X, frame.status, frame.weight)
    model = rc.RuleSetClassifier().fit(lazy(frame), "status", "weight")
    assert "shop is s7" in str(model.rules_)
    assert str(model.rules_) == str(held.rules_)
    assert (model.model_.target, model.model_.weights_column) == ("status", "weight")
    assert np.array_equal(model.predict_proba(X), held.predict_proba(X))
    found = rc.find_rules(lazy(frame.drop(columns="status")), "amount")
    assert str(found) == str(rc.find_rules(frame[["age", "shop", "weight"]], frame.amount))


@LAZY
def test_a_lazy_frame_fits_as_in_memory(lazy):
    assert_fits_as_in_memory(lazy)


@LAZY
def test_values_may_come_beside_a_lazy_frame(lazy, monkeypatch):
    monkeypatch.setattr(engines, "HELD_CELLS", 0)
    frame = orders(2000)
    y = frame.pop("status")
    assert str(rc.find_rules(lazy(frame), y)) == str(rc.find_rules(frame, y))
    model = rc.RuleListClassifier().fit(lazy(frame), y, groups="shop")
    assert model.model_.dependence.groups_column == "shop"


@LAZY
def test_a_lazy_frame_refreshes_as_in_memory(lazy, monkeypatch):
    frame = orders(4000).drop(columns="weight")
    old = rc.RuleSetClassifier().fit(frame.drop(columns="status"), frame.status)
    frame["amount"] *= 3
    held = rc.refresh(old, frame)
    monkeypatch.setattr(frames, "_other_frame", None)  # It would collect the frame.
    assert held.changes_.changed
    assert str(rc.refresh(old, lazy(frame)).rules_) == str(held.rules_)


@LAZY
def test_faults_name_no_file(lazy):
    frame = orders(50)
    with pytest.raises(InputError, match="no column 'state'"):
        rc.find_rules(lazy(frame), "state")
    with pytest.raises(InputError, match="cannot also give"):
        rc.find_rules(lazy(frame), "weight", sample_weight="weight")
    with pytest.raises(InputError, match=r"^the table has no rows"):
        rc.find_rules(lazy(frame[["amount", "weight"]][:0]), "weight")


def test_a_large_csv_stays_on_disk(tmp_path, monkeypatch):
    frame = orders(300).assign(long=[2**70 + one for one in range(300)], day="31/01/2024")
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    held = files.read_table(path)
    monkeypatch.setattr(files, "LAZY_CELLS", 0)
    table = files.read_table(path)
    assert isinstance(table, LazyTable)
    assert table.columns == held.columns
    for name, values in held.values.items():
        assert np.array_equal(table.values[name].present(), values.present())


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_uuid_is_not_held(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(files, "FEW_ROWS", 1000)
    monkeypatch.setattr("rulecast.table.io.table_file.FEW_ROWS", 1000)
    times = pd.date_range("2024-01-01", periods=20_000, freq="min").astype(str)
    frame = orders().assign(ref=[str(uuid.uuid4()) for _ in times], seen=times)
    frame["customer_id"] = frame.ref.to_numpy()[np.arange(20_000) % 5000]
    duckdb.sql(f"COPY frame TO '{(path := tmp_path / f'a.{ending}')}'")
    table = files.read_table(path, kept=())
    assert table.unread == {"ref"}
    assert not table.columns[5].categories
    assert "'ref' looks like an ID" in str(rc.find_rules(table, frame.amount > 100))
    assert len(files.read_table(path, kept=["ref"]).columns[5].categories) == 20_000
