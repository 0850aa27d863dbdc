"""Fits on more rows than an engine hands over, against the same rows in memory."""

import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import rulecast as rc
from rulecast.errors import InputError
from rulecast.remote import drawing
from rulecast.remote.local import LocalEngine
from rulecast.search.questions import sketch
from tests.remote.cases import (
    ROWS,
    assert_counted_on_all,
    has_pocket,
    orders,
    pocket,
    shrink,
    widths,
)


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    shrink(monkeypatch)


def both(frame, *roles, estimator=rc.RuleSetClassifier, **options):
    """The models of the engine and of memory. The target is `status`."""
    given = [role and frame[role] for role in roles]
    X = frame.drop(columns=["status", *filter(None, roles)])
    lazy = estimator(**options).fit(duckdb.from_df(frame), "status", *roles)
    return lazy, estimator(**options).fit(X, frame.status, *given)


@pytest.mark.parametrize("lazy", [pl.LazyFrame, duckdb.from_df])
def test_a_set_is_finished_on_all_rows_in_tens_of_passes(lazy, monkeypatch):
    frame, passes, summed = orders(), [], LocalEngine.summed
    monkeypatch.setattr(LocalEngine, "summed", lambda *given: passes.append(1) or summed(*given))
    model = rc.RuleSetClassifier().fit(lazy(frame), "status")
    held = rc.RuleSetClassifier().fit(X := frame.drop(columns="status"), frame.status)
    assert 0 < len(passes) < 60
    assert has_pocket(model.rules_, frame)
    assert_counted_on_all(model.rules_, frame, frame.status)
    assert np.abs(model.predict_proba(X) - held.predict_proba(X)).mean() < 0.002
    assert model.model_.base_rates == pytest.approx(held.model_.base_rates)
    assert (model.model_.rows, model.model_.weighted) == (ROWS, False)
    floors = [sorted(one.guaranteed_precision for one in fit.rules_) for fit in (model, held)]
    assert floors[0] == pytest.approx(floors[1], abs=0.03)
    assert rc.RuleSetClassifier().fit(lazy(frame), "status").rules_ == model.rules_


def test_a_number_with_a_stray():
    frame = orders()
    frame["status"] = 3 * (frame.status == "bad") + np.random.default_rng(1).normal(size=ROWS)
    frame.loc[777, "status"] = 1e4
    model, held = both(frame, estimator=rc.RuleSetRegressor)
    assert has_pocket(model.rules_, frame)
    assert_counted_on_all(model.rules_, frame, frame.status)
    assert np.abs(model.predict(frame) - held.predict(frame)).mean() < 0.02
    assert model.model_.mean == pytest.approx(frame.status.mean())
    assert model.model_.deviation == pytest.approx(frame.status.std(ddof=0))
    assert "holds 10000" in str(model.model_.notes)
    found = rc.find_rules(duckdb.from_df(frame), "status")
    assert has_pocket(found, frame)
    assert_counted_on_all(found, frame, frame.status)


@pytest.mark.parametrize("lazy", [pl.LazyFrame, duckdb.from_df])
@pytest.mark.parametrize("aim", [{}, {"alert_budget": 0.3}])
def test_a_list_is_finished_on_all_rows(aim, lazy, monkeypatch):
    frame, passes, summed = orders(), [], LocalEngine.summed
    monkeypatch.setattr(LocalEngine, "summed", lambda *given: passes.append(1) or summed(*given))
    model = rc.RuleListClassifier(**aim).fit(lazy(frame), "status")
    held = rc.RuleListClassifier(**aim).fit(X := frame.drop(columns="status"), frame.status)
    assert 0 < len(passes) < 90
    assert (model.predict(X)[pocket(frame)] == "bad").mean() > 0.9
    assert_counted_on_all(model.rules_, frame, frame.status, ordered=True)
    assert (model.predict(X) != held.predict(X)).mean() < 0.005
    assert model.forecast_.interval == pytest.approx(held.forecast_.interval, abs=0.002)


def test_a_card_and_its_risks_come_from_all_rows():
    model, held = both(frame := orders(), estimator=rc.ScorecardClassifier)
    assert_counted_on_all(model.rules_, frame, frame.status)
    assert np.abs(model.predict_proba(frame) - held.predict_proba(frame)).mean() < 0.005
    starts = [band.total for band in model.risks_]
    counts = np.bincount(np.searchsorted(starts, model.total_points(frame), "right") - 1)
    assert [band.share for band in model.risks_] == pytest.approx(counts / ROWS)


def test_weights_and_a_rare_class():
    frame = orders().assign(weight=np.random.default_rng(1).integers(4, size=ROWS) * 10)
    frame.loc[(frame.age < 0.3) & (frame.amount < 50), "status"] = "rare"
    model, held = both(frame, "weight")
    assert "rare" in {rule.label for rule in model.rules_}
    assert_counted_on_all(model.rules_, frame, frame.status, frame.weight)
    assert model.model_.base_rates == pytest.approx(held.model_.base_rates)
    assert (model.model_.rows, model.model_.weighted) == (held.model_.rows, True)
    assert "unequal weights" in model.rules_[0].why_no_floor


