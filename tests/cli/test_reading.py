"""A model remembers how its table was read, and new rows are read in the same way."""

import datetime as dt
import io
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import cross_val_predict

import rulecast as rc
from rulecast.table import files
from rulecast.table.files import read_table
from rulecast.table.reading import Reading
from tests.table.cells import contents

ROWS = 300


@pytest.fixture
def draw():
    return np.random.default_rng(0)


def labels(bad):
    return np.where(bad, "bad", "good")


def save(name, **columns):
    frame = pd.DataFrame(columns)
    if name.endswith(".parquet"):
        frame.to_parquet(name)
    else:
        frame.to_csv(name, index=False, sep="\t" if name.endswith(".tsv") else ",")


def predictions(rulecast, data):
    return list(pd.read_csv(io.StringIO(rulecast(f"predict m.json {data} --bare").out)).prediction)


def refusal(rulecast, data):
    ran = rulecast(f"predict m.json {data}")
    assert ran.status == 1
    return ran.err


def dotted(numbers):
    return [f"{number:,}".replace(",", ".") for number in numbers]


def test_thousands(rulecast, draw):
    income = draw.integers(1000, 9000, ROWS)
    y = list(labels(income < 4000))
    save("dots.tsv", income=dotted(income), y=y)
    save("whole.csv", income=income, y=y)
    assert "--decimal ," in rulecast("fit dots.tsv -t y").out
    for fit in ("dots.tsv --decimal ,", "whole.csv"):
        rulecast(f"fit {fit} -t y -o m.json")
        assert predictions(rulecast, "dots.tsv") == predictions(rulecast, "whole.csv") == y
        assert list(rc.load("m.json").predict({"income": dotted(income)})) == y
        with pytest.raises(duckdb.Error, match="load income as text"):
            duckdb.sql(
                rc.load("m.json").to_sql("dots.tsv").replace('"dots"."tsv"', "'dots.tsv'")
            ).fetchall()
    rulecast("fit dots.tsv --decimal , -t y -o m.json")
    with pytest.raises(rc.InputError, match="a dot between thousands"):
        rc.load("m.json").predict(pd.read_csv("dots.tsv", sep="\t"))


def test_thousands_that_the_range_cannot_settle_are_refused(rulecast, draw):
    income = np.append(0, draw.integers(0, 9000, ROWS))
    save("dots.tsv", income=dotted(income), y=labels(income < 4000))
    save("whole.csv", income=income, y=labels(income < 4000))
    assert "--decimal" in rulecast("fit dots.tsv -t y").err
    rulecast("fit whole.csv -t y -o m.json")
    save("one.tsv", income=["5.300"], other=["x"])
    assert "'income': '5.300' may have" in refusal(rulecast, "one.tsv")


def test_the_date_order_is_remembered(rulecast):
    days = pd.date_range("2024-01-01", periods=ROWS)
    save("days.csv", day=days.strftime("%m/%d/%Y"), y=labels(days > "2024-04-15"))
    rulecast("fit days.csv -t y -o m.json")
    save("new.csv", day=["02/08/2024", "08/02/2024"], other="x")
    assert predictions(rulecast, "new.csv") == ["good", "bad"]
    assert list(rc.load("m.json").predict(pd.read_csv("new.csv"))) == ["good", "bad"]


@pytest.mark.parametrize("option", ["-999", "score=-999"])
@pytest.mark.parametrize(("name", "kind"), [("a.csv", int), ("a.csv", float), ("a.parquet", int)])
def test_a_code_is_missing_for_good(rulecast, draw, name, kind, option):
    score = np.where(draw.random(ROWS) < 0.15, -999, draw.integers(450, 850, ROWS))
    save(name, score=score.astype(kind), y=labels((score > 0) & (score < 560)))
    assert "-999 looks like a code" in rulecast(f"fit {name} -t y").out
    printed = rulecast(f"fit {name} -t y -o m.json --missing={option}").out
    assert "looks like a code" not in printed
    assert list(rc.from_model(rc.read_rules(printed)).predict({"score": [-999]})) == ["good"]
    Path("new.csv").write_text("id,score\n1,-999\n2,\n3,-999.0\n4,500\n")
    assert predictions(rulecast, "new.csv") == ["good", "good", "good", "bad"]
    chances = rc.load("m.json").predict_proba(pd.read_csv("new.csv"))
    assert (chances[:3] == chances[1]).all()


def test_an_option_that_matches_nothing_is_reported(rulecast, draw):
    save("a.csv", a=draw.random(ROWS), b=["n.d.", *range(ROWS - 1)], y=np.arange(ROWS) % 2)
    options = "--missing a=n.d. --missing b=n.d. --missing=-1 --date-order dmy"
    printed = rulecast(f"fit a.csv -t y {options}").out
    assert "'n.d.' matches no cell in column 'a'" in printed
    assert "'-1' matches no cell" in printed
    assert "--date-order dmy has no effect" in printed
    assert "in column 'b'" not in printed


