"""The classifier on raw tables: the distance that it chooses, and the file that it saves."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from typer.testing import CliRunner

import rulecast
from rulecast.cli import app
from rulecast.errors import DataWarning, InputError
from rulecast.neighbors import NeighborsClassifierCV, analyze, load


def loans(rows, seed=0):
    random = np.random.default_rng(seed)
    income, text = random.lognormal(8, 1, rows).round(2), random.normal(size=(rows, 4))
    region = random.choice(["north", "south", "=east", None], rows)
    frame = pd.DataFrame(
        {
            "loan_id": [f"L{seed}-{row}" for row in range(rows)],
            "income": np.where(random.random(rows) < 0.1, np.nan, income),
            "ratio": np.where(random.random(rows) < 0.02, np.inf, random.random(rows)),
            "region": region,
            "born": pd.Timestamp("1970-01-01")
            + pd.to_timedelta(random.integers(9999, size=rows), "D"),
            "owner": random.random(rows) < 0.5,
            "text": [None if row % 50 == 7 else list(one) for row, one in enumerate(text.tolist())],
        }
    )
    bad = np.log(income) - 8 + text[:, 0] + (region == "north") > 0.5
    return frame, pd.Series(np.where(bad, "bad", "good"), name="status")


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def model():
    return NeighborsClassifierCV().fit(*loans(400))


def test_raw_rows_are_read_as_in_training(model):
    X, y = loans(1000, 1)
    assert 1 - model.score(X, y) == pytest.approx(model.error_, abs=0.06)
    assert model.error_ < 0.25
    assert "'loan_id' looks like" in model.notes_[0]
    expected = model.predict_proba(X)
    as_text = X.assign(born=X["born"].dt.strftime("%Y-%m-%d"), owner=X["owner"].astype(str))
    for same in (X.iloc[:, :0:-1], as_text, pl.from_pandas(X), pa.Table.from_pandas(X)):
        assert_array_equal(model.predict_proba(same), expected)
    assert_array_equal(model.predict_proba(X[7:8]), expected[7:8])
    with pytest.warns(DataWarning, match="unseen"):
        model.predict(X.assign(region="west", ratio=X["ratio"].clip(upper=1e308) * 0.5))
    with pytest.raises(InputError, match="no column 'text'"):
        model.predict(X.drop(columns="text"))
    with pytest.raises(InputError, match="'text': its lists must all hold 4"):
        model.predict(X.assign(text=[[1.0, 2.0]] * len(X)))


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_the_command_saves_the_model_that_predict_applies(model, tmp_path, ending):
    def write(frame, name):
        path, frame = tmp_path / f"{name}.{ending}", frame.copy()
        if ending == "jsonl":  # JSON has no infinity, and pandas rounds.
            records = frame.assign(born=frame["born"].astype(str), ratio=frame["ratio"].astype(str))
            records = records.astype(object).where(records.notna(), None).to_dict("records")
            path.write_text("\n".join(map(json.dumps, records)))
        else:
            getattr(frame, f"to_{ending}")(path, index=False)
        return path

    (X, y), new, saved = loans(400), loans(300, 1)[0], tmp_path / "model.json"
    ran = command("neighbors", write(X.assign(status=y), "old"), "-t", "status", "-o", saved)
    assert f"Error to expect: {model.error_:.1%}" in ran.stdout
    assert "all 400 training rows" in ran.stderr
    assert "all 400 training rows" in json.loads(saved.read_text())["holds"]
    assert "L0-" not in saved.read_text()
    command("predict", saved, write(new, "new"), "-o", tmp_path / "out.csv")
    out = pd.read_csv(tmp_path / "out.csv")
    assert list(out) == [*new, "prediction", "probability_bad", "probability_good"]
    assert_array_equal(out["loan_id"], new["loan_id"])
    assert "'=east" in set(out["region"])
    assert_array_equal(out["prediction"], model.predict(new))
    assert_allclose(out.iloc[:, -2:], model.predict_proba(new))
    assert_array_equal(load(saved).predict_proba(new), model.predict_proba(new))


def test_a_saved_model_keeps_its_columns_notation(tmp_path):
    rows = [f"{amount},5 €;{'high' if amount > 500 else 'low'}" for amount in range(10, 990, 7)]
    (tmp_path / "old.csv").write_text("\n".join(["sum;y", *rows, *["-1;high"] * 3]), "utf-8")
    (tmp_path / "new.csv").write_text('sum\n"0,900"\n1.234\n-1\n')
    saved, reading = tmp_path / "model.json", ("--missing", "-1", "--max-k", "1")
    command("neighbors", tmp_path / "old.csv", "-t", "y", "-o", saved, *reading)
    found = json.loads(command("predict", saved, tmp_path / "new.csv", "--json", "--bare").stdout)
    assert [row["prediction"] for row in found] == ["low", "high", "high"]
    for arguments in (["show", saved], ["predict", saved, tmp_path / "new.csv", "--rules"]):
        with pytest.raises(InputError, match=r"has no(ne| rules)"):
            command(*arguments)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 3}, "newer"),
        ({"k": 401}, "above the number of rows"),
        ({"labels": [0, 2] * 200}, "number the classes"),
        ({"labels": [0, 1] * 100}, "a value for each row"),
        ({"weights": {"income": 1}}, "one for each column"),
        ({"metric": "precomputed"}, "does not apply"),
        ({"metric": "os.system"}, "metric must be"),
        ({"values": {"region": [9] * 400}}, "among its categories"),
        ({"values": {"income": [1] * 400}}, "does not vary"),
        ({"values": {"text": [[1, 2], [1]] * 200}}, "must all hold"),
    ],
)
def test_a_damaged_file_is_named(model, tmp_path, change, cause):
    model.save(path := tmp_path / "model.json")
    with pytest.raises(InputError, match="nearest-neighbour model"):
        rulecast.load(path)
    content = json.loads(path.read_text())
    values = content["values"] | change.get("values", {})
    path.write_text(json.dumps(content | change | {"values": values}))
    with pytest.raises(InputError, match=cause):
        load(path)


def test_principal_components_are_left_unscaled():
    X, y = load_digits(return_X_y=True)
    X = PCA(60, svd_solver="full").fit_transform(X[:700])
    frame, y = pd.DataFrame(X).add_prefix("pc"), y[:700]
    chosen = NeighborsClassifierCV([1, 3]).fit(frame, y)
    forced = NeighborsClassifierCV([1, 3], scaling="standard", weigh_columns=False).fit(frame, y)
    listed = analyze(pd.DataFrame({"embedding": list(X)}), y, [1, 3])
    assert chosen.scaling_ == "none"
    assert chosen.error_ < forced.error_ - 0.03
    assert_allclose(listed.cv.error, chosen.cv_results_.error)


def test_weights_mute_noise_and_the_stated_error_allows_for_them():
    random, gaps = np.random.default_rng(0), []
    X = pd.DataFrame(random.normal(size=(3500, 20))).add_prefix("c")
    y = X["c3"] * X["c7"] > 0
    model = NeighborsClassifierCV().fit(X[:500], y[:500])
    assert set(list(model.column_weights_)[:2]) == {"c3", "c7"}
    assert 1 - model.score(X[500:], y[500:]) == pytest.approx(model.error_, abs=0.03)
    assert model.error_ < 0.1
    for start in range(0, 1200, 100):
        noise = NeighborsClassifierCV().fit(X[start : start + 100], np.arange(100) % 2)
        gaps.append((noise.error_ - 0.5, 0.5 - noise.best_score_))
    stated, lowest = np.mean(gaps, axis=0)
    assert lowest < -0.03
    assert abs(stated) < -lowest / 2


def test_ragged_lists_are_refused_unless_ignored():
    X, y = loans(60)
    X["text"] = [[1.0] * (1 + row % 2) for row in range(60)]
    with pytest.raises(InputError, match="'text': its lists must all hold"):
        NeighborsClassifierCV().fit(X, y)
    assert "text" not in NeighborsClassifierCV(ignore=["text"]).fit(X, y).column_weights_
