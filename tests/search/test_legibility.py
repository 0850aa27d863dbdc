"""How a fitted model reads: flags, missing values, digits and importance."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from rulecast.display.numbers import percent
from rulecast.rules.storage import dumps, loads


def flags(rows=600):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"vomiting": random.random(rows) < 0.3, "age": random.normal(size=rows)})
    return X.astype({"vomiting": int}), X["vomiting"] & (random.random(rows) < 0.9)


def conditions(rules):
    return [part for rule in rules for part in rule.conditions]


@pytest.mark.parametrize("kind", [int, float])
def test_a_flag_is_1_and_a_later_value_is_neither_by_every_route(kind, tmp_path):
    X, y = flags()
    model = rc.RuleSetClassifier(max_rules=1, max_conditions=1).fit(X.astype({"vomiting": kind}), y)
    assert str(model.rules_[0]).startswith("if vomiting is 1 then true")
    assert model.rules_[0].guaranteed_precision > 0.7
    data = pd.DataFrame({"vomiting": [0, 1, 2, 0.5, None], "age": 0.0})
    expected = [False, True, False, False, False]
    with pytest.warns(rc.DataWarning, match="vomiting .* unseen in training in 2 rows"):
        assert rc.from_model(loads(dumps(model.model_).encode())).predict(data).tolist() == expected
    assert rc.from_model(rc.read_rules(str(model.rules_))).predict(data).tolist() == expected
    assert duckdb.sql(model.to_sql()).df()["prediction"].tolist() == expected
    data.to_csv(tmp_path / "new.csv", index=False)
    assert rc.score(model, tmp_path / "new.csv", tmp_path / "out.csv").unseen == {"vomiting": 2}


def test_a_count_and_a_monotone_flag_keep_their_thresholds():
    X, y = flags()
    rising = rc.RuleSetClassifier(max_rules=1, monotone={"vomiting": 1}).fit(X, y)
    assert "vomiting > 0" in str(rising.rules_[0])
    X["vomiting"] *= 2
    assert "vomiting > 0" in str(rc.RuleSetClassifier(max_rules=1).fit(X, y).rules_[0])


def test_each_or_missing_lets_a_training_row_in():
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(1500, 4)), columns=[*"abcd"])
    y = (X["a"] > 0) & (X["b"] < 0.5) | (X["c"] > 1) | (random.random(1500) < 0.1)
    X.loc[X["a"] < -0.5, ["b", "d"]] = X.loc[X["c"] > 2, "a"] = np.nan
    rules = [*rc.RuleSetClassifier().fit(X, y).rules_, *rc.find_rules(X, y, True)]
    seen = [(rule, part) for rule in rules for part in rule.conditions if part.missing]
    assert seen
    for rule, part in seen:
        assert X[part.column.name][rule.covers(X)].isna().any(), rule


def test_a_hard_cut_off_stays_exact():
    X = np.random.default_rng(3).random((20_000, 1))
    assert rc.RuleSetClassifier().fit(X, X[:, 0] > 0.4987).score(X, X[:, 0] > 0.4987) == 1


@pytest.mark.parametrize(
    ("share", "doubt", "text"),
    [(0.734, 0.1, "73%"), (0.734, 0.01, "73.4%"), (0.004, 0.1, "0.4%"), (0.996, 0.1, "99.6%")],
)
def test_a_figure_has_the_digits_that_its_interval_supports(share, doubt, text):
    assert percent(share, doubt) == text


@pytest.mark.parametrize("Model", [rc.RuleSetClassifier, rc.RuleSetRegressor])
def test_importance_is_a_share_of_the_spread_of_what_rules_add(Model):
    random = np.random.default_rng(4)
    X = random.normal(size=(1000, 3))
    fitted = Model().fit(X, (X @ [2, 1, 1] + random.normal(size=1000) > 0) * 1)
    for model in (fitted.model_, fitted.smaller(max_rules=3).model_):
        spreads = np.array([abs(rule.weight) * rule.covers(X).std() for rule in model.rules])
        shares = [rule.importance for rule in model.rules]
        assert shares == pytest.approx(spreads / spreads.sum())
        assert [rule["importance"] for rule in json.loads(dumps(model))["rules"]] == shares
        assert f" {shares[0]:.0%} |" in str(model)
    assert {rule.importance for rule in rc.read_rules(str(model)).rules} == {None}


@pytest.mark.parametrize(
    "last",
    [
        "default 0 0.4, 1 0 costs 1 3",
        "default score: 0.4 for class 0, 0 for class 1 costs 3 for class 1",
    ],
)
def test_a_default_reads_in_words_and_in_short(last):
    model = rc.read_rules(f"if class > score then 1, weight 1 {last}")
    assert (model.classes, model.default, model.costs) == ((0, 1), (0.4, 0), (1, 3))
    assert "default score: 0.4 for class 0, 0 for class 1\n" in str(model)