def test_heavy_rows_are_drawn():
    """Forty rows have half of the weight, and a sample that drew at random would miss most."""
    frame = orders().assign(weight=np.where(np.arange(ROWS) % 1000 == 500, 1000, 1))
    evidence = frame.weight.sum() ** 2 / (frame.weight**2).sum()
    for model in both(frame, "weight"):
        accuracy, (low, high) = model.forecast_.accuracy, model.forecast_.interval
        width = 2 * 1.645 * np.sqrt(accuracy * (1 - accuracy) / evidence)
        assert high - low == pytest.approx(width, rel=0.2)


@pytest.mark.parametrize("rows", [1500, ROWS])
@pytest.mark.parametrize("seed", range(3))
def test_one_row_with_most_of_the_weight_leaves_little_evidence(rows, seed):
    frame = orders(rows, seed).assign(weight=np.r_[3 * rows, np.ones(rows - 1)])
    for model in both(frame, "weight"):
        assert np.ptp(model.forecast_.interval) > 0.5
        assert any("as much as 2 equal ones" in note for note in model.model_.notes)


def test_columns_are_typed_as_in_memory():
    frame, random = orders(), np.random.default_rng(1)
    frame["ref"] = [str(uuid.UUID(int=one * 2**90)) for one in random.permutation(ROWS).tolist()]
    frame["born"] = pd.Timestamp("1950-01-01") + pd.to_timedelta(
        random.integers(9999, size=ROWS), "D"
    )
    frame["price"] = frame.pop("amount").map("{:.2f}".format).mask(frame.index % 9 == 0, "-999")
    frame["size"] = (random.integers(5, size=ROWS) / 2).astype(str)
    frame["flag"], frame["late"] = random.integers(2, size=ROWS), np.nan
    frame["zip"] = 10_000 + random.integers(40, size=ROWS)
    frame.loc[31_111, ["shop", "size", "flag", "late", "zip"]] = "new", "huge", 2, 1.5, 99
    frame.loc[(frame.born > "1975") & (frame.flag > 0), "status"] = "bad"
    model, held = both(frame, missing=[-999], derived={"ratio": "price / age"})
    for lazy, own in zip(model.model_.columns, held.model_.columns, strict=True):
        assert (lazy.kind, lazy.categories, lazy.notation) == (
            own.kind,
            own.categories,
            own.notation,
        )
    assert "flag > 0" in str(model.rules_)
    assert "'ref' looks like an ID" in str(model.model_.notes)
    assert_counted_on_all(model.rules_, frame, frame.status)