def test_codes_in_python_are_by_column_and_outside_monotone(draw, tmp_path):
    score = np.where(draw.random(ROWS) < 0.2, -999, draw.integers(450, 850, ROWS))
    X = pd.DataFrame({"score": score, "other": -999, "day": dt.date(9999, 12, 31)})
    y = labels((score > 0) & (score < 560))
    missing = {"score": -999, "day": ["9999-12-31"]}
    model = rc.RuleSetClassifier(missing=missing, monotone={"score": 1}).fit(X, y)
    assert list(model.predict(X)) == list(y)
    assert "No rule can use 'day':" in str(model.rules_)
    model.save(tmp_path / "m.json")
    assert rc.load(tmp_path / "m.json").missing == missing
    assert rc.find_rules(X, y, "bad", missing=[-999])[0].train.precision == 1


def test_percentages(rulecast, draw):
    used = draw.integers(1, 100, ROWS)
    y = list(labels(used > 60))
    save("signs.csv", used=[f"{one}%" for one in used], y=y)
    save("shares.csv", used=used / 100, y=y)
    save("points.csv", used=used, y=y)
    book = openpyxl.Workbook()
    book.active.append(["id", "used"])
    book.active.append([1, 0.95])
    book.save("sheet.xlsx")
    for fit in ("shares.csv", "points.csv", "signs.csv"):
        rulecast(f"fit {fit} -t y -o m.json")
        assert predictions(rulecast, "signs.csv") == y
        assert list(rc.load("m.json").predict(pd.read_csv("signs.csv"))) == y
    assert predictions(rulecast, "points.csv") == y
    assert "'used': 0.95 may mean 0.95% or 95%" in refusal(rulecast, "sheet.xlsx")
    for shares in (pd.read_csv("shares.csv"), {"used": [0.95, 2]}, {"used": [0.95, 3.2]}):
        with pytest.raises(rc.InputError, match="may mean"):
            rc.load("m.json").predict(shares)
    assert list(rc.load("m.json").predict({"used": [5.5]})) == ["good"]


def test_another_currency_is_refused(rulecast):
    save("a.csv", owed=[f"${one}" for one in range(60)] * 2, y=labels(np.arange(120) % 60 > 30))
    rulecast("fit a.csv -t y -o m.json")
    save("new.csv", owed=["€5"], other=["x"])
    assert "it is in €, but the model was fitted on $" in refusal(rulecast, "new.csv")


def test_spaces_and_unseen_categories_in_python(rulecast, draw):
    job = draw.choice(["clerk", "cook", "pilot"], ROWS)
    save("a.csv", job=np.char.add(" ", job), y=labels(job == "cook"))
    rulecast("fit a.csv -t y -o m.json")
    model = rc.load("m.json")
    assert list(model.predict(pd.read_csv("a.csv"))) == list(labels(job == "cook"))
    with pytest.warns(rc.DataWarning, match="job has a category unseen in training in 2 rows"):
        model.predict({"job": ["cook", "judge", "judge", "?"]})


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_durations(rulecast, draw, unit):
    wait = pd.Series(pd.to_timedelta(draw.integers(1, 1400, ROWS), "h"))
    y = list(labels(wait > "30 days"))
    rc.RuleSetClassifier().fit(pd.DataFrame({"wait": wait}), y).save("m.json")
    for name in ("a.parquet", "a.csv"):
        save(name, wait=wait.dt.as_unit(unit), y=y)
        assert predictions(rulecast, name) == y
    with pytest.raises(rc.InputError, match="fitted on durations"):
        rc.load("m.json").predict(duckdb.read_parquet("a.parquet"))


@pytest.mark.parametrize("frequency", ["D", "W", "M", "Q", "Y", "h"])
def test_periods(rulecast, frequency):
    period = pd.period_range("1990", periods=30, freq=frequency).repeat(10)
    y = list(labels(np.arange(ROWS) >= 120))
    model = rc.RuleSetClassifier().fit(pd.DataFrame({"period": period}), y)
    model.save("m.json")
    assert len(model.rules_[0].conditions) == 1
    for name in ("a.parquet", "a.csv")[: 1 if frequency == "W" else 2]:
        save(name, period=period, y=y)
        assert predictions(rulecast, name) == y


