"""Costs, budgets and limits move the decision, and the probabilities stay true."""

import warnings
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulecast as rc
from rulecast.rules.storage import dumps, loads

Set, List = rc.RuleSetClassifier, rc.RuleListClassifier


def draw(rows, seed, classes=2):
    """Rows, labels, and each class's true chance. Class 0 is the common one."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((rows, 4)).round(3), columns=list("abcd"))
    scores = np.zeros((rows, classes))
    scores[:, 1] = -4.5 + 2.2 * (X.a > 0.8) + 1.5 * (X.b > 0.6) * (X.c < 0.5)
    for label in range(2, classes):
        scores[:, label] = -3.5 + 2.5 * (abs(X.d - label / classes) < 0.1)
    truth = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    return X, (truth.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1), truth


def assert_calibrated(stated, truth):
    """In the mean, and in three bins that share out the rows and the expected cases."""
    assert stated.mean() == pytest.approx(truth.mean(), rel=0.12)
    order = np.argsort(stated, kind="stable")
    bins = (1.499 * np.cumsum(stated[order] / stated.sum() + 1 / len(stated))).astype(int)
    for rows in (order[bins == place] for place in range(3)):
        assert stated[rows].mean() == pytest.approx(truth[rows].mean(), rel=0.3, abs=0.007)


CASES = {
    "set": Set(),
    "set, mild cost": Set(class_weight={1: 3}),
    "set, cost of 100": Set(class_weight={1: 100}),
    "set, balanced": Set(class_weight="balanced"),
    "set, monotone": Set(class_weight={1: 20}, monotone={"a": 1}),
    "list": List(),
    "list, cost of 100": List(class_weight={1: 100}),
    "list, balanced": List(class_weight="balanced"),
    "list, budget": List(alert_budget=0.1),
    "list, label": List(label=1, class_weight={1: 10}),
    "list, precision": List(label=1, min_precision=0.1, alert_budget=0.3),
    "list, monotone": List(class_weight={1: 20}, monotone={"a": 1}),
}


@cache
def fitted(name):
    return CASES[name].fit(*draw(10_000, 0)[:2])


@pytest.mark.parametrize("name", CASES)
def test_probabilities_are_true(name):
    X, _, truth = draw(20_000, 1)
    assert_calibrated(fitted(name).predict_proba(X)[:, 1], truth[:, 1])
    # A set's first weights are held back for the rules to come, so only the mean is judged.
    stated = fitted(name).smaller(1).predict_proba(X)[:, 1]
    assert stated.mean() == pytest.approx(truth[:, 1].mean(), rel=0.12)


@pytest.mark.parametrize("Model", [Set, List])
def test_with_many_classes(Model):
    model = Model(class_weight="balanced").fit(*draw(15_000, 0, classes=5)[:2])
    X, _, truth = draw(20_000, 1, classes=5)
    for stated, true in zip(model.predict_proba(X).T, truth.T, strict=True):
        assert_calibrated(stated, true)
    assert (model.decision_function(X).argmax(axis=1) == model.predict(X)).all()


@pytest.mark.parametrize("model", [Set(class_weight={1: 20}), List(alert_budget=0.1)])
def test_with_sample_weights_and_past_the_rows_that_are_searched(model):
    X, y, _ = draw(120_000, 0)
    kept = (y == 1) | (np.arange(len(y)) % 2 == 0)
    model.set_params(max_rules=4).fit(X[kept], y[kept], sample_weight=2.0 - y[kept])
    assert any("its reruns drew" in note for note in model.model_.notes)
    X, _, truth = draw(20_000, 1)
    assert_calibrated(model.predict_proba(X)[:, 1], truth[:, 1])


def test_a_set_predicts_the_class_that_is_costliest_to_miss():
    (X, y, _), model = draw(20_000, 1), fitted("set, cost of 100")
    assert (model.predict(X) == (model.predict_proba(X) * [1, 100]).argmax(axis=1)).all()
    assert model.forecast_.accuracy == pytest.approx(model.score(X, y), abs=0.1)


@pytest.mark.parametrize("name", ["set, monotone", "list, monotone"])
def test_probabilities_and_decisions_are_monotone(name):
    grid = [draw(300, 1)[0].assign(a=a) for a in np.linspace(0, 1, 30)]
    for model in map(fitted(name).smaller, range(len(fitted(name).rules_) + 1)):
        assert np.diff([model.predict_proba(X)[:, 1] for X in grid], axis=0).min() > -1e-12
        assert np.diff([model.predict(X) for X in grid], axis=0).min() >= 0


def assert_every_route_agrees(model, X):
    predicted, stated = model.predict(X), model.predict_proba(X)
    scores = model.decision_function(X)
    winners = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
    assert (model.classes_[winners] == predicted).all()
    connection = duckdb.connect()
    connection.register("data", X)
    found = connection.sql(model.to_sql(keep=[])).df()
    assert (found.prediction == predicted).all()
    np.testing.assert_allclose(found.filter(like="probability"), stated, rtol=1e-12)
    for place, row in enumerate(model.explain(X)[:50]):
        assert row.prediction == predicted[place]
        assert list(row.probabilities.values()) == stated[place].tolist()
    assert loads(dumps(model.model_).encode()) == model.model_
    assert rc.read_rules(str(model.rules_), like=model) == model.model_
    printed = rc.from_model(rc.read_rules(str(model.rules_)))
    assert (printed.predict(X) == predicted).all()
    with pytest.warns(UserWarning, match="not measured"):
        np.testing.assert_allclose(printed.predict_proba(X), stated, rtol=0.005)


@pytest.mark.parametrize("name", CASES)
def test_every_route_gives_the_same_decisions_and_probabilities(name):
    assert_every_route_agrees(fitted(name), draw(1000, 1)[0])


@pytest.mark.parametrize("Model", [Set, List])
def test_every_route_agrees_on_three_classes(Model):
    X, y, _ = draw(2000, 0, classes=3)
    assert_every_route_agrees(Model(class_weight={1: 30, 2: 5}).fit(X, y), X)


OWN = [
    "a > 0.8 AND b > 0.6\na > 0.8\nb > 0.6 AND c < 0.5",
    "if a > 0.8 then 1, weight 10 if b > 0.6 and c < 0.5 then 1, weight 90 default 0 5, 1 0",
    "if a > 0.8 then 0, weight 1 if b > 0.6 and c < 0.5 then 1, weight 2 default 0 1, 1 0",
]


@pytest.mark.parametrize("text", OWN)
def test_measured_rules_decide_as_written_with_true_probabilities(text, tmp_path):
    X, y, _ = draw(10_000, 0)
    written = rc.read_rules(text, X, y)
    model = rc.from_model(rc.measure(written, X, y))
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    from_file = rc.from_model(rc.measure(written, tmp_path / "rows.csv", "y"))
    X, _, truth = draw(20_000, 1)
    assert (model.predict(X) == rc.from_model(written).predict(X)).all()
    with warnings.catch_warnings(action="error"):
        assert_calibrated(model.predict_proba(X)[:, 1], truth[:, 1])
    assert (from_file.predict_proba(X) == model.predict_proba(X)).all()
    assert_every_route_agrees(model, X[:1000])


def test_a_stand_in_class_has_the_chance_of_the_labels_that_it_stands_for():
    X, y, _ = draw(5000, 0, classes=3)
    names = np.array(["good", "bad", "late"])[y]
    model = rc.from_model(rc.measure(rc.read_rules("a > 0.8", label="bad"), X, names))
    assert model.classes_.tolist() == ["bad", "other"]
    assert model.predict_proba(X).mean(axis=0)[1] == pytest.approx(np.mean(y != 1), abs=0.001)
    known = rc.from_model(rc.measure(rc.read_rules("a > 0.8", X, names, label="bad"), X, names))
    assert "other, with probabilities good 9" in repr(known.explain(X.assign(a=0))[0])


def test_an_unmeasured_probability_says_so_by_every_route(tmp_path):
    X = draw(5, 0)[0]
    model = rc.from_model(rc.read_rules(OWN[0]))
    for shown in (model.rules_, model.to_sql(), model.explain(X)):
        assert "measured chance" in str(shown)
    X.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.warns(UserWarning, match="not measured"):
        rc.score(model, tmp_path / "rows.csv", tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("name", "old", "new", "still_true"),
    [
        ("set, mild cost", "costs 1 for class 0, 3 for class 1", "costs 1 50", True),
        ("set, mild cost", "default score: ", "default score: 1", False),
        ("list, budget", "1. if", "1. if d > 0.5 and", False),
        ("list, budget", "then 1, probability 0.", "then 1, probability 0.0", False),
    ],
)
def test_an_edit_keeps_the_probabilities_only_if_it_leaves_them_true(name, old, new, still_true):
    model, (X, y, truth) = fitted(name), draw(20_000, 1)
    assert old in str(model.rules_)
    edited = rc.read_rules(str(model.rules_).replace(old, new, 1), like=model)
    assert (edited.calibrated, edited.forecast) == (still_true, None)
    assert_calibrated(rc.from_model(rc.measure(edited, X, y)).predict_proba(X)[:, 1], truth[:, 1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("if a > 1 then x, probability 1.2 otherwise y", "between 0 and 1"),
        ("otherwise y, probability 0.5 (x 0.2)", "sum to 1"),
        ("otherwise y, probability 0.5 (y 0.5)", "two probabilities"),
        ("default x 0, y 1 costs x 0", "above 0"),
        ("default x 0, y 1 costs z 2", "no class 'z'"),
    ],
)
def test_a_bad_probability_or_cost_is_named(text, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.read_rules(text)


def test_the_words_of_the_last_lines_are_still_names():
    model = rc.read_rules("if costs > 1 and probability is measured then costs otherwise measured")
    assert str(model.rules[0]) == "if costs > 1 and probability is measured then costs"