def test_categories_that_the_sample_never_saw(monkeypatch):
    monkeypatch.setattr(drawing, "MOST_WORDS", 100)
    frame = orders()
    frame.loc[::8, "shop"] = [f"t{one}" for one in range(ROWS // 8)]
    model = rc.RuleSetClassifier().fit(duckdb.from_df(frame), "status")
    assert len(model.model_.columns[2].categories) < 1000
    assert has_pocket(model.rules_, frame)
    assert_counted_on_all(model.rules_, frame, frame.status)


def test_many_categories_do_not_fetch_the_whole_table(monkeypatch):
    frame, fetched, table = orders(), [], LocalEngine.table
    monkeypatch.setattr(
        LocalEngine, "table", lambda *own: fetched.append(table(*own)) or fetched[-1]
    )
    frame["town"] = [f"t{one}" for one in np.random.default_rng(1).integers(900, size=ROWS)]
    assert has_pocket(rc.find_rules(duckdb.from_df(frame), "status", "bad"), frame)
    assert max(one.rows for one in fetched) < 0.55 * ROWS


def test_a_list_of_many_categories(monkeypatch):
    monkeypatch.setattr("rulecast.search.sample.ROWS_PER_CATEGORY", 1)
    frame, random = orders(), np.random.default_rng(1)
    towns = random.integers(100, size=ROWS)
    frame["town"] = [f"t{one}" for one in towns]
    frame.loc[(towns < 30) & (random.random(ROWS) < 0.6), "status"] = "bad"
    model = rc.RuleSetClassifier().fit(duckdb.from_df(frame), "status")
    assert max(rule.size for rule in model.rules_) > 5
    assert_counted_on_all(model.rules_, frame, frame.status)


def customers(kind):
    """Four rows for each order. Those of a join lie side by side."""
    frame, random = orders(ROWS // 4 * 3), np.random.default_rng(1)
    frame = frame.loc[frame.index.repeat(4)]
    if kind == "join":
        return frame.assign(debt=frame.amount * 7 % 1, item=random.random(len(frame)))
    if kind != "copies":
        frame[kind], frame["item"] = frame.index.map("c{}".format), random.random(len(frame))
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize("kind", ["given", "customer_id", "copies", "join"])
def test_rows_that_are_alike(kind):
    frame = customers(kind).reset_index(drop=True)
    model, held = both(frame, None, "given" if kind == "given" else None)
    assert held.model_.dependence
    assert model.model_.dependence == held.model_.dependence
    assert model.model_.notes[:-1] == held.model_.notes[:-1]
    assert_counted_on_all(model.rules_, frame, frame.status)
    assert widths(model.rules_, frame) == pytest.approx(widths(held.rules_, frame), rel=0.2)


@pytest.mark.parametrize("kind", ["date", "year and month", "series"])
def test_rows_in_time(kind):
    frame, random = orders(), np.random.default_rng(1)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(ROWS) // 40, "D")
    level = pd.Series(random.normal(size=ROWS)).ewm(alpha=0.02).mean()
    frame.loc[(level > 0.1) | (random.random(ROWS) < np.arange(ROWS) / ROWS / 5), "status"] = "bad"
    if kind == "series":
        frame["level"] = level.rolling(20, min_periods=1).mean()
    else:
        frame = frame.assign(
            **{"date": days} if kind == "date" else {"year": days.year, "month": days.month}
        )
        frame = frame.sample(frac=1, random_state=0)
    model, held = both(frame)
    assert held.model_.dependence.in_time
    assert model.model_.dependence == held.model_.dependence
    assert_counted_on_all(model.rules_, frame, frame.status)
    found, own = (
        rc.find_rules(*one, "bad")
        for one in [(duckdb.from_df(frame), "status"), (frame.drop(columns="status"), frame.status)]
    )
    assert widths(found, frame)[0] == pytest.approx(widths(own, frame)[0], rel=0.3)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("status", None, "the target 'status' is missing in some rows"),
        ("weight", -1.0, "none below 0"),
        ("price", "soon", "column 'price': it holds 'soon'"),
    ],
)
def test_a_fault_outside_the_sample_is_named(column, cell, message, monkeypatch):
    monkeypatch.setattr(drawing, "MOST_WORDS", 100)
    frame = orders().assign(weight=1.0)
    frame["price"] = frame.pop("amount").astype(str)
    frame.loc[31_111, column] = cell
    with pytest.raises(InputError, match=message):
        rc.RuleSetClassifier().fit(duckdb.from_df(frame), "status", "weight")


def test_a_sketch_keeps_the_squares_of_groups():
    random = np.random.default_rng(0)
    groups, values = random.integers(50_000, size=200_000), random.normal(1, 1, 200_000)
    squares = np.square(np.bincount(groups, values)).sum()
    assert np.square(sketch(groups, values)).sum() == pytest.approx(squares, rel=0.07)


@pytest.mark.parametrize(
    ("estimator", "source"),
    [
        (rc.RuleSetClassifier, "frame"),
        (rc.RuleSetClassifier, "file"),
        (rc.RuleSetRegressor, "engine"),
        (rc.RuleListClassifier, "engine"),
    ],
)
def test_a_refresh_goes_on_to_all_rows(estimator, source, monkeypatch, tmp_path):
    monkeypatch.setattr("rulecast.refreshing.refresh.MOST_ROWS", 1000)
    before, frame, listing = orders(3000, 1), orders(), estimator is rc.RuleListClassifier
    before, frame["amount"] = before[before.shop != "s7"], frame.amount * (1 + listing)
    if estimator is rc.RuleSetRegressor:
        before["status"], frame["status"] = (
            10.0 * (one.status == "bad") for one in (before, frame)
        )
    old = estimator().fit(before.drop(columns="status"), before.status)
    frame.loc[::50, "status"] = None
    frame.to_csv(path := tmp_path / "orders.csv", index=False)
    new = rc.refresh(old, {"frame": frame, "file": path, "engine": duckdb.from_df(frame)}[source])
    frame = frame.dropna(subset="status")
    assert new.model_.rows == len(frame)
    if new.model_.classes:
        assert new.model_.base_rates[0] == pytest.approx((frame.status == "bad").mean())
    assert_counted_on_all(new.rules_, frame, frame.status, ordered=listing)
    new.save(tmp_path / "model.json")
    assert rc.load(tmp_path / "model.json").rules_ == new.rules_
    if not listing:
        assert has_pocket(new.rules_[-1:], frame)
        assert len(new.changes_.kept) == len(old.rules_)
        scores = new.predict_proba(frame)[:, 0] if new.model_.classes else new.predict(frame) / 10
        assert scores[pocket(frame)].mean() == pytest.approx(0.97, abs=0.07)


def test_whole_numbers_that_floats_would_merge():
    frame = orders()
    frame["amount"] = (frame.amount.rank(pct=True) * 1000).astype(int) + 2**60
    model = rc.RuleSetClassifier(keep=["amount"]).fit(duckdb.from_df(frame), "status")
    assert "amount" in str(model.rules_)
    assert_counted_on_all(model.rules_, frame, frame.status)


def test_a_few_cases_that_were_copied_many_times(monkeypatch):
    monkeypatch.setattr("rulecast.dependence.copies.JUDGED_ROWS", 1000)
    frame = orders().dropna()
    frame = pd.concat([frame, *[frame[frame.status == "bad"][:15]] * 200]).sample(
        frac=1, random_state=0
    )
    for model in both(frame.reset_index(drop=True)):
        assert model.model_.dependence.copies == 3000
        assert min(rule.train.rows for rule in model.rules_ if "shop" not in str(rule)) > 3000