def test_columns_that_go_by_position(rulecast, draw):
    X = draw.random((ROWS, 2))
    y = labels(X[:, 0] > 0.5)
    model = rc.RuleSetClassifier().fit(X, y)
    model.save("m.json")
    save("wide.csv", id=range(ROWS), a=X[:, 0], b=X[:, 1])
    save("labelled.csv", a=X[:, 0], b=X[:, 1], y=y)
    with pytest.raises(rc.InputError, match="X has 3 features"):
        model.predict(pd.read_csv("wide.csv"))
    assert "X has 3 features" in refusal(rulecast, "wide.csv")
    assert rc.audit(model, "labelled.csv", "y").accuracy == 1
    numbered, backward = pd.DataFrame(X), pd.DataFrame(X)[[1, 0]]
    for fitted, new in ((numbered, backward), (backward, numbered)):
        assert list(rc.RuleSetClassifier().fit(fitted, y).predict(new)) == list(y)


def test_indexes_in_different_orders_are_refused(draw):
    X = pd.DataFrame({"a": draw.random(ROWS)})
    y = X.a > 0.5
    model = rc.RuleSetClassifier().fit(X.set_axis(X.index + ROWS), y)
    for call in (model.fit, rc.find_rules, lambda X, y: rc.audit(model, X, y)):
        with pytest.raises(rc.InputError, match="same index in different orders"):
            call(X, y.sort_values())


@pytest.mark.parametrize(("value", "words"), [(np.nan, "is empty in all"), (50, "wholly outside")])
def test_a_column_unlike_training_is_reported(rulecast, draw, value, words):
    a = draw.random(ROWS)
    save("a.csv", a=a, y=labels(a > 0.5))
    rulecast("fit a.csv -t y -o m.json")
    assert "Column 'a'" not in rulecast("predict m.json a.csv").err
    save("new.csv", a=[value] * 5, y=["bad"] * 5)
    assert words in rulecast("predict m.json new.csv").err
    for new in ("new.csv", pd.read_csv("new.csv")):
        assert words in str(rc.audit(rc.load("m.json"), new))
    with pytest.warns(rc.DataWarning, match=words):
        rc.load("m.json").predict(pd.read_csv("new.csv"))


def test_classes_that_cross_val_predict_renumbers(draw):
    X = draw.random((ROWS, 2))
    model, y = rc.RuleListClassifier(label=1, alert_budget=0.1), (X[:, 0] < 0.08).astype(int)
    assert cross_val_predict(model, X, y, method="predict_proba").shape == (ROWS, 2)
    assert (cross_val_predict(model, X, 2 - y) == 1).mean() < 0.1
    with pytest.raises(rc.InputError, match="renumbers the classes"):
        cross_val_predict(model, X, 2 - y, method="predict_proba")


def test_a_mask_of_columns_to_ignore(draw):
    X = draw.random((ROWS, 3))
    y = X[:, 0] + X[:, 1] > 1
    rules = rc.RuleSetClassifier(ignore=[True, False, False]).fit(X, y).rules_
    assert {part.column.name for rule in rules for part in rule.conditions} - {"x2"} == {"x1"}
    with pytest.raises(rc.InputError, match="a mask needs"):
        rc.RuleSetClassifier(ignore=[True]).fit(X, y)


@pytest.mark.parametrize("lazy_cells", [0, files.LAZY_CELLS])
def test_text_in_a_frame_is_typed_as_in_a_file(rulecast, monkeypatch, lazy_cells):
    monkeypatch.setattr(files, "LAZY_CELLS", lazy_cells)
    given = {
        "iso": ["2024-01-31", "2024-02-01", "9999-12-31"],
        "spelled": ["31/01/2024", "01/02/2024", None],
        "charges": ["1.5", " ", "20"],
        "share": ["12%", "7%", "-999"],
        "city": ["Oslo", " ", "-999"],
    }
    save("a.csv", **given)
    save("a.parquet", **given)
    reading = Reading(missing=("-999", "9999-12-31"))
    expected = contents(read_table("a.csv", reading=reading))
    assert expected == {
        "iso": ["2024-01-31", "2024-02-01", None],
        "spelled": ["2024-01-31", "2024-02-01", None],
        "charges": [1.5, None, 20],
        "share": [12, 7, None],
        "city": ["Oslo", None, None],
    }
    stored = read_table("a.parquet", reading=reading)
    assert contents(stored) == contents(stored.take(np.arange(3))) == expected
    assert contents(files.as_table(pd.DataFrame(given), missing=reading.missing)) == expected


def test_text_that_may_be_codes_or_is_doubtful_stays_text():
    given = {"zip": ["10115", "20095"], "day": ["01/02/2024", "03/04/2024"]}
    table = files.as_table(given | {"size": pd.Categorical(["1.5", "2.5"])})
    assert {column.kind for column in table.columns} == {"category"}
    assert "the day or the month first" in table.notes[0]


