"""A numeric target, from the fit to the audit, as a user runs it."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from tests.work.test_numbers import rows


def write(name="past.csv", **options):
    X, y = rows(**options)
    X.assign(y=y).to_csv(name, index=False)
    return X, y


@pytest.mark.parametrize("scale", [1e-9, 1, 1e15])
def test_every_command_takes_a_number(rulecast, scale):
    write(scale=scale)
    X, y = write("new.csv", seed=1, scale=scale)
    fitted = rulecast("fit past.csv --target y --task number -o model.json --report fit.html")
    assert "Forecast R² on new rows: 0." in fitted.out
    predicted = rc.load("model.json").predict(X)
    assert np.std(predicted - y) < 1.1 * scale
    assert rulecast("predict model.json new.csv -o out.parquet").status == 0
    assert (pd.read_parquet("out.parquet").prediction == predicted).all()
    connection = duckdb.connect()
    connection.register("data", X)
    assert (connection.sql(rulecast("sql model.json").out).df().prediction == predicted).all()
    (row,) = json.loads(rulecast("explain model.json new.csv --row 3 --json").out)
    assert row["prediction"] == predicted[2]
    assert json.loads(rulecast("audit model.json new.csv --json").out)["r2"] > 0.7
    assert "no alarm" in rulecast("report model.json new.csv -o new.html").out
    assert "training rows" in rulecast("report model.json past.csv -o new.html").out
    assert "forecast RMSE" in rulecast("show model.json --path").out
    with open("rules.txt", "w", encoding="utf-8") as stream:
        stream.write(fitted.out)
    assert rulecast("rules rules.txt --like model.json").out == fitted.out
    write("moved.csv", seed=2, scale=scale, effect=2)
    assert rulecast("audit model.json moved.csv").status == 3


def test_segments_are_found_read_back_and_audited(rulecast):
    write()
    write("new.csv", seed=1)
    assert "then low" in rulecast("find past.csv --target y --direction low").out
    found = rulecast("find past.csv --target y --direction high --max-rules 1")
    with open("rules.txt", "w", encoding="utf-8") as stream:
        stream.write(found.out)
    rulecast("rules rules.txt --data past.csv --target y -o own.json")
    assert rc.load("own.json").rules_[0].weight == pytest.approx(4, abs=0.3)
    assert rulecast("audit own.json new.csv").status == 0
    best = json.loads(rulecast("find past.csv --target y --json").out)["rules"][0]
    assert (best["direction"], best["lift"] > 1.2) == ("high", True)


def test_the_model_remembers_how_its_target_was_written(rulecast):
    X, y = rows()
    X.assign(y=y.round(2)).to_csv("past.csv", index=False)
    rulecast("fit past.csv --target y --missing=-999 -o model.json")
    X.assign(y=y.where(X.b < 0.9, -999)).to_csv("new.csv", index=False)
    audit = json.loads(rulecast("audit model.json new.csv --json").out)
    assert audit["labelled"] == (X.b < 0.9).sum()


def test_a_count_is_not_taken_for_classes_in_silence(rulecast):
    X, y = rows()
    X.assign(y=y.round().astype(int)).to_csv("past.csv", index=False)
    assert "--task number or --task classes" in rulecast("fit past.csv --target y").err
    assert "--direction high" in rulecast("find past.csv --target y").err
    assert "Forecast RMSE" in rulecast("fit past.csv --target y --task number").out
    assert "Base rates" in rulecast("fit past.csv --target y --task classes --max-rules 2").out
    assert "then 14" in rulecast("find past.csv --target y --label 14").out
    with pytest.warns(UserWarning, match="RuleSetRegressor"):
        rc.RuleSetClassifier(max_rules=1).fit(X, y.round())


@pytest.mark.parametrize("option", ["--model list", "--class-cost 1=2", "--criterion gini"])
def test_an_option_for_classes_is_refused(rulecast, option):
    write()
    assert "is for classes, and 'y' is a number" in rulecast(f"fit past.csv -t y {option}").err
