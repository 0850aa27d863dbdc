"""A model of a number, written by hand, by every route."""

import json
import sqlite3
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from rulecast.display.numbers import amount
from rulecast.rules.explanation import explain
from rulecast.rules.intervals import mean_interval
from rulecast.rules.listing import Rules
from rulecast.rules.model import ErrorForecast, Step
from rulecast.rules.storage import dumps, loads
from rulecast.sql.query import to_sql
from rulecast.table.frames import as_table
from tests.report.cases import Page

TEXT = "if a > 0.7 then +{0!r}\nif b <= 0.2 and kind is x then -{1!r}\ndefault {2!r}"
NOISES = {
    "normal": lambda random, rows: random.normal(size=rows),
    "lognormal": lambda random, rows: random.lognormal(0, 1.5, rows) - np.exp(1.125),
    "rare losses": lambda random, rows: (random.random(rows) < 0.03) * 50 - 1.5,
}


def rows(count=2000, seed=0, scale=1.0, noise="normal", effect=4.0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"a": random.random(count), "b": random.random(count)}).round(3)
    X["kind"] = random.choice(["x", "y"], count)
    y = 10 + effect * (X.a > 0.7) - 2.5 * (X.b <= 0.2) * (X.kind == "x")
    return X, (y + NOISES[noise](random, count)) * scale


def measured(scale=1.0, **options):
    X, y = rows(scale=scale, **options)
    text = TEXT.format(*(float(f"{number * scale:.3g}") for number in (4, 2.5, 10)))
    return rc.measure(rc.read_rules(text, X, y), X, y)


def predict(model, X):
    return model.scores(as_table(X, model.used_columns))


@pytest.mark.parametrize("scale", [1e-30, 1e-9, 1, 1e6, 1e15, 1e40])
def test_every_route_gives_the_same_number_at_any_scale(scale, tmp_path):
    model, (X, y) = measured(scale), rows(1500, 1, scale)
    expected = (10 + 4 * (X.a > 0.7) - 2.5 * (X.b <= 0.2) * (X.kind == "x")) * scale
    predicted = predict(model, X)
    np.testing.assert_allclose(predicted, expected, rtol=1e-14)
    assert loads(dumps(model).encode()) == model
    assert rc.read_rules(str(model), like=model) == model
    assert (predict(rc.read_rules(str(model)), X) == predicted).all()
    connection, lite = duckdb.connect(), sqlite3.connect(":memory:")
    connection.register("data", X)
    X.to_sql("data", lite)
    assert (connection.sql(to_sql(model)).df().prediction == predicted).all()
    assert (pd.read_sql(to_sql(model, dialect="sqlite"), lite).prediction == predicted).all()
    X.assign(y=y).to_csv(tmp_path / "new.csv", index=False)
    rc.score(model, tmp_path / "new.csv", tmp_path / "out.parquet", keep=[])
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict("list") == {
        "prediction": list(predicted)
    }
    for audit in (rc.audit(model, X, y), rc.audit(model, tmp_path / "new.csv", "y")):
        assert [one.verdict for one in audit.rules] == ["holds", "holds"]
        assert audit.rules[0].mean == pytest.approx(y[X.a > 0.7].mean(), rel=1e-9, abs=0)
        assert audit.rmse == pytest.approx(np.sqrt(np.mean((y - predicted) ** 2)), rel=1e-9, abs=0)
        assert audit.r2 == pytest.approx(1 - audit.rmse**2 / np.var(y))
        json.dumps(audit.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("value", "doubt", "text"),
    [
        (1234.567, np.inf, "1,235"),
        (0.012345, np.inf, "0.0123"),
        (2013.4567, 0.2, "2,013.46"),
        (-1.2341e-9, 5e-11, "-1.234e-09"),
        (3.14159e15, np.inf, "3.14e+15"),
        (0.0, 0.0, "0"),
    ],
)
def test_an_amount_shows_the_digits_that_matter(value, doubt, text):
    assert amount(value, doubt) == text


def test_a_large_common_part_costs_no_digits():
    X, y = rows()
    model = rc.measure(rc.read_rules(TEXT.format(4, 2.5, 1e12 + 10)), X, y + 1e12)
    expected = np.add(measured().rules[0].forecast.mean_interval, 1e12)
    assert model.rules[0].forecast.mean_interval == pytest.approx(expected, abs=0.01, rel=0)


def test_an_explanation_adds_up():
    model, (X, _) = measured(), rows(50)
    explained = explain(model, X)
    assert explained.contributions.sum(axis=1) + 10 == pytest.approx(predict(model, X))
    row = explained[int(np.argmax(X.a > 0.7))]
    assert sum(part.added for part in row.parts) == row.prediction
    assert "if a > 0.7" in repr(row)
    assert json.loads(json.dumps(row.to_dict()))["parts"][1]["forecast"]["mean"] > 13


def fitted():
    model, forecast = measured(), ErrorForecast(1.02, (0.98, 1.06), 0.8, (0.78, 0.82))
    path = (Step(0, 0, forecast, (11.0,)), Step(1, 1, forecast, (9.7,), (4.1,)))
    path += (Step(2, 3, forecast, model.default, (4.0, -2.5)),)
    return replace(model, forecast=forecast, path=path, target="y")