def test_ordered_categories(rulecast, draw):
    rank = draw.integers(0, 6, ROWS)
    words = ["none", "mild", "fair", "bad", "worse", "dire"]
    grade, y = pd.Categorical.from_codes(rank, words, ordered=True), labels(rank >= 4)
    save("a.parquet", grade=grade, y=y)
    save("a.csv", grade=grade, y=y)
    for source in ("a.parquet", f"a.csv --order grade={','.join(words)}"):
        printed = rulecast(f"fit {source} -t y -o m.json --monotone grade=-1").out
        assert "grade >= worse" in printed or "grade <= bad" in printed
        assert predictions(rulecast, "a.csv") == list(y)
        assert rc.read_rules(printed, like=rc.load("m.json")) == rc.load("m.json").model_
        assert list(rc.from_model(rc.read_rules(printed)).predict({"grade": grade})) == list(y)
    assert "its order lacks" in rulecast("fit a.csv -t y --order grade=none,mild").err


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_saved_index_is_left_out(rulecast, draw, name):
    frame = pd.DataFrame({"a": draw.random(ROWS), "y": labels(np.arange(ROWS) < 50)})
    frame.index = [*range(50), *range(ROWS - 50)]
    (frame.to_csv if name == "a.csv" else frame.to_parquet)(name)
    assert "saved index and was left out" in rulecast(f"fit {name} -t y").out
    if name == "a.csv":
        assert not rc.RuleSetClassifier().fit(pd.read_csv(name).drop(columns="y"), frame.y).rules_


def test_every_leak_is_named(draw):
    y = draw.random(ROWS) < 0.3
    X = {"p_bad": y + draw.random(ROWS) / 10, "p_good": ~y + draw.random(ROWS) / 10}
    assert " ".join(rc.RuleSetClassifier().fit(X, y).rules_.notes).count("a likely leak") == 2


@pytest.mark.parametrize("time", ["2024-06-01 10:00:00 BST", "01/13/2024 10:00 AST"])
def test_a_zone_with_several_meanings_is_refused(rulecast, time):
    save("a.csv", time=[time, "2024-06-01 10:00:00 UTC"], y=[0, 1])
    assert f"the zone of {time!r} is unclear" in rulecast("fit a.csv -t y").err


@pytest.mark.parametrize("lazy", [pl.LazyFrame, duckdb.from_df])
def test_an_audit_of_a_lazy_table(rulecast, draw, lazy):
    frame = pd.DataFrame({"a": draw.random(ROWS)})
    frame["y"] = pd.to_datetime(np.where(frame.a > 0.5, "2024-01-01", "2025-01-01"))
    model = rc.RuleSetClassifier().fit(frame[["a"]], frame.y)
    assert rc.audit(model, lazy(frame)).accuracy == rc.audit(model, frame, frame.y).accuracy == 1
    for name in ("a.csv", "a.parquet"):
        save(name, **frame)
        assert rc.audit(model, name).accuracy == 1


def test_a_code_in_the_files_own_notation_matches_by_value(rulecast):
    days = pd.date_range("2024-01-01", periods=ROWS)
    written = np.where(np.arange(ROWS) % 5, days.strftime("%d/%m/%Y"), "31/12/9999")
    save("a.csv", day=written, y=labels((days > "2024-06-01") & (np.arange(ROWS) % 5 > 0)))
    rulecast("fit a.csv -t y -o m.json --missing 31/12/9999")
    save("new.csv", day=["9999-12-31", "2024-09-01"], other="x")
    assert predictions(rulecast, "new.csv") == ["good", "bad"]


def test_codes_that_spell_one_number_stay_apart():
    (column,) = files.as_table({"icd": ["401.1", "401.10", "414.01"]}).columns
    assert column.categories == ("401.1", "401.10", "414.01")


@pytest.mark.parametrize("frequency", ["Y", "Q-MAR", "W"])
def test_a_model_of_periods_as_text_takes_periods(rulecast, frequency):
    period = pd.period_range("1990", periods=4, freq=frequency).repeat(50)
    y = list(labels(np.arange(200) >= 100))
    save("a.csv", period=period, other=1, y=y)
    rulecast("fit a.csv -t y -o m.json --no-time")
    assert list(rc.load("m.json").predict(pd.DataFrame({"period": period}))) == y


def test_names_that_an_engine_cannot_tell_apart(draw):
    X = {"x": draw.random(ROWS), "X": draw.random(ROWS)}
    model = rc.RuleSetClassifier().fit(X, X["X"] > 0.5)
    assert '"X"' in model.to_sql(dialect="postgres")
    with pytest.raises(rc.InputError, match="differs only in case"):
        model.to_sql()