def test_a_fit_shows_its_forecast_and_its_path():
    model = fitted()
    for shown in (str(model), model._repr_html_()):
        assert "Forecast RMSE on new rows: 1.02 (90% interval 0.980 to 1.06)" in shown
        assert "then -2.5" in shown
    assert "0.80  0.78 to 0.82  <- this model" in model.describe_path()
    assert set(predict(model.smaller(1), rows()[0])) == {9.7, 13.8}
    assert loads(dumps(model).encode()) == model


def test_an_edit_loses_only_the_figures_that_it_outdates():
    model = fitted()
    edited = rc.read_rules(str(model).replace("a > 0.7", "a > 0.8"), like=model)
    assert (edited.forecast, edited.rules[0].forecast) == (None, None)
    assert (edited.rules[1], edited.mean) == (model.rules[1], model.mean)


@pytest.mark.parametrize(
    "text",
    ["a > 0.7\nb <= 0.2 AND kind = 'x'", "if a > 0.7 then high if b <= 0.2 and kind is x then low"],
)
def test_rules_without_amounts_get_them_by_measuring(text, tmp_path):
    X, y = rows()
    X.assign(y=y).to_parquet(tmp_path / "rows.parquet")
    written = rc.read_rules(text, X, y)
    assert "no amounts yet" in str(written)
    for model in (rc.measure(written, X, y), rc.measure(written, tmp_path / "rows.parquet", "y")):
        numbers = [*model.default, *(rule.weight for rule in model.rules)]
        assert numbers == pytest.approx([10, 4, -2.5], abs=0.15)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("if a > 1 then bad default 3", "ends with its amount"),
        ("if a > 1 then 2, weight 1 default 3", "ends with its amount"),
        ("if a > 1 then +inf default 3", "must be within"),
        ("if a > 1 then +2", "the target is a number"),
        ("if a > 1 then bad otherwise good", "the target is a number"),
    ],
)
def test_a_fault_in_the_rules_is_named(text, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.read_rules(text, *rows(50))


def test_a_target_that_is_no_number_is_refused():
    X, y = rows(50)
    with pytest.raises(rc.InputError, match="infinite"):
        rc.audit(measured(), X, np.where(X.a > 0.5, np.inf, y))
    with pytest.raises(rc.InputError, match="bad"):
        rc.audit(measured(), X, ["bad"] * 50)


@pytest.mark.parametrize("noise", NOISES)
def test_a_measured_interval_holds_nine_times_in_ten(noise):
    draws = NOISES[noise](np.random.default_rng(0), (2000, 300))
    gaps = draws - draws.mean(axis=1, keepdims=True)
    low, high = mean_interval(draws.mean(axis=1), (gaps**2).mean(1), (gaps**3).mean(1), 300)
    assert 0.85 < np.mean((low < 0) & (high > 0)) < 0.97


@pytest.mark.parametrize("noise", NOISES)
def test_false_alarms_are_rare_and_a_real_move_is_found(noise):
    alarms = 0
    for seed in range(40):
        model = measured(count=(300, 3000)[seed % 2], seed=seed, noise=noise)
        alarms += rc.audit(model, *rows((3000, 100)[seed % 2], seed + 100, noise=noise)).alarm
    assert alarms <= 2
    for effect in (1, 7):
        moved = rc.audit(
            measured(count=5000, noise=noise), *rows(5000, 1, noise=noise, effect=effect)
        )
        assert moved.rules[0].verdict == "degraded"


def test_a_segment_fails_only_by_moving_toward_the_rest():
    found = Rules([replace(measured().rules[0], weight=None, direction="high", p_value=0.01)])
    assert "then high" in str(found)
    assert found[0].lift == pytest.approx(13.75 / 10.95, abs=0.02)
    assert rc.audit(found, *rows(seed=1, effect=3)).alarm
    assert not rc.audit(found, *rows(seed=1, effect=5)).alarm
    assert not rc.audit(found, *rows(seed=1, effect=3), tolerance=0.1).alarm


def test_periods_and_missing_targets_count_alike_in_a_file_and_in_memory(tmp_path):
    X, y = rows(seed=1)
    X = X.assign(y=y.where(X.b < 0.9) + 2 * (X.kind == "y"))
    X.to_csv(tmp_path / "rows.csv", index=False)
    held, read = (rc.audit(fitted(), data, by="kind") for data in (X, tmp_path / "rows.csv"))
    assert repr(held) == repr(read)
    assert held.labelled == (X.b < 0.9).sum()
    assert "R²: 0." in repr(held)
    X.drop(columns="y").to_csv(tmp_path / "rows.csv", index=False)
    assert rc.audit(fitted(), tmp_path / "rows.csv").rules[0].verdict == "no labels"


def test_the_report_speaks_of_means(tmp_path):
    evidence = rc.write_report(fitted(), tmp_path / "report.html", *rows(seed=1))
    page = Page(tmp_path / "report.html")
    assert evidence.calibration.observed == pytest.approx(evidence.calibration.predicted, abs=0.3)
    assert "Plot: R² against size" in page.plots
    for section in ("summary", "rules", "forecasts", "calibration", "audit", "method", "limits"):
        assert not {"precision", "accuracy", "probability", "class"} & set(page[section].split())
    assert rc.write_report(fitted(), tmp_path / "report.html", *rows()).training
